"""The first release, taken from git, to run beside today's code."""

import io
import subprocess
import tarfile
from pathlib import Path

import pytest
from platformdirs import user_cache_path

RELEASE = "36f1a81"


def release_environment():
    """Give the variables that run it. Its folder lasts, and with it the kernels' cache."""
    folder = user_cache_path("itemstream") / f"release-{RELEASE}"
    if not folder.exists():
        command = ["git", "-C", Path(__file__).parents[2], "archive", f"{RELEASE}:service"]
        archive = subprocess.run(command, capture_output=True)
        if archive.returncode:
            pytest.skip(f"This checkout lacks the history up to commit {RELEASE}")
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(folder.with_suffix(".partial"), filter="data")
        folder.with_suffix(".partial").rename(folder)
    return {"PYTHONPATH": str(folder)}
