"""A debugger's placeholder for code with no symbol is not a name."""

from tests.support import CORE_INTERFACES, DEFAULT_GHC, build, make_core, run

SOURCE = """
import Foreign
import Foreign.C
foreign import ccall safe "strlen" c_strlen :: CString -> IO CSize
main :: IO ()
main = c_strlen nullPtr >>= print
"""


def test_a_call_into_unnamed_library_code_reads_the_same_everywhere():
    core = make_core(build({"Main.hs": SOURCE}, DEFAULT_GHC, ["-O", "-threaded"]))
    texts = {run(interface, core, ["threads"])[0].output for interface in CORE_INTERFACES}
    assert len(texts) == 1
    assert "in a safe foreign call" in texts.pop()
