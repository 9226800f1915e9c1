"""Paths from gdb, whose Python takes them for UTF-8."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


def with_any_paths(get: Callable[[], str | None]) -> str:
    """The text that gdb gives, in Python's own form for paths that are not UTF-8."""
    try:
        return get() or ""
    except UnicodeDecodeError as error:
        return os.fsdecode(error.object)
