"""`itemstream mine`: the service's mining over a file, with no broker."""

import atexit
import gc
import logging
import time
from itertools import chain, islice
from typing import Self

from pydantic import model_validator

from itemstream.settings.base import SettingsGroup
from itemstream.settings.files import FileSettings
from itemstream.settings.output import NEEDS_WINDOW, TRENDS, OutputSettings
from itemstream.settings.views import ViewChoice, ViewsSettings

logger = logging.getLogger(__name__)

HIT_A_LIMIT = 3


class Options(SettingsGroup):
    source: FileSettings
    counting: ViewsSettings
    choice: ViewChoice
    output: OutputSettings

    @model_validator(mode="after")
    def _check_time(self) -> Self:
        windowing = self.counting.named(self.choice.view).windowing
        if windowing.is_timed and self.source.records.time_path is None:
            raise ValueError(
                f"--window {windowing.window} needs --time-path, as a file has no Kafka timestamps."
            )
        if self.output.sort in TRENDS and windowing.window == "landmark":
            raise ValueError(NEEDS_WINDOW)
        if self.output.during and not windowing.is_calendar:
            raise ValueError("--during needs --window hourly, daily, weekly or monthly.")
        return self


def run(options: Options) -> int:
    # Looking for cycles among baskets and Numba's modules would take a fifth of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)

    from itemstream.input.catalog.reading import read_catalog
    from itemstream.input.cleaning import Cleaner
    from itemstream.input.files.reading import read_events
    from itemstream.output.choice import windows_during
    from itemstream.output.console.printing import Printer

    now = time.time_ns() // 1_000_000
    view = options.counting.named(options.choice.view)
    catalog = read_catalog(options.counting.products, [view])
    with Printer(options.output, view.items.fold_case) as printer:
        parts = read_events(options.source, now, Cleaner(view.items))
        # Most faults in a file show at once, before the kernels are waited for.
        first_parts = list(islice(parts, 1))

        from itemstream.output.batch import mine_all
        from itemstream.views.warmup import compile_all

        compile_all(lambda: logger.info("Compiling the mining kernels. This happens only once."))
        hit_limit = False
        drafts = mine_all(chain(first_parts, parts), view, now, options.choice.view, catalog)
        reports = (draft.report for draft in drafts)
        for report in windows_during(reports, options.output.during, view.windowing.zone):
            printer.print(report)
            hit_limit |= report.manifest.hit_limit
    return HIT_A_LIMIT if hit_limit else 0
