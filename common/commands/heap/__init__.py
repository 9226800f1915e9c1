"""Commands over the whole heap."""

from __future__ import annotations

from ..spec import Command

COMMANDS: tuple[Command, ...] = ()
