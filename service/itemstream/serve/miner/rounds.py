"""One round of publishing. All is mined and drafted first, so that transactions stay short."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from itemstream.output.driver import Draft, Round
from itemstream.output.latest import LatestReports
from itemstream.serve.miner.publisher import Publisher, row_count
from itemstream.serve.miner.schedule import ROUND_SECONDS
from itemstream.serve.miner.task import ScopeKey, Task

_SECONDS_A_ROW = 1 / 100_000  # To encode and send, roughly.
_ROWS_A_MANIFEST = 10  # It costs about as much.


@dataclass(slots=True)
class Due:
    """What one scope has to publish."""

    key: ScopeKey
    task: Task
    drafts: list[Draft] = field(default_factory=list)
    seconds: float = 0
    is_all: bool = True

    @property
    def weight(self) -> int:
        return _ROWS_A_MANIFEST + sum(map(row_count, self.drafts))


def draft_round(
    keys: Iterable[ScopeKey], task_of: Callable[[ScopeKey], Task], shared: Round
) -> dict[int, list[Due]]:
    """Draft scopes in turn for as long as a round may take. Give them by partition."""
    by_partition = defaultdict(list)
    ends_at = time.monotonic() + ROUND_SECONDS
    for key in keys:
        began, task = time.monotonic(), task_of(key)
        due = Due(key, task)
        by_partition[key.partition].append(due)
        for draft in task.driver.drafts(key.scope, shared):
            due.drafts.append(draft)
            task.warn_of_crowd(draft.report.manifest)
            ends_at -= row_count(draft) * _SECONDS_A_ROW
            if time.monotonic() >= ends_at:
                due.is_all = key.scope not in task.driver.unpublished()
                break
        due.seconds = time.monotonic() - began
        if time.monotonic() >= ends_at:
            break
    return by_partition


def publish(publisher: Publisher, scopes: list[Due], latest: LatestReports) -> None:
    """Commit one partition's share, and add to each scope's seconds its part of that."""
    drafts = [draft for due in scopes for draft in due.drafts]
    began = time.monotonic()
    sent = iter(publisher.publish(drafts) if drafts else ())
    weight = sum(due.weight for due in scopes)
    # A wait for a broker is not these scopes' cost, or they would rest for several times as long.
    seconds_a_row = min(time.monotonic() - began, 1 + 10 * weight * _SECONDS_A_ROW) / weight
    for due in scopes:
        due.seconds += due.weight * seconds_a_row
        timeline = due.task.view.timeline(due.key.scope)
        for _, draft in zip(due.drafts, sent, strict=False):
            latest.publish(*draft, timeline)
        if due.is_all:
            due.task.note_published(due.key.scope)
