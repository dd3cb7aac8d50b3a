"""What people read is drawn from all the frequent patterns, and is exact."""

import random
import re
from collections import Counter
from itertools import combinations, product

import numpy as np
import pytest

import seqmine
from seqmine.execution.workers import Workers
from seqmine.report import item_pairs
from seqmine.report.findings import proven_journeys
from seqmine.report.listing import report_patterns
from seqmine.report.page import render_report
from seqmine.report.sections import report_sections
from seqmine.sequences.sharding import split_sequences
from seqmine.text.nouns import nouns_of
from tests import brute_force
from tests.findings.site_logs import site_log
from tests.report.runs import CASES, headlines, log_of, report_of


def random_customers(seed):
    draw = random.Random(seed)
    return [
        [draw.sample("abcdef", draw.randint(1, 2)) for _ in range(draw.randint(1, 7))]
        for _ in range(draw.randint(5, 30))
    ]


def is_inside(inner, outer):
    return inner != outer and any(
        all(set(step) <= set(other) for step, other in zip(inner, chosen, strict=True))
        for chosen in combinations(outer, len(inner))
    )


@pytest.mark.parametrize("seed", range(8))
def test_a_pattern_is_folded_just_when_a_shown_one_keeps_nine_tenths_of_it(seed):
    draw = random.Random(seed)
    path = [[item] for item in "abcde"]
    customers = [[step for step in path if draw.random() < 0.95] + [[draw.choice("ab")]] for _ in range(60)]
    rows = report_patterns(seqmine.mine(customers, min_count=20).mined.closed).to_pylist()
    shown = [row for row in rows if not row["folded"]]
    assert 0 < len(shown) < len(rows)
    for row in rows:
        keeps = [
            is_inside(row["pattern"], each["pattern"]) and each["count"] >= 0.9 * row["count"]
            for each in shown
        ]
        assert row["folded"] == any(keeps)


@pytest.mark.parametrize("seed", range(12))
def test_item_pairs_equal_the_brute_force(seed, monkeypatch):
    customers = random_customers(seed)
    gaps = [{}, {"max_gap": 2}, {"min_gap": 2, "max_span": 4}][seed % 3]
    found = seqmine.mine(customers, min_count=30, **gaps)
    sequences, is_cut = split_sequences(found.sequences, 1 + seed % 4), seed >= 9
    if is_cut:
        monkeypatch.setattr(item_pairs, "_MOST_PARTNERS", 5)
    ticks, workers = sequences.clock.gaps(found.settings), Workers.on_threads(found.settings)
    items, pairs = item_pairs.count_item_pairs(
        sequences, np.ones(len(sequences.items), bool), ticks, 2, workers
    )

    timed = [[(time, set(basket)) for time, basket in enumerate(customer)] for customer in customers]
    names = items["item"].to_pylist()
    assert [list(row.values()) for row in items.to_pylist()] == [
        [name, *(brute_force.count(timed, [[name]] * times, **gaps) for times in (1, 2))] for name in names
    ]
    expected = {
        (item, relation, other): brute_force.count(timed, pattern, **gaps)
        for item, other in product(names, "abcdef")
        for relation, pattern in (
            ("before", [[other], [item]]),
            ("with", [[item, other]]),
            ("after", [[item], [other]]),
        )
        if item != other
    }
    listed = {tuple(row.values())[:3]: row["count"] for row in pairs.to_pylist()}
    least = min(listed.values(), default=99) + 1 if is_cut else 2
    assert listed.items() <= expected.items()
    assert {key for key, count in expected.items() if count >= least} <= listed.keys()


def test_the_terminal_and_the_notebook_put_the_main_path_first(cli):
    path = CASES / "main_path.csv"
    assert cli("mine", path).out.splitlines()[1].startswith("order > invoice > pay > ship  ")
    assert "order > invoice > pay > ship" in repr(seqmine.mine(path)).splitlines()[1]
    (only,) = cli("mine", path, "--patterns", "maximal").out.splitlines()[1:]
    assert only.startswith("order > invoice > remind > pay > ship")
    assert seqmine.mine(path).to_pandas()["text"].tolist() == ["order > invoice > remind > pay > ship"]


def test_the_helpdesks_main_path_is_first(cli, public_data):
    assert cli("mine", public_data / "helpdesk.csv").out.splitlines()[1].split()[:6] == [*"1>8>6", "3,519"]


def test_no_common_pattern_of_online_retail_is_missing(public_data):
    found = seqmine.mine(
        public_data / "online_retail.parquet", label="Description", patterns="all", min_count=150
    )
    rows = report_patterns(found.mined.closed).to_pylist()
    pairs = [row["count"] for row in found.to_arrow().to_pylist() if row["length"] == 2]
    assert [row["count"] for row in rows if row["length"] == 2] == pairs
    assert [["REGENCY CAKESTAND 3 TIER"], ["SET OF 3 REGENCY CAKE TINS"]] in [
        row["labels"] for row in rows if not row["folded"]
    ]


def test_a_procedure_is_the_usual_path_and_no_journey(hospital):
    assert headlines(hospital) == {
        "The usual path": [
            "60 of the 100 patients (60%) take exactly this path, typically in 3 hours: "
            "triage → test → doctor → discharge."
        ],
        "Drop-off, loops and waits": [
            "13 patients (13%) have not reached discharge. The largest drop-off is at triage, where 10 end.",
            "The commonest loop is back to test: 15 of its 90 patients (17%) have it more than once.",
            "The slowest common step is from doctor to ward: typically 3 days (12 patients).",
        ],
    }


def test_the_page_draws_no_journey_that_its_table_leaves_out():
    draw, histories = random.Random(1), Counter({"open sign": 150})
    for pair in ["open sign", "call visit", "", "", "", ""] * 70:
        steps = [*draw.sample("abcdefghijklmnop", 3), pair]
        histories[" ".join(draw.sample(steps, 4))] += 1
    report = report_of(log_of(histories), min_count=5)
    sections = report_sections(report)
    (journeys,) = (section for section in sections if section.id == "journeys")
    funnels = re.search('class="funnels.*?</div>', render_report(report, sections), re.DOTALL)[0]
    assert funnels.count("<ol>") == journeys.rows < proven_journeys(report.findings)[1]


def test_a_sites_shift_is_on_the_first_screen():
    rows, plant = site_log(4, 5000, factor=0.2)
    (said,) = headlines(report_of(rows, min_support="20%"))["Shifts"]
    assert "of the sessions at {} went on to {}, against".format(*plant.step) in said


def test_steps_in_another_order_are_no_drop_off():
    said = headlines(report_of(log_of({"open check sign": 30, "open sign check": 20}), min_count=5))
    assert not any("reached" in line for lines in said.values() for line in lines)


@pytest.mark.parametrize(
    ("customer", "item", "expected"),
    [
        ("CaseID", "ActivityID", ("cases", "activities", True)),
        ("session_id", "product", ("sessions", "items", True)),
        ("user_id", "page", ("users", "pages", True)),
        ("household_id", "product_id", ("households", "items", False)),
        ("email", "transaction_item", ("customers", "items", False)),
    ],
)
def test_the_nouns_are_the_datas_own(customer, item, expected):
    found = seqmine.mine(log_of({"a b": 2}, customer, item), customer=customer, item=item, time="time")
    nouns = nouns_of(found.sequences)
    assert (nouns.customer.many, nouns.item.many, nouns.is_process) == expected
