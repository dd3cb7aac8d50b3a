"""Reading from and writing to a real server."""

import shlex
from pathlib import Path

import pytest

import seqmine
from seqmine import InputError
from seqmine.tasks import stage
from seqmine.warehouse.connection import fetch, transaction
from tests.ingest.helpers import entries, load
from tests.postgres_server import PASSWORD, postgres_server, programs

pytest.importorskip("adbc_driver_postgresql")
pytestmark = pytest.mark.skipif(not programs(), reason="PostgreSQL's server is not installed")

SALES = """
    CREATE TABLE sales AS
    SELECT 'c' || n AS customer_id, DATE '2024-01-01' + n + 7 * step AS date,
        (ARRAY['tent', 'stove', 'pot, large'])[step] AS item, 2.50 * step AS total
    FROM generate_series(1, 20) AS n, generate_series(1, 3) AS step
"""


@pytest.fixture(scope="module")
def server():
    with postgres_server() as url:
        yield url


@pytest.fixture
def url(server, monkeypatch, tmp_path):
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    monkeypatch.setenv("PGPASSFILE", str(tmp_path / "pgpass"))
    execute(server, "DROP SCHEMA public CASCADE", "CREATE SCHEMA public", SALES)
    return server


def execute(url, *statements):
    with transaction(url) as cursor:
        for statement in statements:
            cursor.execute(statement)


def rows(url, query):
    with transaction(url) as cursor:
        return [tuple(row.values()) for row in fetch(cursor, query).to_pylist()]


def test_a_table_or_a_query(url):
    whole = entries(load(url, value="total"))
    assert (len(whole), whole[0]) == (60, ("c1", "2024-01-09", "tent", 2.5))
    assert entries(load(url, value="total", table="PUBLIC.Sales")) == whole
    query = "SELECT * FROM sales WHERE item LIKE 't%' -- tents\n;"
    assert entries(load(url, query=query)) == entries(load(url, where="item = 'tent'"))


def test_types_are_read_as_postgresql_prints_them(url):
    execute(url, "CREATE TYPE gear AS ENUM ('tent')")
    customer = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
    query = f"""
        SELECT '{customer}'::uuid AS "Customer ID", timestamptz '2024-01-01 12:00+02' AS time,
            ARRAY['tent'::gear] AS item, 12.34::money AS total, '{{}}'::jsonb AS extra, point(1, 2) AS spot
    """
    assert entries(load(url, query=query, value="total")) == [
        (customer, "2024-01-01 10:00:00", "tent", 12.34)
    ]


def test_tables_of_the_database_join_as_the_refusal_says(url, cli):
    execute(
        url,
        "CREATE TABLE orders AS SELECT row_number() OVER () AS id, customer_id, date, item AS note FROM sales",
        "CREATE TABLE lines AS SELECT id AS order_id, note AS sku FROM orders",
    )
    expected = cli("mine", url, "--table", "sales", "--min-count", 5).out
    execute(url, "DROP TABLE sales")
    refusal = cli("mine", url)
    assert "--table lines --join orders" in refusal.err
    assert cli(*shlex.split(refusal.err.partition("seqmine ")[2]), "--min-count", 5).out == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"table": "sale"}, "Did you mean 'sales'"),
        ({"query": "SELECT nothing FROM sales"}, 'column "nothing" does not exist'),
        ({"query": "SELECT item, item FROM sales"}, "two columns named 'item'"),
        ({"query": "DELETE FROM sales RETURNING *"}, "PostgreSQL says"),
        ({"query": "SELECT *, wipe() FROM sales"}, "read-only"),
        ({"query": "SELECT * FROM sales WHERE false"}, "no rows"),
    ],
)
def test_refusals_change_nothing(url, options, message):
    execute(url, "CREATE FUNCTION wipe() RETURNS int LANGUAGE sql AS 'DELETE FROM sales RETURNING 1'")
    with pytest.raises(InputError, match=message):
        load(url, **options)
    assert rows(url, "SELECT count(*) FROM sales") == [(60,)]


def test_passwords_come_from_the_environment_or_pgpass(url, cli, monkeypatch, tmp_path):
    monkeypatch.delenv("PGPASSWORD")
    assert "PGPASSWORD or ~/.pgpass" in cli("mine", url).err
    for address in (url.replace("@", f":{PASSWORD}@"), f"{url}?sslmode=prefer&password={PASSWORD}"):
        for command in (("mine", address), ("run", address), ("run", "x.csv", "--write-to", address)):
            status, _, err = cli(*command)
            assert (status, "PGPASSWORD" in err, PASSWORD in err) == (2, True, False)
    (tmp_path / "pgpass").write_text(f"*:*:*:analyst:{PASSWORD}\n")
    (tmp_path / "pgpass").chmod(0o600)
    assert cli("mine", f"{url}?sslmode=prefer").status == 0


@pytest.mark.usefixtures("prefect_server")
def test_nightly_runs_see_changes_write_once_and_rerun_without_the_database(url, cli, monkeypatch):
    options = {"table": "sales", "min_count": 5, "write_to": url, "patterns": "all", "max_length": 2}
    first = seqmine.run(url, **options)
    steps = """
        SELECT step, s.text, item, funnel, gap_median_days FROM seqmine_patterns p
        JOIN seqmine_patterns_steps s USING (run_id, number) WHERE p.text = 'tent > "pot, large"' ORDER BY step
    """
    written = [(1, "tent", "tent", 20, None), (2, '"pot, large"', "pot, large", 20, 14.0)]
    assert rows(url, steps) == written
    assert not first.write_to(url)
    assert rows(url, steps) == written
    execute(url, "UPDATE sales SET item = 'tarp' WHERE item = 'tent'")
    second = seqmine.run(url, value="total", **options)
    assert [["tarp"], ["stove"]] in second.patterns["pattern"].to_pylist()
    assert rows(url, "SELECT run_id, customers FROM seqmine_runs ORDER BY started") == [
        (first.run_id, 20),
        (second.run_id, 20),
    ]
    assert rows(url, "SELECT DISTINCT run_id FROM seqmine_patterns WHERE value > 0") == [(second.run_id,)]
    assert not rows(
        url, "SELECT 1 FROM information_schema.columns WHERE table_name ^@ 'seqmine' AND data_type = 'ARRAY'"
    )
    assert not [
        path for path in Path().rglob("*") if path.is_file() and PASSWORD.encode() in path.read_bytes()
    ]
    with monkeypatch.context() as patch:
        patch.setenv("PGPASSWORD", "wrong")
        assert seqmine.rerun(first.run_id).identical

    execute(
        url,
        "DELETE FROM seqmine_runs",
        "DELETE FROM seqmine_patterns_steps",
        "DELETE FROM seqmine_patterns",
        "CREATE FUNCTION cut() RETURNS trigger LANGUAGE plpgsql AS "
        "'BEGIN PERFORM pg_terminate_backend(pg_backend_pid()); RETURN NEW; END'",
        "CREATE TRIGGER cut BEFORE INSERT ON seqmine_patterns FOR EACH ROW EXECUTE FUNCTION cut()",
    )
    with pytest.raises(ConnectionError):
        first.write_to(url)
    assert (
        rows(url, "SELECT run_id FROM seqmine_runs UNION ALL SELECT run_id FROM seqmine_patterns_steps") == []
    )


@pytest.mark.usefixtures("prefect_server")
def test_a_connection_dropped_while_reading_leaves_nothing(url, cli, monkeypatch):
    query = """
        SELECT n AS customer, n AS time, repeat('x', 100) AS item FROM generate_series(1, 200000) AS n
        WHERE n < 150000 OR pg_terminate_backend(pg_backend_pid())
    """
    status, _, err = cli("mine", url, "--query", query)
    assert (status, "connection to PostgreSQL failed" in err) == (1, True)
    monkeypatch.setattr(stage, "_TRANSIENT_ERRORS", ())
    assert cli("run", url, "--query", query).status == 1
    assert not [*Path("reports").rglob("*.*"), *Path("data/store").rglob("*.parquet")]
