"""The debuggers that the tests drive, and the environment that puts this checkout in them."""

import os
import shlex
import shutil
from dataclasses import dataclass, field
from functools import cache

from .provision import (
    REPO,
    check_output,
    conda_environment,
    debian_root,
    ensure_packages,
    ensure_program,
    once,
    python_libraries,
    write_script,
)

# The exceptions are others' code in the debuggers: lldb's SWIG types, gdb 13's import hook, and the printers
# of libstdc++.
WARNINGS = ",".join(
    [
        "error",
        "ignore:builtin type:DeprecationWarning",
        "ignore:GdbRemoveReadlineFinder:ImportWarning",
        "ignore:invalid escape sequence:DeprecationWarning",
    ]
)


@dataclass(frozen=True)
class Debugger:
    """How to start one gdb or lldb. `libraries` holds the product's dependencies for its Python."""

    kind: str
    program: str
    libraries: str
    variables: dict[str, str] = field(default_factory=dict)

    @property
    def argv(self):
        """A batch run that reads no init file."""
        return [self.program, "--batch", "--nx" if self.kind == "gdb" else "--no-lldbinit"]

    @property
    def load(self):
        """The command that loads the product."""
        return "python import ghc_gdb" if self.kind == "gdb" else "command script import ghc_lldb"

    @property
    def env(self):
        return environment(PYTHONPATH=os.pathsep.join([str(REPO), self.libraries]), **self.variables)


def environment(**variables):
    """The caller's environment with this checkout on Python's path and debuginfod off.

    In any Python that starts in it, a warning is an error.
    """
    unwanted = ("GHCRTS", "NO_COLOR", "FORCE_COLOR", "COLUMNS", "LINES", "PYTHONDONTWRITEBYTECODE")
    inherited = {name: value for name, value in os.environ.items() if name not in unwanted}
    fixed = {"PYTHONPATH": str(REPO), "PYTHONWARNINGS": WARNINGS, "DEBUGINFOD_URLS": "", "LC_ALL": "C.UTF-8"}
    return {**inherited, **fixed, **variables}


def debugger(name):
    """The host's "gdb" or "lldb", installed if absent, or one of OTHER_DEBUGGERS."""
    if name == "gdb":
        return _on_host("gdb", str(ensure_program("gdb")))
    if name == "lldb":
        if not (shutil.which("lldb-19") or shutil.which("lldb")):
            ensure_packages("lldb-19", "python3-lldb-19")
        return _on_host("lldb", shutil.which("lldb-19") or shutil.which("lldb"))
    fetch, python = _OTHERS[name]
    return Debugger(name.partition("-")[0], str(fetch()), str(python_libraries(python)))


@cache
def _on_host(kind, program):
    def ask(folder):
        show = "import sysconfig; print(sysconfig.get_python_version())"
        command = ["--nx", "-ex", f"python {show}"] if kind == "gdb" else ["-x", "-o", f"script {show}"]
        (folder / "version").write_text(check_output([program, "--batch", *command]).split()[-1])

    asked = once(f"{kind}-python", ask, key=(program, os.stat(program).st_mtime))
    return Debugger(kind, program, str(python_libraries((asked / "version").read_text())))


def _wrapper(name, variables, argv):
    command = shlex.join(["env", *(f"{key}={value}" for key, value in variables.items()), *map(str, argv)])
    script = f'exec {command} "$@"'
    return once(f"{name}-bin", lambda folder: write_script(folder / name, script), key=script) / name


def _lldb_22():
    debugger("lldb")  # for the system libraries that both need
    packages = ["lldb-22", "liblldb-22", "python3-lldb-22", "libllvm22", "libclang-cpp22"]
    root = debian_root("lldb-22", "bookworm-security", packages)
    llvm = root / "usr/lib/llvm-22"
    variables = {
        "LD_LIBRARY_PATH": f"{root}/usr/lib/x86_64-linux-gnu:{llvm}/lib",
        "LLDB_DEBUGSERVER_PATH": llvm / "bin/lldb-server",
    }
    # Its Python module is not where it looks, so the shell adds the folder to whatever the caller set.
    add_module = f'PYTHONPATH={shlex.quote(str(llvm))}/lib/python3.11/site-packages:$PYTHONPATH exec "$@"'
    return _wrapper("lldb-22", variables, ["sh", "-c", add_module, "sh", llvm / "bin/lldb"])


_OTHERS = {
    "gdb-18": (lambda: conda_environment("gdb-18", "gdb=18", "python=3.14") / "bin/gdb", "3.14"),
    "lldb-21": (lambda: conda_environment("lldb-21", "lldb=21", "python=3.14") / "bin/lldb", "3.14"),
    "lldb-22": (_lldb_22, "3.11"),
}
OTHER_DEBUGGERS = tuple(_OTHERS)
