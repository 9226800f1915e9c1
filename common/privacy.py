"""What a report that may reach a public log shows of a word or of a thread's label.

Each is judged as a value, before any sentence is made of it.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from collections.abc import Callable

HIDDEN_WORD = "<a word of text>"
HIDDEN_PART = "<hidden>"

# `ghc threads` hides nothing, so these are compiled on first use.
_CHARACTER = rb"(?:[\t\n\r -~]|[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2})"
# An overrun writes a word from its first byte on, and may stop inside it.
_TEXT = (
    rb"(?s)%b{3,}(?:\0|\Z)|%b{2}\0.*[^\0]|[0-9A-Za-z]{4}|.{0,3}[ -~]{5}"
    rb"|[\x80-\xbf]{0,2}%b{2,}[\xc2-\xef]?.?\Z|(?:[ -~]\0){4}" % (_CHARACTER, _CHARACTER, _CHARACTER)
)
# The lowest byte may have had a tag or an offset added.
_PADDING = rb"(?s).?(.)\1{2,}\0*|(.)\2{6}."

# A name that a programmer would write, qualified or with a small number: `Main.reaper`, `db-worker-12`.
_WORD = r"[^\W\d_]{1,24}"
_NAME = rf"(?:[A-Z][A-Za-z]*\.)*{_WORD}(?:[-_:]{_WORD})*"
_PLAIN = rf"[(\[]?(?:{_NAME}(?:[-_:#]?\d\d?)?|#?\d\d?|[-:/|]+)[')\]]*[:,;.]?"
_PREFIX = rf"(?![a-fA-F]+\W){_WORD}[-_:#=]"
_RANDOM_CASE = r"(?:[a-z][A-Z]+[a-z]?){3}"


def reads_as_text(word: int) -> bool:
    """Whether a word may be a piece of a string, in either byte order. Padding, such as AAAAAAAA, is not."""
    little = (word % (1 << 64)).to_bytes(8, "little")
    return any(re.match(_TEXT, data) and not re.fullmatch(_PADDING, data) for data in (little, little[::-1]))


def public_label(label: str) -> str:
    """A thread's label without what may identify someone: addresses, paths, long numbers, tokens."""
    parts: list[str] = []
    for part in label.split():
        if not re.fullmatch(_PLAIN, part) or re.search(_RANDOM_CASE, part):
            prefix = None if "@" in part else re.match(_PREFIX, part)
            part = (prefix[0] if prefix else "") + HIDDEN_PART
        if part != HIDDEN_PART or parts[-1:] != [part]:
            parts.append(part)
    return " ".join(parts)


class Privacy(NamedTuple):
    values: bool = False  # the user has asked for the contents of memory
    is_address: Callable[[int], bool] = lambda word: False

    def hides(self, *words: int) -> bool:
        return not self.values and any(reads_as_text(word) and not self.is_address(word) for word in words)

    def word(self, word: int, *sources: int) -> str:
        """In hexadecimal, unless it or a word that it was computed from reads as text."""
        return HIDDEN_WORD if self.hides(word, *sources) else hex(word)

    def label(self, label: str | None) -> str | None:
        return label if self.values or not label else public_label(label)
