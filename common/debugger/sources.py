"""Finding a source file from the path that GHC recorded, which is relative to where it ran."""

from __future__ import annotations

import os


def find_source(file: str, folders: list[str], executable: str | None) -> str | None:
    """In the debugger's folders, or else above the executable, as in a cabal or stack project."""
    folders, folder = list(folders), executable or ""
    while folder != (folder := os.path.dirname(folder)):
        folders.append(folder)
    return next(filter(os.path.isfile, (os.path.abspath(os.path.join(f, file)) for f in folders)), None)
