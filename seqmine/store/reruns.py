"""Repeating a run: the settings to use, and whether the results came out the same."""

from dataclasses import dataclass

from seqmine.errors import InputError, did_you_mean
from seqmine.settings import Compute, Settings, inherit_settings
from seqmine.settings.workspace import Repeating
from seqmine.store.history import read_record
from seqmine.store.published import PublishedRun


def repeat_settings(original: PublishedRun, asked: Repeating) -> Settings:
    """The original's, but with the threads and memory of here and now."""
    inherited = Settings.model_fields.keys() - Compute.model_fields.keys()
    stages = [stage["name"] for stage in original.manifest["stages"]]
    if asked.from_stage not in stages:
        raise InputError(
            f"Run {original.run_id} has no stage {asked.from_stage!r}."
            f"{did_you_mean(asked.from_stage, stages)} Its stages are {', '.join(stages)}."
        )
    record = read_record(original.store, original.run_id)
    private = record.private_settings if record else {}
    return inherit_settings(original.settings, inherited, Compute.select(asked), private)


@dataclass(frozen=True)
class Repeat:
    original: PublishedRun
    repeated: PublishedRun

    @property
    def outputs(self) -> dict[str, bool]:
        """Whether each result is identical. The page and the workbook name their run, and are left out."""
        names = self.original.manifest["results"].keys() | self.repeated.manifest["results"].keys()
        return {name: self._is_identical(name) for name in sorted(names)}

    @property
    def identical(self) -> bool:
        return all(self.outputs.values())

    @property
    def changed_versions(self) -> dict[str, tuple[str, str]]:
        """Then and now, for the code and each library that differs."""
        then, now = self.original.manifest["versions"], self.repeated.manifest["versions"]
        return {name: (then[name], now[name]) for name in then if name in now and then[name] != now[name]}

    def _is_identical(self, name: str) -> bool:
        """The same bytes, or the same rows: Parquet also records which version of its library wrote it."""
        runs = self.original, self.repeated
        if len({run.manifest["results"].get(name) for run in runs}) == 1:
            return True
        stem = name.removesuffix(".parquet")
        if stem == name or not all(run.is_intact(name) for run in runs):
            return False
        return bool(self.original.table(stem).equals(self.repeated.table(stem)))
