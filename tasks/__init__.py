"""Prefect tasks: each loads its inputs, calls one library function and stores the output."""
