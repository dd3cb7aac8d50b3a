"""Sequences that go on from an earlier night's, or that workers make, equal those made at once from nothing."""

import pickle
import random
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from seqmine import InputError
from seqmine.execution.workers import Workers
from seqmine.ingest import file_jobs, stages
from seqmine.ingest.baskets.scanning.updating import Earlier, Sources, UpdatingScanner
from seqmine.ingest.clean_rows import open_ingested
from seqmine.ingest.formats import arrow, delimited
from seqmine.ingest.sources.files import InputFile, find_file
from seqmine.settings import Settings
from seqmine.settings.baskets import SequenceSettings
from tests.conftest import open_files_limit
from tests.ingest.helpers import entries, load, write

HEADER = "customer,time,order_id,item,quantity,amount,tier\n"


class Copying(Workers):
    """Like Dask's, without processes: a job gets a copy of what it is given, and runs twice, as after a death."""

    is_remote = True

    def concurrent_jobs(self):
        return 3

    def map(self, job, parts):
        for part in parts:
            for _ in range(1 + (part.number == 0)):
                result = pickle.loads(pickle.dumps(job))(Workers(self.resources), part)
            yield pickle.loads(pickle.dumps(result))


def everything(sequences):
    """All that sequences hold, however they are cut into shards."""
    customers, refunds = [], []
    for shard in sequences.shards():
        refunds += [] if shard.refunds is None else shard.refunds.tolist()
        for number, customer in enumerate(shard.customer_ids.to_pylist()):
            returns = shard.returns and [
                each.tolist() for each in shard.returns.of_customers(number, number + 1)
            ]
            segment = None if shard.segments is None else sequences.segments[shard.segments[number]]
            customers.append(
                (customer, returns, segment, shard.attributes and shard.attributes.to_pylist()[number])
            )
    items = sequences.items.ids.to_pylist(), sequences.items.names.to_pylist()
    totals = sequences.customers, sequences.baskets, tuple(sequences.period), sequences.clock
    return entries(sequences), refunds, customers, items, totals, sequences.ledger


def nights_of_a_shop(seed, nights):
    """With late rows, rows sent twice, returns, new customers and items, and orders that take a few minutes."""
    chance, files, sold = random.Random(seed), [[] for _ in range(nights)], []
    for order in range(30 * nights):
        night = order // 30
        time = datetime(2024, 3, 27) + timedelta(days=night, hours=chance.randrange(24))
        customer, tier = f"c{chance.randrange(25 + 3 * night)}", chance.choice(["gold", "plain", ""])
        lines = [
            (
                customer,
                time + timedelta(minutes=place * (order % 7 == 0)),
                order,
                f"i{item}",
                1,
                item + 0.1,
                tier,
            )
            for place, item in enumerate(chance.sample(range(-night, 9), chance.randint(1, 3)))
        ]
        lines = [(*line[:5], abs(line[5]), tier) for line in lines]
        if sold and order % 10 == 5:
            buyer, _, _, item, _, amount, _ = chance.choice(sold)
            lines = [(buyer, time, order, item, -1, -amount, "")]
        else:
            sold += lines
        arrivals = {night + (order % 11 == 0) * chance.randint(1, 3), night + (order % 13 == 0)}
        for arrival in arrivals & set(range(nights)):
            files[arrival] += lines
    return [HEADER + "".join(",".join(map(str, line)) + "\n" for line in lines) for lines in files]


class Store:
    """Groups a growing set of files as a nightly run does."""

    def __init__(self, folder, monkeypatch, kind=Workers, **options):
        self.folder, self.options, self.files, self.earlier, self.updates = folder, options, {}, None, []
        self.workers = kind(Workers.on_threads(Settings.parse(options)).resources)
        self.settings = SequenceSettings.select(Settings.parse(options))
        group = UpdatingScanner.group
        monkeypatch.setattr(
            UpdatingScanner, "group", lambda *given: self.updates.append(group(*given)) or self.updates[-1]
        )

    def add(self, **texts):
        found = [
            find_file(write(self.folder / "exports", text, f"{name}.csv")) for name, text in texts.items()
        ]
        parsed = file_jobs.ingest_files(found, self.settings, [], self.workers, self.folder)
        self.files = dict(sorted((self.files | {file.name: next(parsed) for file in found}).items()))
        sources = Sources("", {name: rows.folder.name for name, rows in self.files.items()})
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        sequences = stages.build_sequences(
            self.files, None, self.settings, self.workers, folder, (), sources, self.earlier
        )
        self.earlier = Earlier.open(folder)
        return sequences

    def from_nothing(self):
        return load(sorted((self.folder / "exports").iterdir()), **self.options)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (Workers, {"segment": "tier", "shards": 3, "basket": "order_id"}),
        (
            Workers,
            {"bucket": "week", "timezone": "Europe/Berlin", "overlap": "replace"},
        ),
        (Workers, {"session_gap": "30h", "attributes": ["tier"]}),
        (Copying, {"segment": "tier", "timezone": "Europe/Berlin"}),
    ],
)
def test_each_night_goes_on_from_the_last(tmp_path, monkeypatch, kind, options):
    texts, store = (
        nights_of_a_shop(len(options), 7),
        Store(tmp_path, monkeypatch, kind, value="amount", **options),
    )
    first = store.add(**{f"night{night}": texts[night] for night in (0, 1, 2, 4)})
    assert everything(first) == everything(store.from_nothing())
    for night in (5, 3, 6):
        assert everything(store.add(**{f"night{night}": texts[night]})) == everything(store.from_nothing())
    assert len(store.updates) >= 3
    assert {"return", "repeated in another file"} <= first.ledger.set_aside.keys()


def day(number, *more):
    rows = [f"c{row}@x.org,2024-01-{number:02} 10:00,{number}{row:02},i{row % 3},1,2," for row in range(12)]
    return HEADER + "\n".join([*rows, *more]) + "\n"


@pytest.mark.parametrize(
    ("night", "options", "is_update"),
    [
        (day(3, "c1@x.org,2024-01-01 10:00,101,i1,1,2,", "c2@x.org,2024-01-01 09:00,7,i9,1,2,"), {}, True),
        (HEADER, {}, True),
        (day(3, "c1@x.org,2024-01-01 09:59,101,i7,1,2,"), {}, False),
        (day(3, ",,101,i7,1,2,"), {"basket": "order_id"}, False),
        (day(3, "C1@x.org,2024-01-03 11:00,7,i7,1,2,"), {}, False),
        (day(3, *[f"guest,2024-01-03 11:00,{order},i1,1,2," for order in range(30)]), {}, False),
        (day(3, "c1@x.org,1900-01-01,7,i1,1,2,"), {}, False),
        (day(3), {"since": "1d"}, False),
        (day(2).replace(",i1,", ",i8,"), {"overlap": "replace"}, False),
    ],
)
def test_a_night_that_changes_what_earlier_rows_mean_begins_again(
    tmp_path, monkeypatch, night, options, is_update
):
    store = Store(tmp_path, monkeypatch, **options)
    store.add(day1=day(1), day2=day(2))
    assert everything(store.add(day3=night)) == everything(store.from_nothing())
    assert len(store.updates) == is_update


@pytest.mark.parametrize("kind", [Workers, Copying])
def test_a_night_that_disagrees_with_an_earlier_one_is_still_a_question(tmp_path, monkeypatch, kind):
    store = Store(tmp_path, monkeypatch, kind)
    store.add(day1=day(1), day2=day(2))
    with pytest.raises(
        InputError, match=r"day3\.csv repeats rows of day1\.csv, but changes or lacks 4 others"
    ):
        store.add(day3=day(1).replace(",i1,", ",i8,"))


def test_a_night_with_no_new_file_gives_the_same(tmp_path, monkeypatch):
    store = Store(tmp_path, monkeypatch)
    for name, number in (("day1", 1), ("day2", 2)):
        assert everything(store.add(**{name: day(number)})) == everything(store.add())
    assert len(store.updates) == 1


def test_many_files_need_few_open_at_once(tmp_path, monkeypatch):
    texts = {
        f"day{number:03}": f"customer,time,item\nc{number % 7},{number},i{number % 5}\n"
        for number in range(120)
    }
    store = Store(tmp_path, monkeypatch)
    store.add(first="customer,time,item\nann,1,a\n", second="customer,time,item\nbob,2,a\n")
    with open_files_limit(psutil.Process().num_fds() + 40):
        assert store.add(**texts).baskets == store.from_nothing().baskets == 122
    assert len(store.updates) == 1


def parsed(path, kind, monkeypatch, **options):
    """The facts, unreadable rows and clean rows of a file, and whether it was read in shares."""
    monkeypatch.setattr(file_jobs, "_SMALL_BYTES", 100)
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", 3000)
    monkeypatch.setattr(arrow, "BATCH_ROWS", 20)
    settings = Settings.parse(options)
    workers = kind(Workers.on_threads(settings).resources)
    (ingested,) = file_jobs.ingest_files([find_file(path)], settings, [], workers, path.parent)
    (table,) = open_ingested("", ingested.folder)
    rows = [row for group in table.groups for row in pq.read_table(group.rows).to_pylist()]
    return (table.facts, table.unreadable, sorted(rows, key=lambda row: row["line"])), len(table.groups) > 1


@pytest.mark.parametrize(
    ("change", "options", "is_shared"),
    [
        (
            lambda rows: [*rows[:900], "", "c1,never,a,1", 'c1,13/01/2024,"a\nb",1', *rows[900:], "Total"],
            {},
            True,
        ),
        (lambda rows: rows[:600] + [row.replace(".5", "") for row in rows[600:]], {}, False),
        (lambda rows: rows, {"where": "amount > 3"}, False),
        (lambda rows: [*rows[:300], 'c1,13/01/2024,"a' + "\nb" * 9000 + '",1', *rows[300:]], {}, False),
    ],
)
def test_workers_share_a_large_text_file(tmp_path, monkeypatch, change, options, is_shared):
    rows = [f"c{row % 9},2024-01-{row % 28 + 1:02},é{row % 5},{row}.5" for row in range(1800)]
    path = write(tmp_path, "\n".join(["customer,date,item,amount", *change(rows)]) + "\n")
    whole, _ = parsed(path, Workers, monkeypatch, value="amount", **options)
    assert parsed(path, Copying, monkeypatch, value="amount", **options) == (whole, is_shared)


def test_workers_share_a_large_parquet_file(tmp_path, monkeypatch):
    table = pa.table({"customer": [1, 2, None] * 40, "time": range(120), "item": ["a", "b"] * 60})
    pq.write_table(table, path := tmp_path / "rows.parquet", row_group_size=7)
    whole, _ = parsed(path, Workers, monkeypatch)
    assert parsed(path, Copying, monkeypatch) == (whole, True)
    assert [row["line"] for row in whole[2]] == list(range(1, 121))


@pytest.mark.parametrize("kind", [Workers, Copying])
def test_a_cancelled_order_may_span_batches_and_shares(tmp_path, monkeypatch, kind):
    statuses = [None if row % 25 else "voided" if row % 50 else "paid" for row in range(150)]
    columns = {"order_id": [row // 25 for row in range(150)], "Financial Status": statuses}
    table = pa.table(columns | {"customer": ["a"] * 150, "time": range(150), "item": ["x"] * 150})
    pq.write_table(table, path := tmp_path / "rows.parquet", row_group_size=7)
    (facts, _, _), _ = parsed(path, kind, monkeypatch)
    assert facts.set_aside == {"failed or cancelled": 75}


def test_a_file_that_the_workers_lack_is_read_here(tmp_path, monkeypatch):
    monkeypatch.setattr(
        InputFile, "__reduce__", lambda file: (InputFile, (file.name, "/absent", 1, file.stamp))
    )
    assert Store(tmp_path, monkeypatch, Copying).add(day1=day(1)).baskets == 12
