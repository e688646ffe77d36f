"""A state folder that cannot be written. Each instance gets a small file system of its own.

Permission bits would prove nothing, as they do not bind root.
"""

import errno
import os
import subprocess
from pathlib import Path

import pytest

from tests.support.exactness import Witness
from tests.support.programs import require
from tests.support.traffic import ID_FLAGS, Traffic, revised_orders


def mounted(folder, options):
    """Give a wrapper that runs a command with a tmpfs at `folder`, which only it can see."""
    folder.mkdir()
    script = f'mount -t tmpfs -o {options} tmpfs "$0" && exec "$@"'
    wrapper = [require("unshare"), "--map-root-user", "--mount", "sh", "-c", script, folder]
    trial = subprocess.run([*wrapper, "true"], capture_output=True, text=True)
    if trial.returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"No mounts: {trial.stderr}")
    return wrapper


@pytest.mark.parametrize(("options", "refusal"), [("size=8m", errno.ENOSPC), ("ro", errno.EROFS)])
def test_a_full_or_read_only_folder_costs_no_result(deployment, tmp_path, options, refusal):
    witness, folder = Witness(deployment), tmp_path / "state"
    deployment.create_input()
    instance = deployment.serve(
        wrapper=mounted(folder, options),
        state_dir=folder,
        checkpoint_seconds=0.5,
        log_partitions=2,
        **witness.flags,
        **ID_FLAGS,
    ).wait_until_ready()
    as_it_sees_it = Path(f"/proc/{instance.process.pid}/root{folder}")

    def fill():
        with pytest.raises(OSError) as error, (as_it_sees_it / "filler").open("ab") as filler:
            filler.write(bytes(9 * 2**20))
        assert error.value.errno == refusal

    def checkpoints_fail():
        fill()  # Again each time, as the instance frees what it can.
        return instance.metric("itemstream_checkpoint_failures_total") >= 2

    with Traffic(deployment, revised_orders(), per_second=2000) as traffic:
        witness.wait_for_snapshots_by(instance)
        instance.wait_for(checkpoints_fail, "checkpoints to fail")
        witness.wait_for_snapshots_by(instance)
    witness.assert_exact(traffic.sent)
    assert os.strerror(refusal) in instance.log
    instance.stop()
