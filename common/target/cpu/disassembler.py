"""capstone's C library. Its Python binding takes seven times as long to load, with a module for each CPU."""

from __future__ import annotations

import ctypes
import os
import sys
from functools import cache
from importlib.util import find_spec
from typing import Any

_FILES = {"win32": "capstone.dll", "darwin": "libcapstone.dylib"}
# `cs_arch` and `cs_mode`, from capstone.h.
_TARGETS = {"x86_64": (3, 1 << 3), "i386": (3, 1 << 2), "aarch64": (1, 0), "s390x": (6, 1 << 31)}


class _Instruction(ctypes.Structure):
    """`cs_insn` of capstone 5."""

    _fields_ = (
        ("id", ctypes.c_uint),
        ("address", ctypes.c_uint64),
        ("size", ctypes.c_uint16),
        ("bytes", ctypes.c_ubyte * 24),
        ("mnemonic", ctypes.c_char * 32),
        ("operands", ctypes.c_char * 160),
        ("detail", ctypes.c_void_p),
    )


@cache
def _open(cpu: str) -> tuple[Any, ctypes.c_size_t]:
    package = find_spec("capstone")
    if package is None or package.origin is None:
        raise ImportError("No module named 'capstone'")
    path = os.path.join(os.path.dirname(package.origin), "lib", _FILES.get(sys.platform, "libcapstone.so"))
    # A debugger may have another capstone of its own, whose functions must not stand in for these.
    library: Any = ctypes.CDLL(path, getattr(os, "RTLD_DEEPBIND", 0))
    library.cs_disasm.restype, handle = ctypes.c_size_t, ctypes.c_size_t()
    if library.cs_version(None, None) >> 8 != 5 or library.cs_open(*_TARGETS[cpu], ctypes.byref(handle)):
        raise ImportError(f"{path} is not capstone 5 with support for {cpu}")
    return library, handle


def disassemble(cpu: str, code: bytes, address: int) -> list[tuple[int, int, str, str]]:
    """Address, size, mnemonic and operands, up to what cannot be decoded."""
    (library, handle), size = _open(cpu), ctypes.c_size_t
    found = ctypes.POINTER(_Instruction)()
    count = library.cs_disasm(
        handle, code, size(len(code)), ctypes.c_uint64(address), size(0), ctypes.byref(found)
    )
    listing = [(i.address, i.size, i.mnemonic.decode(), i.operands.decode()) for i in found[:count]]
    library.cs_free(found, size(count))
    return listing
