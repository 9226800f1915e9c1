"""Finding a module's interface file, and having GHC print it.

The only compilers that are run are one that the user names and those on PATH.
"""

from __future__ import annotations

import os
import re
from functools import cached_property
from glob import escape, glob
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from .. import __version__, log
from ..errors import InspectError

if TYPE_CHECKING:
    from collections.abc import Iterator
    from pathlib import Path

    from ..loaded import Binary

_MODULE = re.compile(r"[A-Z][\w']*(\.[A-Z][\w']*)*")
_BUILD_FOLDERS = ("dist-newstyle", ".stack-work", "dist")
_PLAIN_DEPTH, _BUILD_DEPTH = 3, 10
_MAX_ENTRIES = 20_000  # that are looked at under one folder
_TIMEOUT = 60
_MAGIC_SIZE = 4
_WORTH_KEEPING = 50_000  # bytes
_MAX_KEPT = 500
_CLOCK_SLACK = 0.2  # seconds, for files that were copied together


class Settings(NamedTuple):
    folders: tuple[str, ...] = ()  # of interface files, or package databases
    ghc: str | None = None

    @staticmethod
    def given(folders: str | None = None, ghc: str | None = None) -> Settings:
        """What the options say, or else the environment."""
        listed = folders or os.environ.get("GHC_INSPECT_INTERFACES", "")
        settings = Settings(
            tuple(filter(None, listed.split(os.pathsep))), ghc or os.environ.get("GHC_INSPECT_GHC")
        )
        for folder in settings.folders if folders else ():
            if not os.path.isdir(folder):
                raise InspectError(f"{folder} is not a folder; --interfaces takes one that holds .hi files")
        if ghc and not _program(ghc):
            raise InspectError(f"cannot run {ghc}; --ghc takes the compiler that built the program")
        return settings


class Candidate(NamedTuple):
    path: str
    is_installed: bool  # in a package database, under the id of the very unit


class InterfaceFiles:
    """Use `binary.shared(InterfaceFiles)`."""

    def __init__(self, binary: Binary) -> None:
        version = binary.reader.version
        self._executable = os.path.realpath(binary.images.all[0].path)
        self.release = ".".join(map(str, version))
        self._stamp = f"{version[0]}{version[1]:02}{version[2]}".encode()
        self._suffixes = [".p_hi", ".hi"] if binary.reader.way.profiled else [".hi", ".dyn_hi"]
        self.configure(Settings.given())

    def configure(self, settings: Settings) -> None:
        self._settings = settings
        for name in ("_local_folders", "_descriptions"):
            vars(self).pop(name, None)
        names = [settings.ghc] if settings.ghc else [f"ghc-{self.release}", "ghc"]
        self.compiler = next(filter(None, map(_program, names)), None)

    def candidates(self, module: str, unit: str) -> Iterator[Candidate]:
        """The likeliest first. Without a unit, any package that has the module will do."""
        if not _MODULE.fullmatch(module):
            return
        is_local = unit in ("", "main") or "-inplace-" in unit
        for is_installed in (False, True) if is_local else (True, False):
            folders = self._import_folders(module, unit) if is_installed else self._local_folders
            for folder in folders:
                for suffix in self._suffixes:
                    path = os.path.join(folder, *module.split(".")) + suffix
                    if self._is_of_this_release(path):
                        built_here = any(part in _BUILD_FOLDERS for part in path.split(os.sep))
                        yield Candidate(path, is_installed and not built_here)
                        break

    def _is_of_this_release(self, path: str) -> bool:
        if not os.path.isfile(path):
            return False
        with log.skipping(path, OSError), open(path, "rb") as file:
            # Old releases write each digit in four bytes.
            if self._stamp in file.read(64)[_MAGIC_SIZE:].replace(b"\0", b""):
                return True
            log.skipped(path, f"it is not GHC {self.release}'s")
        return False

    def mentions(self, module: str, unit: str, name: str) -> bool:
        for path, _ in self.candidates(module, unit):
            with log.skipping(path, OSError), open(path, "rb") as file:
                if name.encode() in file.read():
                    return True
        return False

    def is_named(self, path: str) -> bool:
        """Whether the user pointed to it."""
        return any(path.startswith(folder) for folder in self._settings.folders)

    def is_newer_than_program(self, path: str) -> bool:
        with log.skipping("the age of an interface file", OSError):
            return os.path.getmtime(path) > os.path.getmtime(self._executable) + _CLOCK_SLACK
        return False

    def show(self, path: str) -> str:
        """Its declarations, or nothing. GHC is slow over a large file, so those are kept, by its contents."""
        from .declarations import essentials

        if not self.compiler:
            return ""
        kept = None
        with log.skipping("the cache of interface files", OSError, UnicodeError):
            kept = _cache_file(path) if os.path.getsize(path) > _WORTH_KEEPING else None
            if kept and kept.exists():
                return kept.read_text(encoding="utf-8")
        # A package environment in the working folder would be loaded for nothing.
        text = essentials(self._run("--show-iface", os.path.abspath(path), "-package-env=-"))
        if text and kept:
            with log.skipping("the cache of interface files", OSError):
                kept.parent.mkdir(0o700, parents=True, exist_ok=True)
                for old in sorted(kept.parent.iterdir(), key=os.path.getmtime)[:-_MAX_KEPT]:
                    old.unlink()
                draft = kept.with_suffix(f".{os.getpid()}")
                draft.write_text(text, encoding="utf-8")
                draft.replace(kept)
        return text

    def _run(self, *arguments: str) -> str:
        if self.compiler:
            import subprocess

            with log.skipping(f"{self.compiler} {arguments[0]}", OSError, subprocess.SubprocessError):
                done = subprocess.run(
                    [self.compiler, *arguments],
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    timeout=_TIMEOUT,
                    check=True,
                    env={**os.environ, "GHC_CHARENC": "UTF-8"},
                )
                return done.stdout.decode(errors="replace")
        return ""

    @cached_property
    def _projects(self) -> list[str]:
        """The nearest folders, at or above the program and the working folder, that hold a build folder."""
        found = []
        for start in (os.path.dirname(self._executable), os.path.abspath(".")):
            while not any(os.path.isdir(os.path.join(start, name)) for name in _BUILD_FOLDERS):
                if start == (start := os.path.dirname(start)):
                    break
            else:
                found.append(start)
        return list(dict.fromkeys(found))

    @cached_property
    def _local_folders(self) -> list[str]:
        home, name = os.path.split(self._executable)
        roots = [(folder, _BUILD_DEPTH) for folder in self._settings.folders] + [(home, _PLAIN_DEPTH)]
        for project in self._projects:
            for pattern in (*_BUILD_FOLDERS, "*/.stack-work"):
                roots += [(each, _BUILD_DEPTH) for each in glob(os.path.join(escape(project), pattern))]
        # Each executable of a package has a Main.hi, under its own name.
        ranked = (sorted(_folders(*root), key=lambda folder: f"{name}-tmp" not in folder) for root in roots)
        return list(dict.fromkeys(folder for folders in ranked for folder in folders))

    @cached_property
    def _descriptions(self) -> list[str]:
        """The `.conf` file of every package in sight."""
        release, home = self.release, escape(os.path.expanduser("~"))
        patterns = [escape(folder) for folder in self._settings.folders]
        for project in map(escape, self._projects):
            patterns += [
                f"{project}/dist-newstyle/packagedb/ghc-{release}*",
                f"{project}/dist/package.conf.inplace",
            ]
            patterns.append(f"{project}/.stack-work/install/*/*/{release}/pkgdb")
        patterns += map(escape, os.environ.get("GHC_PACKAGE_PATH", "").split(os.pathsep))
        patterns.append(escape(self._run("--print-global-package-db").strip()))
        state = escape(os.environ.get("XDG_STATE_HOME", "")) or f"{home}/.local/state"
        for cabal in (escape(os.environ.get("CABAL_DIR", "")) or f"{home}/.cabal", f"{state}/cabal"):
            patterns.append(f"{cabal}/store/ghc-{release}*/package.db")
        stack = escape(os.environ.get("STACK_ROOT", "")) or f"{home}/.stack"
        patterns += [f"{stack}/snapshots/*/*/{release}/pkgdb", f"{home}/.ghc/*-{release}/package.conf.d"]
        return [path for pattern in patterns if pattern for path in sorted(glob(f"{pattern}/*.conf"))]

    def _import_folders(self, module: str, unit: str) -> Iterator[str]:
        for path in self._descriptions if unit != "main" else ():
            stem = os.path.basename(path).removesuffix(".conf")
            if stem.startswith(unit) or unit.startswith(stem):
                with log.skipping(path, OSError), open(path, encoding="utf-8", errors="replace") as file:
                    text = file.read()
                    # The units that come with GHC go by their names alone.
                    if module in text and (not unit or unit in (*_entry(text, "id"), *_entry(text, "name"))):
                        root = os.path.dirname(os.path.dirname(path))
                        yield from (each.replace("${pkgroot}", root) for each in _entry(text, "import-dirs"))


def _program(name: str) -> str | None:
    """As `shutil.which`, whose module takes longer to import than a record takes to show."""
    paths = [name] if os.sep in name else [os.path.join(folder, name) for folder in os.get_exec_path()]
    return next((os.path.abspath(p) for p in paths if os.path.isfile(p) and os.access(p, os.X_OK)), None)


def _cache_file(interface: str) -> Path:
    from hashlib import sha256
    from pathlib import Path

    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    digest = sha256(__version__.encode() + Path(interface).read_bytes())
    return Path(home, "ghc-inspect", "interfaces", digest.hexdigest())


def _entry(description: str, name: str) -> list[str]:
    found = re.search(rf"^{name}:(.*(?:\n[ \t].*)*)", description, re.MULTILINE)
    words = re.findall(r'"([^"]*)"|([^\s,]+)', found[1]) if found else []
    return [quoted or bare for quoted, bare in words]


def _folders(root: str, depth: int) -> list[str]:
    """The nearest first."""
    found, seen = [(root, 0)], 0
    for folder, level in found:
        if level < depth and seen < _MAX_ENTRIES:
            with log.skipping(folder, OSError), os.scandir(folder) as listing:
                entries = list(islice(listing, _MAX_ENTRIES - seen))
                seen += len(entries)
                inner = (e for e in entries if e.is_dir(follow_symlinks=False) and e.name != ".git")
                found += sorted((each.path, level + 1) for each in inner)
    return [folder for folder, _ in found]
