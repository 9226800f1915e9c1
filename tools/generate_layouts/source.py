"""Reads the runtime's headers from a GHC source tree or a git repository."""

import io
import posixpath
import re
import subprocess
import tarfile
from pathlib import Path
from typing import NamedTuple

from ghc_common.layouts import Version

from . import GenerationError
from .wanted import PRIVATE_HEADERS, PRIVATE_SOURCES

# The public headers moved from includes/ to rts/include/ in GHC 9.4.
INCLUDE_DIRECTORIES = ("rts/include", "includes", "rts")

_TOP_LEVEL = ("configure.ac", "includes", "rts")
_COMMENT = re.compile(r'("(?:\\.|[^"\\\n])*")|/\*.*?\*/|//[^\n]*', re.DOTALL)
_INCLUDE = re.compile(r'^\s*#\s*include\s*["<](.+?)[">]', re.MULTILINE)
_DEFINITION = re.compile(
    r"^(?:typedef )?struct[ \w]*\{\s*\n.*?^\}[ \w]*;|^#define \w+ +\d+ *$", re.MULTILINE | re.DOTALL
)


class Release(NamedTuple):
    version: Version
    origin: str
    headers: dict[str, str]  # path -> text without comments, for the files that a probe can reach


def read_tree(root: Path) -> Release:
    paths = [path for top in _TOP_LEVEL for path in (root / top, *(root / top).rglob("*"))]
    names = {path.relative_to(root).as_posix(): path for path in paths if path.is_file()}
    files = {name: path.read_bytes() for name, path in names.items() if _is_useful(name)}
    return _release(files, str(root), "source tree")


def read_ref(repository: Path, ref: str) -> Release:
    commit = _git(repository, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
    commit_id = commit.decode().strip()
    present = _git(repository, "ls-tree", "--name-only", commit_id, *_TOP_LEVEL).decode().split()
    files = {}
    with tarfile.open(fileobj=io.BytesIO(_git(repository, "archive", commit_id, *present))) as archive:
        for member in archive:
            if member.isfile() and _is_useful(member.name) and (file := archive.extractfile(member)):
                files[member.name] = file.read()
    return _release(files, ref, f"{ref} {commit_id[:12]}")


def _git(repository: Path, *arguments: str) -> bytes:
    result = subprocess.run(["git", "-C", str(repository), *arguments], capture_output=True, check=False)
    if result.returncode:
        raise GenerationError(f"git {' '.join(arguments)}: {result.stderr.decode(errors='replace').strip()}")
    return result.stdout


def _is_useful(name: str) -> bool:
    return name.endswith(".h") or name == "configure.ac" or name.removeprefix("rts/") in PRIVATE_SOURCES


def _release(files: dict[str, bytes], label: str, origin: str) -> Release:
    texts = {name: content.decode("latin-1") for name, content in files.items()}
    match = re.search(r"^AC_INIT\(.*?\[(\d+)\.(\d+)(?:\.(\d+))?", texts.get("configure.ac", ""), re.MULTILINE)
    if not match or "rts/Capability.h" not in texts:
        raise GenerationError(
            f"{label} is not GHC's source: it needs configure.ac and rts/Capability.h. "
            "For a repository without a work tree, name a tag or branch after it."
        )
    major, minor, patch = map(int, match.groups("0"))
    headers = _reachable_headers(texts)
    for name in PRIVATE_SOURCES:
        if text := texts.get(f"rts/{name}"):
            headers[f"rts/{name}"] = "\n".join(_DEFINITION.findall(_without_comments(text)))
    return Release((major, minor, patch), origin, headers)


def _reachable_headers(texts: dict[str, str]) -> dict[str, str]:
    headers: dict[str, str] = {}
    pending = [("rts", name) for name in ("Rts.h", *PRIVATE_HEADERS)]
    while pending:
        here, name = pending.pop()
        for directory in (here, *INCLUDE_DIRECTORIES):
            path = posixpath.normpath(f"{directory}/{name}")
            if path in texts and path not in headers:
                headers[path] = _without_comments(texts[path])
                pending += [(posixpath.dirname(path), other) for other in _INCLUDE.findall(headers[path])]
    return headers


def _without_comments(text: str) -> str:
    return _COMMENT.sub(lambda match: match[1] or " ", text)
