"""Where the simulator's customers come from: a published run, a result in memory, or the generated shop."""

from seqmine.api import mine
from seqmine.execution.workers import Workers
from seqmine.generate import generate_table
from seqmine.learning.environments.environment import Environment
from seqmine.learning.retail.fit import fit_customers
from seqmine.learning.retail.model import retail
from seqmine.result import Patterns
from seqmine.settings.learning import Retail
from seqmine.store.published import PublishedRun

_SHOP = {"customers": 5000, "seed": 1}
_SHOP_MINING = {"price": "price", "min_support": "6%", "max_length": 3}


def retail_from_run(run: PublishedRun, settings: Retail, workers: Workers) -> Environment:
    findings = run.table("findings")
    proven = findings["pattern"].filter(findings["proven"]).to_pylist()
    fit = fit_customers(
        run.sequences,
        run.patterns,
        run.sequences.clock.gaps(run.settings),
        settings.journeys,
        settings.period,
        workers,
        proven,
    )
    return retail(fit, settings, f"mining run {run.run_id}")


def retail_from_patterns(
    patterns: Patterns, settings: Retail, workers: Workers, source: str = "mined patterns"
) -> Environment:
    fit = fit_customers(
        patterns.sequences,
        patterns.mined.table,
        patterns.sequences.clock.gaps(patterns.settings),
        settings.journeys,
        settings.period,
        workers,
    )
    return retail(fit, settings, source)


def retail_from_shop(settings: Retail, workers: Workers) -> Environment:
    patterns = mine(generate_table(**_SHOP), config=None, **_SHOP_MINING)
    return retail_from_patterns(patterns, settings, workers, "the generated shop, which is synthetic")
