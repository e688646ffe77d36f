"""Makes the newest record for an id the truth: repeats, edits, cancellations and tombstones."""

import numpy as np
from xxhash import xxh3_64_digest

from itemstream.mining.batch import Batch
from itemstream.mining.rows import Longs
from itemstream.views.arrivals import Arrivals
from itemstream.views.ids.index import MISSING, NUMBER, IdIndex, hash_ids, keys_of
from itemstream.views.scope import Scope

_PROBES_AT_ONCE = 1 << 18


def basket_digests(baskets: Batch) -> Longs:
    """Give each basket a number that depends only on its set of items."""
    names, rows = baskets.names, baskets.rows
    hashes = np.frombuffer(b"".join(map(xxh3_64_digest, map(str.encode, names))), "<i8")
    cells = np.repeat(np.arange(len(rows)) << 32, rows.lengths) | rows.items
    cells.sort()
    terms = hashes[cells & 0xFFFF_FFFF]
    terms[1:][cells[1:] == cells[:-1]] = 0
    sums = np.concatenate([[0], np.cumsum(terms)])
    return np.diff(sums[rows.offsets])


class Revisions:
    """The id side of one table of arrivals.

    It is given the rows to take and their scopes' codes. Its own `rows` and `codes` have each
    tombstone added, once for every scope that knows the id, and are still in order of arrival.
    """

    def __init__(
        self,
        index: IdIndex,
        arrivals: Arrivals,
        rows: Longs,
        codes: Longs,
        tombstones: Longs,
        scope_count: int,
    ) -> None:
        self.repeats: list[int] = []
        self._index = index
        self._arrivals = arrivals
        self._digests = basket_digests(arrivals.events.baskets)
        hashes = hash_ids(arrivals.events.ids or [])
        parts = [(rows, codes, index.claim(keys_of(hashes[rows], codes)))]
        if len(tombstones) and scope_count:
            sections = 1 + len(tombstones) * scope_count // _PROBES_AT_ONCE
            for some in np.array_split(tombstones, sections):
                slots = index.find(keys_of(hashes[some, None], np.arange(scope_count)))
                hits = np.flatnonzero(slots != MISSING)
                parts.append((some[hits // scope_count], hits % scope_count, slots[hits]))
        rows, codes, slots = (np.concatenate(column) for column in zip(*parts, strict=True))
        order = np.argsort(rows, kind="stable")
        self.rows, self.codes, self._slots = rows[order], codes[order], slots[order]
        ordered = np.sort(slots)
        shared = np.isin(self._slots, ordered[1:][ordered[1:] == ordered[:-1]], kind="sort")
        # Most ids are new and come once. Only the others need looking at one by one.
        self._tangled = (
            shared | arrivals.retracts[self.rows] | (index.slots[self._slots, NUMBER] != 0)
        )

    def take(self, scope: Scope, places: Longs, *, find_repeats: bool) -> None:
        """Gather one scope's share, given as places in `rows`, and bring the index up to date."""
        rows, slots, tangled = self.rows[places], self._slots[places], self._tangled[places]
        arrivals, table = self._arrivals, self._index.slots
        expiries, digests = arrivals.expiries[rows], self._digests[rows]
        known = table[slots[tangled], NUMBER:].tolist()
        newest = dict(zip(slots[tangled].tolist(), known, strict=True))
        columns = slots, digests, arrivals.horizons[rows], arrivals.retracts[rows]
        details = zip(*(column[tangled].tolist() for column in columns), strict=True)
        row_list, numbers = rows.tolist(), np.arange(len(rows))
        for start, stop in scope.runs(expiries, tangled):
            run, expiry = row_list[start:stop], expiries.item(start)
            if not tangled[start]:
                numbers[start:stop] += scope.pane(expiry).add(run) - start
                continue
            slot, digest, horizon, retracts = next(details)
            old_number, old_expiry, old_digest = newest[slot]
            in_time = old_expiry > horizon
            # A span holds the old version until the clock, which may trail, passes it too.
            if (
                old_number
                and (in_time or scope.slides)
                and scope.pane(old_expiry).holds(old_number)
            ):
                if in_time and digest == old_digest and not retracts and find_repeats:
                    self.repeats += run
                    continue
                scope.pane(old_expiry).remove(old_number)
            newest[slot] = [0 if retracts else scope.pane(expiry).add(run), expiry, digest]
        table[slots, NUMBER:] = np.column_stack([numbers, expiries, digests])
        if newest:
            table[list(newest), NUMBER:] = list(newest.values())
