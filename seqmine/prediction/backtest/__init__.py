"""Scoring predictions on held-out baskets."""
