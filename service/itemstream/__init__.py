"""Exact frequent, closed and maximal itemsets over a stream of transactions."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from itemstream.mining.miner import Miner
    from itemstream.mining.snapshot import Snapshot
    from itemstream.mining.summary import Summary

__all__ = ["Miner", "Snapshot", "Summary"]


def __getattr__(name: str) -> object:
    # Numba takes a third of a second to import, which `itemstream --help` should not pay.
    if name in __all__:
        return getattr(import_module(f"itemstream.mining.{name.lower()}"), name)
    raise AttributeError(f"module 'itemstream' has no attribute {name!r}")
