"""The workspace's own Prefect server."""
