"""Returns, and what they take off the value of the purchases that they undo."""

from seqmine.ingest.sql import Database

_EXACT = "DECIMAL(38, 9)"
"""Sums in it don't depend on their order."""


def net_of_returns(database: Database, purchases: str) -> str:
    """Like `purchases`, with a column `refund` and a further row for each amount taken off. Needs `returns`.

    A return undoes the customer's latest purchase of the item for the same amount, or else their latest
    purchases of it in turn. No purchase falls below zero.
    """
    database.execute(f"""
        CREATE TABLE refunds AS
        WITH bought AS (
            SELECT customer, item, time, sum(TRY_CAST(value AS {_EXACT})) AS amount
            FROM ({purchases}) SEMI JOIN returns USING (customer, item) GROUP BY ALL HAVING amount > 0
        ), returned AS (
            SELECT customer, item, time, sum(TRY_CAST(abs(value) AS {_EXACT})) AS amount
            FROM returns SEMI JOIN bought USING (customer, item) GROUP BY ALL HAVING amount > 0
        ), matched AS (
            SELECT r.customer, r.item, r.time, r.amount, b.time AS bought_at,
                row_number() OVER (PARTITION BY r.customer, r.item, b.time ORDER BY r.time) = 1 AS is_first
            FROM returned r ASOF LEFT JOIN bought b
                ON r.customer = b.customer AND r.item = b.item AND r.amount = b.amount AND r.time >= b.time
        ), changes AS (
            SELECT customer, item, time, amount FROM bought
            UNION ALL
            SELECT customer, item, coalesce(CASE WHEN is_first THEN bought_at END, time), -amount FROM matched
        ), balances AS (
            SELECT *, sum(amount) OVER (history ROWS UNBOUNDED PRECEDING) AS balance FROM changes
            WINDOW history AS (PARTITION BY customer, item ORDER BY time, amount DESC)
        )
        -- A purchase loses as much as the balance ever falls below what it was just after the purchase.
        SELECT customer, item, time, least(amount, balance - min(balance) OVER onwards)::DOUBLE AS refund
        FROM balances
        WINDOW onwards AS (PARTITION BY customer, item ORDER BY time DESC, amount ROWS UNBOUNDED PRECEDING)
        QUALIFY amount > 0 AND refund > 0
    """)
    return f"""
        SELECT customer, time, item, value, 0::DOUBLE AS refund FROM ({purchases})
        UNION ALL SELECT customer, time, item, -refund, refund FROM refunds
    """
