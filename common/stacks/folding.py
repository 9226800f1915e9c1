"""Shortening a stack for display: recursion folds, a short view folds plumbing too, and what is still too
long loses its middle.
"""

from __future__ import annotations

from enum import IntEnum, auto
from itertools import accumulate, groupby
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from array import array
    from collections.abc import Callable

_MAX_PERIOD = 64
_MIN_FOLDED_FRAMES = 4  # hiding fewer saves nothing
_MIN_PLUMBING = 3
_SEARCHED_FRAMES = 150  # for the user's code, with recursion counted once


class Run(NamedTuple):
    """`period` frames from `start`, which occur `times` times in a row."""

    start: int
    period: int
    times: int

    @property
    def end(self) -> int:
        return self.start + self.period * self.times


class FrameRole(IntEnum):
    """What a frame is to a reader who looks for their own code, from the least telling to the most."""

    PLUMBING = auto()  # mask, catch, keepAlive#, and the runtime's other frames
    HANDLER = auto()  # a catch frame with a handler of the user's
    LIBRARY = auto()  # GHC's own libraries, and code with no name
    PACKAGE = auto()  # a named function of another package, which may yet be the user's
    LANDMARK = auto()  # a transaction, an annotation, the start of the thread
    USER = auto()
    USER_LINE = auto()  # with a source line


USERS = (FrameRole.USER, FrameRole.USER_LINE)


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


def fold_plumbing(
    keys: array[int], role_at: Callable[[int], FrameRole], limit: int, *, both_ends: bool, keep_first: bool
) -> list[Run]:
    """At most `limit` frames that tell most, the user's innermost among them."""
    runs = (fold_both_ends if both_ends else fold)(keys, _SEARCHED_FRAMES + limit)
    roles = [max(map(role_at, range(run.start, run.start + run.period))) for run in runs]
    users = [at for at, role in enumerate(roles) if role in USERS]
    own = (
        next((at for at, role in enumerate(roles) if role is FrameRole.HANDLER), None)
        if not users
        else users[0]
    )
    # The most telling role that is folded. Beside source lines, a package without them is someone else's.
    if FrameRole.USER_LINE in roles:
        folded = FrameRole.PACKAGE
    else:
        folded = FrameRole.LIBRARY if own is not None or FrameRole.PACKAGE in roles else FrameRole.HANDLER

    def fitting(rows: list[int], room: int) -> list[int]:
        return [at for at, used in zip(rows, accumulate(runs[at].period for at in rows)) if used <= room]

    # Folding goes only as far as it brings more of the user's frames into sight.
    ways = ((folded, _MIN_PLUMBING), (folded, 2), (folded, 1), (FrameRole.PACKAGE, 1))
    choices = [_telling(roles, *way, own=own, keep_first=keep_first) for way in ways]
    kept = max(
        choices[: 3 if own in fitting(choices[2], limit) else 4],
        key=lambda rows: len({*users, own} & {*fitting(rows, limit)}),
    )
    shown = fitting(kept, limit)
    if shown != kept:
        outer = fitting(kept[::-1], limit // 3 * both_ends)
        room = limit - sum(runs[at].period for at in outer)
        shown = fitting(kept, room)
        if own is not None and own not in shown and (limit > 1 or not keep_first):
            shown = [*fitting(kept, room - runs[own].period), own]
        shown = sorted({*shown, *outer, *kept[:keep_first]})
    # A recursion of more frames than there is room for is not shown as one.
    return [runs[at] if runs[at].period <= limit else Run(runs[at].start, limit, 1) for at in shown]


def _telling(
    roles: list[FrameRole], folded: FrameRole, shortest: int, *, own: int | None, keep_first: bool
) -> list[int]:
    """Of a stretch of folded frames, the innermost function stays, and the one that the user has called."""
    kept: list[int] = []
    for is_folded, group in groupby(range(len(roles)), lambda at: roles[at] <= folded and at != own):
        stretch = list(group)
        if is_folded:
            code = [at for at in stretch if roles[at] >= FrameRole.LIBRARY]
            is_called = stretch[-1] + 1 < len(roles) and roles[stretch[-1] + 1] in (*USERS, FrameRole.PACKAGE)
            staying = {*code[-1:]} if is_called else set()
            if stretch[0] == 0:
                staying |= {*stretch[:keep_first], *code[:1]}
            gaps = (list(gap) for stays, gap in groupby(stretch, staying.__contains__) if not stays)
            stretch = sorted(staying.union(*(gap for gap in gaps if len(gap) < shortest)))
        kept += stretch
    return kept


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
