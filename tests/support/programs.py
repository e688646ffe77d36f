"""Outside programs that tests drive."""

import os
import shutil

import pytest


def require(program):
    """Give the program's path. Without it, skip the test, but fail in CI, which installs it."""
    if path := shutil.which(program):
        return path
    reason = f"{program} is not on PATH (.ci/install shows where to get it)"
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)
