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


def pyfim_once(baskets, min_count, sets):
    """Give the seconds that the quicker of PyFIM's methods takes to find that many sets."""
    return min(_once(run, sets) for run in _pyfim_runs(baskets, min_count).values())


def fastest(baskets, min_count, sets, with_mlxtend=False):
    """Try every peer's methods. Give the quickest one's name, and a way to time it again.

    Only PyFIM's time includes reading the lists.
    """
    import pandas
    import rusket
    from mlxtend.frequent_patterns import fpgrowth
    from scipy.sparse import csr_matrix

    rows = Batch.of(map(set, baskets)).rows
    matrix = csr_matrix((np.ones(len(rows.items), bool), rows.items, rows.offsets.astype(np.int32)))
    matrix.sort_indices()
    support = (min_count - 0.5) / len(baskets)
    runs = _pyfim_runs(baskets, min_count)
    for method in RUSKET_METHODS:
        mine = partial(rusket.mine, matrix, support, use_colnames=False, method=method)
        runs[f"rusket {method}"] = mine
    if with_mlxtend:
        runs["mlxtend"] = partial(fpgrowth, pandas.DataFrame.sparse.from_spmatrix(matrix), support)
    seconds = {}
    for name, run in runs.items():
        seconds[name] = _seconds_within(run, min([30, *seconds.values()]) * 2 + 0.5, sets)
    best = min(seconds, key=seconds.get)
    return best, partial(_seconds_within, runs[best], 30, sets)


def _pyfim_runs(baskets, min_count):
    methods = {f"PyFIM {each}": getattr(fim, each) for each in PYFIM_METHODS}
    return {name: partial(method, baskets, supp=-min_count) for name, method in methods.items()}


def _once(run, sets):
    start = time.perf_counter()
    found = run()
    seconds = time.perf_counter() - start
    assert len(found) == sets, f"{run.func} found {len(found)} sets, not {sets}."
    return seconds


def _seconds_within(run, limit, sets):
    """Give the best of three short runs or one long one, or infinity if time or memory ran out."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def measure():
        resource.setrlimit(resource.RLIMIT_DATA, (PEER_MEMORY, PEER_MEMORY))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(MemoryError):
            for _ in range(3):
                sender.send(seconds := _once(run, sets))
                if seconds > 2:
                    break

    child, runs = context.Process(target=measure), []
    child.start()
    sender.close()
    with suppress(EOFError):
        while receiver.poll(limit):
            runs.append(receiver.recv())
    child.kill()
    child.join()
    assert child.exitcode != 1, f"{run.func} raised an error."
    return min(runs, default=math.inf)
