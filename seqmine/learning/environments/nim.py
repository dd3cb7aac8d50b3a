"""Nim: take any number from one row. Whoever takes the last loses."""

import math
from collections.abc import Sequence

import numpy as np

from seqmine.errors import BudgetError, InputError
from seqmine.learning.environments.environment import Environment, Transitions, tabulate

MAX_MOVES = 2_000_000
_RULES = "Two players in turn take any number from one row. Whoever takes the last one loses."


def nim(rows: Sequence[int] = (1, 3, 5, 7)) -> Environment:
    """Every position up to `rows` is a start. The state `1,0,5,2` lists the rows; the action is a move."""
    if not rows or min(rows) < 1:
        raise InputError("--rows needs at least one row, and at least 1 in each: 1,3,5,7, say.")
    shape = [size + 1 for size in rows]
    if math.prod(shape) * sum(rows) // 2 > MAX_MOVES:
        raise BudgetError(f"These rows have over {MAX_MOVES:,} moves in all. Give fewer or shorter --rows.")
    # Position 0 is the empty board, so a state is its position less one, and the empty board is END.
    positions = np.indices(shape).reshape(len(rows), -1).T[1:]
    moves = [(row, taken) for row, size in enumerate(rows) for taken in range(1, size + 1)]
    move_rows, move_sizes = np.array(moves).T
    states, actions = np.nonzero(positions[:, move_rows] >= move_sizes)
    strides = np.array([math.prod(shape[row + 1 :]) for row in range(len(rows))])
    next_states = states - (move_sizes * strides[move_rows])[actions]
    rewards = np.where(next_states < 0, -1.0, 0.0)
    space, dynamics = tabulate(
        Transitions(states, actions, next_states, rewards, np.ones(len(states))),
        np.ones(len(positions)),
        [",".join(map(str, position)) for position in positions.tolist()],
        [move_name(row + 1, taken) for row, taken in moves],
    )
    defaults = {"discount": 1.0, "time_limit": sum(rows)}
    return Environment(
        "nim", space, dynamics, is_game=True, defaults=defaults, details={"rows": list(rows), "rules": _RULES}
    )


def move_name(row: int, taken: int) -> str:
    """Rows count from 1."""
    return f"take {taken} from row {row}"
