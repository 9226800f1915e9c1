"""The services of tests/programs/services, each of which has a healthy and a wedged form."""

from pathlib import Path

from tests.support import Live, build, ipe_flags

FOLDER = Path(__file__).parent / "programs" / "services"


def live(name, form, *arguments, flags=()):
    exe = build(FOLDER, flags=["-O", "-threaded", *ipe_flags(), "helpers.c", *flags], libraries=True)
    return Live(exe, (name, form, *map(str, arguments)), {"PATH": "/usr/bin:/bin"}, hang=True)
