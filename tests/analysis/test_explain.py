import csv
import json
from itertools import combinations, pairwise
from random import Random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from seqmine.analysis.explain.api import explain
from seqmine.analysis.explain.explanation import explain_pattern
from seqmine.analysis.measures.columns import measure_patterns
from seqmine.errors import InputError
from seqmine.sequences.model import UNBOUNDED, Items
from seqmine.sequences.notation import PatternStep, parse_pattern, parse_steps, step_text
from seqmine.sequences.patterns import patterns_of
from seqmine.text.tables import pattern_text
from tests.analysis import cases

SHOP = """customer,date,item,price
ann,2024-01-01,tent,100
ann,2024-01-03,map,5
ann,2024-01-11,stove,30
ann,2024-01-11,"pot, large",10
=bob,2024-02-01,tent,90
=bob,2024-02-05,stove,20
cy,2024-03-01,tent,80
di,2024-03-02,stove,25
"""


@pytest.fixture
def shop(tmp_path):
    (tmp_path / "shop.csv").write_text(SHOP)
    return tmp_path / "shop.csv"


@pytest.mark.parametrize("seed", range(5))
def test_what_is_printed_reads_back(seed):
    random = Random(seed)
    names = sorted(
        {"".join(random.choices('ab ,>"\n=é', k=random.randint(1, 5))).strip() for _ in range(40)} - {""}
    )
    by_ids = Items(pa.array(names))
    by_labels = Items(pa.array([f"{code:03}" for code in range(len(names))]), pa.array(names))
    for _ in range(30):
        codes = [
            sorted(random.sample(range(len(names)), random.randint(1, 3)))
            for _ in range(random.randint(1, 3))
        ]
        for items in (by_ids, by_labels):
            column = pa.array([[items.ids.take(step).to_pylist() for step in codes]])
            assert parse_pattern(pattern_text(column, items)[0].as_py(), items) == codes


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("", "a name is missing"),
        ("Tent >", "character 7, a name is missing"),
        ("Tent >> 2", "a name is missing"),
        ('"Tent > 2', "quote is not closed"),
        ("Tnet", "Did you mean 'Tent'"),
        ("Tent, not Mug", "start of a step"),
        ("not Tent", "a step without"),
        ("Tent | 2", "without `|`"),
        ("Mug", "2 items are labelled 'Mug'.*'3', '4'"),
        ([], "at least one step"),
        ([["Tent"], []], "at least one item"),
    ],
)
def test_a_slip_in_a_pattern_is_named(pattern, message):
    with pytest.raises(InputError, match=message):
        parse_pattern(pattern, Items(pa.array(list("1234")), pa.array(["Tent", "Pot, large", "Mug", "Mug"])))


@pytest.mark.parametrize("seed", range(5))
def test_a_step_with_alternatives_or_not_reads_back_whatever_the_names(seed):
    random, words = Random(seed), ["a", "b", "not", "|", ",", ">", '9"', "and", "then"]
    names = sorted({" ".join(random.choices(words, k=random.randint(1, 3))) for _ in range(150)})
    items = Items(pa.array(names))
    for _ in range(60):
        choices = {tuple(sorted(random.sample(range(len(names)), random.randint(1, 2)))) for _ in range(2)}
        steps = [PatternStep(((0,),)), PatternStep(tuple(sorted(choices)), random.random() < 0.5)]
        assert parse_steps(" > ".join(step_text(step, items) for step in steps), items) == steps


@pytest.mark.parametrize(
    ("text", "codes"),
    [
        ("not found > Sale | Shop", [[1], [2]]),
        ("tent > pot, large", [[0], [3]]),
        ("BAG BLACK SKULL.", [[4]]),
        ("tent → salt and pepper", [[0], [5]]),
        ("tent, then tent and salt and pepper", [[0], [0, 5]]),
    ],
)
def test_a_name_means_the_item_and_a_pasted_sentence_reads_too(text, codes):
    labels = ["tent", "not found", "Sale | Shop", "pot, large", "BAG  BLACK SKULL.", "salt and pepper"]
    assert parse_pattern(text, Items(pa.array(list("012345")), pa.array(labels))) == codes


def test_a_pattern_may_be_a_list_of_names_or_of_baskets():
    items = Items(pa.array(["1", "2", "tent"]))
    assert parse_pattern(["tent", (2, 1, 2), 1], items) == [[2], [0, 1], [0]]


def occurrences(member, steps, gaps):
    """The positions of all that fit. A step is its sets of alternatives, and whether it has `not`."""
    times, baskets = zip(*member.baskets, strict=True)

    def has(position, choices):
        return all(choice & baskets[position].keys() for choice in choices)

    def fits(positions):
        bounds, taken = [-1, *positions, len(times)], 0
        for choices, negated in steps:
            between = range(bounds[taken] + 1, bounds[taken + 1])
            if taken == len(positions):
                between = [at for at in between if times[at] - times[positions[-1]] <= gaps.max_gap]
            if any(has(at, choices) for at in between) if negated else not has(positions[taken], choices):
                return False
            taken += not negated
        return times[positions[-1]] - times[positions[0]] <= gaps.max_span and all(
            gaps.min_gap <= times[later] - times[earlier] <= gaps.max_gap
            and later - earlier - 1 <= gaps.max_skip
            for earlier, later in pairwise(positions)
        )

    return list(filter(fits, combinations(range(len(times)), sum(not negated for _, negated in steps))))


def plain_row(member, steps, gaps, now):
    ends = [end for end in range(1, len(steps) + 1) if not steps[end - 1][1] or end == len(steps)]
    reached = [found for end in ends if (found := occurrences(member, steps[:end], gaps))]
    if not reached:
        return None
    is_done = len(reached) == len(ends)
    positions = max(reached[-1], key=lambda at: (-at[-1] if is_done else at[-1], at[::-1]))
    wanted = [set().union(*choices) for choices, negated in steps if not negated]
    value = sum(
        member.baskets[at][1].get(item, 0)
        for at, items in zip(positions, wanted, strict=False)
        for item in items
    )
    waiting = False
    if len(reached) < len(wanted) and not any(
        wanted[len(reached)] & basket.keys() for _, basket in member.baskets
    ):
        # They would get further by taking the step now, were it not too soon.
        further = member._replace(baskets=[*member.baskets, (now, dict.fromkeys(wanted[len(reached)]))])
        waiting = any(
            at[:-1] in reached[-1]
            for at in occurrences(further, steps[: ends[len(reached)]], gaps._replace(min_gap=0))
        )
    times = [member.baskets[positions[place]][0] for place in (0, -1)]
    return "completed" if is_done else "partway", len(reached), *times, pytest.approx(value), waiting


@pytest.mark.parametrize("seed", range(120))
def test_customers_equal_the_brute_force(seed):
    random = Random(seed)
    customers = cases.random_customers(random, 30)
    gaps = cases.random_gaps(random)._replace(max_skip=random.choice([UNBOUNDED, UNBOUNDED, 0, 1]))
    steps = [
        (
            [
                set(random.sample(range(5), random.choice([1, 1, 2])))
                for _ in range(random.choice([1, 1, 1, 2]))
            ],
            negated,
        )
        for negated in random.sample([False, False, False, True, True], 5)[: 1 + seed % 5]
    ]
    steps = steps if not all(negated for _, negated in steps) else [*steps, ([{0}], False)]
    text = " > ".join(
        "not " * negated + ", ".join(" | ".join(cases.ITEMS[item] for item in choice) for choice in choices)
        for choices, negated in steps
    )
    whole, split = (
        explain_pattern(
            cases.sequences_of(customers, shards, "xyz"), text, cases.settings_of(gaps), cases.WORKERS
        )
        for shards in (1, 3)
    )
    assert whole.summary() == split.summary()
    rows = {
        member.name: row
        for member in customers
        if (row := plain_row(member, steps, gaps, whole.sequences.period[1]))
    }
    columns = ("status", "steps_done", "first_step_at", "last_step_at", "value", "waiting")
    assert {row["customer"]: tuple(map(row.get, columns)) for row in split.customers().to_pylist()} == rows
    assert [step.customers for step in whole.steps] == [
        sum(member.weight for member in customers if member.name in rows and rows[member.name][1] > stage)
        for stage in range(len(whole.steps))
    ]
    assert whole.waiting == sum(
        member.weight for member in customers if member.name in rows and rows[member.name][-1]
    )


@pytest.mark.parametrize("seed", range(10))
def test_the_figures_are_those_of_the_pattern_table(seed):
    random = Random(seed)
    sequences = cases.sequences_of(cases.random_customers(random, 60), 2, "xyz")
    codes, settings = (
        [[random.randrange(5)] for _ in range(2 + seed % 2)],
        cases.settings_of(cases.random_gaps(random)),
    )
    found = explain_pattern(sequences, [cases.ITEMS[item] for (item,) in codes], settings, cases.WORKERS)
    [row] = measure_patterns(sequences, patterns_of([codes]), settings, cases.WORKERS).table.to_pylist()
    assert found.count > 0
    assert (found.lift, found.value, found.segment_p_value) == pytest.approx(
        (row["lift"], row["value"], row["segment_q_value"])
    )
    assert [step.gap.median for step in found.steps[1:]] == row["gap_median"]
    assert [segment.count for segment in found.segments] == row["segment_counts"]


def test_those_waiting_lack_the_next_item_and_are_in_time_after_their_latest_step(cli, tmp_path):
    rows = [
        "owns,1,teapot",
        "owns,95,stand",
        "again,1,stand",
        "again,90,stand",
        "late,1,stand",
        "late,100,mug",
    ]
    (tmp_path / "tea.csv").write_text("\n".join(["customer,time,item", *rows]))
    cli(
        "explain",
        "stand > teapot",
        "tea.csv",
        "--max-gap",
        30,
        "--status",
        "waiting",
        "--output",
        "out.parquet",
    )
    assert pq.read_table(
        tmp_path / "out.parquet", columns=["customer", "status", "last_step_at"]
    ).to_pylist() == [{"customer": "again", "status": "waiting", "last_step_at": 90}]


def test_the_command_tells_the_whole_story(cli, shop):
    outcome = cli("explain", "tent > stove", shop, "--price", "price")
    assert outcome.status == 0
    for line in (
        "2 of 4 customers (50%) completed it.",
        "From first step to last: median 7 days",
        "240.00, or 120.00 a customer",
        "Example: customer ann\n  2024-01-01  tent\n    (1 other basket)\n  2024-01-11  stove  (with pot, large)",
    ):
        assert line in outcome.out


def test_a_pattern_that_nobody_has_is_explained_too(cli, shop):
    summary = json.loads(cli("explain", 'tent > "pot, large" > map', shop, "--max-gap", "5d", "--json").out)
    assert [step["customers"] for step in summary["steps"]] == [3, 0, 0]
    assert (summary["count"], summary["span"], summary["confidence"], summary["examples"]) == (
        0,
        None,
        None,
        [],
    )
    assert "0 of 4 customers" in cli("explain", "map > tent", shop).out


def test_customers_are_written_by_status(cli, shop, tmp_path):
    assert cli("explain", "tent > stove", shop, "--output", "all.csv").status == 0
    rows = list(csv.DictReader((tmp_path / "all.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert [(row["customer"], row["status"]) for row in rows] == [
        ("'=bob", "completed"),
        ("ann", "completed"),
        ("cy", "partway"),
    ]
    assert (tmp_path / "all.csv").stat().st_mode & 0o077 == 0
    nobody = cli("explain", "map > tent", shop, "--output", "none.csv", "--status", "completed")
    assert "Wrote 0 customers" in nobody.err
    assert "steps_done" in (tmp_path / "none.csv").read_text()
    assert (
        "Wrote 3 customers"
        in cli("explain", "tent > stove", shop, "--output", "all.jsonl", "--shards", 2).err
    )
    cli("explain", "tent > stove", shop, "--output", "some.parquet", "--status", "partway")
    assert pq.read_table(tmp_path / "some.parquet", columns=["customer", "next_step"]).to_pylist() == [
        {"customer": "cy", "next_step": "stove"}
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["tent > stov", "shop.csv"], "Did you mean 'stove'"),
        (["tent", "shop.csv", "--output", "shop.csv"], "among the inputs"),
        (["tent", "shop.csv", "--status", "partway"], "--output"),
        (["tent", "shop.csv", "--run", "latest"], "not both"),
        (["tent", "--bucket", "week"], "Give the files too"),
        (["tent"], "no published run"),
    ],
)
def test_bad_requests_exit_with_a_message(cli, shop, arguments, message):
    outcome = cli("explain", *arguments)
    assert (outcome.status, shop.read_text()) == (2, SHOP)
    assert message in outcome.err


def test_without_a_run_the_settings_file_names_the_input(cli, shop, tmp_path):
    (tmp_path / "seqmine.toml").write_text('inputs = ["shop.csv"]\nmax_gap = "5d"\n')
    assert json.loads(cli("explain", "tent > stove", "--json").out)["count"] == 1


def test_without_input_the_latest_run_gives_the_data_and_the_gaps(cli, shop, prefect_server):
    assert cli("run", shop, "--max-gap", "5d", "--min-count", 2).status == 0
    shop.unlink()
    assert json.loads(cli("explain", "tent > stove", "--json").out)["count"] == 1
    assert explain("tent > stove", run="latest", max_gap="10d").count == 2


def write_log(path, histories, header="case,time,activity"):
    """`histories` gives the number of cases that took each series of steps."""
    taken = [steps.split() for steps, count in histories.items() for _ in range(count)]
    rows = [f"case-{n},{time},{step}" for n, steps in enumerate(taken) for time, step in enumerate(steps)]
    path.write_text("\n".join([header, *rows]))
    return path


TICKETS = {
    "open check escalate close": 6,
    "open check close": 20,
    "open check close survey": 2,
    "open reject": 5,
    "open check": 3,
    "open withdraw": 4,
}


def test_a_case_that_reached_a_usual_last_step_is_not_waiting(tmp_path):
    log = write_log(tmp_path / "log.csv", TICKETS)
    found = explain("open > escalate", log)
    # Four withdrawals are too few to show that cases end there.
    assert (found.count, found.waiting, found.finished) == (6, 3 + 4, 20 + 2 + 5)
    assert sorted(found.customers("waiting")["customer"].to_pylist()) == [f"case-{n}" for n in range(33, 40)]
    assert len(found.customers("partway")) == 34
    assert "Waiting: 7 cases that began it" in str(found)
    assert "Finished without it: 27 cases reached a usual last step (close; reject)." in str(found)
    assert "Example: case-0\n  0  open\n    (1 other step)\n" in str(found)
    assert explain("close > survey", log).waiting == 0


def test_a_step_at_which_most_cases_stall_is_not_last_if_the_awaited_step_often_follows(tmp_path):
    log = write_log(tmp_path / "log.csv", {"apply review": 30, "apply review approve": 10, "apply reject": 5})
    found = explain("apply > approve", log)
    assert (found.waiting, found.finished) == (30, 5)


@pytest.mark.parametrize("header", ["customer,time,item", "user,time,event"])
def test_people_are_never_finished(tmp_path, header):
    found = explain("open > escalate", write_log(tmp_path / "log.csv", TICKETS, header))
    assert (found.waiting, found.finished) == (34, 0)


@pytest.mark.parametrize("seed", range(20))
def test_finished_cases_equal_the_brute_force(tmp_path, seed):
    random = Random(seed)
    histories = {
        " ".join(
            random.choices("abc", k=random.randint(1, 3))
            + random.choices("yz", k=random.random() < 0.7)
            + random.choices("abc", k=random.random() < 0.3)
        ): random.randint(1, 3)
        for _ in range(60)
    }
    taken = [steps.split() for steps, count in histories.items() for _ in range(count)]

    def is_last(item, awaited):
        rests = [steps[at + 1 :] for steps in taken for at, step in enumerate(steps) if step == item]
        ends, followed = rests.count([]), sum(awaited in rest for rest in rests)
        return ends >= 5 and 2 * ends > len(rests) and 10 * followed < len(rests)

    finished = []
    for steps in taken:
        if "a" in steps:
            awaited = "c" if "b" in steps[steps.index("a") :] else "b"
            finished += [any(is_last(step, awaited) for step in steps)] * (awaited not in steps)
    found = explain("a > b > c", write_log(tmp_path / "log.csv", histories), shards=1 + seed % 3)
    assert (found.waiting, found.finished) == (finished.count(False), finished.count(True))
