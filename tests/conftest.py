import signal

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.configuration import set_hypothesis_home_dir

from tests.support import CACHE, CORE_INTERFACES, GHC_VERSIONS, INTERFACES

# The same examples on every run, and no verdict that depends on the machine's load.
settings.register_profile(
    "repeatable", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")
set_hypothesis_home_dir(CACHE / "hypothesis")


# A shell starts a background job with these ignored, and the programs under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGQUIT, signal.SIG_DFL)


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the tests marked slow")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--slow"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


@pytest.fixture(scope="session", params=GHC_VERSIONS)
def ghc(request):
    """Each GHC version in turn."""
    return request.param


@pytest.fixture(scope="session", params=INTERFACES)
def interface(request):
    """The shell command, gdb and lldb on a core, then gdb and lldb live."""
    return request.param


@pytest.fixture(scope="session", params=CORE_INTERFACES)
def core_interface(request):
    """The shell command, gdb and lldb on a core."""
    return request.param
