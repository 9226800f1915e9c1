"""Searches of the constants and static closures of a program's Haskell code."""

from __future__ import annotations

import re
from functools import cached_property
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Iterator

    from ..discovery.runtime import Runtime
    from ..target.image import Image

_NEAR = 4 << 20  # One module's static closures lie together.
_BEFORE = 4096
_SUBMODULE = rb"[A-Z][\w']*\."
_UNIT = rb"[\w.+-]+\Z"


class StaticData:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    @cached_property
    def _images(self) -> list[Image]:
        every = self._runtime.images.all
        return [i for n, i in enumerate(every) if not n or i is self._runtime.image or "libHS" in i.path]

    def _read(self, writable: bool) -> list[tuple[int, bytes]]:
        found = []
        for image in self._images:
            segments = [each for each in image.segments if ("w" in each.permissions) == writable]
            # Constants follow the code, in its segment unless there is one of their own.
            if not writable and segments and "x" not in segments[-1].permissions:
                segments = segments[-1:]
            for start, end, _ in segments:
                found += _joined(list(self._runtime.memory.pieces(start, end)))
        return found

    @cached_property
    def _constants(self) -> list[tuple[int, bytes]]:
        return self._read(writable=False)

    @cached_property
    def _closures(self) -> list[tuple[int, bytes]]:
        return self._read(writable=True)

    def find_constant(self, text: bytes) -> Iterator[int]:
        for base, data in self._constants:
            yield from (base + at for at in _occurrences(data, text, 0, len(data)))

    def constants_up_to(self, start: str) -> Iterator[list[str]]:
        """Each string that starts so, and some of those before it, the nearest first."""
        needle = b"\0" + start.encode()
        for _, data in self._constants:
            for at in _occurrences(data, needle, 0, len(data)):
                strings = data[max(at - _BEFORE, 0) : data.find(b"\0", at + 1)].decode(errors="replace")
                yield strings.split("\0")[:0:-1]

    def has_namesakes(self, constructor: str) -> bool:
        """Whether the descriptions of several modules' constructors end in this name."""
        ends = self.find_constant(f".{constructor}\0".encode())
        return len({self._runtime.memory.bytes_at(at - 256, 256).rpartition(b"\0")[2] for at in ends}) > 1

    def find_word(self, word: int, near: int = 0) -> Iterator[int]:
        whole = self._runtime.machine.pack(word)
        needle = whole.rstrip(b"\0") or whole  # A search is slow if it ends in the commonest byte.
        for base, data in self._closures:
            window = (max(near - base - _NEAR, 0), max(near - base + _NEAR, 0)) if near else (0, len(data))
            for at in _occurrences(data, needle, *window):
                if (base + at) % len(whole) == 0 and data.startswith(whole, at):
                    yield base + at

    def unit_of(self, constructor: str) -> str:
        """From the start of a constructor's qualified name; empty if the binary describes none such."""
        for at in self.find_constant(f":{constructor}".encode()):
            memory = self._runtime.memory
            is_submodule = re.match(_SUBMODULE, memory.bytes_at(at + 1 + len(constructor.encode()), 128))
            if not is_submodule and (unit := re.search(_UNIT, memory.bytes_at(at - 128, 128))):
                return unit[0].decode()
        return ""


def _joined(pieces: list[tuple[int, bytes | memoryview]]) -> list[tuple[int, bytes]]:
    runs: list[tuple[int, list[bytes | memoryview]]] = []
    end = None
    for start, piece in pieces:
        if start != end:
            runs.append((start, []))
        runs[-1][1].append(piece)
        end = start + len(piece)
    return [(start, b"".join(parts)) for start, parts in runs]


def _occurrences(data: bytes, needle: bytes, start: int, end: int) -> Iterator[int]:
    while (start := data.find(needle, start, end)) >= 0:
        yield start
        start += 1
