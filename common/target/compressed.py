"""Cores and executables as systemd and people leave them: compressed."""

from __future__ import annotations

import gzip
import lzma
import os
import shutil
import struct
import tempfile
import zlib
from contextlib import contextmanager
from typing import IO, TYPE_CHECKING, Any

from ..errors import InspectError
from .elf_headers import ElfHeader

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

MAX_EXPANDED_BYTES = 256 << 30
_STEP = 1 << 16
_ZEROS = bytes(_STEP)
_HEADER_BYTES = 4 << 20  # holds the 65,535 program headers that an ELF header can count
_SPARE_DISK = 256 << 20


_Reader = tuple[Any, tuple[type[Exception], ...]]  # a file to read, and what it raises for damage


def _zstd(stream: IO[bytes]) -> _Reader:
    from .zstd import DecompressionParameter, ZstdError, ZstdFile

    long_window = {DecompressionParameter.window_log_max.value: 31}  # as `zstd --long=31` needs
    return ZstdFile(stream, options=long_window), (ZstdError,)


_READERS: dict[bytes, Callable[[IO[bytes]], _Reader]] = {
    b"\x28\xb5\x2f\xfd": _zstd,
    b"\x50\x2a\x4d\x18": _zstd,  # pzstd starts with a frame to skip
    b"\xfd7zXZ\0": lambda stream: (lzma.open(stream), (lzma.LZMAError,)),  # noqa: SIM115
    b"\x1f\x8b": lambda stream: (gzip.open(stream), (zlib.error, gzip.BadGzipFile)),  # noqa: SIM115
}
_OTHER_FORMATS = {
    b"MDMP": "is a minidump; open it in lldb, with `lldb PROGRAM -c FILE`, and use the `ghc` commands there",
    b"\xcf\xfa\xed\xfe": "is a Mach-O file; open it in lldb, and use the `ghc` commands there",
    b"MZ": "is a Windows program; open it in gdb or lldb, and use the `ghc` commands there",
    b"\x04\x22\x4d\x18": "is compressed with lz4; expand it with `lz4 -d` first",
    b"BZh": "is compressed with bzip2; expand it with `bunzip2` first",
    b"PK\x03\x04": "is a zip archive; unpack it first",
    b"ProblemType:": "is an Apport report; `apport-unpack` takes the core out of it, as CoreDump",
    b"#!": "is a script; use the program that it starts",
}


@contextmanager
def expanded(path: str, stream: IO[bytes]) -> Iterator[IO[bytes]]:
    """The contents of a compressed ELF file, in a sparse, nameless temporary file."""
    stream.seek(0)
    head = stream.read(16)
    stream.seek(0)
    make = next((make for magic, make in _READERS.items() if head.startswith(magic)), None)
    if make is None:
        raise _not_elf(path, head, "is not an ELF file, nor one compressed with zstd, xz or gzip")
    with tempfile.TemporaryFile() as plain:
        _expand(path, _blocks(path, *make(stream)), plain)
        plain.truncate()
        plain.flush()
        written = os.fstat(stream.fileno()).st_mtime
        os.utime(plain.fileno(), (written, written))
        yield plain


def _not_elf(path: str, head: bytes, otherwise: str) -> InspectError:
    if not head:
        return InspectError(f"{path} is empty; a full disk or `ulimit -c` may be why")
    known = (advice for magic, advice in _OTHER_FORMATS.items() if head.startswith(magic))
    return InspectError(f"{path} {next(known, otherwise)}")


def _blocks(path: str, reader: Any, damage: tuple[type[Exception], ...]) -> Iterator[bytes]:
    try:
        while block := reader.read(_STEP):
            yield block
    except EOFError:
        return  # Cut short: what came out is a truncated file, and is reported as one.
    except damage as error:
        raise InspectError(f"{path} is damaged and cannot be expanded ({error})") from error


def _expand(path: str, blocks: Iterator[bytes], plain: IO[bytes]) -> None:
    room = shutil.disk_usage(tempfile.gettempdir()).free - _SPARE_DISK
    head, limit = bytearray(), None
    for block in blocks:
        if not head and not block.startswith(b"\x7fELF"):
            raise _not_elf(path, block, "does not hold an ELF file; if it is an archive, unpack it first")
        if limit is None:
            head += block
            limit = _stated_size(head)
            if limit and limit > MAX_EXPANDED_BYTES:
                raise InspectError(
                    f"{path} would expand to {limit >> 30:,} GiB, more than {MAX_EXPANDED_BYTES >> 30}; "
                    "expand it yourself, to a sparse file"
                )
        if block == _ZEROS:
            plain.seek(_STEP, 1)
        else:
            room -= plain.write(block)
        if room < 0:
            raise InspectError(f"no room to expand {path}; set TMPDIR to a larger disk")
        # Going a block past the end lets the reader reach its checksum.
        if plain.tell() > (_HEADER_BYTES if limit is None else limit + _STEP):
            return
    if not head:
        raise InspectError(f"{path} is cut short before any of its contents")


def _stated_size(head: bytearray) -> int | None:
    """How long the headers say that an ELF file is; nothing after that is read. None until they are whole."""
    try:
        return ElfHeader(head).stated_size()
    except struct.error:
        return None
