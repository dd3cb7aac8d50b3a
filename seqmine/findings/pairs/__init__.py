"""What the findings about two items share: counting all pairs, and listing and folding the best."""
