"""Among lines, tells the records that cancel a whole basket from those that retract one line."""

from typing import Any

from itemstream.input.documents import Key
from itemstream.input.fields import IdField, OptionalField, SingleField, key_fields
from itemstream.input.rejections import Reason, RefusedError
from itemstream.settings.input import InputSettings
from itemstream.settings.paths import KEY, FieldPath

Named = tuple[str, str | None]  # A basket, and its scope.


class BasketCancellations:
    def __init__(self, settings: InputSettings) -> None:
        self._item = OptionalField(settings.items_path, "--items-path", settings.max_item_length)
        scope, longest = settings.scope_path, settings.max_item_length
        self._line = [
            OptionalField(one.text, "--id-path", longest) for one in settings.line_paths()
        ]
        self._basket = IdField(settings.basket_path, "--basket-path", settings)
        self._scope = SingleField(scope, "--scope-path", longest) if scope else None
        self._key_is_basket = KEY in settings.basket_path
        texts = filter(None, (*settings.basket_path, scope, settings.customer_path))
        self._known = {path.steps[path.in_key :] for path in map(FieldPath.parse, texts)}

    def names_no_line(self, document: Any, key: Key) -> bool:
        """A line's id that is there but cannot be read still shows that one line was meant."""
        has_id = any(field.is_in(document, key) for field in self._line)
        return not has_id and not self._item.is_in(document, key)

    def basket(self, document: Any, key: Key) -> Named:
        """Give the basket that a record names, and its scope."""
        basket, scope = self._basket.name(document, key), self._scope
        return basket, scope.spelled(scope.value(document, key)) if scope else None

    def of_tombstone(self, key: Key) -> Named | None:
        """Give the same for a key that holds nothing else, since any other value may be a line's.

        A plain key could be either, unless a path says which it is.
        """
        fields = key_fields(key)
        if self._key_is_basket:  # With ids, a plain key is taken for that of a line.
            is_basket = bool(fields) or not self._line
        else:
            is_basket = bool(fields) and self._known.issuperset(_filled(fields))
        return self.basket(fields, key) if is_basket and self.names_no_line(fields, key) else None


def refuse_line() -> None:
    raise RefusedError(
        Reason.MISSING_PATH,
        "The record matches --cancel-where and has an item, so it retracts one line, and needs "
        "--id-path to know which. To cancel the whole basket, send no item. For voids with a "
        "negative quantity, use --quantity-path. To leave such records out, use --where "
        "PATH!=VALUE in place of --cancel-where.",
    )


def _filled(value: Any, steps: tuple[str, ...] = ()) -> list[tuple[str, ...]]:
    """Give the steps to every value that is not null."""
    if type(value) is dict:
        return [one for name, member in value.items() for one in _filled(member, (*steps, name))]
    return [] if value is None else [steps]
