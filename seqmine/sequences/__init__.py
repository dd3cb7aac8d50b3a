"""Rows to baskets to integer-coded sequences."""
