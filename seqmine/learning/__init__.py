"""Environments, learners and the exact solver."""
