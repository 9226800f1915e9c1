"""x86, of 32 and of 64 bits."""

from __future__ import annotations

import re
from collections import defaultdict
from typing import TYPE_CHECKING

from ..backend import Fault
from .code import CALL_BYTES, SI_KERNEL, Access, AccessKind, Code, Refused, StgRunFrame

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

_NO_ACCESS = r"lea|nop|prefetch\w*"
# By what they do to their first operand.
_STORES = r"[vk]?mov\w*|stos\w|set\w+|fi?stt?p?|v?p?extr\w+|pop"
_LOADS = r"cmp(?:s\w)?|test|push|i?div|i?mul|bt|fi?ld|scas\w"
_CALL_SITE_BYTES = 64  # A longer stretch is a whole function.
_PROLOGUE_BYTES = 48
_BRANCH_REACH = 512
_STG_RUN_BYTES = 160
_STG_RUN_EXTRA = 256  # that it may reserve at once, for saved registers and alignment

# A handler returns to code that calls rt_sigreturn. After that return address lies a ucontext_t.
_SIGRETURN = b"\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05"
_CONTEXT_WORD = 6
_CONTEXT = "r8 r9 r10 r11 r12 r13 r14 r15 rdi rsi rbp rbx rdx rax rcx rsp rip".split()
_INVALID_OPCODE, _GENERAL_PROTECTION, _PAGE_FAULT = 6, 13, 14
_CANARY = "fs:[0x28]"
_FIRST_VARIADIC = 48 << 32  # a va_list starts with the offsets of the next integer and of the next float


def _distance(operand: bytes) -> int:
    return int.from_bytes(operand, "little", signed=True)


def _address(operand: str, registers: dict[str, int]) -> tuple[str | None, int]:
    """The base register of a memory operand such as `[rax + rbx*8 - 0x10]`, and what is added to it."""
    base, offset = None, 0
    for term in operand[operand.index("[") + 1 : operand.index("]")].replace("- ", "+ -").split(" + "):
        name, _, scale = term.partition("*")
        if not name[0].isalpha():
            offset += int(name, 0)
        elif base is None and not scale:
            base = name
        elif name not in ("riz", "eiz"):  # These stand for no index.
            offset += registers[name] * int(scale or 1)
    return base, offset


class X86(Code):
    CALL = rb"\xe8....|\xff(?:[\xd0-\xd7\x10-\x17]|[\x14\x50-\x57].|\x54..|[\x15\x90-\x97]....|\x94.....)"
    JUMP = rb"\xeb|\xe9...[\x00-\x0f\xf0-\xff]|\xff[\x20-\x27\x60-\x67\xa0-\xa7\xe0-\xe7]"
    TRAPPED = rb"...\xcc"
    # How StgRun starts unless it aligns the stack, and what it then saves below its return address.
    _PLAIN_STG_RUN = rb"\x81\xec....\x89\xe0"
    _SAVED_BY_STG_RUN: tuple[str, ...] = ("ebx", "esi", "edi", "ebp")

    def call_before(self, return_address: int) -> tuple[int | None, int | None]:
        code = self._memory.bytes_at(return_address - CALL_BYTES, CALL_BYTES)
        if code[-6:-4] == b"\xff\x15" and self._machine.word_size == 8:
            return None, return_address + _distance(code[-4:])
        target = return_address + _distance(code[-4:]) if code[-5:-4] == b"\xe8" else None
        return target, self._plt_slot(target) if target else None

    def _plt_slot(self, address: int) -> int | None:
        """The slot of the global offset table that the code jumps through, if it is such a stub."""
        return None

    def jump_at(self, address: int) -> int | None:
        jump = re.match(rb"\xeb(.)|\xe9(....)", self._memory.bytes_at(address, 5), re.DOTALL)
        return address + jump.end() + _distance(jump[1] or jump[2]) if jump else None

    def jumps(self, function: range) -> Iterator[int | None]:
        for _, _, mnemonic, operand in self.listing(function):
            if mnemonic.rpartition(" ")[2].startswith("j"):
                target = int(operand, 0) if operand[0].isdigit() else None
                slot = target and target not in function and self._plt_slot(target)
                yield self._memory.word_at(slot) if slot else target

    def calls(self, function: range) -> Iterator[int]:
        return (at + size for at, size, mnemonic, _ in self.listing(function) if mnemonic == "call")

    def accesses(self, pc: int, registers: dict[str, int]) -> list[Access]:
        mnemonic, operands = self._instruction(pc)
        if mnemonic == "ret":
            return [self._access(AccessKind.RETURN, registers, self._machine.c_sp, 0)]
        found = []
        for position, operand in enumerate(
            () if re.fullmatch(_NO_ACCESS, mnemonic) else operands.split(", ")
        ):
            use = AccessKind.JUMP if mnemonic in ("call", "jmp") else AccessKind.READ
            if use is AccessKind.READ and not position and not re.fullmatch(_LOADS, mnemonic):
                use = AccessKind.WRITE if re.fullmatch(_STORES, mnemonic) else AccessKind.EITHER
            if use is AccessKind.JUMP and operand[:1].isalpha() and "[" not in operand:
                found.append(self._access(use, registers, operand, 0))
            elif "[" in operand and "fs:" not in operand and "gs:" not in operand:
                base, offset = _address(operand, registers)
                if base != self._machine.pc:  # or no pointer is involved
                    found.append(self._access(use, registers, base, offset))
        return found

    def refused(self, pc: int) -> Refused | None:
        code = self._memory.bytes_at(pc, 2)
        is_vex = code[:1] in (b"\xc4", b"\xc5", b"\x62")
        return Refused.TRAP if code == b"\x0f\x0b" else Refused.EXTENSION if is_vex else None

    def may_save_sp(self, function: int) -> bool:
        # `push %rbp`, which with a prefix pushes r13.
        return re.search(rb"(?<!\x41)\x55", self._memory.bytes_at(function, _PROLOGUE_BYTES)) is not None

    def is_stg_run(self, function: int | None, reserved: int) -> bool:
        prologue = self._memory.bytes_at(function, _PROLOGUE_BYTES) if function else b""
        sizes = map(_distance, re.findall(rb"\x81\xec(....)", prologue, re.DOTALL))  # sub $SIZE, %sp
        return any(0 <= size - reserved <= _STG_RUN_EXTRA for size in sizes)

    def stg_run_frame(self, function: int, reserved: int, slot: int) -> StgRunFrame | None:
        if not re.match(self._PLAIN_STG_RUN, self._memory.bytes_at(function, _PROLOGUE_BYTES), re.DOTALL):
            return self._run_prologue(function, slot)
        word = self._machine.word_size
        first = slot - word * len(self._SAVED_BY_STG_RUN)
        return StgRunFrame(first - reserved, dict(zip(self._SAVED_BY_STG_RUN, range(first, slot, word))))

    def _run_prologue(self, function: int, slot: int) -> StgRunFrame | None:
        """Follows the arithmetic on the stack pointer up to the jump, for a StgRun that aligns the stack."""
        sp, word = self._machine.c_sp, self._machine.word_size
        known: dict[str, int] = {sp: slot}
        saved: dict[str, int] = {}
        for _, _, mnemonic, text in self.listing(range(function, function + _STG_RUN_BYTES)):
            if mnemonic == "jmp":
                is_whole = saved.keys() >= {*self._SAVED_BY_STG_RUN}
                return (
                    StgRunFrame(known[sp], {r: saved[r] for r in self._SAVED_BY_STG_RUN})
                    if is_whole
                    else None
                )
            operands = text.split(", ")
            names = [each if each[:1].isalpha() and "[" not in each else "" for each in operands]
            values = [_value(each, known) for each in operands]
            if mnemonic == "push":
                known[sp] -= word
                saved.setdefault(names[0], known[sp])
            elif len(values) != 2:
                continue
            elif not names[0] and values[0] is not None:
                saved.setdefault(names[1], values[0])
            elif values[1] is not None and (mnemonic != "mov" or names[1]):
                old, new = values[0] or 0, values[1]
                known[names[0]] = {"add": old + new, "sub": old - new, "and": old & new}.get(mnemonic, new)
        return None


def _value(operand: str, known: dict[str, int]) -> int | None:
    """That of a register or a constant, or the address of a memory operand."""
    if "[" not in operand:
        return int(operand, 0) if re.fullmatch(r"-?\d\w*", operand) else known.get(operand)
    base, offset = _address(operand, defaultdict(int))
    return known[base] + offset if base in known else None


class X86_64(X86):  # noqa: N801
    SYSTEM_CALL = b"\x0f\x05"
    _PLAIN_STG_RUN = rb"\x48\x83\xec\x30\x48\x89\xe0\x48\x81\xec"
    _SAVED_BY_STG_RUN = ("rbx", "rbp", "r12", "r13", "r14", "r15")

    def _plt_slot(self, address: int) -> int | None:
        code = self._memory.bytes_at(address, 16)
        stub = re.match(rb"(?:\xf3\x0f\x1e\xfa)?\xf2?\xff\x25(....)", code, re.DOTALL)
        return address + stub.end() + _distance(stub[1]) if stub else None

    def is_address(self, word: int) -> bool:
        return word >> 47 in (0, 0x1FFFF)

    def is_sigreturn(self, address: int) -> bool:
        return self._memory.bytes_at(address, len(_SIGRETURN)) == _SIGRETURN

    def interrupted(self, slot: int, thread: int) -> tuple[dict[str, int], Fault | None]:
        data = self._memory.bytes_at(slot + 8 * _CONTEXT_WORD, 8 * (len(_CONTEXT) + 6))
        if not data:
            return {}, None
        *values, _flags, _segments, _error, trap, _mask, address = self._machine.words(data)
        faults = {
            _INVALID_OPCODE: Fault(thread, "SIGILL", 2, values[-1]),
            _GENERAL_PROTECTION: Fault(thread, "SIGSEGV", SI_KERNEL, 0),
            _PAGE_FAULT: Fault(thread, "SIGSEGV", 1, address),
        }
        return dict(zip(_CONTEXT, values)), faults.get(trap)

    def addresses_loaded(self, extent: range, first_argument: bool = False) -> Iterator[int]:
        # Decoding from a wrong start soon falls into step, but may swallow an instruction on the way.
        starts = range(len(extent) // 2 if len(extent) <= _CALL_SITE_BYTES else 1)
        listings = [self.listing(extent[skipped:]) for skipped in starts]
        in_step = [each for each in listings if each and sum(each[-1][:2]) == extent.stop] or listings[:1]
        found = [list(self._loads(code, first_argument)) for code in in_step]
        yield from max(found, key=len) if found else ()

    def _loads(self, code: list[tuple[int, int, str, str]], first_argument: bool) -> Iterator[int]:
        for index, (at, size, mnemonic, operands) in enumerate(code):
            load = re.fullmatch(r"[re](\w+), (?:\[rip ([-+]) (\w+)\]|(0x\w+))", operands)
            if load is None or mnemonic != ("lea" if load[2] else "mov"):
                continue
            is_moved = any(later[2:] == ("mov", f"rdi, r{load[1]}") for later in code[index + 1 : index + 5])
            if not first_argument or load[1] == "di" or is_moved:
                yield at + size + int(load[2] + load[3], 0) if load[2] else int(load[4], 0)

    def uses_thread_locals(self, function: range) -> bool:
        return any("fs:" in operands and _CANARY not in operands for *_, operands in self.listing(function))

    def pushed_registers(self, function: int) -> Sequence[str] | None:
        pushed = []
        for _, _, mnemonic, operands in self.listing(range(function, function + _PROLOGUE_BYTES)):
            if mnemonic == "push" and operands != "rax":
                pushed.append(operands)
            elif mnemonic == "sub" and operands.startswith("rsp"):
                return pushed
            elif mnemonic.startswith(("j", "call", "ret")):
                return pushed if self._machine.stg_registers["R1"] in pushed else None
        return None

    def variadic_arguments(self, frame: range) -> Sequence[int]:
        words = self._machine.words(self._memory.bytes_at(frame.start, len(frame) & -8))
        for offsets, further, saved in zip(words, words[1:], words[2:]):
            if offsets >> 32 << 32 == _FIRST_VARIADIC and saved in frame and frame.stop <= further:
                return self._machine.words(self._memory.bytes_at(saved + 8, 5 * 8))
        return ()

    def past_checks(self, entry: int) -> int:
        checks = re.match(
            rb"(?:\x48\x8d(?:\x45.|\x85....)\x4c\x39\xf8(?:\x72.|\x0f\x82....))?"
            rb"(?:\x49(?:\x83\xc4.|\x81\xc4....)\x4d\x3b\xa5....(?:\x77.|\x0f\x87....))?",
            self._memory.bytes_at(entry, 36),
            re.DOTALL,
        )
        return entry + (checks.end() if checks else 0)

    def sp_moved(self, entry: int, pc: int) -> int | None:
        branches, seen = [(entry, 0)], {entry}
        for start, moved in branches:
            for at, _, mnemonic, operands in self.listing(range(start, pc + _BRANCH_REACH)):
                if at == pc:
                    return moved
                if mnemonic == "add" and (change := re.fullmatch(r"rbp, (-?(?:0x\w+|\d+))", operands)):
                    moved += int(change[1], 0)
                target = int(operands, 0) if mnemonic[0] == "j" and operands[0].isdigit() else 0
                if entry < target < pc + _BRANCH_REACH and target not in seen:
                    seen.add(target)
                    branches.append((target, moved))
                if mnemonic == "jmp":
                    break
        return None

    def slow_entry_loads(self, entry: int) -> dict[int, bool]:
        loads: dict[int, bool] = {}
        for _, _, mnemonic, operands in self.listing(range(entry, entry + 96)):
            load = re.fullmatch(r"(\w+), \w+ ptr \[rbp(?: \+ (\w+))?\]", operands)
            if load is None:
                return loads if mnemonic == "add" and operands.startswith("rbp") else {}
            loads[int(load[2] or "0", 0) // 8] = load[1].startswith("xmm")
        return {}

    def spills(self, extent: range) -> set[int]:
        store = rb"[\x48\x4c]\x89(?:[\x44-\x7c]\x24([\0-\x7f])|[\x84-\xbc]\x24(..)\0\0)"
        stores = re.findall(store, self._memory.bytes_at(extent.start, len(extent)), re.DOTALL)
        return {int.from_bytes(short or long, "little") for short, long in stores}

    def enters_closure(self, pc: int) -> bool:
        code = [each[2:] for each in self.listing(range(pc, pc + 8))]
        return code[1:2] == [("jmp", "rax")] and code[0][1].startswith("rax, qword ptr [")
