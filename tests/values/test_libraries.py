"""The types that services hold, against their own `show`."""

import pytest

from ghc_common.values import show
from tests.support import build, make_core

from .samples import SOURCES, open_program, overwrite, stable_values


def libraries_core():
    return make_core(build(SOURCES.with_name("libraries"), flags=["-O", "-finfo-table-map"], libraries=True))


@pytest.mark.slow
def test_they_print_as_the_program_expects():
    core = libraries_core()
    numbers, expected = zip(*(line.split("\t") for line in core.stdout.splitlines()))
    program = open_program(core)
    assert [show(program, each) for each in stable_values(program, numbers)] == list(expected)


@pytest.mark.slow
def test_an_annotation_that_holds_itself_ends():
    core = libraries_core()
    program = open_program(core)
    [exception] = stable_values(program, [core.stdout.splitlines()[-1].split("\t")[0]])
    annotations = program.closure(program.closure(exception).pointers[1])
    while annotations.constructor.name != "SomeExceptionAnnotation":
        annotations = program.closure(annotations.pointers[0])
    overwrite(program, annotations.fields()[1].address, annotations.address)
    assert "x1@(SomeExceptionAnnotation " in show(program, annotations.address)
