"""One deployment's part of --state-dir: scratch files, which last as long as their process."""

import fcntl
import os
import shutil
import uuid
from contextlib import ExitStack, suppress
from pathlib import Path


class StateFolder:
    """Instances may share it. It need not be writable: what is in it only saves memory."""

    def __init__(self, state_dir: Path, output_topic: str) -> None:
        self._path = state_dir.expanduser() / output_topic
        self.scratch = self._path / f"scratch-{uuid.uuid4().hex}"
        self._cleanup = ExitStack()
        with suppress(OSError):
            self._path.mkdir(mode=0o700, parents=True, exist_ok=True)
            for folder in self._path.glob("scratch-*"):  # A killed process leaves its own behind.
                with suppress(OSError), ExitStack() as cleanup:
                    _claim(folder, cleanup)
            for old in [*self._path.glob("*.checkpoint*"), *self._path.glob("*.next*")]:
                old.unlink(missing_ok=True)  # Of an earlier release. No erasure would reach it.
            for folder in self._path.glob("view-*"):
                shutil.rmtree(folder, ignore_errors=True)
            self.scratch.mkdir()
            _claim(self.scratch, self._cleanup)

    def close(self) -> None:
        self._cleanup.close()


def _claim(folder: Path, cleanup: ExitStack) -> None:
    """Lock a folder, to be removed by `cleanup`. Raise OSError if a live process has it."""
    descriptor = os.open(folder, os.O_RDONLY)
    cleanup.callback(os.close, descriptor)
    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
