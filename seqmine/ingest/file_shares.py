"""One file's clean rows, from the shares of it that several workers cleaned."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from seqmine.ingest.clean_rows import CleanTable, piece_name, save_tables
from seqmine.ingest.values.times import TimeFacts


def join_shares(shares: list[CleanTable], folder: Path) -> bool:
    """Move their rows into the folder, and describe them as one table.

    Unless every share's cells led to the same choices, the file read whole may give other rows. That gives False.
    """
    facts = [share.facts for share in shares]
    notes = list(dict.fromkeys(note for each in facts for note in each.notes))
    if any(share.choices != shares[0].choices for share in shares) or all(
        each.notes != notes for each in facts
    ):
        return False
    groups = [
        replace(group, rows=Path(group.rows).rename(folder / piece_name(0, number)))
        for number, group in enumerate(group for share in shares for group in share.groups)
    ]
    whole = replace(
        facts[0],
        rows=sum(each.rows for each in facts),
        set_aside=_added([each.set_aside for each in facts]),
        notes=notes,
        times=_joined_times([each.times for each in facts]),
    )
    unreadable = [row for share in shares for row in share.unreadable]
    save_tables(
        [CleanTable("", whole, groups, unreadable, _added([each.no_partner for each in shares]))], folder
    )
    return True


def _added(counts: list[dict[str, int]]) -> dict[str, int]:
    total = Counter[str]()
    for each in counts:
        total.update(each)
    return dict(total)


def _joined_times(shares: list[TimeFacts]) -> TimeFacts:
    years = zip(*(each.short_years for each in shares if each.short_years), strict=True)
    return TimeFacts(
        kind=shares[0].kind,
        examples={kind: example for each in shares[::-1] for kind, example in each.examples.items()},
        zoned=any(each.zoned for each in shares),
        unzoned=any(each.unzoned for each in shares),
        has_clock=any(each.has_clock for each in shares),
        has_fractions=any(each.has_fractions for each in shares),
        largest=max(each.largest for each in shares),
        short_years=[pick(found) for pick, found in zip((min, max, min, max), years, strict=False)],
        days_among_others=sorted({day for each in shares for day in each.days_among_others}),
    )
