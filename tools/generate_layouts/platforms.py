"""The ABIs and ways that have layouts, and what GHC's configure script would define for each ABI."""

from itertools import product
from typing import NamedTuple

from ghc_common.layouts import Way

WAYS = tuple(Way(threaded, profiled, debug) for profiled, debug, threaded in product((False, True), repeat=3))


class Platform(NamedTuple):
    zig_target: str
    clang_target: str
    arch: str  # as in GHC's <arch>_HOST_ARCH
    os: str  # as in GHC's <os>_HOST_OS
    word_size: int = 8


PLATFORMS = {
    "x86_64-linux": Platform("x86_64-linux-gnu", "x86_64-linux-gnu", "x86_64", "linux"),
    "aarch64-linux": Platform("aarch64-linux-gnu", "aarch64-linux-gnu", "aarch64", "linux"),
    # musl's mutex is smaller than glibc's on this CPU; on x86 the two give the same layouts.
    "aarch64-linux-musl": Platform("aarch64-linux-musl", "aarch64-linux-musl", "aarch64", "linux"),
    "s390x-linux": Platform("s390x-linux-gnu", "s390x-linux-gnu", "s390x", "linux"),
    "i386-linux": Platform("x86-linux-gnu", "i686-linux-gnu", "i386", "linux", word_size=4),
    "x86_64-windows": Platform("x86_64-windows-gnu", "x86_64-w64-windows-gnu", "x86_64", "mingw32"),
    "x86_64-darwin": Platform("x86_64-macos", "x86_64-apple-macos13", "x86_64", "darwin"),
    "aarch64-darwin": Platform("aarch64-macos", "arm64-apple-macos13", "aarch64", "darwin"),
}

# Headers that GHC's build writes. The probe gets empty ones, and configured_macros() in their place.
GENERATED_HEADERS = ("ghcautoconf.h", "ghcplatform.h", "ghcversion.h", "DerivedConstants.h", "fs.h")


def system_headers(platform: Platform) -> list[str]:
    """The bulky system headers, which are compiled once for all releases."""
    common = ["stdbool.h", "stdint.h", "inttypes.h", "stdio.h", "stdlib.h", "string.h", "math.h", "time.h"]
    if platform.os == "mingw32":
        return [*common, "windows.h"]
    loader = "elf.h" if platform.os == "linux" else "mach-o/loader.h"
    return [*common, "pthread.h", "signal.h", "sys/mman.h", loader]


def configured_macros(platform: Platform) -> dict[str, int]:
    """The part of ghcautoconf.h and ghcplatform.h that the headers test, for a default build."""
    windows = platform.os == "mingw32"
    word = platform.word_size
    sizes = {"CHAR": 1, "SHORT": 2, "INT": 4, "LONG": 4 if windows else word, "LONG_LONG": 8}
    sizes |= {f"UNSIGNED_{name}": size for name, size in sizes.items()}
    sizes |= {f"{sign}INT{8 * size}_T": size for sign in ("", "U") for size in (1, 2, 4, 8)}
    sizes |= {"FLOAT": 4, "DOUBLE": 8, "VOID_P": word}
    switches = {
        f"{platform.arch}_HOST_ARCH": True,
        f"{platform.os}_HOST_OS": True,
        "TABLES_NEXT_TO_CODE": platform.arch != "s390x",
        "WORDS_BIGENDIAN": platform.arch == "s390x",
        "LEADING_UNDERSCORE": platform.os == "darwin",
        "USE_LARGE_ADDRESS_SPACE": word == 8,
        "HAVE_C11_ATOMICS": True,
        "HAVE_SIGNAL_H": True,
        "HAVE_SYS_TYPES_H": True,
        "HAVE_WINDOWS_H": windows,
        "HAVE_PTHREAD_H": not windows,
        "HAVE_CLOCK_GETTIME": not windows,
        "HAVE_PTHREAD_CONDATTR_SETCLOCK": platform.os == "linux",
        "IOMGR_BUILD_MIO": True,
        "IOMGR_BUILD_SELECT": not windows,
        "IOMGR_BUILD_POLL": not windows,
        "IOMGR_BUILD_WINIO": windows,
        "IOMGR_BUILD_WIN32_LEGACY": windows,
        "IOMGR_DEFAULT_THREADED_MIO": True,
        "IOMGR_DEFAULT_NON_THREADED_SELECT": not windows,
        "IOMGR_DEFAULT_NON_THREADED_WIN32_LEGACY": windows,
    }
    return {
        **{f"SIZEOF_{name}": size for name, size in sizes.items()},
        **{f"ALIGNMENT_{name}": min(size, word) for name, size in sizes.items()},
        **{name: 1 for name, on in switches.items() if on},
        "RTS_LINKER_USE_MMAP": int(not windows),
        "USE_LIBDW": 0,
    }
