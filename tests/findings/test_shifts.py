from datetime import datetime, timedelta

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import seqmine
from seqmine.findings.shifts.scan import scan_p_value, scan_series
from tests.findings.helpers import findings_of
from tests.findings.site_logs import is_found, proven_shifts, site_log

RATES_SQL = """
SELECT day BETWEEN ? AND ? AS inside, count(*), count_if(next = ?) FROM (
    SELECT time::DATE AS day, arg_min(coalesce(next, ''), time) AS next
    FROM (SELECT *, lead(page) OVER (PARTITION BY session ORDER BY time) AS next FROM rows)
    WHERE page = ? GROUP BY session, day
) GROUP BY inside ORDER BY inside DESC
"""


@pytest.mark.parametrize(("seed", "segment"), [(1, None), (2, None), (3, "mobile"), (4, "mobile")])
def test_a_halved_rate_is_found_with_its_dates_and_segment(seed, segment):
    rows, plant = site_log(seed, factor=0.5, segment=segment, weekend=0.4)
    shifts = proven_shifts(rows)
    assert is_found(plant, shifts)
    assert sum(shift["leading"] for shift in shifts) == 1


@pytest.mark.parametrize("options", [{}, {"weekend": 0.6}, {"drift": 0.6}, {"users": 2000}])
def test_a_steady_log_has_none(options):
    assert proven_shifts(site_log(0, **options)[0]) == []


def test_the_rates_equal_plain_sql_whatever_the_shards():
    rows, _ = site_log(4, 5000, factor=0.2)
    [shift] = proven_shifts(rows)
    assert proven_shifts(rows, shards=3, threads=1) == [shift]
    with duckdb.connect() as connection:
        dates = shift["since"].date(), shift["until"].date()
        inside, outside = (
            connection.register("rows", rows).execute(RATES_SQL, [*dates, "thanks", "payment"]).fetchall()
        )
    assert (shift["customers"], shift["count"]) == inside[1:]
    assert (shift["usual_customers"], shift["usual_count"]) == pytest.approx(outside[1:], abs=1)


def test_one_customer_who_comes_every_day_makes_no_shift():
    rows, _ = site_log(0, 3000)
    visits = [
        {
            "session": -1,
            "time": datetime(2024, 3, 1) + timedelta(day, second),
            "page": page,
            "device": "desktop",
        }
        for day in range(60)
        for second, page in enumerate(["payment", "error"])
    ]
    assert proven_shifts(pa.concat_tables([rows, pa.Table.from_pylist(visits, rows.schema)])) == []


def test_cases_that_are_still_open_at_the_end_make_no_shift():
    random = np.random.default_rng(0)
    opened = random.uniform(0, 200, 6000)
    days = np.concatenate([opened, opened + random.exponential(10, 6000)])
    times = pa.array((days * 86400 + 1.7e9).astype(int), pa.timestamp("s"))
    rows = {
        "session": [*range(6000)] * 2,
        "time": times,
        "page": ["open"] * 6000 + ["close"] * 6000,
        "device": ["x"] * 12000,
    }
    assert proven_shifts(pa.table(rows).filter(days < 200)) == []


def test_a_short_log_is_counted_by_the_hour():
    rows, plant = site_log(4, 5000, factor=0.2)
    seconds = rows["time"].cast(pa.int64()).to_numpy()
    start = seconds.min() // 86400 * 86400
    faster = (
        pa.array((start + (seconds - start) / 24) * 1e6).cast(pa.int64(), safe=False).cast(pa.timestamp("us"))
    )
    [shift] = proven_shifts(rows.set_column(1, "time", faster))
    assert (
        abs((shift["since"].timestamp() - start) / 3600 - (plant.since - datetime(2024, 1, 1).date()).days)
        <= 2
    )
    assert f"{shift['since']:%H}:00" in shift["sentence"]


def test_the_scan_p_value_is_calibrated():
    random, trials = np.random.default_rng(0), np.full(90, 200)
    scans = [scan_series(trials, random.binomial(trials, 0.3), 1) for _ in range(1500)]
    assert 0.005 < np.mean([scan_p_value(scan.statistic, scan.periods) <= 0.05 for scan in scans]) <= 0.05


def test_the_helpdesk_changed_its_process_in_july_2011(public_data):
    findings = seqmine.mine(public_data / "helpdesk.csv").findings()
    assert findings.shifts["sentence"][0].as_py() == (
        "Since 4 July 2011, 82% of the cases at 9 went on to 6, against 3% before."
    )


def test_a_filter_hides_shifts_and_other_data_says_why_it_has_none():
    rows, _ = site_log(4, 5000, factor=0.2)
    found = seqmine.mine(rows, contains="help").findings()
    assert (pc.sum(found.shifts["proven"], min_count=0).as_py(), found.searches["shifts"].hidden) == (0, 1)
    assert "not dates" in seqmine.mine([[["a"], ["b"]]] * 30).findings().why_none("shifts")


def test_no_shift_begins_before_the_data(public_data):
    sentences = findings_of(public_data / "helpdesk.csv").shifts["sentence"].to_pylist()
    assert any(sentence.startswith("From 13 January 2010") for sentence in sentences)
