"""What comes directly next, the steps around an item, and whole histories."""
