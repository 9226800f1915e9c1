"""Compiles a release's headers for every ABI and way.

Zig's distribution is the compiler because it holds clang together with the C library headers of Linux,
Windows and macOS, which decide the size of the locks inside Task and Capability.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

from ghc_common.layouts import Way

from . import GenerationError, wanted
from .debug_info import CONSTANT_PREFIX, describe
from .platforms import GENERATED_HEADERS, PLATFORMS, WAYS, Platform, configured_macros, system_headers
from .source import INCLUDE_DIRECTORIES, Release

# (ABI, way) -> the lines of layouts.txt that hold for it
Runtimes = dict[tuple[str, Way], frozenset[str]]

_OBJECT_MACRO = re.compile(r"^\s*#\s*define\s+(\w+)[ \t]+\S", re.MULTILINE)


class Prober:
    def __init__(self, zig: Path, scratch: Path) -> None:
        self._zig = zig
        self._scratch = scratch
        self._flags = {abi: self._prepare(abi, platform) for abi, platform in PLATFORMS.items()}
        self._done: dict[frozenset[tuple[str, str]], Runtimes] = {}

    def probe(self, release: Release) -> Runtimes:
        key = frozenset(release.headers.items())
        if key not in self._done:
            self._done[key] = self._compile(release)
        return self._done[key]

    def _run(self, arguments: list[str], source: str, purpose: str) -> subprocess.CompletedProcess[str]:
        command = [str(self._zig), *arguments, "-"]
        result = subprocess.run(command, input=source, capture_output=True, text=True, check=False)
        if result.returncode:
            print(result.stderr, file=sys.stderr)
            raise GenerationError(
                f"could not compile {purpose}. If the errors above name a macro or header that GHC's "
                "configure script supplies, add it to tools/generate_layouts/platforms.py."
            )
        return result

    def _prepare(self, abi: str, platform: Platform) -> list[str]:
        """Precompiles the system headers, and returns the flags that use them."""
        purpose = f"the system headers of {abi}"
        log = self._run(["cc", "-target", platform.zig_target, "-E", "-v", "-xc"], "", purpose).stderr
        search_list = log.split("<...> search starts here:\n")[1].split("End of search list.")[0]
        flags = ["clang", "-target", platform.clang_target, "-std=gnu11", "-nostdinc", "-w"]
        flags += [f"-isystem{directory.strip()}" for directory in search_list.splitlines()]
        flags += ["-D_GNU_SOURCE", "-D__GLIBC_MINOR__=31", "-D_FILE_OFFSET_BITS=64"]
        flags += [f"-D{name}={value}" for name, value in configured_macros(platform).items()]
        precompiled = str(self._scratch / f"{abi}.pch")
        includes = "".join(f"#include <{name}>\n" for name in system_headers(platform))
        self._run([*flags, "-o", precompiled, "-xc-header"], includes, purpose)
        return [*flags, "-include-pch", precompiled]

    def _compile(self, release: Release) -> Runtimes:
        root = Path(tempfile.mkdtemp(dir=self._scratch))
        stand_ins = {f"rts/{name}": "" for name in GENERATED_HEADERS}
        for name, text in {**release.headers, **stand_ins}.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text, encoding="latin-1")
        options = [f"-I{root / directory}" for directory in INCLUDE_DIRECTORIES]
        options += ["-gdwarf", "-fno-eliminate-unused-debug-types", "-S", "-emit-llvm", "-o-", "-xc"]
        body = _probe_source(release)
        runtimes = {}
        for abi, flags in self._flags.items():
            for way in WAYS:
                purpose = f"the headers of {release.origin} for {abi}, way {way.name}"
                module = self._run([*flags, *options], _way_macros(way) + body, purpose).stdout
                runtimes[abi, way] = describe(module)
        return runtimes


def _way_macros(way: Way) -> str:
    switches = {"THREADED_RTS": way.threaded, "PROFILING": way.profiled, "DEBUG": way.debug}
    return "".join(f"#define {name} 1\n" for name, on in switches.items() if on)


def _probe_source(release: Release) -> str:
    private = [n for n in wanted.PRIVATE_HEADERS + wanted.PRIVATE_SOURCES if f"rts/{n}" in release.headers]
    macros = {
        name
        for path, text in release.headers.items()
        for name in _OBJECT_MACRO.findall(text)
        if path.endswith(wanted.MACRO_HEADERS) or wanted.MACROS.fullmatch(name)
    }
    lines = [f'#include "{name}"' for name in ("Rts.h", *private)]
    lines += [f"#ifdef {n}\nconst long long {CONSTANT_PREFIX}{n} = {n};\n#endif" for n in sorted(macros)]
    return "\n".join(lines) + "\n"
