"""What triage concludes about a crash, an exception or a hang."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from collections.abc import Sequence

    from ..rts.threads import Thread


class Verdict(NamedTuple):
    """All text is whole sentences, which nothing parses. Words and labels in them come from `Privacy`."""

    kind: str  # a member of a StrEnum: each family of diagnoses has its own, listed in docs/triage.md
    summary: str  # one sentence
    facts: Sequence[str] = ()  # read from the target
    inferences: Sequence[str] = ()  # likely, but not proved
    next_steps: Sequence[str] = ()
    threads: Sequence[Thread] = ()  # whose stacks to show, the most telling first
    # With `kind`, what identifies the cause: names, and never addresses, thread ids, counts or line numbers.
    signature: Sequence[str] = ()
