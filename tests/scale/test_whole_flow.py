"""Every table of a run is the same from threads and from Dask, even if a worker is killed."""

import os
import signal
import subprocess
import sys

import pyarrow.parquet as pq

import seqmine
from tests.conftest import ROOT


def tables(rows, **options):
    """The report's, the views', the scores and the predictions."""
    workspace = options["workspace"]
    scores = workspace.with_suffix(".parquet")
    run = seqmine.run(
        rows, min_count=100, outcome="repeat", scores=scores, predict=True, backtest=True, **options
    )
    assert any("They are in progressions.parquet" in note for note in run.manifest["notes"])
    store = workspace / "data" / "store"
    predictions = pq.read_table(store / "predictions" / "patterns.parquet")
    found = {
        "scores": pq.read_table(scores),
        "predictions": predictions,
        "backtest": run.manifest["results"]["backtest.json"],
    }
    found |= {path.stem: pq.read_table(path) for path in run.folder.glob("*.parquet")}
    found |= {f"view {path.stem}": pq.read_table(path) for path in store.glob("stages/views/*/*.parquet")}
    # As text, since NaN equals nothing.
    return {
        name: table if isinstance(table, str) else repr(table.to_pydict()) for name, table in found.items()
    }


def test_a_worker_is_killed_while_it_predicts(dask_client, on_dask, prefect_server, tmp_path):
    last_words, rows = tmp_path / "killed", tmp_path / "log.csv"
    # As the log of a process, which also has views of its paths.
    rows.write_text((ROOT / "data" / "synthetic_shop.csv").read_text().replace("product", "activity", 1))

    def die_in_the_second_batch():
        from seqmine.prediction.model.scoring import ModelScorer

        predict, batches = ModelScorer.predict, []

        def predict_or_die(*arguments):
            if batches:
                last_words.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            batches.append(predict(*arguments))
            return batches[-1]

        ModelScorer.predict = predict_or_die

    dask_client.run(die_in_the_second_batch, workers=[max(dask_client.nthreads())])
    found = tables(rows, item="activity", shards=3, **on_dask | {"workspace": tmp_path / "dask"})
    assert last_words.exists()
    expected = tables(rows, item="activity", threads=1, workspace=tmp_path / "threads")
    assert all(len(expected[name]) > 500 for name in ("scores", "view steps", "drivers", "predictions"))
    assert [name for name in expected if found[name] != expected[name]] == []


def test_three_million_rows_are_predicted_and_backtested_in_a_gigabyte(prefect_server, tmp_path):
    """The small run compiles what the large one needs."""
    for customers, limit in ((1000, "8GB"), (120_000, "1GB")):
        rows = tmp_path / f"{customers}.parquet"
        seqmine.generate_file(rows, model="quest", customers=customers)
        options = ["--min-support", "1%", "--predict", "--backtest", "--memory-limit", limit]
        subprocess.run([sys.executable, "-m", "seqmine", "run", rows, *options], cwd=tmp_path, check=True)
    predictions = pq.read_table(tmp_path / "data/store/predictions/patterns.parquet")
    assert len(predictions["customer"].unique()) > 119_000
