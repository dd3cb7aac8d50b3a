"""Adding up counts over shards, and keeping shards in memory between rounds."""
