"""One marked block in a debugger's init file, added and removed without touching any other byte."""

import os
import re
from pathlib import Path

from ghc_common.errors import InspectError

_BEGIN, _END = b"# >>> ghc-inspect >>>", b"# <<< ghc-inspect <<<"
# The first line remembers what else adding the block did, so that removing it needs no backup.
_NEW_FILE, _NEW_LINE = b" (created this file)", b" (ended the line above)"
_BLOCK = re.compile(
    rb"^[ \t]*%b(?P<note>[^\r\n]*)\r?\n(?P<body>.*?)^[ \t]*%b[^\n]*\n?" % (_BEGIN, _END),
    re.MULTILINE | re.DOTALL,
)


def has_block(path: Path, command: str) -> bool:
    block = _find(path, _read(path))
    return block is not None and os.fsencode(command) in map(bytes.strip, block["body"].splitlines())


def add_block(path: Path, command: str) -> None:
    """Make the file's block hold `command`. A new block goes last, where its failure could skip nothing."""
    if has_block(path, command):
        return
    old = _read(path)
    newline = b"\r\n" if b"\r\n" in old else b"\n"
    body = os.fsencode(command) + newline
    if block := _find(path, old):
        new = old[: block.start("body")] + body + _users_lines(block) + old[block.end("body") :]
    else:
        note = _NEW_FILE if not path.exists() else _NEW_LINE if old and not old.endswith(b"\n") else b""
        gap = newline if note == _NEW_LINE else b""
        # After a lone carriage return, a bare line feed could not be told from a CRLF when it is removed.
        gap = b"\r\n" if gap and old.endswith(b"\r") else gap
        new = old + gap + _BEGIN + note + newline + body + _END + newline
    _write(path, new, f"add this line to it: {command}")


def remove_block(path: Path, command: str) -> bool:
    """Remove the block if it holds `command`, and so belongs to this installation."""
    old = _read(path)
    block = _find(path, old)
    if block is None or not has_block(path, command):
        return False
    before = old[: block.start()]
    after = _users_lines(block) + old[block.end() :]
    if _NEW_LINE in block["note"] and not after:
        before = before.removesuffix(b"\n").removesuffix(b"\r")
    if _NEW_FILE in block["note"] and not before and not after:
        path.resolve().unlink()
    else:
        _write(path, before + after, "remove the ghc-inspect block from it")
    return True


def _users_lines(block: re.Match[bytes]) -> bytes:
    """Lines that the user has put inside the block stay."""
    lines = block["body"].splitlines(keepends=True)
    return b"".join(line for line in lines if b"/lib/ghc-inspect/" not in line)


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""


def _find(path: Path, text: bytes) -> re.Match[bytes] | None:
    block = _BLOCK.search(text)
    if not text.count(_BEGIN) == text.count(_END) == (1 if block else 0):
        raise InspectError(f"the ghc-inspect block in {path} is repeated or broken; delete it and try again")
    return block


def _write(path: Path, content: bytes, by_hand: str) -> None:
    # In place, and cut only afterwards: links, owner and mode stay, and a full disk loses nothing.
    try:
        with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o644), "wb") as file:
            file.write(content)
            file.truncate()
    except OSError as error:
        raise InspectError(f"cannot write {path} ({error.strerror}); {by_hand}") from error
