"""Checks and numbers the items of many baskets at once."""

from collections.abc import Sequence
from itertools import chain, compress
from types import NoneType
from typing import Any

import numpy as np
from pydantic_core import to_json

from itemstream.input.documents import as_json, brief, describe
from itemstream.input.quantities import netted
from itemstream.input.rejections import Reason, RefusedError
from itemstream.mining.batch import Batch
from itemstream.mining.items import DROPPED, RawItem, item_name
from itemstream.mining.rows import Rows, offsets_of
from itemstream.mining.spellings import IndexedNumbering
from itemstream.settings.input import InputSettings

MAX_BASKET_BYTES = 500_000  # As JSON. Any one basket must fit in a Kafka record, in or out.
_ITEM_TYPES = frozenset({str, int, NoneType})
_MAX_SPELLINGS = 200_000
_MANY_ITEMS = 400  # From here on, text is numbered faster by a kernel than by a dict.
_TOO_LONG = -2


class _Spellings(dict[RawItem, bytes]):
    """Maps items as they were sent to packed numbers, so that each is spelled only once."""

    def __init__(self, settings: InputSettings) -> None:
        self.numbering = IndexedNumbering()
        self._max_length = settings.max_item_length

    def __missing__(self, value: RawItem) -> bytes:
        name = item_name(value)
        if len(name) > self._max_length:
            return np.int32(_TOO_LONG).tobytes()
        packed = self.numbering[name]
        if not isinstance(value, str) or len(value) <= self._max_length:
            self[value] = packed
        return packed


class Encoder:
    def __init__(self, settings: InputSettings) -> None:
        self._settings = settings
        self._spellings = _Spellings(settings)
        # JSON spells a character in at most six bytes, and puts three more around a name.
        self._surely_light = (MAX_BASKET_BYTES - 1) // (6 * settings.max_item_length + 3)

    def encode(self, baskets: Sequence[Sequence[Any]]) -> tuple[Batch, dict[int, RefusedError]]:
        """Give a row for every basket, and the rows to refuse, whose contents mean nothing."""
        rows, refusals = self.number(baskets)
        batch, heavy = self.finish([rows])
        return batch, heavy | refusals

    def number(
        self, baskets: Sequence[Sequence[Any]], quantities: Sequence[Sequence[int]] | None = None
    ) -> tuple[Rows, dict[int, RefusedError]]:
        """Begin to encode. The numbers hold until `finish` is called.

        With a quantity for each item, a row keeps the items whose sum is above 0.
        """
        refusals: dict[int, RefusedError] = {}
        lengths = np.fromiter(map(len, baskets), np.int64, len(baskets))
        items = list(chain.from_iterable(baskets))
        too_many = lengths.max(initial=0) > self._settings.max_basket_items
        numbering, numbers = self._spellings.numbering, None
        if len(items) >= _MANY_ITEMS and not too_many:
            numbers = numbering.numbers_of_text(items, self._settings.max_item_length)
        # Types are checked first, since true and 1.0 would be found under the key 1.
        if numbers is None and (too_many or not _ITEM_TYPES.issuperset(map(type, items))):
            baskets = [list(map(as_json, basket)) for basket in baskets]
            refusals = {row: why for row, why in enumerate(map(self._fault, baskets)) if why}
            lengths[list(refusals)] = 0
            items = [item for row, one in enumerate(baskets) if lengths[row] for item in one]
        if numbers is None:
            numbers = np.frombuffer(b"".join(map(self._spellings.__getitem__, items)), np.int32)
        rows = Rows(offsets_of(lengths), numbers)
        if numbers.min(initial=0) <= DROPPED:
            for place in np.flatnonzero(numbers == _TOO_LONG).tolist():
                row = int(rows.offsets.searchsorted(place, "right")) - 1
                if row not in refusals:
                    refusals[row] = self._long_item(items[place])
            rows = rows.keep_items(numbers > DROPPED)
        if quantities is not None:
            amounts = np.fromiter(chain.from_iterable(compress(quantities, lengths)), np.int64)
            rows = netted(rows, amounts[numbers > DROPPED])
        return rows, refusals

    def finish(self, parts: Sequence[Rows]) -> tuple[Batch, dict[int, RefusedError]]:
        """Make one batch of numbered rows, and give any further rows to refuse."""
        numbering = self._spellings.numbering
        batch = Batch(numbering.names, Rows.join(parts)).without_unused_names()
        if max(len(self._spellings), len(numbering)) > _MAX_SPELLINGS:
            self._spellings = _Spellings(self._settings)
        return batch, self._heavy_baskets(batch)

    def over_limits(self, batch: Batch) -> dict[int, RefusedError]:
        """Give the rows to refuse, of baskets that are numbered already."""
        settings, rows = self._settings, batch.rows
        is_long = np.fromiter(map(len, batch.names), np.int64) > settings.max_item_length
        doubtful = rows.lengths > min(settings.max_basket_items, self._surely_light)
        doubtful[rows.offsets.searchsorted(np.flatnonzero(is_long[rows.items]), "right") - 1] = True
        places = np.flatnonzero(doubtful)
        baskets = [list(dict.fromkeys(one)) for one in batch.take(places).transactions()]
        return {int(places[row]): why for row, why in self.encode(baskets)[1].items()}

    def _fault(self, basket: Sequence[Any]) -> RefusedError | None:
        limit = self._settings.max_basket_items
        if len(basket) > limit:
            return RefusedError(
                Reason.BASKET_TOO_LONG,
                f"The basket has {len(basket):,} items. The limit is {limit:,} "
                "(--max-basket-items).",
            )
        if _ITEM_TYPES.issuperset(map(type, basket)):
            return None
        item = next(item for item in basket if type(item) not in _ITEM_TYPES)
        path = self._settings.items_path
        advice = "Send it as text."
        if isinstance(item, dict):
            members = path if "[]" in path and not path.endswith("[]") else f"{path}[]"
            advice = f"Name the key that holds the item: --items-path '{members}.KEY'."
        elif isinstance(item, list):
            advice = "Put one more [] in --items-path to take the members of inner arrays."
        return RefusedError(
            Reason.INVALID_ITEM,
            f"An item is {describe(item)}, not text or a whole number. {advice}",
        )

    def _long_item(self, item: RawItem) -> RefusedError:
        return RefusedError(
            Reason.ITEM_TOO_LONG,
            f"The item {brief(item)} has more than {self._settings.max_item_length:,} characters "
            "(--max-item-length).",
        )

    def _heavy_baskets(self, batch: Batch) -> dict[int, RefusedError]:
        refusals = {}
        for row in np.flatnonzero(batch.rows.lengths > self._surely_light).tolist():
            [basket] = batch.rows.span(row, row + 1).named(batch.names)
            size = len(to_json(set(basket)))
            if size > MAX_BASKET_BYTES:
                refusals[row] = RefusedError(
                    Reason.BASKET_TOO_LONG,
                    f"The names of the basket's items take {size:,} bytes. The limit is "
                    f"{MAX_BASKET_BYTES:,}. Send codes instead of descriptions.",
                )
        return refusals
