"""Shortening a stack for display: recursion folds, and what is still too long loses its middle."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from array import array

_MAX_PERIOD = 64
_MIN_FOLDED_FRAMES = 4  # hiding fewer saves nothing


class Run(NamedTuple):
    """`period` frames from `start`, which occur `times` times in a row."""

    start: int
    period: int
    times: int

    @property
    def end(self) -> int:
        return self.start + self.period * self.times


def fold(keys: array[int], limit: int | None = None, max_period: int = _MAX_PERIOD) -> list[Run]:
    """Runs that cover the stack from its top, as far as `limit` shown frames reach."""
    runs: list[Run] = []
    room = len(keys) if limit is None else limit
    start = 0
    while start < len(keys) and room > 0:
        runs.append(_run_at(keys, start, min(max_period, room)))
        start, room = runs[-1].end, room - runs[-1].period
    return runs


def fold_both_ends(keys: array[int], limit: int) -> list[Run]:
    """As `fold`, but when not everything fits, a third of the frames shown are the outermost ones."""
    runs = fold(keys, limit)
    if not runs or runs[-1].end == len(keys):
        return runs
    runs = fold(keys, limit - limit // 3)
    rest = keys[runs[-1].end :]
    rest.reverse()
    return runs + [run._replace(start=len(keys) - run.end) for run in reversed(fold(rest, limit // 3))]


def _run_at(keys: array[int], start: int, max_period: int) -> Run:
    best = Run(start, 1, 1)
    for period in range(1, min(max_period, (len(keys) - start) // 2) + 1):
        if keys[start + period] == keys[start] and (
            best.times == 1 or period % best.period or best.end - start < period
        ):
            run = Run(start, period, 1 + _matching(keys, start, start + period) // period)
            if (run.times - 1) * period >= _MIN_FOLDED_FRAMES and run.end > best.end:
                best = run
    return best


def _matching(keys: array[int], first: int, second: int) -> int:
    """How many keys agree from two positions. Whole slices are compared, in steps that double and halve."""
    length, step = 0, 1
    while step:
        ahead = keys[second + length : second + length + step]
        if len(ahead) == step and ahead == keys[first + length : first + length + step]:
            length, step = length + step, min(2 * step, 1 << 15)
        else:
            step //= 2
    return length
