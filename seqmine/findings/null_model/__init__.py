"""Shuffled histories, which keep each customer's habits and each item's seasons."""
