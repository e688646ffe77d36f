"""Outside programs that tests drive."""

import os
import shutil

import pytest


def require(program):
    """Give the program's path."""
    return shutil.which(program) or unavailable(f"{program} is not on PATH; see .ci/install")


def unavailable(reason):
    """Skip the test, but fail it in CI, which is to have everything."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)
