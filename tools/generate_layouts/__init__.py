"""Generates common/layouts/layouts.txt from GHC's headers. See docs/layouts.md."""


class GenerationError(Exception):
    """A failure that the user can act on."""
