"""What each customer does next, and how good that guess is."""
