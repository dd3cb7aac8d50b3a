"""An order's rows as one basket: they take its earliest time, and its customer if they have none."""

from seqmine.ingest.baskets.stray_times import FalseTimes
from seqmine.ingest.sql import Database, first_row
from seqmine.sequences.model import MICROSECONDS, UNBOUNDED

_LONGEST_ORDER = 15 * 60 * MICROSECONDS
_MOST_LONG_SHARE = 0.05
"""Of the orders with several rows. If more last longer, the rows are events that happen to an order."""


def by_named_order(database: Database, rows: str, false_times: FalseTimes) -> str:
    """For `--basket COLUMN`. A number that several customers share lends no customer.

    Only orders with a blank or with several times are listed, since every later scan joins them.
    """
    database.execute(f"""
        CREATE TABLE orders AS
        SELECT basket, customer AS owner, min(time) AS start,
            min(time) < max(time) OR count(time) < count(*) AS uneven
        FROM ({_true_times(rows, false_times)}) GROUP BY basket, customer;
        CREATE TABLE order_facts AS
        SELECT basket, owner,
            CASE WHEN owners = 1 THEN sole ELSE owner END AS buyer,
            CASE WHEN owners = 1 THEN earliest ELSE start END AS start
        FROM orders JOIN (
            SELECT basket, count(owner) AS owners, max(owner) AS sole, min(start) AS earliest
            FROM orders WHERE basket IN (SELECT basket FROM orders WHERE uneven OR owner IS NULL)
            GROUP BY basket
        ) USING (basket);
        DROP TABLE orders
    """)
    return _with_order_facts(rows)


def by_found_order(database: Database, rows: str, false_times: FalseTimes) -> str | None:
    """For a column that is only named like an order. None if it changes no basket, or is not one of orders.

    Tills may reuse numbers, so only a row with neither customer nor time takes its order's customer.
    """
    source = _true_times(rows, false_times)
    # Most exports have no such order, and hashes are quicker to group.
    database.execute(f"""
        CREATE TABLE uneven_orders AS
        SELECT hash(basket) AS key FROM ({source})
        GROUP BY key HAVING min(coalesce(time, -{UNBOUNDED})) < max(coalesce(time, {UNBOUNDED}))
    """)
    if not first_row(database, "FROM uneven_orders LIMIT 1"):
        return None
    database.execute(f"""
        CREATE TABLE orders AS
        SELECT basket, customer AS owner, min(time) AS start, max(time) - min(time) AS length,
            count(time) < count(*) AS has_blank
        FROM ({source}) SEMI JOIN uneven_orders ON hash(basket) = key GROUP BY basket, customer
    """)
    long = f"SELECT count(*) FROM orders WHERE length > {_LONGEST_ORDER} AND owner IS NOT NULL"
    several = f"FROM ({source}) WHERE customer IS NOT NULL GROUP BY basket, customer HAVING count(*) > 1"
    if (count := first_row(database, long)[0]) and count > _MOST_LONG_SHARE * first_row(
        database, f"SELECT count(*) FROM (SELECT 1 {several})"
    )[0]:
        return None
    database.execute(f"""
        CREATE TABLE order_facts AS
        SELECT basket, owner, owner AS buyer, start FROM orders
        WHERE owner IS NOT NULL AND length <= {_LONGEST_ORDER} AND (length > 0 OR has_blank)
        UNION ALL
        SELECT basket, NULL, max(owner), min(start) FROM orders GROUP BY basket
        HAVING count(owner) = 1 AND bool_or(owner IS NULL AND start IS NULL) AND max(length) <= {_LONGEST_ORDER};
        DROP TABLE orders
    """)
    return _with_order_facts(rows) if first_row(database, "FROM order_facts LIMIT 1") else None


def _true_times(rows: str, false_times: FalseTimes) -> str:
    """One line's false date must not become the whole order's."""
    time = f"CASE WHEN {false_times.test} THEN NULL ELSE time END"
    return f"SELECT basket, customer, {time} AS time FROM ({rows}) WHERE basket IS NOT NULL"


def _with_order_facts(rows: str) -> str:
    return f"""
        SELECT lines.* REPLACE (coalesce(buyer, customer) AS customer, coalesce(start, time) AS time)
        FROM ({rows}) AS lines LEFT JOIN order_facts AS facts
            ON lines.basket = facts.basket AND customer IS NOT DISTINCT FROM owner
    """
