"""Loaded code with its symbols: an executable, a shared library, or an object that the runtime linked."""

from __future__ import annotations

from abc import ABC, abstractmethod
from bisect import bisect_right
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeVar, cast

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator

T = TypeVar("T")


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

    @property
    def writable(self) -> list[range]:
        """Its data, which holds static closures and C's globals."""
        return [range(start, end) for start, end, permissions in self.segments if "w" in permissions]

    def remembered(self, name: str, work_out: Callable[[], T]) -> T:
        """A fact that depends on the loaded file alone. A debugger keeps its images from stop to stop."""
        if name not in self._facts:
            self._facts[name] = work_out()
        return cast("T", self._facts[name])

    @cached_property
    def _facts(self) -> dict[str, object]:
        return {}

    @property
    def symbol_file(self) -> str:
        return self.path

    @abstractmethod
    def symbol_named(self, name: str) -> Symbol | None: ...

    @abstractmethod
    def symbols_around(self, address: int) -> tuple[Symbol | None, Symbol | None]:
        """The last symbol at or before an address, and the first one after it."""

    @abstractmethod
    def symbols_containing(self, text: str, ending: str = "") -> Iterator[Symbol]:
        """The symbols with `text` in their names, and `ending` at the end."""

    def has_c_unwind_data(self, address: int) -> bool | None:
        """Whether unwind tables cover an address, as they do C code and not GHC's. None without tables."""
        return self.function_around(address) is not None if self.has_unwind_tables else None

    @property
    def has_unwind_tables(self) -> bool:
        return False

    def function_before(self, address: int) -> range | None:
        """The last C function that starts at or before an address, by the unwind tables."""
        return None

    def function_around(self, address: int) -> range | None:
        function = self.function_before(address)
        return function if function and address in function else None

    def compiler_notes(self) -> bytes:
        """What compilers wrote about themselves, such as `GHC 9.10.3`, separated by NULs."""
        return b""

    def constants_around(self, text: bytes, radius: int) -> bytes | None:
        """The read-only bytes around the last occurrence of `text`."""
        return None

    def file_bytes(self, address: int, size: int) -> bytes | memoryview | None:
        """Up to `size` bytes that the file holds for an address."""
        return None

    def segment_at(self, address: int) -> Segment | None:
        if self.start <= address < self.end:
            for segment in self.segments:
                if segment.start <= address < segment.end:
                    return segment
        return None


class ListedImage(Image):
    """One whose symbols are few enough to be read all at once."""

    @abstractmethod
    def read_symbols(self) -> Iterable[Symbol]: ...

    @cached_property
    def _by_address(self) -> list[Symbol]:
        return sorted(self.read_symbols(), key=lambda symbol: (symbol.address, symbol.size))

    @cached_property
    def _by_name(self) -> dict[str, Symbol]:
        return {symbol.name: symbol for symbol in reversed(self._by_address)}

    def symbol_named(self, name: str) -> Symbol | None:
        return self._by_name.get(name)

    def symbols_around(self, address: int) -> tuple[Symbol | None, Symbol | None]:
        symbols = self._by_address
        index = bisect_right(symbols, address, key=lambda symbol: symbol.address)
        return symbols[index - 1] if index else None, symbols[index] if index < len(symbols) else None

    def symbols_containing(self, text: str, ending: str = "") -> Iterator[Symbol]:
        return (each for each in self._by_address if text in each.name and each.name.endswith(ending))


class RecoveredSymbols(Protocol):
    """Names worked out for code that no image has symbols for."""

    def named(self, name: str) -> Symbol | None: ...

    def before(self, address: int) -> Symbol | None: ...


class Images:
    """Every image of a process, as one symbol table."""

    def __init__(self, images: list[Image]) -> None:
        self.all = images
        self.recovered: RecoveredSymbols | None = None

    def add(self, images: Iterable[Image]) -> None:
        self.all += images
        vars(self).pop("_placed", None)

    @cached_property
    def _placed(self) -> tuple[list[int], list[tuple[Segment, Image]]]:
        placed = [(segment, image) for image in self.all for segment in image.segments]
        placed = sorted((pair for pair in placed if pair[0].start < pair[0].end), key=lambda pair: pair[0])
        return [segment.start for segment, _ in placed], placed

    def _place(self, address: int) -> tuple[Segment, Image] | tuple[None, None]:
        starts, placed = self._placed
        index = bisect_right(starts, address) - 1
        return placed[index] if index >= 0 and address < placed[index][0].end else (None, None)

    def at(self, address: int) -> Image | None:
        return self._place(address)[1]

    def segment_at(self, address: int) -> Segment | None:
        return self._place(address)[0]

    def symbol_named(self, name: str) -> Symbol | None:
        symbol = next(filter(None, (image.symbol_named(name) for image in self.all)), None)
        return symbol or (self.recovered.named(name) if self.recovered else None)

    def symbol_at(self, address: int) -> Symbol | None:
        """The symbol that starts at or covers an address; never one that is merely near."""
        image = self.at(address)
        if image is None:
            return None
        symbol = _covering(image.symbols_around(address)[0], address)
        return symbol or (_covering(self.recovered.before(address), address) if self.recovered else None)

    def symbols_containing(self, text: str, ending: str = "") -> Iterator[Symbol]:
        for image in self.all:
            yield from image.symbols_containing(text, ending)


def _covering(symbol: Symbol | None, address: int) -> Symbol | None:
    return symbol if symbol and address - symbol.address < max(symbol.size, 1) else None
