"""Make the tests' virtual environment, and print its folder. It holds dependencies, never the product."""

from __future__ import annotations

import sys
import sysconfig
import tomllib

from .provision import (
    CACHE,
    REPO,
    announce,
    check_output,
    digest,
    locked,
    product_requirements,
)


def requirements():
    project = tomllib.loads((REPO / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    return [*product_requirements(), *project["optional-dependencies"]["test"]]


def virtual_environment():
    # Only ever added to, since a run from another checkout may be using it.
    folder, wanted = CACHE / f"venv-{sysconfig.get_python_version()}", requirements()
    stamp = folder / f".has-{digest(wanted)}"
    with locked("venv"):
        if not (folder / "bin/pip").exists():
            check_output([sys.executable, "-m", "venv", "--clear", folder])
        if not stamp.exists():
            announce("Python packages")
            check_output([folder / "bin/python", "-m", "pip", "install", *wanted])
            stamp.touch()
    return folder


if __name__ == "__main__":
    print(virtual_environment())
