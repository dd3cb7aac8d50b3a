"""Figures, names and pattern tables as text, for messages, pages, spreadsheets and SQL."""
