"""A state folder that is damaged, or cannot be written."""

import errno
import itertools
import json
import os
import random
import subprocess
from pathlib import Path

import pytest

from tests.support.bulk import send_in_bulk
from tests.support.exactness import Witness
from tests.support.programs import require
from tests.support.traffic import Order, baskets

ENOUGH_TO_SPILL = 120_000


def mounted(folder, options):
    """Give a wrapper that runs a command with a tmpfs at `folder`, which only it can see.

    Permission bits would prove nothing, as they do not bind root.
    """
    folder.mkdir()
    script = f'mount -t tmpfs -o {options} tmpfs "$0" && exec "$@"'
    wrapper = [require("unshare"), "--map-root-user", "--mount", "sh", "-c", script, folder]
    trial = subprocess.run([*wrapper, "true"], capture_output=True, text=True)
    if trial.returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"No mounts: {trial.stderr}")
    return wrapper


def sell(witness, sent, orders, count):
    sent += (some := list(itertools.islice(orders, count)))
    send_in_bulk(witness.deployment, (json.dumps(one.items).encode() for one in some))
    witness.wait_for_answer(sent)


@pytest.mark.parametrize(("options", "refusal"), [("size=16m", errno.ENOSPC), ("ro", errno.EROFS)])
def test_a_full_or_read_only_folder_costs_no_result(deployment, tmp_path, options, refusal):
    witness, folder = Witness(deployment, max_size=2), tmp_path / "state"
    orders, sent = baskets(), []
    deployment.create_input()
    instance = deployment.serve(
        wrapper=mounted(folder, options), state_dir=folder, snapshot_seconds=3, **witness.flags
    ).wait_until_ready()
    sell(witness, sent, orders, ENOUGH_TO_SPILL)
    filler = Path(f"/proc/{instance.process.pid}/root{folder}") / "filler"
    with pytest.raises(OSError) as error:
        filler.write_bytes(bytes(17 * 2**20))
    assert error.value.errno == refusal

    sell(witness, sent, orders, ENOUGH_TO_SPILL // 2)
    assert "Baskets stay in memory" in instance.log
    assert instance.metric("itemstream_recoveries_total") == 0
    instance.stop()
    witness.assert_history_is_exact(sent)


def overwrite(path):
    with path.open("r+b") as file:
        file.seek(path.stat().st_size // 3)
        file.write(random.Random(0).randbytes(path.stat().st_size // 3))


def truncate(path):
    os.truncate(path, path.stat().st_size // 2)


@pytest.mark.parametrize("damage", [overwrite, truncate, Path.unlink])
def test_damage_to_every_file_never_gives_a_wrong_count(deployment, damage):
    witness, sent = Witness(deployment, max_size=2), []
    deployment.create_input()
    instance = deployment.serve(snapshot_seconds=3, session_timeout_seconds=2, **witness.flags)

    def damage_all():
        files = [path for path in instance.state_dir.rglob("*") if path.is_file()]
        assert files
        for path in files:
            damage(path)

    # The rare pair then becomes frequent, and its count must come from the history.
    rare = Order(("kelp", "yam"))
    usual = (rare if number % 100 == 0 else one for number, one in enumerate(baskets()))
    sell(witness, sent, usual, ENOUGH_TO_SPILL // 2)
    damage_all()
    status, text = instance.get("/api/count?item=kelp&item=yam")
    assert status != 200 or json.loads(text)["count"] == sent.count(rare)
    sell(witness, sent, itertools.repeat(rare), 5_000)
    assert instance.metric("itemstream_recoveries_total", stage="miner") == 1

    instance.kill()
    damage_all()
    instance.start()
    sell(witness, sent, usual, 100)
    instance.stop()
    witness.assert_history_is_exact(sent)
    assert not any(path.is_file() for path in instance.state_dir.rglob("*"))
