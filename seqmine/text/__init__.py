"""Figures and pattern tables as text, for messages, pages and spreadsheets."""
