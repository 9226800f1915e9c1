"""The readers of ELF files and cores, against pyelftools and against damage."""

import random
from contextlib import suppress

import pytest
from elftools.elf.elffile import ELFFile

from ghc_common.errors import InspectError, UnreadableError
from ghc_common.target.core_backend import CoreBackend
from ghc_common.target.core_file import CoreFile
from ghc_common.target.elf_file import open_elf
from ghc_common.target.memory import Memory
from tests.support import make_core, session

from .cross import I386, S390X
from .portable import native_build


@pytest.mark.parametrize(
    "program",
    [native_build, *(pytest.param(cpu.build, marks=pytest.mark.slow) for cpu in (I386, S390X))],
    ids=["x86_64", "i386", "s390x"],
)
def test_headers_agree_with_pyelftools(program):
    file = open_elf(str(program()))
    with program().open("rb") as stream:
        elf = ELFFile(stream)
        sections = [
            (s.name, s["sh_addr"], s["sh_offset"], s["sh_size"], s["sh_link"]) for s in elf.iter_sections()
        ]
        loads = [
            (s["p_vaddr"], s["p_memsz"], s["p_offset"], s["p_filesz"]) for s in elf.iter_segments("PT_LOAD")
        ]
        (note,) = elf.get_section_by_name(".note.gnu.build-id").iter_notes()
        assert file.header.entry == elf["e_entry"]
    assert file.sections == sections
    assert [load[1:5] for load in file.loads] == loads
    assert file.build_id == note["n_desc"]
    assert file.header.stated_size() == program().stat().st_size


def test_mapped_files_agree_with_pyelftools():
    core = make_core(native_build())
    with core.path.open("rb") as stream:
        notes = next(ELFFile(stream).iter_segments("PT_NOTE")).iter_notes()
        table = next(note["n_desc"] for note in notes if note["n_type"] == "NT_FILE")
    expected = [
        (e.vm_start, e.vm_end, name.decode()) for e, name in zip(table.Elf_Nt_File_Entry, table.filename)
    ]
    assert [(file.start, file.end, file.path) for file in CoreFile(str(core.path)).files] == expected


def test_pieces_step_over_holes():
    memory = Memory(CoreBackend(str(make_core(native_build()).path)))
    start, end = 0, 1 << 47
    pieces = [(address, len(data)) for address, data in memory.pieces(start, end)]
    for mapping in memory.mappings:
        if "w" in mapping.permissions:
            assert any(address <= mapping.start < address + size for address, size in pieces)


def test_a_huge_read_of_reserved_memory_fails_at_once():
    code = (
        "import ghc_gdb\n"
        "try: ghc_gdb.program().memory.view(0x4200000000, 1 << 39)\n"
        "except Exception as error: print(type(error).__name__)"
    )
    with session("gdb-live", make_core(native_build())) as opened:
        assert opened.python(code).strip() == UnreadableError.__name__


@pytest.mark.parametrize("damaged", ["core", "exe"])
def test_damaged_headers_give_an_answer_or_a_sentence(damaged, tmp_path):
    core, chance = make_core(native_build()), random.Random(1)
    paths = {"core": core.path, "exe": core.exe}
    original = paths[damaged].read_bytes()[: 1 << 20 if damaged == "core" else None]
    paths[damaged] = tmp_path / damaged
    paths[damaged].write_bytes(original)
    tail = len(original) - 2048
    outcomes = set()
    with paths[damaged].open("r+b", buffering=0) as file:
        for _ in range(400):
            low, high = chance.choice([(4, 64), (64, 1024), (1024, 9000), (tail, tail + 2040)])
            at = chance.randrange(low, high)
            file.seek(at)
            file.write(chance.choice([b"\0" * 8, b"\xff" * 8, b"\xff\xff", chance.randbytes(1)]))
            try:
                backend = CoreBackend(str(paths["core"]), str(paths["exe"]))
                backend.executable.symbol_named("main")
                for mapping in backend.mappings():
                    with suppress(UnreadableError):
                        backend.read(mapping.start, 16)
                outcomes.add("read")
            except InspectError:
                outcomes.add("refused")
            file.seek(at)
            file.write(original[at : at + 8])
    assert outcomes == {"read", "refused"}
