"""Record the crash of Basket.hs again. From the top of the checkout: python3 -m examples.record"""

import lzma
import os
import resource
import shutil
import subprocess
from pathlib import Path

from tests.support import CACHE, REPO, check_output, compiler, ipe_flags
from tests.support.targets import kernel_writes_cores

EXAMPLES = Path(__file__).resolve().parent
# A core holds the program's path and environment, so the one is neutral and the other empty.
FOLDER = Path("/tmp/example")


def record():
    shutil.copy(EXAMPLES / "Basket.hs", FOLDER)
    # Static, so that the core needs no library of the machine that made it.
    flags = ["-O", *ipe_flags(), "-optl-static", "-optl-Wl,--gc-sections"]
    check_output([compiler(), "Basket.hs", "-o", "basket", *flags], cwd=FOLDER)
    check_output(["strip", "--strip-debug", "basket"], cwd=FOLDER)
    resource.setrlimit(resource.RLIMIT_CORE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    subprocess.run(["./basket"], cwd=FOLDER, env={}, check=False)
    return {"basket.xz": FOLDER / "basket", "basket.core.xz": next(FOLDER.glob("core*"))}


def main():
    if not kernel_writes_cores():
        raise SystemExit("set kernel.core_pattern to `core`, and allow cores of any size")
    FOLDER.mkdir()
    try:
        contents = {name: path.read_bytes() for name, path in record().items()}
    finally:
        shutil.rmtree(FOLDER)
    for name, content in contents.items():
        for private in (CACHE, REPO):
            if os.fsencode(private) in content:
                raise SystemExit(f"{name} would mention {private}")
    for name, content in contents.items():
        (EXAMPLES / name).write_bytes(lzma.compress(content, preset=9 | lzma.PRESET_EXTREME))


if __name__ == "__main__":
    main()
