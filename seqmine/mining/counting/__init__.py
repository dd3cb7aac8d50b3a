"""Counting the support of candidates in one shard."""
