"""A real Dask scheduler with two worker processes, on loopback."""

import logging

import pytest

LOOPBACK = "127.0.0.1"


@pytest.fixture(scope="package")
def dask_client(tmp_path_factory):
    distributed = pytest.importorskip("distributed")
    import dask.config

    with (
        dask.config.set({"distributed.nanny.pre-spawn-environ": {}}),
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host=LOOPBACK,
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": f"{LOOPBACK}:0"},
            local_directory=str(tmp_path_factory.mktemp("dask")),
            silence_logs=logging.CRITICAL,
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def on_dask(dask_client, tmp_path):
    """The options that send a job to that scheduler."""
    dask_client.wait_for_workers(2, timeout=60)
    return {"dask": dask_client.scheduler.address, "workspace": tmp_path}
