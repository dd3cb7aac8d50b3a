"""Amounts that are unknown or negative, and the statuses of insurance claims."""

import pytest

import seqmine
from tests.ingest.helpers import load, read, write

SALES = "customer,date,item,amount\na,2024-01-01,tent,100\nb,2024-01-01,tent,90\nb,2024-01-02,mug,5\n"


def test_an_unknown_value_is_in_no_sum_or_average(tmp_path):
    rows = "a,1,tent,100\na,2,mug,10\nb,1,tent,\nb,2,mug,6\nc,1,tent,0\nc,2,mug,-0\nc,3,map,n/a\n"
    path = write(tmp_path, f"customer,time,item,amount\n{rows}")
    found = seqmine.mine(
        path, value="amount", min_count=1, patterns="all", measures=True, shards=2
    ).to_pandas()
    values = {row.text: (row.value, row.value_per_customer) for row in found.fillna(-1).itertuples()}
    assert [values[text] for text in ("tent", "tent > mug", "map")] == [(100, 50), (116, 55), (0, -1)]


@pytest.mark.parametrize("amount", ["-100", "($100.00)", "100-", "–100", "100−", "100- €", "100-EUR"])
def test_a_negative_amount_is_a_return_where_there_are_no_quantities(tmp_path, amount):
    text = f"{SALES}a,2024-01-05,tent,{amount}\n"
    assert read(tmp_path, text) == read(tmp_path, SALES)
    assert read(tmp_path, text, value="amount")[0] == ("a", "2024-01-01", "tent", 0)
    assert load(write(tmp_path, text)).ledger.set_aside == {"return": 1}
    assert len(read(tmp_path, text, quantity="none")) == 4


def test_negative_amounts_of_items_that_are_not_sold_are_no_returns(tmp_path):
    text = f"{SALES}a,2024-01-05,withdrawal,-20\nb,2024-01-05,withdrawal,-30\nb,2024-01-06,mug,-5\n"
    assert len(read(tmp_path, text)) == 6


@pytest.mark.parametrize(
    ("header", "items"),
    [("member_id,date,item,amount,status,claim_id", "abc"), ("member_id,date,item,amount,status,note", "a")],
)
def test_a_denied_claim_still_happened(tmp_path, header, items):
    statuses = zip("abcd", ["Paid", "Denied", "Rejected", "Void"], strict=True)
    rows = "".join(
        f"m,2024-01-0{day},{item},5,{status},{day}\n" for day, (item, status) in enumerate(statuses, 1)
    )
    assert "".join(item for _, _, item in read(tmp_path, f"{header}\n{rows}")) == items
