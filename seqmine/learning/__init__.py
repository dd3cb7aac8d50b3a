"""Environments, learners, the exact solver and version spaces."""
