"""Which of two records of one id is the truth."""

import numpy as np

from itemstream.input.events import NO_VERSION, Events
from itemstream.mining.rows import Longs

NO_STAMP = -1
_SOURCE_BITS = 20
_SOURCE = 2**_SOURCE_BITS - 1


def stamps_of(events: Events) -> Longs:
    """Give each event's Kafka timestamp and input partition as one number, where they are known."""
    if events.timestamps is None or events.sources is None:
        return np.full(len(events), NO_STAMP)
    return events.timestamps << _SOURCE_BITS | events.sources


def supersedes(
    version: int, stamp: int, retracts: bool, old_version: int, old_stamp: int, was_retracted: bool
) -> bool:
    """Judge a record against one that is before it in the log."""
    if version != old_version and NO_VERSION not in (version, old_version):
        return version > old_version
    if NO_STAMP in (stamp, old_stamp) or stamp & _SOURCE == old_stamp & _SOURCE:
        return True  # The log keeps the order of one input partition.
    new, old = stamp >> _SOURCE_BITS, old_stamp >> _SOURCE_BITS
    return (new, retracts, stamp) > (old, was_retracted, old_stamp)
