"""`seqmine init`."""

import os
import shlex
from decimal import ROUND_FLOOR, Context
from json import dumps
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from seqmine.cli.options import ComputeFlags, Inputs, Json, MiningFlags, ReadingFlags, given_flags
from seqmine.cli.output import note, print_json, say
from seqmine.errors import InputError
from seqmine.settings import Mining, Settings, load_settings
from seqmine.settings.file import DEFAULT_FILE
from seqmine.settings.mining import MiningSettings
from seqmine.settings.values import is_join_path

if TYPE_CHECKING:
    from seqmine.sequences.model import Sequences

_EXAMPLES = {
    "bucket": "day",
    "since": "365d",
    "timezone": "Europe/Berlin",
    "max_gap": "30d",
    "patterns": "closed",
}


def init(
    *inputs: Inputs,
    config: Annotated[Path, Parameter(help="Settings file to write.")] = DEFAULT_FILE,
    force: Annotated[bool, Parameter(negative=(), help="Replace the settings file if there is one.")] = False,
    json: Json = False,
    reading: ReadingFlags = None,
    mining: MiningFlags = None,
    compute: ComputeFlags = None,
) -> None:
    """Show how a file will be read, and write seqmine.toml.

    Check the columns and the rows set aside. The options that you give are saved, so later commands need none.

    ```
    seqmine init sales.csv --price UnitPrice
    ```
    """
    from dataclasses import asdict

    from seqmine.atomic_write import replacing
    from seqmine.export import check_output
    from seqmine.ingest import describe_ledger
    from seqmine.ingest.preview import preview

    if not inputs:
        raise InputError("Name the files to read: seqmine init FILE.")
    check_output(config, (".toml",))
    given = given_flags(reading, mining, compute)
    settings = load_settings(given | {"inputs": list(inputs)})
    sequences, found, offered = preview(settings)
    shape, threshold = _shape(sequences, settings), _threshold(sequences, settings)
    options = {"inputs": list(inputs)} | found | threshold | given
    if not json:
        for line in [*describe_ledger(sequences.ledger), *_describe(sequences, shape, threshold)]:
            say(line)
        if not (settings.value or settings.price):
            for role in (role for role in ("value", "price") if role in offered):
                say(f"To see what patterns are worth, give --{role} {shlex.quote(offered[role])}.")
    if config.exists() and not force:
        raise InputError(f"{config} is already there, and was left as it is. Give --force to replace it.")
    with replacing(config) as draft:
        draft.write_text(_toml(_relative_to(config.parent, options), offered | _EXAMPLES), encoding="utf-8")
    note(f"Wrote {config}. Next: seqmine run" + ("" if config == DEFAULT_FILE else f" --config {config}"))
    if json:
        print_json({"config": config, "settings": options, "ledger": asdict(sequences.ledger)} | shape)


def _shape(sequences: "Sequences", settings: Settings) -> dict[str, Any]:
    import numpy as np

    from seqmine.execution.workers import Workers
    from seqmine.ingest.baskets.periods import show_time
    from seqmine.ingest.preview import history_lengths
    from seqmine.sequences.sharding import map_shards

    shards = map_shards(history_lengths, sequences, Workers.on_threads(settings))
    lengths, weights = map(np.concatenate, zip(*shards, strict=True))
    median, top_tenth = np.quantile(lengths, [0.5, 0.9], weights=weights, method="inverted_cdf")
    return {
        **sequences.sizes(),
        "period": [show_time(tick, sequences.clock) for tick in sequences.period],
        "baskets_per_customer": {
            "median": int(median),
            "percentile_90": int(top_tenth),
            "most": int(lengths.max()),
            "share_with_one": float(weights[lengths == 1].sum() / sequences.customers),
        },
    }


def _threshold(sequences: "Sequences", settings: Settings) -> dict[str, str]:
    """The automatic threshold as a share, which keeps its meaning as the data grows."""
    from seqmine.execution.opening import open_workers
    from seqmine.mining import choose_threshold
    from seqmine.sequences.model import FEWEST_SHOWN

    if any(getattr(settings, name) for name in Mining.alternatives) or sequences.customers < FEWEST_SHOWN:
        return {}
    with open_workers(settings) as workers:
        chosen = choose_threshold(sequences, MiningSettings.select(settings), workers, FEWEST_SHOWN)
    count = min(chosen.min_count, sequences.customers)
    shares = (
        Context(digits, ROUND_FLOOR).divide(100 * count, sequences.customers) for digits in range(1, 20)
    )
    percent = next(share for share in shares if ceil(share * sequences.customers / 100) >= 0.99 * count)
    return {"min_support": f"{percent:f}%"}


def _describe(sequences: "Sequences", shape: dict[str, Any], threshold: dict[str, str]) -> list[str]:
    from seqmine.text.nouns import nouns_of

    each = shape["baskets_per_customer"]
    lines = [
        f"{sequences.customers:,} customers, {sequences.baskets:,} baskets and {len(sequences.items):,} items, "
        f"from {' to '.join(shape['period'])}.",
        f"Number of baskets per customer: median {each['median']:,}, 90th percentile {each['percentile_90']:,}, "
        f"most {each['most']:,}. {each['share_with_one']:.0%} of customers have only one.",
    ]
    if each["most"] == 1:
        lines.append("Nobody has a second basket, so there is no order to find. Check --customer and --time.")
    if threshold:
        lines.append(f"Suggested threshold: --min-support {threshold['min_support']}.")
    return [nouns_of(sequences).reword(line) for line in lines]


def _relative_to(folder: Path, options: dict[str, Any]) -> dict[str, Any]:
    """A settings file's paths start from its own folder."""

    def moved(name: str) -> str:
        keeps = "://" in name or name.startswith("~") or os.path.isabs(name)
        return name if keeps else os.path.relpath(name, folder)

    catalogue: dict[str, Any] = {"items": moved(options["items"])} if "items" in options else {}
    if "join" in options:
        catalogue["join"] = [moved(name) if is_join_path(name) else name for name in options["join"]]
    return options | {"inputs": [moved(name) for name in options["inputs"]]} | catalogue


def _toml(options: dict[str, Any], offered: dict[str, str]) -> str:
    def entry(name: str, value: object, mark: str) -> str:
        # JSON's strings, numbers and lists are TOML's too, but for this one control character.
        written = dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
        return f"# {Settings.model_fields[name].description}\n{mark}{name} = {written}\n"

    entries = [entry(name, value, "") for name, value in options.items()]
    entries += [entry(name, value, "# ") for name, value in offered.items() if name not in options]
    heading = (
        "# Any flag can be set here, with _ for -, and a flag wins over this file. See seqmine run --help.\n"
    )
    return "\n".join([heading, *entries])
