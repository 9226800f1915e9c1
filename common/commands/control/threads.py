"""`ghc threads`"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..backtraces import StackView, stack_json, stack_lines, thread_heading, thread_json
from ..text import indented

if TYPE_CHECKING:
    from argparse import Namespace
    from collections.abc import Iterator

    from ..session import Session
    from ..text import Line, Report


def run(session: Session, options: Namespace) -> Report:
    program = session.program
    if options.id is not None:
        threads = [program.threads.with_id(options.id)]
    else:
        threads = [
            t
            for t in program.threads.all
            if (options.all or not t.finished) and (t.blocked or not options.blocked)
        ]
    view = StackView(options.frames)
    return {
        "threads": [
            {**thread_json(t), "stack": stack_json(program, program.backtrace(t), view)} for t in threads
        ],
        "problems": program.threads.problems,
    }


def text(report: Report, options: Namespace) -> Iterator[Line]:
    for thread in report["threads"]:
        yield thread_heading(thread, thread["stack"])
        yield from indented(stack_lines(thread["stack"]))
    for problem in report["problems"]:
        yield [(f"Some threads may be missing: {problem}.", "problem")]
