"""Which GHC built a program, and in which way. The evidence survives `strip`."""

from __future__ import annotations

import os
import re
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from ..errors import InspectError
from ..layouts import Version, Way, known_versions
from . import RUNTIME_ANCHOR

if TYPE_CHECKING:
    from ..target.backend import Backend
    from ..target.image import Image, Images

# The version and the way are printed after the anchor. Most linkers keep the three strings together, but
# merge each with an earlier copy; lld and mold also order strings by their hashes.
_NEAR, _ANYWHERE = 2048, 1 << 28
_NUMBER = rb"([89]|1[0-2])\.(\d{1,2})\.(\d+)(?:\.\d+)?(?=\0)"
# A linker may store the version as the tail of the name of one of GHC's own packages.
_VERSION = rb"(?:\0|ghc(?:i|-boot|-boot-th|-heap)?-)" + _NUMBER
_WAY = rb"\0rts((?:_(?:v|thr|debug|p|l|dyn))+)(?=\0)"
_SHARED_RUNTIME = re.compile(r"libHSrts(?:-[\d.]+)?((?:_[a-z]+)*)-ghc(\d+)\.(\d+)\.(\d+)")


class Identity(NamedTuple):
    image: Image  # the file that holds the runtime
    version: Version
    way: Way
    evidence: str


def identify(images: Images, backend: Backend) -> Identity:
    for image in images.all:
        if name := _SHARED_RUNTIME.match(os.path.basename(image.path)):
            return _from_library_name(image, name)
    for image in images.all:
        if identity := image.remembered("identity", partial(_from_strings, image)):
            return identity
    if images.all and not backend.has_process:
        # No library is loaded yet, but the executable names the ones that it needs.
        needed = images.all[0].constants_around(b"libHSrts", 128) or b""
        if name := _SHARED_RUNTIME.search(needed.decode("latin-1")):
            return _from_library_name(images.all[0], name)
    stop = os.path.basename(images.all[0].path) if images.all else "this process"
    cause = "; ".join(backend.caveats()) or "it is not a Haskell program, or its libraries are not loaded"
    raise InspectError(f"found no GHC runtime in {stop}: {cause}")


def _from_library_name(image: Image, name: re.Match[str]) -> Identity:
    return Identity(image, _version(name.groups()[1:]), _way(name[1]), "the runtime library's name")


def _from_strings(image: Image) -> Identity | None:
    strings = image.constants_around(RUNTIME_ANCHOR, _NEAR)
    if not strings:
        return None
    noted = {_version(numbers) for numbers in re.findall(b"GHC " + _NUMBER, image.compiler_notes())}
    together = re.search(_WAY, strings) and (len(noted) == 1 or re.search(_VERSION, strings))
    if not together:
        strings = image.constants_around(RUNTIME_ANCHOR, _ANYWHERE) or b""
    way = next(iter(_nearest_first(_WAY, strings)), None)
    if way is None:
        return None
    if len(noted) == 1:
        return Identity(image, noted.pop(), _way(way[1].decode()), "the compiler's note, and +RTS --info")
    versions = [_version(match.groups()) for match in _nearest_first(_VERSION, strings)]
    # Strings of the program's own may look like versions too.
    versions.sort(key=lambda each: (each not in noted, not together and each not in known_versions()))
    evidence = "the strings of +RTS --info"
    return Identity(image, versions[0], _way(way[1].decode()), evidence) if versions else None


def _nearest_first(pattern: bytes, strings: bytes) -> list[re.Match[bytes]]:
    anchor = strings.rfind(RUNTIME_ANCHOR)
    return sorted(re.finditer(pattern, strings), key=lambda match: abs(match.start() - anchor))


def _version(numbers: tuple[str | bytes, ...]) -> Version:
    major, minor, patch = map(int, numbers)
    return major, minor, patch


def _way(name: str) -> Way:
    parts = name.split("_")
    return Way(threaded="thr" in parts, profiled="p" in parts, debug="debug" in parts)
