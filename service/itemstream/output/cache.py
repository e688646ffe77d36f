"""Keeps what was built for one query for the next, within a bound on memory."""

import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, NamedTuple, Protocol, TypeVar

MAX_BYTES = 48 << 20
_USE_PER_BUILD = 20


class Sized(Protocol):
    @property
    def size(self) -> int:
        """Roughly the most bytes that it will hold."""


Value = TypeVar("Value", bound=Sized)


class Same:
    """A version that is equal only for the very same object."""

    def __init__(self, held: object) -> None:
        self._held = held

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Same) and other._held is self._held

    def __hash__(self) -> int:
        return id(self._held)


class _Entry(NamedTuple, Generic[Value]):
    value: Value
    version: object
    names: object
    fresh_until: float


class Cache(Generic[Value]):
    """Holds one value a key. The least recently used go first, and the last one always stays.

    A value is good while its `version` is equal. Names can change with every batch, so after a
    change of `names` it stays good until it has been in use for much longer than it took to build.
    """

    def __init__(self) -> None:
        self._entries: OrderedDict[Hashable, _Entry[Value]] = OrderedDict()
        self._size = 0

    def get(
        self, key: Hashable, version: object, build: Callable[[], Value], names: object = None
    ) -> Value:
        if (value := self.find(key, version, names)) is None:
            began = time.thread_time()
            value = build()
            self.put(key, version, value, names, time.thread_time() - began)
        return value

    def find(self, key: Hashable, version: object, names: object = None) -> Value | None:
        entry = self._entries.get(key)
        if entry is None or entry.version != version:
            return None
        if entry.names != names and time.monotonic() > entry.fresh_until:
            return None
        self._entries.move_to_end(key)
        return entry.value

    def put(
        self, key: Hashable, version: object, value: Value, names: object, seconds: float
    ) -> None:
        if old := self._entries.pop(key, None):
            self._size -= old.value.size
        fresh_until = time.monotonic() + _USE_PER_BUILD * seconds
        self._entries[key] = _Entry(value, version, names, fresh_until)
        self._size += value.size
        while self._size > MAX_BYTES and len(self._entries) > 1:
            self._size -= self._entries.popitem(last=False)[1].value.size
