"""Spellings, and the choice of a printer. `test_show` compares the same with GHC's own."""

import struct
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ghc_common.binary.info_tables import parse_constructor
from ghc_common.values import containers, numbers, sequences
from ghc_common.values.literals import float_literal, integer_literal, string_literal
from ghc_common.values.registry import printer_for


@given(st.floats(allow_nan=False))
def test_doubles_read_back(value):
    assert struct.pack("d", float(float_literal(value, 8))) == struct.pack("d", value)


@given(st.floats(allow_nan=False, width=32))
def test_floats_read_back_from_nine_digits(value):
    text = float_literal(value, 4)
    assert struct.pack("f", float(text)) == struct.pack("f", value)
    assert len(Decimal(text).normalize().as_tuple().digits) <= 9


@given(st.integers(), st.integers(0, 400))
def test_integers_of_any_length(base, power):
    assert Decimal(integer_literal(base**power)) == base**power


@given(st.text(st.characters()))
def test_strings_hold_no_control_character(text):
    assert string_literal(text).isprintable()


@pytest.mark.parametrize(
    ("description", "printer"),
    [
        ("base:GHC.Real.:%", numbers.ratio),
        ("ghc-internal:GHC.Internal.Real.:%", numbers.ratio),
        ("ghc-internal:GHC.Internal.Types.I#", numbers.boxed),
        ("integer-wired-in:GHC.Integer.Type.S#", numbers.boxed),
        ("containers-0.8-1a2b3c:Data.Map.Internal.Bin", containers.ordered_map),
        ("containers-0.7-inplace:Data.Set.Internal.Bin", containers.ordered_set),
        ("nrdrd-cntnrs-0.2.20-9f1c:Data.HashMap.Internal.Leaf", containers.hash_map),
        ("unordered-con_-0.2.20.1-9f1c:Data.HashMap.Internal.Leaf", containers.hash_map),
        ("bytestring-0.11.5._-9f1c:Data.ByteString.Internal.Type.BS", sequences.byte_string),
        ("text-2.1.3:Data.Text.Internal.Text", sequences.text_chunk),
        ("main:Data.Map.Internal.Bin", None),
        ("text-short-0.1.6-abc:Data.Text.Short.Internal.Text", None),
        ("base:GHC.Event.Array.Array", None),
    ],
)
def test_printers_go_by_package(description, printer):
    assert printer_for(parse_constructor(description)) is printer
