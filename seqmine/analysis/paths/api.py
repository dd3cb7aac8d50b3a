"""`seqmine.paths`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from seqmine.analysis.paths.result import Paths
from seqmine.analysis.paths.steps import direct_steps, steps_around
from seqmine.analysis.paths.variants import variants
from seqmine.analysis.source import open_data
from seqmine.errors import InputError
from seqmine.execution.opening import open_workers
from seqmine.sequences.filters import Filters
from seqmine.sequences.model import Sequences
from seqmine.sequences.notation import parse_item
from seqmine.settings import Gaps, Settings, load_settings
from seqmine.settings.analysis import PathSettings
from seqmine.settings.base import flag
from seqmine.settings.mining import Filtering

_VARIANT_STEPS = 3


def paths(
    source: Any = None, *, run: str | Path | None = None, config: str | Path | None = None, **options: Any
) -> Paths:
    """What comes directly next; with `after` or `before`, the `steps` around an item; or the `variants`.

    The data is `source`, as for `seqmine.mine`, or else a published `run`: by default the latest.

    >>> paths([[["a"], ["b"], ["c"]], [["a"], ["b"]]]).to_arrow().select(["text", "count", "share"]).to_pylist()
    [{'text': 'a > b', 'count': 2, 'share': 1.0}, {'text': 'b > c', 'count': 1, 'share': 0.5}]
    """
    given = {name: value for name, value in options.items() if value is not None}
    question = {name: given.pop(name) for name in given.keys() & PathSettings.model_fields}
    for name in given.keys() & Gaps.model_fields:
        raise InputError(f"Paths count the very next basket, however late it comes. Leave out {flag(name)}.")
    return paths_from(PathSettings.parse(question), source, run, load_settings(given, config), given)


def paths_from(
    question: PathSettings,
    source: Any,
    run: str | Path | None,
    settings: Settings,
    given: Mapping[str, Any],
    limit: int | None = None,
) -> Paths:
    """`given` holds the options set for this call, as against those from the settings file."""
    return find_paths(*open_data(source, run, settings, given, ("include", "exclude")), question, limit)


def find_paths(
    sequences: Sequences, settings: Settings, question: PathSettings, limit: int | None = None
) -> Paths:
    """`limit` keeps only the commonest rows, or those of each step around an item."""
    choice = Filtering(
        include=question.include or settings.include, exclude=question.exclude or settings.exclude
    )
    filters = Filters.of(sequences.items, choice)
    steps, anchors = question.steps or (_VARIANT_STEPS if question.variants else 1), []
    for name, offsets in ((question.before, range(-steps, 0)), (question.after, range(1, steps + 1))):
        if name is not None:
            item = parse_item(name, sequences.items)
            if not filters.mined[item]:
                raise InputError(f"No path has {name!r}, since --include or --exclude leaves it out.")
            anchors += [(item, offset) for offset in offsets]
    shared: dict[str, Any] = {"min_count": question.min_count, "limit": limit, "kept": filters.mined}
    with open_workers(settings) as workers:
        if question.variants:
            farthest = max(anchors, key=lambda anchor: abs(anchor[1]), default=None)
            table, items = variants(sequences, workers, anchor=farthest, **shared), None
        elif anchors:
            table, items = steps_around(sequences, anchors, workers, **shared)
        else:
            table, items = direct_steps(sequences, workers, **shared)
    return Paths(
        kind="variants" if question.variants else "around" if anchors else "direct",
        table=table,
        items=items,
        sequences=sequences,
        notes=filters.notes,
        paths=lambda **options: find_paths(sequences, settings, PathSettings.parse(options)),
    )
