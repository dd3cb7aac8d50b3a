"""Version spaces, against every conjunction."""

import json
from itertools import product
from pathlib import Path
from random import Random

import pytest

from seqmine import BudgetError, learn_concept, mine
from tests.learning import plain

ENJOY_SPORT = """Sky,AirTemp,Humidity,Wind,Water,Forecast,EnjoySport
Sunny,Warm,Normal,Strong,Warm,Same,Yes
Sunny,Warm,High,Strong,Warm,Same,Yes
Rainy,Cold,High,Strong,Warm,Change,No
Sunny,Warm,High,Strong,Cool,Change,Yes
"""
NEW_DAYS = """Sunny,Warm,Normal,Strong,Cool,Change,
Rainy,Cold,Normal,Light,Warm,Same,
SUNNY,Warm,Normal,Light,Warm,Same,
"""
NAMES = ["p", "q", "r", "s"]


def as_tuples(hypotheses):
    tuples = [None if each is None else tuple(each.get(name, "?") for name in NAMES) for each in hypotheses]
    assert len(set(tuples)) == len(tuples)
    return set(tuples)


def random_examples(random):
    examples = [
        tuple(random.choice("abc"[: 2 + n % 2]) for n in range(4)) for _ in range(random.randint(1, 9))
    ]
    hidden = [random.choice("???ab") for _ in NAMES]
    return examples, [plain.covers(hidden, example) != (random.random() < 0.1) for example in examples]


@pytest.mark.parametrize("seed", range(150))
def test_boundaries_and_verdicts_equal_enumeration(seed):
    examples, labels = random_examples(Random(seed))
    table = plain.table_of([(*e, y) for e, y in zip(examples, labels, strict=True)], [*NAMES, "y"])
    concept = learn_concept(table, target="y", trace=True)
    specific, general, agreeing = plain.version_space(examples, labels)
    for found in (concept, concept.trace[-1]):
        assert (as_tuples(found.specific), as_tuples(found.general)) == (specific, general)
    if not agreeing:
        last = concept.collapse.row
        assert last == len(concept.trace)
        assert plain.version_space(examples[: last - 1], labels[: last - 1])[2]
        assert not plain.version_space(examples[:last], labels[:last])[2]
        assert not labels[concept.collapse.negative_row - 1]
        return
    rows = list(product(*map(set, zip(*examples, strict=True))))
    votes = [{plain.covers(hypothesis, row) for hypothesis in agreeing} for row in rows]
    expected = ["undecided" if len(vote) > 1 else "yes" if True in vote else "no" for vote in votes]
    assert concept.classify(plain.table_of(rows, NAMES)) == expected


def test_a_wide_boundary_is_complete_and_has_a_budget():
    # Negative n differs from the one positive in attributes n and n + 1 (mod 16): the boundary is the
    # minimal vertex covers of a cycle, which Perrin's sequence counts.
    rows = [[0] * 16 + [1], *([int(a in (n, (n + 1) % 16)) for a in range(16)] + [0] for n in range(16))]
    table = plain.table_of(rows, [*map("x{}".format, range(16)), "y"])
    assert len(learn_concept(table, target="y").general) == 90
    with pytest.raises(BudgetError, match="past 50 hypotheses"):
        learn_concept(table, target="y", max_general=50)


def test_without_a_positive_an_unseen_value_is_undecided():
    concept = learn_concept(plain.table_of([("a", "no"), ("b", "no")], ["p", "y"]), target="y")
    assert concept.classify([{"p": "a"}, {"p": "c"}]) == ["no", "undecided"]


def test_mitchells_example_from_the_command_line(cli):
    Path("days.csv").write_text(ENJOY_SPORT + NEW_DAYS)
    summary = json.loads(cli("concept", "days.csv", "--target", "EnjoySport", "--json").out)
    assert summary["specific"] == [{"Sky": "Sunny", "AirTemp": "Warm", "Wind": "Strong"}]
    assert summary["general"] == [{"Sky": "Sunny"}, {"AirTemp": "Warm"}]
    assert [row["verdict"] for row in summary["classified"]] == ["yes", "no", "undecided"]
    shown = cli(
        "concept", "days.csv", "--target", "enjoysport", "--classify", "days.csv", "--output", "out.csv"
    )
    assert "General boundary:\n  Sky = Sunny\n  AirTemp = Warm\n" in shown.out
    assert "4 yes, 2 no, 1 undecided" in shown.out
    assert "undecided" in Path("out.csv").read_text().splitlines()[-1]


def test_the_example_that_leaves_nothing_is_named(cli):
    Path("days.csv").write_text(ENJOY_SPORT + NEW_DAYS + "Sunny,Warm,Normal,Strong,Cool,Same,No\n")
    outcome = cli("concept", "days.csv", "--target", "EnjoySport")
    assert outcome.status == 0
    assert "No hypothesis is left at row 8" in outcome.out


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ([], 2, "--target"),
        (["--target", "EnjoySprot"], 2, "Did you mean 'EnjoySport'"),
        (["--target", "Sky"], 2, "--positive"),
        (["--target", "Sky", "--positive", "Foggy"], 2, "'rainy', 'sunny'"),
        (["--target", "EnjoySport", "--max-general", "1"], 3, "--max-general"),
        (["--target", "EnjoySport", "--output", "days.csv"], 2, "among the inputs"),
    ],
)
def test_refusals(cli, flags, status, message):
    Path("days.csv").write_text(ENJOY_SPORT)
    outcome = cli("concept", "days.csv", *flags)
    assert outcome.status == status
    assert message in outcome.err


def test_the_customer_by_pattern_matrix():
    customers = [[["a"], ["b"], ["c"]]] * 2 + [[["a"], ["b"]], [["b"], ["c"]], [["a"], ["c"]], [["c"], ["a"]]]
    matrix = mine(customers, min_count=2, patterns="all").matrix()
    concept = learn_concept(matrix.to_arrow(), target="a > b > c")
    assert "customer" not in concept.attributes
    assert {"a > b", "b > c"} in [set(hypothesis) for hypothesis in concept.general]


def test_a_customer_and_a_weight_are_attributes_of_any_other_table():
    rows = [("new", "heavy", "red", "yes"), ("new", "light", "red", "no"), ("old", "heavy", "red", "no")]
    concept = learn_concept(plain.table_of(rows, ["customer", "weight", "colour", "y"]), target="y")
    assert concept.general == [{"customer": "new", "weight": "heavy"}]
