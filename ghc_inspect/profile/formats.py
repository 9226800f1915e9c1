"""A profile in the forms that other programs read."""

import gzip
import json
import re
from collections.abc import Iterable

from ghc_common.profile.samples import Mode, Profile, Site
from ghc_common.render.pages.flame_graph import FlameFrame, flame_graph_page
from ghc_common.render.text import printable

_LINE = re.compile(r"(.*?):\(?(\d+)")


def _file_and_line(site: Site) -> tuple[str, int]:
    match = _LINE.match(site.location or "")
    return (match[1], int(match[2])) if match else ("", 0)


def folded(profile: Profile, title: str, notes: list[str]) -> str:
    """Weights are microseconds, or bytes."""
    scale = 1 if profile.mode is Mode.ALLOCATION else 1e6
    lines = (
        f"{';'.join(printable(site.function).replace(';', ':') for site in sites)} {round(weight * scale)}\n"
        for sites, weight in profile.by_function().items()
    )
    return "".join(sorted(lines))


def flamegraph(profile: Profile, title: str, notes: list[str]) -> str:
    stacks = (
        ([FlameFrame(*site) for site in sites], weight) for sites, weight in profile.by_function().items()
    )
    return flame_graph_page(title, notes, stacks, profile.mode.unit)


def speedscope(profile: Profile, title: str, notes: list[str]) -> str:
    stacks = profile.by_function()
    numbers = {site: number for number, site in enumerate({site: None for sites in stacks for site in sites})}
    frames = [
        {"name": site.function, **({"file": file, "line": line} if file else {})}
        for site in numbers
        for file, line in [_file_and_line(site)]
    ]
    sampled = {
        "type": "sampled",
        "name": title,
        "unit": profile.mode.unit,
        "startValue": 0,
        "endValue": profile.total,
        "samples": [[numbers[site] for site in sites] for sites in stacks],
        "weights": list(stacks.values()),
    }
    document = {
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "exporter": "ghc-inspect",
        "name": title,
        "shared": {"frames": frames},
        "profiles": [sampled],
    }
    return json.dumps(document) + "\n"


def pprof(profile: Profile, title: str, notes: list[str]) -> bytes:
    """The field numbers are those of pprof's profile.proto."""
    strings = {"": 0}
    functions: dict[tuple[str, str], int] = {}
    locations: dict[Site, int] = {}

    def string(text: str) -> int:
        return strings.setdefault(printable(text), len(strings))

    is_bytes = profile.mode is Mode.ALLOCATION
    kind = ("alloc_space", "bytes") if is_bytes else (str(profile.mode), "nanoseconds")
    fields: list[tuple[int, int | bytes]] = [(1, _message(enumerate(map(string, kind), 1)))]
    for sites, weight in profile.stacks():
        numbers = [(1, locations.setdefault(site, len(locations) + 1)) for site in reversed(sites)]
        fields.append((2, _message([*numbers, (2, round(weight * (1 if is_bytes else 1e9)))])))
    for site, number in locations.items():
        file, line = _file_and_line(site)
        function = functions.setdefault((site.function, file), len(functions) + 1)
        fields.append((4, _message([(1, number), (4, _message([(1, function), (2, line)]))])))
    fields += [
        (5, _message([(1, n), (2, string(name)), (4, string(file))])) for (name, file), n in functions.items()
    ]
    fields += [(13, string(note)) for note in (title, *notes)]
    return gzip.compress(_message([*fields, *((6, text.encode()) for text in strings)]))


def _message(fields: Iterable[tuple[int, int | bytes]]) -> bytes:
    return b"".join(
        _varint(number << 3) + _varint(value)
        if isinstance(value, int)
        else _varint(number << 3 | 2) + _varint(len(value)) + value
        for number, value in fields
    )


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)


WRITERS = {writer.__name__: writer for writer in (flamegraph, speedscope, pprof, folded)}
