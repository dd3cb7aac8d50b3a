"""Seeded synthetic transactions, made a block of customers at a time."""

from seqmine.generate.output import generate_file, generate_table
from seqmine.generate.shop import catalogue_table

__all__ = ["catalogue_table", "generate_file", "generate_table"]
