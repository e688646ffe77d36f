"""Applies a command's settings to snapshot after snapshot, and says what they did not find."""

from collections.abc import Iterable, Iterator
from datetime import date, datetime, time, timedelta, tzinfo
from typing import NamedTuple, TypeVar

from itemstream.errors import ItemstreamError
from itemstream.mining.rows import Longs
from itemstream.output.missing import AskedItems
from itemstream.output.notices import utc_time
from itemstream.output.records import Manifest
from itemstream.output.results import Results
from itemstream.output.rows import ItemsetRows, RuleRows
from itemstream.output.selection import Selection, itemsets_for, select_itemsets, select_rules
from itemstream.settings.output import TRENDS, OutputSettings

Dated = TypeVar("Dated", bound=Manifest | Results)


class Chosen(NamedTuple):
    """A snapshot's rows, with the indexes of all that are asked for, in order."""

    manifest: Manifest
    itemsets: ItemsetRows
    itemset_picks: Longs
    rules: RuleRows
    rule_picks: Longs


class Chooser:
    def __init__(self, settings: OutputSettings, fold_case: bool) -> None:
        self._only = settings.only
        self._asked = Selection(settings.sort or "score", size=settings.size)
        self._items = AskedItems(settings.item, fold_case)
        self._has_compared = self._has_chosen = False

    def choose(self, results: Results) -> Chosen:
        codes = self._items.find(results, itemsets_for(results, self._asked).names)
        asked = self._asked._replace(codes=codes)
        itemsets, itemset_picks = select_itemsets(results, asked)
        rule_picks = select_rules(results.rules, asked)
        self._has_chosen = True
        self._has_compared |= bool(results.manifest.previous_transactions)
        return Chosen(
            results.manifest,
            itemsets,
            itemset_picks[: 0 if self._only == "rules" else None],
            results.rules,
            rule_picks[: 0 if self._only == "itemsets" else None],
        )

    def notices(self) -> Iterator[str]:
        """Name the items that no snapshot so far has had, and say if none had a window before."""
        if not self._has_chosen:
            return
        yield from self._items.notices()
        if self._asked.sort in TRENDS and not self._has_compared:
            yield "There is no earlier window with transactions, so the order is by score."


def windows_during(
    snapshots: Iterable[Dated], moment: date | None, zone: tzinfo
) -> Iterator[Dated]:
    """Keep those of the calendar windows that hold a date or time. With None, keep all."""
    starts, is_found = [], moment is None
    for snapshot in snapshots:
        manifest = snapshot if isinstance(snapshot, Manifest) else snapshot.manifest
        if moment is None or _is_during(manifest, moment, zone):
            is_found = True
            yield snapshot
        elif manifest.window_start is not None:
            starts.append(manifest.window_start)
    if not is_found:
        raise ItemstreamError(
            f"No window holds {moment} (--during). "
            + (
                f"The first starts at {utc_time(min(starts))}, and the last at "
                f"{utc_time(max(starts))}."
                if starts
                else "Only hourly, daily, weekly and monthly windows have dates."
            )
        )


def _is_during(manifest: Manifest, moment: date, zone: tzinfo) -> bool:
    start, end = manifest.window_start, manifest.window_end
    if start is None or end is None:
        return False

    def instant(local: datetime) -> float:
        return 1000 * local.replace(tzinfo=local.tzinfo or zone).timestamp()

    if isinstance(moment, datetime):
        return start <= instant(moment) < end
    midnight = datetime.combine(moment, time())
    if manifest.window == "hourly":
        return instant(midnight) <= start < instant(midnight + timedelta(days=1))
    # By noon, a date finds its day or week also if the reader's zone is not the service's.
    return start <= instant(midnight + timedelta(hours=12)) < end
