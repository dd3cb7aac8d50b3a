"""One pattern in detail."""
