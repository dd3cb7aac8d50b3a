"""Files and frames to clean rows and a ledger."""
