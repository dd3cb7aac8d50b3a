"""The candidate items for each customer, and the features that describe them."""
