"""Makes the miners of a view."""

from collections.abc import Callable
from pathlib import Path

from itemstream.mining.miner import Miner
from itemstream.settings.mining import MiningSettings


def new_miner(
    settings: MiningSettings,
    directory: Path | None = None,
    heartbeat: Callable[[], None] | None = None,
) -> Miner:
    return Miner(
        settings.min_support,
        settings.min_count,
        lower_support=settings.lower_support,
        max_itemsets=settings.max_itemsets,
        max_size=settings.max_size,
        directory=directory,
        heartbeat=heartbeat,
    )
