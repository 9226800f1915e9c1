"""Make the tests' virtual environment, and print its folder. It holds dependencies, never the product."""

import sys
import sysconfig
import tomllib

from ghc_inspect.install.dependencies import requirements

from .provision import CACHE, REPO, announce, check_output, digest, locked


def _wanted():
    project = tomllib.loads((REPO / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    return [*requirements(sys.version_info[:2], for_shell=True), *project["optional-dependencies"]["test"]]


def virtual_environment():
    # Only ever added to, since a run from another checkout may be using it.
    folder, wanted = CACHE / f"venv-{sysconfig.get_python_version()}", _wanted()
    stamp = folder / f".has-{digest(wanted)}"
    with locked("venv"):
        if not (folder / "bin/pip").exists():
            check_output([sys.executable, "-m", "venv", "--clear", folder])
        if not stamp.exists():
            announce("Python packages")
            check_output([folder / "bin/python", "-m", "pip", "install", "--only-binary", ":all:", *wanted])
            stamp.touch()
    return folder


if __name__ == "__main__":
    print(virtual_environment())
