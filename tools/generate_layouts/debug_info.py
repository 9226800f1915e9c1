"""Turns the debug metadata of a compiled probe into lines of layouts.txt.

The probe is read as LLVM's textual IR, which is the same for ELF, PE and Mach-O targets.
"""

import re
from collections.abc import Iterator

from . import GenerationError, wanted

CONSTANT_PREFIX = "probed_"

Node = dict[str, str]

_NODE = re.compile(r"^(!\d+) = (?:distinct )?(.*)", re.MULTILINE)
_ATTRIBUTE = re.compile(r'(\w+): "?([^,")]*)')
_CONSTANT = re.compile(rf"^@{CONSTANT_PREFIX}(\w+) = .*?constant i64 (-?\d+)", re.MULTILINE)
_NAMED_TYPE = re.compile(r'tag: DW_TAG_(?:typedef|structure_type|enumeration_type), name: "(\w+)"')
_ALIASES = ("DW_TAG_typedef", "DW_TAG_const_type", "DW_TAG_volatile_type", "DW_TAG_atomic_type")
_AGGREGATES = ("DW_TAG_structure_type", "DW_TAG_union_type")


def describe(module: str) -> frozenset[str]:
    """The wanted sizes, fields and constants that the module's metadata holds."""
    metadata = _Metadata(module)
    lines = {f"{name} = {value}" for name, value in _CONSTANT.findall(module)}
    structs = set()
    for name, declaration in metadata.named_types():
        definition = metadata.resolve(declaration)
        if "elements" not in definition:
            continue
        if name in wanted.ENUMS:
            lines.update(f"{item['name']} = {item['value']}" for item in metadata.elements(definition))
        elif name in wanted.STRUCTS or metadata.is_closure_typedef(declaration):
            structs.add(name)
            lines.add(f"{name} size {int(definition.get('size', 0)) // 8}")
            for field, offset, size in metadata.fields(definition, name, 0):
                if not wanted.UNWANTED_FIELDS.match(field):
                    lines.add(f"{field} {offset} {size}")
    if missing := wanted.REQUIRED_STRUCTS - structs:
        raise GenerationError(
            f"the headers do not define {', '.join(sorted(missing))}. "
            "If GHC moved or renamed them, update tools/generate_layouts/wanted.py."
        )
    return frozenset(lines)


class _Metadata:
    def __init__(self, module: str) -> None:
        self._texts: dict[str, str] = dict(_NODE.findall(module))
        self._nodes: dict[str, Node] = {}

    def node(self, reference: str) -> Node:
        if reference not in self._nodes:
            self._nodes[reference] = dict(_ATTRIBUTE.findall(self._texts.get(reference, "")))
        return self._nodes[reference]

    def named_types(self) -> Iterator[tuple[str, Node]]:
        for reference, text in self._texts.items():
            if match := _NAMED_TYPE.search(text):
                yield match[1], self.node(reference)

    def resolve(self, node: Node) -> Node:
        """The type behind any typedefs and qualifiers."""
        while node.get("tag") in _ALIASES:
            node = self.node(node["baseType"])
        return node

    def elements(self, node: Node) -> list[Node]:
        return [self.node(reference) for reference in re.findall(r"!\d+", self._texts[node["elements"]])]

    def is_closure_typedef(self, node: Node) -> bool:
        definition = self.resolve(node)
        return (
            node["tag"] == "DW_TAG_typedef"
            and definition["tag"] == "DW_TAG_structure_type"
            and "file" in definition
            and self.node(definition["file"])["filename"].endswith(f"/{wanted.CLOSURE_HEADER}")
        )

    def fields(self, aggregate: Node, prefix: str, base: int) -> Iterator[tuple[str, int, int]]:
        """Name, offset and size of each member, and of the members of nested structs and unions."""
        for member in self.elements(aggregate):
            if member.get("tag") != "DW_TAG_member" or "DIFlagBitField" in member.get("flags", ""):
                continue
            offset = base + int(member.get("offset", 0)) // 8
            name = prefix
            if "name" in member:
                name = f"{prefix}.{member['name']}"
                yield name, offset, int(member.get("size", 0)) // 8
            declared = self.node(member["baseType"])
            definition = self.resolve(declared)
            if definition.get("tag") in _AGGREGATES and declared.get("name") not in wanted.OPAQUE_TYPES:
                yield from self.fields(definition, name, offset)
