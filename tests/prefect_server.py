"""One real Prefect server for all the tests that run a flow."""

import pytest

from seqmine.flows.server.connection import workspace_server
from seqmine.store.layout import Store


@pytest.fixture(scope="session")
def shared_server(pytestconfig):
    """Its database stays in pytest's cache, since making one takes longer than starting the server."""
    with workspace_server(Store.create(pytestconfig.cache.mkdir("prefect"))) as server:
        yield server


@pytest.fixture
def prefect_server(shared_server, monkeypatch):
    """Makes the shared server the configured one, in this process and in those that it starts."""
    for name, value in shared_server.environment.items():
        monkeypatch.setenv(name, value)
    return shared_server
