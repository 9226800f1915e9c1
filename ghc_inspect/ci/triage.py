"""`ghc-inspect triage`: one core, a folder of them or a process."""

import os
import sys
from argparse import Namespace
lazy import json
lazy import subprocess
lazy from concurrent.futures import ThreadPoolExecutor

from ghc_common.commands import dispatch
from ghc_common.commands.outputs import prepare_outputs
from ghc_common.commands.spec import Command
from ghc_common.render.text import defuse, plural

from ..bare_files import looks_like_a_core
from ..session import ShellSession, warn
lazy from ..debuggers import choose_tools
lazy from . import formats
lazy from .outcomes import Outcome, Results

_START = (
    "import sys; sys.path[:] = sys.argv.pop(1).split(':'); from ghc_inspect.cli import main; sys.exit(main())"
)


def triage_core(source: str, options: Namespace, **target: str | None) -> Outcome:
    """In a process of its own, so that it neither holds this one up nor takes it down."""
    words = [f"--{name}={value}" for name, value in {**target, "debugger": options.debugger}.items() if value]
    path = ":".join(map(os.path.abspath, sys.path))
    words += ["--values"] if options.values else []
    done = subprocess.run(
        [sys.executable, "-I", "-c", _START, path, "triage", "--json", *words],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
        process_group=0,  # Ctrl-C is for the command.
    )
    said = [line.removeprefix("ghc-inspect: ") for line in os.fsdecode(done.stderr).splitlines()]
    if done.returncode:
        return Outcome(source, None, said[-1] if said else f"its triage ended with status {done.returncode}")
    report = json.loads(done.stdout)
    report["caveats"] += said
    return Outcome(source, report)


def main(command: Command, options: Namespace, session: ShellSession) -> int:
    cores = _cores_in(options.core) if options.core and os.path.isdir(options.core) else None
    prepare_outputs((options.junit, options.markdown), [options.core, options.exe, *(cores or ())])
    if cores is not None:
        results = _triage_folder(cores, options)
        printed, failures = formats.write_reports(results, options)
        text = (
            formats.as_json(results) if options.json else formats.as_text(results, options, session.display)
        )
        session.write(defuse(printed or text))
        if results.outcomes and not results.groups:
            failures.append(f"none of the cores in {options.core} could be read")
    else:
        report, printed, failures = session.answer(command, options), None, []
        if options.junit or options.markdown:
            source = os.path.basename(options.core) if options.core else f"process {options.pid}"
            results = Results(source, report["verdict"]["summary"], [Outcome(source, report)])
            printed, failures = formats.write_reports(results, options)
        if printed:
            session.write(defuse(printed))
        else:
            dispatch.present(command, options, session, report)
    for failure in failures:
        warn(failure)
    return 2 if failures else 0


def _cores_in(folder: str) -> list[str]:
    os.listdir(folder)  # os.walk would pass off an unreadable folder as an empty one.
    paths = (os.path.join(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return sorted(filter(looks_like_a_core, paths))


def _triage_folder(cores: list[str], options: Namespace) -> Results:
    folder = options.core
    choose_tools(options.debugger)

    def triage(path: str) -> Outcome:
        return triage_core(
            os.path.relpath(path, folder), options, core=path, exe=options.exe, sysroot=options.sysroot
        )

    with ThreadPoolExecutor(os.process_cpu_count()) as pool:
        outcomes = list(pool.map(triage, cores))
    results = Results(os.path.basename(os.path.abspath(folder)), "", outcomes)
    headline = f"{plural(len(outcomes), 'core')} in {folder}"
    return results._replace(
        headline=f"{headline}, {plural(len(results.groups), 'signature')}" if outcomes else headline
    )
