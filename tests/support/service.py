"""`itemstream serve` as a separate process."""

import os
import signal
import subprocess
import sys
import urllib.error
import urllib.request
from contextlib import suppress

from prometheus_client.parser import text_string_to_metric_families

from itemstream.demo.broker_local import free_port
from tests.support.waiting import eventually

ITEMSTREAM = [sys.executable, "-m", "itemstream"]
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def as_flags(settings):
    """Spell {"min_count": 2, "fold_case": True, "exclude": ["a", "b"]} as flags. None is unset."""
    flags = []
    for name, value in settings.items():
        flag = "--" + name.replace("_", "-")
        if value is True:
            flags.append(flag)
        elif value is not None:
            flags += [f"{flag}={one}" for one in (value if isinstance(value, list) else [value])]
    return flags


def environment(extra=None):
    """The test run's environment, less any settings that the developer's shell holds."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("ITEMSTREAM_")}
    return inherited | (extra or {})


def hear_ctrl_c():
    """For `preexec_fn`. A test run in a shell's background would pass on its deafness to Ctrl-C."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


class Instance:
    """One instance, which keeps its port, state folder and log file from one start to the next.

    `wrapper` is a command to run it under.
    """

    def __init__(self, folder, settings, env=None, wrapper=()):
        folder.mkdir(parents=True, exist_ok=True)
        self.settings = {"state_dir": folder / "state", "http_port": free_port(), **settings}
        self.state_dir = self.settings["state_dir"]
        self.url = f"http://127.0.0.1:{self.settings['http_port']}"
        self.log_file = folder / "serve.log"
        self.env = env
        self.wrapper = wrapper
        self.process = None
        self._log_start = 0

    def start(self, **changed_settings):
        assert not self.running
        self.settings |= changed_settings
        with self.log_file.open("ab") as log:
            self._log_start = log.tell()
            self.process = subprocess.Popen(
                [*self.wrapper, *ITEMSTREAM, "serve", *as_flags(self.settings)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=environment(self.env),
            )
        return self

    @property
    def running(self):
        return self.process is not None and self.process.poll() is None

    @property
    def log(self):
        """All that it has written since its latest start."""
        return self.log_file.read_bytes()[self._log_start :].decode(errors="replace")

    def get(self, path):
        """Give an HTTP answer's status and text, or (None, "") while nothing listens."""
        try:
            with _DIRECT.open(self.url + path, timeout=30) as answer:
                return answer.status, answer.read().decode()
        except urllib.error.HTTPError as answer:
            with answer:
                return answer.code, answer.read().decode()
        except OSError:
            return None, ""

    def metric(self, name, **labels):
        """Sum the samples of that name that have those labels."""
        return sum(
            sample.value
            for family in text_string_to_metric_families(self.get("/metrics")[1])
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        )

    def wait_for(self, condition, what, seconds=90):
        """Poll a condition, and fail at once if the process ends first."""

        def holds():
            running = self.running
            value = condition()
            assert value or running, f"Waiting for {what}, {self._ending()}"
            return value

        return eventually(holds, lambda: f"{what}:\n{self.log}", seconds, interval=0.1)

    def wait_until_ready(self):
        """Wait until it is ready and waits for nothing, so also for the end of any restore."""
        self.wait_for(lambda: self.get("/readyz") == (200, "ready\n"), "readiness", seconds=180)
        return self

    def wait_for_log(self, text):
        self.wait_for(lambda: text in self.log, f"{text!r} in the log")

    def wait_for_exit(self, seconds=90):
        """Give the exit status."""
        eventually(lambda: not self.running, lambda: f"serve to end:\n{self.log}", seconds)
        return self.process.returncode

    def send_signal(self, number):
        self.process.send_signal(number)

    def stop(self):
        """Send SIGTERM, and require a clean end."""
        self.send_signal(signal.SIGTERM)
        assert self.wait_for_exit() == 0, self._ending()

    def stop_or_kill(self, seconds=30):
        """End an earlier release, which can miss a SIGTERM."""
        assert self.running, self._ending()
        for _ in range(seconds):
            self.send_signal(signal.SIGTERM)
            with suppress(subprocess.TimeoutExpired):
                # One more SIGTERM ends it outright once Python has put its handlers away.
                assert self.process.wait(1) in (0, -signal.SIGTERM), self._ending()
                return
        self.kill()

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def _ending(self):
        status = self.process.returncode
        cause = f" ({signal.strsignal(-status)})" if status < 0 else ""
        return f"serve ended with status {status}{cause}:\n{self.log}"
