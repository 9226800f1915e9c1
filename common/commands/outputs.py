"""Writing the files that options name, never over a core, a program or another input."""

from __future__ import annotations

import os
import re
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from ..errors import InspectError

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator


# Anything that is not text, a script, and an Apport report, which has a core in it.
_PRECIOUS = re.compile(rb"[\0-\x06]|\A(\x7fELF|#!|ProblemType:)")


@contextmanager
def _writing(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InspectError(f"cannot write {path}: {error.strerror}") from None


def _is_pprof(head: bytes) -> bool:
    """As `profile` writes it: gzip, around a message that starts with the type of its samples."""
    import zlib

    with suppress(zlib.error):
        return zlib.decompressobj(wbits=31).decompress(head, 6) == b"\n\4\x08\1\x10\2"
    return False


def check_output(path: str, inputs: Iterable[str | int | None] = ()) -> None:
    """Refuse a file that is one of `inputs`, which are paths or descriptors, or holds a core or a program."""
    if not os.path.isfile(path):
        return
    with _writing(path):
        with open(path, "rb") as file:
            head = file.read(4096)
            if _PRECIOUS.search(head) and not _is_pprof(head):
                raise InspectError(
                    f"{path} is a program, a core or other data; choose another name for the output"
                )
        status = os.stat(path)
        for other in inputs:
            if other is not None and os.path.exists(other) and os.path.samestat(status, os.stat(other)):
                raise InspectError(f"{path} is an input of this command; choose another name for the output")


def prepare_outputs(paths: Iterable[str | None], inputs: Iterable[str | int | None]) -> None:
    """Find out before the work, not after it, that a file cannot be written. `-` is standard output."""
    named, inputs = list(filter(None, paths)), list(inputs)
    if named.count("-") > 1:
        raise InspectError("only one report can be printed; give the other a file name")
    files = [path for path in named if path != "-"]
    for index, path in enumerate(files):
        check_output(path, inputs)
        if os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path):
            continue  # Opening a pipe twice would end its reader.
        if os.path.realpath(path) in map(os.path.realpath, files[:index]):
            raise InspectError(f"{path} is named for two reports; give each its own file")
        with _writing(path):
            os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
            with open(path, "a"):
                pass


def write_output(path: str, contents: str | bytes) -> None:
    check_output(path)
    # A job summary, or a log that /dev/stdout leads to, already holds what others wrote.
    shared = path == os.environ.get("GITHUB_STEP_SUMMARY") or path.startswith(("/dev/std", "/dev/fd/"))
    with _writing(path), open(path, "ab" if shared else "wb") as file:
        file.write(contents.encode(errors="backslashreplace") if isinstance(contents, str) else contents)
