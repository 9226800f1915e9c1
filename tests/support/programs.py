"""Compiling test programs, once for each content."""

from collections.abc import Mapping
from pathlib import Path

from .compilers import DEFAULT_GHC, compiler, compiler_with_libraries
from .provision import check_output, digest, once


def build(sources, ghc=DEFAULT_GHC, flags=(), *, main="Main.hs", pre=None, libraries=False):
    """Run `ghc -rtsopts MAIN -o prog FLAGS` in a cached copy of the sources; return the executable.

    `sources` is a folder, a .hs file, a list of files (the first is the main module), Haskell text, or a
    mapping of file names to text. C files are compiled if `flags` names them. `pre` is a shell command to
    run first. `ghc` is a version, or the Path of a compiler. With `libraries`, the default compiler has warp,
    aeson, async and the others of `compiler_with_libraries`.
    """
    files = _read(sources)
    if main not in files:
        main = next(name for name in files if name.endswith(".hs"))
    if libraries:
        ghc = compiler_with_libraries()
    program = ghc if isinstance(ghc, Path) else compiler(ghc)
    flags = [str(flag) for flag in flags]

    def make(folder):
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        if pre:
            check_output(["sh", "-c", pre], cwd=folder)
        check_output([program, "-rtsopts", main, "-o", "prog", *flags], cwd=folder)

    key = digest(sorted(files.items()), main, str(program), program.stat().st_mtime_ns, flags, pre)
    return once(f"builds/{key}", make) / "prog"


def _read(sources):
    if isinstance(sources, str):
        sources = {"Main.hs": sources}
    if isinstance(sources, Mapping):
        return {name: text.encode() if isinstance(text, str) else text for name, text in sources.items()}
    if isinstance(sources, Path) and sources.is_dir():
        paths = sorted(path for path in sources.rglob("*") if path.is_file())
        return {str(path.relative_to(sources)): path.read_bytes() for path in paths}
    return {path.name: path.read_bytes() for path in ([sources] if isinstance(sources, Path) else sources)}
