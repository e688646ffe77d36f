"""A set's exact count: in a snapshot, and in each period."""

from datetime import datetime
from itertools import islice
from typing import Any

import numpy as np
from fastapi import Response

from itemstream.log.entry import FOREVER, NO_TIME
from itemstream.output.results import Results
from itemstream.web import parameters as asks
from itemstream.web.lists import Listed, as_csv
from itemstream.web.lookup import Lookup
from itemstream.web.pace import Pace, paced
from itemstream.web.replies import Count, History, Period, Refusal
from itemstream.web.times import time_of

COUNT_SECONDS = 5.0


async def count(lookup: Lookup, query: asks.CountQuery, pace: Pace) -> Count:
    manifest, about = lookup.report.manifest, _about(lookup, query)
    found = _listed_count(lookup.report, about["items"])
    if not (found or about["unknown_items"]):
        steps = lookup.published.count_in_steps(about["items"])
        found = sum([part async for part in paced(steps, pace, COUNT_SECONDS)])
    return Count(
        **about,
        count=found,
        support=found / max(manifest.transactions, 1),
        is_frequent=found >= manifest.min_count,
    )


async def history(lookup: Lookup, query: asks.HistoryQuery, pace: Pace) -> History | Response:
    timeline, about = lookup.published.timeline, _about(lookup, query)
    zone, most = timeline.zone, asks.MAX_CSV_ROWS if query.wants_all else query.limit
    since = 0 if query.since is None else time_of("since", query.since, zone)
    until = FOREVER if query.until is None else time_of("until", query.until, zone)
    if since >= until:
        raise Refusal(400, "No time lies between since and until. Give the earlier one as since.")
    wanted = islice(timeline.periods(query.by, since, until), most + 1)
    newest_first = [period async for period in paced(wanted, pace, COUNT_SECONDS)]
    if query.wants_all and len(newest_first) > most:
        raise Refusal(400, f"A file holds {most:,} periods. Narrow them with since and until.")
    periods = newest_first[:most][::-1]
    totals = np.zeros((2, len(periods)), np.int64)
    if periods:
        edges = np.array([periods[0].start, *(period.end for period in periods)])
        steps = timeline.count_in_steps(about["items"], edges)
        async for part in paced(steps, pace, COUNT_SECONDS):
            totals += part

    def row(number: int) -> Period:
        (start, end), (found, baskets) = periods[number], totals[:, number].tolist()
        return Period(
            period=datetime.fromtimestamp(start // 1000, zone).isoformat(),
            start=start,
            end=end,
            count=found,
            transactions=baskets,
            support=found / baskets if baskets else None,
        )

    if query.format == "csv":
        listed = Listed.of(about, Period, len(periods), row, lookup.report.manifest)
        columns = [*Period.model_fields, "items", "names", "scope", "snapshot_id"]
        return await as_csv(listed._replace(columns=columns), query, "history", pace)
    return History(
        **about,
        by=query.by,
        timezone=zone.key,
        kept_from=None if timeline.kept_from == NO_TIME else min(timeline.kept_from, 2**53),
        newest=None if timeline.latest == NO_TIME else timeline.latest,
        next_until=periods[0].start if len(newest_first) > most else None,
        rows=list(map(row, range(len(periods)))),
    )


def _about(lookup: Lookup, query: asks.SomeItems) -> dict[str, Any]:
    items = lookup.one_each(query.item)
    named = {"items": items, "names": list(map(lookup.name_of, items))}
    return lookup.head(query.item, is_list=False) | named


def _listed_count(results: Results, items: list[str]) -> int:
    """Give a set's count if it has a row, which saves a pass over history, or else 0."""
    listing = results.itemsets.listing
    same = (listing.overlap(items) == len(items)) & (listing.rows.lengths == len(items))
    return int(listing.counts[same].sum())
