"""The page of a learning run."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from seqmine.learning.registry import foreign_options
from seqmine.learning.report import offers, text
from seqmine.learning.report.charts import learning_charts, picture_of
from seqmine.learning.result import Learned
from seqmine.report.html import render_page, template_of
from seqmine.text.words import number


def learning_page(learned: Learned, summary: text.Summary, manifest: Mapping[str, Any]) -> str:
    """`summary` is that of `learned`."""
    unused = foreign_options(manifest["environment_kind"])
    settings = {name: value for name, value in manifest["settings"].items() if name not in unused}
    return render_page(
        template_of("seqmine.learning.report", "learning.html"),
        summary=summary,
        manifest=manifest,
        started=datetime.fromisoformat(manifest["started"]),
        algorithm=text.ALGORITHMS[summary["algorithm"]],
        headlines=text.headlines(summary),
        figures=_figures(summary),
        charts=learning_charts(learned),
        legend=picture_of(learned)[1],
        is_game=learned.environment.is_game,
        rules=learned.environment.details.get("rules"),
        has_mistakes=bool(learned.evaluation.mistakes),
        comparisons=text.comparison_table(summary),
        seeds=_seed_table(summary, is_game=learned.environment.is_game),
        retail=_retail(summary) if "retail" in summary else None,
        settings={name: value for name, value in settings.items() if value not in (None, [])},
    )


def _figures(summary: text.Summary) -> list[tuple[str, str]]:
    figures = [(text.value_text(summary["mean_value"]["mean"]), "learned value, mean of seeds")]
    if summary["exact"]:
        figures += [
            (text.value_text(summary["optimal_value"]), "optimal value"),
            (f"{text.converged_seeds(summary)} of {len(summary['seeds'])}", "seeds converged"),
        ]
    return [*figures, (number(summary["states"]), "states"), (number(summary["actions"]), "actions")]


def _seed_table(summary: text.Summary, *, is_game: bool) -> text.Table:
    columns = {
        "seed": [
            f"{seed} (saved)" if seed == summary["best_seed"] else str(seed) for seed in summary["seeds"]
        ],
        "value": list(map(text.value_text, summary["policy_values"])),
        "share of the way won": list(map(text.share_text, summary["gain_shares"] or [])),
        "regret": [
            "infinite" if regret is None else text.value_text(regret, 3)
            for regret in summary.get("regrets", [])
        ],
        "winning moves": list(map(number, summary.get("winning_moves", []))),
        "reward an episode while training": [] if is_game else list(map(number, summary["training_rewards"])),
        "steps": list(map(number, summary["steps"])),
        "episodes": list(map(number, summary["episodes"])),
    }
    columns = {header: cells for header, cells in columns.items() if cells}
    return list(columns), [list(row) for row in zip(*columns.values(), strict=True)]


def _retail(summary: text.Summary) -> dict[str, Any]:
    retail = summary["retail"]
    return {
        **retail,
        "headlines": offers.offer_headlines(retail),
        "assumptions": offers.assumption_table(retail),
        "recommended": offers.recommended_table(retail),
        "rejected": offers.rejected_table(retail),
        "states": offers.state_table(retail),
        "checks": offers.check_table(retail),
    }
