"""Commands that explain a crash."""

from __future__ import annotations

from ..spec import Command

COMMANDS: tuple[Command, ...] = ()
