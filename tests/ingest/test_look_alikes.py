"""Each rule for dirty data beside an ordinary file that resembles it and must pass untouched."""

import pyarrow as pa
import pytest

from seqmine import InputError
from tests.ingest.helpers import entries, load, read


def rows(count, item="product", /, **columns):
    return pa.table({"customer": ["a"] * count, "time": range(count), item: ["x"] * count} | columns)


@pytest.mark.parametrize(
    ("column", "words", "others"),
    [
        ("Status", ["completed", "cancelled"], {}),
        ("Status", ["Open", "Cancelled"], {"order_id": [1, 2]}),
        ("Status", ["Shipped", "Resolved", "Cancelled"], {}),
        ("order_status", ["active", "cancelled"], {}),
        ("payment_status", ["succeeded", "requires_payment_method"], {}),
        ("result", ["Authorised", "Refused"], {}),
        ("Bestellstatus", ["bezahlt", "storniert"], {}),
        ("is_cancelled", [False, True], {"order_id": [1, 2]}),
        ("paid", [True, False], {"amount": [1, 2]}),
        ("Success", ["yes", "no"], {"order_id": [1, 2]}),
    ],
)
def test_a_sale_that_failed_is_set_aside(column, words, others):
    ledger = load(rows(len(words), **{column: words}, **others)).ledger
    assert ledger.set_aside == {"failed or cancelled": 1}


@pytest.mark.parametrize(
    ("item", "words", "others"),
    [
        ("product", ["active", "cancelled"], {"amount": [9, 9]}),
        ("product", ["open", "rejected"], {}),
        ("item", ["passed", "failed"], {}),
        ("page", ["ok", "failed"], {}),
    ],
)
def test_the_status_of_something_else_sets_nothing_aside(item, words, others):
    assert load(rows(2, item, status=words, **others).to_reader(1)).ledger.accepted == 2


def test_an_amount_paid_of_nothing_is_no_failure():
    assert load(rows(2, paid=[0, 5], quantity=[1, 1])).ledger.accepted == 2


@pytest.mark.parametrize(("ended", "set_aside"), [(1, {}), (4, {"lifecycle": 4})])
def test_a_plain_status_is_a_lifecycle_only_where_most_starts_have_an_end(ended, set_aside):
    events = [(case, 1, "call", "started") for case in range(5)] + [
        (case, 2, "call", "completed") for case in range(ended)
    ]
    table = pa.table(list(map(list, zip(*events, strict=True))), ["case_id", "time", "activity", "Status"])
    assert load(table).ledger.set_aside == set_aside


def test_a_refunded_sale_has_no_value():
    table = rows(2, status=["paid", "Refunded"], amount=[5, 900])
    assert entries(load(table, value="amount")) == [("a", 0, "x", 5), ("a", 1, "x", 0)]


@pytest.mark.parametrize(("item", "baskets"), [("event", 2), ("page", 2), ("product", 1)])
def test_the_events_of_one_cart_keep_their_order(tmp_path, item, baskets):
    text = f"user_id,time,{item},cart_id\na,2024-01-15 09:00:00,x,7\na,2024-01-15 09:00:30,y,7\n"
    assert len({time for _, time, _ in read(tmp_path, text)}) == baskets


@pytest.mark.parametrize(
    ("column", "kinds"),
    [
        ("event_name", ["Jazz Night", "Opera"]),
        ("action", ["sale", "exchange"]),
        ("type", ["Sea View", "Suite"]),
    ],
)
def test_kinds_of_sale_are_no_question(column, kinds):
    assert load(rows(2, price=[5, 5], **{column: kinds})).baskets == 2


@pytest.mark.parametrize(
    ("column", "kinds"),
    [("type", ["view_item", "buy"]), ("event", ["Add To Cart", "buy"]), ("behavior", [1, 4])],
)
def test_browsing_among_sales_is_a_question(column, kinds):
    with pytest.raises(InputError, match="several kinds of event"):
        load(rows(2, price=[5, 5], **{column: kinds}))


def test_a_bundle_among_many_products_is_a_name():
    products = ["Shampoo", "Conditioner", "Shampoo + Conditioner", *"abcdefghij"]
    assert len(load(rows(13, product=products)).items) == 13


@pytest.mark.parametrize("separator", [", ", " ", " / "])
def test_codes_that_never_repeat_may_be_lists(separator):
    with pytest.raises(InputError, match="--split"):
        load(rows(2, product=["SKU1", separator.join(["SKU22", "SKU3"])]))


def test_a_title_can_stand_in_for_a_blank_sku_but_a_cashier_is_no_customer():
    with pytest.raises(InputError, match="or 'Title'"):
        load(rows(3, product=["x", None, None], Title=["x", "y", "z"]))
    assert load(rows(3, customer=["a", None, None], cashier_user_id=[1, 2, 3])).baskets == 1


@pytest.mark.parametrize(
    ("date", "unknown"),
    [("20240115", "99991231"), ("45306", "1"), ("1705276800", "-1"), ("15/01/2024", "00/01/1900")],
)
def test_what_stands_for_no_date_leaves_the_others_dates(tmp_path, date, unknown):
    text = f"customer,date,item\na,{date},x\na,{date},y\na,{unknown},z\n"
    assert read(tmp_path, text) == [("a", "2024-01-15", "x"), ("a", "2024-01-15", "y")]


@pytest.mark.parametrize("options", [{}, {"where": "Currency = 'USD'"}])
def test_the_later_lines_of_a_shopify_order_count_unasked(tmp_path, options):
    text = """Name,Email,Created at,Currency,Financial Status,Lineitem name
#1,a@example.com,2024-01-15,USD,paid,x
#1,,,,,y
#2,a@example.com,2024-02-15,USD,voided,x
#2,,,,,z
"""
    assert read(tmp_path, text, **options) == [("a@example.com", "2024-01-15", item) for item in "xy"]
