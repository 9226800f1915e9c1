"""The files of one installation.

PREFIX/bin/ghc-inspect               the shell command, unless pip or pipx supplies it
PREFIX/lib/ghc-inspect/product/      the loader and the packages, which every Python shares
PREFIX/lib/ghc-inspect/python/TAG/   the dependencies for one Python
PREFIX/lib/ghc-inspect/record.json   what was done outside that folder
"""

import argparse
import importlib.util
import json
import os
import shlex
import shutil
from contextlib import suppress
from pathlib import Path

from ghc_common.errors import InspectError

from .layout import PACKAGES, default_prefix, library_folder
lazy from .hosts import Host, Python

LOADER = "ghc_inspect_loader"
MARK = "# Written by ghc-inspect's installer."


def add_prefix_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--prefix", metavar="DIR", help="the folder to install under (default: ~/.local)")


class Installation:
    def __init__(self, prefix: str | None) -> None:
        self.prefix = Path(os.path.abspath(os.path.expanduser(prefix or default_prefix())))
        if "\n" in str(self.prefix):
            raise InspectError(
                "an init file cannot name a folder with a line break in it; choose another --prefix"
            )
        self.folder = Path(library_folder(str(self.prefix)))
        self.product = self.folder / "product"
        self.command = self.prefix / "bin/ghc-inspect"
        self._record = self.folder / "record.json"
        try:
            record = json.loads(self._record.read_bytes())
        except FileNotFoundError, ValueError:
            record = {}
        self.debuggers: dict[str, str] = record.get("debuggers", {})  # path: kind
        self.init_files: dict[str, str] = record.get("init_files", {})  # path: kind
        self._files: list[str] = record.get("files", [])
        self._folders: list[str] = record.get("folders", [])

    @property
    def exists(self) -> bool:
        return self._record.is_file()

    def dependencies(self, python: Python) -> Path:
        return self.folder / "python" / python.tag

    def load_command(self, kind: str) -> str:
        """The init file's line. Under the home folder it starts with ~, so that it can be shared."""
        path = self.folder / "load_gdb.py" if kind == "gdb" else self.product / f"{LOADER}.py"
        home = Path.home()
        name = f"~/{path.relative_to(home)}" if path.is_relative_to(home) else str(path)
        if kind == "gdb":
            return f"source {name}"
        return "command script import '{}'".format(name.replace("'", "'\"'\"'"))

    def create(self) -> None:
        if not self.exists and self.folder.is_dir() and any(self.folder.iterdir()):
            raise InspectError(f"{self.folder} holds something else; move it or choose another --prefix")
        self._make_folders(self.folder)
        self.save()

    def create_loader(self) -> None:
        self.product.mkdir(exist_ok=True)
        _update(
            self.product / f"{LOADER}.py", Path(__file__).with_name("loader.py").read_text(encoding="utf-8")
        )
        for entry in ("load_gdb", "run_shell"):
            # gdb runs this in the namespace of the user's own scripts, so it binds no name.
            lines = [
                f'__import__("sys").path.insert(0, {str(self.product)!a})',
                f'__import__("{LOADER}").{entry}()',
            ]
            _update(self.folder / f"{entry}.py", "\n".join([*lines, ""]))

    def place_packages(self, copy: bool) -> None:
        """A checkout is copied, so that it can go. What pip installed is linked, so that upgrades carry."""
        for name in PACKAGES:
            spec = importlib.util.find_spec(name)
            if spec is None or spec.origin is None:
                raise InspectError(f"the package {name} is missing; install ghc-inspect again")
            source, target = Path(spec.origin).parent.resolve(), self.product / name
            if copy and (target.is_symlink() or _contents(source) != _contents(target)):
                _remove(target)
                shutil.copytree(source, target, ignore=shutil.ignore_patterns("__pycache__"))
            elif not copy and target.resolve() != source:
                _remove(target)
                target.symlink_to(source)

    def check_command_is_ours(self) -> None:
        if _is_someone_elses(self.command):
            raise InspectError(
                f"{self.command} is not from install.sh; run `ghc-inspect setup` to use it, or remove it"
            )

    def place_command(self, shell: Host) -> None:
        start = shlex.join([shell.path, "-I", "-S", str(self.folder / "run_shell.py")])
        self.place_file(self.command, f'#!/bin/sh\n{MARK}\nexec {start} "$@"\n')
        if not os.access(self.command, os.X_OK):
            self.command.chmod(0o755)

    def place_file(self, path: Path, text: str) -> None:
        """Write a file outside our own folder, with MARK in it, unless someone else's is there."""
        if _is_someone_elses(path):
            return
        self._make_folders(path.parent)
        self._files = sorted({*self._files, str(path)})
        self.save()
        _update(path, text)

    def save(self) -> None:
        record = {
            "debuggers": self.debuggers,
            "init_files": self.init_files,
            "files": self._files,
            "folders": self._folders,
        }
        _update(self._record, json.dumps(record, indent=2, sort_keys=True) + "\n")

    def delete(self) -> None:
        for path in filter(_is_marked, map(Path, {*self._files, str(self.command)})):
            path.unlink()
        shutil.rmtree(self.folder)
        for folder in sorted(self._folders, reverse=True):
            with suppress(OSError):  # Something else lives there now.
                os.rmdir(folder)

    def _make_folders(self, folder: Path) -> None:
        self._folders += [str(path) for path in (folder, *folder.parents) if not path.exists()]
        folder.mkdir(parents=True, exist_ok=True)


def _is_marked(path: Path) -> bool:
    return path.is_file() and MARK.encode() in path.read_bytes()


def _is_someone_elses(path: Path) -> bool:
    return os.path.lexists(path) and not _is_marked(path)


def _update(path: Path, text: str) -> None:
    content = os.fsencode(text)
    if not path.is_file() or path.read_bytes() != content:
        path.write_bytes(content)


def _remove(path: Path) -> None:
    if path.is_symlink():
        path.unlink()
    elif path.exists():
        shutil.rmtree(path)


def _contents(folder: Path) -> dict[Path, bytes]:
    files = (path for path in folder.rglob("*") if path.is_file() and path.parent.name != "__pycache__")
    return {path.relative_to(folder): path.read_bytes() for path in files}
