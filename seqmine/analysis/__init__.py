"""What patterns mean: timing, value, segments, findings and changes."""
