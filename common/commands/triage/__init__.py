"""Commands that explain a crash."""

from __future__ import annotations

from ..spec import Argument, Command

COMMANDS = (
    Command(
        "triage",
        "triage.triage",
        "Say why the program crashed or hangs, with the evidence.",
        Argument("--values", "also show what the heap's strings and byte arrays hold"),
        details="By default the report is fit for a public log. docs/triage.md lists the verdicts.",
    ),
)
