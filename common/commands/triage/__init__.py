"""Commands that explain a crash."""

from __future__ import annotations

from ..spec import Argument, Command

_ADDRESS = Argument("address", "an address or an expression", "address", "ADDRESS")
_BLOCK = Argument("address", "an address in the heap, or of a block descriptor", "address", "ADDRESS")

COMMANDS = (
    Command(
        "triage",
        "triage.triage",
        "Say why the program crashed or hangs, with the evidence.",
        Argument("--values", "also show what frames hold, and the contents of strings and byte arrays"),
        details="By default the report is fit for a public log. docs/triage.md lists the verdicts.",
    ),
    Command(
        "where",
        "triage.where",
        "Say what an address is: heap object, static closure, code, C stack, malloc or nothing.",
        _ADDRESS,
    ),
    Command("block", "triage.block", "Show the descriptor of the heap block that holds an address.", _BLOCK),
    Command(
        "block-chain",
        "triage.block_chain",
        "List the blocks that are linked from the one at an address.",
        _BLOCK,
        Argument("--limit", "most blocks to show; 0 for all", "count", "COUNT", 40),
    ),
    Command(
        "ccs",
        "triage.ccs",
        "Show a cost-centre stack of a profiled program.",
        Argument(
            "address",
            "a closure or a CostCentreStack; by default, the current thread's",
            "address",
            "ADDRESS",
            optional=True,
        ),
    ),
    Command("mappings", "triage.mappings", "List the objects that the runtime's linker has loaded."),
    Command(
        "symbol",
        "triage.symbol",
        "Find a symbol's address, also in objects that the runtime's linker has loaded.",
        Argument("name", "a symbol, or a Haskell name such as Main.table", "text", "NAME"),
    ),
    Command(
        "address",
        "triage.address",
        "Find the symbol at an address, also in objects that the runtime's linker has loaded.",
        _ADDRESS,
    ),
)
