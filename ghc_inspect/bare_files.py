"""Taking `ghc-inspect triage ./program core` as gdb would: people type that before they read the usage."""

import os
from collections.abc import Sequence

from ghc_common.commands.spec import Argument

_CORE_TYPES = (b"\4\0", b"\0\4")  # ET_CORE, in either byte order
_COMPRESSED = (".zst", ".xz", ".gz", ".lz4")


def _head(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(18)
    except OSError:
        return b""


def looks_like_a_core(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    name, head = os.path.basename(path), _head(path)
    if head.startswith(b"\x7fELF") and len(head) == 18:
        return head[16:] in _CORE_TYPES
    # An empty one, cut off by a limit or a full disk, deserves a mention too.
    named = "core" in name.replace("-", ".").replace("_", ".").split(".")
    return named and (not head or name.endswith(_COMPRESSED))


def with_options(words: list[str], arguments: Sequence[Argument]) -> list[str]:
    """The words, with `--core` and `--exe` put before such files unless a target is named already."""
    if any(word.partition("=")[0] in ("--core", "--pid") for word in words):
        return words
    with_value = {name for each in arguments if each.is_option and each.kind != "flag" for name in each.names}
    options: dict[str, int] = {}
    for index, (before, word) in enumerate(zip(["", *words], words)):
        if before not in with_value and os.path.isfile(word):
            if looks_like_a_core(word):
                options["--core"] = index  # The last, since `heap diff` takes an earlier one first.
            elif _head(word).startswith(b"\x7fELF"):
                options["--exe"] = index
    names = {index: f"{name}=" for name, index in options.items()} if "--core" in options else {}
    return [names.get(index, "") + word for index, word in enumerate(words)]
