"""Finding the input files, on disk or at a URL."""
