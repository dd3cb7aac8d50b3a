"""Seeded synthetic transactions."""
