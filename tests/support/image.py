"""Replays the Dockerfile in a folder, for machines with no Docker engine. It needs root.

The folder stands for the image's root: the paths that the Dockerfile names are moved under it.
The system's Python stands for the base image.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
IMAGE_PATH = re.compile(r"(?<![\w/])/(?:src|opt|usr/local/bin|var/lib|dev/shm)\b")
BUILDER = 65534

# In a mount namespace of its own: what `docker run --read-only --user` does, with no /tmp.
READ_ONLY = """
user=$1 root=$2; shift 2
mount --bind /tmp /tmp
for folder in "$root/var/lib/itemstream" "$root/dev/shm"; do mount --bind "$folder" "$folder"; done
mount -o remount,bind,ro /tmp
mount -o remount,bind,ro /
exec setpriv --reuid "$user" --regid 0 --clear-groups "$@"
"""


class Image:
    def __init__(self, folder):
        self.root = folder / "root"
        self.variables = {"PATH": f"{self.root}/usr/local/bin:/usr/bin:/bin", "HOME": "/"}
        self.config = {}
        self._stage = None

    def build(self):
        text = re.sub(r"(?m)^#.*\n|\\\n", "", (ROOT / "Dockerfile").read_text())
        for line in filter(None, text.splitlines()):
            instruction, rest = self._moved(line).split(" ", 1)
            match instruction:
                case "FROM":
                    self._begin_stage(rest.partition(" AS ")[2])
                case "COPY":
                    self._copy(*rest.split())
                case "RUN":
                    self._run(rest)
                case "ENV":
                    self.variables |= dict(pair.split("=", 1) for pair in shlex.split(rest))
                case "ENTRYPOINT" | "CMD" | "HEALTHCHECK":
                    self.config[instruction] = json.loads(rest[rest.index("[") :])
                case "WORKDIR" | "USER" | "VOLUME" | "EXPOSE":
                    self.config[instruction] = rest
                case _:
                    raise NotImplementedError(f"The replay does not know {instruction}")
        return self

    def start(self, command, variables, **popen):
        """Run a command as a container would, as the image's user."""
        confine = ["unshare", "--mount", "sh", "-ec", READ_ONLY, "sh", self.config["USER"]]
        return subprocess.Popen(
            [*confine, self.root, *command], env=self.variables | variables, cwd="/", **popen
        )

    def _moved(self, text):
        return IMAGE_PATH.sub(lambda path: f"{self.root}{path[0]}", text)

    def _begin_stage(self, name):
        if self._stage:
            self.root.rename(self.root.with_name(self._stage))
        self._stage, self.config = name, {}
        for folder in ("src", "opt", "usr/local/bin", "dev/shm"):
            (self.root / folder).mkdir(parents=True)
        (self.root / "dev/shm").chmod(0o1777)

    def _copy(self, *words):
        *sources, target = words
        if sources[0].startswith("--from="):
            stage = self.root.with_name(sources.pop(0).removeprefix("--from="))
            paths = [stage / Path(source).relative_to(self.root) for source in sources]
        else:
            allowed = re.findall(r"(?m)^!(.*?)/?$", (ROOT / ".dockerignore").read_text())
            for source in sources:
                assert any(map(Path(source).is_relative_to, allowed)), f"{source} is ignored"
            paths = [ROOT / source for source in sources]
        for path in paths:
            if path.is_dir():
                ignore = shutil.ignore_patterns("__pycache__") if ROOT in path.parents else None
                shutil.copytree(path, target, symlinks=True, ignore=ignore)
                continue
            copy = Path(shutil.copy(path, target))
            if path.is_relative_to(ROOT / "deploy"):
                copy.write_text(self._moved(copy.read_text()))

    def _run(self, command):
        """The last stage runs as root, as in Docker. The one that installs does without."""
        user = BUILDER if self._stage else 0
        if user:
            subprocess.run(["chown", "-hR", str(user), self.root], check=True)
        pip = {name: value for name, value in os.environ.items() if name.startswith("PIP_")}
        subprocess.run(
            ["sh", "-c", command],
            env=pip | self.variables,
            cwd=self.config.get("WORKDIR", self.root),
            user=user,
            group=user,
            extra_groups=[],
            check=True,
        )
