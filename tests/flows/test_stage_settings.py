"""A stage can read only what its key covers."""

import pytest

from seqmine.settings import Gaps, Settings
from seqmine.store.keys import versions
from seqmine.store.run import start_run
from seqmine.tasks.stage import stored


def call(function, tmp_path, **options):
    with start_run(Settings(workspace=tmp_path, **options), "mining") as run:
        return stored("test", reads=Gaps, load=str)(function)(run)


def test_an_option_outside_the_key_cannot_be_read(tmp_path):
    with pytest.raises(AttributeError, match="min_count"):
        call(lambda work: work.settings.min_count, tmp_path, min_count=3)


def test_the_key_follows_the_options_that_can_be_read(tmp_path):
    def read(work):
        return work.settings.max_gap

    assert call(read, tmp_path, max_gap="3d").value == "3d"
    assert call(read, tmp_path, max_gap="3d", min_count=3).cached
    assert call(read, tmp_path, max_gap="4d").value == "4d"


def test_every_required_library_is_in_the_keys():
    assert {"charset-normalizer", "duckdb", "lightgbm", "prefect"} <= versions().keys()
