"""A game of nim in the terminal, against a trained policy."""

import re

from seqmine.cli.output import say
from seqmine.learning.environments.nim import move_name
from seqmine.learning.policy import Policy


def play_nim(policy: Policy, sizes: list[int]) -> None:
    rows = list(sizes)
    say("\nTake any number from one row. Whoever takes the last loses.")
    say("Type the row and how many, such as 1 1. Type pass to go second, or quit.")
    while True:
        _draw(rows)
        try:
            _persons_move(rows, may_pass=rows == sizes)
        except EOFError:
            say("\nThe game was left unfinished.")
            return
        if not any(rows):
            say("You took the last one. The policy wins.")
            return
        moves = {move_name(row + 1, n): (row, n) for row, size in enumerate(rows) for n in range(1, size + 1)}
        move = str(policy.act(rows))
        rows[moves[move][0]] -= moves[move][1]
        say(f"The policy's move: {move}.")
        if not any(rows):
            say("The policy took the last one. You win.")
            return


def _draw(rows: list[int]) -> None:
    say("\n".join(["", *(f"  row {row}: {'| ' * size}({size})" for row, size in enumerate(rows, 1))]))


def _persons_move(rows: list[int], *, may_pass: bool) -> None:
    while True:
        typed = input("Your move: ").strip().lower()
        if typed in ("q", "quit"):
            raise EOFError
        if typed == "pass" and may_pass:
            return
        match = re.fullmatch(r"([0-9]{1,9})[ ,]+([0-9]{1,9})", typed)
        row, taken = map(int, match.groups()) if match else (0, 0)
        if not 1 <= row <= len(rows):
            say(f"Type a row from 1 to {len(rows)}, a space, and how many to take.")
        elif not 1 <= taken <= rows[row - 1]:
            say(f"Row {row} has {rows[row - 1]}, and you must take at least 1.")
        else:
            rows[row - 1] -= taken
            return
