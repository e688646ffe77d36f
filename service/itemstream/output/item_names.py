"""The names and labels of the items of some rows."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property

from itemstream.output.labels import item_label, quoted, shortened

MAX_NAME_LENGTH = 1_000


class ItemNames:
    """`names` and `labels` run beside `codes`. An item without a name shows its code.

    The labels also differ from those of the other items that are shown `beside` these.
    """

    def __init__(
        self, codes: list[str], names: Mapping[str, str], beside: "ItemNames | None" = None
    ) -> None:
        self.codes, self._beside = codes, beside
        found = zip(codes, map(names.get, codes), strict=True)
        self.by_code = {
            code: shortened(name, MAX_NAME_LENGTH) for code, name in found if name and name != code
        }
        self.names = list(map(self.by_code.get, codes, codes)) if self.by_code else codes

    @cached_property
    def labels(self) -> list[str]:
        """Different for each item: a name that several of them share is followed by the code."""
        shown = [self, self._beside] if self._beside else [self]
        pairs = {pair for one in shown for pair in zip(one.codes, one.names, strict=True)}
        uses = Counter(name for _, name in pairs)
        tagged = {
            code: f"{quoted(name) if '[' in name else item_label(name)} [{item_label(code)}]"
            for code, name in self.by_code.items()
            if uses[name] > 1
        }
        taken = set(tagged.values())
        return [
            tagged.get(code) or (quoted(name) if name in taken else item_label(name))
            for code, name in zip(self.codes, self.names, strict=True)
        ]

    def numbers_of(self, codes: Iterable[str]) -> list[int]:
        """Give the places of those codes that are among these items."""
        return [self.numbers[code] for code in codes if code in self.numbers]

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {code: number for number, code in enumerate(self.codes)}
