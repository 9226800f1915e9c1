"""`ghc-inspect completion`: the shells' scripts only ask this module, so they never go out of date."""

import argparse
import io
import re
from contextlib import redirect_stdout

from ghc_common.commands.completion import complete
from ghc_common.commands.spec import Command
from ghc_common.commands.table import BY_NAME, GROUPS

from . import cli
from .session import ShellSession, shell_arguments

# Each offers file names when there is no candidate.
SCRIPTS = {
    "bash": """\
_ghc_inspect() {
    local IFS=$'\\n'
    COMPREPLY=($(ghc-inspect completion --words "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null))
}
complete -o default -F _ghc_inspect ghc-inspect
""",
    "zsh": """\
#compdef ghc-inspect
_ghc-inspect() {
    local -a found=(${(f)"$(ghc-inspect completion --words "${(@)words[2,CURRENT]}" 2>/dev/null)"})
    if (( $#found )); then compadd -a found; else _files; fi
}
if [[ $funcstack[1] == _ghc-inspect ]]; then _ghc-inspect "$@"; else compdef _ghc-inspect ghc-inspect; fi
""",
    "fish": """\
function __ghc_inspect
    set -l typed (commandline -ct)
    set -l found (ghc-inspect completion --words (commandline -opc)[2..] "$typed" 2>/dev/null)
    set -q found[1]; and printf '%s\\n' $found; or __fish_complete_path "$typed"
end
complete -c ghc-inspect -f -a '(__ghc_inspect)'
""",
}


def main(argv: list[str]) -> int:
    if argv[:1] == ["--words"]:
        for candidate in candidates(argv[1:] or [""]):
            print(candidate)
        return 0
    parser = argparse.ArgumentParser(prog="ghc-inspect completion", description="Print a completion script.")
    parser.add_argument("shell", choices=SCRIPTS)
    print(SCRIPTS[parser.parse_args(argv).shell], end="")
    return 0


def candidates(words: list[str]) -> list[str]:
    """What may replace the last of the words after `ghc-inspect`."""
    *before, typed = words
    if before[:1] == ["help"]:
        before = before[1:]
    return sorted({word for word in _possible(before, typed) if word.startswith(typed)})


def _possible(before: list[str], typed: str) -> list[str]:
    length = 2 if before and before[0] in GROUPS else 1
    if len(before) < length:
        names = [name for name, command in BY_NAME.items() if command.in_shell]
        paths = [name.split() for name in (*names, *cli.SHELL_COMMANDS, "help")]
        following = [path[len(before)] for path in paths if path[: len(before)] == before]
        return ["--help", "--version"] if typed.startswith("-") and not before else following
    name, rest = " ".join(before[:length]), before[length:]
    if name == "completion":
        return [] if rest else list(SCRIPTS)
    if name in cli.SHELL_COMMANDS:
        return _options_in_help(name) if typed.startswith("-") and "--" not in rest else []
    if name not in BY_NAME:
        return []
    with_target = Command(name, "", "", *BY_NAME[name].arguments, *shell_arguments(BY_NAME[name]))
    found = complete(with_target, " ".join([*rest, typed]), ShellSession())
    return found if isinstance(found, list) else []


def _options_in_help(name: str) -> list[str]:
    with redirect_stdout(io.StringIO()) as text:
        cli.main([name, "--help"])
    return re.findall(r"(?m)^ +(?:-\w[^,\n]*, )?(--[\w-]+)", text.getvalue())
