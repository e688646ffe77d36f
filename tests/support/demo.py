"""`itemstream demo` as a separate process."""

import re
import subprocess

from tests.support.service import ITEMSTREAM, environment, hear_ctrl_c
from tests.support.waiting import eventually


class Demo:
    """Keeps its temporary files in `scratch`, and never looks for a Docker engine."""

    def __init__(self, folder, *flags, has_java=True, env=None):
        self.scratch = folder / "scratch"
        self.scratch.mkdir()
        self._output = folder / "demo.log"
        env = {"TMPDIR": str(self.scratch), "DOCKER_HOST": f"unix://{folder}/none", **(env or {})}
        if not has_java:
            env |= {"PATH": str(self.scratch), "JAVA_HOME": ""}
        with self._output.open("wb") as output:
            self.process = subprocess.Popen(
                [*ITEMSTREAM, "demo", *map(str, flags)],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=environment(env),
                preexec_fn=hear_ctrl_c,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        print(self.output)

    @property
    def output(self):
        return self._output.read_text()

    def wait_for(self, pattern):
        def found():
            has_ended = self.process.poll() is not None
            match = re.search(pattern, self.output)
            assert match or not has_ended, f"The demo ended before printing {pattern}"
            return match

        return eventually(found, pattern, seconds=240)

    def page_url(self):
        return self.wait_for(r"live page is at (http\S+)/\n")[1]

    def end(self, number=None):
        """Give the exit status, after sending any signal."""
        if number:
            self.process.send_signal(number)
        return self.process.wait(240)
