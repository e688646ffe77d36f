"""Puts an instance's views on record in the ledger, and makes their topics ready."""

import logging
from collections.abc import Mapping

from kafka import KafkaAdminClient

from itemstream.client.offsets import was_written_to
from itemstream.errors import ItemstreamError
from itemstream.ledger.names import Names
from itemstream.ledger.records import Changes, DeclaredView, Generation, Head, id_above_any
from itemstream.ledger.store import Ledger
from itemstream.ledger.topics import Topics
from itemstream.ledger.upgrade import log_ends
from itemstream.settings.kafka import KafkaSettings
from itemstream.settings.views import MAIN_VIEW, ViewSettings

logger = logging.getLogger(__name__)


class Views:
    def __init__(
        self,
        kafka: KafkaSettings,
        views: Mapping[str, ViewSettings],
        admin: KafkaAdminClient,
        ledger: Ledger,
    ) -> None:
        self._kafka, self._views, self._admin, self._ledger = kafka, views, admin, ledger

    def declare(self, generation: Generation) -> Generation:
        """The views of the instance that started last are those that baskets are kept for."""
        wanted = {name: view.definition() for name, view in self._views.items()}
        before = {name: view.definition for name, view in generation.views.items()}
        if wanted == before:
            return generation
        for name in [*wanted, *before.keys() - wanted.keys()] if before else ():
            if name not in wanted:
                logger.info("The view %s is dropped. Its topics are left as they are.", name)
            elif wanted[name] != before.get(name):
                what = "has changed" if name in before else "is new"
                logger.info("The view %s %s, and is mined from the kept history.", name, what)
        ends = log_ends(self._admin, Names.of(self._kafka), generation)

        def declare(current: Generation) -> Changes:
            views = {n: DeclaredView(definition=one, added_at=ends) for n, one in wanted.items()}
            kept = {n: one for n, one in current.views.items() if one.definition == wanted.get(n)}
            return {"views": views | kept}

        return self._ledger.amend_generation(generation, declare)

    def open_outputs(self, generation: Generation, topics: Topics) -> None:
        for view in self._views:
            self._open_outputs(generation, topics, view)

    def _open_outputs(self, generation: Generation, topics: Topics, view: str) -> None:
        names = Names.of(self._kafka, view, self._views[view].windowing.window)
        # Looked at before the ledger is read, as another instance may add the view meanwhile.
        is_written = view != MAIN_VIEW and was_written_to(self._admin, names.snapshots)
        known = self._ledger.read().snapshots_ids.get(view)
        if known is None and is_written:
            raise ItemstreamError(
                f"The topic {names.snapshots} holds records that are not this deployment's. Give "
                f"the view {view} another name, or delete that topic."
            )
        topic = topics.ensure_outputs(names, generation.log_partitions)
        if topic.id == known:
            return
        lowest_id = 0
        if known is not None:
            logger.warning(
                "The topic %s was deleted. The counts are mined again from the log, but windows "
                "that have left it are lost, and snapshot ids jump ahead.",
                names.snapshots,
            )
            lowest_id = id_above_any()

        def note(head: Head) -> Head:
            ids = head.snapshots_ids | {view: topic.id}
            highest = max(head.last_snapshot_id, lowest_id)
            return head.model_copy(update={"snapshots_ids": ids, "last_snapshot_id": highest})

        self._ledger.amend(note)
