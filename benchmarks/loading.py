"""What loading from the init file adds to a debugger's start, after a real `install.sh` in a scratch home."""

import os
import tempfile

from tests.support import REPO, check_output, debugger

from .timing import Process, measure, verdict


def main() -> None:
    print(f"{'':<5} {'bare':>8} {'loaded':>8} {'ratio':>6}  goal: 1.3")
    with tempfile.TemporaryDirectory() as home:
        inherited = {
            key: value for key, value in os.environ.items() if not key.startswith(("PYTHON", "XDG_"))
        }
        env = {**inherited, "HOME": home, "DEBUGINFOD_URLS": ""}
        check_output([REPO / "install.sh"], env=env)
        for tool in map(debugger, ("gdb", "lldb")):
            bare, loaded = (measure(Process(argv, env), runs=20).cpu for argv in (tool.argv, tool.argv[:2]))
            times = f"{bare * 1000:5.0f} ms {loaded * 1000:5.0f} ms"
            print(f"{tool.kind:<5} {times} {loaded / bare:6.2f}  {verdict(loaded / bare, 1.3)}")


if __name__ == "__main__":
    main()
