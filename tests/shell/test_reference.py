from markdown_it import MarkdownIt

from ghc_common.commands.table import COMMANDS
from tools.generate_commands import page


def test_the_reference_shows_every_command_and_argument_as_its_help_does():
    tokens = MarkdownIt().enable("table").parse(page())
    shown = {"".join(part.content for part in token.children) for token in tokens if token.type == "inline"}
    for command in COMMANDS:
        assert command.name in shown
        for argument in command.arguments[:-1]:
            assert {argument.heading, argument.help.replace("`", "")} <= shown
