"""A customer simulator fitted from a mining run, and what it says about offers."""
