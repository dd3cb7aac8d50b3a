"""Files are parsed and grouped on real workers, with the result of one process."""

from seqmine.execution.opening import open_workers
from seqmine.settings import Settings
from tests.ingest.test_in_parts import Store, everything, nights_of_a_shop


def test_workers_killed_while_they_parse_and_group(dask_client, on_dask, tmp_path, monkeypatch):
    def die_once_in_each():
        import os
        import signal

        from seqmine.ingest import stages
        from seqmine.sequences.storage import StoredShard

        def dying(real):
            def call(*given):
                try:
                    (tmp_path / real.__name__).touch(exist_ok=False)
                except OSError:
                    return real(*given)
                os.kill(os.getpid(), signal.SIGKILL)

            return call

        stages.save_tables = dying(stages.save_tables)
        StoredShard._baskets_file = dying(StoredShard._baskets_file)

    dask_client.run(die_once_in_each)
    store = Store(tmp_path, monkeypatch, value="amount")
    texts = {f"night{night}": text for night, text in enumerate(nights_of_a_shop(1, 4))}
    with open_workers(Settings.parse(on_dask)) as store.workers:
        assert everything(store.add(**texts)) == everything(store.from_nothing())
    assert (tmp_path / "save_tables").exists()
    assert (tmp_path / "_baskets_file").exists()
