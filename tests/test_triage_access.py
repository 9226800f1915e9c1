"""The reading of memory operands, against the assembler."""

import random
from types import SimpleNamespace

import pytest

from ghc_common.diagnose.access import SI_KERNEL, Access, faulting_access
from ghc_common.target.backend import Fault
from ghc_common.target.machine import machine_named
from tests.platforms.cross import LLVM
from tests.support import check_output
from tests.support.provision import ensure_packages

REGISTERS = ["rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi", *(f"r{n}" for n in range(8, 16))]
FORMS = {
    "movq {}, %r9": "read",
    "movzbl {}, %eax": "read",
    "movdqu {}, %xmm3": "read",
    "vmovdqu {}, %ymm1": "read",
    "movw %si, {}": "write",
    "movl $7, {}": "write",
    "movsd %xmm9, {}": "write",
    "lock xaddq %rcx, {}": "use",
    "pshufb {}, %xmm0": "use",
}
SLOT = 16


def test_operands_agree_with_the_assembler(tmp_path):
    chance = random.Random(1)
    registers = {name: chance.randrange(1 << 60, 1 << 61) for name in REGISTERS}
    examples = []
    for _ in range(600):
        form, base = chance.choice(list(FORMS)), chance.choice(REGISTERS)
        offset = chance.choice([0, chance.randrange(-128, 128), chance.randrange(-(1 << 31), 1 << 31)])
        index, scale = chance.choice([None, *REGISTERS[:4], *REGISTERS[5:]]), chance.choice([1, 2, 4, 8])
        operand = f"{offset}(%{base},%{index},{scale})" if index else f"{offset}(%{base})"
        address = (registers[base] + offset + (registers[index] * scale if index else 0)) % (1 << 64)
        examples.append((form.format(operand), FORMS[form], base, address))
    (tmp_path / "a.s").write_text("".join(f"{line}\n.balign {SLOT}\n" for line, *_ in examples))
    check_output(["sh", "-c", "as a.s -o a.o && objcopy -O binary -j .text a.o a.bin"], cwd=tmp_path)
    code = (tmp_path / "a.bin").read_bytes() + bytes(SLOT)
    process = SimpleNamespace(
        machine=machine_named("x86_64"), is_x86_64=True, bytes_at=lambda at, size: code[at - 1 :][:size]
    )
    for number, (line, verb, base, address) in enumerate(examples):
        # Such addresses are not canonical, so the kernel would give none.
        fault = Fault(1, "SIGSEGV", SI_KERNEL, 0)
        access = faulting_access(process, fault, {**registers, "rip": 1 + number * SLOT})
        assert (access.register, access.address) == (base, address), line
        assert access.verb in (verb, "use") if line.startswith("v") else access.verb == verb, line


@pytest.mark.slow
def test_arm_loads_and_stores_agree_with_the_assembler(tmp_path):
    registers = {f"x{number}": (number + 1) << 32 for number in range(31)}
    examples = [
        ("ldr x0, [x22, #24]", "read", "x22", 24),
        ("ldrsw x0, [x3, #8]", "read", "x3", 8),
        ("ldrb w0, [x1, #5]", "read", "x1", 5),
        ("ldr q1, [x2, #32]", "read", "x2", 32),
        ("ld1 {v0.16b}, [x4]", "read", "x4", 0),
        ("ldp x0, x1, [x5]", "read", "x5", 0),
        ("ldar x0, [x6]", "read", "x6", 0),
        ("str x0, [x17, #4088]", "write", "x17", 4088),
        ("strh w0, [x7, #6]", "write", "x7", 6),
        ("str q1, [x8, #16]", "write", "x8", 16),
        ("stp d0, d1, [x9]", "write", "x9", 0),
    ]
    (tmp_path / "a.s").write_text("".join(f"{line}\n" for line, *_ in examples) + "add x0, x1, x2\n")
    ensure_packages("clang-19", "llvm-19")
    check_output([LLVM / "clang", "--target=aarch64-linux-gnu", "-c", "a.s"], cwd=tmp_path)
    check_output([LLVM / "llvm-objcopy", "-O", "binary", "-j", ".text", "a.o", "a.bin"], cwd=tmp_path)
    code = (tmp_path / "a.bin").read_bytes()
    process = SimpleNamespace(
        machine=machine_named("aarch64"),
        is_x86_64=False,
        bytes_at=lambda at, size: code[at:][:size],
        memory=SimpleNamespace(is_readable=lambda _: False),
    )
    found = [
        faulting_access(process, Fault(1, "SIGSEGV"), {**registers, "pc": pc})
        for pc in range(0, len(code), 4)
    ]
    assert found == [
        *(
            Access(verb, registers[base] + offset, registers[base], base)
            for _, verb, base, offset in examples
        ),
        None,
    ]
