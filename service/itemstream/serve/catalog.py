"""Keeps the newest good reading of the product table, and compares it with other instances'."""

import logging
import os
import threading
from contextlib import suppress

from kafka import errors

from itemstream.client.connection import new_admin
from itemstream.errors import ItemstreamError
from itemstream.input.catalog.coverage import Coverage, Sales
from itemstream.input.catalog.products import Catalog
from itemstream.input.catalog.reading import read_catalog
from itemstream.ledger.records import Generation
from itemstream.ledger.store import Ledger
from itemstream.mining.batch import Batch
from itemstream.monitoring import metrics
from itemstream.settings.kafka import KafkaSettings
from itemstream.settings.views import ViewsSettings
from itemstream.timer import Timer

logger = logging.getLogger(__name__)

LOOK_SECONDS = 2.0
_RETRY_SECONDS = 60
_RECORD_SECONDS = 300
_TEXT_FILES = (".csv", ".tsv", ".txt", "")

_Stamp = tuple[int, ...] | None


class CatalogWatch:
    """The first reading must succeed. Any thread may read `current`.

    The ledger has the coverage of the table that any instance took last, and says which was
    refused. So neither a restart nor another instance lets that in, unless it is `accepted`.
    """

    def __init__(self, settings: ViewsSettings, accepted: str | None = None) -> None:
        self._settings, self._path = settings, settings.products.catalog
        self._accepted = accepted
        self._read = self._seen = self._stamp()
        self.current = self._reading()
        self._ended_a_line = self._ends_a_line()
        self._retrying: Timer | None = None
        self._sales = Sales()
        self._recorded: Coverage | None = None
        self._recording = Timer(_RECORD_SECONDS)
        self._is_new, self._differs = True, False
        self._refused: str | None = None  # A digest that is not on record yet.
        metrics.CATALOG_STALE.set(0)
        metrics.CATALOG_DIFFERS.set(0)

    def note_sales(self, baskets: Batch) -> None:
        if self._path:
            self._sales.add(baskets)

    def begin(self, ledger: Ledger, generation: Generation) -> None:
        """Refuse to start with a table that a running instance would not have taken."""
        if self._path:
            self._recorded = ledger.coverage(generation)
            self._check_coverage(self.current)
            self.compare(ledger, generation)

    def run(self, kafka: KafkaSettings, generation: Generation, stop: threading.Event) -> None:
        while self._path and not stop.wait(LOOK_SECONDS):
            self.look()
            # The stages say what is wrong with the broker.
            with suppress(errors.KafkaError, ItemstreamError, OSError), new_admin(kafka) as admin:
                ledger, comparing = Ledger(kafka, admin), Timer(5 * LOOK_SECONDS)
                while not stop.wait(LOOK_SECONDS):
                    self.look()
                    if comparing.ticks() or self._is_new or self._refused:
                        self.compare(ledger, generation)

    def look(self) -> None:
        """Read a changed file, once it has stood still from one look to the next."""
        before, self._seen = self._seen, self._stamp()
        is_due = self._seen != self._read or (self._retrying and self._retrying.ticks())
        if self._seen != before or not is_due:
            return
        self._read = self._seen
        try:
            catalog, ends_a_line = self._reading(), self._ends_a_line()
            if self._stamp() != self._read:
                return
            if self._ended_a_line and not ends_a_line:
                raise ItemstreamError(
                    f"{self._path} now stops in the middle of a line, as if cut short. If it is "
                    "whole, end it with a line break."
                )
            self._check_coverage(catalog)
        except Exception as error:  # Whatever the file holds, the counting must go on.
            logger.warning(
                "The last good catalog stays in use. %s",
                error,
                exc_info=not isinstance(error, ItemstreamError | OSError),
            )
            self._retrying = Timer(_RETRY_SECONDS, due_now=False)
        else:
            self._is_new |= catalog.digest != self.current.digest
            self.current, self._ended_a_line, self._retrying = catalog, ends_a_line, None
        metrics.CATALOG_STALE.set(self._retrying is not None)

    def compare(self, ledger: Ledger, generation: Generation) -> None:
        """Bring the record up to date, and say if another instance has put its own table there."""
        self._recorded = ledger.coverage(generation)
        if (recorded := self._to_record()) != self._recorded:
            ledger.record_coverage(generation, recorded)
        differs = recorded.digest != self.current.digest
        if differs and not self._differs:
            logger.warning(
                "Another instance has taken the catalog %s, and this one has %s. Until their "
                "copies of %s are the same, their scopes may be counted differently.",
                *(recorded.digest, self.current.digest, self._path),
            )
        self._recorded, self._differs = recorded, differs
        self._is_new, self._refused = False, None
        metrics.CATALOG_DIFFERS.set(differs)

    def _reading(self) -> Catalog:
        return read_catalog(self._settings.products, self._settings.all.values())

    def _to_record(self) -> Coverage:
        digest, sold = self.current.digest, self._sales.sample()
        recorded = self._recorded or Coverage.of(self.current, sold)
        own, known = sum(sold.values()), sum(recorded.sold.values())
        is_better = own > 2 * known or (own >= known and self._recording.ticks())
        coverage = recorded
        if self._is_new or (recorded.digest == digest and is_better):
            coverage = Coverage.of(self.current, sold if own >= known else recorded.sold)
        accepted = digest if digest == self._accepted else recorded.accepted
        refused = self._refused or recorded.refused
        return coverage.model_copy(update={"refused": refused, "accepted": accepted})

    def _check_coverage(self, catalog: Catalog) -> None:
        recorded = self._recorded
        if catalog.digest in (self._accepted, recorded and recorded.accepted):
            return
        sold = self._sales.sample()
        if recorded and sum(sold.values()) < sum(recorded.sold.values()):
            sold = recorded.sold
        loss = Coverage.of(self.current, sold).loss_in(catalog)
        if recorded and not loss:
            loss = recorded.loss_in(catalog)
            if catalog.digest == recorded.refused:
                loss = loss or "was refused by an instance for lacking much of what is sold"
        if loss:
            self._refused = catalog.digest
            raise ItemstreamError(
                f"{self._path} {loss}. It may be cut short. Mend it or, if it is right, start an "
                f"instance with --accept-catalog {catalog.digest}."
            )

    def _stamp(self) -> _Stamp:
        """Links are followed, so a Kubernetes volume's swap of one is a change too."""
        try:
            status = self._path.stat() if self._path else None
        except OSError:
            return None
        return status and (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)

    def _ends_a_line(self) -> bool:
        if self._path is None or self._path.suffix.lower() not in _TEXT_FILES:
            return False
        with self._path.open("rb") as file:
            file.seek(-1, os.SEEK_END)
            return file.read() in b"\r\n"
