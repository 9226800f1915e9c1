"""Stripped programs that other people built and published, and cores of them."""

import os
import resource
import signal
import subprocess
import tarfile
import time
from pathlib import Path
from typing import NamedTuple

from tests.support import Core, ToolError, check_output
from tests.support.provision import conda_environment, once
from tests.support.targets import TIMEOUT, kernel_writes_cores

_BUSY_TICKS = os.sysconf("SC_CLK_TCK") // 2


class Release(NamedTuple):
    name: str
    ghc: str
    package: str  # an npm package, which has an @, or a conda one
    arguments: tuple[str, ...]  # with which it reads its standard input
    header: str
    line: str  # repeated, with a number, to keep it busy


_ELM = ("--stdin",), "module Main exposing (..)\n", "f{0} x = [ x + {0}, ( x, {{ a = x }} ) ]\n"
RELEASES = (
    Release("elm-format", "9.2.5", "@avh4/elm-format-linux-x64@0.8.7-2", *_ELM),
    Release("elm-format", "9.6.7", "@avh4/elm-format-linux-x64@0.8.8-1", *_ELM),
    Release(
        "shellcheck", "9.8.2", "shellcheck=0.11.0", ("-",), "#!/bin/sh\n", "v{0}=$(echo $v{0} | wc -l)\n"
    ),
    Release(
        "pandoc", "9.10.3", "pandoc=3.12.1", (), "", "# Title {0}\n\nSome *text* and [a link](x{0}).\n\n"
    ),
)
WITH_SYMBOLS = Release("pandoc-crossref", "9.8.4", "pandoc-crossref=0.3.22", ("html",), "", "")


def executable(release):
    key = f"{release.name}-ghc-{release.ghc}"
    if "@" not in release.package:
        return conda_environment(key, "--no-deps", release.package) / "bin" / release.name

    def make(folder):
        check_output(["npm", "pack", release.package], cwd=folder)
        with tarfile.open(next(folder.glob("*.tgz"))) as archive:
            (folder / release.name).write_bytes(archive.extractfile(f"package/{release.name}").read())
        (folder / release.name).chmod(0o755)

    return once(key, make, release.package) / release.name


def aborted(release, busy):
    """A core from SIGABRT: while it waits for input, or after half a second of its own time on a long one."""
    exe = executable(release)

    def make(folder):
        if not kernel_writes_cores():
            raise ToolError("these tests need the kernel to leave cores in the working folder")
        (folder / "input").write_text(release.header + "".join(map(release.line.format, range(30_000))))
        with (folder / "input").open() as source:
            process = subprocess.Popen(
                [exe, *release.arguments],
                cwd=folder,
                stdin=source if busy else subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                env={"HOME": str(folder), "LC_ALL": "C.UTF-8"},
                preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (resource.RLIM_INFINITY,) * 2),
            )
        with process:
            try:
                _wait(process, busy)
            finally:
                process.send_signal(signal.SIGABRT)
                process.wait()
        next(folder.glob("core*")).rename(folder / "core")

    folder = once(f"cores/{release.name}-ghc-{release.ghc}-{'busy' if busy else 'idle'}", make, release)
    return Core(folder / "core", exe)


def _wait(process, busy):
    deadline, quiet = time.monotonic() + TIMEOUT, 0
    while process.poll() is None and time.monotonic() < deadline:
        time.sleep(0.02)
        stats = Path(f"/proc/{process.pid}/task").glob("*/stat")
        tasks = [path.read_text().rpartition(")")[2].split() for path in stats]
        quiet = quiet + 1 if all(task[0] == "S" for task in tasks) else 0
        if sum(int(task[11]) for task in tasks) >= _BUSY_TICKS if busy else quiet >= 5:
            return
    raise ToolError(f"{process.args[0]} never became {'busy' if busy else 'idle'}")
