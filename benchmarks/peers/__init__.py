"""seqmine and other miners side by side, on the same sequence files."""
