"""What is timed. Every job runs in an empty folder, in which its input files are linked by name."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import seqmine

SMALL_ROWS = 10_000
SHOP = {"min_support": "8%"}
"""A support, so that ten times the data has about the same patterns."""


class Case(NamedTuple):
    rows: int
    seed: int

    @property
    def folder(self) -> Path:
        return Path(__file__).parent.parent / "work" / "wide" / f"{self.rows}-{self.seed}"


class Feature(NamedTuple):
    inputs: tuple[str, ...]
    plain: str | None
    """The feature that is plain mining of the same data."""
    python: Callable[[], object] | None
    command: list[str] | None
    flow: Callable[[], object] | None = None
    before: Callable[[], object] | None = None
    """Done first, and not timed."""


def features(rows: int) -> dict[str, Feature]:
    groups = (
        _formats(),
        _options(),
        _analyses(),
        _shapes(),
        _defaults(),
        _outputs(rows),
        _runs(),
        _others(rows),
    )
    return {name: feature for group in groups for name, feature in group.items()}


def _formats() -> dict[str, Feature]:
    endings = "csv csv.gz tsv jsonl json parquet arrow duckdb sqlite spmf"
    return {
        **{ending: _mining(f"shop.{ending}") for ending in endings.split()},
        "fifth": _mining("fifth.csv", "fifth"),
        "xlsx": _mining("fifth.xlsx", "fifth"),
        "xes": _mining("fifth.xes", "fifth"),
        "folder": _mining("months"),
        "join": _mining("lines.csv", join=["order_heads.csv"]),
        "list-cells": _mining("lists.csv", item="items", split="|"),
        "item-columns": _mining("wide.csv"),
        "history-rows": _mining("histories.csv"),
        "frame": Feature(("shop.parquet",), "csv", _mine_frame, None),
        "init": Feature(("shop.csv",), "csv", None, ["init", "shop.csv"]),
    }


def _options() -> dict[str, Feature]:
    return {
        "basket": _mining("orders.csv", basket="order_id"),
        "weight": _mining("orders.csv", weight="weight"),
        "bucket": _mining(bucket="week"),
        "session-gap": _mining(session_gap="2d"),
        "period": _mining(since="2025-03-01", until="2025-10-31"),
        "levels": _mining(items="catalogue.csv", level=["product", "category"], max_items=3),
        "min-gap": _mining(min_gap="7d"),
        "max-gap": _mining(max_gap="30d"),
        "max-span": _mining(max_span="90d"),
        "max-skip": _mining(max_skip=1),
        "where": _mining(where="quantity > 1"),
        "top-value": _mining("fifth.csv", "fifth", min_support=None, top_value=100, price="price"),
        "lengths": _mining(min_length=2, max_length=3, max_items=4),
        "include": _mining(include=["milk", "eggs", "bread", "cheese"]),
        "exclude": _mining(exclude=["milk"]),
        "contains": _mining(contains=["eggs"]),
        "starts-ends": _mining(starts_with=["eggs"], ends_with=["milk"]),
        "closed": _mining(patterns="closed"),
        "top-k": _mining(min_support=None, top_k=20_000),
        "no-threshold": _mining(min_support=None),
        "shards": _mining(shards=4),
        "dask": _mining(dask="local"),
    }


def _analyses() -> dict[str, Feature]:
    pattern, explaining = "tent > stove, fuel", {"price": "price", "segment": "segment"}
    return {
        "measures": _mining(measures=True)._replace(flow=None),
        "values": _mining(measures=True, price="price"),
        "segments": _mining(segment="segment"),
        "findings": _then(lambda found: found.findings(), ["--findings"]),
        "matrix": _then(
            lambda found: found.matrix().write("out.parquet"),
            ["--matrix", "out.parquet"],
            min_support=None,
            top_k=1000,
        ),
        "charts": _then(lambda found: found.charts().journeys(), None),
        "paths": _asking("paths"),
        "paths-after": _asking("paths", after="tent", steps=3),
        "variants": _asking("paths", variants=True),
        "drivers": _asking("drivers", outcome="ink"),
        "drivers-scores": _asking("drivers", outcome="lapse", scores="scores.csv"),
        "explain": Feature(
            ("shop.csv",),
            "csv",
            lambda: seqmine.explain(pattern, "shop.csv", **explaining).customers(),
            ["explain", pattern, "shop.csv", *_flags(explaining | {"output": "out.csv"})],
        ),
    }


def _shapes() -> dict[str, Feature]:
    """Long histories, and many items."""
    table = {}
    for shape, options in {
        "long": {"min_support": "50%", "max_items": 3},
        "quest": {"min_support": "0.5%"},
    }.items():
        source = f"{shape}.csv"
        table |= {
            shape: _mining(source, shape, **options),
            f"{shape}-max-gap": _mining(source, shape, **options, max_gap="30d" if shape == "long" else 3),
            f"{shape}-max-span": _mining(source, shape, **options, max_span="60d" if shape == "long" else 6),
            f"{shape}-measures": _mining(source, shape, **options, measures=True)._replace(flow=None),
            f"{shape}-findings": _then(
                lambda found: found.findings(), ["--findings"], source, shape, **options
            ),
            f"{shape}-predict": _then(
                lambda found: found.predict().write("out.parquet"), None, source, shape, **options
            ),
        }
    return table


def _defaults() -> dict[str, Feature]:
    """What a user would ask of three other kinds of data, with as few options as will do."""
    process, clicks, market = (
        partial(_mining, f"{shape}.csv", shape, min_support=None) for shape in ("process", "clicks", "market")
    )
    return {
        "process": process(),
        "process-closed": process(min_support="20%", patterns="closed"),
        "process-variants": _asking("paths", "process.csv", "process", variants=True),
        "process-drivers": _asking(
            "drivers", "process.csv", "process", outcome="step 31", attributes=["team"]
        ),
        "clicks": clicks(),
        "clicks-max-skip": clicks(max_skip=0),
        "clicks-paths": _asking("paths", "clicks.csv", "clicks"),
        "clicks-drivers": _asking("drivers", "clicks.csv", "clicks", outcome="/p/3"),
        "market": market(price="price"),
        "market-top-value": market(price="price", top_value=100),
        "market-drivers": _asking("drivers", "market.csv", "market", outcome="spend", price="price"),
        "market-predict": market(predict=True, within="30d")._replace(
            python=lambda: seqmine.mine("market.csv").predict(within="30d").write("out.parquet"), command=None
        ),
    }


def _outputs(rows: int) -> dict[str, Feature]:
    """Here the data stays, and the patterns are a fifth of `rows`."""
    many = {"min_support": None, "top_k": rows // 5, "patterns": "all"}

    def writing(name: str) -> Feature:
        return _then(lambda found: found.write(name), ["--output", name], "few.csv", "many", **many)

    return {
        "many": _mining("few.csv", "many", **many),
        **{f"to-{ending}": writing(f"out.{ending}") for ending in ("parquet", "csv", "jsonl", "spmf")},
        "to-pandas": _then(lambda found: found.to_pandas(), None, "few.csv", "many", **many),
        "print": Feature(("few.csv",), "many", None, ["mine", "few.csv", *_flags(many)]),
    }


def _runs() -> dict[str, Feature]:
    def on_run(python: Callable[[], object] | None, *command: str) -> Feature:
        return Feature(("workspace",), "csv", python, [*command, "--workspace", "workspace"])

    def predicting(**options: Any) -> Feature:
        return on_run(
            lambda: seqmine.predict(workspace="workspace", **options).write("out.parquet"),
            *("predict", "--output", "out.parquet", *_flags(options)),
        )._replace(inputs=("workspace", "shop.csv"), flow=_mining(predict=True, **options).flow)

    report = _mining()._replace(python=None, command=["run", "shop.csv", *_flags(SHOP)])
    return {
        "report": report._replace(flow=None),
        "cached": report._replace(before=report.flow),
        "rerun": on_run(None, "rerun", "latest")._replace(flow=lambda: seqmine.rerun(workspace="workspace")),
        "diff": on_run(lambda: seqmine.diff(workspace="workspace"), "diff"),
        "erase": on_run(lambda: seqmine.erase("7", workspace="workspace"), "erase", "7"),
        "predict-model": predicting(),
        "predict-within": predicting(within="14d"),
        "predict-again": predicting()._replace(before=predicting().python, flow=None),
        "predict-rule": predicting(method="patterns", top=10),
        "backtest": Feature(
            ("shop.csv",),
            "csv",
            lambda: seqmine.backtest("shop.csv", **SHOP),
            ["backtest", "shop.csv", *_flags(SHOP)],
            _mining(backtest=True).flow,
        ),
    }


def _others(rows: int) -> dict[str, Feature]:
    def learning(environment: str, *inputs: str, **options: Any) -> Feature:
        """`seqmine learn` is the flow."""
        options = {"seeds": 2, "steps": 20 * rows} | options
        return Feature(
            inputs,
            None,
            lambda: seqmine.learn(environment, **options),
            ["learn", environment, *_flags(options)],
        )

    def generating(model: str) -> Feature:
        options = {"model": model, "customers": rows // 25}
        return Feature(
            (),
            None,
            lambda: seqmine.generate_file("out.csv", **options),
            ["generate", "out.csv", *_flags(options)],
        )

    return {
        "q-learning": learning("Taxi-v4"),
        "sarsa": learning("Taxi-v4", algorithm="sarsa"),
        "state-values": learning("nim", algorithm="state-values"),
        "learn-log": learning("log.csv", "log.csv"),
        "learn-live": learning("Blackjack-v1", steps=rows // 50),
        "learn-retail": learning("retail", "workspace", workspace="workspace"),
        "concept": Feature(
            ("examples.csv",),
            None,
            lambda: seqmine.learn_concept("examples.csv", target="label"),
            ["concept", "examples.csv", "--target", "label", "--output", "out.csv"],
        ),
        "generate-shop": generating("shop"),
        "generate-quest": generating("quest"),
    }


def _mining(source: str = "shop.csv", plain: str = "csv", **options: Any) -> Feature:
    options = SHOP | options
    return Feature(
        (source, *filter(None, [options.get("items"), *options.get("join", ())])),
        plain,
        lambda: seqmine.mine(source, **options).to_arrow(),
        ["mine", source, "--show", "20", *_flags(options)],
        lambda: seqmine.run(source, **options),
    )


def _asking(command: str, source: str = "shop.csv", plain: str = "csv", **options: Any) -> Feature:
    """`paths` or `drivers`. Only drivers are a stage of the flow."""

    def ask() -> object:
        answer = getattr(seqmine, command)(source, **{k: v for k, v in options.items() if k != "scores"})
        return answer.scores() if "scores" in options else answer

    flow = _mining(source, plain, **options | ({} if plain == "csv" else {"min_support": None})).flow
    return Feature(
        (source,), plain, ask, [command, source, *_flags(options)], flow if command == "drivers" else None
    )


def _then(
    use: Callable[[Any], object],
    flags: list[str] | None,
    source: str = "shop.csv",
    plain: str = "csv",
    **options: Any,
) -> Feature:
    """Mine, and then use the result: by a method in Python, and by `flags` on the command line."""
    mining = _mining(source, plain, **options)
    return mining._replace(
        python=lambda: use(seqmine.mine(source, **SHOP | options)),
        command=flags and mining.command and [*mining.command, *flags],
        flow=None,
    )


def _mine_frame() -> object:
    import pandas as pd

    return seqmine.mine(pd.read_parquet("shop.parquet"), **SHOP)


def _flags(options: Mapping[str, Any]) -> list[str]:
    flags = []
    for name, given in options.items():
        flag = f"--{name.replace('_', '-')}"
        for value in given if isinstance(given, list) else [] if given is None else [given]:
            flags += [flag] if value is True else [flag, str(value)]
    return flags
