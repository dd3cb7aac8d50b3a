"""Rows that would mislead, and rows that only look as if they would."""

import logging
import random
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pyarrow as pa
import pytest

import seqmine
from seqmine import InputError
from seqmine.sequences.sharding import split_sequences
from seqmine.settings import Settings
from seqmine.store.manifest import shareable_settings
from tests.conftest import ROOT
from tests.ingest.helpers import HEADER, entries, load, read, write
from tests.ingest.test_baskets import staged

CASES = ROOT / "tests" / "cases"
START = date(2024, 1, 1)


def shop(days, customers=20):
    """So many customers on each of these days, counted from `START`."""
    return "".join(
        f"c{(day * 7 + n) % 300},{START + timedelta(day)},i{(day + n) % 9}\n"
        for day in days
        for n in range(customers)
    )


YEAR = HEADER + shop(range(366))


@pytest.mark.parametrize(
    "strays",
    [
        ["2025-12-31"],
        ["2042-06-01", "2004-06-01"],
        ["2025-02-20", "2025-06-01", "2025-11-05"],
        ["2025-12-31"] * 12,
    ],
)
@pytest.mark.parametrize("options", [{}, {"since": "90d"}, {"bucket": "week", "timezone": "Europe/Berlin"}])
def test_stray_times_change_nothing(tmp_path, strays, options):
    clean = load(write(tmp_path, YEAR), **options)
    rows = "".join(f"c{number},{day},i1\n" for number, day in enumerate(strays))
    dirty = load(write(tmp_path, YEAR + rows), **options)
    assert (entries(dirty), dirty.period) == (entries(clean), clean.period)
    assert dirty.ledger.set_aside["stray time"] == len(strays)
    assert all(f"{day} (" in dirty.ledger.notes[-1] for day in strays)


def test_a_stray_time_is_named_every_night_and_kept_if_the_user_says(tmp_path):
    write(tmp_path, YEAR + "c1,2026-01-01,i1\n", "in/1.csv")
    write(tmp_path, HEADER + shop([366]), "in/2.csv")
    assert "2026-01-01 (1 in 1.csv)" in load(tmp_path / "in").ledger.notes[0]
    assert not load(tmp_path / "in", until="2026-01-01").ledger.set_aside


@pytest.mark.parametrize(
    "rows",
    [
        pytest.param(shop([500], 6), id="the first quiet day after months closed"),
        pytest.param(shop([695, 696], 6), id="the first days of a second season"),
        pytest.param(shop(range(700, 730)), id="a second season"),
        pytest.param(shop([-1500, -900, -640, -400, -200], 1), id="a sparse early history"),
        pytest.param(shop([370, 375, 384, 399, 420, 460, 530, 700], 1), id="a long tail"),
    ],
)
def test_real_rows_after_a_pause_stay(tmp_path, rows):
    assert not load(write(tmp_path, YEAR + rows)).ledger.set_aside


@pytest.mark.parametrize("zone", ["UTC", "America/New_York", "Asia/Tokyo"])
@pytest.mark.parametrize(
    "day", ["1900-01-01", "1970-01-01", "1899-12-30", "2000-01-01", "0001-01-01", "9999-12-31"]
)
def test_placeholder_dates_are_set_aside_however_many(tmp_path, day, zone):
    text = HEADER + f"a,2024-05-01 10:00,tent\na,{day} 00:00,stove\nb,{day} 00:00,stove\n"
    sequences = load(write(tmp_path, text), timezone=zone)
    assert (sequences.baskets, sequences.ledger.set_aside) == (1, {"placeholder date": 2})
    assert day in sequences.ledger.notes[0]


@pytest.mark.parametrize("times", [("1970-01-01 00:01", "1970-01-01 00:02"), ("1970-01-01", "1971-01-01")])
def test_times_that_count_from_1970_stay(tmp_path, times):
    assert len(read(tmp_path, HEADER + "".join(f"a,{time},x\n" for time in times))) == 2


def test_one_false_date_does_not_move_its_order(tmp_path):
    text = "customer,time,item,ref\na,2024-05-01,tent,1\na,1900-01-01,stove,1\n"
    assert read(tmp_path, text, basket="ref") == [("a", "2024-05-01", "stove"), ("a", "2024-05-01", "tent")]


@pytest.mark.parametrize(
    "guest",
    [
        "0",
        "-1",
        "-2",
        "guest",
        "(none)",
        "(not set)",
        "Walk-in",
        "00000000-0000-0000-0000-000000000000",
        "NULL",
        "NA",
    ],
)
def test_a_guest_id_is_no_customer(tmp_path, guest):
    text = HEADER + "1,1,a\n1,2,b\n2,1,a\n" + "".join(f"{guest},{time},x\n" for time in range(8))
    sequences = load(write(tmp_path, text))
    assert (sequences.customers, sequences.ledger.set_aside) == (2, {"no customer": 8})
    assert sequences.items.ids.to_pylist() == ["a", "b"]


@pytest.mark.parametrize(("name", "rows"), [("0", 60), ("NA", 60), ("17841", 400), ("Guest", 3)])
def test_a_real_customer_stays_whatever_their_id_or_size(tmp_path, name, rows):
    sizes = {"1": 2, "2": 2, "3": 30, name: rows}
    text = HEADER + "".join(f"{customer},{time},x\n" for customer in sizes for time in range(sizes[customer]))
    assert load(write(tmp_path, text)).customers == 4


def test_letter_case_parts_no_addresses_but_other_ids(tmp_path):
    uuid = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
    ids = ["Ann@x.com", "ann@x.com", "Bob@x.com", uuid.upper(), uuid, "aB", "Ab"]
    sequences = load(write(tmp_path, HEADER + "".join(f"{name},{n},x\n" for n, name in enumerate(ids))))
    assert sequences.parts[0].customer_ids.to_pylist() == ["Ab", "Bob@x.com", uuid, "aB", "ann@x.com"]
    assert sequences.baskets == 7


@pytest.mark.parametrize("guest", [0, -1, 99999])
def test_a_guest_id_may_be_a_number(guest):
    assert (
        load(pa.table({"customer": [1, 2] + [guest] * 8, "time": range(10), "item": ["x"] * 10})).customers
        == 2
    )


def test_a_crawler_is_named_only_on_the_terminal(tmp_path, caplog):
    start = datetime(2024, 3, 1)
    path = write(tmp_path, YEAR + "".join(f"bot-7,{start + timedelta(minutes=n)},i1\n" for n in range(2000)))
    with caplog.at_level(logging.INFO, "seqmine"):
        notes = load(path, shards=3).ledger.notes
        assert "bot-7" in caplog.text
        caplog.clear()
        assert staged(tmp_path, [path]).ledger.notes == notes
    assert notes[0].startswith("One customer has 2,000 baskets")
    assert "bot-7" not in caplog.text + notes[0]


@pytest.mark.parametrize("role", ["customer", "item"])
def test_ids_padded_in_one_file_are_a_question(tmp_path, role):
    header = HEADER if role == "customer" else "item,time,customer\n"
    write(tmp_path, header + "".join(f"{n:05},1,a\n" for n in range(1, 31)), "a.csv")
    write(tmp_path, header + "".join(f"{n},2,b\n" for n in range(1, 31)), "b.csv")
    with pytest.raises(
        InputError, match=f"30 {role} ids .* leading zeros in a.csv and without them in b.csv"
    ):
        load(tmp_path)
    counts = [load(tmp_path, leading_zeros=choice) for choice in ("ignore", "keep")]
    assert [each.customers if role == "customer" else len(each.items) for each in counts] == [30, 60]


def test_a_few_ids_that_differ_by_zeros_stay_apart(tmp_path):
    ids = [f"{n:03}" for n in range(1, 20)] + ["7", "8", "9"]
    assert load(write(tmp_path, HEADER + "".join(f"{name},1,x\n" for name in ids))).customers == 22


@pytest.mark.parametrize(
    "zone", ["America/Vancouver", "Africa/Casablanca", "Australia/Lord_Howe", "Asia/Almaty"]
)
def test_every_time_follows_one_set_of_zone_rules(tmp_path, zone):
    chance, rules = random.Random(1), ZoneInfo(zone)
    walls = sorted({datetime(2023, 1, 1, 0, 30) + timedelta(chance.randrange(1800)) for _ in range(400)})
    path = write(tmp_path, HEADER + "".join(f"a,{wall},x\n" for wall in walls))
    moments = [wall.replace(tzinfo=rules).astimezone(UTC).replace(tzinfo=None) for wall in walls]
    shown = [str(moment).removesuffix(" 00:00:00") for moment in moments]
    assert [time for _, time, _ in entries(load(path, timezone=zone))] == shown
    first = next(wall for wall in walls if wall >= datetime(2026, 12, 15))
    assert load(path, timezone=zone, since=first.date()).baskets == len(walls) - walls.index(first)
    path = write(tmp_path, HEADER + "".join(f"a,{moment}Z,x\n" for moment in moments))
    days = [time for _, time, _ in entries(load(path, timezone=zone, bucket="day"))]
    assert days == [str(wall.date()) for wall in walls]


def test_times_that_a_clock_change_repeats_or_skips(tmp_path):
    text = HEADER + "a,2024-03-31 02:30,x\na,2024-10-27 02:30,x\n"
    times = [time for _, time, _ in read(tmp_path, text, timezone="Europe/Berlin")]
    assert times == ["2024-03-31 01:30:00", "2024-10-27 01:30:00"]


def test_quarters(tmp_path):
    text = HEADER + "a,2024-03-31,x\na,2024-01-02,y\na,2024-05-01,z\n"
    assert [time for _, time, _ in read(tmp_path, text, bucket="quarter")] == ["2024-01-01"] * 2 + [
        "2024-04-01"
    ]


RETURNS = """customer,time,item,qty,price
a,1,jar,1000,1
a,2,jar,10,1
a,3,jar,-1000,1
b,1,jar,-5,1
b,2,jar,4,1
b,3,jar,4,1
b,4,jar,-6,1
b,4,lid,-1,1
c,1,jar,3,1
d,1,jar,-3,1
"""


@pytest.mark.parametrize("shards", [1, 3])
def test_values_are_net_of_returns(tmp_path, shards):
    path = write(tmp_path, RETURNS)
    assert seqmine.mine(path, price="price", min_count=3, measures=True).to_arrow()["value"].to_pylist() == [
        5
    ]
    at_once = split_sequences(load(path, price="price"), shards)
    for sequences in (at_once, staged(tmp_path, [path], price="price", shards=shards)):
        assert [value for *_, value in entries(sequences)] == [0, 10, 2, 0, 3]
        assert [refund for shard in sequences.shards() for refund in shard.refunds] == [1000, 0, 2, 4, 0]
        returns = [
            list(zip(times[start:stop], items[start:stop], strict=True))
            for starts, times, items in (shard.returns for shard in sequences.shards())
            for start, stop in pairwise(starts)
        ]
        assert returns == [[(3, 0)], [(1, 0), (4, -1), (4, 0)], []]


def test_a_return_after_the_period_takes_nothing_off(tmp_path):
    assert read(tmp_path, RETURNS, price="price", until=2)[0] == ("a", 1, "jar", 1000)


def test_an_item_has_its_usual_name_and_any_name_finds_it(tmp_path):
    text = (
        "customer,time,item,name\na,1,1,white\nb,2,1,white\nc,3,1,cream\na,4,2,mug\na,5,3,mug\na,6,4,cream\n"
    )
    items = staged(tmp_path, [write(tmp_path, text + "a,7,1,old\n" + "a,8,1,NA\n" * 3)], label="name").items
    assert items.labels.to_pylist() == ["white", "mug (2)", "mug (3)", "cream"]
    assert [items.find(name) for name in ("white", "old", "cream", "mug", "mug (3)")] == [
        [0],
        [0],
        [3],
        [1, 2],
        [2],
    ]


def test_na_does_not_overwrite_a_segment(tmp_path):
    text = "customer,time,item,region\na,1,x,EU\na,2,x,NA\nb,1,x,NA\nc,1,x,EU\nc,2,x,null\nd,1,x,\n"
    sequences = load(write(tmp_path, text), segment="region")
    assert [sequences.segments[code] for code in sequences.parts[0].segments] == ["EU", "NA", "EU", "(none)"]


def test_online_retail(public_data):
    sequences = load(public_data / "online_retail.parquet", price="UnitPrice", label="Description")
    (shard,), (jar,), (holder,) = (
        sequences.shards(),
        sequences.items.find("23166"),
        sequences.items.find("85123A"),
    )
    assert shard.values[shard.histories.items == jar].sum() == pytest.approx(3937, abs=2)
    assert sequences.items.labels[holder].as_py() == "WHITE HANGING HEART T-LIGHT HOLDER"
    assert holder in sequences.items.find("CREAM HANGING HEART T-LIGHT HOLDER")


def counts(source, **options):
    found = seqmine.mine(source, min_count=1, patterns="all", measures=True, **options).to_arrow()
    return {" > ".join(map(", ".join, row["pattern"])): row for row in found.to_pylist()}


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("placeholder_dates.csv", {}, {"tent > stove": 56}),
        ("guest_zero.csv", {}, {"kettle > tea": 2, "mug > spoon": 1}),
        ("order_lines.csv", {}, {"stove, tent": 30}),
        ("order_lines.csv", {"basket": "none"}, {"tent > stove": 30}),
        ("corrected", {"overlap": "replace"}, {"tent > stove": 30}),
        ("padded_ids", {"leading_zeros": "ignore"}, {"tent > stove": 30}),
    ],
)
def test_small_exports(name, options, expected):
    assert {
        text: row["count"] for text, row in counts(CASES / name, **options).items() if " " in text
    } == expected


@pytest.mark.parametrize(
    ("name", "options", "pattern", "value"),
    [
        ("two_tills", {}, "tent", 200),
        ("two_tills", {"basket": "none"}, "tent", 200),
        ("price_fix", {"overlap": "replace"}, "tent > stove", 140),
    ],
)
def test_values_across_files(name, options, pattern, value):
    assert counts(CASES / name, value="total", **options)[pattern]["value_per_customer"] == value


@pytest.mark.parametrize("name", ["corrected", "price_fix"])
def test_small_reexports_are_a_question(name):
    with pytest.raises(InputError, match="--overlap"):
        load(CASES / name, value="total" if name == "price_fix" else None)


ORDERS = "customer,time,item,order_id\n"


def test_the_events_of_an_order_keep_their_times(tmp_path):
    rows = "".join(
        f"c{n},2024-01-01 10:00,placed,{n}\nc{n},2024-01-0{1 + n} 10:02,shipped,{n}\n" for n in range(4)
    )
    assert load(write(tmp_path, ORDERS + rows)).baskets == 8


def test_an_order_number_that_is_used_again_joins_nothing(tmp_path):
    rows = "".join(f"c{n},2024-01-01 10:00:0{line},i{line},{n}\n" for n in range(30) for line in (1, 2))
    rows += (
        "c0,2024-03-01 10:00,later,0\nd,2024-01-01 10:00:05,other,1\n,2024-01-01 10:00:09,guest,2\n,,more,3\n"
    )
    sequences = load(write(tmp_path, ORDERS + rows))
    assert (sequences.baskets, sequences.ledger.set_aside) == (3 + 29 + 1, {"no customer": 1})
    assert ("c3", "2024-01-01 10:00:01", "more") in entries(sequences)


def test_one_order_line_with_another_amount_is_a_question(tmp_path):
    header = "customer,time,item,order_id,total\n"
    write(tmp_path, header + "".join(f"c{n},{n},x,{n},10\n" for n in range(40)), "1.csv")
    write(tmp_path, header + "c3,3,x,3,7\nc1,50,y,50,1\n", "2.csv")
    with pytest.raises(InputError, match="changes or lacks 1 other"):
        load(tmp_path, value="total")
    assert sum(value for *_, value in entries(load(tmp_path, value="total", overlap="replace"))) == 398


@pytest.mark.parametrize("shards", [1, 2])
def test_attributes_are_each_customer_s_latest_value(tmp_path, shards):
    path = write(tmp_path, "customer,time,item,plan,won\na,1,x,old,\na,2,x,new,1\na,3,x,NA,\nb,1,x,,0\n")
    assert load(path, outcome="won=1").attributes == ("won",)
    with pytest.raises(InputError, match="no column 'plans' for --attributes"):
        load(path, attributes="plans")
    sequences = staged(tmp_path, [path], attributes=["plan", "won"], shards=shards)
    assert [row for shard in sequences.shards() for row in shard.attributes.to_pylist()] == [
        {"plan": "new", "won": "1"},
        {"plan": None, "won": "0"},
    ]


def test_a_catalogue_that_lost_its_zeros_is_a_question(tmp_path):
    rows = write(tmp_path, HEADER + "a,1,001\na,2,002\na,3,003\na,4,100\n")
    options = {"items": write(tmp_path, "item,kind\n1,x\n2,x\n3,y\n100,y\n", "kinds.csv"), "level": "kind"}
    with pytest.raises(InputError, match="3 items are in the catalogue only with other leading zeros"):
        load(rows, **options)
    assert [item for *_, item in entries(load(rows, leading_zeros="ignore", **options))] == [*"xxyy"]


@pytest.mark.parametrize(
    ("options", "is_shown"),
    [
        ({"where": "customer_id <> 'bot-7'"}, False),
        ({"where": "\"Card Holder\" <> 'bot-7'", "customer": "card holder"}, False),
        ({"where": "store = 7"}, True),
    ],
)
def test_a_condition_on_customers_is_kept_out_of_the_manifest(options, is_shown):
    assert ("where" in shareable_settings(Settings(**options))) == is_shown
