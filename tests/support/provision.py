"""Fetching tools into the cache that all checkouts share. Needs the standard library only."""

import fcntl
import hashlib
import os
import shlex
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from ghc_inspect.install.dependencies import requirements

REPO = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ghc-inspect-tests"
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


class ToolError(RuntimeError):
    """A tool is missing, or failed."""


def check_output(argv, timeout=3600, **options):
    """Run a program and return its standard output; a failure carries all that it printed."""
    argv = [str(word) for word in argv]
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    done = subprocess.run(
        argv, capture_output=True, encoding="utf-8", errors="replace", timeout=timeout, check=False, **options
    )
    if done.returncode:
        raise ToolError(f"{shlex.join(argv)} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def digest(*parts):
    """A short key for plain values."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


@contextmanager
def locked(name):
    """Exclude every other process that asks for the same name."""
    path = CACHE / "locks" / name.replace("/", "-")
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as handle:
        fcntl.flock(handle, fcntl.LOCK_EX)
        yield


def once(name, make, key=""):
    """The cached folder `name`, which `make(folder)` fills if it is new, half made or its key changed."""
    folder = CACHE / name
    stamp = folder / ".complete"

    def complete():
        return stamp.is_file() and stamp.read_text() == digest(key)

    if not complete():
        with locked(name):
            if not complete():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir(parents=True)
                make(folder)
                stamp.write_text(digest(key))
    return folder


def write_script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def announce(what):
    print(f"fetching {what}", file=sys.stderr, flush=True)


def _apt_get_as_root(*arguments):
    if not shutil.which("apt-get"):
        raise ToolError(f"this needs `apt-get {' '.join(arguments)}`; put the equivalent tools on PATH")
    sudo = [] if os.geteuid() == 0 else ["sudo", "-n"]
    quiet = ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-o", "DPkg::Lock::Timeout=900"]
    check_output([*sudo, *quiet, *arguments])


def _installed(package):
    query = ["dpkg-query", "--show", "--showformat=${db:Status-Status}", package]
    return subprocess.run(query, capture_output=True, check=False).stdout.startswith(b"installed")


def ensure_packages(*packages):
    """Install on the host those Debian packages that it lacks."""
    if all(map(_installed, packages)):
        return
    with locked("apt"):
        missing = [package for package in packages if not _installed(package)]
        if missing:
            announce(" ".join(missing))
            _apt_get_as_root("update")
            _apt_get_as_root("install", "--yes", "--no-install-recommends", *missing)


def ensure_program(program, *packages):
    """The path of a program on PATH, installed from `packages` (by default its namesake) if absent."""
    if not shutil.which(program):
        ensure_packages(*packages or [program])
    path = shutil.which(program)
    if path is None:
        raise ToolError(f"{program} is not on PATH")
    return Path(path)


def debian_mirror(suite=""):
    """The mirror that the host's apt uses; security suites have an archive of their own."""
    label = "Debian-Security" if suite.endswith("-security") else "Debian"
    query = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Origin: Debian", f"Label: {label}"]
    if not check_output(query):
        with locked("apt"):
            _apt_get_as_root("update")
    mirrors = check_output(query).split()
    if not mirrors:
        raise ToolError("apt is configured with no Debian mirror; put the tools on PATH instead")
    return mirrors[0]


@contextmanager
def debian_suite(suite, arch=None):
    """Options that point apt-get at fresh private lists of another suite. Needs no root."""
    name = f"apt/{suite}-{arch or 'native'}"
    state = CACHE / name
    with locked(name):
        (state / "lists/partial").mkdir(parents=True, exist_ok=True)
        (state / "sources.list").write_text(
            f"deb [signed-by={KEYRING}] {debian_mirror(suite)} {suite} main\n"
        )
        settings = {
            "Dir::Etc::sourcelist": state / "sources.list",
            "Dir::Etc::sourceparts": "-",
            "Dir::State::lists": state / "lists",
            "Dir::State::status": "/dev/null",
            "Dir::Cache": state,
        }
        if arch:
            settings.update({"APT::Architecture": arch, "APT::Architectures": arch})
        options = [f"-o{setting}={value}" for setting, value in settings.items()]
        check_output(["apt-get", *options, "update"])
        yield options


def unpack_debian(root, suite, packages, arch=None, follow=None):
    """Unpack packages of a Debian suite under `root`, without installing them.

    Of their dependencies, those whose names start with `follow` come too: "" for all, None for none.
    """
    downloads = root / ".debs"
    downloads.mkdir(parents=True)
    with debian_suite(suite, arch) as options:
        names = set(packages)
        if follow is not None:
            plan = check_output(["apt-get", *options, "-s", "--no-install-recommends", "install", *packages])
            names |= {line.split()[1] for line in plan.splitlines() if line.startswith(f"Inst {follow}")}
        check_output(["apt-get", *options, "download", *sorted(names)], cwd=downloads)
    for package in sorted(downloads.iterdir()):
        check_output(["dpkg-deb", "--extract", package, root])
    shutil.rmtree(downloads)
    for merged in ("bin", "lib", "lib64"):
        if not (root / merged).exists():
            (root / merged).symlink_to(f"usr/{merged}")


def debian_root(name, suite, packages, arch=None, follow=None):
    """A cached folder that holds the unpacked packages. See `unpack_debian`."""

    def make(folder):
        announce(name)
        unpack_debian(folder, suite, packages, arch, follow)

    return once(name, make, key=(suite, list(packages), arch, follow))


def python_libraries(version):
    """A cached folder with the product's dependencies for a debugger's Python, such as "3.11"."""
    wanted = requirements(tuple(map(int, version.split("."))), for_shell=False)

    def make(folder):
        announce(f"Python packages for {version}")
        options = ["--target", folder, "--python-version", version, "--only-binary", ":all:", "--no-compile"]
        check_output([sys.executable, "-m", "pip", "install", *options, *wanted])

    return once(f"python-{version}-{digest(wanted)}", make)


def conda_environment(name, *arguments):
    """A cached conda-forge environment; `arguments` are package specs and options of `micromamba create`."""

    def make(folder):
        if not shutil.which("micromamba"):
            raise ToolError(f"{name} comes from conda-forge: put micromamba on PATH")
        announce(name)
        create = ["micromamba", "create", "--yes", "--root-prefix", CACHE / "conda", "-c", "conda-forge"]
        with locked("conda"):
            check_output([*create, "--prefix", folder / "env", *arguments])

    return once(name, make, key=arguments) / "env"
