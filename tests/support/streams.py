"""Small random streams, and the check of a snapshot against the oracle."""

from tests.support import oracle


def drifting_baskets(rng, length, items=8):
    """Baskets built from a few patterns, which are replaced as the stream goes on."""
    names = [chr(ord("a") + number) for number in range(items)]
    noise, drift = rng.choice([0.02, 0.15, 0.4]), rng.choice([0, 0.05, 0.3])
    patterns = [rng.sample(names, rng.randint(0, min(items, 6))) for _ in range(3)]
    baskets = []
    for _ in range(length):
        if rng.random() < drift:
            patterns[rng.randrange(3)] = rng.sample(names, rng.randint(0, min(items, 6)))
        extra = [name for name in names if rng.random() < noise]
        baskets.append([name for name in rng.choice(patterns) if rng.random() > noise] + extra)
    return baskets


def assert_exact(snapshot, baskets, min_count, max_itemsets=250_000, max_size=None, top_k=None):
    """The snapshot is exact for what it states, and is limited no more than its budget forces."""
    assert (snapshot.transactions, snapshot.min_count) == (len(baskets), min_count)
    frequent = oracle.frequent(baskets, min_count, max_size)
    most = max_itemsets
    if top_k:
        most = min(most, sum(len(each) == 1 for each in frequent) + max(10 * top_k, 100))
    assert snapshot.complete == (len(frequent) <= most)
    size = snapshot.complete_to_size
    if snapshot.complete:
        assert size is None
        assert snapshot.frequent == frequent
    else:
        assert snapshot.frequent == {each: n for each, n in frequent.items() if len(each) <= size}
        longer = sum(len(each) <= size + 1 for each in frequent)
        assert len(snapshot.frequent) <= most < longer

    threshold = snapshot.maximal_min_count
    raised = {each: count for each, count in frequent.items() if count >= threshold}
    assert snapshot.closed == oracle.closed(raised)
    assert snapshot.maximal == oracle.maximal(raised)
    assert len(snapshot.closed) <= max_itemsets
    closed, maximal = oracle.closed(frequent), oracle.maximal(frequent)
    if threshold > min_count and max_size is None:
        assert sum(count >= threshold - 1 for count in closed.values()) > max_itemsets

    rows = {frozenset(row.items): row for row in snapshot.itemsets}
    assert len(rows) == len(snapshot.itemsets)
    assert {each: row.count for each, row in rows.items()} == snapshot.frequent | snapshot.closed
    unknown = [None] if threshold > min_count else []
    for each, row in rows.items():
        assert row.is_closed in [each in closed, *unknown]
        assert row.is_maximal in [each in maximal, *unknown]
