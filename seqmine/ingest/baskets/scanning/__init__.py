"""The passes over all the clean rows: in one process, on workers, or over only the files that are new."""
