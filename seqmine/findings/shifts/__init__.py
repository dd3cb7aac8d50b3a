"""Shifts: periods in which a direct step was taken more or less often than usual."""
