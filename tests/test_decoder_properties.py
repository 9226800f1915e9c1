"""Seeded properties of the stack walker, the folder, z-encoding and the closure reader."""

import itertools
from array import array

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ghc_common.binary import zencoding
from ghc_common.binary.closure_types import ClosureType as T
from ghc_common.binary.info_tables import parse_constructor
from ghc_common.errors import DamageError
from ghc_common.layouts import Way, load_layout
from ghc_common.stacks.folding import fold, fold_both_ends
from tests.synthetic import CPUS, Process

processes = st.builds(Process, st.sampled_from(CPUS), profiled=st.booleans())
# A few frames, repeated: numbers are return frames of that size, and letters are thunks under evaluation.
recursions = st.lists(
    st.tuples(
        st.lists(st.sampled_from([0, 1, 2, 5, "a", "b", "?"]), min_size=1, max_size=4), st.integers(1, 90)
    ),
    max_size=4,
).map(lambda runs: [frame for frames, times in runs for frame in frames * times])


def build_stack(process, frames, chunk_frames):
    """The newest STACK, and each frame's address and key."""
    extra = 2 * process.profiled
    returns = {size: process.frame_table(T.RET_SMALL, size, size and 1) for size in (0, 1, 2, 5)}
    thunks = {name: process.closure_table(T.THUNK, 3) for name in "ab"}
    update = process.frame_table(T.UPDATE_FRAME, 1 + extra, 3 * process.profiled)
    orig, stop = (
        process.frame_table(T.RET_SMALL, 1, 1),
        process.frame_table(T.STOP_FRAME, extra, 3 * process.profiled),
    )
    underflow, stack_info = process.frame_table(T.UNDERFLOW_FRAME, 1, 0), process.closure_table(T.STACK)
    raw = []
    for number, frame in enumerate(frames):
        if frame in returns:
            raw.append((process.words(returns[frame], *[number] * frame), returns[frame]))
            continue
        raw.append((process.header(update) + process.words(number), thunks.get(frame, update)))
        if frame in thunks:
            raw.append((process.header(orig) + process.words(thunks[frame]), None))
    raw.append((process.header(stop), stop))
    older, expected = 0, []
    for first in reversed(range(0, len(raw), chunk_frames)):
        part = raw[first : first + chunk_frames]
        body = b"".join(data for data, _ in part) + (process.words(underflow, older) if older else b"")
        head = process.header(stack_info) + process.integers(4, len(body) // process.word, 0)
        older = process.put(head + process.words(0) + body)
        at = older + len(head) + process.word
        process.write(older + len(head), process.words(at))
        placed = []
        for data, key in part:
            placed += [(at, key)] if key else []
            at += len(data)
        expected = placed + expected
    return older, expected


@settings(max_examples=120)
@given(processes, recursions, st.sampled_from([1, 2, 7, 333, 10_000]))
def test_the_walk_gives_back_the_frames_that_were_pushed(process, frames, chunk_frames):
    newest, expected = build_stack(process, frames[: 60 * chunk_frames], chunk_frames)
    stack = process.decoders().walker.walk(newest)
    assert stack.complete
    assert [(stack[index].address, key) for index, key in enumerate(stack.keys)] == expected


@settings(max_examples=60)
@given(processes, recursions, st.integers(0, 10_000), st.sampled_from([0, 1, 0x400001, 0x440000, 2**32 - 8]))
def test_a_broken_stack_keeps_the_frames_before_the_break(process, frames, position, junk):
    newest, expected = build_stack(process, frames, 333)
    position %= len(expected)
    process.write(expected[position][0], process.words(junk))
    stack = process.decoders().walker.walk(newest)
    assert f"{expected[position][0]:#x}" in stack.problem
    assert list(stack.keys) == [key for _, key in expected[:position]]


def test_chunks_that_form_a_cycle_end_the_walk():
    process = Process()
    newest, expected = build_stack(process, [0, 0, 0], 2)
    process.write(expected[1][0] + 16, process.words(newest))
    assert "cycle" in process.decoders().walker.walk(newest).problem


@given(recursions, st.integers(3, 40))
def test_folding_hides_only_true_repeats(frames, limit):
    keys = array("Q", (ord(str(frame)) for frame in frames))
    unfolded = [key for run in fold(keys) for key in keys[run.start : run.start + run.period] * run.times]
    assert unfolded == list(keys)
    runs = fold_both_ends(keys, limit)
    assert sum(run.period for run in runs) <= limit
    assert all(keys[r.start : r.end] == keys[r.start : r.start + r.period] * r.times for r in runs)
    assert all(before.end <= after.start for before, after in itertools.pairwise(runs))
    assert not keys or (runs[0].start, runs[-1].end) == (0, len(keys))


@given(
    processes,
    st.lists(st.integers(0, 2**31), max_size=5),
    st.lists(st.integers(0, 2**31), max_size=5),
    st.booleans(),
)
def test_a_closure_has_its_pointers_then_its_words(process, pointers, words, is_thunk):
    info = process.closure_table(T.THUNK if is_thunk else T.CONSTR, len(pointers), len(words))
    data = process.header(info) + process.words(*[0] * is_thunk, *pointers, *words)
    address = process.put(data)
    forwarded = process.put(process.words(address + 1))
    for pointer in (address, address + process.word - 1, forwarded):
        closure = process.decoders().closures.at(pointer)
        assert (closure.address, closure.size, closure.pointers, closure.words) == (
            address,
            len(data),
            pointers,
            words,
        )


def test_absurd_lengths_and_endless_indirections_are_damage():
    process = Process()
    huge = process.put(process.words(process.closure_table(T.ARR_WORDS), 2**62))
    loop = process.put(process.words(process.closure_table(T.IND, 1), 0))
    process.write(loop + 8, process.words(loop))
    closures = process.decoders().closures
    with pytest.raises(DamageError, match="claims"):
        _ = closures.at(huge).length
    with pytest.raises(DamageError, match="do not end"):
        closures.value_at(loop)


def test_closure_types_are_those_of_the_headers():
    constants = load_layout((9, 15, 0), "x86_64-linux", Way(False, False, False)).constants
    assert {kind.name: constants[kind.name] for kind in T} == {kind.name: kind.value for kind in T}


@given(st.text(min_size=1))
def test_z_encoding_round_trips(name):
    encoded = zencoding.encode(name)
    assert encoded.isascii()
    assert encoded.isalnum()
    assert zencoding.decode(encoded).replace(" ", "") == name.replace(" ", "")


@pytest.mark.parametrize(
    ("symbol", "parts"),
    [
        ("Main_zdwgozq_info", ("", "Main", "$wgo'", "info")),
        ("ghczmprim_GHCziTypes_ZC_con_info", ("ghc-prim", "GHC.Types", ":", "con_info")),
        ("base_GHCziBase_zpzp_closure", ("base", "GHC.Base", "++", "closure")),
        ("ghczmprim_GHCziTuple_Z3T_con_info", ("ghc-prim", "GHC.Tuple", "(,,)", "con_info")),
        ("Cabalzm3zi12_DistributionziText_parse_info", ("Cabal-3.12", "Distribution.Text", "parse", "info")),
        ("Agda_AgdaziMain_Options_con_info", ("Agda", "Agda.Main", "Options", "con_info")),
        ("Main_Limits_con_info", ("", "Main", "Limits", "con_info")),
        ("Main_Izh_Main_0_con_info", ("", "Main", "I#", "con_info")),
        ("stg_ap_p_info", None),
        ("frame_dummy", None),
    ],
)
def test_symbols_are_split(symbol, parts):
    assert zencoding.parse_symbol(symbol) == parts


@pytest.mark.parametrize(
    ("description", "parts"),
    [
        ("ghc-prim:GHC.Types.:", ("ghc-prim", "GHC.Types", ":")),
        ("main:A.B.:.:", ("main", "A.B", ":.:")),
        ("ghc-prim:GHC.Tuple.(,)", ("ghc-prim", "GHC.Tuple", "(,)")),
        ("END_TSO_QUEUE", ("", "", "END_TSO_QUEUE")),
    ],
)
def test_constructor_descriptions_are_split(description, parts):
    assert parse_constructor(description) == parts
