"""An order's rows as one basket: they take its earliest time, and its customer if they have none."""

from seqmine.ingest.baskets.scanning.scanner import Scanner
from seqmine.ingest.baskets.stray_times import FalseTimes
from seqmine.ingest.sql import Database, first_row
from seqmine.sequences.model import MICROSECONDS, UNBOUNDED

_LONGEST_ORDER = 15 * 60 * MICROSECONDS
_MOST_LONG_SHARE = 0.05
"""Of the orders with several rows. If more last longer, the rows are events that happen to an order."""
_SAMPLED_ROWS = 200_000


def by_named_order(rows: str, false_times: FalseTimes, scanner: Scanner) -> str:
    """For `--basket COLUMN`. A number that several customers share lends no customer.

    Only orders with a blank or with several times are listed, since every later scan joins them.
    """

    def facts(source: str) -> str:
        return f"""
            WITH orders AS MATERIALIZED (
                SELECT basket, customer AS owner, min(time) AS start,
                    min(time) < max(time) OR count(time) < count(*) AS uneven
                FROM ({source}) GROUP BY basket, customer
            )
            SELECT basket, owner,
                CASE WHEN owners = 1 THEN sole ELSE owner END AS buyer,
                CASE WHEN owners = 1 THEN earliest ELSE start END AS start
            FROM orders JOIN (
                SELECT basket, count(owner) AS owners, max(owner) AS sole, min(start) AS earliest
                FROM orders WHERE basket IN (SELECT basket FROM orders WHERE uneven OR owner IS NULL)
                GROUP BY basket
            ) USING (basket)
        """

    scanner.by_order("order_facts", _true_times(rows, false_times), facts)
    return _with_order_facts(rows, scanner)


def by_found_order(rows: str, false_times: FalseTimes, scanner: Scanner) -> str | None:
    """For a column that is only named like an order. None if it changes no basket, or is not one of orders.

    Tills may reuse numbers, so only a row with neither customer nor time takes its order's customer.
    """
    database, source = scanner.database, _true_times(rows, false_times)
    scanner.by_order("orders", source, _uneven_orders)
    (long,) = first_row(
        database, f"SELECT count(*) FROM orders WHERE length > {_LONGEST_ORDER} AND owner IS NOT NULL"
    )
    # Some of the rows have no more orders than all, and are mostly enough to tell.
    if long and all(
        long > _MOST_LONG_SHARE * _orders_of_several_rows(database, some)
        for some in (f"{source} LIMIT {_SAMPLED_ROWS}", source)
    ):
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
    return _with_order_facts(rows, scanner) if first_row(database, "FROM order_facts LIMIT 1") else None


def _uneven_orders(source: str) -> str:
    """Most exports have none, and hashes are quicker to group."""
    return f"""
        SELECT basket, customer AS owner, min(time) AS start, max(time) - min(time) AS length,
            count(time) < count(*) AS has_blank
        FROM ({source}) SEMI JOIN (
            SELECT hash(basket) AS key FROM ({source})
            GROUP BY key HAVING min(coalesce(time, -{UNBOUNDED})) < max(coalesce(time, {UNBOUNDED}))
        ) ON hash(basket) = key
        GROUP BY basket, customer
    """


def _orders_of_several_rows(database: Database, source: str) -> int:
    several = f"FROM ({source}) WHERE customer IS NOT NULL GROUP BY basket, customer HAVING count(*) > 1"
    return int(first_row(database, f"SELECT count(*) FROM (SELECT 1 {several})")[0])


def _true_times(rows: str, false_times: FalseTimes) -> str:
    """One line's false date must not become the whole order's."""
    time = f"CASE WHEN {false_times.test} THEN NULL ELSE time END"
    return f"SELECT basket, customer, {time} AS time FROM ({rows}) WHERE basket IS NOT NULL"


def _with_order_facts(rows: str, scanner: Scanner) -> str:
    scanner.share_corrections("order_facts", "lines.basket = facts.basket")
    return f"""
        SELECT lines.* REPLACE (coalesce(buyer, customer) AS customer, coalesce(start, time) AS time)
        FROM ({rows}) AS lines LEFT JOIN order_facts AS facts
            ON lines.basket = facts.basket AND customer IS NOT DISTINCT FROM owner
    """
