"""The `seqmine` command: its subcommands and exit statuses."""

import atexit
import gc
import sys
from collections.abc import Sequence
from functools import partial
from typing import NoReturn

from cyclopts import App, CycloptsError, Parameter
from pydantic import ValidationError

from seqmine.cli.output import note, prepare_streams, print_json
from seqmine.errors import BudgetError, InputError, SeqmineError
from seqmine.settings.base import describe_invalid

_COMMANDS = {
    "run": ("run:run", "Mine with cached stages through Prefect, and publish a report."),
    "mine": ("mine:mine", "Mine for a quick look: no Prefect, no workspace."),
    "init": ("init:init", "Show how a file will be read, and write seqmine.toml."),
    "explain": ("explain:explain", "Show one pattern's customers, timing and value."),
    "paths": ("paths:paths", "Show what comes directly next, and where customers drop off."),
    "drivers": ("drivers:drivers", "Show what comes before an outcome, and who is at risk."),
    "predict": ("predict:predict", "Say what each customer does next."),
    "backtest": ("predict:backtest", "Measure the predictions on held-out baskets."),
    "serve": ("serve:serve", "Mine on a schedule."),
    "runs": ("history:runs", "List past runs."),
    "rerun": ("run:rerun", "Repeat a run, and say whether its outputs are identical."),
    "diff": ("history:diff", "Compare two runs."),
    "clean": ("history:clean", "Remove old runs and what only they need."),
    "erase": ("erase:erase", "Remove customers from everything that the workspace keeps."),
    "learn": ("learn:learn", "Train and judge a policy through Prefect."),
    "concept": ("concept:concept", "Learn a concept's version space from a table."),
    "generate": ("generate:generate", "Write seeded synthetic transactions."),
}
_OBJECTS_BETWEEN_SWEEPS = 100_000
_INTERRUPTED = 130

app = App(
    name="seqmine",
    help="Learn what customers do, in what order, and what comes next.",
    default_parameter=Parameter(negative_iterable=(), negative_none=()),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
for _rank, (_name, (_target, _summary)) in enumerate(_COMMANDS.items()):
    app.command(f"seqmine.cli.{_target}", name=_name, help=_summary, sort_key=_rank)


def main(arguments: Sequence[str] | None = None) -> None:
    # Imports make many lasting objects. Sweeping them as they come, and again at exit, is wasted time.
    gc.set_threshold(_OBJECTS_BETWEEN_SWEEPS)
    atexit.register(gc.freeze)
    prepare_streams()
    arguments = sys.argv[1:] if arguments is None else arguments
    fail = partial(_fail, as_json="--json" in arguments)
    match arguments:
        case ["learn", environment, *_]:
            from seqmine.cli.learn import lead_help_with

            lead_help_with(environment)
    try:
        app(arguments, exit_on_error=False, print_error=False)
    except CycloptsError as error:
        cause = error.__cause__
        fail(InputError(describe_invalid(cause) if isinstance(cause, ValidationError) else str(error)))
    except SeqmineError as error:
        fail(error)
    except MemoryError:
        fail(BudgetError("The machine ran out of memory. Raise the threshold, or set --memory-limit."))
    except BrokenPipeError:
        sys.exit(0)
    except OSError as error:
        fail(SeqmineError(str(error)))
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)


def _fail(error: SeqmineError, *, as_json: bool) -> NoReturn:
    if as_json:
        print_json(
            {"error": str(error), "exit_status": error.exit_status, "run_id": getattr(error, "run_id", None)}
        )
    note(f"Error: {error}")
    sys.exit(error.exit_status)
