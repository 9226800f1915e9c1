"""The GHC releases that the tests compile with."""

import re
import shlex
import shutil
import tempfile
from pathlib import Path

from .provision import ToolError, announce, check_output, ensure_packages, once, unpack_debian, write_script

SUITES = {"9.10.3": "forky", "9.6.6": "trixie", "9.0.2": "bookworm"}
GHC_VERSIONS = tuple(SUITES)
DEFAULT_GHC = GHC_VERSIONS[0]

_LIBRARIES = ("vector", "unordered-containers", "hashable", "primitive")
_SERVICE_LIBRARIES = [
    *("warp", "aeson", "async", "resource-pool", "conduit", "conduit-extra", "uuid-types", "scientific"),
    *("hspec", "tasty", "tasty-hunit", "network"),
]
_HOST_PACKAGES = ("gcc", "g++", "libc6-dev", "libgmp-dev", "libffi-dev", "libncurses-dev", "libnuma-dev")
_C_LIBRARIES = [
    "libc6",
    "libc6-dev",
    "linux-libc-dev",
    "libgmp10",
    "libgmp-dev",
    "libffi8",
    "libffi-dev",
    "libnuma1",
    "libnuma-dev",
    "libtinfo6",
]
# These suites' compilers need a newer C library than Debian 12's, so they bring theirs.
_OWN_C_LIBRARIES = {"forky": [*_C_LIBRARIES, "libc-gconv-modules-extra"], "trixie": _C_LIBRARIES}


def ipe_flags(ghc=DEFAULT_GHC):
    """The flags that give the fullest provenance this release can record; none before 9.2."""
    release = tuple(map(int, ghc.split(".")[:2]))
    flags = ["-finfo-table-map", "-fdistinct-constructor-tables"] if release >= (9, 2) else []
    return [*flags, "-forig-thunk-info"] if release >= (9, 10) else flags


def compiler(version=DEFAULT_GHC):
    """The path of that release's `ghc`, with profiling libraries, vector and unordered-containers."""

    def make(folder):
        on_path = shutil.which(f"ghc-{version}")
        if on_path and _has_libraries(on_path):
            write_script(folder / "bin/ghc", f'exec {shlex.quote(on_path)} "$@"')
        elif version in SUITES:
            announce(f"GHC {version}")
            _unpack(folder, version)
        else:
            raise ToolError(f"put ghc-{version} on PATH, with profiled builds of {', '.join(_LIBRARIES)}")

    return once(f"ghc-{version}", make) / "bin/ghc"


def compiler_with_libraries():
    """The default `ghc` with warp, aeson, async, hspec and the like, beside its `ghc-pkg` and `cabal`.

    The libraries are Debian's: they have symbols but no provenance, and no profiled builds.
    """
    plain = compiler().parents[1]

    def make(folder):
        announce("Haskell libraries and cabal")
        _unpack_libraries(folder, plain)

    if not (plain / "root").is_dir():  # the machine's own compiler, which must have them already
        return Path(shutil.which(f"ghc-{DEFAULT_GHC}"))
    key = (_SERVICE_LIBRARIES, compiler().stat().st_mtime_ns)
    return once(f"ghc-{DEFAULT_GHC}-libraries", make, key) / "bin/ghc"


def _has_libraries(ghc):
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "Probe.hs").write_text("import Data.Vector\nimport Data.HashMap.Lazy\nmain = pure ()\n")
        try:
            check_output([ghc, "-prof", "-c", "Probe.hs"], cwd=scratch)
        except ToolError:
            return False
    return True


def _unpack(folder, version):
    suite, root = SUITES[version], folder / "root"
    ensure_packages(*_HOST_PACKAGES)
    libraries = [f"libghc-{name}-prof" for name in _LIBRARIES]
    c_libraries = _OWN_C_LIBRARIES.get(suite, [])
    unpack_debian(root, suite, ["ghc", "ghc-prof", *libraries, *c_libraries], follow="libghc-")

    home = root / "usr/lib/ghc"
    top = next(home.rglob("settings")).parent
    database = root / "var/lib/ghc/package.conf.d"
    (top / "package.conf.d").unlink()
    (top / "package.conf.d").symlink_to(database)
    _relocate(database, root)

    launcher, options = [], []
    if c_libraries:
        c = root / "usr/lib/x86_64-linux-gnu"
        loader = c / "ld-linux-x86-64.so.2"
        launcher = [loader, "--library-path", f"{c}:{top}/x86_64-linux-ghc-{version}"]
        options = [f"-optc--sysroot={root}", f"-optl--sysroot={root}", f"-optl-B{c}", f"-optl-L{c}"]
        options.append(f"-optl-Wl,--dynamic-linker={loader},-rpath,{c},--disable-new-dtags")

    def wrap(tool, *arguments):
        versioned = home / f"bin/{tool}-{version}"
        program = versioned if versioned.exists() else home / "bin" / tool
        command = shlex.join(map(str, [*launcher, program, *arguments]))
        return write_script(folder / "bin" / tool, f'exec {command} "$@"')

    check_output([wrap("ghc-pkg", "--global-package-db", top / "package.conf.d"), "recache"])
    found = check_output([wrap("ghc", f"-B{top}", *options), "--numeric-version"]).strip()
    if found != version:
        raise ToolError(f"Debian {suite} now carries GHC {found}, not {version}")


def _relocate(database, root):
    for entry in database.glob("*.conf"):
        text = re.sub(r"(?<=\s)/usr/lib/(?=ghc|haskell|x86)", f"{root}/usr/lib/", entry.read_text())
        entry.write_text(text)


def _unpack_libraries(folder, plain):
    """A second top folder for the `plain` compiler. The libraries are global: cabal looks nowhere else."""
    root, base = folder / "root", plain / "root"
    libraries = [f"libghc-{name}-dev" for name in _SERVICE_LIBRARIES]
    packages = ["cabal-install", "zlib1g", "zlib1g-dev", *libraries]
    unpack_debian(root, SUITES[DEFAULT_GHC], packages, follow="libghc-")

    database = root / "var/lib/ghc/package.conf.d"
    _relocate(database, root)
    for entry in (base / "var/lib/ghc/package.conf.d").glob("*.conf"):
        shutil.copy(entry, database)
    top = root / "usr/lib/ghc/lib"
    top.mkdir(parents=True)
    (top.parent / "bin").symlink_to(base / "usr/lib/ghc/bin")
    for entry in (base / "usr/lib/ghc/lib").iterdir():
        (top / entry.name).symlink_to(database if entry.name == database.name else entry)

    def wrap(tool, *command):
        return write_script(folder / "bin" / tool, f'exec {shlex.join(map(str, command))} "$@"')

    c, zlib = base / "usr/lib/x86_64-linux-gnu", root / "usr/lib/x86_64-linux-gnu"
    wrap("ghc", plain / "bin/ghc", f"-B{top}", f"-optl-Wl,-rpath,{zlib}")
    wrap("cabal", c / "ld-linux-x86-64.so.2", "--library-path", f"{c}:{zlib}", root / "usr/bin/cabal")
    ghc_pkg = wrap("ghc-pkg", plain / "bin/ghc-pkg", "--global-package-db", top / database.name)
    check_output([ghc_pkg, "recache"])
