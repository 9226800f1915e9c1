"""The `ghc-inspect` command, and reading a core with no debugger."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ghc_common.program import Program


def open_core(core: str, executable: str | None = None, sysroot: str | None = None) -> Program:
    """The program in a core file. The executable defaults to the one that the core names."""
    from ghc_common.program import Program
    from ghc_common.target.core_backend import CoreBackend

    return Program(CoreBackend(core, executable, sysroot))
