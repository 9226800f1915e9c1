"""Imports point one way, as docs/architecture.md says."""

import ast
from importlib.util import resolve_name

from tests.support import REPO

# Each may import those before it. Within a group, any may import any other.
LAYERS = [
    {"errors", "log", "privacy"},
    {"target", "layouts", "query"},
    {"binary", "discovery", "closure_decode", "ipe"},
    {"stackwalk", "stacks", "rts", "cstack", "loaded", "stop", "values", "heap", "diagnose"},
    {"program"},
    {"render", "commands", "debugger"},
]


def imported_at_run_time(tree, package):
    for node in ast.iter_child_nodes(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)
        elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
            yield from imported_at_run_time(node, package)


def test_the_core_imports_only_downwards():
    height = {name: number for number, names in enumerate(LAYERS) for name in names}
    upwards = []
    for path in (REPO / "common").rglob("*.py"):
        *folders, name = path.relative_to(REPO / "common").with_suffix("").parts
        for module in imported_at_run_time(ast.parse(path.read_bytes()), ".".join(["ghc_common", *folders])):
            root, part, *_ = f"{module}.".split(".")
            is_front_end = root in ("gdb", "lldb", "ghc_gdb", "ghc_lldb", "ghc_inspect")
            if is_front_end or (root == "ghc_common" and height[part] > height[[*folders, name][0]]):
                upwards.append((str(path), module))
    assert upwards == []
