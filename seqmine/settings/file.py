"""All options together, and seqmine.toml."""

import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from pydantic import Field

from seqmine.errors import InputError
from seqmine.settings.analysis import Analysis
from seqmine.settings.base import Options
from seqmine.settings.compute import Compute
from seqmine.settings.drivers import Scoring
from seqmine.settings.findings import Finding
from seqmine.settings.mining import Gaps, Mining
from seqmine.settings.prediction import Prediction
from seqmine.settings.reading import Reading
from seqmine.settings.sharing import Sharing
from seqmine.settings.values import Texts, is_join_path
from seqmine.settings.workspace import Workspace

DEFAULT_FILE = Path("seqmine.toml")
_SECTIONS = ("learn",)


class Settings(Sharing, Workspace, Compute, Prediction, Scoring, Finding, Analysis, Gaps, Mining, Reading):
    inputs: Texts = Field([], description="Files, folders or globs to read.")

    @property
    def sources(self) -> list[str]:
        """All that is read, and that no output may replace."""
        return [*self.inputs, *self.join, *([self.items] if self.items else [])]


def load_settings(given: Mapping[str, Any], config: str | Path | None = None) -> Settings:
    """The options given, over those of the settings file, over the defaults."""
    return Settings.overlay(given, _read(Path(config)) if config is not None else {})


def inherit_settings(
    run: Settings, inherited: Collection[str], current: Options, given: Mapping[str, Any]
) -> Settings:
    """The options `given` for this call, over an earlier run's that are `inherited`, over the `current` ones.

    >>> run = Settings(max_gap="30d", min_count=5, threads=8)
    >>> now = inherit_settings(run, ["max_gap", "min_count"], Compute(threads=2), {"top_k": 9})
    >>> now.model_dump(exclude_defaults=True)
    {'top_k': 9, 'max_gap': '30d', 'threads': 2}
    """
    own = {name: value for name, value in Settings.select(current).given().items() if name not in inherited}
    return Settings.overlay(given, own | run.model_dump(include=set(inherited)))


def read_section(config: str | Path | None, name: str) -> dict[str, Any]:
    """One table of the settings file, such as `[learn]`."""
    section = _read_toml(Path(config)).get(name, {}) if config is not None else {}
    if not isinstance(section, dict):
        raise InputError(f"{config}: {name} must be a table, headed [{name}].")
    return section


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read the settings file {path}: {error.strerror}.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}.") from None


def _read(path: Path) -> dict[str, Any]:
    """The file's options. Its paths are relative to its own folder."""
    values = {name: value for name, value in _read_toml(path).items() if name not in _SECTIONS}
    saved = Settings.parse(values, origin=f"{path}: ").given()

    def beside(name: str) -> str:
        return name if "://" in name else str(path.parent / Path(name).expanduser())

    if "inputs" in saved:
        saved["inputs"] = [beside(name) for name in saved["inputs"]]
    if "join" in saved:
        saved["join"] = [beside(name) if is_join_path(name, path.parent) else name for name in saved["join"]]
    return saved | {name: beside(saved[name]) for name in ("items", "workspace", "scores") if name in saved}
