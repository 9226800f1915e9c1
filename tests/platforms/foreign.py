"""Released Windows and macOS programs, and wine to run the former."""

import os
import re
import shutil
import socket
import subprocess
import sys
import tarfile
import time
import zipfile
from contextlib import contextmanager

import pefile

from tests.support import REPO, ToolError, check_output
from tests.support.provision import announce, ensure_packages, ensure_program, once
from tests.support.targets import TIMEOUT, read_text

from .cross import LLVM

PROGRAMS = REPO / "tests/programs/windows"
_IMPORTS = {
    "kernel32": "OpenProcess CreateFileA GetEnvironmentVariableA ExitProcess LoadLibraryA",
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


def haskell_dll():
    """Built by GHC 9.4.8, with symbols."""
    return from_wheel("vehicle-lang==0.28.0", "win_amd64", "--python-version", "3.11")


def _compile(folder, source, *options):
    ensure_packages("clang-19", "lld-19", "llvm-19")
    check_output([LLVM / "clang", "--target=x86_64-w64-windows-gnu", "-c", source, *options], cwd=folder)
    return f"{source.stem}.o"


def _link(folder, *arguments):
    for library, names in _IMPORTS.items():
        (folder / "exports.def").write_text("\n".join([f"LIBRARY {library}.dll", "EXPORTS", *names.split()]))
        options = ["-m", "i386:x86-64", "-d", "exports.def", "-l", f"{library}.lib"]
        check_output([LLVM / "llvm-dlltool", *options], cwd=folder)
    check_output([LLVM / "lld-link", *arguments, *(f"{library}.lib" for library in _IMPORTS)], cwd=folder)


def _dumper():
    source = PROGRAMS / "dump.c"

    def make(folder):
        _link(folder, "/entry:start", "/subsystem:console", _compile(folder, source))

    return once("windows-dumper", make, key=source.read_text()) / "dump.exe"


def object_loader(folder):
    """A program in `folder` that dies in the initializer of an object which the runtime's linker loads."""
    library = shutil.copy(haskell_dll(), folder / "haskell.dll")
    headers = pefile.PE(library, fast_load=True)
    headers.parse_data_directories([pefile.DIRECTORY_ENTRY["IMAGE_DIRECTORY_ENTRY_IMPORT"]])
    # The DLL is a Python module, but never gets as far as calling Python.
    (python,) = (entry for entry in headers.DIRECTORY_ENTRY_IMPORT if entry.dll == b"python311.dll")
    stubs = folder / "python311.c"
    stubs.write_text("".join(f"__declspec(dllexport) int {each.name.decode()};\n" for each in python.imports))
    _link(folder, "/dll", "/noentry", "/lldmingw", _compile(folder, stubs))
    symbols = check_output([LLVM / "llvm-nm", library])
    offsets = [
        f"-D{name}={int(address, 16) - headers.OPTIONAL_HEADER.ImageBase}"
        for address, name in re.findall(r"(\w+) T (hs_init|initLinker|loadObj|resolveObjs)\n", symbols)
    ]
    _compile(folder, PROGRAMS / "plugin.c")
    _link(
        folder, "/entry:start", "/subsystem:console", _compile(folder, PROGRAMS / "load_object.c", *offsets)
    )
    return folder / "load_object.exe"


class Wine:
    """One program, in a wine prefix of its own."""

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
            self._shut_down()
            process.communicate()

    def dump(self, name, kind):
        """`kind` is a MINIDUMP_TYPE."""
        self._run([_dumper()], DUMP_PID=str(self.pid), DUMP_FILE=name, DUMP_TYPE=str(kind))
        return self.folder / name

    @contextmanager
    def gdbserver(self, program=None):
        """Starts a program, or attaches to the running one; gives the address to connect to."""
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = f"127.0.0.1:{free.getsockname()[1]}"
        target = [address, program.name] if program else ["--attach", address, self.pid]
        argv = ["/usr/share/win64/gdbserver.exe", "--once", *target]
        server = self._start(argv, "server.log", stdin=subprocess.DEVNULL)
        try:
            self._wait_for(server, "server.log", "Listening on port")
            yield address
        finally:
            server.kill()
            server.wait()
            if program:
                self._shut_down()

    def _shut_down(self):
        subprocess.run(["wineserver", "-k"], env=self._env, check=False)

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
