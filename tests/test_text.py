import csv
import random
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from markdown_it import MarkdownIt

from seqmine import export
from seqmine.execution.resources import Resources
from seqmine.sequences.model import Clock, Items
from seqmine.text import tables, words

PATTERN = pa.list_(pa.list_(pa.string()))
NAMES = ["tent", "a,b", "x > y", '"quoted"', '6" pot', "=1+1", "-5", "+", "@home", "é", "two\nlines"]


def plain_text(pattern):
    def name(item):
        needs_quotes = "," in item or ">" in item or item.startswith('"')
        return '"' + item.replace('"', '""') + '"' if needs_quotes else item

    return " > ".join(", ".join(map(name, basket)) for basket in pattern)


def random_patterns(count):
    draw = random.Random(1)
    return [[draw.sample(NAMES, draw.randint(1, 3)) for _ in range(draw.randint(1, 4))] for _ in range(count)]


def read_csv(path):
    with open(path, encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_pattern_text_equals_plain_joining_across_chunks_and_slices():
    patterns = random_patterns(300)
    column = pa.chunked_array([patterns[:100], [], patterns[100:]], PATTERN).slice(7)
    assert tables.pattern_text(column).to_pylist() == [plain_text(pattern) for pattern in patterns[7:]]


@pytest.mark.parametrize("name", NAMES)
def test_a_lone_name_is_quoted_if_it_needs_to_be(name):
    column = pa.array([[["a,"]], [["b"], [name]], [["c>"]]]).slice(1, 1)
    assert tables.pattern_text(column).to_pylist() == [plain_text([["b"], [name]])]


def test_labels_replace_the_ids_that_have_them():
    items = Items(pa.array(["1", "2"]), pa.array(["tent", "stove"]))
    column = pa.array([[["1"], ["2", "9"]]])
    assert tables.pattern_text(column, items).to_pylist() == ["tent > stove, 9"]
    assert tables.relabel(column, items).to_pylist() == [[["tent"], ["stove", "9"]]]


def test_csv_has_one_header_and_no_formulas(tmp_path, monkeypatch):
    monkeypatch.setattr(export, "_BATCH_ROWS", 16)
    patterns = random_patterns(300)
    export.write_table(
        pa.table({"pattern": patterns, "change": [-1] * 300}),
        tmp_path / "out.csv",
        resources=Resources(3, 2**40),
    )
    expected = ["'" * (line[0] in "=+-@") + line for line in map(plain_text, patterns)]
    assert read_csv(tmp_path / "out.csv") == [{"pattern": line, "change": "-1"} for line in expected]


def test_csv_flattens_every_kind_of_list(tmp_path):
    table = pa.table(
        {"pattern": [[["1"]], [["1"]]], "=gaps": [[1.5, None, 2], None], "similar": [[[["a"], ["b"]]], []]}
    )
    export.write_table(table, tmp_path / "out.csv")
    assert read_csv(tmp_path / "out.csv") == [
        {"pattern": "1", "'=gaps": "1.5; ; 2", "similar": "a > b"},
        {"pattern": "1", "'=gaps": "", "similar": ""},
    ]


def test_an_empty_table_keeps_its_header(tmp_path):
    export.write_table(pa.table({"pattern": pa.chunked_array([], PATTERN)}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == '"pattern"\n'


def test_a_stream_gives_the_same_csv_as_its_table(tmp_path):
    table = pa.table({"pattern": random_patterns(50)})
    export.write_table(table, tmp_path / "table.csv")
    export.write_table(table.to_reader(7), tmp_path / "stream.csv")
    assert (tmp_path / "stream.csv").read_bytes() == (tmp_path / "table.csv").read_bytes()


def test_writing_csv_does_not_import_pandas(tmp_path):
    pq.write_table(pa.table({"pattern": random_patterns(20)}), tmp_path / "in.parquet")
    script = (
        "import sys, pyarrow.parquet as pq; from seqmine.export import write_table;"
        "write_table(pq.ParquetFile('in.parquet').read(), 'out.csv'); print('pandas' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True) == "False\n"


@pytest.mark.parametrize(
    ("seconds", "said"),
    [
        (0.25, "0.25 seconds"),
        (90, "90 seconds"),
        (3600, "1 hour"),
        (5400, "90 minutes"),
        (86400, "1 day"),
        (36 * 3600, "36 hours"),
        (400 * 86400, "400 days"),
    ],
)
def test_durations(seconds, said):
    assert words.duration_in_words(seconds, Clock("timestamp")) == said


def test_dates_are_those_of_the_clocks_zone():
    assert words.time_in_words(23 * 3600, Clock("timestamp", 1, "Asia/Tokyo")) == "2 Jan 1970"


@pytest.mark.parametrize("name", ["<img src=x>", "[a](http://b)", "*a* | `b`", "&amp; \\", "# ![x](y)"])
def test_markdown_shows_text_as_written(name):
    (token,) = MarkdownIt().parse(words.markdown_text(name))[1].children
    assert (token.type, token.content) == ("text", name)
