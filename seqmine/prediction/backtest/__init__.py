"""Judging predictions on held-out baskets."""
