"""What comes before an outcome more or less often than expected. docs/drivers.md gives the method."""
