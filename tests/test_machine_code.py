"""The reading of machine code, against assemblers and objdump."""

import random
import re
from collections import defaultdict
from itertools import islice
from types import SimpleNamespace

import capstone
import pytest

from ghc_common.errors import UnreadableError
from ghc_common.target.cpu import code_in
from ghc_common.target.cpu.code import AccessKind
from ghc_common.target.machine import machine_named
from ghc_common.target.memory import Memory
from tests.platforms.cross import LLVM
from tests.support import check_output
from tests.support.provision import ensure_packages

RESERVED = 16384
OPERAND = re.compile(r"(?<![\w:%$-])(?:%[cdes]s:)?\*?(-?0x\w+)?\((?:%(r\w+))?(?:,%(r\w+),(\d))?\)")


def code_of(cpu, data):
    def read(address, size):
        if address + size > len(data):
            raise UnreadableError(max(address, len(data)))
        return data[address : address + size]

    return code_in(
        Memory(SimpleNamespace(machine=machine_named(cpu), read=read, poll_interrupt=list, mappings=list))
    )


def assembled(folder, cpu, lines):
    (folder / "a.s").write_text("".join(f"{line}\n" for line in lines))
    assemble, copy = ["as", "a.s", "-o", "a.o"], "objcopy"
    if cpu != "x86_64":
        ensure_packages("clang-19", "llvm-19")
        assemble, copy = [LLVM / "clang", f"--target={cpu}-linux-gnu", "-c", "a.s"], LLVM / "llvm-objcopy"
    check_output(assemble, cwd=folder)
    check_output([copy, "-O", "binary", "-j", ".text", "a.o", "a.bin"], cwd=folder)
    return code_of(cpu, (folder / "a.bin").read_bytes() + bytes(256))


def distinct_registers(cpu):
    return {
        name: 101 ** (number % 3 + 1) * (number + 1) + number
        for number, name in enumerate(machine_named(cpu).core_registers)
    }


def libc_operands():
    """For each distinct instruction of libc with a memory operand: its bytes, and objdump's text."""
    libc = check_output(["gcc", "-print-file-name=libc.so.6"]).strip()
    listing = check_output(["objdump", "-d", "-w", "-j", ".text", libc])
    found = dict(re.findall(r"^ +\w+:\t([\w ]+?) *\t([^#<\n]*\([^#<\n]*)", listing, re.MULTILINE))
    no_access = re.compile(r"\b(?:lea|nop\w?|prefetch\w+) |%rip|%[fg]s:|\(%dx\)|%st\(")
    return {data: text for data, text in found.items() if not no_access.search(text)}


@pytest.mark.parametrize("step", [23, pytest.param(1, marks=pytest.mark.slow)])
def test_memory_operands_of_libc_agree_with_objdump(step):
    registers, outcomes = distinct_registers("x86_64"), defaultdict(list)
    for data, text in islice(libc_operands().items(), 0, None, step):
        wanted = {
            (
                base or None,
                (int(offset or "0", 16) + registers.get(base, 0) + registers.get(index, 0) * int(scale or 0))
                % (1 << 64),
            )
            for offset, base, index, scale in OPERAND.findall(text)
        }
        accesses = code_of("x86_64", bytes.fromhex(data) + bytes(16)).accesses(0, registers)
        found = {(access.register, access.address) for access in accesses}
        outcomes["right" if found == wanted else "wrong" if found else "undecoded"].append(text)
    print({outcome: len(texts) for outcome, texts in outcomes.items()}, outcomes["undecoded"][:40])
    assert outcomes["wrong"] == []
    assert len(outcomes["undecoded"]) * 100 < len(outcomes["right"])


@pytest.mark.parametrize(
    ("cpu", "architecture", "mode"),
    [
        ("x86_64", capstone.CS_ARCH_X86, capstone.CS_MODE_64),
        ("i386", capstone.CS_ARCH_X86, capstone.CS_MODE_32),
        ("aarch64", capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM),
        ("s390x", capstone.CS_ARCH_SYSZ, capstone.CS_MODE_BIG_ENDIAN),
    ],
)
def test_any_bytes_are_listed_as_capstones_own_binding_lists_them(cpu, architecture, mode):
    binding, chance = capstone.Cs(architecture, mode), random.Random(1)
    registers = defaultdict(int, distinct_registers(cpu))
    for data in (chance.randbytes(16) for _ in range(1000)):
        code = code_of(cpu, data)
        assert code.listing(range(16)) == list(binding.disasm_lite(data, 0))
        assert all(access.address >= 0 for access in code.accesses(0, registers))


EXAMPLES = {
    "x86_64": [
        ("movzbl 3(%r12), %eax", AccessKind.READ, "r12", 3),
        ("cmpq $0, 8(%rbx)", AccessKind.READ, "rbx", 8),
        ("vmovdqu -32(%rsi), %ymm1", AccessKind.READ, "rsi", -32),
        ("movups %xmm0, (%rdi)", AccessKind.WRITE, "rdi", 0),
        ("vmovdqu64 %zmm16, 128(%rdi)", AccessKind.WRITE, "rdi", 128),
        ("rep stosb", AccessKind.WRITE, "rdi", 0),
        ("lock xaddq %rcx, 16(%r9)", AccessKind.EITHER, "r9", 16),
        ("call *24(%rax)", AccessKind.JUMP, "rax", 24),
        ("jmp *%rbx", AccessKind.JUMP, "rbx", 0),
        ("ret", AccessKind.RETURN, "rsp", 0),
    ],
    "i386": [("movl %eax, 4(%esi)", AccessKind.WRITE, "esi", 4), ("jmp *(%ebp)", AccessKind.JUMP, "ebp", 0)],
    "aarch64": [
        ("ldr x0, [x22, #24]", AccessKind.READ, "x22", 24),
        ("ldur x0, [x29, #-7]", AccessKind.READ, "x29", -7),
        ("ldr x0, [x3], #8", AccessKind.READ, "x3", 0),
        ("ldr x0, [x3, x4, lsl #3]", AccessKind.READ, "x3", 8 * distinct_registers("aarch64")["x4"]),
        ("ld1 {v0.16b}, [x4]", AccessKind.READ, "x4", 0),
        ("ldp x0, x1, [sp, #16]", AccessKind.READ, "sp", 16),
        ("strh w0, [x7, #6]", AccessKind.WRITE, "x7", 6),
        ("str q1, [x8, #16]", AccessKind.WRITE, "x8", 16),
    ],
    "s390x": [
        ("lg %r1, -8(%r11)", AccessKind.READ, "r11", -8),
        ("llgc %r1, 5(%r2,%r3)", AccessKind.READ, "r3", 5 + distinct_registers("s390x")["r2"]),
        ("stg %r1, 24(%r8)", AccessKind.WRITE, "r8", 24),
        ("mvhi 4(%r2), 7", AccessKind.WRITE, "r2", 4),
        ("mvc 16(8,%r2), 0(%r3)", AccessKind.WRITE, "r2", 16),
        ("agsi 8(%r5), 1", AccessKind.EITHER, "r5", 8),
    ],
}
NO_ACCESS = {
    "x86_64": "lea 8(%rax), %rax",
    "i386": "nop",
    "aarch64": "add x0, x1, x2",
    "s390x": "la %r1, 8(%r2)",
}


@pytest.mark.parametrize(
    "cpu", [pytest.param(cpu, marks=() if cpu == "x86_64" else pytest.mark.slow) for cpu in EXAMPLES]
)
def test_accesses_agree_with_the_assembler(cpu, tmp_path):
    lines = [*(line for line, *_ in EXAMPLES[cpu]), NO_ACCESS[cpu]]
    code, registers = (
        assembled(tmp_path, cpu, [f"{line}\n.balign 16" for line in lines]),
        distinct_registers(cpu),
    )
    for number, (line, use, base, offset) in enumerate(EXAMPLES[cpu]):
        assert code.accesses(16 * number, registers)[0][:4] == (
            use,
            registers[base] + offset,
            registers[base],
            base,
        ), line
    assert code.accesses(16 * len(EXAMPLES[cpu]), registers) == []


SAVED = ("rbx", "rbp", "r12", "r13", "r14", "r15")
STORES = [f"movq %{name}, {8 * number}(%rax)" for number, name in enumerate(SAVED)]


@pytest.mark.parametrize(
    ("prologue", "first_saved", "c_sp"),
    [
        (
            ["subq $48, %rsp", "movq %rsp, %rax", f"subq ${RESERVED}, %rsp", *STORES],
            0xFFFE8,
            0xFFFE8 - RESERVED,
        ),
        (
            [
                *("movq %rsp, %r11", "subq $56, %rsp", "andq $-64, %rsp", "movq %rsp, %rax"),
                *(f"subq ${RESERVED + 8}, %rsp", *STORES, "movq %r11, 48(%rax)"),
            ],
            0xFFFC0,
            0xFFFC0 - RESERVED - 8,
        ),
        (
            [*(f"pushq %{name}" for name in SAVED[::-1]), "andq $-64, %rsp", f"subq ${RESERVED}, %rsp"],
            0xFFFE8,
            0xFFFC0 - RESERVED,
        ),
    ],
    ids=["plain", "aligned", "pushed"],
)
def test_stg_runs_frame_follows_from_its_prologue(prologue, first_saved, c_sp, tmp_path):
    code = assembled(
        tmp_path, "x86_64", ["nop", *prologue, "movq %rsi, %r13", "movq %rdi, %rax", "jmp *%rax"]
    )
    assert code.is_stg_run(1, RESERVED)
    saved = {name: first_saved + 8 * number for number, name in enumerate(SAVED)}
    assert code.stg_run_frame(1, RESERVED, 0x100018) == (c_sp, saved)
