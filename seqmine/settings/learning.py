"""How a policy is trained and judged: the `[learn]` table of seqmine.toml."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field

from seqmine.settings.base import Options
from seqmine.settings.compute import Compute
from seqmine.settings.file import load_settings, read_section
from seqmine.settings.values import DurationText, ShareText, Text, Texts
from seqmine.settings.workspace import Workspace


def _join_rows(value: object) -> str:
    text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    sizes = text.replace(",", " ").split()
    if not sizes or not all(re.fullmatch("[1-9][0-9]{0,8}", size) for size in sizes):
        raise ValueError(f"{text!r} should be whole numbers above 0, such as 1,3,5,7")
    return ",".join(sizes)


def _from_percent(value: object) -> object:
    match = re.fullmatch(r"\s*([0-9]+\.?[0-9]*)\s*%\s*", value) if isinstance(value, str) else None
    return float(match[1]) / 100 if match else value


def _from_exponent(value: object) -> object:
    return (
        float(value)
        if isinstance(value, str) and re.fullmatch(r"[0-9]+\.?[0-9]*e[0-9]{1,2}", value)
        else value
    )


Budget = Annotated[int, Field(ge=1, le=10**12), BeforeValidator(_from_exponent)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Probability = Annotated[float, Field(ge=0, le=1, allow_inf_nan=False)]
Visits = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Simulation(Options):
    rows: Annotated[Text, BeforeValidator(_join_rows)] = Field(
        "1,3,5,7", description="nim: the size of each row, such as 3,4,5."
    )
    observe: Literal["history", "letter"] = Field(
        "history", description="stimulus: see the previous letter and action too, or the letter alone."
    )
    gymnasium_options: Texts = Field([], description="Gymnasium: keywords, such as is_slippery=false.")

    @property
    def row_sizes(self) -> list[int]:
        return [int(size) for size in self.rows.split(",")]


class Retail(Options):
    journeys: int = Field(6, ge=1, le=30, description="How many proven journeys and follow-ups to follow.")
    period: DurationText | None = Field(
        None, description="Time between decisions, such as 7d. Default: from the usual gap between baskets."
    )
    lift: Annotated[Amount, BeforeValidator(_from_percent)] | None = Field(
        None, description="Assumed: how much likelier an offer makes the step: 20% or 0.2."
    )
    offer_cost: Amount | None = Field(None, description="Assumed: what making one offer costs.")
    margin: ShareText | None = Field(None, description="Assumed: the share of spend that is profit.")
    control: ShareText = Field(
        "50%", description="The share of the audience that an experiment leaves without offers."
    )


class RetailSource(Retail):
    run: Text | None = Field(None, description="The mining run to fit. Default: the latest, if any.")
    audience: Text | None = Field(
        None,
        description="Write who should get which offer now: .csv, .parquet or .jsonl. It names customers.",
    )


class EnvironmentSettings(Retail, Simulation):
    """What the stage `simulate` reads."""


class Budgets(Options):
    alternatives: ClassVar[tuple[str, ...]] = ("steps", "episodes")

    steps: Budget | None = Field(
        None, description="Steps for each seed; the last episode is finished. Default: by the table's size."
    )
    episodes: Budget | None = Field(None, description="Episodes for each seed.")
    until_converged: bool | None = Field(
        None,
        description="Train a seed that falls short for up to ten times as long. Default: if no budget is given.",
    )


class Exploration(Options):
    alternatives: ClassVar[tuple[str, ...]] = ("epsilon", "random_every", "noise")

    epsilon: Probability | None = Field(None, description="Explore: the chance of a random action.")
    random_every: Budget | None = Field(None, description="Explore: a random action every m-th turn.")
    noise: Amount | None = Field(
        None, description="Explore: the standard deviation of noise added to values when choosing."
    )
    exploration_decay: Visits | None = Field(
        None, description="Visits to a state by which --epsilon or --noise has halved there."
    )
    min_exploration: Amount | None = Field(None, description="Where the decay of exploration stops.")


class Beginning(Options):
    alternatives: ClassVar[tuple[str, ...]] = ("initial_q", "resume")

    initial_q: Text | None = Field(
        None, description="zero (the default), random, or a table with state, action and value."
    )
    resume: Text | None = Field(None, description="A training.parquet to train further.")

    @property
    def initial_q_file(self) -> str | None:
        return None if self.initial_q in ("zero", "random") else self.initial_q


class TrainingSettings(Exploration, Budgets):
    algorithm: Literal["q-learning", "sarsa", "state-values"] = Field(
        "q-learning", description="The learner. state-values learns a game from final results alone."
    )
    discount: Probability | None = Field(
        None,
        description="What a reward is worth one step later. Default: 0.99, and 1 in a game and in retail.",
    )
    learning_rate: Annotated[Probability, Field(gt=0)] | None = Field(
        None, description="The share of each error that is corrected. Default: from 1, decaying."
    )
    learning_rate_decay: Visits | None = Field(
        None, description="Updates of a value by which its learning rate has halved."
    )
    min_learning_rate: Probability | None = Field(None, description="Where the learning rate's decay stops.")
    time_limit: int | None = Field(
        None, ge=1, le=10**7, description="Steps after which an episode is cut off, which is not an ending."
    )
    random_starts: bool | None = Field(
        None, description="Begin training episodes in any state. Default: for tables, logs and retail."
    )
    seeds: int = Field(5, ge=1, le=1000, description="How many learners to train.")
    seed: int = Field(0, ge=0, le=2**31, description="The first seed.")


class Training(TrainingSettings, Beginning):
    """With the files to begin from, whose contents are in a stage's key and whose names are not."""


class Judging(Options):
    rollouts: int = Field(1000, ge=2, le=10**6, description="Episodes that each frozen policy plays.")


class Publishing(Workspace):
    name: Text = Field("learn-ENV", description="Name of the report: runs go to reports/NAME.")


class Learning(Publishing, Compute, Judging, Training, RetailSource, Simulation):
    """Every option of `seqmine learn`."""

    environment: Text | None = Field(
        None, description="stimulus, nim, retail, a Gymnasium id, or a file of transitions."
    )


class ConceptLearning(Options):
    target: Text | None = Field(None, description="Column that says whether a row is an example of it.")
    positive: Text | None = Field(None, description="The target's value for yes. Default: yes, true or 1.")
    ignore: Texts = Field([], description="Columns that are not attributes, such as an id.")
    max_general: int = Field(
        10_000, ge=1, le=10**7, description="Stop when the general boundary has more hypotheses than this."
    )
    trace: bool = Field(False, description="Give both boundaries after each example.")


def load_learning(given: Mapping[str, Any], config: str | Path | None = None) -> Learning:
    """The options given, over the settings file's `[learn]` table, over its workspace and compute options."""
    if config is None:
        return Learning.parse(given)
    saved = Learning.parse(read_section(config, "learn"), origin=f"{config}, [learn]: ").given()
    for name in {"environment", "initial_q", "resume", "workspace", "audience"} & saved.keys():
        beside = Path(config).parent / Path(saved[name]).expanduser()
        if name in ("workspace", "audience") or beside.is_file():
            saved[name] = str(beside)
    shared = load_settings({}, config).model_dump(include={"workspace", *Compute.model_fields})
    return Learning.overlay(given, shared | saved)
