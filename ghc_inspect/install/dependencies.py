"""The product's dependencies, fetched by pip for a Python that may have no interpreter outside a debugger."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ghc_common.errors import InspectError

lazy from .hosts import Host

_STAMP = "requirements.txt"
_IMPORT_NAMES = {"pyelftools": "elftools", "xstatic-d3": "xstatic.pkg.d3"}


def requirements(python: tuple[int, int], for_shell: bool) -> list[str]:
    files = ["requirements.txt", *(["shell-requirements.txt"] if for_shell else [])]
    wanted = [line for name in files for line in Path(__file__).with_name(name).read_text().split()]
    # This cannot be an environment marker: pip applies those to its own Python, not the one it fetches for.
    return wanted + (["backports.zstd>=1.9"] if python < (3, 14) else [])


def _wanted_by(host: Host) -> list[str]:
    return requirements(host.python[:2], for_shell=host.is_shell)


def module_names(host: Host) -> list[str]:
    names = (re.split(r"[^\w.-]", requirement)[0] for requirement in _wanted_by(host))
    return [_IMPORT_NAMES.get(name, name) for name in names]


def _held_by(folder: Path) -> set[str]:
    stamp = folder / _STAMP
    return set(stamp.read_text().split()) if stamp.is_file() else set()


def are_current(folder: Path, host: Host) -> bool:
    return _held_by(folder) == set(_wanted_by(host))


def are_outdated(folder: Path) -> bool:
    """Whether an earlier release fetched them, so that this one cannot run on them."""
    return not _held_by(folder) >= set(requirements(sys.version_info[:2], for_shell=False))


def fetch(folder: Path, host: Host) -> None:
    """Fill the folder afresh. If that fails, what it held stays."""
    python = host.python
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        new, listing = Path(scratch, "new"), Path(scratch, _STAMP)
        listing.write_text("\n".join([*_wanted_by(host), ""]))
        abi = f"cp{python.major}{python.minor}{python.abi_flags}"
        wanted = ["--python-version", python.version, "--abi", abi, "--only-binary", ":all:"]
        placed = ["--target", str(new), "--no-user", "--no-compile"]
        done = _run([*_pip(Path(scratch)), "install", *wanted, *placed, "-r", str(listing)], scratch)
        if done.returncode:
            said = "\n".join(done.stderr.strip().splitlines()[-5:])
            raise InspectError(
                f"pip could not fetch the dependencies for Python {python.version}; check the network and "
                f"pip's settings, and try again. It said:\n{said}"
            )
        listing.move_into(new)
        if folder.exists():
            folder.rename(Path(scratch, "old"))
        new.rename(folder)


def _pip(scratch: Path) -> list[str]:
    """A command that runs pip. It is told which Python to fetch for."""
    # The installed shell command runs without site-packages, so this process cannot tell by importing.
    own = [sys.executable, "-m", "pip"]
    if _run([*own, "--version"], scratch).returncode == 0:
        return own
    if _run([sys.executable, "-m", "venv", "venv"], scratch).returncode == 0:
        return [str(scratch / "venv/bin/python"), "-m", "pip"]
    # The system's pip may be too old to run on this Python, or to fetch for it, but it can fetch a new pip.
    for command in _system_pips(scratch):
        if _run([*command, "install", "--no-user", "--target", "latest", "pip"], scratch).returncode == 0:
            return [sys.executable, str(scratch / "latest/pip")]
    raise InspectError(f"{sys.executable} has no pip; install it (on Debian, python3-pip) and try again")


def _system_pips(scratch: Path) -> Iterator[list[str]]:
    if shutil.which("pip3"):
        yield ["pip3"]
    # Debian and Ubuntu ship Python without pip or ensurepip, but let anyone download a package.
    if shutil.which("apt-get") and _run(["apt-get", "download", "python3-pip-whl"], scratch).returncode == 0:
        _run(["dpkg-deb", "--extract", str(next(scratch.glob("*.deb"))), "deb"], scratch)
        yield from (["/usr/bin/python3", str(wheel / "pip")] for wheel in scratch.glob("deb/**/pip-*.whl"))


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
