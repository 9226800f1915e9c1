"""Loaded code with its symbols: an executable, a shared library, or an object that the runtime linked."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from collections.abc import Iterator

    from .backend import Bytes


class Symbol(NamedTuple):
    name: str
    address: int
    size: int  # 0 where unknown


class Segment(NamedTuple):
    start: int
    end: int
    permissions: str  # some of "rwx"


class Image(ABC):
    path: str
    start: int
    end: int

    @property
    @abstractmethod
    def segments(self) -> list[Segment]: ...

    @abstractmethod
    def symbol_named(self, name: str) -> Symbol | None: ...

    @abstractmethod
    def symbols_around(self, address: int) -> tuple[Symbol | None, Symbol | None]:
        """The last symbol at or before an address, and the first one after it."""

    @abstractmethod
    def symbols_containing(self, text: str) -> Iterator[Symbol]:
        """The symbols with `text` in their names."""

    def has_c_unwind_data(self, address: int) -> bool | None:
        """Whether unwind tables cover an address, as they do C code and not GHC's. None without tables."""
        return None

    def constants_around(self, text: bytes, radius: int) -> bytes | None:
        """The read-only bytes around the last occurrence of `text`."""
        return None

    def file_bytes(self, address: int, size: int) -> Bytes | None:
        """Up to `size` bytes that the file holds for an address."""
        return None

    def segment_at(self, address: int) -> Segment | None:
        if self.start <= address < self.end:
            for segment in self.segments:
                if segment.start <= address < segment.end:
                    return segment
        return None


class Images:
    """Every image of a process, as one symbol table."""

    def __init__(self, images: list[Image]) -> None:
        self.all = images

    def at(self, address: int) -> Image | None:
        return next((image for image in self.all if image.segment_at(address)), None)

    def segment_at(self, address: int) -> Segment | None:
        return next(filter(None, (image.segment_at(address) for image in self.all)), None)

    def symbol_named(self, name: str) -> Symbol | None:
        return next(filter(None, (image.symbol_named(name) for image in self.all)), None)

    def symbol_at(self, address: int) -> Symbol | None:
        """The symbol that starts at or covers an address; never one that is merely near."""
        image = self.at(address)
        symbol = image.symbols_around(address)[0] if image else None
        return symbol if symbol and address - symbol.address < max(symbol.size, 1) else None

    def symbols_containing(self, text: str) -> Iterator[Symbol]:
        for image in self.all:
            yield from image.symbols_containing(text)
