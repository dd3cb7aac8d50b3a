"""Letters arrive at random, and one pair of them rewards a repeated action."""

from itertools import product

import numpy as np

from seqmine.learning.environments.environment import Environment, tabulate, transitions_of

_LETTERS, _ACTIONS = "abc", "xy"
_PRIZE = 5.0


def stimulus(observe: str = "history") -> Environment:
    """An x after an x pays +5 when the letters were c then a, and otherwise -5. All else pays 0.

    With history, the state `c,x,a` is: the letter was c, the action x, and the letter is now a.
    """
    states = list(product(_LETTERS, _ACTIONS, _LETTERS))
    rows = []
    for state, (previous_letter, previous_action, letter) in enumerate(states):
        for code, action in enumerate(_ACTIONS):
            stake = _PRIZE if previous_letter + letter == "ca" else -_PRIZE
            reward = stake if previous_action == action == "x" else 0.0
            rows += [(state, code, states.index((letter, action, new)), reward, 1.0) for new in _LETTERS]
    # Having done nothing yet is as good as having done y.
    start = np.array([previous_action == "y" for _, previous_action, _ in states])
    if observe == "letter":
        names, observations = list(_LETTERS), np.array([_LETTERS.index(state[-1]) for state in states])
    else:
        names, observations = [",".join(state) for state in states], None
    return Environment("stimulus", *tabulate(transitions_of(rows), start, names, _ACTIONS, observations))
