"""What each debugging flag costs in build time, file size and run time."""

import os
import shutil
import tempfile
from pathlib import Path

from tests.support import DEFAULT_GHC, REPO, compiler

from .timing import Process, measure

IPE = ["-finfo-table-map"]
CHOICES = {
    "none": [],
    "-finfo-table-map": IPE,
    "+ -fdistinct-constructor-tables": [*IPE, "-fdistinct-constructor-tables"],
    "+ -forig-thunk-info": [*IPE, "-fdistinct-constructor-tables", "-forig-thunk-info"],
    "-g alone": ["-g"],
}


def costs(flags: list[str], folder: Path) -> tuple[float, float, float]:
    source = shutil.copy(REPO / "benchmarks/Interpreter.hs", folder)
    compile_only = [compiler(DEFAULT_GHC), "-O", "-fforce-recomp", "-c", source, *flags]
    building = measure(Process(compile_only, dict(os.environ)), runs=3).cpu
    measure(
        Process(
            [
                compiler(DEFAULT_GHC),
                folder / "Interpreter.o",
                "-package",
                "containers",
                "-o",
                folder / "prog",
            ],
            dict(os.environ),
        ),
        runs=1,
    )
    return building, (folder / "Interpreter.o").stat().st_size, measure(Process([folder / "prog"], {})).cpu


def main() -> None:
    print(f"{'flags':<32} {'compile':>8} {'object':>8} {'run':>8}")
    base = None
    for name, flags in CHOICES.items():
        with tempfile.TemporaryDirectory() as folder:
            found = costs(flags, Path(folder))
        base = base or found
        print(f"{name:<32}", *(f"{cost / plain:7.2f}x" for cost, plain in zip(found, base)))


if __name__ == "__main__":
    main()
