"""A quick, seeded part of the fuzzing that `python -m tests.fuzz` does at length."""

import sys

from tests.support import REPO, check_output, environment


def test_damaged_cores_are_answered_or_refused():
    argv = [sys.executable, "-m", "tests.fuzz", "--cases", 200, "--subjects", 3]
    outcomes = check_output(argv, cwd=REPO, env=environment())
    assert "answered" in outcomes
    assert "refused" in outcomes
