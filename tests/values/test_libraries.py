"""The types that services hold, against their own `show`."""

import pytest

from ghc_common.values import show
from tests.support import build, make_core

from .samples import SOURCES, open_program, stable_values


@pytest.mark.slow
def test_they_print_as_the_program_expects():
    flags = ["-O", "-finfo-table-map"]
    core = make_core(build(SOURCES.with_name("libraries"), flags=flags, libraries=True))
    numbers, expected = zip(*(line.split("\t") for line in core.stdout.splitlines()))
    program = open_program(core)
    assert [show(program, each) for each in stable_values(program, numbers)] == list(expected)
