"""Prefect flows: the order of the stages, their schedule and the workspace's server."""
