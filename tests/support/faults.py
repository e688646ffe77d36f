"""Ways to strike at a chosen moment, and to see that the blow landed."""

import signal
import time

from kafka import TopicPartition

from itemstream.client.offsets import stable_ends, written_ends
from itemstream.client.topics import describe_topic
from tests.support.waiting import eventually


def open_transactions(deployment, stage):
    """Give the ids of one stage's transactions that have written something and not yet ended."""
    listed = deployment.admin.list_transactions(state_filters=["Ongoing"])
    ids = (one.transactional_id for some in listed.values() for one in some)
    return [one for one in ids if one.startswith(f"{deployment.names.group_id}.{stage}.")]


def freeze_in_transaction(deployment, instance, stage):
    """SIGSTOP the only instance while its intake or its miner has uncommitted records written."""
    topic = deployment.names.log if stage == "intake" else deployment.names.itemsets

    def has_uncommitted_records():
        partitions = partitions_of(deployment, topic)
        stable = stable_ends(deployment.admin, partitions)
        return written_ends(deployment.admin, partitions) != stable

    def is_open():
        return has_uncommitted_records() and open_transactions(deployment, stage)

    def caught():
        if not open_transactions(deployment, stage):
            return False
        instance.send_signal(signal.SIGSTOP)
        if is_open():
            time.sleep(0.3)  # A commit that was already on its way would end it after all.
            if is_open():
                return True
        instance.send_signal(signal.SIGCONT)
        return False

    eventually(caught, f"the {stage} to be caught in a transaction", interval=0.002)


def aborted_records(deployment, topic):
    """Count the records of a topic whose transactions were aborted. Writers may go on meanwhile."""
    settled = stable_ends(deployment.admin, partitions_of(deployment, topic))

    def places(**config):
        records = deployment.records(topic, **config)
        found = ((TopicPartition(topic, one.partition), one.offset) for one in records)
        return {(where, offset) for where, offset in found if offset < settled[where]}

    return len(places(isolation_level="read_uncommitted") - places())


def partitions_of(deployment, topic):
    count = describe_topic(deployment.admin, topic).partitions
    return [TopicPartition(topic, number) for number in range(count)]
