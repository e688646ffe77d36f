"""Keeps an instance's place among the miners, however long the mining itself takes."""

import threading
from contextlib import closing, suppress
from typing import Any

from kafka import KafkaAdminClient, errors

from itemstream.client.group import Assignment, GroupMember
from itemstream.errors import StopRequestedError
from itemstream.output.placement import Placement

_CLIENT_ID = "itemstream@"


def client_id_of(url: str | None) -> str:
    """Name a member after its API. A manifest names only who had a partition before a restore."""
    return _CLIENT_ID + (url or "")


class Ownership:
    """Answers the group on a thread of its own, and reads no records.

    So a restore neither gets the instance thrown out nor holds up the others' rebalance.
    """

    def __init__(self, member: GroupMember, admin: KafkaAdminClient, placement: Placement) -> None:
        self._member = member
        self._admin = admin
        self._placement = placement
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
        owner = self._members(assignment).get(partition)
        return owner is not None and owner["member_id"] == assignment.member.member_id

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
                    self._placement.own, knows_owners = numbers, False
                    while member.holds(assignment):
                        self._check()
                        knows_owners = knows_owners or self._learn_owners(assignment)
                        member.consumer.poll(200)
        except Exception as error:  # The stage raises it, and so it takes the usual path.
            self._error = error

    def _learn_owners(self, assignment: Assignment) -> bool:
        """Tell the API which instances have the other partitions. Say whether the broker knew."""
        members = {}
        with suppress(errors.KafkaError):
            members = self._members(assignment)
        self._placement.owners = {
            partition: url
            for partition, member in members.items()
            if partition not in self._placement.own
            and (url := member["client_id"].partition(_CLIENT_ID)[2])
        }
        return bool(members)

    def _members(self, assignment: Assignment) -> dict[int, dict[str, Any]]:
        """Give each partition's member as the broker knows it, or none during a rebalance."""
        group_id = assignment.member.group_id
        group = self._admin.describe_groups([group_id])[group_id]
        if group["group_state"] != "Stable":
            return {}
        return {
            partition: member
            for member in group["members"]
            for topic in member["member_assignment"]["assigned_partitions"]
            for partition in topic["partitions"]
        }

    def _check(self) -> None:
        if self._closed.is_set():
            raise StopRequestedError
