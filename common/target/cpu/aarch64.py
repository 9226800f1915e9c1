"""64-bit Arm."""

from __future__ import annotations

from .code import Access, AccessKind, Code

_BRANCH_WITH_LINK = 0b100101


class AArch64(Code):
    CAPSTONE = ("ARM64", "ARM")
    CALL = rb"...[\x94-\x97]|.[\x00-\x03]\x3f\xd6"
    JUMP = rb"\A(?:....)*?(?:...[\x14-\x17]|..[\x1f\x5f]\xd6)"
    TRAPPED = rb"......[\x20-\x3f]\xd4"  # The pc stays at the brk.
    SYSTEM_CALL = b"\x01\x00\x00\xd4"

    def call_before(self, return_address: int) -> tuple[int | None, int | None]:
        code = int.from_bytes(self._memory.bytes_at(return_address - 4, 4), "little")
        distance = (code & 0x1FFFFFF) - (code & 0x2000000)
        return return_address - 4 + 4 * distance if code >> 26 == _BRANCH_WITH_LINK else None, None

    def accesses(self, pc: int, registers: dict[str, int]) -> list[Access]:
        from capstone.arm64_const import ARM64_EXT_SXTW, ARM64_OP_MEM  # type: ignore[import-untyped]

        instruction = self._instruction(pc)
        operands = instruction.operands if instruction else ()
        operand = next((each for each in operands if each.type == ARM64_OP_MEM), None)
        if operand is None:
            return []

        def name(number: int) -> str:
            spelled: str = instruction.reg_name(number)
            return {"fp": "x29", "lr": "x30"}.get(spelled, spelled)

        offset = operand.mem.disp
        if operand.mem.index:
            index = name(operand.mem.index)
            value = registers[f"x{index[1:]}"] % (1 << (32 if index[0] == "w" else 64))
            offset += value - (value >> 31 << 32) * (operand.ext == ARM64_EXT_SXTW) << operand.shift.value
        use = {"ld": AccessKind.READ, "st": AccessKind.WRITE}.get(instruction.mnemonic[:2], AccessKind.EITHER)
        return [self._access(use, registers, name(operand.mem.base), offset)]
