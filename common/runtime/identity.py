"""Which GHC built a program, and in which way. The evidence survives `strip`."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING, NamedTuple

from ..errors import InspectError
from ..layouts import Version, Way

if TYPE_CHECKING:
    from ..target.image import Image, Images

# printRtsInfo in rts/RtsUtils.c prints this, then the version and the way, which the linker keeps nearby.
_ANCHOR = b'("GHC RTS", "YES")'
_RADIUS = 2048
_VERSION = rb"(?<=\0)(\d{1,2})\.(\d{1,2})\.(\d+)(?:\.\d+)?\0"
_WAY = rb"(?<=\0)rts((?:_(?:v|thr|debug|p|l|dyn))+)\0"
_SHARED_RUNTIME = re.compile(r"libHSrts(?:-[\d.]+)?((?:_[a-z]+)*)-ghc(\d+)\.(\d+)\.(\d+)")


class Identity(NamedTuple):
    image: Image  # the file that holds the runtime
    version: Version
    way: Way
    evidence: str


def identify(images: Images) -> Identity:
    for image in images.all:
        if name := _SHARED_RUNTIME.match(os.path.basename(image.path)):
            way, major, minor, patch = name.groups()
            return Identity(
                image, (int(major), int(minor), int(patch)), _way(way), "the runtime library's name"
            )
    for image in images.all:
        strings = image.constants_around(_ANCHOR, _RADIUS)
        if strings and (version := _nearest(_VERSION, strings)) and (way_name := _nearest(_WAY, strings)):
            major, minor, patch = version.groups()
            number = (int(major), int(minor), int(patch))
            return Identity(image, number, _way(way_name[1].decode()), "the strings of +RTS --info")
    program = os.path.basename(images.all[0].path) if images.all else "this process"
    raise InspectError(
        f"found no GHC runtime in {program}: it is not a Haskell program, or has not loaded its libraries yet"
    )


def _nearest(pattern: bytes, strings: bytes) -> re.Match[bytes] | None:
    anchor = strings.find(_ANCHOR)
    return min(re.finditer(pattern, strings), key=lambda match: abs(match.start() - anchor), default=None)


def _way(name: str) -> Way:
    parts = name.split("_")
    return Way(threaded="thr" in parts, profiled="p" in parts, debug="debug" in parts)
