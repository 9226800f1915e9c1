"""Offsets, sizes and constants of GHC's runtime, by release, ABI and way.

The data is generated from each release's headers; docs/layouts.md describes its format.
"""

from __future__ import annotations

import os
from functools import cache
from typing import NamedTuple

Version = tuple[int, int, int]

TABLE_PATH = os.path.join(os.path.dirname(__file__), "layouts.txt")


class Way(NamedTuple):
    """The build options that change the runtime's structures."""

    threaded: bool
    profiled: bool
    debug: bool

    @property
    def name(self) -> str:
        """GHC's own name for the way, as in `+RTS --info` without the `rts_`."""
        parts = (("thr", self.threaded), ("debug", self.debug), ("p", self.profiled))
        return "_".join(part for part, present in parts if present) or "v"


class Layout:
    """One runtime's structures, under their C names."""

    def __init__(
        self, fields: dict[str, tuple[int, int]], sizes: dict[str, int], constants: dict[str, int]
    ) -> None:
        self.fields = fields  # "Struct.field" -> (bytes from the struct's start, size in bytes)
        self.sizes = sizes
        self.constants = constants

    def offset(self, name: str) -> int:
        return self.fields[name][0]

    def has(self, name: str) -> bool:
        """Whether this runtime has a field, struct or constant of that name."""
        return name in self.fields or name in self.sizes or name in self.constants


def format_version(version: Version) -> str:
    return ".".join(map(str, version))


def parse_version(text: str) -> Version:
    major, minor, patch = text.split(".")
    return int(major), int(minor), int(patch)


class Table:
    """The text of layouts.txt. Only the sections that a caller asks for are parsed."""

    def __init__(self, text: str) -> None:
        preamble, *sections = text.split("\n@ ")
        self._sections = [section.split("\n", 1) for section in sections]
        self.abis: list[str] = []
        self.origins: dict[Version, str] = {}
        for line in preamble.splitlines():
            keyword, _, rest = line.partition(" ")
            if keyword == "abis":
                self.abis = rest.split()
            elif keyword == "release":
                version, origin = rest.split(" ", 1)
                self.origins[parse_version(version)] = origin

    def lines(self, version: Version, abi: str, way: Way) -> list[str]:
        """The lines that describe one runtime."""
        if version not in self.origins:
            raise LookupError(f"no runtime layout for GHC {format_version(version)}")
        if abi not in self.abis:
            raise LookupError(f"no runtime layout for {abi}; there are layouts for {', '.join(self.abis)}")
        reached = {format_version(known) for known in self.origins if known <= version}
        way_name = way.name
        bodies = []
        for heading, body in self._sections:
            since, until, abis, ways = heading.split(" ")
            if (
                since in reached
                and until not in reached
                and (abis == "*" or abi in abis.split(","))
                and (ways == "*" or way_name in ways.split(","))
            ):
                bodies.append(body)
        return "".join(bodies).splitlines()

    def layout(self, version: Version, abi: str, way: Way) -> Layout:
        layout = Layout({}, {}, {})
        for line in self.lines(version, abi, way):
            name, first, second = line.split(" ")
            if first == "=":
                layout.constants[name] = int(second)
            elif first == "size":
                layout.sizes[name] = int(second)
            else:
                layout.fields[name] = (int(first), int(second))
        return layout


@cache
def _table() -> Table:
    with open(TABLE_PATH, encoding="utf-8") as file:
        return Table(file.read())


def known_versions() -> list[Version]:
    """The releases that have layouts, oldest first."""
    return sorted(_table().origins)


def load_layout(version: Version, abi: str, way: Way) -> Layout:
    """The layout of exactly this release. Raises LookupError when there is none."""
    return _table().layout(version, abi, way)
