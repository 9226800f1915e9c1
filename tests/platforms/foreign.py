"""Released Windows and macOS programs, and wine to run the former."""

import os
import re
import socket
import subprocess
import sys
import tarfile
import time
import zipfile
from contextlib import contextmanager

from tests.support import REPO, ToolError, check_output
from tests.support.provision import announce, ensure_packages, ensure_program, once
from tests.support.targets import TIMEOUT, read_text

from .cross import LLVM

_IMPORTS = {
    "kernel32": "OpenProcess CreateFileA GetEnvironmentVariableA ExitProcess",
    "dbghelp": "MiniDumpWriteDump",
}


def elm_for_windows():
    """The Elm compiler: GHC 9.12.4, threaded and stripped."""

    def make(folder):
        announce("elm.exe")
        check_output([ensure_program("npm"), "pack", "@elm_binaries/win32_x64@0.19.3-0"], cwd=folder)
        with tarfile.open(next(folder.glob("*.tgz"))) as archive:
            (folder / "elm.exe").write_bytes(archive.extractfile("package/elm.exe").read())

    return once("elm-windows", make) / "elm.exe"


def from_wheel(requirement, platform, *options):
    """The largest file of a wheel."""

    def make(folder):
        announce(f"{requirement} for {platform}")
        wanted = ["--no-deps", "--only-binary", ":all:", "--platform", platform, *options, requirement]
        check_output([sys.executable, "-m", "pip", "download", *wanted], cwd=folder)
        (wheel,) = folder.glob("*.whl")
        with zipfile.ZipFile(wheel) as archive:
            largest = max(archive.infolist(), key=lambda entry: entry.file_size)
            (folder / "files").mkdir()
            (folder / "files" / os.path.basename(largest.filename)).write_bytes(archive.read(largest))
        wheel.unlink()

    (path,) = (once(f"{requirement.replace('==', '-')}-{platform}", make) / "files").iterdir()
    return path


def _dumper():
    source = REPO / "tests/programs/windows/dump.c"

    def make(folder):
        ensure_packages("clang-19", "lld-19", "llvm-19")
        for library, names in _IMPORTS.items():
            (folder / "exports.def").write_text(
                "\n".join([f"LIBRARY {library}.dll", "EXPORTS", *names.split()])
            )
            check_output(
                [LLVM / "llvm-dlltool", "-m", "i386:x86-64", "-d", "exports.def", "-l", f"{library}.lib"],
                cwd=folder,
            )
        check_output(
            [LLVM / "clang", "--target=x86_64-pc-windows-msvc", "-c", source, "-o", "dump.obj"], cwd=folder
        )
        libraries = [f"{library}.lib" for library in _IMPORTS]
        check_output(
            [LLVM / "lld-link", "/entry:start", "/subsystem:console", "dump.obj", *libraries], cwd=folder
        )

    return once("windows-dumper", make, key=source.read_text()) / "dump.exe"


class Wine:
    """One program at its prompt, in a wine prefix of its own."""

    def __init__(self, folder):
        ensure_packages("wine", "wine64", "gdb-mingw-w64-target")
        self.folder = folder
        settings = {"WINEDEBUG": "-all", "WINEDLLOVERRIDES": "mscoree,mshtml="}
        self._env = {**os.environ, **settings, "WINEPREFIX": str(folder / "prefix")}
        self.pid = None

    @contextmanager
    def running(self, program, arguments, prompt):
        process = self._start([program, *arguments], "program.log", stdin=subprocess.PIPE)
        try:
            self._wait_for(process, "program.log", prompt)
            listing = self._run(["winedbg", "--command", "info process"])
            self.pid = int(re.search(rf"([0-9a-f]{{8}}) .*{program.name}", listing)[1], 16)
            yield self
        finally:
            subprocess.run(["wineserver", "-k"], env=self._env, check=False)
            process.communicate()

    def dump(self, name, kind):
        """`kind` is a MINIDUMP_TYPE."""
        self._run([_dumper()], DUMP_PID=str(self.pid), DUMP_FILE=name, DUMP_TYPE=str(kind))
        return self.folder / name

    @contextmanager
    def gdbserver(self):
        """Attached to the program; gives the address to connect to."""
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = f"127.0.0.1:{free.getsockname()[1]}"
        argv = ["/usr/share/win64/gdbserver.exe", "--once", "--attach", address, self.pid]
        server = self._start(argv, "server.log", stdin=subprocess.DEVNULL)
        try:
            self._wait_for(server, "server.log", "Listening on port")
            yield address
        finally:
            server.kill()
            server.wait()

    def _run(self, argv, **variables):
        return check_output(["wine", *argv], cwd=self.folder, env={**self._env, **variables}, timeout=TIMEOUT)

    def _start(self, argv, log, **options):
        with (self.folder / log).open("wb") as out:
            words = ["wine", *map(str, argv)]
            return subprocess.Popen(words, cwd=self.folder, env=self._env, stdout=out, stderr=out, **options)

    def _wait_for(self, process, log, text):
        deadline = time.monotonic() + TIMEOUT
        while text not in read_text(self.folder / log):
            if process.poll() is not None or time.monotonic() > deadline:
                raise ToolError(f"never saw {text!r}:\n{read_text(self.folder / log)}")
            time.sleep(0.1)
