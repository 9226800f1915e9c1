"""Loading a core into gdb."""

from __future__ import annotations

import os
import re
from functools import partial

import gdb

from ghc_common.errors import InspectError

from .paths import with_any_paths

_FIRST_WITH_QUOTES = 16  # Before this release, `core-file` takes the rest of the line as it is.


def load_core(core: str, executable: str) -> None:
    if gdb.selected_inferior().pid and "core dump file:" not in gdb.execute("info files", to_string=True):
        raise InspectError("loading a core would end the running program; `kill` or `detach` it first")
    if "\n" in core + executable:
        raise InspectError("gdb cannot open a file with a line break in its name")
    release = int(re.findall(r"(\d+)\.\d", gdb.VERSION)[0])
    core = os.path.abspath(core)
    try:
        for command in (
            "core-file",
            f"file {_quoted(os.path.abspath(executable))}",
            f"core-file {_quoted(core) if release >= _FIRST_WITH_QUOTES else core}",
        ):
            with_any_paths(partial(gdb.execute, command, to_string=True))
    except gdb.error as error:
        raise InspectError(f"gdb cannot load the core: {error}") from None


def _quoted(path: str) -> str:
    return '"{}"'.format(re.sub(r'(["\\])', r"\\\1", path))
