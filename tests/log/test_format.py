from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from itemstream.input.events import Events
from itemstream.log.codec import FIRST_VERSION_END, LogFormatError, decode, encode
from itemstream.log.cursor import UNDATED, Cursor
from itemstream.log.entry import (
    ARRIVAL_BITS,
    FOREVER,
    NO_TIME,
    Erasure,
    Expiry,
    LogEntry,
    Watermark,
)
from itemstream.log.routing import MAX_RECORD_BYTES, log_partition_of, pack
from itemstream.mining.batch import Batch
from tests.views.instance import Shop
from tests.views.logs import Record, events_of

STORED = Path(__file__).parents[1] / "views" / "stored"
WATERMARKS = (Watermark(0, 2, NO_TIME, True, 5), Watermark(1, 2, 7, False, 5))


def entry_of(records, own):
    return LogEntry(replace(events_of(records), watermarks=np.array(own)), WATERMARKS)


def rows_of(entry):
    events = entry.events
    if events is None:
        return []
    columns = [events.times, events.scopes, events.ids, events.retracts, events.watermarks]
    present = [list(column) for column in columns if column is not None]
    return list(zip(events.baskets.transactions(), *present, strict=True))


def test_every_column_and_any_text_survive():
    odd = ["a\0b", "line\nbreak", "ÿ", "🍵", "../x"]
    records = [Record([text, "tea"], text, 10**12 + n, text) for n, text in enumerate(odd)]
    records += [Record(None, "gone", 0, None), Record([], "", 3, "")]
    entry = entry_of(records, [NO_TIME, 1, 2, 3, FOREVER, 5, 6])
    decoded = decode(encode(entry))
    assert rows_of(decoded) == rows_of(entry)
    assert decoded.watermarks == WATERMARKS


def test_columns_that_are_off_stay_off():
    decoded = decode(encode(LogEntry(Events(Batch.of([[], []]), np.array([1, 2])))))
    assert rows_of(decoded) == [([], 1), ([], 2)]


@pytest.mark.parametrize("distinct", [255, 256, 257, 65_536, 65_537])
def test_item_numbers_survive_at_the_edges_of_each_width(distinct):
    basket = [str(number) for number in range(distinct)]
    assert rows_of(decode(encode(LogEntry(events_of([Record(basket)])))))[0][0] == basket


@pytest.mark.parametrize("value", [None, b"", b'["tea", "jam"]'])
def test_a_foreign_record_is_refused(value):
    with pytest.raises(LogFormatError, match="did not write"):
        decode(value)


def test_a_newer_or_cut_record_is_refused():
    value = encode(LogEntry(events_of([Record("ab")])))
    with pytest.raises(LogFormatError, match=r"format 4.*Upgrade"):
        decode(value[:4] + b"\4" + value[5:])
    with pytest.raises(LogFormatError, match=r"'later'.*Upgrade"):
        decode(value.replace(b'"times"', b'"later"'))
    for size in range(9, len(value)):
        with pytest.raises(LogFormatError, match="damaged"):
            decode(value[:size])


def test_a_scope_always_lives_in_the_same_partition():
    assert [log_partition_of(name, 12) for name in ("all", "Leeds", "東京")] == [9, 2, 3]


def test_scopes_go_to_their_partitions_and_tombstones_and_watermarks_to_all():
    records = [Record([f"item{n}"], str(n), n, f"store{n % 3}") for n in range(30)]
    records.insert(10, Record(None, "4", 0, None))
    entry = entry_of(records, range(31))
    shares = {partition: decode(value) for partition, value in pack([entry], 8, 100, scoped=True)}
    assert list(shares) == list(range(8))
    for partition, share in shares.items():
        assert share.watermarks == WATERMARKS
        assert rows_of(share) == [
            row
            for row in rows_of(entry)
            if row[2] is None or log_partition_of(row[2], 8) == partition
        ]
        assert len(share.events.baskets.names) == len(share) - 1
        assert list(share.events.arrivals) == list(100 + share.events.watermarks)


def test_without_scopes_only_one_partition_is_written():
    packed = pack([LogEntry(watermarks=WATERMARKS)], 8, 0, scoped=False)
    assert [partition for partition, _ in packed] == [log_partition_of("all", 8)]
    assert pack([LogEntry()], 8, 0, scoped=True) == []


def test_a_large_batch_is_split_in_order_with_its_watermarks_last():
    largest = [f"{number:020}" for number in range(25_000)]
    records = [Record([f"{number:0100}"], time=number) for number in range(20_000)]
    records[7:7] = [Record(largest), Record([name[::-1] for name in largest])]
    entry = entry_of(records, range(len(records)))
    values = [value for _, value in pack([entry], 1, 0, scoped=True)]
    assert max(map(len, values)) <= MAX_RECORD_BYTES
    parts = list(map(decode, values))
    assert [row for part in parts for row in rows_of(part)] == rows_of(entry)
    assert [part.watermarks for part in parts] == [()] * (len(parts) - 1) + [WATERMARKS]


@pytest.mark.parametrize(
    "deletion", [Expiry(5, 4, 3, 2, FOREVER), Erasure(5, ["Zoë"], ["7"], "topic", [[0, 9]])]
)
def test_a_deletion_survives(deletion):
    decoded = decode(encode(LogEntry(deletion=deletion)))
    assert (type(decoded.deletion), decoded.deletion) == (type(deletion), deletion)


def test_customers_survive_and_take_no_room_where_there_are_none():
    records = [Record("a", customer="Zoë"), Record("b")]
    assert decode(encode(LogEntry(events_of(records)))).events.customers == ["Zoë", ""]
    assert b"customers" not in encode(LogEntry(events_of(records[1:])))


def test_arrivals_rise_though_a_wall_clock_goes_back():
    cursor, value = Cursor(), encode(LogEntry(events_of([Record("a"), Record("b")])))
    taken = [cursor.take(n, decode(value, None, now)) for n, now in enumerate([7, 7, 3, 9])]
    first, last = 7 << ARRIVAL_BITS, 9 << ARRIVAL_BITS
    assert [n for one in taken for n in one.arrivals] == [*range(first, first + 6), last, last + 1]
    assert cursor.position == 4


def test_a_date_too_far_ahead_is_filed_under_the_newest_that_was_believed():
    entry = entry_of([Record("a", time=50), Record("b", time=10**15)], [NO_TIME, FOREVER])
    assert list(Cursor().take(0, entry).times) == [50, UNDATED + 50]


def test_the_first_format_is_still_read():
    shop = Shop(window="last:1h")
    for number in range(3):
        entry = decode((STORED / f"entry-1-{number}.bin").read_bytes())
        assert entry.events is None or entry.events.arrivals.max() < FIRST_VERSION_END
        shop.partitions[0].append(entry)
    shop.read()
    assert {name: shop.held(name) for name in shop.view.scopes} == {"north": "cdef", "süd": ""}
