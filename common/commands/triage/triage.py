"""`ghc triage`"""

from __future__ import annotations

import os
import zlib
from typing import TYPE_CHECKING

from ...layouts import format_version
from ...triage.verdict import Verdict
from ..backtraces import StackView, stack_json, stack_lines, thread_heading, thread_json

if TYPE_CHECKING:
    from argparse import Namespace
    from collections.abc import Iterator

    from ..session import Session
    from ..text import Line, Report


def run(session: Session, options: Namespace) -> Report:
    program = session.program
    fault = program.backend.fault()
    crashed = fault is not None and fault.signal in ("SIGSEGV", "SIGBUS", "SIGILL", "SIGFPE", "SIGABRT")
    thread = program.threads.current()
    stack = stack_json(program, program.backtrace(thread), StackView())
    parts = [frame["name"] for frame in stack["frames"] if frame["name"]][:3]
    verdict = Verdict("unknown", f"The process stopped{f' with {fault.signal}' if fault else ''}.")
    return {
        "verdict": {"kind": verdict.kind, "summary": verdict.summary},
        "signature": f"{verdict.kind}-{zlib.crc32(ascii(parts).encode()):08x}",
        "signature_parts": parts,
        "crashed": crashed,
        "signal": fault
        and {
            "name": fault.signal,
            "code": fault.code,
            "address": None if fault.address is None else hex(fault.address),
            "os_thread": fault.thread,
        },
        "program": {
            "executable": os.path.basename(program.runtime.images.all[0].path),
            "ghc": format_version(program.runtime.version),
            "way": program.runtime.way.name,
        },
        "facts": list(verdict.facts),
        "inferences": list(verdict.inferences),
        "next_steps": list(verdict.next_steps),
        "stacks": [{"language": "haskell", "role": "crash", "thread": thread_json(thread), **stack}],
        "caveats": program.backend.caveats(),
    }


def text(report: Report, options: Namespace) -> Iterator[Line]:
    yield [(f"Verdict ({report['verdict']['kind']}): ", "problem"), report["verdict"]["summary"]]
    for stack in report["stacks"]:
        yield thread_heading(stack["thread"], stack)
        yield from stack_lines(stack)
    yield f"Signature: {report['signature']}"
