"""A file whose sections and symbols lldb reads: Mach-O, and libraries that macOS keeps only in its cache."""

from __future__ import annotations

import re
from functools import cached_property
from typing import TYPE_CHECKING

import lldb

from ghc_common.target.image import Image, Segment, Symbol

if TYPE_CHECKING:
    from collections.abc import Iterator

_PERMISSIONS = (
    ("r", lldb.ePermissionsReadable),
    ("w", lldb.ePermissionsWritable),
    ("x", lldb.ePermissionsExecutable),
)
_NOT_LOADED = ("__PAGEZERO", "__LINKEDIT", "__DWARF")
_LOOKUP_LINE = re.compile(r"^\s*Address: .*?\[(0x[0-9a-f]+)\]", re.MULTILINE)


class ModuleImage(Image):
    """lldb drops the underscore that Mach-O puts before each name."""

    def __init__(self, target: lldb.SBTarget, module: lldb.SBModule, text: int) -> None:
        """`text` is the address of the `__TEXT` segment."""
        self._target = target
        self._module = module
        self.path = module.GetFileSpec().fullpath
        self._bias = text - module.FindSection("__TEXT").GetFileAddress()
        self._loaded = [segment for segment in module.section_iter() if segment.GetName() not in _NOT_LOADED]
        self.start = min(segment.start for segment in self.segments)
        self.end = max(segment.end for segment in self.segments)

    @cached_property
    def segments(self) -> list[Segment]:
        return [
            Segment(
                start := segment.GetFileAddress() + self._bias,
                start + segment.GetByteSize(),
                "".join(letter for letter, bit in _PERMISSIONS if segment.GetPermissions() & bit),
            )
            for segment in self._loaded
        ]

    def _symbol(self, symbol: lldb.SBSymbol) -> Symbol | None:
        start, name = symbol.GetStartAddress(), symbol.GetName()
        if not start or not name or symbol.IsSynthetic():
            return None
        # Mach-O records no sizes. lldb's reach to the next symbol, over any Haskell code that has none.
        size = 0 if name.endswith(("_info", "_slow", "_closure")) else symbol.GetSize()
        return Symbol(name, start.GetFileAddress() + self._bias, size)

    def _covering(self, file_address: int) -> lldb.SBSymbol:
        return self._module.ResolveFileAddress(file_address).GetSymbol()

    def symbol_named(self, name: str) -> Symbol | None:
        found = self._module.FindSymbols(name)
        return next(filter(None, (self._symbol(context.GetSymbol()) for context in found)), None)

    def symbols_around(self, address: int) -> tuple[Symbol | None, Symbol | None]:
        before = self._covering(address - self._bias)
        if not before:
            return None, None
        after = self._covering(before.GetStartAddress().GetFileAddress() + before.GetSize())
        return self._symbol(before), self._symbol(after)

    def symbols_containing(self, text: str, ending: str = "") -> Iterator[Symbol]:
        # The API has no search by pattern, and visiting each symbol through it takes seconds.
        if not re.fullmatch(r"\w+", text, re.ASCII):
            return
        result = lldb.SBCommandReturnObject()
        context = lldb.SBExecutionContext(self._target)
        quoted = re.sub(r'(["\\`$])', r"\\\1", self.path)
        interpreter = self._target.GetDebugger().GetCommandInterpreter()
        interpreter.HandleCommand(
            f'target modules lookup --regex --symbol {text} "{quoted}"', context, result
        )
        for address in _LOOKUP_LINE.findall(result.GetOutput() or ""):
            symbol = self._symbol(self._covering(int(address, 16)))
            if symbol and text in symbol.name and symbol.name.endswith(ending):
                yield symbol

    def file_bytes(self, address: int, size: int) -> bytes | None:
        start = self._module.ResolveFileAddress(address - self._bias) if self.segment_at(address) else None
        if not start:
            return None
        section = start.GetSection()
        size = min(size, section.GetFileByteSize() - start.GetOffset())
        return _bytes(section.GetSectionData(start.GetOffset(), size)) if size > 0 else None

    def constants_around(self, text: bytes, radius: int) -> bytes | None:
        strings = _bytes(self._module.FindSection("__TEXT").FindSubSection("__cstring").GetSectionData())
        at = strings.rfind(text)
        return strings[max(at - radius, 0) : at + radius] if at >= 0 else None


def _bytes(data: lldb.SBData) -> bytes:
    size = data.GetByteSize()
    return bytes(data.ReadRawData(lldb.SBError(), 0, size) or b"") if size else b""
