"""The environments, each built as the table of `seqmine.learning.environments.environment`."""
