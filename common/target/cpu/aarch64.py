"""64-bit Arm."""

from __future__ import annotations

import re

from .code import Access, AccessKind, Code

_BRANCH_WITH_LINK = 0b100101
# As in `[x3, #-8]` and `[x3, w4, sxtw #2]`.
_MEMORY = r"\[(x\d+|sp|fp|lr)(?:, #(-?\w+)|, ([wx])(\d+)(?:, (\w+)(?: #(\w+))?)?)?\]"


class AArch64(Code):
    CALL = rb"...[\x94-\x97]|.[\x00-\x03]\x3f\xd6"
    JUMP = rb"\A(?:....)*?(?:...[\x14-\x17]|..[\x1f\x5f]\xd6)"
    TRAPPED = rb"......[\x20-\x3f]\xd4"  # The pc stays at the brk.
    SYSTEM_CALL = b"\x01\x00\x00\xd4"

    def call_before(self, return_address: int) -> tuple[int | None, int | None]:
        code = int.from_bytes(self._memory.bytes_at(return_address - 4, 4), "little")
        distance = (code & 0x1FFFFFF) - (code & 0x2000000)
        return return_address - 4 + 4 * distance if code >> 26 == _BRANCH_WITH_LINK else None, None

    def accesses(self, pc: int, registers: dict[str, int]) -> list[Access]:
        mnemonic, operands = self._instruction(pc)
        operand = re.search(_MEMORY, operands)
        if operand is None:
            return []
        base, constant, width, index, extension, shift = operand.groups()
        offset = int(constant or "0", 0)
        if index:
            value = registers[f"x{index}"] % (1 << (32 if width == "w" else 64))
            offset = value - (value >> 31 << 32) * (extension == "sxtw") << int(shift or "0", 0)
        use = {"ld": AccessKind.READ, "st": AccessKind.WRITE}.get(mnemonic[:2], AccessKind.EITHER)
        return [self._access(use, registers, {"fp": "x29", "lr": "x30"}.get(base, base), offset)]
