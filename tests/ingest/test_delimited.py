import csv
import io
import random

import pytest

from seqmine import InputError
from seqmine.ingest import read_table
from seqmine.ingest.formats import delimited
from tests.ingest.helpers import HEADER, entries, load, read, write

ROWS = "ann,2024-01-15,Käse\nbob,2024-01-16,stove\n"
CLEAN = [("ann", "2024-01-15", "Käse"), ("bob", "2024-01-16", "stove")]
MANY = "".join(f"c{number:03},2024-01-15,tent\n" for number in range(300))
LAYOUTS = {
    "semicolons": (HEADER + ROWS).replace(",", ";"),
    "tabs": (HEADER + ROWS).replace(",", "\t"),
    "bars": (HEADER + ROWS).replace(",", "|"),
    "crlf": (HEADER + ROWS).replace("\n", "\r\n"),
    "cr": (HEADER + ROWS).replace("\n", "\r"),
    "doubled line ends": (HEADER + ROWS).replace("\n", "\r\r\n"),
    "no last line end": HEADER + ROWS.rstrip(),
    "title": "Sales export\nPrinted by:,Ann,2024-02-01\n\n" + HEADER + ROWS,
    "padded title": "Sales,,\n,,\n" + HEADER + ROWS,
    "sep line": "sep=;\n" + (HEADER + ROWS).replace(",", ";"),
    "empty rows": HEADER + "\n,,\n" + ROWS + "\n\n",
    "total": HEADER + ROWS + "Total,,2\n",
    "short footer": HEADER + ROWS + "2 rows\nExported by,Ann",
    "repeated header": HEADER + ROWS + HEADER,
    "trailing separators": (HEADER + ROWS).replace("\n", ",\n"),
    "trailing separators below the header": HEADER + ROWS.replace("\n", ",\n"),
    "ragged": "customer,time,item,remark\nann,2024-01-15,Käse\nbob,2024-01-16,stove,gift\n",
    "header spelling": " CUSTOMER ID ,Order_Date,Item \n" + ROWS,
    "column order": "item,time,customer\nKäse,2024-01-15,ann\nstove,2024-01-16,bob\n",
    "index column": ",customer,time,item\n0,ann,2024-01-15,Käse\n1,bob,2024-01-16,stove\n",
    "padding": HEADER + 'ann , 2024-01-15, "Käse"\n\xa0bob,2024-01-16 ,stove\t\n',
    "single quotes": "'customer','time','item'\n'ann','2024-01-15','Käse'\n'bob','2024-01-16','stove'\n",
    "decomposed": HEADER + ROWS.replace("ä", "a\u0308"),
    "long remark": 'customer,time,item,note\nann,2024-01-15,Käse,"1 High St,\nFlat 2"\nbob,2024-01-16,stove,\n',
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_read_like_the_clean_file(tmp_path, layout):
    assert read(tmp_path, LAYOUTS[layout]) == CLEAN


@pytest.mark.parametrize(("encoding", "noted"), [("utf-8-sig", False), ("cp1252", True), ("utf-16", True)])
def test_anything_but_utf8_is_shown_by_its_letters(tmp_path, encoding, noted):
    sequences = load(write(tmp_path, HEADER + ROWS, encoding=encoding))
    assert entries(sequences) == CLEAN
    assert any("ä" in note for note in sequences.ledger.notes) == noted


def test_the_note_on_the_encoding_names_no_customer(tmp_path):
    path = write(tmp_path, HEADER + "Jürgen Weiß,1,tent\n", encoding="cp1252")
    assert load(path).ledger.notes == (
        "Text was read as cp1252, which gives the characters 'ß ü'. If that is wrong, give --encoding.",
    )


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_an_accent_far_down_decides_the_encoding(tmp_path, encoding):
    path = write(tmp_path, HEADER + MANY * 200 + ROWS, encoding=encoding)
    assert "Käse" in load(path).items.ids.to_pylist()


def test_encoding_overrules(tmp_path):
    path = write(tmp_path, HEADER + "ann,1,łódź\n", encoding="cp1250")
    assert entries(load(path, encoding="cp1250")) == [("ann", 1, "łódź")]
    with pytest.raises(InputError, match="not all utf-8"):
        load(path, encoding="utf-8")


@pytest.mark.parametrize("characters", [10, 10_000])
def test_line_numbers_count_blank_lines_and_those_within_quotes(tmp_path, monkeypatch, characters):
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", characters)
    text = HEADER + 'a,1,"two\n\nlines"\n\n' * 2 + "a,soon,x\n"
    with pytest.raises(InputError, match="line 10: time 'soon'"):
        read(tmp_path, text)


def test_ids_come_out_as_written(tmp_path):
    found = read(tmp_path, HEADER + 'NA,1,None\n007,1,1E5\n7,1,#12\n17850.0,1,2.10\n="0042",1,12" pan\n')
    assert found == [
        ("0042", 1, '12" pan'),
        ("007", 1, "1E5"),
        ("17850", 1, "2.10"),
        ("7", 1, "#12"),
        ("NA", 1, "None"),
    ]


def test_a_last_row_with_an_extra_field_costs_only_itself(tmp_path):
    ledger = load(write(tmp_path, HEADER + MANY + "bob,2024-01-16,stove,extra\n")).ledger
    assert (ledger.read, ledger.accepted, ledger.set_aside) == (301, 300, {"unreadable": 1})
    assert "The first unreadable row is at export.csv, line 302." in ledger.notes


def test_quotes_outside_the_standard_stay_in_the_item(tmp_path):
    rows = 'a,1,"12\\" pan"\na,2,"Big" tent\na,3,"C:\\"\na,4,"say \\"hi\\", twice"\n'
    assert [row[2] for row in read(tmp_path, HEADER + rows)] == [
        '12" pan',
        '"Big" tent',
        "C:\\",
        'say "hi", twice',
    ]


def test_sums_of_numbers_are_no_purchase(tmp_path):
    assert read(tmp_path, HEADER + "1,1,5\n2,2,6\nTotal,3,11\n") == [("1", 1, "5"), ("2", 2, "6")]
    assert len(read(tmp_path, HEADER + "Total,1,5\nTotal,2,6\n")) == 2


def test_ids_that_a_spreadsheet_rounded_are_refused(tmp_path):
    with pytest.raises(InputError, match="item ids have the form"):
        load(write(tmp_path, HEADER + "a,1,4.00638E+12\n"))


def test_a_hash_starts_no_comment(tmp_path):
    assert read(tmp_path, HEADER + "#1001,1,a\n#1002,1,b\n") == [("#1001", 1, "a"), ("#1002", 1, "b")]


def test_apostrophes_merge_no_rows(tmp_path):
    assert read(tmp_path, HEADER + "a,1,'tis\na,2,x\na,3,boys'\n") == [
        ("a", 1, "'tis"),
        ("a", 2, "x"),
        ("a", 3, "boys'"),
    ]


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("007,2024-01-15,1", ("007", "2024-01-15", "1")),
        ("0,2024-01-15 10:30:00,1", ("0", "2024-01-15 10:30:00", "1")),
        ("0,2024-01-15 10:30:00+02:00,1", ("0", "2024-01-15 08:30:00", "1")),
    ],
)
def test_a_form_first_seen_late_is_kept(tmp_path, row, expected):
    assert read(tmp_path, HEADER + "7,2024-01-15,1\n" * 30_001 + row) == [expected, ("7", "2024-01-15", "1")]


@pytest.mark.parametrize("name", ["g[1].csv", "customer=9/x.csv", "it's ünï.CSV"])
def test_a_path_is_only_a_path(tmp_path, name):
    write(tmp_path, HEADER + "other,1,x\n", "g1.csv")
    assert entries(load(write(tmp_path, HEADER + ROWS, name))) == CLEAN


def test_over_one_percent_unreadable_stops_and_shows_the_first(tmp_path):
    rows = HEADER + MANY[: 21 * 99] + "\nbob,soon,stove\n"
    assert load(write(tmp_path, rows)).ledger.set_aside == {"unreadable": 1}
    with pytest.raises(
        InputError, match=r"(?s)2 of 101 rows.*line 102: time 'soon'.*line 103: another separator"
    ):
        read(tmp_path, rows + "bob;2024-01-16;stove\n")


@pytest.mark.parametrize("later", ["", 'cat,2024-01-17,pan 12"\n', 'cat,2024-01-17,"pan"\n'])
def test_an_unclosed_quote_stops_the_run(tmp_path, later):
    with pytest.raises(InputError, match="quote opens on line 302"):
        read(tmp_path, HEADER + MANY + 'ann,2024-01-15,"tent\n' + ROWS + later)


def test_an_unclosed_quote_on_the_last_line_stops_the_run(tmp_path):
    with pytest.raises(InputError, match="quote opens on line 4"):
        read(tmp_path, HEADER + ROWS + 'ann,2024-01-15,"te')


def test_a_row_cut_short_is_not_taken_for_an_item(tmp_path):
    sequences = load(
        write(tmp_path, "customer,time,item,qty\n" + MANY.replace("\n", ",1\n") + "ann,2024-01-15,te")
    )
    assert (sequences.items.ids.to_pylist(), sequences.ledger.set_aside) == (["tent"], {"unreadable": 1})


@pytest.mark.parametrize("seed", range(20))
def test_any_block_size_gives_what_was_written(tmp_path, monkeypatch, seed):
    chance = random.Random(seed)
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", chance.choice([1, 30, 200, 10_000]))
    pieces = ["a", "b c", ",", ";", '"', "é", "'", *["\n"] * (seed % 2)]
    rows = [
        [f"x{''.join(chance.choices(pieces, k=chance.randrange(4)))}y" for _ in range(3)] for _ in range(60)
    ]
    text = io.StringIO()
    csv.writer(text, quoting=chance.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])).writerows(
        [HEADER.strip().split(","), *rows]
    )
    assert [list(row.values()) for row in read_table(write(tmp_path, text.getvalue())).to_pylist()] == rows


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "it is empty"),
        (HEADER, "header but no rows"),
        (ROWS, "no header row"),
        (
            "customer_id,client_id,time,item\n1,2,3,4\n",
            "could be 'customer_id' or 'client_id'. Choose with --customer",
        ),
        ("who,time,item\n1,2,3\n", "columns are: 'who', 'time', 'item'. Name it with --customer"),
        ("customer,time,item,item\n1,2,3,4\n", "columns 3 and 4 are both named"),
        ("<html><table>", "web page"),
        (HEADER + "a,1," + "x" * 1_000_001, "limit is 1,000,000"),
        (HEADER + "a,1," + "x" * 17_000_000, "over 16,000,000 characters"),
        ("customer,time,item" + ",x" * 20_000, "limit is 20,000"),
    ],
    ids=range(10),
)
def test_refusals_name_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_lookalikes_are_kept_apart_with_a_note(tmp_path):
    sequences = load(write(tmp_path, HEADER + "ann,1,Tent\nAnn,1,tent\nann,2,men's\nann,3,men’s\n"))
    assert (len(sequences.items), sequences.customers) == (4, 2)
    case, punctuation, customers = sequences.ledger.notes
    assert "'Tent' and 'tent'" in case
    assert "men’s" in punctuation
    assert "ann" not in customers.lower().split()
