import pytest

from tests.support import DEFAULT_GHC, GHC_VERSIONS

from .samples import Values, values_core

PROFILED = ("-O", "-prof", "-threaded")
BUILDS = [
    *((ghc,) for ghc in GHC_VERSIONS),
    (DEFAULT_GHC, *PROFILED),
    *(pytest.param((ghc, *PROFILED), marks=pytest.mark.slow) for ghc in GHC_VERSIONS[1:]),
    *(pytest.param((ghc, "-O2", "-debug"), marks=pytest.mark.slow) for ghc in GHC_VERSIONS),
    pytest.param((DEFAULT_GHC, "-O", "-dynamic"), marks=pytest.mark.slow),
]


@pytest.fixture(scope="session", params=BUILDS, ids="".join)
def built(request):
    """The values program, from each compiler and in several ways."""
    return Values(values_core(*request.param))


@pytest.fixture
def values():
    """From the default compiler, and the test's own to damage."""
    return Values(values_core(DEFAULT_GHC))
