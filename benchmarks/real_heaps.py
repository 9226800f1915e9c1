"""Cores of programs at real work. Each one's output is the nanoseconds and live bytes of a collection."""

import re
import resource
import signal
import subprocess
import time
from pathlib import Path

from tests.releases import RELEASES, executable
from tests.support import DEFAULT_GHC, Core, ToolError, build, make_core
from tests.support.compilers import compiler
from tests.support.provision import once

_LIVE_BYTES = 100_000_000
# A line of `+RTS -S`: bytes allocated, copied and live, then the collection's CPU time.
_MAJOR = re.compile(r"^ *\d+ +\d+ +(\d+) +([\d.]+) .*\(Gen: +1\)", re.MULTILINE)
_RECORD = """
data Record{0} = Record{0} {{name{0} :: String, size{0} :: !Int, parts{0} :: [Maybe Record{0}]}} | Empty{0}
  deriving (Eq, Ord, Show, Read)
"""
_SECTION = (
    "# Section {0}\n\nSome *text*, `code` and [a link](page{0}.html), with a note.^[Number {0}.]\n\n"
    "- one\n- two **strong** words\n\n| a | b |\n|---|---|\n| {0} | cell |\n\n"
)


def _after_a_large_collection(name, program, arguments, file, text):
    def make(folder):
        (folder / file).write_text(text)
        (log := folder / "collections").touch()
        with subprocess.Popen([program, *arguments, file, "+RTS", f"-S{log}"], cwd=folder) as process:
            resource.prlimit(process.pid, resource.RLIMIT_CORE, (resource.RLIM_INFINITY,) * 2)
            while not (large := [m for m in _MAJOR.finditer(log.read_text()) if int(m[1]) >= _LIVE_BYTES]):
                if process.poll() is not None:
                    raise ToolError(f"{name} ended before its heap was large")
                time.sleep(0.02)
            process.send_signal(signal.SIGABRT)
        next(folder.glob("core*")).rename(folder / "core")
        (folder / "stdout").write_text(f"{round(float(large[0][2]) * 1e9)} {large[0][1]}")

    folder = once(f"cores/{name}-at-work", make, (str(program), arguments, text))
    return Core(folder / "core", None, (folder / "stdout").read_text())


def ghc_compiling():
    text = "module Records where\n" + "".join(map(_RECORD.format, range(600)))
    return _after_a_large_collection("ghc", compiler(DEFAULT_GHC), ["-O", "-c"], "Records.hs", text)


def pandoc_converting():
    pandoc = executable(next(release for release in RELEASES if release.name == "pandoc"))
    text = "".join(map(_SECTION.format, range(20_000)))
    return _after_a_large_collection("pandoc", pandoc, ["-o", "book.html"], "book.md", text)


def json_service():
    source = Path(__file__).parent / "programs/JsonService.hs"
    return make_core(build(source, flags=["-O", "-with-rtsopts=-T"], libraries=True), [70_000])


REAL_HEAPS = {"ghc": ghc_compiling, "pandoc": pandoc_converting, "aeson": json_service}
