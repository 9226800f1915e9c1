"""One program, and what every CPU, debugger and kind of core must say about it."""

from tests.support import REPO, build, ipe_flags

SOURCE = REPO / "tests/programs/portable/Main.hs"
FLAGS = ("-O", "-threaded", *ipe_flags())
DEPTH = 5000
FAULT_ADDRESS = 24


def native_build():
    return build(SOURCE, flags=FLAGS)


def check_stack(opened, innermost="fetch"):
    stack = opened.json("stack --no-fold -n 0")
    names = [frame["name"] for frame in stack["frames"]]
    assert stack["complete"]
    assert innermost in (names[0], None)
    assert set(names[1 : DEPTH + 1]) == {"descend"}
    assert names[DEPTH + 1] != "descend"
    file, line, *_ = stack["frames"][1]["location"].split(":")
    assert file == "Main.hs"
    assert SOURCE.read_text().splitlines()[int(line) - 1].startswith("descend ")
    return stack


def check_threads(opened):
    threads = {thread["label"]: thread for thread in opened.json("threads")["threads"]}
    assert "MVar" in threads["taker"]["status"]
    assert "STM" in threads["waiter"]["status"]
    assert all(thread["stack"]["complete"] for thread in threads.values())


def check_values(opened, printed):
    """`printed` is the program's own `show` of the value."""
    assert opened.text("closure Main.values").splitlines()[0] == printed.splitlines()[0]


def check_all(opened, printed=None, innermost="fetch"):
    stack = check_stack(opened, innermost)
    check_threads(opened)
    check_values(opened, printed or opened.stdout)
    return stack
