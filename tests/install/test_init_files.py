import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ghc_common.errors import InspectError
from ghc_inspect.install.init_files import add_block, has_block, remove_block

OURS = "source ~/.local/lib/ghc-inspect/load_gdb.py"
OTHER = "source /opt/lib/ghc-inspect/load_gdb.py"
PIECES = [
    b"\n",
    b"\r\n",
    b"\r",
    b" ",
    b"\\",
    b"\xef\xbb\xbf",
    b"\xe9",
    b"\0",
    b"set pagination off",
    b"# note",
]
contents = st.lists(st.sampled_from(PIECES)).map(b"".join)


@given(contents)
def test_any_content_comes_back_byte_for_byte(content):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "init")
        path.write_bytes(content)
        add_block(path, OTHER)
        add_block(path, OURS)
        once = path.read_bytes()
        add_block(path, OURS)
        assert path.read_bytes() == once
        assert once.startswith(content)
        assert once.count(b"source") == 1
        assert OURS.encode() in once.splitlines()
        assert remove_block(path, OURS)
        assert path.read_bytes() == content


def test_a_crlf_file_gets_crlf_lines(tmp_path):
    path = tmp_path / "init"
    path.write_bytes(b"a\r\nb")
    add_block(path, OURS)
    assert b"\n" not in path.read_bytes().replace(b"\r\n", b"")


def test_a_file_made_for_the_block_goes_with_it(tmp_path):
    add_block(tmp_path / "init", OURS)
    remove_block(tmp_path / "init", OURS)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("before", "after"), [(None, b"in\nlater\n"), (b"first", b"first\nin\nlater\n")])
def test_what_the_user_adds_meanwhile_stays(tmp_path, before, after):
    path = tmp_path / "init"
    if before:
        path.write_bytes(before)
    add_block(path, OURS)
    path.write_bytes(path.read_bytes().replace(b"# <<<", b"in\n# <<<") + b"later\n")
    remove_block(path, OURS)
    assert path.read_bytes() == after


def test_the_block_is_found_after_an_editor_changes_the_line_ends(tmp_path):
    path = tmp_path / "init"
    path.write_bytes(b"a\n")
    add_block(path, OURS)
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert remove_block(path, OURS)
    assert path.read_bytes() == b"a\r\n"


def test_links_and_mode_are_kept(tmp_path):
    real, symbolic, hard = tmp_path / "real", tmp_path / "symbolic", tmp_path / "hard"
    real.write_bytes(b"a\n")
    real.chmod(0o600)
    symbolic.symlink_to(real)
    hard.hardlink_to(real)
    add_block(symbolic, OURS)
    assert symbolic.is_symlink()
    assert has_block(hard, OURS)
    assert real.stat().st_mode & 0o777 == 0o600


def test_another_installations_block_is_left(tmp_path):
    add_block(tmp_path / "init", OTHER)
    assert not remove_block(tmp_path / "init", OURS)
    assert has_block(tmp_path / "init", OTHER)


@pytest.mark.parametrize("change", [add_block, remove_block])
def test_a_block_that_lost_its_end_is_refused(tmp_path, change):
    path, content = tmp_path / "init", f"# >>> ghc-inspect >>>\n{OURS}\nprecious\n"
    path.write_text(content)
    with pytest.raises(InspectError, match="repeated or broken"):
        change(path, OURS)
    assert path.read_text() == content
