"""The `seqmine` command: its subcommands and exit statuses."""

import atexit
import gc
import inspect
import sys
from collections.abc import Sequence
from functools import partial
from typing import Any, NoReturn

from cyclopts import App, CycloptsError, Parameter
from pydantic import ValidationError

from seqmine.cli.output import note, prepare_streams, print_json
from seqmine.errors import BudgetError, InputError, SeqmineError
from seqmine.settings.base import describe_invalid

_COMMANDS = {
    "run": ("run:run", "Find patterns and what stands out among them, and publish a report."),
    "mine": ("mine:mine", "Print the commonest patterns, and store nothing."),
    "init": ("init:init", "Show how a file will be read, and write seqmine.toml."),
    "explain": ("explain:explain", "Show one pattern's customers, timing and value."),
    "paths": ("paths:paths", "Show what comes directly next, and where customers drop off."),
    "drivers": ("drivers:drivers", "Show what comes before an outcome, and who is at risk."),
    "predict": ("predict:predict", "Say what each customer does next, and who is due."),
    "backtest": ("predict:backtest", "Test the predictions on the latest part of the data."),
    "serve": ("serve:serve", "Run on a schedule, such as every night."),
    "runs": ("history:runs", "List past runs."),
    "rerun": ("run:rerun", "Repeat a run, and say whether its outputs are identical."),
    "diff": ("history:diff", "Show what changed between two runs."),
    "clean": ("history:clean", "Remove old runs and what only they need."),
    "erase": ("erase:erase", "Remove customers from everything that the workspace keeps."),
    "learn": ("learn:learn", "Train and judge a policy, such as whom to send an offer."),
    "concept": ("concept:concept", "Learn a concept's version space from a table."),
    "generate": ("generate:generate", "Write seeded synthetic transactions."),
}
_OBJECTS_BETWEEN_SWEEPS = 100_000
_INTERRUPTED = 130


def _default_in_words(default: object) -> Any:
    """Nothing for an option that is off or empty unless it is given."""
    if default is None or default is False or default in ([], ()):
        return None
    return " ".join(default) if isinstance(default, list) else str(default)


app = App(
    name="seqmine",
    help="Learn what customers do, in what order, and what comes next.\n\n"
    "Start with `seqmine init FILE` and then `seqmine run`. `seqmine COMMAND --help` has examples and options.",
    default_parameter=Parameter(negative_iterable=(), negative_none=(), show_default=_default_in_words),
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
    _prepare_help(arguments)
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


def _prepare_help(arguments: Sequence[str]) -> None:
    """The list of commands shows their summaries, and imports none. A command's own page shows its docstring."""
    if arguments and arguments[0] in _COMMANDS:
        command = app[arguments[0]]
        command.help = inspect.getdoc(command.default_command) or command.help
    match arguments:
        case ["learn", environment, *_]:
            from seqmine.cli.learn import lead_help_with

            lead_help_with(environment)


def _fail(error: SeqmineError, *, as_json: bool) -> NoReturn:
    if as_json:
        print_json(
            {"error": str(error), "exit_status": error.exit_status, "run_id": getattr(error, "run_id", None)}
        )
    note(f"Error: {error}")
    sys.exit(error.exit_status)
