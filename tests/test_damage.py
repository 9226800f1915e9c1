"""A quick, seeded run of the fuzzer."""

import sys

from tests.support import REPO, check_output, environment


def test_damaged_cores_cause_no_traceback_hang_or_runaway_allocation():
    report = check_output(
        [sys.executable, "-m", "tests.fuzz", "--cases", 150, "--subjects", 3], cwd=REPO, env=environment()
    )
    assert "'answered'" in report
    assert "'refused'" in report
