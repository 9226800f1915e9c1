"""Machine code, with a file for each CPU. `code.py` says what can be asked."""

from __future__ import annotations

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..memory import Memory
    from .code import Code

_READERS = {"x86_64": "x86.X86_64", "i386": "x86.X86", "aarch64": "aarch64.AArch64", "s390x": "s390x.S390x"}


def code_in(memory: Memory) -> Code:
    return _reader(memory.machine.cpu)(memory)


@cache
def _reader(cpu: str) -> type[Code]:
    module, name = _READERS[cpu].split(".")
    reader: type[Code] = getattr(import_module(f".{module}", __name__), name)
    return reader
