"""PostgreSQL through ADBC: the connection, and a run's tables written flat."""
