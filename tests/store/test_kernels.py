"""Each of the store's kernels against a plain twin."""

import random
from collections import defaultdict

import numpy as np
import pytest

from itemstream.input.events import NO_VERSION
from itemstream.log.entry import FOREVER
from itemstream.mining.rows import Rows, offsets_of
from itemstream.store import baskets, groups, table
from itemstream.store.baskets import BasketTable, NewBaskets
from itemstream.store.groups import ARRIVAL, NONE, TIME, Groups
from itemstream.store.ids import BASKET, CONTENT, RETRACTS, SOURCE, STAMP, VERSION, decide
from itemstream.store.names import ANY_SCOPE
from tests.views.logs import HOUR

NEWS_FROM = 2


@pytest.fixture(params=range(6))
def rng(request, monkeypatch):
    monkeypatch.setattr(table, "MOST_IN_MEMORY", 2_000)
    monkeypatch.setattr(table, "_CHUNK_ROWS", 7)
    monkeypatch.setattr(groups, "_CHUNK_KEYS", 5)
    monkeypatch.setattr(baskets, "BLOCK_ROWS", 4)
    monkeypatch.setattr(baskets, "CHUNK_ROWS", 12)
    return random.Random(request.param)


def longs(values):
    return np.array(list(values), np.int64)


def test_groups_agree_with_a_dictionary_of_lists(rng, tmp_path):
    found, twin, arrival = Groups(TIME, tmp_path), defaultdict(list), 0
    for _ in range(25):
        # So few values collide in the table, and differ in only one of the three columns.
        keys = [tuple(rng.randint(-4, 4) << 3 for _ in range(3)) for _ in range(rng.randint(1, 60))]
        hashes, scopes = longs(keys)[:, :2], longs(keys)[:, 2]
        assert list(found.find(hashes, scopes) != NONE) == [key in twin for key in keys]
        members = np.zeros((len(keys), TIME), np.int64)
        for row, key in enumerate(keys):
            members[row, ARRIVAL] = arrival = arrival + 1
            twin[key].append(arrival)
        found.add(hashes, scopes, members)
        if rng.random() < 0.3:
            found.keep(found.members.rows[:, ARRIVAL] % (every := rng.randint(2, 5)) > 0)
            left = {key: [one for one in own if one % every] for key, own in twin.items()}
            twin = defaultdict(list, {key: own for key, own in left.items() if own})
        offsets, rows = found.members_of(found.find(longs(twin)[:, :2], longs(twin)[:, 2]))
        chains = np.split(found.members.rows[rows, ARRIVAL], offsets[1:-1])
        assert (list(map(list, chains)), len(found.keys)) == (list(twin.values()), len(twin))
    assert not list(tmp_path.iterdir())  # The files have no names, so no crash leaves one behind.


def plain_decision(records, has_time_path):
    """Give an id's time, since when it stands and its retractions, from each prefix afresh."""
    stamps, ranked, since, content, retractions = {}, [], NONE, None, 0
    for row, record in enumerate(records):
        stamp, before = record[STAMP], stamps.get(record[SOURCE], 0)
        stamp = stamps[record[SOURCE]] = before if 0 < before - stamp <= 2 * HOUR else stamp
        ranked.append((record[VERSION], (stamp, record[SOURCE], row), record))
        deletes = [one for one in ranked if one[2][RETRACTS] and one[0] == NO_VERSION]
        others = [one for one in ranked if one not in deletes]
        version, first_sent, winner = max(others, default=(NO_VERSION, (), None))
        if version != NO_VERSION:
            first_sent = min(one[1] for one in others if one[0] == version)
        if not winner or winner[RETRACTS] or any(one[1] > first_sent for one in deletes):
            retractions += since != NONE and record[ARRIVAL] >= NEWS_FROM
            since, content = NONE, None
        elif winner[CONTENT] != content:
            since, content = record[ARRIVAL], winner[CONTENT]
    sales = [one for one in records if not one[RETRACTS]]
    if has_time_path and since != NONE:
        sales = [one for one in sales if one[CONTENT] == content]
    return [min((one[TIME] for one in sales), default=records[0][TIME]), since, retractions]


@pytest.mark.parametrize("has_time_path", [False, True])
def test_deciding_equals_its_plain_twin(rng, has_time_path):
    histories = []
    for _ in range(400):
        versions = rng.choice([[NO_VERSION], [NO_VERSION, 0, 1, 2]])
        histories.append(records := [[0] * (BASKET + 1) for _ in range(rng.randint(1, 7))])
        for arrival, record in enumerate(records):
            record[ARRIVAL], record[TIME] = arrival, rng.randrange(50)
            record[VERSION], record[RETRACTS] = rng.choice(versions), int(rng.random() < 0.25)
            record[STAMP] = 2 * rng.randrange(6) * HOUR // 2 + record[RETRACTS]
            record[SOURCE], record[CONTENT] = rng.randrange(2), rng.randrange(3)
    every = longs(record for records in histories for record in records)
    found = decide(offsets_of(longs(map(len, histories))), every, has_time_path, NEWS_FROM)
    assert found[:, 1:].tolist() == [plain_decision(one, has_time_path) for one in histories]


def test_a_table_of_baskets_and_its_past_agree_with_lists(rng, tmp_path):
    found, twin, moments, arrival = BasketTable(0, tmp_path), [], [], 0
    for step in range(25):
        bought = [rng.choices(range(5), k=rng.randrange(5)) for _ in range(rng.randrange(9))]
        new = [
            (arrival := arrival + 1, step + rng.randrange(6), rng.randint(1, 2), items)
            for items in bought
        ]
        arrivals, times, scopes = (longs(one[column] for one in new) for column in range(3))
        items = np.array([item for one in new for item in one[3]], np.int32)
        rows = Rows(offsets_of(longs(len(one[3]) for one in new)), items)
        gone = [row for row in range(len(twin)) if rng.random() < 0.1]
        found.change(longs(gone), NewBaskets(rows, arrivals, times, scopes, arrivals))
        twin = [None if row in gone else one for row, one in enumerate(twin)] + new
        if rng.random() < 0.2:
            assert list(found.compact()) == list(map(bool, twin))
            twin = list(filter(None, twin))
        if dates := [one[1] for one in twin if one]:
            assert found.extent() == (min(dates), max(dates))
        moments.append((found.now(), twin))
    for now, then in moments:
        scope, start, since = rng.choice([ANY_SCOPE, 1]), rng.randrange(20), rng.randrange(9)
        end = rng.choice([FOREVER, start + 5])
        now = now._replace(from_order=since << baskets.PARTITION_BITS)
        rows = longs(row for some in now.select(scope, start, end) for row in some)
        assert list(rows) == [
            row
            for row, one in enumerate(then)
            if one and one[0] >= since and start <= one[1] < end and scope in (ANY_SCOPE, one[2])
        ]
        bought = [then[row][3] for row in rows]
        assert list(map(list, now.items_of(rows).named(range(5)))) == bought
        places = np.array([0, -1, 1, 0, -1], np.int32)  # Two spellings of one item, and another.
        holding = [2 in one and (0 in one or 3 in one) for one in bought]
        assert list(now.holding(rows, places, 2)) == holding
