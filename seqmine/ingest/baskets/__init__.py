"""Clean rows to baskets, and baskets to integer-coded sequences."""
