"""The places to start from, and what is said of a selected line."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice

from ghc_common.commands.dispatch import split_words
from ghc_common.debugger.thread_frames import find_source
from ghc_common.program import Program
from ghc_common.query import is_surely_address, source_line
from ghc_common.render.text import Line, Span, plural
from ghc_common.values.addresses import resolve_value
from ghc_common.values.tree import Value

from .items import FIRST_BATCH, Item, in_growing_batches, note
from .objects import value_item
from .reports import ask, caveats
from .threads import thread_items
lazy from .heap import Dominators, census_items, suspect_items


class Views:
    def __init__(self, program: Program, source_folder: str | None = None) -> None:
        self._program = program
        self._executable = program.runtime.images.all[0].path
        self._source_folders = [*filter(None, [source_folder]), os.getcwd()]
        self.program_name = os.path.basename(self._executable)

    def threads(self) -> Iterable[Item]:
        return thread_items(self._program)

    def census(self) -> Iterable[Item]:
        return census_items(self._program)

    def dominators(self) -> Iterable[Item]:
        return Dominators(self._program).items()

    def leaks(self) -> Iterable[Item]:
        return suspect_items(self._program)

    def find(self, query: str) -> Iterator[Item]:
        """A value's name or address; or a target and then an expression, or the options of `heap find`."""
        program, (target, _, rest) = self._program, query.strip().partition(" ")
        if not rest and (is_surely_address(target) or re.match(r"([A-Z][\w']*\.)*[a-z_]", target)):
            yield value_item(program, resolve_value(program, target)._replace(label=target))
            return
        words = split_words(rest) if rest.lstrip().startswith("--") or not rest else [f"--where={rest}"]
        search = cache(lambda limit: ask(program, "heap find", target, *words, "-n", str(limit)))
        report = search(FIRST_BATCH)
        undecided = f"; {report['unevaluated']:,} more have a thunk where it matters" * bool(
            report["unevaluated"]
        )
        yield note(f"{plural(report['count'], 'value')} found{undecided}")
        yield from caveats(report)
        matches = in_growing_batches(lambda limit: search(limit)["matches"], "address")
        for match in islice(matches, report["count"]):
            line: Line = [(match["address"], "name"), f" = {match['value']}"]
            yield value_item(program, Value(int(match["address"], 16)), line)

    def details(self, item: Item, source_lines: int) -> Iterator[Line]:
        address: list[Span] = [(f"{item.address:#x}", "address"), "  "] if item.address else []
        yield [*address, (item.location or "", "location")]
        if not (place := source_line(item.location or "")):
            return
        first = max(place.line - source_lines // 2, 1)
        try:
            path = find_source(place.file, self._source_folders, self._executable)
            with open(path or "", encoding="utf-8", errors="replace") as file:
                lines = list(islice(file, first - 1, first - 1 + source_lines))
        except OSError:
            yield [(f"{place.file} was not found; name its project's folder with --source", "note")]
            return
        for number, text in enumerate(lines, first):
            mark, style = (">", "heading") if number == place.line else (" ", "plain")
            yield [(f"{mark}{number:5} ", "note"), (text.rstrip().expandtabs(), style)]
