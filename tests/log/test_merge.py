"""The partitions of the log as one stream."""

import random
from dataclasses import replace

import pytest

from itemstream.log import merge
from itemstream.log.codec import encode
from itemstream.log.entry import LogEntry
from itemstream.log.merge import BEFORE_HEADERS, Merger
from itemstream.log.routing import batch_key, header_partition, log_partition_of, pack
from itemstream.log.start import LogStart
from itemstream.log.stream import LogRecord
from tests.views.logs import Intake, Record, events_of

PARTITIONS = 4
HOME = header_partition(PARTITIONS)
WHOLE, NO_FIRST_VERSION = [LogStart()] * PARTITIONS, [0] * PARTITIONS


def rows_of(entry):
    events = entry.events
    rows = (
        zip(events.baskets.transactions(), events.scopes, events.ids, strict=True) if events else ()
    )
    return list(rows), entry.watermarks


def interleaved_log(rng, batches=40):
    """Three intakes write at once. Give the partitions, and each batch by its header's offset."""
    log, written, intake = [[] for _ in range(PARTITIONS)], {}, Intake()

    def append(partition, key, value):
        offset = log[partition][-1].offset + rng.choice([1, 2]) if log[partition] else 0
        log[partition].append(LogRecord(offset, 0, key, value))
        return offset

    def transactions():
        for _ in range(batches // 3):
            scopes = rng.choices(
                ["north", "south", "east", "west", "pier", None], k=rng.choice([0, 1, 9])
            )
            records = [
                Record(one and rng.sample("abcd", 2), str(rng.random()), 5, one) for one in scopes
            ]
            entry = intake.entry(records, mark=not records or rng.random() < 0.5)
            header, parts = pack([entry], PARTITIONS, scoped=True)
            number = header and append(HOME, None, header)
            for partition, value in parts:
                yield
                offset = append(partition, header and batch_key(number), value)
                if header or partition == HOME:
                    written[number if header else offset] = rows_of(entry)

    writers = [transactions() for _ in range(3)]
    while writers:
        if next(writer := rng.choice(writers), "done") == "done":
            writers.remove(writer)
    return log, dict(sorted(written.items()))


def read(merger, log, rng):
    """Feed it as a consumer might: any partition that it has room for, and any amount of that."""
    ends = [records[-1].offset + 1 if records else 0 for records in log]
    while behind := [n for n, at in merger.positions.items() if at < ends[n]]:
        number = rng.choice([one for one in behind if one not in merger.far_ahead()])
        position = min(merger.positions[number] + rng.randint(1, 20), ends[number])
        wanted = range(merger.positions[number], position)
        merger.add(number, [one for one in log[number] if one.offset in wanted], position)
        yield from merger.take()


@pytest.mark.parametrize("seed", range(20))
def test_batches_come_back_whole_and_in_one_order_however_they_are_read(seed, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(merge, "_MOST_WAITING_BYTES", rng.choice([300, 10**6]))
    log, written = interleaved_log(rng)
    merger, taken = Merger(WHOLE, NO_FIRST_VERSION, 0), []
    while True:
        for offset, entry in read(merger, log, rng):
            taken.append((offset, rows_of(entry)))
            if rng.random() < 0.2:  # A restart from a checkpoint, or with none.
                resume_at = rng.choice([merger.resume_at(), ()])
                merger = Merger(WHOLE, NO_FIRST_VERSION, offset + 1, resume_at)
                break
        else:
            break
    assert taken == list(written.items())


def test_a_batch_that_has_lost_a_part_is_left_out_whole_and_says_so():
    rng = random.Random(1)
    log, written = interleaved_log(rng)
    cut = (HOME + 1) % PARTITIONS
    last_batch = max(int(record.key) for record in log[cut][:9] if record.key)
    starts = WHOLE.copy()
    starts[cut] = LogStart(offset=log[cut][9].offset, last_batch=last_batch)
    entries = dict(read(Merger(starts, NO_FIRST_VERSION, 0), log, rng))
    for offset, (rows, _) in written.items():
        is_lost = offset <= last_batch and any(scope for _, scope, _ in rows)
        assert (entries[offset].lost_until == 5) == is_lost
        assert rows_of(entries[offset])[0] == ([] if offset <= last_batch else rows)


def test_entries_of_version_1_come_first_and_their_tombstones_stay_in_their_partition():
    def first_version(offset, timestamp, *records):
        value = encode(LogEntry(replace(events_of(records), versions=None)))
        return LogRecord(
            offset,
            timestamp,
            None,
            value[:4] + b"\1" + value[5:].replace(b'"watermarks"', b'     "marks"'),
        )

    here, there = (log_partition_of(scope, PARTITIONS) for scope in ("north", "south"))
    assert here != there
    log, tombstone = [[] for _ in range(PARTITIONS)], Record(None, "7", scope=None)
    log[here] = [
        first_version(
            0, 10, Record("a", "7", scope="north"), tombstone, Record("b", "7", scope="north")
        )
    ]
    log[there] = [
        first_version(0, 5, Record("c", "8", scope="south")),
        first_version(2, 11, tombstone),
    ]
    ends = [records[-1].offset + 1 if records else 0 for records in log]
    merger = Merger(WHOLE, ends, BEFORE_HEADERS)
    entries = list(read(merger, log, random.Random(0)))
    assert [row for _, entry in entries for row in rows_of(entry)[0]] == [
        (["c"], "south", "8"),
        (["a"], "north", "7"),
        ([], "north", "7"),
        (["b"], "north", "7"),
        ([], "south", "7"),
    ]
    assert merger.reached == entries[-1][0] + 1 == ends[HOME]
