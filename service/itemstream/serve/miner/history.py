"""Where one log partition's history is kept: in the log, and as a checkpoint to start from."""

import logging
import time
from collections.abc import Callable
from functools import partial

from kafka import TopicPartition

from itemstream.client.offsets import first_offsets, written_ends
from itemstream.errors import ItemstreamError
from itemstream.ledger.generation import START_OVER
from itemstream.monitoring import metrics
from itemstream.serve.session import Session
from itemstream.serve.state_folder import StateFolder
from itemstream.views import checkpoint
from itemstream.views.view import View

logger = logging.getLogger(__name__)


class KeptHistory:
    """Refuses a log that lacks what the counts need. `published` is the manifests' offset."""

    def __init__(
        self, session: Session, where: TopicPartition, folder: StateFolder, published: int
    ) -> None:
        self._session = session
        self._where = where
        self._folder = folder
        self._identity = f"{session.landmark.log_id}/{where.partition}"
        # In this order, as a trim is recorded before its records are deleted.
        self._first = first_offsets(session.admin, [where])[where]
        self._trim = session.ledger.trim(session.landmark, where.partition)
        self._start = self._trim.start if self._trim else 0
        self._end = written_ends(session.admin, [where])[where]
        self._saved_at = 0
        self.restore_to = max(published, self._trim.end if self._trim else 0)
        if self._first > self._start or self._end < self.restore_to:
            session.check_unchanged(where.topic)
            raise ItemstreamError(
                f"The counts need {where.topic}[{where.partition}] from offset {self._start} to at "
                f"least {self.restore_to}, but it runs from {self._first} to {self._end}: its "
                f"retention, a manual delete or a broker's failure removed history. To count "
                f"afresh, {START_OVER}."
            )

    def load(self, heartbeat: Callable[[], None]) -> tuple[View, str]:
        """Give the scopes from which to replay the log, and the name of their source."""
        main, folder = self._session.settings.counting.main, self._folder
        new = partial(
            View, main.windowing, main.mining, directory=folder.scratch, heartbeat=heartbeat
        )
        path = folder.checkpoint(self._where.partition)
        if self.restore_to and (
            scopes := checkpoint.load(new, path, self._identity, self._start, self._end)
        ):
            self._saved_at = scopes.position
            return scopes, "checkpoint"
        return new(trim=self._trim), "log"

    def checkpoint(self, scopes: View) -> None:
        """Trim the log and save a checkpoint. All that the scopes hold must be published."""
        session, where = self._session, self._where
        if trim := scopes.trim(self._start):
            session.ledger.record_trim(session.landmark, where.partition, trim)
            self._start = trim.start
        if self._first < self._start:
            session.check_unchanged(where.topic)
            session.admin.delete_records({where: self._start})
            self._first = self._start
            logger.debug("Trimmed %s[%d] to offset %d.", *where, self._start)
        if scopes.scopes and scopes.position != self._saved_at:
            self._save(scopes)

    def _save(self, scopes: View) -> None:
        began = time.monotonic()
        if checkpoint.save(scopes, self._folder.checkpoint(self._where.partition), self._identity):
            self._saved_at = scopes.position
            metrics.CHECKPOINT_SECONDS.observe(time.monotonic() - began)
        else:
            metrics.CHECKPOINT_FAILURES.inc()
