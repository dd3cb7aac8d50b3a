"""Where work runs: threads, memory limits, Dask and scratch space."""
