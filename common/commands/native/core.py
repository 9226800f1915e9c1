"""`ghc core`"""

from __future__ import annotations

from contextlib import ExitStack
from typing import TYPE_CHECKING

from ...errors import InspectError
from ...target.compressed import expanded
from ...target.core_file import CoreFile
from ...target.core_images import CoreImages

if TYPE_CHECKING:
    from argparse import Namespace
    from collections.abc import Iterator

    from ...render.text import Line, Report
    from .session import DebuggerSession

_loaded: list[ExitStack] = []  # the expansions that the debugger is reading


def run(session: DebuggerSession, options: Namespace) -> Report:
    with ExitStack() as files:
        plain = _plain(options.file, files)
        core = CoreFile(options.file, plain)
        executable = CoreImages(core, options.exe, None, (), "").all[0].path
        if _is_compressed(executable):
            raise InspectError(f"a debugger cannot read {executable} while it is compressed; expand it first")
        session.load_core(plain, executable)
        _loaded[:] = [files.pop_all()]
    return {"core": options.file, "executable": executable}


def _is_compressed(path: str) -> bool:
    with open(path, "rb") as stream:
        return stream.read(4) != b"\x7fELF"


def _plain(path: str, files: ExitStack) -> str:
    """An expanded core has no name in any folder, so none is left behind however the debugger ends."""
    if not _is_compressed(path):
        return path
    with open(path, "rb") as stream:
        return f"/dev/fd/{files.enter_context(expanded(path, stream)).fileno()}"


def text(report: Report, options: Namespace) -> Iterator[Line]:
    yield [f"Loaded {report['core']}, a core of {report['executable']}."]
