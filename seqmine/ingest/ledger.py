"""The ledger in words."""

from seqmine.sequences.model import Ledger


def describe_ledger(ledger: Ledger) -> list[str]:
    """
    >>> describe_ledger(Ledger(5, 3, {"return": 2}, {"item": "sku"}))
    ['Columns: item = sku.', 'Rows: 5 read, 3 accepted. Set aside: return 2.']
    """
    columns = ", ".join(f"{role} = {name}" for role, name in ledger.columns.items())
    reasons = "; ".join(f"{reason} {rows:,}" for reason, rows in ledger.set_aside.items())
    rows = f"Rows: {ledger.read:,} read, {ledger.accepted:,} accepted."
    return [
        *([f"Columns: {columns}."] if columns else []),
        f"{rows} Set aside: {reasons}." if reasons else rows,
        *(
            f"No partner in {name}: {rows:,} rows, which are kept with its columns blank."
            for name, rows in ledger.no_partner.items()
        ),
        *ledger.notes,
    ]
