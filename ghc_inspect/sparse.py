"""Writing cores, which are mostly zeros."""

from __future__ import annotations

import os
from typing import IO, TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Callable

_STEP = 1 << 18
_ZEROS = bytes(_STEP)


def create_private(path: str) -> IO[bytes]:
    """A new file that its owner alone can read."""
    return open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb")


def write_sparse(file: IO[bytes], size: int, read: Callable[[int, int], bytes]) -> None:
    """Append `size` bytes from `read(offset, count)`. Zeros become holes."""
    start = file.tell()
    for offset in range(0, size, _STEP):
        block = read(offset, min(_STEP, size - offset))
        if not _ZEROS.startswith(block):
            file.seek(start + offset)
            file.write(block)
    file.truncate(file.seek(start + size))
