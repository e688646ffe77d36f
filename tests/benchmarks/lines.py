"""The service's memory and disk as lines go from one million to ten. Linux only.

Complete Journey's year is sent again and again under new basket and line ids, so all stay open.
A second instance follows the same lines with three more views, which must not copy them.
"""

import json
import sys
from contextlib import suppress
from itertools import count, islice
from pathlib import Path

from itemstream.demo.broker import trial_broker
from itemstream.mining.warmup import compile_kernels
from itemstream.tools.reader import Reader
from tests.benchmarks.bounds import megabytes
from tests.benchmarks.service import DEFAULTS, PATIENCE, filled
from tests.benchmarks.workloads import in_batches
from tests.support.bulk import send_in_bulk
from tests.support.datasets import complete_journey

STEP = 1_000_000
VIEWS = {
    "plain": {"exclude": "1082185"},
    "newest": {"window": "last:10000"},
    "daily": {"window": "daily"},
}


def lines():
    year, numbers = complete_journey(), count()
    for basket in count():
        for item in year[basket % len(year)][2]:
            yield {"basket": basket, "line": next(numbers), "sku": item}


def disk_megabytes(process):
    """Most scratch files have no names, so they are found among the process's open files."""
    files = {}
    for link in Path(f"/proc/{process}/fd").iterdir():
        with suppress(OSError):
            if "/state/" in str(link.readlink()):
                files[link.stat().st_ino] = 512 * link.stat().st_blocks
    return sum(files.values()) / 2**20


def main(millions=10):
    compile_kernels(lambda: None)
    source = lines()
    settings = {"basket_path": "basket", "items_path": "sku", "id_path": "line"}
    with trial_broker() as broker, filled(broker, []) as deployment:
        instance = deployment.serve(**DEFAULTS, **settings).wait_until_ready()
        process = instance.process.pid
        for million in range(1, millions + 1):
            peak = 0
            for some in in_batches(list(islice(source, STEP)), 100_000):
                send_in_bulk(deployment, (json.dumps(line).encode() for line in some))
                peak = max(peak, megabytes("RssAnon", process))
            baskets = some[-1]["basket"] + 1
            with Reader(deployment.settings) as reader:
                instance.wait_for(
                    lambda n=baskets: any(one.transactions == n for one in reader.manifests()),
                    "every basket",
                    PATIENCE,
                )
            print(
                f"{million:2} million lines, {baskets:,} baskets: at most {peak:.0f} MB of "
                f"anonymous memory, {disk_megabytes(process):.0f} MB in scratch files"
            )
        alone, output = disk_megabytes(process), f"{deployment.names.itemsets}2"
        instance.kill()
        other = deployment.serve(
            output_topic=output, views=json.dumps(VIEWS), **DEFAULTS, **settings
        )
        with Reader(deployment.settings.model_copy(update={"output_topic": output})) as reader:
            other.wait_for(
                lambda: any(one.transactions == baskets for one in reader.manifests()),
                "every basket",
                PATIENCE,
            )
        ratio = disk_megabytes(other.process.pid) / alone
        print(f"with three more views: {ratio:.2f} times the scratch files")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
