"""Other people's stripped releases, aborted while they wait and while they work."""

import pytest

from tests.releases import RELEASES, aborted
from tests.support import run_json, session

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=RELEASES, ids=lambda release: f"{release.name}-ghc-{release.ghc}")
def release(request):
    return request.param


@pytest.mark.parametrize("busy", [False, True], ids=["idle", "busy"])
def test_stacks_threads_values_and_census(release, busy):
    with session("cli", aborted(release, busy)) as opened:
        runtime = opened.json("runtime")
        assert (runtime["version"], runtime["symbols"]) == (release.ghc, False)
        threads = opened.json("threads -n 0")["threads"]
        assert all(thread["stack"]["complete"] for thread in threads)
        main = opened.json("stack --full -n 0")
        assert main["frames"][-1]["kind"] == "stop"
        assert any(" in package " in frame["description"] for frame in main["frames"])
        census = {row["name"]: row for row in opened.json("heap census --limit 0")["rows"]}
        assert census["GHC.Types.:"]["bytes"] == 24 * census["GHC.Types.:"]["count"]
        if busy:
            assert sum(row["bytes"] for row in census.values()) > 1 << 20
        else:
            assert all(thread["status"] != "running" for thread in threads)
            # It waits for its input, so its stack holds that handle.
            assert "{handle: " in opened.text("stack --full -n 0 -d 4")


@pytest.mark.parametrize("interface", ["gdb", "lldb"])
def test_debuggers_agree_with_the_shell(release, interface):
    core = aborted(release, busy=True)
    ours, theirs = (run_json(each, core, "stack -n 0") for each in ("cli", interface))
    assert [frame.get("info") for frame in theirs["frames"]] == [
        frame.get("info") for frame in ours["frames"]
    ]
