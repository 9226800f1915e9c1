"""The debuggers that the tests drive, and the environment that puts this checkout in them."""

from __future__ import annotations

import os
import shutil
import sysconfig
from dataclasses import dataclass, field

from .provision import REPO, ensure_packages, ensure_program


@dataclass(frozen=True)
class Debugger:
    """How to start one gdb or lldb. `libraries` holds the product's dependencies for its Python."""

    kind: str
    program: str
    libraries: str = sysconfig.get_path("platlib")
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
    """The caller's environment with this checkout on Python's path and debuginfod off."""
    unwanted = ("GHCRTS", "NO_COLOR", "FORCE_COLOR", "COLUMNS", "LINES")
    inherited = {name: value for name, value in os.environ.items() if name not in unwanted}
    return {**inherited, "PYTHONPATH": str(REPO), "DEBUGINFOD_URLS": "", "LC_ALL": "C.UTF-8", **variables}


def debugger(name):
    """The host's "gdb" or "lldb", installed if absent."""
    if name == "gdb":
        return Debugger("gdb", str(ensure_program("gdb")))
    if name == "lldb":
        if not (shutil.which("lldb-19") or shutil.which("lldb")):
            ensure_packages("lldb-19", "python3-lldb-19")
        return Debugger("lldb", shutil.which("lldb-19") or shutil.which("lldb"))
    raise ValueError(f"unknown debugger {name}")
