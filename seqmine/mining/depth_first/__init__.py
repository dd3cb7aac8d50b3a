"""Growing patterns depth first, an item at a time, where levels would have to list too much."""
