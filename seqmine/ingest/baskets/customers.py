"""The table `customers`: who is one, and their weight, segment and attributes."""

from seqmine.errors import InputError
from seqmine.ingest.baskets.scanning.scanner import Scanner
from seqmine.ingest.sql import Database, first_row, literal
from seqmine.ingest.values.text import BLANK_WORDS
from seqmine.settings.baskets import SequenceSettings

NO_SEGMENT = "(none)"
BLANKS = f"({', '.join(map(literal, sorted(BLANK_WORDS)))})"
_MOST_CUSTOMERS = 2**53
_GUEST_WORDS = (
    r"[(<\[]?(guest|walk.?in|anon|anonymous|unknown|unregistered|not.?(set|logged.?in)|non?.?(customer|member)"
    r"|cash|default|retail|gast|laufkund(e|schaft))(.?(customer|user|checkout|sale))?[)>\]]?"
    r"|[(<]?(null|undefined|blank)[)>]?|[(<]none[)>]|\\n|#?n/a|[-?–—]+"
    r"|0{8}(-?0{4}){3}-?0{12}|(guest|anonymous|no.?e?mail|no.?reply)@.+"
)
"""Nobody's id. One stands for guests if it has far more rows than the typical customer."""
_GUEST_CODES = r"0+|-[1-9]|-?9{3,}|na|nan|none"
"""Perhaps somebody's id. One stands for guests only if it has far more rows than any customer."""
_CASE_TWINS = """
    SELECT lower(id) AS folded, max(id) AS usual
    FROM (SELECT customer::VARCHAR AS id FROM customers WHERE typeof(customer) = 'VARCHAR')
    WHERE id LIKE '%_@_%._%' OR id LIKE '________-____-____-____-____________' GROUP BY folded HAVING count(*) > 1
"""
_TIMES_TYPICAL, _TIMES_BUSIEST, _FAR_MORE_ROWS = 3, 2, 5


def list_customers(scanner: Scanner, settings: SequenceSettings, attributes: int) -> None:
    """From the view `accepted`, make the table `customers`, numbered from 0 in order of id."""
    rows, totals = "FROM accepted", {"rows": "count(*)"}
    if settings.weight:
        totals |= {"weight": "min(weight)", "heaviest": "max(weight)"}
    columns = ["segment"] * bool(settings.segment) + [f"attribute_{number}" for number in range(attributes)]
    if columns:
        keys = ", ".join(["customer", *columns, *["weight"] * bool(settings.weight)])
        rows = f"FROM (SELECT {keys}, count(*) AS copies, max(time) AS last FROM accepted GROUP BY ALL)"
        # The latest stands, but NA never overwrites a value. Of two at one time, it is the later in the alphabet.
        totals |= {"rows": "sum(copies)::BIGINT"} | {
            name: f"max({{known: lower({name}) NOT IN {BLANKS}, last: last, text: {name}}}) FILTER ({name} IS NOT NULL)"
            for name in columns
        }
    scanner.total("customer_totals", rows, ["customer"], **totals)
    latest = f"REPLACE ({', '.join(f'{name}.text AS {name}' for name in columns)})" if columns else ""
    source = f"(SELECT * {latest} {'' if settings.weight else ', 1 AS weight'} FROM customer_totals)"
    code = f", (dense_rank() OVER (ORDER BY coalesce(segment, {literal(NO_SEGMENT)})) - 1)::INTEGER AS segment_code"
    scanner.database.execute(f"""
        CREATE OR REPLACE TABLE customers AS
        SELECT *, (row_number() OVER (ORDER BY customer::VARCHAR) - 1)::INTEGER AS number
            {code if settings.segment else ""}
        FROM {source};
        DROP TABLE customer_totals
    """)


def segment_names(database: Database) -> tuple[str, ...]:
    query = f"SELECT DISTINCT coalesce(segment, {literal(NO_SEGMENT)}) FROM customers ORDER BY 1"
    return tuple(name for (name,) in database.execute(query).fetchall())


def has_case_twins(database: Database) -> bool:
    return bool(first_row(database, f"{_CASE_TWINS} LIMIT 1"))


def with_one_spelling(scanner: Scanner, rows: str) -> str:
    """Like `rows`, with one spelling for the ids in which letter case means nothing."""
    scanner.database.execute(f"CREATE TABLE case_twins AS {_CASE_TWINS}")
    scanner.share_corrections("case_twins", "lower(customer) = folded")
    return f"""
        SELECT lines.* REPLACE (coalesce(usual, customer) AS customer)
        FROM ({rows}) AS lines LEFT JOIN case_twins ON lower(customer) = folded
    """


def guest_ids(database: Database) -> tuple[list[str], list[str]]:
    """The ids under which an export puts everyone whom it doesn't know, and notes on ids that look so."""
    is_like = f"regexp_full_match(customer::VARCHAR, {literal(f'(?i){_GUEST_WORDS}|{_GUEST_CODES}')})"
    if first_row(database, "SELECT typeof(customer) <> 'VARCHAR' FROM customers LIMIT 1") == (True,):
        is_like = (
            f"(customer BETWEEN -9 AND 0 OR customer % 1000 IN (-999, 999)) AND {is_like}"  # Far quicker.
        )
    suspects = database.execute(f"""
        SELECT customer::VARCHAR, rows, regexp_full_match(lower(customer::VARCHAR), {literal(_GUEST_WORDS)})
        FROM customers WHERE {is_like} ORDER BY ALL
    """).fetchall()
    if not suspects:
        return [], []
    typical, most = first_row(
        database, f"SELECT median(rows), max(rows) FROM customers WHERE NOT ({is_like})"
    )
    guests, notes = [], []
    for name, rows, is_word in suspects:
        others, times = (typical, _TIMES_TYPICAL) if is_word else (most, _TIMES_BUSIEST)
        if others and rows > times * others and rows >= others + _FAR_MORE_ROWS:
            guests.append(name)
            notes.append(
                f"The id {name!r} stands for unknown customers, so its {rows:,} rows have no customer."
            )
        elif is_word:
            notes.append(
                f"{name!r} counts as one customer, with {rows:,} of the rows. "
                "If it stands for unknown customers, leave it out with --where."
            )
    return guests, notes


def check_weights(database: Database, column: str) -> None:
    odd = first_row(
        database,
        "SELECT customer::VARCHAR, weight, heaviest FROM customers WHERE weight IS NULL OR weight < heaviest "
        "ORDER BY number LIMIT 1",
    )
    if odd:
        has = "none" if odd[1] is None else f"both {odd[1]} and {odd[2]}"
        raise InputError(f"--weight {column} must give each customer one weight, and {odd[0]!r} has {has}.")
    if first_row(database, "SELECT sum(weight) FROM customers")[0] > _MOST_CUSTOMERS:
        raise InputError(f"--weight {column} adds up to more than {_MOST_CUSTOMERS:,} customers.")
