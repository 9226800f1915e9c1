"""A million frames: `ghc stack` against GHC's own `cloneMyStack` and `decode` on the same stack."""

import subprocess

from tests.support import CORE_INTERFACES, DEFAULT_GHC, REPO, build, ipe_flags, make_core

from .timing import measure, opening, product, verdict

FRAMES = 1_000_000
# Each thunk has a return frame, an update frame and an orig-thunk frame.
DEPTHS = {"straight": FRAMES, "mutual": FRAMES, "irregular": FRAMES, "thunks": FRAMES // 3}


def main() -> None:
    exe = build(REPO / "tests/programs/deep", DEFAULT_GHC, ["-O", *ipe_flags(DEFAULT_GHC)])
    print(f"{'stack':<10} {'via':<5} {'GHC':>7} {'ours':>7} {'faster':>7} {'peak':>8}  goal: 2x, 300 MB")
    for shape, depth in DEPTHS.items():
        runs = (subprocess.run([exe, shape, str(depth), "decode"], capture_output=True) for _ in range(3))
        native = min(float(run.stdout.split()[1]) for run in runs)
        core = make_core(exe, [shape, depth])
        for interface in CORE_INTERFACES:
            cost = measure(product(interface, core, "stack"))
            ours = cost.cpu - opening(interface, core)
            print(
                f"{shape:<10} {interface:<5} {native:6.2f}s {ours:6.2f}s {native / ours:6.1f}x "
                f"{cost.peak_mb:5.0f} MB  {verdict(max(2 * ours / native, cost.peak_mb / 300), 1)}"
            )


if __name__ == "__main__":
    main()
