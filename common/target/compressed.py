"""Cores and executables as systemd and people leave them: compressed."""

from __future__ import annotations

import gzip
import lzma
import shutil
import tempfile
import zlib
from contextlib import contextmanager
from typing import IO, TYPE_CHECKING, Any

import zstandard

from ..errors import InspectError

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

_STEP = 1 << 16
_ZEROS = bytes(_STEP)
_SPARE_DISK = 256 << 20

_READERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x28\xb5\x2f\xfd": lambda stream: zstandard.ZstdDecompressor(max_window_size=1 << 31).stream_reader(
        stream, read_across_frames=True
    ),
    b"\xfd7zXZ\0": lzma.open,
    b"\x1f\x8b": gzip.open,
}


@contextmanager
def expanded(path: str, stream: IO[bytes]) -> Iterator[IO[bytes]]:
    """The file's contents in a sparse, nameless temporary file."""
    stream.seek(0)
    head = stream.read(8)
    stream.seek(0)
    reader = next((make(stream) for magic, make in _READERS.items() if head.startswith(magic)), None)
    if reader is None:
        raise InspectError(f"{path} is not an ELF file, nor one compressed with zstd, xz or gzip")
    room = shutil.disk_usage(tempfile.gettempdir()).free - _SPARE_DISK
    with tempfile.TemporaryFile() as plain:
        try:
            while block := reader.read(_STEP):
                if plain.tell() == 0 and not block.startswith(b"\x7fELF"):
                    raise InspectError(
                        f"{path} does not hold an ELF file; if it is an archive, unpack it first"
                    )
                if block == _ZEROS:
                    plain.seek(_STEP, 1)
                else:
                    room -= plain.write(block)
                if room < 0:
                    raise InspectError(f"no room to expand {path}; set TMPDIR to a larger disk")
        except EOFError:
            pass  # Cut short: what came out is a truncated file, and is reported as one.
        except (lzma.LZMAError, zlib.error, gzip.BadGzipFile, zstandard.ZstdError) as error:
            raise InspectError(f"{path} is damaged and cannot be expanded ({error})") from error
        plain.truncate()
        plain.flush()
        yield plain
