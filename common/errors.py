"""The failures that users see. Each is one sentence with the cause and, if there is one, a remedy."""


class InspectError(Exception):
    """A question that cannot be answered."""


class TransientError(InspectError):
    """A healthy runtime in a state that cannot be read, but that passes once it runs on."""


class DamageError(InspectError):
    """Memory that does not hold what it should. Callers that can carry on turn this into a value."""

    def __init__(self, address: int, message: str) -> None:
        super().__init__(message)
        self.address = address


class UnreadableError(DamageError):
    """An address with no bytes behind it."""

    def __init__(self, address: int, reason: str = "is not mapped") -> None:
        super().__init__(address, f"address {address:#x} {reason}")
