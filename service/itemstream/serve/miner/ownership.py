"""Keeps an instance's place among the miners, however long the mining itself takes."""

import threading
from contextlib import closing

from kafka import KafkaAdminClient

from itemstream.client.group import Assignment, GroupMember
from itemstream.errors import StopRequestedError


class Ownership:
    """Answers the group on a thread of its own, and reads no records.

    So a restore neither gets the instance thrown out nor holds up the others' rebalance.
    """

    def __init__(self, member: GroupMember, admin: KafkaAdminClient) -> None:
        self._member = member
        self._admin = admin
        self._assignment: Assignment | None = None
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

    def is_confirmed(self, partition: int) -> bool:
        """Ask the broker whether a claim holds. After a pause, it may know better."""
        assignment = self._assignment
        if assignment is None or not self._member.holds(assignment):
            return False
        group_id, member_id = assignment.member.group_id, assignment.member.member_id
        group = self._admin.describe_groups([group_id])[group_id]
        own = (
            one["member_assignment"] for one in group["members"] if one["member_id"] == member_id
        )
        return group["group_state"] == "Stable" and any(
            partition in topic["partitions"] for one in own for topic in one["assigned_partitions"]
        )

    def close(self) -> None:
        self._closed.set()
        self._thread.join(5)

    def _run(self) -> None:
        try:
            with closing(self._member) as member:
                assignment: Assignment | None = None
                while True:
                    earlier, assignment = assignment, member.join(self._check)
                    self._assignment = assignment
                    kept = (self._claims or {}) if earlier and assignment.follows(earlier) else {}
                    numbers = [one.partition for one in assignment.partitions]
                    self._claims = {number: kept.get(number, assignment) for number in numbers}
                    while member.holds(assignment):
                        self._check()
                        member.consumer.poll(200)
        except Exception as error:  # The stage raises it, and so it takes the usual path.
            self._error = error

    def _check(self) -> None:
        if self._closed.is_set():
            raise StopRequestedError
