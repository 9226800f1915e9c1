"""Completion, in real shells, from the files that the installer wrote."""

import pytest

from ghc_inspect.completion import candidates
from tests.support.provision import ensure_program


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("sta", ["stack"]),
        ("help clo", ["closure"]),
        ("--v", ["--version"]),
        ("stack --cor", ["--core"]),
        ("closure 0x1 --js", ["--json"]),
        ("stack --core ", []),
        ("setup --un", ["--uninstall"]),
        ("completion ", ["bash", "fish", "zsh"]),
        ("nonsense --", []),
    ],
)
def test_candidates(line, expected):
    assert candidates(line.split(" ")) == expected


def in_shell(user, shell, script):
    path = f"{user.command.parent}:{user.env['PATH']}"
    return user.check(ensure_program(shell), "-c", script, PATH=path).split()


def test_bash(first_user):
    script = """
        source ~/.local/share/bash-completion/completions/ghc-inspect
        COMP_WORDS=(ghc-inspect stack --core 'a b' --ex later) COMP_CWORD=4
        _ghc_inspect; echo "${COMPREPLY[@]}"
    """
    assert in_shell(first_user, "bash", script) == ["--exe"]


@pytest.mark.slow
def test_fish(first_user):
    script = "complete -C 'ghc-inspect stack --cor'; complete -C 'ghc-inspect stack --core /etc/passw'"
    assert in_shell(first_user, "fish", script)[:2] == ["--core", "/etc/passwd"]


@pytest.mark.slow
def test_zsh(first_user):
    script = r"""
        zmodload zsh/zpty
        zpty shell zsh -f
        zpty -w shell 'fpath+=(~/.local/share/zsh/site-functions); autoload compinit; compinit -u -D'
        zpty -w shell $'ghc-inspect --ver\t; exit'
        zpty -r shell
    """
    words = in_shell(first_user, "zsh", script)
    assert first_user.check(first_user.command, "--version").split()[-1] in words
