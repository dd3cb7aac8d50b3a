"""Exports that cover the same period."""

import random

import pytest

from seqmine import InputError
from tests.conftest import open_files_limit
from tests.ingest.helpers import entries, load, write
from tests.ingest.test_baskets import staged

ROWS = [(f"c{n % 12}", n // 4 + 1, f"i{n % 5}", 10) for n in range(120)]


def exports(folder, *files, columns="customer,time,item,total"):
    for number, rows in enumerate(files):
        lines = [columns, *(",".join(map(str, row)) for row in rows)]
        write(folder, "\n".join(lines) + "\n", f"{number:04}.csv")
    return sorted(folder.glob("*.csv"))


CORRECTIONS = {
    "an item": [(*row[:2], "fixed", 10) if row == ROWS[50] else row for row in ROWS],
    "every price": [(*row[:3], 9) for row in ROWS],
    "a row dropped": ROWS[:50] + ROWS[51:],
    "the first row dropped": ROWS[1:],
    "the last day dropped too": ROWS[:50] + ROWS[51:-4],
}


@pytest.mark.parametrize("fixed", CORRECTIONS.values(), ids=CORRECTIONS)
def test_a_reexport_is_a_question_that_either_answer_settles(tmp_path, fixed):
    files = exports(tmp_path, ROWS, fixed)
    with pytest.raises(
        InputError, match=r"0001.csv repeats rows of 0000.csv.*--overlap replace.*--overlap add"
    ):
        load(files, value="total")
    added = entries(load(files, value="total", overlap="add"))
    assert sum(value for *_, value in added) == sum(row[3] for row in {*ROWS, *fixed})
    replaced = staged(tmp_path, files, value="total", overlap="replace")
    assert entries(replaced) == sorted(fixed)
    assert replaced.ledger.set_aside == {"replaced by a later file": 120}


def test_replace_takes_only_the_period_exported_again(tmp_path):
    week = [(*row[:3], 9) for row in ROWS[:28]]
    late = [("c1", 20, "late", 1), ("c2", 31, "new", 1), ROWS[100]]
    files = exports(tmp_path, ROWS, week, late)
    assert entries(load(files, value="total", overlap="replace")) == sorted(week + ROWS[28:] + late[:2])


@pytest.mark.parametrize(
    "files",
    [
        pytest.param([ROWS[:70], ROWS[30:]], id="rolling exports, cut within a day"),
        pytest.param([ROWS[:40], ROWS[:80], ROWS], id="growing exports"),
        pytest.param([ROWS[:50] + ROWS[51:], ROWS], id="a late row"),
        pytest.param([ROWS[::2], ROWS[1::2]], id="two shops"),
        pytest.param([ROWS, ROWS[::10]], id="a few rows sent again"),
    ],
)
def test_exports_that_agree_need_no_answer(tmp_path, files):
    assert entries(load(exports(tmp_path, *files), value="total")) == sorted(ROWS)


@pytest.mark.parametrize("seed", range(4))
def test_nights_with_late_and_repeated_rows_need_no_answer(tmp_path, seed):
    chance = random.Random(seed)
    rows = {
        (f"c{chance.randrange(50)}", chance.randrange(3000), chance.choice("abc"), 1)
        for _ in range(150 * 3**seed)
    }
    nights = [[] for _ in range(35)]
    for row in sorted(rows):
        night = row[1] // 100 + (chance.random() < 0.05) * chance.randint(1, 3)
        nights[night].append(row)
        nights[night + 1] += [row] * (chance.random() < 0.1)
    assert entries(load(exports(tmp_path, *nights), value="total")) == sorted(rows)


def test_a_return_that_two_files_have_counts_once(tmp_path):
    rows = [("a", 1, "x", 10, 2), ("a", 2, "x", -4, -1)]
    files = exports(tmp_path, rows, rows, columns="customer,time,item,total,qty")
    assert entries(load(files, value="total")) == [("a", 1, "x", 6)]


def test_more_stored_files_than_may_be_open_at_once(tmp_path):
    files = exports(tmp_path, *([("a", day, "x", 1)] for day in range(300)))
    with open_files_limit(256):
        assert staged(tmp_path, files).baskets == 300


def test_one_small_file_that_is_unreadable_stops_the_run(tmp_path):
    files = exports(tmp_path, ROWS * 10, [("a", "soon", "x", 1)] * 5)
    with pytest.raises(InputError, match=r"Most rows of 0001\.csv are unreadable"):
        load(files)


def test_files_with_ids_in_one_and_names_in_the_other_are_refused(tmp_path):
    write(tmp_path, "customer,time,sku\na,1,17\n", "1.csv")
    write(tmp_path, "customer,time,description\na,2,tent\n", "2.csv")
    with pytest.raises(InputError, match="no item is in both"):
        load(tmp_path)
    write(tmp_path, "customer,time,description\na,2,17\n", "2.csv")
    assert len(load(tmp_path).items) == 1


@pytest.mark.parametrize("names", [("sales.csv", "sales (1).csv"), ("sales_v9.csv", "sales_v10.csv")])
def test_the_later_copy_wins_and_is_named(tmp_path, names):
    fixed = CORRECTIONS["an item"]
    for path, name in zip(exports(tmp_path, ROWS, fixed), names, strict=True):
        path.rename(tmp_path / name)
    sequences = load(tmp_path, value="total", overlap="replace")
    assert entries(sequences) == sorted(fixed)
    assert sequences.ledger.notes[0].startswith(f"{names[1]} replaces {names[0]}")
