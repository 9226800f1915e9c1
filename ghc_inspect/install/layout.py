"""Where an installation and the debuggers are. Every shell command may need this, so it imports little."""

import os
import re
from collections.abc import Iterable
from typing import NamedTuple

PACKAGES = ("ghc_common", "ghc_gdb", "ghc_lldb", "ghc_inspect")
_DEBUGGER_NAME = re.compile(r"(gdb|lldb)(-multiarch|-[\d.]+)?")


class Tool(NamedTuple):
    kind: str  # "gdb" or "lldb"
    path: str


def library_folder(prefix: str) -> str:
    return os.path.join(prefix, "lib", "ghc-inspect")


def default_prefix() -> str:
    """The prefix that this very code is installed under, if it is; else ~/.local."""
    prefix = os.path.normpath(os.path.join(__file__, *[os.pardir] * 6))
    inside = __file__.startswith(os.path.join(library_folder(prefix), "product", ""))
    return prefix if inside else os.path.expanduser("~/.local")


def debugger_kind(path: str) -> str | None:
    return next((kind for kind in ("lldb", "gdb") if kind in os.path.basename(path)), None)


def debuggers_on_path() -> list[Tool]:
    """In the order of PATH."""
    found = []
    for folder in filter(os.path.isabs, os.get_exec_path()):
        try:
            names = os.listdir(folder)
        except OSError:
            continue
        for name in sorted(filter(_DEBUGGER_NAME.fullmatch, names)):
            path = os.path.join(folder, name)
            if os.path.isfile(path) and os.access(path, os.X_OK):
                found.append(Tool(name.partition("-")[0], path))
    return found


def distinct(tools: Iterable[Tool]) -> list[Tool]:
    """Each program once, under its first name. gdb comes first, since it starts faster."""
    by_file: dict[str, Tool] = {}
    for tool in tools:
        by_file.setdefault(os.path.realpath(tool.path), tool)
    return sorted(by_file.values(), key=lambda tool: tool.kind)
