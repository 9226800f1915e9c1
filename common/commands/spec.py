"""How a command is declared. Debuggers import this as they start, so it imports nothing itself."""

from __future__ import annotations


class Argument:
    """`kind` is "flag", "count", "text", "path", or "address" for the rest of the line."""

    def __init__(
        self,
        names: str,
        help: str,
        kind: str = "flag",
        metavar: str = "",
        default: int | str | None = None,
        choices: tuple[str, ...] = (),
        optional: bool = False,
    ) -> None:
        self.names = names.split()
        self.help = help if default is None else f"{help} (default: {default})"
        self.kind = kind
        self.metavar = metavar or "|".join(choices)
        self.default = default
        self.choices = choices
        self.is_option = names.startswith("-")
        self.optional = optional or self.is_option

    @property
    def usage(self) -> str:
        text = f"{self.names[0]} {self.metavar}".strip() if self.is_option else self.metavar
        return f"[{text}]" if self.optional else text

    @property
    def heading(self) -> str:
        return f"{', '.join(self.names)} {self.metavar}".strip() if self.is_option else self.metavar


JSON = Argument("--json", "print one JSON object instead of text")
# For the commands that name fields.
INTERFACES = (
    Argument("--interfaces", "where else to look for .hi files, or a package database", "path", "DIR"),
    Argument("--ghc", "the compiler that can read them, if it is not on PATH", "path", "FILE"),
)


class Command:
    """`module`, under `ghc_common.commands`, is imported on first use. It defines

    - `run(session, options) -> Report`, the answer as JSON;
    - `text(report, options) -> Iterable[Line]`, the same for people, without the "caveats" of any report;
    - optionally `COMMENT`, which starts the line of a caveat where the text is for another program;
    - optionally `WRAP = False`, where the text is there to be copied;
    - optionally `to_json(report) -> str`, where it can beat `json.dumps`;
    - optionally `finding(report) -> str | None`, a reason to exit with status 1.
    """

    def __init__(
        self,
        name: str,
        module: str,
        summary: str,
        *arguments: Argument,
        details: str = "",
        aliases: tuple[str, ...] = (),
        in_shell: bool = True,
        repeats: bool = False,
    ) -> None:
        self.name = name
        self.module = module
        self.summary = summary
        self.arguments = (*arguments, JSON)
        self.details = details
        self.aliases = aliases
        self.in_shell = in_shell
        self.repeats = repeats  # on an empty line, in a debugger

    def usage(self, prefix: str, extra: tuple[Argument, ...] = ()) -> str:
        return " ".join([prefix, self.name, *(argument.usage for argument in (*self.arguments, *extra))])

    def help(self, prefix: str, extra: tuple[Argument, ...] = ()) -> str:
        rows = [f"  {argument.heading:<24} {argument.help}" for argument in (*self.arguments, *extra)]
        parts = [f"{self.summary}\nUsage: {self.usage(prefix, extra)}", self.details, "\n".join(rows)]
        return "\n\n".join(part for part in parts if part)
