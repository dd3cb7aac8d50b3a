"""Times and amounts."""

import random
from datetime import datetime, timedelta

import pytest

from seqmine import InputError
from tests.ingest.helpers import HEADER, entries, load, read, write


def times(folder, *written, **options):
    rows = "".join(f'c{number:03},"{time}",x\n' for number, time in enumerate(written))
    return [time for _, time, _ in read(folder, HEADER + rows, **options)]


def values(folder, *written, separator="\t", **options):
    rows = [
        ("customer", "time", "item", "total"),
        *((f"c{n}", "1", "x", text) for n, text in enumerate(written)),
    ]
    text = "\n".join(map(separator.join, rows))
    return [row[3] for row in read(folder, text, value="total", quantity="none", **options)]


def test_spellings_of_one_moment(tmp_path):
    spellings = [
        *("2024-02-15T17:30:00", "2024-02-15 17:30", "2024/2/15 17:30:00.000", "2024-02-15T17:30:00Z"),
        *("2024-02-15 12:30:00 -0500", "2024-02-15T23:00+05:30", "2024-02-15 17:30:00 UTC", "2024-02-15 18:30 CET"),
        *("15/02/2024 17:30", "15.02.24 17:30", "15-2-2024 5:30 PM", "15.02.2024 17.30", "15/02/2024, 5:30:00\u202fpm"),
        *("Feb 15, 2024 5:30 p.m.", "15 February 2024 at 17:30", "15-FEB-2024 17:30", "February 15th, 2024 17:30"),
        *("Thu, 15 Feb 2024 17:30:00 GMT", "Thu Feb 15 17:30:00 2024", "15/Feb/2024:17:30:00 +0000", "15FEB2024 17:30"),
        *("20240215T173000", "20240215 17:30", "15. Februar 2024 17:30 Uhr", "15 févr. 2024 17h30", "17:30 15/02/2024"),
        *("2024年2月15日 17:30", "Thu Feb 15 2024 18:30:00 GMT+0100 (Central European Time)"),
        *("2024-02-15 18:30:00.000 Europe/Berlin", "15/02/2024 12:30 PM America/New_York"),
        *("2024-02-15 18:30+01:00 Asia/Tokyo", "15/02/2024 17:30:00,0000000"),
    ]  # fmt: skip
    assert times(tmp_path, *spellings) == ["2024-02-15 17:30:00"] * len(spellings)


@pytest.mark.parametrize(
    "form",
    ["%d/%m/%Y %H:%M:%S", "%m/%d/%y %I:%M:%S %p", "%d.%m.%y %H:%M:%S", "%d %b %Y %H:%M:%S", "%Y%m%d%H%M%S"],
)
def test_random_moments_come_back(tmp_path, form):
    chance = random.Random(form)
    moments = [
        datetime(2022, 1, 1, 0, 0, 1) + timedelta(seconds=2 * chance.randrange(40_000_000))
        for _ in range(500)
    ]
    assert times(tmp_path, *(moment.strftime(form) for moment in moments)) == list(map(str, moments))


@pytest.mark.parametrize(
    ("written", "options", "expected"),
    [
        (["15.02.24"], {}, ["2024-02-15"]),
        (["15-FEB-24", "16-FEB-24"], {}, ["2024-02-15", "2024-02-16"]),
        (["1-Feb-23", "1-Feb-24"], {}, ["2023-02-01", "2024-02-01"]),
        (["24-Jan-15"], {"date_format": "%y-%b-%d"}, ["2024-01-15"]),
        (["24-Jan-15"], {"date_format": "%d-%b-%y"}, ["2015-01-24"]),
        (["2024-02-15 17:30:00.25 UTC", ""], {"timezone": "Asia/Tokyo"}, ["2024-02-15 17:30:00.250000"]),
        (
            ["07/01/2024 12:00 Europe/Berlin", "07/13/2024 12:00"],
            {},
            ["2024-07-01 10:00:00", "2024-07-13 12:00:00"],
        ),
        (["15/02/2024 17:30:00.1234567 +0100"], {}, ["2024-02-15 16:30:00.123456"]),
        (["20240215", "20231231"], {}, ["2024-02-15", "2023-12-31"]),
        (["1707955200", "1707955200500"], {}, ["2024-02-15", "2024-02-15 00:00:00.500000"]),
        (["1707955200.25"], {}, ["2024-02-15 00:00:00.250000"]),
        (["1707955200"], {"date_format": "number"}, [1707955200]),
        (["86400"], {"date_format": "unix"}, ["1970-01-02"]),
        (["45337.5"], {"date_format": "excel"}, ["2024-02-15 12:00:00"]),
        (["-3", "0", "10", "2.0"], {}, [-3, 0, 10, 2]),
        (["-1.5", "0.25"], {}, [-1.5, 0.25]),
        (["9007199254740993"], {"date_format": "number"}, [9007199254740993]),
        (["01/02/2024 10:00"], {"date_format": "%m/%d/%Y"}, ["2024-01-02 10:00:00"]),
        (["01/02/2024", "2024-03-04"], {"date_format": "DD/MM/YYYY"}, ["2024-02-01", "2024-03-04"]),
        (["24-02-15"], {"date_format": "%y-%m-%d"}, ["2024-02-15"]),
        (["2024-01-02"], {"date_format": "%Y-%d-%m"}, ["2024-02-01"]),
        (["1022024"], {"date_format": "%d%m%Y"}, ["2024-02-01"]),
        (["2024-046"], {"date_format": "%Y-%j"}, ["2024-02-15"]),
        (["01/01/2024", "02/02/2024"], {}, ["2024-01-01", "2024-02-02"]),
        (["2024-02-15", "NULL", "0000-00-00 00:00:00"], {}, ["2024-02-15"]),
        (
            ["2024-07-01 12:00", "2024-07-01 12:00Z"],
            {"timezone": "Europe/Berlin"},
            ["2024-07-01 10:00:00", "2024-07-01 12:00:00"],
        ),
    ],
)
def test_readings(tmp_path, written, options, expected):
    assert times(tmp_path, *written, **options) == expected


@pytest.mark.parametrize(
    ("written", "message"),
    [
        (["01/02/2024", "03/04/2024"], "--date-format %d/%m/%Y or --date-format %m/%d/%Y"),
        (["13/02/2024", "02/13/2024"], "dates disagree.*line 2.*line 3"),
        (["24-01-05", "24-02-28"], "year first or last"),
        (["24-Jan-15", "24-Jan-16"], "year first or last.*%y-%b-%d or %d-%b-%y"),
        (["24-Jan-15"], "year first or last"),
        (["2024-02-15 10:00 Mars/Olympus"], "not a time"),
        (["2024-02-30"], "not a time"),
        (["2024-02-15 25:00"], "not a time"),
        (["2024-02-15 10:00 XYZ"], "not a time"),
        (["5024-12-31"], "not a time"),
    ],
)
def test_doubtful_times_are_refused(tmp_path, written, message):
    with pytest.raises(InputError, match=message):
        times(tmp_path, *written)


@pytest.mark.parametrize(
    ("telling", "expected"), [("13/02/2024", "2024-02-01"), ("02/13/2024", "2024-01-02")]
)
def test_one_file_settles_the_order_for_another(tmp_path, telling, expected):
    files = [
        write(tmp_path, f"{HEADER}a,01/02/2024,x\n", "1.csv"),
        write(tmp_path, f"{HEADER}b,{telling},x\n", "2.csv"),
    ]
    assert entries(load(files)) == [("a", expected, "x"), ("b", "2024-02-13", "x")]


@pytest.mark.parametrize(
    ("other", "message"), [("02/14/2024", r"1\.csv.*2\.csv"), ("7", "plain numbers in another")]
)
def test_files_that_conflict_are_refused(tmp_path, other, message):
    files = [
        write(tmp_path, f"{HEADER}a,13/02/2024,x\n", "1.csv"),
        write(tmp_path, f"{HEADER}b,{other},x\n", "2.csv"),
    ]
    with pytest.raises(InputError, match=message):
        load(files)


def test_the_column_name_tips_the_balance(tmp_path):
    assert read(tmp_path, "customer,date,item\na,45337,x\n") == [("a", "2024-02-15", "x")]
    assert read(tmp_path, "customer,order_number,item\na,1707955200,x\n") == [("a", 1707955200, "x")]


def test_a_date_and_a_time_of_day_are_joined(tmp_path):
    text = "customer,Date,Time,item\na,15/02/2024,5:30 PM,x\nb,15/02/2024,,x\n"
    expected = [("a", "2024-02-15 17:30:00", "x"), ("b", "2024-02-15", "x")]
    assert read(tmp_path, text) == read(tmp_path, text, time="Date+Time") == expected


@pytest.mark.parametrize("options", [{}, {"date_format": "excel"}])
@pytest.mark.parametrize("clock", ["17:30", "1730", "0.729166667"])
def test_an_excel_day_number_is_joined_with_its_time_of_day(tmp_path, clock, options):
    text = f"customer,Date,Time,item\na,45337,{clock},x\nb,45338,,x\n"
    expected = [("a", "2024-02-15 17:30:00", "x"), ("b", "2024-02-16", "x")]
    assert read(tmp_path, text, time="Date+Time", **options) == expected
    with pytest.raises(InputError, match="'45337 soon' is not a time"):
        read(tmp_path, text.replace(clock, "soon"), time="Date+Time", **options)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (["1.234,50 €", "2,5", "1.234", "1 000"], [1234.5, 2.5, 1234, 1000]),
        (["$1,234.50", "1,234", "(3.00)", "4-", "−£5", "1e3"], [1234.5, 1234, -3, -4, -5, 1000]),
        (["CHF 1'234.50", "₹1,23,456", "", "n/a", "７"], [1234.5, 123456, 0, 0, 7]),
    ],
)
def test_amounts(tmp_path, written, expected):
    assert values(tmp_path, *written) == expected


@pytest.mark.parametrize(("mark", "other"), [(".", "1,234"), (",", "1.234")])
def test_amounts_far_below_the_one_that_shows_the_mark(tmp_path, mark, other):
    written = [f"{cents // 100}{mark}{cents % 100:02} €" for cents in range(900)]
    assert sorted(values(tmp_path, *written)) == [cents / 100 for cents in range(900)]
    assert max(values(tmp_path, *written, other)) == 1234


def test_an_amount_with_two_readings_is_a_question(tmp_path):
    with pytest.raises(InputError, match=r"'1\.234' could be 1\.234 or 1234"):
        values(tmp_path, "1.234", separator=";")
    assert values(tmp_path, "1.234", separator=";", decimal="comma") == [1234]


def test_price_times_quantity_and_returns(tmp_path):
    text = "customer;time;item;Qty;price\na;1;x;1.000;2,5\na;1;x;2;1\na;2;y;-1;3\na;3;z;0;3\n"
    sequences = load(write(tmp_path, text), price="price")
    assert entries(sequences) == [("a", 1, "x", 2502), ("a", 3, "z", 0)]
    assert sequences.ledger.set_aside == {"return": 1}


def test_a_quantity_that_is_only_found_needs_only_its_sign(tmp_path):
    text = "customer,time,item,quantity\na,1,x,2 kg\na,2,y,-1 kg\n"
    assert read(tmp_path, text) == [("a", 1, "x")]
    assert len(read(tmp_path, text, quantity="none")) == 2
