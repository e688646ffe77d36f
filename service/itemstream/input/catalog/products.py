"""What the product table gives each view."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from itemstream.mining.items import folded
from itemstream.settings.catalog import Categories
from itemstream.settings.views import ViewSettings

NO_NAMES: Mapping[str, str] = {}


@dataclass(frozen=True, slots=True, eq=False)
class Catalog:
    """One reading of the table, for certain views. It is immutable, so threads may share it."""

    source: str = ""  # For messages.
    key: str = ""  # The column of codes.
    products: int = 0
    names: Mapping[bool, Mapping[str, str]] = field(default_factory=dict)  # By --fold-case.
    levels: Mapping[tuple[str, bool], Categories] = field(default_factory=dict)
    label: str = ""  # The columns of names.
    sample: Sequence[str] = ()  # Codes from all parts of the table.
    digest: str = ""  # Of the names and the categories.

    def settings_of(self, view: ViewSettings) -> ViewSettings:
        """Give a view that has a level its categories, without which it cannot count."""
        if view.level is None:
            return view
        return view.with_categories(self.levels[view.level, view.items.fold_case])

    def names_in(self, view: ViewSettings) -> Mapping[str, str]:
        """A category is its own name."""
        return NO_NAMES if view.level else self.names.get(view.items.fold_case, NO_NAMES)

    def unlisted(self, items: Collection[str]) -> dict[str, list[int]]:
        """Give, for each column in use, the places of the items that it has nothing for."""
        columns = {(self.label, fold): names for fold, names in self.names.items()}
        columns |= {(repr(level), fold): one.of for (level, fold), one in self.levels.items()}
        return {
            f"{title}{' (--fold-case)' * fold}": [
                place
                for place, item in enumerate(map(folded, items) if fold else items)
                if not column.get(item)
            ]
            for (title, fold), column in columns.items()
        }

    def mismatch(self, item: str) -> str:
        """Say what to check, when nearly all items are unknown and this is one of them."""
        columns = [*self.names.values(), *(level.of for level in self.levels.values())]
        code = next((code for column in columns for code in column), "")
        return (
            f"Items look like {item!r:.60}, and the codes in its column {self.key!r} like "
            f"{code!r:.60}. Check --catalog-key{' and --fold-case' * (not item.isdecimal())}."
        )


NO_CATALOG = Catalog()
