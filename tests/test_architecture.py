"""Imports point one way, as docs/architecture.md says. Those in functions and for types count too."""

import ast
from collections import defaultdict
from functools import cache
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name

from tests.support import REPO

PACKAGES = {
    "ghc_common": "common",
    "ghc_gdb": "ghc_gdb",
    "ghc_lldb": "ghc_lldb",
    "ghc_inspect": "ghc_inspect",
}
# The parts of `common/`. Each may import those in its own layer and in earlier ones.
LAYERS = [
    {"errors", "log", "sharing"},
    {"target", "layouts", "query", "privacy"},
    {"binary", "discovery", "ipe", "closure_decode"},
    {"stackwalk", "stacks", "rts", "cstack", "loaded", "stop"},
    {"datatypes", "values", "heap", "exceptions", "diagnose", "profile"},
    {"program"},
    {"render", "commands", "debugger"},
]
# What each package must not import.
FORBIDDEN = {
    "ghc_common": {"gdb", "lldb", "ghc_gdb", "ghc_lldb", "ghc_inspect"},
    "ghc_gdb": {"lldb", "ghc_lldb", "ghc_inspect"},
    "ghc_lldb": {"gdb", "ghc_gdb", "ghc_inspect"},
    "ghc_inspect": {"gdb", "lldb", "ghc_gdb", "ghc_lldb"},
}


@cache
def modules():
    """The package that each module's relative imports start from, and its syntax tree."""
    found = {}
    for package, folder in PACKAGES.items():
        for path in (REPO / folder).rglob("*.py"):
            *parents, name = package, *path.relative_to(REPO / folder).with_suffix("").parts
            module = ".".join(parents if name == "__init__" else [*parents, name])
            found[module] = ".".join(parents), ast.parse(path.read_bytes())
    return found


@cache
def imports():
    found = defaultdict(set)
    for module, (package, tree) in modules().items():
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                found[module].update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                source = resolve_name("." * node.level + (node.module or ""), package)
                names = (f"{source}.{alias.name}" for alias in node.names)
                found[module].update(name if name in modules() else source for name in names)
    return found


def edges():
    return [(module, other) for module, others in imports().items() for other in sorted(others)]


def test_the_core_imports_only_downwards():
    height = {f"ghc_common.{name}": number for number, names in enumerate(LAYERS) for name in names}

    def layer(module):
        return height[".".join(module.split(".")[:2])]

    inner = [edge for edge in edges() if all(module.startswith("ghc_common.") for module in edge)]
    assert [(module, other) for module, other in inner if layer(other) > layer(module)] == []


def test_the_core_and_the_front_ends_keep_apart():
    crossing = [(a, b) for a, b in edges() if b.partition(".")[0] in FORBIDDEN[a.partition(".")[0]]]
    assert crossing == [("ghc_inspect.install.loader", "gdb")]  # It is copied out, for debuggers to run.


def test_no_file_is_in_a_circle_of_imports():
    graph, circles = {module: set(others) for module, others in imports().items()}, []
    while True:
        try:
            TopologicalSorter(graph).prepare()
            break
        except CycleError as error:
            imported, importer, *_ = circle = error.args[1]
            circles.append(" imports ".join(reversed(circle)))
            graph[importer].remove(imported)
    assert circles == []


def test_no_class_name_is_used_twice():
    homes = defaultdict(list)
    for module, (_, tree) in modules().items():
        for node in tree.body:
            if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                homes[node.name].append(module)
    assert {name: places for name, places in homes.items() if len(places) > 1} == {}
