"""Earlier releases, taken from git, to run beside today's code."""

import io
import subprocess
import tarfile
from pathlib import Path

import pytest
from platformdirs import user_cache_path

FORMAT_1, FORMAT_2 = "36f1a81", "b6e1e78"


def release_environment(commit=FORMAT_1):
    """Give the variables that run one. Its folder lasts, and with it the kernels' cache."""
    folder = user_cache_path("itemstream") / f"release-{commit}"
    if not folder.exists():
        command = ["git", "-C", Path(__file__).parents[2], "archive", f"{commit}:service"]
        archive = subprocess.run(command, capture_output=True)
        if archive.returncode:
            pytest.skip(f"This checkout lacks the history up to commit {commit}")
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(folder.with_suffix(".partial"), filter="data")
        folder.with_suffix(".partial").rename(folder)
    return {"PYTHONPATH": str(folder)}
