"""Where a thread has stopped: its frame, and the line of source."""

from __future__ import annotations

import linecache
from typing import TYPE_CHECKING

from ...binary.provenance import source_span

if TYPE_CHECKING:
    from collections.abc import Iterator

    from ...render.text import Line, Report, Span
    from .session import DebuggerSession


def source_json(session: DebuggerSession, frame: Report | None) -> Report | None:
    """The first line of a frame's span, and its columns if it has no other."""
    span = source_span(frame["location"] or "") if frame else None
    path = span and session.source_path(span.file)
    if not span or not path:
        return None
    linecache.checkcache(path)
    line = linecache.getline(path, span.line).rstrip().expandtabs()
    columns = [span.column, span.last_column] if span.last_column else None
    return {"line": span.line, "text": line, "columns": columns} if line else None


def frame_words(frame: Report) -> list[Span]:
    words: list[Span] = [(frame["description"], "name")]
    if frame["location"]:
        words += [" near " if frame.get("approximate") else " at ", (frame["location"], "location")]
    return words


def source_lines(source: Report | None) -> Iterator[Line]:
    if source:
        margin = f"{source['line']:<7} "
        yield margin + source["text"]
        if source["columns"]:
            first, last = source["columns"]
            yield [" " * (len(margin) + first - 1), ("^" * (last - first + 1), "location")]
