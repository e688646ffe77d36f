"""Steady input, from a thread of its own."""

import itertools
import json
import random
import threading
from typing import NamedTuple

from itemstream.client.connection import new_producer

STORES = ("north", "south", "east")
GOODS = ("tea", "jam", "bread", "milk", "eggs", "rice", "salt", "figs")
_TICK_SECONDS = 0.05


class Order(NamedTuple):
    """No items cancels the id, and no store as well makes it a tombstone."""

    items: tuple[str, ...] | None
    store: str | None = "all"
    id: str | None = None
    partition: int | None = None  # By default, any.

    def record(self):
        if self.store is None:
            return {"key": self.id.encode(), "value": None}
        fields = {"items": self.items or [], "store": self.store, "cancelled": self.items is None}
        return {"key": self.id and self.id.encode(), "value": json.dumps(fields).encode()}


# What makes the service read all that an Order says.
ID_FLAGS = {"scope_path": "store", "id_path": "@key", "cancel_where": "cancelled=true"}


def random_basket(rng):
    return tuple(item for rank, item in enumerate(GOODS) if rng.random() < 0.7 - 0.07 * rank)


def baskets(seed=0, stores=("all",)):
    rng = random.Random(seed)
    while True:
        yield Order(random_basket(rng), rng.choice(stores))


def revised_orders(seed=0):
    """New orders among repeats, edits, cancellations and tombstones of recent and older ones.

    Each store keeps to one partition, so the input alone fixes the order within a scope.
    """
    rng, sent = random.Random(seed), []
    for number in itertools.count():
        roll = rng.random()
        if roll < 0.7 or not sent:
            place = rng.randrange(len(STORES))
            sent.append(Order(random_basket(rng), STORES[place], f"order-{number}", place))
            yield sent[-1]
            continue
        earlier = rng.choice(sent[-rng.choice([10, 1000]) :])
        if roll < 0.8:
            yield earlier
        elif roll < 0.9:
            yield earlier._replace(items=random_basket(rng))
        else:
            yield earlier._replace(items=None, store=rng.choice([earlier.store, None]))


class Traffic:
    """Sends orders until the block ends or they run out. `sent` is then all acknowledged."""

    def __init__(self, deployment, orders, per_second=300):
        self.sent = []
        self._topic = deployment.names.input
        self._orders = iter(orders)
        self._per_tick = round(per_second * _TICK_SECONDS)
        self._producer = new_producer(
            deployment.settings, delivery_timeout_ms=600_000, metadata_max_age_ms=1000
        )
        self._futures = []
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, failure, *_):
        self._stop.set()
        self._thread.join()
        try:
            if not failure:
                for future in self._futures:
                    future.get(120)
        finally:
            self._producer.abandon()

    @property
    def running(self):
        return self._thread.is_alive()

    def _run(self):
        while not self._stop.wait(_TICK_SECONDS):
            orders = list(itertools.islice(self._orders, self._per_tick))
            if not orders:
                return
            for order in orders:
                future = self._producer.send(
                    self._topic, partition=order.partition, **order.record()
                )
                self._futures.append(future)
                self.sent.append(order)
