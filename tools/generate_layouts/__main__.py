"""Adds GHC releases to the table of runtime layouts, or replaces them."""

import argparse
import importlib.util
import sys
import tempfile
from pathlib import Path

from ghc_common.layouts import TABLE_PATH, Table, format_version

from . import GenerationError
from .platforms import PLATFORMS
from .probe import Prober
from .source import Release, read_ref, read_tree
from .table import expand, render


def find_zig() -> Path:
    package = importlib.util.find_spec("ziglang")
    if package is None or package.origin is None:
        raise GenerationError("the probes are compiled with Zig's clang. Run `pip install ziglang`.")
    return Path(package.origin).with_name("zig")


def add_releases(path: Path, additions: list[Release]) -> None:
    table = Table(path.read_text(encoding="utf-8") if path.exists() else "")
    if table.origins and table.abis != list(PLATFORMS):
        raise GenerationError(f"{path} was made for other ABIs. Delete it and add every release again.")
    releases = {version: expand(table, version) for version in table.origins}
    with tempfile.TemporaryDirectory() as scratch:
        prober = Prober(find_zig(), Path(scratch))
        for release in additions:
            print(f"GHC {format_version(release.version)} from {release.origin}", flush=True)
            releases[release.version] = prober.probe(release)
            table.origins[release.version] = release.origin
    path.write_text(render(releases, table.origins), encoding="utf-8")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m tools.generate_layouts", description=__doc__)
    parser.add_argument("source", type=Path, help="a GHC source tree, or a git repository of GHC")
    parser.add_argument("refs", nargs="*", help="tags or branches to read; with none, the tree's own files")
    parser.add_argument("--table", type=Path, default=Path(TABLE_PATH), help="the table to update")
    options = parser.parse_args()
    try:
        releases = [read_ref(options.source, ref) for ref in options.refs] or [read_tree(options.source)]
        add_releases(options.table, releases)
    except (GenerationError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
