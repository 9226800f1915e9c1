"""The debugger-independent core of ghc-inspect. Scripts start from `ghc_common.program.Program`."""

import sys

__version__ = "0.1.0"

OLDEST_PYTHON = (3, 11)
PYTHON_TOO_OLD = (
    "its Python is {}.{}, and ghc-inspect needs 3.11 or later; "
    "get a newer debugger, or use the shell command, which needs none"
)

if sys.version_info < OLDEST_PYTHON:
    raise ImportError(PYTHON_TOO_OLD.format(*sys.version_info))
