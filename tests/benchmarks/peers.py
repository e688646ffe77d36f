"""The batch miners that a user would otherwise run on a timer."""

import math
import multiprocessing
import resource
import time
from contextlib import suppress
from functools import partial

import fim
import numpy as np

from itemstream.mining.batch import Batch

PYFIM_METHODS = ("fpgrowth", "eclat")
RUSKET_METHODS = ("fpgrowth", "eclat", "fin", "negfin", "lcm")
PEER_MEMORY = 8 * 2**30  # Unchecked, some methods take all that the machine has.


def pyfim(baskets, min_count, target="s", max_size=None, method="fpgrowth"):
    """Give frequent ("s"), closed ("c") or maximal ("m") sets, with their counts."""
    size = {} if max_size is None else {"zmax": max_size}
    # Without an empty transaction PyFIM leaves out the sets that are in every transaction.
    found = getattr(fim, method)([*baskets, []], target=target, supp=-min_count, report="a", **size)
    return {frozenset(items): count for items, count in found}


def pyfim_seconds(baskets, min_count, sets):
    runs = [partial(getattr(fim, each), baskets, supp=-min_count) for each in PYFIM_METHODS]
    return min(_seconds_within(run, 30, sets) for run in runs)


def remine_seconds(baskets, min_count, sets):
    """Time each peer in finding that many sets. Only PyFIM's time includes reading the lists."""
    import pandas
    import rusket
    from mlxtend.frequent_patterns import fpgrowth
    from scipy.sparse import csr_matrix

    rows = Batch.of(map(set, baskets)).rows
    matrix = csr_matrix((np.ones(len(rows.items), bool), rows.items, rows.offsets.astype(np.int32)))
    matrix.sort_indices()
    support = (min_count - 0.5) / len(baskets)
    frame = pandas.DataFrame.sparse.from_spmatrix(matrix)
    best = {"PyFIM": pyfim_seconds(baskets, min_count, sets)}
    for method in RUSKET_METHODS:
        run = partial(rusket.mine, matrix, support, use_colnames=False, method=method)
        best[f"rusket {method}"] = _seconds_within(run, best["PyFIM"] + 1, sets)
    best["mlxtend"] = _seconds_within(partial(fpgrowth, frame, support), 30, sets)
    return best


def _seconds_within(run, limit, sets):
    """Give the best of three runs, or infinity for a method that runs out of time or memory."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def measure():
        resource.setrlimit(resource.RLIMIT_DATA, (PEER_MEMORY, PEER_MEMORY))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(MemoryError):
            for _ in range(3):
                start = time.perf_counter()
                found = run()
                sender.send((time.perf_counter() - start, len(found)))

    child, runs = context.Process(target=measure), []
    child.start()
    sender.close()
    with suppress(EOFError):
        while receiver.poll(limit):
            runs.append(receiver.recv())
    child.kill()
    child.join()
    assert child.exitcode != 1, f"{run.func} raised an error."
    assert all(found == sets for _, found in runs), f"{run.func} did not find {sets} sets: {runs}"
    return min((seconds for seconds, _ in runs), default=math.inf)
