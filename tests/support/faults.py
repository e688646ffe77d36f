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


def is_in_transaction(deployment, stage):
    """Tell whether a stage has written records that it has not yet asked to commit."""
    topic = deployment.names.log if stage == "intake" else deployment.names.itemsets
    admin, partitions = deployment.admin, partitions_of(deployment, topic)
    stable = stable_ends(admin, partitions)
    return written_ends(admin, partitions) != stable and bool(open_transactions(deployment, stage))


def freeze_in_transaction(deployment, instance, stage):
    """SIGSTOP the only instance while its intake or its miner has uncommitted records written."""

    def caught():
        if not open_transactions(deployment, stage):
            return False
        instance.send_signal(signal.SIGSTOP)
        if is_in_transaction(deployment, stage):
            time.sleep(0.3)  # A commit that was already on its way would end it after all.
            if is_in_transaction(deployment, stage):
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
