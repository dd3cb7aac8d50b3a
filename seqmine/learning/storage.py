"""Each stage's output as files in a folder. The store versions them by the code that wrote them."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from seqmine.kernels.arrays import Array, to_large_lists
from seqmine.learning.environments.environment import ActionSpace, Dynamics, Environment
from seqmine.learning.evaluation.comparison import Evaluation
from seqmine.learning.policy import load_policies, save_policies
from seqmine.learning.training.trainer import Checkpoint, Trained
from seqmine.settings.learning import Training

TRAINING = "training.parquet"


def save_environment(environment: Environment, folder: Path) -> None:
    """All but a Gymnasium simulator, which is code."""
    space, dynamics = environment.space, environment.dynamics
    plain = {
        name: getattr(environment, name) for name in ("name", "is_game", "defaults", "baselines", "details")
    }
    names = {"states": space.states, "actions": space.actions, "numbered": space.numbered}
    (folder / "environment.json").write_text(json.dumps([plain, names, environment.notes]))
    arrays: dict[str, Array] = {"starts": space.starts, "entries": space.entries}
    _save_arrays(arrays | (dynamics._asdict() if dynamics else {}), folder / "environment.parquet")


def load_environment(folder: Path) -> Environment:
    plain, names, notes = json.loads((folder / "environment.json").read_text())
    arrays = _load_arrays(folder / "environment.parquet")
    space = ActionSpace(
        tuple(names["states"]),
        tuple(names["actions"]),
        arrays.pop("starts"),
        arrays.pop("entries"),
        names["numbered"],
    )
    return Environment(
        space=space, dynamics=Dynamics(**arrays) if arrays else None, notes=tuple(notes), **plain
    )


def save_trained(trained: Trained, folder: Path) -> None:
    save_policies(trained.policies, folder / TRAINING)
    points = [point for seed in trained.checkpoints for point in seed]
    columns = zip(Checkpoint._fields, zip(*points, strict=True), strict=True)
    _save_arrays({name: np.ravel(column) for name, column in columns}, folder / "checkpoints.parquet")


def load_trained(folder: Path) -> Trained:
    policies = load_policies(folder / TRAINING)
    arrays = _load_arrays(folder / "checkpoints.parquet")
    action_indexes = arrays.pop("action_indexes").reshape(len(arrays["steps"]), -1)
    points = list(map(Checkpoint, *(column.tolist() for column in arrays.values()), action_indexes))
    each = len(points) // len(policies)
    return Trained(
        Training.parse({**policies[0].options, "seed": policies[0].seed, "seeds": len(policies)}),
        tuple(policies),
        tuple(tuple(points[first : first + each]) for first in range(0, len(points), each)),
    )


def save_evaluation(evaluation: Evaluation, folder: Path) -> None:
    (folder / "evaluation.json").write_text(evaluation.model_dump_json(), encoding="utf-8")


def load_evaluation(folder: Path) -> Evaluation:
    return Evaluation.model_validate_json((folder / "evaluation.json").read_bytes())


def _save_arrays(arrays: Mapping[str, Array], path: Path) -> None:
    """One row, with a list for each array."""
    columns = {name: to_large_lists(np.array([0, len(array)]), array) for name, array in arrays.items()}
    pq.write_table(pa.Table.from_arrays(list(columns.values()), list(columns)), path)


def _load_arrays(path: Path) -> dict[str, Array]:
    table = pq.ParquetFile(path).read()
    values = {name: table[name][0].values for name in table.column_names}
    return {name: np.from_dlpack(array).copy() for name, array in values.items()}
