"""Every command. Each folder beside this file declares its own."""

from __future__ import annotations

from . import heap, inspect, native, triage

COMMANDS = (*inspect.COMMANDS, *triage.COMMANDS, *heap.COMMANDS, *native.COMMANDS)

SUMMARY = "Inspect a program compiled by GHC: stacks, values, threads and the heap."
GROUPS = {"heap": "Analyse the whole heap."}
DEBUGGER_GROUPS = {**GROUPS, "catch": "Stop at Haskell exceptions."}

BY_NAME = {name: command for command in COMMANDS for name in (command.name, *command.aliases)}
