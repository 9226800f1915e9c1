"""A stopped process as machine code and memory, whether or not its Haskell side can be read."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from ..errors import DamageError
from ..privacy import Privacy
from ..target.cpu import code_in
from ..target.elf_image import ElfImage
from ..target.image import Images
from ..target.memory import Memory

if TYPE_CHECKING:
    from collections.abc import Iterator

    from ..stop import Stop
    from ..target.backend import Backend

_TEXT = re.compile(rb"[\t\n -~]*")
_COMPILER_SUFFIX = re.compile(r"(?:\.(?:cold|isra|part|constprop|lto_priv|llvm|\d+))+$")
_SYSTEM_LIBRARY = re.compile(r"(?:libc|libpthread|libstdc\+\+|libc\+\+(?:abi)?|libgcc_s|ld)[.-]")


class Process:
    def __init__(self, backend: Backend, stop: Stop | None, values: bool = False) -> None:
        """`values` lets reports show the contents of memory."""
        self.backend = backend
        self.stop = stop
        self.machine = backend.machine
        self.memory = stop.memory if stop else Memory(backend)
        self.images = stop.runtime.images if stop else Images(backend.images())
        self.bytes_at, self.word_at = self.memory.bytes_at, self.memory.word_at
        self.code = code_in(self.memory)
        self.privacy = Privacy(values, lambda word: "r" in self.permissions(word))
        self._functions: dict[int, range | None] = {}

    @cached_property
    def stack_pointers(self) -> dict[int, int]:
        """By OS thread."""
        backend = self.backend
        return {
            thread: backend.registers(thread).get(self.machine.c_sp, 0) for thread in backend.os_threads()
        }

    def permissions(self, address: int) -> str:
        region = self.memory.mapping_at(address) or self.images.segment_at(address)
        if region or self.memory.mappings:
            return region.permissions if region else ""
        return "rw" if self.memory.is_readable(address) else ""

    def is_code(self, address: int) -> bool:
        return "x" in self.permissions(address)

    def is_haskell_code(self, address: int) -> bool:
        return self.stop is not None and self.stop.names.is_haskell_code(address)

    def file_name(self, address: int) -> str | None:
        """Without its folder, which is nobody's business in a public log."""
        holder = self.images.at(address) or self.memory.mapping_at(address)
        return os.path.basename(holder.path) if holder and holder.path else None

    def in_system_library(self, address: int) -> bool:
        return _SYSTEM_LIBRARY.match(self.file_name(address) or "") is not None

    def symbol_name(self, address: int) -> str | None:
        """As in the source: without the suffixes that a C compiler gives to a function's clones and parts."""
        symbol = self.images.symbol_at(address)
        return _COMPILER_SUFFIX.sub("", symbol.name) if symbol else None

    def code_title(self, address: int) -> str:
        holder = self.images.at(address)
        inside = (
            f"{self.file_name(address)}+{address - holder.start:#x}" if holder else self.privacy.word(address)
        )
        return self.symbol_name(address) or inside

    def function_at(self, address: int) -> range | None:
        """The extent of a C function. Unwind tables give it even in a stripped file."""
        if address not in self._functions:
            image = self.images.at(address)
            extent = image.function_around(address) if image else None
            if extent is None and (symbol := self.images.symbol_at(address)):
                extent = range(symbol.address, symbol.address + symbol.size)
            self._functions[address] = extent
        return self._functions[address]

    def follows_call(self, address: int) -> bool:
        return self.is_code(address) and self.code.follows_call(address)

    def callee(self, return_address: int) -> int | None:
        """Where the call before a return address went, if the code alone says so."""
        target = self.code.callee(return_address)
        return target if target and self.is_code(target) else None

    def imported_name(self, return_address: int) -> str | None:
        """The shared library's function that a call names. The code that serves it often has no symbol."""
        image, slot = self.images.at(return_address), self.code.call_before(return_address)[1]
        return image.imported_at(slot) if slot and isinstance(image, ElfImage) else None

    def strings_used_in(self, code: range, first_argument: bool = False) -> Iterator[str]:
        """The constant C strings whose addresses some instructions load, in their order."""
        return filter(None, map(self.constant_string, self.code.addresses_loaded(code, first_argument)))

    def constant_string(self, address: int, shortest: int = 4) -> str | None:
        segment = self.images.segment_at(address)
        with suppress(DamageError):
            if segment and "w" not in segment.permissions:
                text = self.memory.c_bytes(address, 512)
                return text.decode() if len(text) >= shortest and _TEXT.fullmatch(text) else None
        return None
