"""`ghc-inspect setup` and install.sh: make every gdb and lldb load the extension, or undo that."""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from ghc_common.errors import InspectError

from ..completion import SCRIPTS
from . import dependencies, doctor, init_files
from .hosts import Host, add_debugger_options, find_debuggers, shell_host
from .installation import MARK, Installation, add_prefix_option
from .layout import PACKAGES

_DEMO = ["stack", "--core", "examples/basket.core.xz", "--exe", "examples/basket.xz"]
_COMPLETION_FILES = {
    "bash": "share/bash-completion/completions/ghc-inspect",
    "zsh": "share/zsh/site-functions/_ghc-inspect",
    "fish": "share/fish/vendor_completions.d/ghc-inspect.fish",
}

# The debugger's own Python must do this: bytecode differs by release, and it may never write any itself.
_COMPILE = """
import compileall, re
answer = [bool(compileall.compile_dir(folder, quiet=2, rx=re.compile(re.escape(folder) + ".*/tests/")))
          for folder in {folders!a}]
"""


def main(argv: list[str], from_checkout: bool = False) -> int:
    options = _parser(from_checkout).parse_args(argv)
    try:
        installation = Installation(options.prefix)
        if options.uninstall:
            _uninstall(installation)
            return 0
        status = 0 if _install(installation, options, from_checkout) else 1
        return (_demo(installation) or status) if from_checkout and options.demo else status
    except InspectError as error:
        print(f"ghc-inspect: {error}", file=sys.stderr)
    except OSError as error:
        print(f"ghc-inspect: {error}; fix that, or choose another --prefix", file=sys.stderr)
    except KeyboardInterrupt:
        print("\nghc-inspect: interrupted; run it again to finish", file=sys.stderr)
        return 130
    return 2


def _parser(from_checkout: bool) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="install.sh" if from_checkout else "ghc-inspect setup",
        description="Make gdb and lldb load ghc-inspect. Needs no root, and is safe to repeat.",
    )
    add_prefix_option(parser)
    add_debugger_options(parser)
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--uninstall", action="store_true", help="remove it, and restore the init files")
    if from_checkout:
        action.add_argument("--demo", action="store_true", help="afterwards, explain a recorded crash")
    return parser


def _install(installation: Installation, options: argparse.Namespace, from_checkout: bool) -> bool:
    """False if a debugger that could load the extension does not."""
    found = find_debuggers(options, installation.debuggers)
    debuggers = [debugger for debugger in found if _is_usable(debugger)]
    installation.create()
    has_command = from_checkout or Path(__file__).is_relative_to(installation.product)
    hosts = [shell_host(), *debuggers] if has_command else debuggers
    # Where a debugger has the shell's Python they share a folder, with all that the shell needs.
    one_per_python = {host.python: host for host in reversed(hosts)}.values()
    if has_command:
        installation.check_command_is_ours()
    # First, so that an earlier copy's code is not replaced unless its successor can run.
    for host in one_per_python:
        _fetch_dependencies(installation, host)
    installation.create_loader()
    installation.place_packages(copy=from_checkout)
    if has_command:
        installation.place_command(hosts[0])
    for host in one_per_python:
        _compile(host, [installation.product, *(installation.product / name for name in PACKAGES)])
    for folder in filter(dependencies.are_outdated, list(installation.folder.glob("python/*"))):
        shutil.rmtree(folder)

    for shell, path in _COMPLETION_FILES.items():
        installation.place_file(installation.prefix / path, f"{SCRIPTS[shell]}{MARK}\n")
    verdicts = [_register(installation, debugger) for debugger in debuggers]
    if not found:
        print(doctor.NO_DEBUGGER)
    if has_command:
        print(f"{installation.command}: ready")
        _advise_on_path(installation.command)
    return all(verdicts)


def _is_usable(debugger: Host) -> bool:
    try:
        return bool(debugger.python)
    except InspectError as error:
        print(f"{debugger.path}: left out: {error}")
        return False


def _fetch_dependencies(installation: Installation, host: Host) -> None:
    folder = installation.dependencies(host.python)
    if not dependencies.are_current(folder, host):
        print(f"Fetching dependencies for Python {host.python.version}...", flush=True)
        dependencies.fetch(folder, host)
        _compile(host, [folder])


def _compile(host: Host, folders: list[Path]) -> None:
    host.ask(_COMPILE.format(folders=list(map(str, folders))))


def _register(installation: Installation, debugger: Host) -> bool:
    installation.debuggers[debugger.path] = debugger.kind
    installation.init_files[str(debugger.init_file)] = debugger.kind
    installation.save()
    try:
        init_files.add_block(debugger.init_file, installation.load_command(debugger.kind))
    except (InspectError, OSError) as error:
        print(f"{debugger.path}: {error}")
    return doctor.report(debugger, installation)


def _advise_on_path(command: Path) -> None:
    first = shutil.which(command.name)
    if first is None or not os.path.samefile(first, command):
        folder = shlex.quote(str(command.parent))
        print(f'To run it by name, add to your shell\'s profile: export PATH={folder}:"$PATH"')


def _demo(installation: Installation) -> int:
    print(
        f"\nA segfault in examples/Basket.hs, from its core:\n\n$ ghc-inspect {shlex.join(_DEMO)}", flush=True
    )
    return subprocess.call([installation.command, *_DEMO], cwd=Path(__file__).parents[2])


def _uninstall(installation: Installation) -> None:
    # The usual places too: the record may have been deleted, or the user may have moved a file.
    home = Path.home()
    config = Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config")
    files = {
        home / ".gdbinit": "gdb",
        config / "gdb/gdbinit": "gdb",
        home / ".lldbinit": "lldb",
        home / ".lldbinit-lldb": "lldb",
        **{Path(path): kind for path, kind in installation.init_files.items()},
    }
    for path, kind in files.items():
        if init_files.remove_block(path, installation.load_command(kind)):
            print(f"Restored {path}")
    if installation.exists:
        installation.delete()
        print(f"Removed ghc-inspect from {installation.prefix}")
    else:
        print(f"Nothing is installed under {installation.prefix}; for another place, use --prefix")
