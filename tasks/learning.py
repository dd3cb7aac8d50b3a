"""The stages of the learning flow."""

import json
import logging
import shutil
from pathlib import Path
from typing import Any

from prefect.artifacts import create_markdown_artifact

from seqmine.execution.workers import Workers
from seqmine.export import write_table
from seqmine.learning import storage
from seqmine.learning.environments.environment import Environment
from seqmine.learning.evaluation import comparison
from seqmine.learning.registry import environment_of, kind_of, list_audience, mining_run
from seqmine.learning.report.offers import offer_headlines
from seqmine.learning.report.page import learning_page
from seqmine.learning.report.text import headlines
from seqmine.learning.result import SUMMARY, Learned, read_summary
from seqmine.learning.training.initial_values import train_as_asked
from seqmine.learning.training.trainer import Trained
from seqmine.settings import Options
from seqmine.settings.learning import (
    Beginning,
    EnvironmentSettings,
    Judging,
    Learning,
    Training,
    TrainingSettings,
)
from seqmine.store.files import hash_file
from seqmine.store.manifest import public_path
from seqmine.store.published import PublishedRun
from seqmine.store.publishing import publish
from seqmine.store.run import Run
from seqmine.tasks.stage import Output, Work, retrying_task, stage
from seqmine.text.words import markdown_text, plural

log = logging.getLogger("seqmine")

_FILE_OPTIONS = ("environment", "initial_q", "resume", "run", "audience")
"""They may name a file, whose path a shared manifest must not show."""


class EnvironmentSource:
    """What an environment is made from, apart from its options and our own code."""

    def __init__(self, run: Run[Learning]) -> None:
        self.name, self.mined = run.settings.environment or "", None
        self.settings = EnvironmentSettings.select(run.settings)
        self.key = [self.name]
        # A rerun needs the same files and mining run, which the shared manifest doesn't locate.
        located = run.record.private_settings
        for option in ("environment", "initial_q", "resume"):
            if (path := Path(getattr(run.settings, option) or "").expanduser()).is_file():
                located[option] = str(path.resolve())
        match kind_of(self.name):
            case "table":
                self.key = [Path(self.name).name, _hash(self.name)]
            case "retail" if mined := mining_run(run.settings):
                run.borrow("sequences", str(mined.key_of("sequences")))
                located["run"] = mined.run_id
                self.mined, self.key = mined, [self.name, mined.run_id]
            case "gymnasium" if not _is_gymnasiums_own(self.name):
                self.key.append(run.record.run_id)  # Its code may have been edited, so nothing is reused.

    def playable(self, simulated: Output[Environment], workers: Workers) -> Environment:
        """A stored environment without a table lacks its simulator, so it is made again."""
        environment = simulated.value
        is_whole = environment.dynamics is not None or environment.simulator is not None
        return environment if is_whole else environment_of(self.name, self.settings, workers)


class InitialValues:
    """What training begins from. A file is keyed by its content."""

    def __init__(self, settings: Learning) -> None:
        self.options = Beginning.select(settings).given()
        self.key = [_hash(settings.initial_q_file) if settings.initial_q_file else settings.initial_q]
        if settings.resume:
            # An option that is left out keeps its saved value, so it matters which were given.
            self.key = [_hash(settings.resume), *sorted(TrainingSettings.select(settings).given())]


@stage("simulate", reads=EnvironmentSettings, load=storage.load_environment)
def simulate(work: Work[EnvironmentSettings], source: EnvironmentSource) -> Environment:
    """The environment as a table of states, actions and outcomes."""
    environment = environment_of(source.name, work.settings, work.workers, source.mined)
    storage.save_environment(environment, work.folder)
    work.summary.update(states=len(environment.space.states), actions=len(environment.space.actions))
    return environment


@stage("train", reads=TrainingSettings, load=storage.load_trained)
def train(
    work: Work[TrainingSettings],
    source: EnvironmentSource,
    simulated: Output[Environment],
    initial: InitialValues,
) -> Trained:
    """A policy for each seed, learned from samples."""
    settings = Training.parse(work.settings.given() | initial.options)
    trained = train_as_asked(source.playable(simulated, work.workers), settings, work.workers.resources)
    storage.save_trained(trained, work.folder)
    work.summary.update(
        seeds=len(trained.policies), steps=sum(seed[-1].steps for seed in trained.checkpoints)
    )
    return trained


@stage("evaluate", reads=Judging, load=storage.load_evaluation)
def evaluate(
    work: Work[Judging], source: EnvironmentSource, simulated: Output[Environment], trained: Output[Trained]
) -> comparison.Evaluation:
    """The policies' exact values, and rollouts beside the baselines."""
    environment = source.playable(simulated, work.workers)
    judged = comparison.evaluate(environment, trained.value, work.settings.rollouts, work.workers.resources)
    storage.save_evaluation(judged, work.folder)
    work.summary.update(rollouts=judged.rollouts)
    return judged


@stage("report", reads=Options, load=Path)
def write_report(work: Work[Options], *results: Output[Any]) -> None:
    """The policies and the summary. The page differs for every run, so publishing writes it."""
    learned = Learned(*(result.value for result in results))
    learned.save(work.folder / storage.TRAINING)
    learned.policy.save(work.folder / "policy.parquet")
    table = learned.policy.to_arrow()
    write_table(
        table.filter(table["chosen"]).select(["state", "action", "value"]), work.folder / "policy.csv"
    )
    (work.folder / SUMMARY).write_text(json.dumps(learned.summary(), indent=2) + "\n")


@retrying_task
def write_audience(settings: Learning, source: EnvironmentSource, simulated: Output[Environment]) -> None:
    """Who should get which offer now."""
    rows = list_audience(simulated.value, source.mined, settings)
    log.info(f"Wrote {plural(rows, 'row')} to {settings.audience}. It names customers, so keep it private.")


@retrying_task
def publish_report(run: Run[Learning], report: Output[Path], *results: Output[Any]) -> PublishedRun:
    """Publish the report, and show its summary as an artifact."""
    learned, summary = Learned(*(result.value for result in results)), read_summary(report.folder)
    said = headlines(summary) + (offer_headlines(summary["retail"]) if "retail" in summary else [])

    def write(folder: Path, manifest: dict[str, Any]) -> None:
        settings, workspace = manifest["settings"], Path(run.settings.workspace).expanduser()
        settings |= summary["training"]
        for option in _FILE_OPTIONS:
            if settings[option] and Path(settings[option]).expanduser().exists():
                settings[option] = public_path(settings[option], workspace)
        for name in report.files:
            shutil.copyfile(report.folder / name, folder / name)
        (folder / "index.html").write_text(learning_page(learned, summary, manifest), encoding="utf-8")

    create_markdown_artifact("\n\n".join(map(markdown_text, said)), key="seqmine-learning")
    facts = {name: summary[name] for name in ("environment", "algorithm", "optimal_value", "policy_values")}
    facts |= {"environment_kind": kind_of(run.settings.environment), "result": said[1]}
    return publish(run, facts, write)


def _is_gymnasiums_own(name: str) -> bool:
    import gymnasium

    spec = gymnasium.registry.get(name)
    return spec is not None and str(spec.entry_point).startswith("gymnasium.")


def _hash(path: str) -> str:
    return hash_file(Path(path).expanduser())
