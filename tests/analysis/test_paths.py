import json
from collections import defaultdict
from random import Random

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import seqmine
from seqmine.analysis.paths import counting
from seqmine.analysis.paths.api import find_paths
from seqmine.execution.resources import Resources
from seqmine.settings import Settings
from seqmine.settings.analysis import PathSettings
from tests.analysis import cases

STEPS_SQL = """
WITH events AS (
    SELECT *, dense_rank() OVER (PARTITION BY customer ORDER BY time) AS place FROM (SELECT DISTINCT * FROM rows)
)
SELECT a.item, b.item, count(DISTINCT customer), count(*),
    count(*) / (SELECT count(*) FROM events WHERE item = a.item), quantile_cont(abs(b.time - a.time), [0.25, 0.5, 0.75])
FROM events a JOIN events b USING (customer) WHERE b.place = a.place + ? GROUP BY a.item, b.item
"""
ITEMS_SQL = """
SELECT item, count(DISTINCT customer), count(*), count_if(time = first), count_if(time = last) FROM (
    SELECT *, min(time) OVER who AS first, max(time) OVER who AS last
    FROM (SELECT DISTINCT * FROM rows) WINDOW who AS (PARTITION BY customer)
) GROUP BY item
"""
LOG = """session,time,page
1,2024-01-01 10:00,home
1,2024-01-01 10:01,cart
1,2024-01-01 10:04,pay
2,2024-01-01 11:00,home
2,2024-01-01 11:03,help
2,2024-01-01 11:05,cart
3,2024-01-02 09:00,home
3,2024-01-02 09:05,cart
3,2024-01-02 09:06,pay
"""


@pytest.fixture
def log(tmp_path):
    (tmp_path / "log.csv").write_text(LOG)
    return tmp_path / "log.csv"


def sql(query, rows, *parameters):
    with duckdb.connect() as connection:
        return connection.register("rows", rows).execute(query, parameters).fetchall()


def sql_steps(rows, offset=1):
    return {(a, b): pytest.approx([*rest, *waits]) for a, b, *rest, waits in sql(STEPS_SQL, rows, offset)}


def figures(row):
    return [row[name] for name in ("count", "times", "share", "gap_q1", "gap_median", "gap_q3")]


def steps_of(found):
    return {(row["pattern"][0][0], row["pattern"][1][0]): figures(row) for row in found.table.to_pylist()}


def random_case(seed):
    """The rows have a copy of each customer for each unit of weight, and none of the excluded items."""
    random = Random(seed)
    customers, exclude = cases.random_customers(random, 40), list("de"[: seed % 3])
    if seed % 2:
        customers = [member._replace(weight=1) for member in customers]
    rows = [
        {"customer": f"{member.name}-{copy}", "time": time, "item": cases.ITEMS[item]}
        for member in customers
        for copy in range(member.weight)
        for time, basket in member.baskets
        for item in basket
        if cases.ITEMS[item] not in exclude
    ]

    def ask(limit=None, **question):
        whole, split = (
            find_paths(
                cases.sequences_of(customers, shards),
                Settings(exclude=exclude),
                PathSettings(**question),
                limit,
            )
            for shards in (1, 3)
        )
        assert whole.summary() == split.summary()
        return whole

    return pa.Table.from_pylist(rows), ask


@pytest.mark.parametrize("seed", range(6))
def test_direct_steps_equal_plain_sql(seed, monkeypatch):
    if seed > 3:
        monkeypatch.setattr(counting, "_BYTES_PER_WAIT", Resources.of(Settings()).memory_limit // 100)
    monkeypatch.setattr(counting, "_CELLS_PER_BLOCK", 5 * seed)
    rows, ask = random_case(seed)
    found = ask()
    assert steps_of(found) == sql_steps(rows)
    items = found.items.select(["item", "count", "times", "starts", "ends"]).to_pylist()
    assert {tuple(row.values()) for row in items} == set(sql(ITEMS_SQL, rows))
    counts = found.table["count"].to_pylist()
    assert counts == sorted(counts, reverse=True)
    assert ask(limit=4).table == found.table[:4]
    assert ask(min_count=counts[4]).table == found.table[: sum(count >= counts[4] for count in counts)]


@pytest.mark.parametrize("seed", range(4))
def test_the_steps_around_an_item_equal_plain_sql(seed):
    rows, ask = random_case(seed)
    found = ask(before="b", after="a", steps=3)
    for step in (-3, -2, -1, 1, 2, 3):
        anchor = "a" if step > 0 else "b"
        assert {row["item"]: figures(row) for row in found.table.to_pylist() if row["step"] == step} == {
            other: expected for (item, other), expected in sql_steps(rows, step).items() if item == anchor
        }
    assert ask(before="b", after="a", steps=3, limit=2).summary() == found.summary(2)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("anchor", [{}, {"after": "a", "steps": 2}, {"before": "b", "steps": 1}])
def test_variants_equal_a_plain_count(seed, anchor):
    rows, ask = random_case(seed)
    histories, runs = defaultdict(list), defaultdict(list)
    query = "SELECT customer, time, list(item ORDER BY item) FROM rows GROUP BY customer, time ORDER BY time"
    for customer, time, basket in sql(query, rows):
        histories[customer].append((time, basket))
    for customer, history in histories.items():
        places = [
            at for at, (_, basket) in enumerate(history) if ("a" if "after" in anchor else "b") in basket
        ]
        parts = [
            history[at : at + 3] if "after" in anchor else history[max(at - 1, 0) : at + 1] for at in places
        ]
        for part in parts if anchor else [history]:
            runs[str([basket for _, basket in part])].append((customer, part[-1][0] - part[0][0]))
    assert {
        str(row["pattern"]): (row["count"], row["times"], row["span_median"])
        for row in ask(variants=True, **anchor).table.to_pylist()
    } == {
        path: (len({who for who, _ in taken}), len(taken), np.median([span for _, span in taken]))
        for path, taken in runs.items()
    }


def test_the_permit_log_gives_its_published_figures(public_data):
    path, columns = public_data / "receipt.csv.gz", ("case:concept:name", "time:timestamp", "concept:name")
    options = dict(zip(("customer", "time", "item"), columns, strict=True))
    steps = steps_of(seqmine.paths(path, **options))
    query = 'SELECT "{}" AS customer, epoch("{}"::TIMESTAMPTZ) AS time, "{}" AS item FROM read_csv(?, all_varchar=true)'
    rows = duckdb.sql(query.format(*columns), params=[str(path)]).to_arrow_table()
    assert {pair: pytest.approx(row, abs=1e-5) for pair, row in steps.items()} == {
        pair: row.expected for pair, row in sql_steps(rows).items()
    }
    by_code = {(first[:3], second[:3]): row[:2] for (first, second), row in steps.items()}
    assert (by_code["T04", "T05"][1], by_code["T02", "T04"]) == (1177, [1118, 1119])
    assert seqmine.paths(path, variants=True, **options).table["count"][0].as_py() == 713


def test_the_command_shows_steps_drop_off_and_waits(cli, log):
    def lines(*arguments):
        return [" ".join(line.split()) for line in cli("paths", log, *arguments).out.splitlines()]

    assert {"home > cart 2 2 67% 3 minutes", "cart 3 3 0 1 33%"} <= set(lines())
    assert lines("--after", "cart") == [
        "Directly after cart Sessions Times Share Median wait",
        "pay 2 2 67% 2 minutes",
        "(nothing: the history has ended) 1 33%",
    ]
    assert lines("--variants")[1] == "2 67% 5 minutes home > cart > pay"
    assert "home > cart 3 3 100% 5 minutes" in lines("--exclude", "help")


def test_the_output_has_every_row_whatever_is_shown(cli, log, tmp_path):
    summary = json.loads(cli("paths", log, "--output", "steps.parquet", "--show", 1, "--json").out)
    table = pq.read_table(tmp_path / "steps.parquet")
    assert (len(table), table[:1].to_pylist()) == (4, summary["paths"])


@pytest.mark.parametrize("question", [{}, {"after": "a"}, {"variants": True, "min_count": 9}])
def test_histories_with_no_steps_give_an_empty_table(question):
    found = seqmine.paths([[["a"]], [["a", "b"]]], **question)
    assert (len(found), len(found.to_pandas()), found.summary()["paths"]) == (0, 0, [])
    assert "history" in str(found) or "no such path" in str(found)


def test_steps_under_the_threshold_are_not_said_to_be_absent():
    assert str(seqmine.paths([[["a"], ["b"]]], min_count=2)) == "There is no such path."


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--after", "carts"], "Did you mean 'cart'"),
        (["--steps", 2], "--after or --before"),
        (["--after", "cart", "--steps", 0], "--steps"),
        (["--variants", "--after", "cart", "--before", "cart"], "either"),
        (["--after", "cart", "--exclude", "cart"], "leaves it out"),
        (["--output", "log.csv"], "among the inputs"),
    ],
)
def test_bad_requests_exit_with_a_message(cli, log, arguments, message):
    outcome = cli("paths", "log.csv", *arguments)
    assert (outcome.status, message in outcome.err) == (2, True)


def test_a_time_constraint_is_refused_and_not_ignored(log):
    with pytest.raises(seqmine.InputError, match="--max-gap"):
        seqmine.paths(log, max_gap="1m")
