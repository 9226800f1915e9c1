"""A record's fields in an IDE's pane of variables."""

import pytest

from tests.support import build, make_core, session

from ..native.test_dap import adapter

pytestmark = pytest.mark.slow

SOURCES = {
    "Main.hs": """import Data.Int
import Foreign
data Item = Item {sku :: Maybe Int, count :: !Int8, price :: !Double}
foreign import ccall unsafe "look" look :: StablePtr Item -> IO ()
main :: IO ()
main = newStablePtr (Item (Just 5) (-3) 2.5) >>= look
""",
    "look.c": """#include "Rts.h"
void inspect(StgClosure *item) { *(volatile int *)0 = 0; }
void look(StgStablePtr root) { inspect((StgClosure *)deRefStablePtr(root)); }
""",
}


def executable():
    return build(SOURCES, flags=["-O", "-finfo-table-map", "-optc-g", "-optc-O0", "look.c"])


def test_gdb_expands_a_record_only_for_an_ide():
    with adapter() as client:
        client.ask("initialize", adapterID="test")
        client.send("launch", program=str(executable()))
        client.wait(event="initialized")
        client.ask("configurationDone")
        _, frames = client.frames_at_next_stop()
        item = client.ask("evaluate", expression="item", frameId=frames[0]["id"], context="watch")
        sku, count, price = client.ask("variables", variablesReference=item["variablesReference"])[
            "variables"
        ]
        assert [(each["name"], each["value"]) for each in (count, price)] == [
            ("count", "-3"),
            ("price", "2.5"),
        ]
        assert (sku["name"], sku["value"].endswith(" Just 5")) == ("sku", True)
        client.ask("disconnect", terminateDebuggee=True)
    with session("gdb", make_core(executable())) as gdb:
        assert gdb.execute("output item").text.endswith(" Item {sku = Just 5, count = -3, price = 2.5}")


def test_lldb_has_the_fields_as_children():
    with session("lldb", make_core(executable())) as lldb:
        shown = [
            lldb.execute(f"frame variable item{part}").text for part in ("", "->count", "->price", "->sku")
        ]
        endings = [" Item {sku = Just 5, count = -3, price = 2.5}", " = -3", " = 2.5", " Just 5"]
        assert [text.rstrip()[-len(end) :] for text, end in zip(shown, endings)] == endings
