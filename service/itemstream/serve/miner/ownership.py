"""Keeps an instance's place among the miners, however long the mining itself takes."""

import threading
from contextlib import closing

from itemstream.client.group import Assignment, GroupMember
from itemstream.errors import StopRequestedError
from itemstream.serve.session import Session


class Ownership:
    """Answers the group on a thread of its own, and reads no records.

    So a restore neither gets the instance thrown out nor holds up the others' rebalance. Acting on
    a claim that has just lapsed is safe, as a partition's transactional id fences its writers.
    """

    def __init__(self, session: Session) -> None:
        names = session.names
        self._membership = GroupMember(
            session.settings.kafka,
            names.miner_group,
            session.partitions(names.log),
            session.settings.service.session_timeout_seconds,
        )
        self._claims: dict[int, Assignment] | None = None
        self._error: Exception | None = None
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, name="ownership", daemon=True)
        self._thread.start()

    def claims(self) -> dict[int, Assignment] | None:
        """Map each log partition to the assignment it has been held since. None until joined."""
        if self._error:
            raise self._error
        return self._claims

    def close(self) -> None:
        self._closed.set()
        self._thread.join(5)

    def _run(self) -> None:
        try:
            with closing(self._membership) as membership:
                assignment: Assignment | None = None
                while True:
                    earlier, assignment = assignment, membership.join(self._check)
                    kept = (self._claims or {}) if earlier and assignment.follows(earlier) else {}
                    numbers = [one.partition for one in assignment.partitions]
                    self._claims = {number: kept.get(number, assignment) for number in numbers}
                    while membership.holds(assignment):
                        self._check()
                        membership.consumer.poll(200)
        except Exception as error:  # The stage raises it, and so it takes the usual path.
            self._error = error

    def _check(self) -> None:
        if self._closed.is_set():
            raise StopRequestedError
