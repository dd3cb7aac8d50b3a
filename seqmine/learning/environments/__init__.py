"""The environments, each built as the table of `seqmine.learning.environment`."""
