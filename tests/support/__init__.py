"""The test harness, which the benchmarks share. See docs/testing.md."""

from .compilers import DEFAULT_GHC, GHC_VERSIONS, compiler, compiler_with_libraries, ipe_flags
from .debuggers import OTHER_DEBUGGERS, Debugger, debugger, environment
from .programs import build
from .provision import CACHE, REPO, ToolError, check_output
from .results import Result, validate
from .sessions import (
    CLI,
    CORE_INTERFACES,
    INTERFACES,
    LIVE_INTERFACES,
    cli,
    gdb_script,
    run,
    run_json,
    session,
)
from .targets import Core, Live, make_core, running

__all__ = [
    "CACHE",
    "CLI",
    "CORE_INTERFACES",
    "DEFAULT_GHC",
    "GHC_VERSIONS",
    "INTERFACES",
    "LIVE_INTERFACES",
    "OTHER_DEBUGGERS",
    "REPO",
    "Core",
    "Debugger",
    "Live",
    "Result",
    "ToolError",
    "build",
    "check_output",
    "cli",
    "compiler",
    "compiler_with_libraries",
    "debugger",
    "environment",
    "gdb_script",
    "ipe_flags",
    "make_core",
    "run",
    "run_json",
    "running",
    "session",
    "validate",
]
