"""The types whose layout depends on the CPU. The program needs only the libraries that come with GHC."""

import pytest

from tests.support import build, make_core

from .samples import SOURCES, InProcess, open_program

WIDTHS = SOURCES.with_name("widths")


def assert_shown_as_printed(core):
    assert InProcess(open_program(core)).json("Main.everything")["value"] == core.stdout.strip()


@pytest.mark.slow
def test_on_this_cpu(ghc):
    assert_shown_as_printed(make_core(build(WIDTHS, ghc)))
