"""64-bit IBM Z."""

from __future__ import annotations

import re

from .code import Access, AccessKind, Code

# These have an address as an operand, but only compute with it.
_NO_ACCESS = re.compile(r"la[ey]*|larl|s[lr]d?[la][gk]?|rllg?|pfd|b(?:c|as|al|ct)?|nop|vesr?[la]\w?")
_STORES = re.compile(r"v?st\w*|mv\w+")
_UPDATES = re.compile(r"[nox][ci]y?|al?g?si|c[sd]\w*|la[anox]\w*")


class S390x(Code):
    CALL = rb"\xc0\xe5....|\x0d[\xe0-\xef]"
    JUMP = rb"[\xa7\xc0]\xf4|\x07[\xf1-\xff]"
    TRAPPED = rb"..\x00\x01"
    FAULT_ADDRESS_MASK = -4096

    def call_before(self, return_address: int) -> tuple[int | None, int | None]:
        code = self._memory.bytes_at(return_address - 6, 6)
        distance = int.from_bytes(code[2:], "big", signed=True)
        return return_address - 6 + 2 * distance if code.startswith(b"\xc0\xe5") else None, None

    def accesses(self, pc: int, registers: dict[str, int]) -> list[Access]:
        mnemonic, text = self._instruction(pc)
        if _NO_ACCESS.fullmatch(mnemonic):
            return []
        use = (
            AccessKind.WRITE
            if _STORES.fullmatch(mnemonic)
            else AccessKind.EITHER
            if _UPDATES.fullmatch(mnemonic)
            else AccessKind.READ
        )
        found = []
        for offset, index, base in re.findall(r"(-?\w+)\((?:%(r\d+), ?|\w+, ?)?%(r\d+)\)", text):
            found.append(
                self._access(use, registers, base, int(offset, 0) + (registers[index] if index else 0))
            )
            use = AccessKind.READ
        return found
