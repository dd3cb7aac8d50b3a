"""Rows to sequences, against a plain twin."""

import gc
import pickle
import random
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pyarrow.parquet as pq
import pytest

import seqmine
from seqmine import InputError
from seqmine.execution.resources import Resources
from seqmine.execution.workers import Workers
from seqmine.ingest import stages
from seqmine.ingest.baskets import build
from seqmine.ingest.sources.files import find_file
from seqmine.ingest.stages import IngestedFile, build_sequences, ingest_catalogue, ingest_file, open_spmf
from seqmine.sequences import storage
from seqmine.sequences.sharding import split_sequences
from seqmine.sequences.storage import open_sequences
from seqmine.settings import Settings
from tests.ingest.helpers import HEADER, entries, load, read, write

CATALOGUE = "item,type,department,name\n1,tent,camping,Dome\n2,other,camping,Peg\n"
CATALOGUE += "3,other,food,Salt\n4,soup,,Leek\n5,,,\n"


def staged(folder, files, **options):
    """As the flow does it, with the raw files gone before the second stage."""
    settings, ingested = Settings.parse(options), {}
    for path in [*files, *([options["items"]] if settings.items else [])]:
        ingested[path.name] = folder / "store [1]" / f"file={path.name}"
        ingested[path.name].mkdir(parents=True)
        if path in files:
            ingest_file(find_file(path), settings, Resources.of(settings), ingested[path.name])
        else:
            ingest_catalogue(find_file(path), settings, ingested[path.name])
        path.unlink()
    catalogue = ingested.pop(options["items"].name) if settings.items else None
    (folder / "draft").mkdir()
    kept = {name: IngestedFile(path, open_spmf(path)) for name, path in ingested.items()}
    build_sequences(kept, catalogue, settings, Workers.on_threads(settings), folder / "draft")
    return open_sequences((folder / "draft").rename(folder / "sequences"))


def plain_net_values(rows):
    """A return undoes the latest purchase of its amount, or else the latest purchases in turn."""
    bought, returned, undone, refunds = defaultdict(float), defaultdict(float), set(), []
    for customer, time, item, quantity, value in sorted(rows):
        (bought if quantity >= 0 else returned)[customer, time, item] += value
    for (customer, time, item), amount in returned.items():
        earlier = [key for key in bought if key[::2] == (customer, item) and key[1] <= time]
        same = [key for key in earlier if bought[key] == amount > 0]
        if same and same[-1] not in undone:
            undone.add(same[-1])
            earlier = earlier[: earlier.index(same[-1]) + 1]
        refunds.append((earlier, amount))
    for earlier, amount in sorted(refunds):
        for key in reversed(earlier):
            taken = min(amount, bought[key])
            bought[key], amount = bought[key] - taken, amount - taken
    return bought


def plain_entries(files, zone, bucket=None, session_gap=None, since=None):
    rows = Counter()
    for file in files:
        rows |= Counter(file)
    rows = [row for row in rows.elements() if row[0]]
    rows = [row for row in rows if not since or str(row[1].astimezone(zone).date()) >= since]
    net, spent = plain_net_values(rows), defaultdict(float)
    rows = [row for row in rows if row[3] >= 0]
    for (customer, time, item), value in net.items():
        local = time.astimezone(zone)
        if bucket == "hour":
            time = local.replace(minute=0).astimezone(UTC)
        elif bucket:
            back = {"day": 0, "week": local.weekday(), "month": local.day - 1}[bucket]
            time = datetime(local.year, local.month, local.day) - timedelta(back)
        while session_gap and (
            before := [
                row[1] for row in rows if row[0] == customer and time - timedelta(hours=3) <= row[1] < time
            ]
        ):
            time = min(before)
        spent[customer, str(time.replace(tzinfo=None)).removesuffix(" 00:00:00"), item] += value
    return sorted((*key, value) for key, value in spent.items())


@pytest.mark.parametrize("seed", range(18))
def test_random_overlapping_exports_match_the_plain_twin(tmp_path, seed):
    chance = random.Random(seed)
    zone = chance.choice(["UTC", "Europe/Berlin", "Asia/Kolkata", "America/St_Johns"])
    options = [{}, {"session_gap": "3h"}, *({"bucket": size} for size in ("hour", "day", "week", "month"))][
        seed % 6
    ]
    options |= {"since": "2024-10-27"} if seed % 4 == 0 else {}
    pool = [
        (
            chance.choice(["", "7", "007", "é", "Z", "Z", "Z"]),
            datetime(2024, 10, 26, tzinfo=UTC)
            + timedelta(minutes=30 * chance.randrange(chance.choice([60, 500]))),
            chance.choice("abc"),
            chance.choice([1, 1, 2, -1]),
            chance.randrange(3) / 4,
        )
        for _ in range(120)
    ]
    files = [chance.choices(pool, k=100) for _ in range(1 + seed % 5 % 3)]
    paths = [
        write(
            tmp_path,
            "customer,time,item,qty,total\n" + "".join(",".join(map(str, row)) + "\n" for row in rows),
            f"{n}.csv",
        )
        for n, rows in enumerate(files)
    ]
    expected = plain_entries(files, ZoneInfo(zone), **options)
    options |= {"timezone": zone, "value": "total", "overlap": "add"}
    at_once, kept = load(paths, **options), staged(tmp_path, paths, shards=1 + seed % 4, **options)
    assert entries(at_once) == entries(kept) == expected
    assert (at_once.ledger, at_once.clock, at_once.period) == (kept.ledger, kept.clock, kept.period)
    assert kept.ledger.read == 100 * len(files) == kept.ledger.accepted + sum(kept.ledger.set_aside.values())


def test_an_order_lends_its_customer_and_earliest_time(tmp_path):
    text = "order,customer,time,item\n#1,,,b\n#1,ann,5,a\n#1,ann,7,c\n#2,ann,5,d\n#3,,9,guest\n,ann,8,e\n"
    assert read(tmp_path, text, basket="order") == [*(("ann", 5, item) for item in "abcd"), ("ann", 8, "e")]


def test_customers_may_share_order_numbers(tmp_path):
    text = "order,customer,time,item\n1,ann,5,a\n1,bob,7,b\n1,bob,8,c\n1,,,whose\n"
    assert read(tmp_path, text, basket="order") == [("ann", 5, "a"), ("bob", 7, "b"), ("bob", 7, "c")]


@pytest.mark.parametrize(("clock", "bucket"), [("", None), (" 12:00", "day"), ("T12:00Z", "day")])
def test_thirty_days_are_thirty_days_across_a_clock_change(tmp_path, clock, bucket):
    path = write(tmp_path, f"{HEADER}a,2024-10-01{clock},x\na,2024-10-31{clock},y\n")
    found = seqmine.mine(
        path, timezone="Europe/Berlin", bucket=bucket, min_gap="30d", max_gap="30d", min_count=1
    )
    assert found.to_arrow()["pattern"].to_pylist() == [[["x"], ["y"]]]


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ({"since": "2024-01-02", "until": "2024-01-03"}, "bc"),
        ({"until": "2024-01-03", "timezone": "Asia/Tokyo"}, "abc"),
        ({"since": "2d"}, "cd"),
        ({"since": "2d", "until": "2024-01-03"}, "bc"),
        ({"since": "2024-01-02 00:01"}, "cd"),
    ],
)
def test_the_period(tmp_path, options, kept):
    text = (
        HEADER
        + "a,2024-01-01 23:59,a\na,2024-01-02,b\na,2024-01-03 23:59,c\na,2024-01-05 23:59,d\n,2025-01-01,e\n"
    )
    assert "".join(item for _, _, item in read(tmp_path, text, **options)) == kept


@pytest.mark.parametrize("until", [None, "2024-01-03"])
def test_two_days_back_are_two_plain_dates(tmp_path, until):
    text = HEADER + "a,2024-01-01,a\na,2024-01-02,b\na,2024-01-03,c\n"
    assert [item for _, _, item in read(tmp_path, text, since="2d", until=until)] == ["b", "c"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"since": "2030-01-01"}, "1 outside the period.*run from 2024-01-02"),
        ({"since": "2024-02-01", "until": "2024-01-01"}, "is after --until"),
        ({"until": "01/02/2024"}, "like 2024-01-31"),
        ({"timezone": "Berlin"}, "not a time zone"),
        ({"timezone": "Europe/Berln"}, r"Did you mean 'Europe/Berlin'\?$"),
        ({"date_format": "%Q"}, "not a format"),
        ({"level": "type"}, "needs a catalogue"),
        ({"weight": "item"}, "not a whole number"),
    ],
)
def test_options_that_cannot_work_are_refused(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, HEADER + "a,2024-01-02,b\n", **options)


def test_latest_labels_and_segments_and_weights(tmp_path):
    text = "customer,time,item,name,group,n\na,2,1,new,gold,3\na,1,1,old,plain,3\na,3,1,,,\nb,1,2,,,2\nc,1,2,,lost,0\n"
    sequences = staged(tmp_path, [write(tmp_path, text)], label="name", segment="group", weight="n")
    (shard,) = sequences.shards()
    assert sequences.items.labels.to_pylist() == ["new", "2"]
    assert [sequences.segments[code] for code in shard.segments] == ["gold", "(none)"]
    assert (shard.histories.weights.tolist(), sequences.customers) == ([3, 2], 5)
    with pytest.raises(InputError, match="'a' has both 3 and 4"):
        read(tmp_path, text + "a,4,1,,,4\n", weight="n")


def test_a_catalogue_level_replaces_the_items(tmp_path):
    rows = write(tmp_path, HEADER + "a,1,1\na,1,2\na,1,3\nb,1,5\nb,1,6\n")
    catalogue = write(tmp_path, CATALOGUE, "products.csv")
    assert load(rows, items=catalogue, label="name").items.labels.to_pylist() == [
        "Dome",
        "Peg",
        "Salt",
        "5",
        "6",
    ]
    with pytest.raises(InputError, match="two values of type: 'tarp' and 'tent'"):
        load(rows, items=write(tmp_path, CATALOGUE + "1,tarp,,\n", "twice.csv"), level="type")
    sequences = staged(tmp_path, [rows], items=catalogue, level="Type")
    assert (entries(sequences), sequences.customers) == ([("a", 1, "other"), ("a", 1, "tent")], 1)
    assert sequences.ledger.set_aside == {"not in the catalogue": 1, "no value at the catalogue level": 1}


@pytest.mark.parametrize("levels", [["department", "type"], ["type", "department"]])
def test_ancestors_are_those_that_always_accompany(tmp_path, levels):
    rows = write(tmp_path, HEADER + "a,1,1\na,2,2\na,3,3\na,4,4\n")
    sequences = staged(tmp_path, [rows], items=write(tmp_path, CATALOGUE, "products.csv"), level=levels)
    ids = sequences.items.ids.to_pylist()
    assert [(ids[item], ids[above]) for item, above in sequences.items.ancestors] == [
        ("type=tent", "department=camping")
    ]
    assert entries(sequences)[-3:] == [
        ("a", 3, "department=food"),
        ("a", 3, "type=other"),
        ("a", 4, "type=soup"),
    ]


@pytest.mark.parametrize("shards", [2, 17, 100])
def test_shards_joined_are_the_whole(tmp_path, shards):
    text = HEADER + "".join(
        f"{n},{t},{t % 7}\n" for n in range(30) for t in range(3000 if n in (0, 15, 9) else 1)
    )
    whole, cut = load(write(tmp_path, text)), load(write(tmp_path, text), shards=shards)
    assert len(cut.parts) == len(split_sequences(whole, shards).parts) == min(shards, 30)
    assert entries(cut) == entries(split_sequences(whole, shards)) == entries(whole)


def test_what_does_not_fit_goes_to_a_private_folder_that_ends_with_the_result(tmp_path, monkeypatch):
    monkeypatch.setattr(build, "_HELD_PER_ENTRY", 10**15)
    monkeypatch.setattr(stages, "_HELD_SHARE", 10**15)
    sequences = load(write(tmp_path, HEADER + "a,1,x\nb,2,y\n"), shards=2)
    folder = sequences.parts[0].folder
    assert pickle.loads(pickle.dumps(sequences.parts[1])).load().customer_ids.to_pylist() == ["b"]
    assert (entries(sequences), folder.stat().st_mode & 0o777) == ([("a", 1, "x"), ("b", 2, "y")], 0o700)
    del sequences
    gc.collect()
    assert not folder.exists()


def test_the_store_can_be_queried_and_keeps_unreadable_rows(tmp_path):
    text = "Title\n" + HEADER + "a,01/02/2024,x\n" * 200 + "\nb,soon,y\n"
    staged(tmp_path, [write(tmp_path, text, "1.csv"), write(tmp_path, HEADER + "a,01/13/2024,z\n", "2.csv")])
    assert pq.read_table(tmp_path / "sequences/unreadable.parquet").to_pylist() == [
        {"file": "1.csv", "line": 204, "reason": "time 'soon' is not a time", "text": "b, soon, y"}
    ]
    assert pq.read_table(tmp_path / "sequences/baskets").to_pydict() == {
        "customer": ["a", "a"],
        "time": [datetime(2024, 1, 2), datetime(2024, 1, 13)],
        "items": [[0], [1]],
    }


@pytest.mark.parametrize("options", [{}, {"shards": 2}, {"since": "2"}])
def test_an_spmf_file_is_the_same_in_stages(tmp_path, monkeypatch, options):
    monkeypatch.setattr(storage, "_FILE_BASKETS", 3)
    path = write(tmp_path, "2 1 -1 3 -1 -2\n3 -1 1 -1 -2\n", "a.spmf")
    at_once = load(path, **options)
    stored = staged(tmp_path, [path], **options)
    assert (entries(stored), stored.ledger) == (entries(at_once), at_once.ledger)
    assert len(stored.parts) == options.get("shards", 1)


def test_a_newer_format_is_refused(tmp_path):
    staged(tmp_path, [write(tmp_path, "1 -1 -2\n", "a.spmf")])
    description = tmp_path / "sequences/sequences.json"
    description.write_text(description.read_text().replace('"format": 1', '"format": 2'))
    with pytest.raises(InputError, match="format 2"):
        open_sequences(description.parent)


@pytest.mark.parametrize(("written", "read_with"), [(2, 1000), (1000, 2)])
def test_stored_baskets_open_whatever_the_size_of_their_files(tmp_path, monkeypatch, written, read_with):
    sequences = load([[["a"], ["b", "c"], ["a"]], [["c"], ["a"]]])
    monkeypatch.setattr(storage, "_FILE_BASKETS", written)
    storage.save_sequences(sequences, tmp_path)
    monkeypatch.setattr(storage, "_FILE_BASKETS", read_with)
    assert len(list((tmp_path / "baskets").iterdir())) == (3 if written == 2 else 1)
    assert entries(storage.open_sequences(tmp_path)) == entries(sequences)
