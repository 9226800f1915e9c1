"""Every on-disk form of IPE data, in synthetic memory with no symbols, on every CPU."""

from compression import zstd

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ghc_common.binary.closure_types import ClosureType
from ghc_common.ipe import IpeIndex
from tests.synthetic import CODE, CPUS, Process

FORMATS = {
    "A": (9, 2, 8),
    "B": (9, 4, 2),
    "C": (9, 4, 8),
    "D": (9, 6, 6),
    "E": (9, 8, 4),
    "F1": (9, 10, 1),
    "F2": (9, 12, 2),
    "G": (9, 15, 0),
}
MAGIC = 0x4950450049504500
texts = st.text(st.characters(exclude_characters="\0", exclude_categories=["Cs"]), max_size=12)
spans = st.sampled_from(["3:1-9", "12:7", "(3,1)-(14,9)"])
records = st.lists(
    st.tuples(texts, texts, st.sampled_from(["src/A.hs", "C:\\my dir\\A.hs"]), spans), min_size=1, max_size=6
)


def write_module(process, form, entries, compressed=False, flag=None):
    """Write entries of (type, label, file, span); return their info pointers and the node's address."""
    strings = bytearray(b"\0")

    def index(text):
        strings.extend(text.encode() + b"\0")
        return len(strings) - len(text.encode()) - 1

    infos, rows = [process.closure_table(ClosureType.THUNK, 3) for _ in entries], []
    for info, (kind, label, file, span) in zip(infos, entries):
        place = [f"{file}:{span}"] if form in ("A", "B", "C") else [file, span]
        fields = ["sat_s1_info", "15", kind, label, *([] if form[0] in "FG" else ["Some.Module"]), *place]
        if form in ("A", "B"):
            pointers = [process.put(field.encode() + b"\0", CODE) for field in fields]
            node = process.put(process.words(info, *pointers, *[0] * (form == "A")))
            continue
        numbers = [15 if n == 1 and form in ("F2", "G") else index(field) for n, field in enumerate(fields)]
        row = process.integers(4, *numbers, *[0] * (form in ("D", "E")))
        rows.append(process.words(info) + row if form in ("C", "D") else row)
    if form in ("C", "D"):
        node = process.put(process.words(0, process.put(strings, CODE), len(rows)) + b"".join(rows))
    elif rows:
        names = process.integers(4, index("a-unit"), index("Some.Module")) if form != "E" else b""
        blobs = []
        for blob in (b"".join(rows), bytes(strings)):
            stored = zstd.compress(blob) if compressed else blob
            blobs += [process.put(process.integers(8, MAGIC) * (form == "G") + stored, CODE), len(blob)]
        head = process.words(0, *[0] * (form == "G"), compressed if flag is None else flag, len(rows))
        node = process.put(head + process.words(process.put(process.words(*infos)), *blobs) + names)
    return infos, node


@pytest.mark.parametrize("form", FORMATS)
@settings(max_examples=12)
@given(cpu=st.sampled_from(CPUS), modules=st.lists(records, min_size=1, max_size=3), compressed=st.booleans())
def test_every_entry_is_found(form, cpu, modules, compressed):
    process = Process(cpu, FORMATS[form])
    written = [
        pair
        for entries in modules
        for pair in zip(write_module(process, form, entries, compressed)[0], entries)
    ]
    ipe = IpeIndex(process.runtime())
    assert len(ipe) == len(written)
    for info, record in written:
        entry = ipe.lookup(info)
        assert (entry.printed_type, entry.label, entry.file, entry.span) == record
        assert (entry.module, entry.unit) == ("Some.Module", "a-unit" if form[0] in "FG" else "")
        assert ipe.lookup(info + 8) is None


ENTRY = ("Int", "total", "A.hs", "(3,1)-(5,9)")


def test_a_node_caught_while_the_runtime_expands_it():
    process = Process(version=FORMATS["F2"])
    (info,), _ = write_module(process, "F2", [ENTRY], compressed=True, flag=0)
    assert IpeIndex(process.runtime()).lookup(info).location == "A.hs:3:1-5:9"


def test_a_stripped_ipe_section_gives_no_entry():
    process = Process(version=FORMATS["G"])
    (info,), node = write_module(process, "G", [ENTRY])
    process.write(process.runtime().memory.word(node + 40), bytes(8))
    assert IpeIndex(process.runtime()).lookup(info) is None


def test_a_decompression_bomb_gives_no_entry():
    process = Process(version=FORMATS["F2"])
    (info,), node = write_module(process, "F2", [ENTRY], compressed=True)
    process.write(node + 48, process.words(process.put(zstd.compress(bytes(1 << 27)), CODE)))
    assert IpeIndex(process.runtime()).lookup(info) is None


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("A.hs:4", 1),
        ("A.hs:6", 0),
        ("B.hs:4", 0),
        ("total", 1),
        ("Some.Module", 1),
        ("Some.Module.total", 1),
        ("tot", 0),
    ],
)
def test_search(query, found):
    process = Process(version=FORMATS["E"])
    write_module(process, "E", [ENTRY])
    assert len(IpeIndex(process.runtime()).search(query)) == found
