"""Prefect tasks. A stage calls the library and stores the output under its key; publishing is never cached."""
