"""What the kept log can tell a view, which may be less than all that happened."""

from dataclasses import dataclass

from itemstream.settings.items import ItemSettings
from itemstream.views.trim import Trim


@dataclass(frozen=True, slots=True)
class Origin:
    """Where a view's replay begins."""

    position: int = 0
    counts_from: int | None = None  # Transactions dated before this may be gone.
    trim: Trim | None = None
    # What intake did to the items in entries of version 1, and no view can undo.
    first_items: ItemSettings | None = None

    def first_entries_serve(self, items: ItemSettings) -> bool:
        """Tell whether entries of version 1 still hold all that these settings would count."""
        done = self.first_items
        if done is None:
            return True
        # Folding makes a pattern match more, but never less.
        return set(done.exclude) <= set(items.exclude) and done.fold_case <= items.fold_case
