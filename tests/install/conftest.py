import shutil
import tempfile

import pytest

from .user import User


@pytest.fixture(scope="session")
def first_user():
    """Has run `./install.sh --demo` for real, pip included, and then deleted the checkout."""
    with tempfile.TemporaryDirectory(prefix="ghc-inspect-user-") as folder:
        user = User(folder)
        user.clone()
        user.demo = user.install("--demo")
        shutil.rmtree(user.checkout)
        yield user


@pytest.fixture
def user():
    with tempfile.TemporaryDirectory(prefix="ghc-inspect-user-") as folder:
        user = User(folder)
        user.clone()
        yield user
