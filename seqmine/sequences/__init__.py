"""Integer-coded sequences: their model, their files, and the notation of patterns."""
