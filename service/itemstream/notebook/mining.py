"""Mines lists, a file or a data frame with the command's settings."""

import os
import sys
import time
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from itemstream.cli.main import every_key
from itemstream.cli.mine import Options
from itemstream.errors import UsageError
from itemstream.input.catalog.reading import read_catalog
from itemstream.input.cleaning import Cleaner
from itemstream.input.files.reading import read_into
from itemstream.input.files.report import InputReport
from itemstream.notebook.data import as_data, as_frame
from itemstream.notebook.result import Result
from itemstream.output.batch import mine_all
from itemstream.output.choice import windows_during
from itemstream.settings.fields import settings_of
from itemstream.settings.loading import load

_AS_KEYWORDS = (
    "In Python, flags are keywords: --basket-column order is basket_column='order', a repeated "
    "flag is a list, and --no-header is header=False."
)


def mine(data: Any, /, **settings: Any) -> Result:
    """Find the frequent itemsets and rules of `data`, exactly.

    `data` is a path, lists of items, dictionaries as JSON records would be, or a pandas or polars
    frame with a line item a row, a list of items a row, or a column for each item. The keywords are
    the settings of `itemstream mine`. `catalog` may be a frame too. How the data was read is
    said on standard error.

    >>> mine([["tea", "jam"], ["tea"]], min_count=2).itemsets["label"].tolist()
    ['tea']
    """
    is_path = isinstance(data, str | os.PathLike)
    products = settings.get("catalog")
    is_frame = hasattr(products, "lazy") or hasattr(products, "columns")
    settings |= {"catalog": f"the catalog's {type(products).__name__}"} if is_frame else {}
    try:
        options = _load(
            settings, Path(data).expanduser() if is_path else f"the {type(data).__name__}"
        )
        view, now = options.counting.named(options.choice.view), time.time_ns() // 1_000_000
        frame = as_frame(products) if is_frame else None
        catalog = read_catalog(options.counting.products, [view], frame)
        report = InputReport(Cleaner(view.items))
        held = None if is_path else as_data(data, options.source, report)
        drafts = mine_all(
            read_into(report, options.source, now, held), view, now, options.choice.view, catalog
        )
        library = "polars" if type(data).__module__.startswith("polars") else "pandas"
        reports = (draft.report for draft in drafts)
        chosen = windows_during(reports, options.output.during, view.windowing.zone)
        result = Result(chosen, report, options.output, view.items.fold_case, library)
    except UsageError as error:
        if "--" in str(error):
            error.add_note(_AS_KEYWORDS)
        raise error.with_traceback(None) from None  # Our own frames would bury the message.
    print(*result.reading, *result.notices, sep="\n", file=sys.stderr)
    return result


def _load(keywords: dict[str, Any], file: object) -> Options:
    """Variables are left out: a notebook's result should follow from what its cells say."""
    known = {one.key: one for one in settings_of(Options) if one.key not in ("file", "format")}
    flags: dict[str, Any] = {"file": file}
    for key, value in keywords.items():
        if key.startswith("no_") and key[3:] in known:
            key, value = key[3:], not value
        if key not in known and key != "config":
            near = get_close_matches(key, known, 1)
            advice = f"Did you mean {near[0]}?" if near else "See `itemstream mine --help`."
            raise UsageError(f"mine() has no setting {key!r}. {advice}")
        if value is not None:
            is_one = key in known and known[key].kind == "list" and isinstance(value, str | int)
            flags[key] = [value] if is_one else value
    return load(Options, flags, {}, every_key)
