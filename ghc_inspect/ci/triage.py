"""`ghc-inspect triage`: one core, a folder of them or a process, with a debugger for the C frames."""

from __future__ import annotations

import json
import os
import sys
from typing import TYPE_CHECKING, Any

from ghc_common.errors import InspectError
from ghc_common.render.text import Display, plural, printable

from ..bare_files import looks_like_a_core
from ..batch.job import NO_DEBUGGER, Answer, Jobs, Tool, UnsuitableError, choose_tools
from . import formats
from .outcomes import Outcome, Results

if TYPE_CHECKING:
    from argparse import Namespace

    from ..session import ShellSession

_DEBUGGER_TIMEOUT = 600


def ask_core(jobs: Jobs, tools: list[Tool], request: dict[str, Any]) -> tuple[Answer, list[str]]:
    """The answer of the first debugger that can give one, else without; and why those before it could not."""
    reasons = []
    for tool in tools:
        try:
            return jobs.ask(tool, request, _DEBUGGER_TIMEOUT), []
        except UnsuitableError as error:
            reasons.append(f"{tool.path} could not unwind the C stack: {error}")
    return jobs.ask(NO_DEBUGGER, request), reasons


def triage_core(
    jobs: Jobs, tools: list[Tool], source: str, options: Namespace, **target: str | None
) -> Outcome:
    request = {
        "command": "triage",
        "options": {**vars(options), "json": True},
        "display": Display(),
        **target,
    }
    try:
        answer, reasons = ask_core(jobs, tools, request)
    except InspectError as error:
        return Outcome(source, None, str(error))
    report = json.loads(answer.output)
    report["caveats"] += reasons
    return Outcome(source, report)


def main(options: Namespace, session: ShellSession, request: dict[str, Any]) -> int:
    formats.prepare_files(options.junit, options.markdown)
    if options.core and os.path.isdir(options.core):
        results = _triage_folder(options)
        text = (
            formats.as_json(results) if options.json else formats.as_text(results, options, session.display)
        )
        session.write(formats.defuse(formats.write_reports(results, options) or text))
        if results.outcomes and not results.groups:
            raise InspectError(f"none of the cores in {options.core} could be read")
        return 0
    if not (options.junit or options.markdown):
        session.write(formats.defuse(_ask_one(options, request).output))
        return 0
    report = json.loads(_ask_one(options, {**request, "options": {**vars(options), "json": True}}).output)
    source = os.path.basename(options.core) if options.core else f"process {options.pid}"
    results = Results(source, report["verdict"]["summary"], [Outcome(source, report)])
    text = json.dumps(report) if options.json else formats.report_text(report, options, session.display)
    session.write(formats.defuse(formats.write_reports(results, options) or text + "\n"))
    return 0


def _ask_one(options: Namespace, request: dict[str, Any]) -> Answer:
    if not options.core:
        from ..batch.attach import ask_process

        return ask_process(request, options.debugger)
    with Jobs() as jobs:
        answer, reasons = ask_core(jobs, choose_tools(options.debugger), request)
    for reason in reasons:
        print(formats.defuse(f"ghc-inspect: {printable(reason)}"), file=sys.stderr)
    return answer


def _triage_folder(options: Namespace) -> Results:
    from concurrent.futures import ThreadPoolExecutor

    folder, tools = options.core, choose_tools(options.debugger)
    os.listdir(folder)  # os.walk would pass off an unreadable folder as an empty one.
    paths = sorted(os.path.join(parent, name) for parent, _, names in os.walk(folder) for name in names)

    def triage(path: str) -> Outcome:
        source = os.path.relpath(path, folder)
        return triage_core(jobs, tools, source, options, core=path, exe=options.exe, sysroot=options.sysroot)

    workers = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with ThreadPoolExecutor(workers) as pool, Jobs() as jobs:
        outcomes = list(pool.map(triage, filter(looks_like_a_core, paths)))
    results = Results(os.path.basename(os.path.abspath(folder)), "", outcomes)
    headline = f"{plural(len(outcomes), 'core')} in {folder}"
    return results._replace(
        headline=f"{headline}, {plural(len(results.groups), 'signature')}" if outcomes else headline
    )
