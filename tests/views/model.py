"""What a shop means by its records, on plain dicts. It knows nothing of watermarks or batches."""

from collections import Counter, defaultdict
from decimal import Decimal
from itertools import chain
from typing import NamedTuple

from itemstream.input.events import NO_VERSION
from tests.views.logs import DAY, HOUR, MONDAY, TODAY, Record

AHEAD = 2 * TODAY  # A date that nobody believes.
LENGTHS = {"hourly": HOUR, "daily": DAY, "weekly": 7 * DAY}


class Basket(NamedTuple):
    scope: str
    items: frozenset
    time: int
    arrival: int


class Books:
    """Takes records as they come. Only a basket's `arrival` depends on their order."""

    def __init__(self, *, has_time_path):
        self.has_time_path = has_time_path
        self.unnamed = []  # Records without an id, each after its arrival.
        self.histories = defaultdict(list)  # By scope and id.
        self.tombstones = defaultdict(list)  # By id.
        self.standing = {}  # By scope and id: since when it has said this, and the record.
        self.counted_from = self._arrivals = 0

    def take(self, record):
        self._arrivals += 1
        if not record.id:
            self.unnamed.append((self._arrivals, record))
        elif record.scope is None:
            self.tombstones[record.id].append(record)
        else:
            self.histories[record.scope, record.id].append(record)
        for key in [key for key in self.histories if key[1] == record.id]:
            since, old = self.standing.pop(key, (None, None))
            if new := self._truth(*key):
                is_repeat = old and self._content(old) == self._content(new)
                self.standing[key] = since if is_repeat else self._arrivals, new

    def erase(self, customers, ids):
        """All goes that was ever in a basket with one of these customers or ids."""

        def basket(record):
            return record.scope, record.id if record.basket is None else record.basket

        def is_erased(record):
            is_theirs = basket(record)[1] and basket(record) in theirs
            return is_theirs or record.customer in customers or basket(record)[1] in ids

        records = [*(one for _, one in self.unnamed), *chain(*self.histories.values())]
        theirs = {basket(one) for one in records if one.customer in customers}
        self.unnamed = [pair for pair in self.unnamed if not is_erased(pair[1])]
        for key in [key for key, own in self.histories.items() if any(map(is_erased, own))]:
            del self.histories[key]
            self.standing.pop(key, None)
        for name in ids:
            self.tombstones.pop(name, None)

    def baskets(self, settings):
        """Give all that count, in the order of their arrival, as a view would see them."""
        spell = str.lower if settings.items.fold_case else str
        excluded = set(map(spell, settings.items.exclude))
        baskets = []
        for one in sorted(self._whole(spell), key=lambda one: one.arrival):
            items = one.items - excluded
            if settings.level:
                items = frozenset(filter(None, map(settings.categories.of.get, items)))
            if one.time >= self.counted_from:
                scope = one.scope if settings.by_scope else "all"
                baskets.append(one._replace(scope=scope, items=items))
        return baskets

    def _whole(self, spell):
        orders = defaultdict(list)
        for arrival, record in [*self.unnamed, *self.standing.values()]:
            if record.basket is None:
                items = frozenset(map(spell, record.items))
                yield Basket(record.scope, items, record.time, arrival)
            else:
                orders[record.scope, record.basket].append((arrival, record))
        for (scope, _), pairs in orders.items():
            arrivals, lines = zip(*pairs, strict=True)
            sums = Counter()
            for line in lines:
                sums.update({spell(item): Decimal(line.quantity) for item in line.items or ()})
            if +sums and all(line.items is not None for line in lines):
                time = min(line.time for line in lines)
                yield Basket(scope, frozenset(+sums), time, max(arrivals))

    def _truth(self, scope, name):
        """Give the record that stands for an id, with the id's time, or None."""
        every = self.histories[scope, name] + [
            one for one in self.tombstones[name] if one.spares != scope
        ]
        deletes = [one for one in every if one.items is None and one.version == NO_VERSION]
        if not (others := [one for one in every if one not in deletes]):
            return None
        winner = max(others, key=lambda one: (one.version, one.sent))
        first_sent = winner.sent
        if winner.version != NO_VERSION:
            first_sent = min(one.sent for one in others if one.version == winner.version)
        if winner.items is None or any(one.sent > first_sent for one in deletes):
            return None
        sales = [one for one in others if one.items is not None]
        if self.has_time_path:
            sales = [one for one in sales if self._content(one) == self._content(winner)]
        return winner._replace(time=min(one.time for one in sales))

    def _content(self, record):
        if record.basket is None:
            return set(record.items)
        time = record.time if self.has_time_path else None
        return record.basket, set(record.items), Decimal(record.quantity), time


def between(baskets, start, end):
    return [one.items for one in baskets if start <= one.time < min(end, AHEAD)]


def windows(baskets, window, start):
    """Give one scope's window and the one before. A period or a span begins at `start`."""
    if window.capacity:
        every = [one.items for one in baskets]
        return every[-window.capacity :], every[-2 * window.capacity : -window.capacity]
    if window.window == "landmark":
        return [one.items for one in baskets], None
    if start is None:
        return [], None
    if window.span_ms:
        return between(baskets, start, AHEAD), between(baskets, start - window.span_ms, start)
    length = LENGTHS[window.window]
    assert start == period_of(start, window)
    return between(baskets, start, start + length), between(baskets, start - length, start)


def period_of(time, window):
    return time - (time - MONDAY) % LENGTHS[window.window]


class Trade:
    """Makes up orders, each as the list of all the records that were ever sent about it."""

    SCOPES = "north", "north", "north", "south", "south", "east"

    def __init__(self, rng, kind, step, *, has_time_path, strays=True):
        self._rng, self._step, self._has_time_path = rng, step, has_time_path
        self._are_lines, self._has_ids = "lines" in kind, "ids" in kind
        self._strays = strays and has_time_path
        self._has_versions = self._has_ids and rng.random() < 0.5

    def order(self, name, time):
        rng = self._rng
        first = Record(
            None, None, time, rng.choice(self.SCOPES), customer=rng.choice([*"pqrs", ""])
        )
        if self._strays and rng.random() < 0.04:
            first = first._replace(time=AHEAD)
        if not self._are_lines:
            first = first._replace(items=self._items(), id=name if self._has_ids else None)
            return self._history(first, time)
        first = first._replace(basket=name)
        records = []
        for number in range(rng.randint(1, 4)):
            # The lines of one order are of one minute, or it gets a return some days later.
            later = rng.choice([number, number, number, rng.randrange(3 * self._step)])
            line = first._replace(
                items=rng.choice([*"aAbbBcd", ""]),
                id=f"{name}.{number}" if self._has_ids else None,
                time=first.time + later,
                quantity=rng.choice([1, 1, 1, 1, 2, 0, -1, "0.1", "0.2", "-0.3"]),
                customer=rng.choice([first.customer, ""]),
            )
            records += self._history(line, time + later)
        if rng.random() < 0.12:
            cancel = first._replace(id="" if self._has_ids else None, time=time + self._step)
            records.append(cancel._replace(sent=cancel.time))
        return records

    def _items(self):
        return "".join(self._rng.sample("aAbBcd", self._rng.choice([0, 1, 2, 2, 3, 4])))

    def _history(self, record, sent):
        """An id's records are sent over an hour apart, so their timestamps alone order them."""
        rng, records = self._rng, [record]
        for _ in range(rng.choice([0, 0, 1, 1, 2, 4]) * self._has_ids):
            records += self._changes(record)
            record = next(one for one in records[::-1] if one.items is not None)
        if self._has_versions:
            records = [
                one._replace(version=number)
                if one.scope and (one.items is not None or rng.random() < 0.5)
                else one
                for number, one in enumerate(records)
            ]
            records += rng.sample(records, rng.randrange(2))  # An old version is sent again.
            if rng.random() < 0.3:
                rng.shuffle(records)
        for number, one in enumerate(records):
            has_date = self._has_time_path and one.items is not None
            records[number] = one._replace(sent=sent, time=one.time if has_date else sent)
            sent += HOUR + 1 + rng.randrange(self._step)
        return records

    def _changes(self, record):
        rng = self._rng
        edited = record._replace(items=self._items()[: 1 if self._are_lines else None])
        refund = record._replace(items=None, basket=record.basket and "", customer="")
        tombstone, moved = refund._replace(scope=None), rng.choice(self.SCOPES)
        # To the store, one date that is too far ahead is like any other.
        is_stray = record.time >= AHEAD
        time = record.time + (not is_stray) * rng.randint(-2 * self._step, 2 * self._step)
        choices = [
            [record],
            [edited],
            [edited._replace(time=time)],
            [record._replace(time=time)],
            [record._replace(customer=rng.choice("pqrs"))],
            [refund],
            [tombstone],
            [tombstone._replace(spares=moved), record._replace(scope=moved)],
        ]
        if self._are_lines:
            choices += [
                [record._replace(quantity=rng.choice([-1, 3]))],
                [record._replace(basket=f"{record.basket[:4]}b")],
            ]
        return rng.choice(choices)
