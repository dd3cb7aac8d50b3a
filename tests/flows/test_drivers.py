"""The stage `drivers`."""

import stat

import pyarrow.parquet as pq
import pytest

import seqmine
from tests.conftest import ROOT

SHOP = ROOT / "data" / "synthetic_shop.csv"


def test_a_shop_is_told_what_goes_with_coming_back(run):
    published = run(SHOP, min_support="20%")
    assert published.table("drivers").to_pylist() == seqmine.drivers(SHOP).table.to_pylist()
    assert "What goes with coming back" in (published.folder / "index.html").read_text()


def test_scores_stay_out_of_the_report(run, computed, tmp_path):
    scores = tmp_path / "risk.parquet"
    published = run(SHOP, min_support="20%", outcome="ink", scores=scores)
    found = seqmine.drivers(workspace=tmp_path)
    assert found.outcome == "ink"
    assert published.table("drivers").to_pylist() == found.table.to_pylist()
    assert pq.read_table(scores).equals(found.scores())
    assert stat.S_IMODE(scores.stat().st_mode) == 0o600
    assert not list(published.folder.glob("scores*"))
    assert "risk.parquet" not in (published.folder / "manifest.json").read_text()

    scores.unlink()
    assert seqmine.rerun(published.run_id, workspace=tmp_path, from_stage="drivers").identical
    assert not scores.exists()
    assert "drivers" not in computed(run(SHOP, min_support="25%", outcome="ink", scores=scores))
    assert scores.exists()


def test_thin_data_leaves_a_note_but_a_wrong_outcome_stops_the_run(run, shop):
    published = run(shop, outcome="fuel", within="400d")
    assert any(note.startswith("No drivers: Nobody can be followed") for note in published.manifest["notes"])
    assert not (published.folder / "drivers.parquet").exists()
    with pytest.raises(seqmine.InputError, match="Did you mean 'fuel'"):
        run(shop, outcome="fuell")
