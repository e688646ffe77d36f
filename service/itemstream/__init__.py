"""Exact frequent, closed and maximal itemsets over a stream of transactions."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from itemstream.mining.summary import Summary
    from itemstream.notebook.miner import Miner, Snapshot
    from itemstream.notebook.mining import mine
    from itemstream.notebook.result import Result

__all__ = ["Miner", "Result", "Snapshot", "Summary", "mine"]
_MODULES = {"mine": "notebook.mining", "Result": "notebook.result", "Summary": "mining.summary"}


def __getattr__(name: str) -> object:
    # Numba takes a third of a second to import, which `itemstream --help` should not pay.
    if name in __all__:
        module = _MODULES.get(name, "notebook.miner")
        return getattr(import_module(f"itemstream.{module}"), name)
    raise AttributeError(f"module 'itemstream' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*globals(), *__all__]
