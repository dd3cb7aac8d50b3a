"""Repeating a run: the settings to use, and whether the results came out the same."""

from dataclasses import dataclass

from seqmine.errors import InputError, did_you_mean
from seqmine.settings import Compute, Settings, inherit_settings
from seqmine.settings.learning import Learning
from seqmine.settings.workspace import Repeating
from seqmine.store.erasing.ids import ERASED, Erased
from seqmine.store.history import read_record
from seqmine.store.published import PublishedRun


def first_stage(original: PublishedRun, asked: Repeating) -> str:
    stages = [stage["name"] for stage in original.manifest["stages"]]
    stage = asked.from_stage or ("sequences" if original.manifest["kind"] == "mining" else stages[0])
    if stage not in stages:
        raise InputError(
            f"Run {original.run_id} has no stage {stage!r}.{did_you_mean(stage, stages)} "
            f"Its stages are {', '.join(stages)}."
        )
    return str(stage)


def repeat_settings(original: PublishedRun, asked: Repeating) -> Settings | Learning:
    """The original's, but with the threads and memory of here and now."""
    record = read_record(original.store, original.run_id)
    private = record.private_settings if record else {}
    if asked.from_stage == "ingest" and ERASED in (private.get("where") or ""):
        raise InputError(
            f"The --where of run {original.run_id} named an erased id, so its files cannot be read as they were. "
            "Leave out --from ingest to use its stored rows."
        )
    if original.manifest["kind"] == "mining":
        inherited = Settings.model_fields.keys() - Compute.model_fields.keys()
        return inherit_settings(original.settings, inherited, Compute.select(asked), private)
    here = Compute.select(asked).model_dump() | {"workspace": original.store.workspace, "audience": None}
    # A resumed run takes its seeds from the file that it resumes.
    seeds = dict.fromkeys(["seed", "seeds"]) if original.manifest["settings"]["resume"] else {}
    return Learning.parse(original.manifest["settings"] | private | here | seeds)


@dataclass(frozen=True)
class Repeat:
    original: PublishedRun
    repeated: PublishedRun

    @property
    def outputs(self) -> dict[str, bool]:
        """Whether each result is identical. The page and the workbook name their run, and are left out."""
        names = _results(self.original).keys() | _results(self.repeated).keys()
        return {name: self._is_identical(name) for name in sorted(names)}

    @property
    def identical(self) -> bool:
        return all(self.outputs.values())

    @property
    def changed_versions(self) -> dict[str, tuple[str, str]]:
        """Then and now, for the code and each library that differs."""
        then, now = self.original.manifest["versions"], self.repeated.manifest["versions"]
        return {name: (then[name], now[name]) for name in then if name in now and then[name] != now[name]}

    @property
    def erased_since(self) -> int:
        """How many customers were erased after the original began. The rerun lacks their rows."""
        return Erased.load(self.original.store).count_since(self.original.started)

    def _is_identical(self, name: str) -> bool:
        """The same bytes, or the same rows: Parquet also records which version of its library wrote it."""
        runs = self.original, self.repeated
        if len({_results(run).get(name) for run in runs}) == 1:
            return True
        stem = name.removesuffix(".parquet")
        if stem == name or not all(run.is_intact(name) for run in runs):
            return False
        return bool(self.original.table(stem).equals(self.repeated.table(stem)))


def _results(run: PublishedRun) -> dict[str, str]:
    """The hash of each reproducible result. Of a learning run, those are all its files but the page."""
    if run.manifest["kind"] == "mining":
        return dict(run.manifest["results"])
    return {name: digest for name, digest in run.manifest["outputs"].items() if name != "index.html"}
