"""The debug log says which way each thing was found and what was skipped, but only when asked."""

import pytest

from ghc_common import log
from ghc_common.errors import DamageError
from tests.binaries import crashed, stripped
from tests.support import session


@pytest.mark.parametrize(("interface", "setting"), [("gdb", "set ghc verbose"), ("lldb", "ghc verbose")])
def test_debuggers_have_a_setting(interface, setting, tmp_path):
    with session(interface, stripped(crashed(), tmp_path), setup=[f"{setting} on"]) as opened:
        shown = opened.run("runtime")
        said = shown.output + shown.error + (opened.folder / "debugger.log").read_text()
        assert "ghc-inspect: found IPE by a scan of static data" in said
        assert opened.execute(f"{setting} off").ok
        assert not opened.execute(f"{setting} loud").ok


def test_what_was_skipped_is_logged_as_plain_text(capsys):
    def skip():
        with log.skipping("a label", DamageError):
            raise DamageError(0, "it holds \x1b[2J")

    log.set_verbose(True)
    skip()
    log.set_verbose(False)
    skip()
    assert capsys.readouterr().err == "ghc-inspect: skipped a label: it holds \\x1b[2J\n"
    with pytest.raises(KeyError), log.skipping("a label", DamageError):
        raise KeyError
