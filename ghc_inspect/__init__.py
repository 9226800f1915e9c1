"""The `ghc-inspect` command, and reading a core with no debugger."""

lazy from ghc_common.program import Program
lazy from ghc_common.target.core_backend import CoreBackend


def open_core(core: str, executable: str | None = None, sysroot: str | None = None) -> Program:
    """The program in a core file. The executable defaults to the one that the core names."""
    return Program(CoreBackend(core, executable, sysroot))
