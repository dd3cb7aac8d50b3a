"""Concept learning with version spaces."""
