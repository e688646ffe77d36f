"""Holds all that a deployment ever committed to the oracle."""

import json
from collections import Counter, defaultdict, deque
from contextlib import closing
from itertools import chain, groupby, islice
from operator import itemgetter

from kafka import errors

from itemstream.client.offsets import stable_ends
from itemstream.client.topics import describe_topic
from itemstream.errors import StaleError
from itemstream.ledger.checkpoints import Checkpoint, Checkpoints
from itemstream.store.names import sealed
from itemstream.tools.reader import Reader, newest
from tests.support import oracle
from tests.support.traffic import Order
from tests.support.waiting import eventually


class Stores:
    """What each scope holds, by the documented meaning of ids and of last:N."""

    def __init__(self, capacity=None, orders=()):
        self.capacity = capacity
        self.held = defaultdict(dict)  # Every standing basket, by its arrival.
        for order in orders:
            self.take(order)

    def take(self, order):
        if order.items is None:
            for store in [order.store] if order.store else list(self.held):
                self.held[store].pop(order.id, None)
            return
        held, key, basket = self.held[order.store], order.id or object(), frozenset(order.items)
        if held.get(key) != basket:
            held.pop(key, None)
            held[key] = basket

    def window(self, store):
        return list(islice(reversed(self.held[store].values()), self.capacity))

    def answer(self, store, min_support, min_count, max_size):
        """Give n, the threshold, and each frequent set's count and flags."""
        baskets = self.window(store)
        least = oracle.min_count(len(baskets), min_support, min_count)
        frequent = oracle.frequent(baskets, least, max_size)
        closed, maximal = oracle.closed(frequent), oracle.maximal(frequent)
        rows = {one: (count, one in closed, one in maximal) for one, count in frequent.items()}
        return len(baskets), least, rows

    def gives(self, store, answer, thresholds):
        """Compare with an answer, by the cheap parts first."""
        size, _, rows = answer
        if size != min(len(self.held[store]), self.capacity or size + 1):
            return False
        singles = {item: row[0] for one, row in rows.items() if len(one) == 1 for item in one}
        counts = Counter(chain(*self.window(store)))
        return singles.items() <= counts.items() and answer == self.answer(store, **thresholds)


def stated(manifest, rows):
    """Give a published snapshot in the form of Stores.answer."""
    found = {
        frozenset(row["items"]): (row["count"], row["is_closed"], row["is_maximal"]) for row in rows
    }
    return manifest["transactions"], manifest["min_count"], found


class Witness:
    """Checks one deployment, whose service runs with these thresholds and this last:N."""

    def __init__(self, deployment, min_support="5%", min_count=5, max_size=None, capacity=None):
        self.deployment = deployment
        self.names = deployment.names
        self.capacity = capacity
        self.thresholds = {"min_support": min_support, "min_count": min_count, "max_size": max_size}
        self.flags = self.thresholds | {"window": capacity and f"last:{capacity}"}

    def manifests(self):
        with Reader(self.deployment.settings) as reader:
            return newest(reader.manifests())

    def wait_for_snapshots_by(self, *instances):
        """Wait until each has committed one more snapshot, with input that it took in itself."""
        for name in ("itemstream_records_read_total", "itemstream_snapshots_total"):
            for instance in instances:
                before = instance.metric(name)
                instance.wait_for(lambda: instance.metric(name) > before, name)  # noqa: B023

    def assert_exact(self, sent, running=()):
        """Wait for the oracle's answer to the input, then check every snapshot on the way to it."""
        self.wait_for_answer(sent, running)
        self.assert_history_is_exact(sent)

    def assert_history_is_exact(self, sent):
        """Check every snapshot. A deletion has scopes published again, so read until none is."""
        manifests, before = self.deployment.rows(self.names.snapshots), None
        while manifests != before:
            kinds = "itemsets", "rules", "changes"
            records = {kind: self.deployment.records(getattr(self.names, kind)) for kind in kinds}
            before, manifests = manifests, self.deployment.rows(self.names.snapshots)
        rows = {kind: self._rows_of(kind, found, manifests) for kind, found in records.items()}
        answers = [
            stated(manifest, rows["itemsets"][_identity(manifest)]) for manifest in manifests
        ]
        assert all(manifest["complete"] for manifest in manifests)
        _assert_changes_lead_on(manifests, answers, rows["changes"])
        if self.capacity:
            self._assert_answers_to_the_input(manifests, answers, sent)
        else:
            self._assert_answers_to_the_log(manifests, answers, sent)

    def wait_for_answer(self, sent, running=()):
        """`running` are services besides the deployment's own processes."""
        stores = Stores(self.capacity, sent)
        wanted = {store: stores.answer(store, **self.thresholds) for store in list(stores.held)}
        seen = {}

        def has_arrived():
            assert any(one.running for one in [*self.deployment.instances, *running]), (
                "No instance is left."
            )
            manifests = newest(reader.manifests())
            seen.clear()
            seen.update({one.scope: one.transactions for one in manifests})
            if seen != {store: answer[0] for store, answer in wanted.items()}:
                return False
            return all(
                stated(dict(one), map(dict, reader.itemsets(one))) == wanted[one.scope]
                for one in manifests
            )

        def what():
            return f"the oracle's answer to { ({k: v[0] for k, v in wanted.items()}) }, not {seen}"

        with Reader(self.deployment.settings) as reader:
            eventually(has_arrived, what, seconds=120, interval=0.2)

    def _rows_of(self, kind, records, manifests):
        """Group a topic's committed rows by snapshot. Each must lie where its manifest says."""
        grouped = defaultdict(list)
        for record in records:
            row = json.loads(record.value)
            grouped[_identity(row)].append(row | {"at": (record.partition, record.offset)})
        assert grouped.keys() <= set(map(_identity, manifests)), f"Some {kind} have no manifest."
        for manifest in manifests:
            places = [row["at"] for row in grouped[_identity(manifest)]]
            assert len(places) == manifest["rows" if kind == "itemsets" else kind], manifest
            if places:
                partition = manifest[f"{kind}_partition"]
                assert places[0] == (partition, manifest[f"{kind}_first_offset"]), manifest
                assert places[-1] == (partition, manifest[f"{kind}_last_offset"]), manifest
        return grouped

    def _assert_answers_to_the_log(self, manifests, answers, sent):
        """The checkpoints and the log hold the input once, and each snapshot is exact."""
        count = describe_topic(self.deployment.admin, self.names.log).partitions
        histories = [self._history(number, sent) for number in range(count)]
        held = (order for _, kept, log in histories for order in chain(kept, *log.values()))
        assert _census(held) == _census(sent), "Records were lost or repeated."
        claims = [[] for _ in histories]
        for manifest, answer in zip(manifests, answers, strict=True):
            claims[manifest["log_partition"]].append((manifest["log_offset"], manifest, answer))
        for history, own in zip(histories, claims, strict=True):
            self._assert_partition_is_exact(*history, sorted(own, key=itemgetter(0)))

    def _assert_partition_is_exact(self, position, kept, log, claims):
        """A checkpoint has its records' order but not their offsets. So all snapshots at one
        earlier offset must answer to one beginning of it, no shorter than the last one's."""
        stores, kept, offsets = Stores(), deque(kept), deque(log)
        for offset, group in groupby(claims, itemgetter(0)):
            while kept and offset >= position:
                stores.take(kept.popleft())
            while offsets and offsets[0] < offset:
                for order in log[offsets.popleft()]:
                    stores.take(order)
            answers = [(manifest["scope"], answer) for _, manifest, answer in group]
            while not all(stores.gives(*pair, self.thresholds) for pair in answers):
                assert kept, f"The snapshots at offset {offset} are not exact: {answers}"
                stores.take(kept.popleft())

    def _history(self, partition, sent):
        """Give the checkpoint's position, its orders, and the log's later ones by offset."""
        deployment = self.deployment
        ids = {sealed(one.id): one.id for one in sent if one.store is None}

        def read():
            with closing(Checkpoints(deployment.settings, deployment.admin, partition)) as reader:
                head = reader.newest() or Checkpoint()
                end = stable_ends(deployment.admin, [reader.log])[reader.log]
                try:
                    entries = reader.entries(head.position, end)
                    log = {offset: list(_orders_in(one.events, ids)) for offset, one in entries}
                    parts = [_orders_in(one, ids) for one in reader.records(head.segments)]
                except (StaleError, errors.OffsetOutOfRangeError):
                    return None
                return head.position, list(chain(*parts)), log

        return eventually(read, "a checkpoint that the log goes on from")

    def _assert_answers_to_the_input(self, manifests, answers, sent):
        """A window deletes old baskets, so find each snapshot among its scope's past states."""
        pasts = defaultdict(lambda: (Stores(self.capacity), iter(sent)))
        for manifest, answer in zip(manifests, answers, strict=True):
            scope = manifest["scope"]
            stores, orders = pasts[scope]
            while not stores.gives(scope, answer, self.thresholds):
                order = next((one for one in orders if one.store in (scope, None)), None)
                assert order, f"{_identity(manifest)} is the answer to no part of the input."
                stores.take(order)


def _identity(record):
    return record["scope"], record["snapshot_id"]


def _assert_changes_lead_on(manifests, answers, changes):
    last = {}
    for manifest, (_, _, rows) in zip(manifests, answers, strict=True):
        lists = {"frequent": set(rows), "maximal": {one for one, row in rows.items() if row[2]}}
        if manifest["scope"] in last:
            before, led_to = last[manifest["scope"]]
            assert manifest["snapshot_id"] > before["snapshot_id"]
            assert manifest["log_offset"] >= before["log_offset"]
            assert not manifest["changes_reset"], _identity(manifest)
            for row in changes[_identity(manifest)]:
                kept = led_to[row["kind"]]
                (kept.add if row["change"] == "entered" else kept.remove)(frozenset(row["items"]))
            assert led_to == lists, _identity(manifest)
        last[manifest["scope"]] = manifest, lists


def _orders_in(events, unsealed):
    """A checkpoint has only a hash of a tombstone's id."""
    for row, items in enumerate(events.baskets.transactions() if events else ()):
        retracts = events.ids and events.retracts[row]
        store = events.scopes[row] if events.scopes else "all"
        name = events.ids and events.ids[row]
        yield Order(None if retracts else items, store, unsealed.get(name, name))


def _census(orders):
    """Count orders, leaving out tombstones, of which each log partition gets a copy."""
    return Counter(
        (one.store, one.id, None if one.items is None else frozenset(one.items))
        for one in orders
        if one.store
    )
