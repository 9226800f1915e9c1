"""The product's dependencies, fetched by pip for a Python that may have no interpreter outside a debugger."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from ghc_common.errors import InspectError

if TYPE_CHECKING:
    from .hosts import Python

_REQUIREMENTS = Path(__file__).with_name("requirements.txt")
_IMPORT_NAMES = {"pyelftools": "elftools"}


def module_names() -> list[str]:
    names = re.findall(r"^[\w-]+", _REQUIREMENTS.read_text(encoding="utf-8"), re.MULTILINE)
    return [_IMPORT_NAMES.get(name, name) for name in names]


def are_current(folder: Path) -> bool:
    stamp = folder / _REQUIREMENTS.name
    return stamp.is_file() and stamp.read_bytes() == _REQUIREMENTS.read_bytes()


def fetch(folder: Path, python: Python) -> None:
    """Fill the folder afresh. If that fails, what it held stays."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        new = Path(scratch, "new")
        abi = f"cp{python.major}{python.minor}{python.abi_flags}"
        wanted = ["--python-version", python.version, "--abi", abi, "--only-binary", ":all:"]
        placed = ["--target", str(new), "--no-user", "--no-compile"]
        done = _run([*_pip(Path(scratch)), "install", *wanted, *placed, "-r", str(_REQUIREMENTS)], scratch)
        if done.returncode:
            said = "\n".join(done.stderr.strip().splitlines()[-5:])
            raise InspectError(
                f"pip could not fetch the dependencies for Python {python.version}; check the network and "
                f"pip's settings, and try again. It said:\n{said}"
            )
        shutil.copyfile(_REQUIREMENTS, new / _REQUIREMENTS.name)
        if folder.exists():
            folder.rename(Path(scratch, "old"))
        new.rename(folder)


def _pip(scratch: Path) -> list[str]:
    """A command that runs pip. Any Python's will do, since it is told which one to fetch for."""
    # The installed shell command runs without site-packages, so this process cannot tell by importing.
    for command in ([sys.executable, "-m", "pip"], ["pip3"]):
        if shutil.which(command[0]) and _run([*command, "--version"], scratch).returncode == 0:
            return command
    if _run([sys.executable, "-m", "venv", "venv"], scratch).returncode == 0:
        return [str(scratch / "venv/bin/python"), "-m", "pip"]
    # Debian and Ubuntu ship Python without pip or ensurepip, but let anyone download a package.
    if shutil.which("apt-get") and _run(["apt-get", "download", "python3-pip-whl"], scratch).returncode == 0:
        _run(["dpkg-deb", "--extract", str(next(scratch.glob("*.deb"))), "deb"], scratch)
        for wheel in scratch.glob("deb/**/pip-*.whl"):
            return [sys.executable, str(wheel / "pip")]
    raise InspectError(f"{sys.executable} has no pip; install it (on Debian, python3-pip) and try again")


def _run(command: list[str], folder: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command,
        cwd=folder,
        env={**os.environ, "PIP_REQUIRE_VIRTUALENV": "false", "PIP_DISABLE_PIP_VERSION_CHECK": "true"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
