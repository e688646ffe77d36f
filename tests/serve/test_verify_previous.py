"""The second reading agrees with honest snapshots, the window before too, and with no other."""

import random

import pytest

from itemstream.log.entry import Erasure, Expiry
from itemstream.tools.verify.audit import Audit
from itemstream.tools.verify.snapshots import differences
from tests.views.instance import Instance, Shop
from tests.views.logs import DAY, HOUR, MONDAY, Record, counting


def audit_of(instance, view="main", **options):
    audit = Audit(instance.views[view], **options)
    for partition in instance.partitions:
        own, state = audit.partitions[partition.number], partition.state
        own.cursor, own.counted_from = state.cursor.model_copy(), state.counted_from
        for events in partition.records():
            own.add(events)
        for pair in partition.log:
            own.take(*pair)
    return audit


@pytest.mark.parametrize("window", ["daily", "last:24h", "last:4"])
def test_a_wrong_previous_count_or_total_is_found(window):
    shop = Shop(window=window, min_count=2)
    for day, baskets in enumerate(["ab ab ab ab", "ab x x a", "ab ab a b"]):
        shop.sell(MONDAY + day * DAY + 12 * HOUR, baskets)
    audit, report = audit_of(shop), shop.running()
    rows, dropped = [*report.itemsets], [*report.dropped]

    def found(manifest=report.manifest, rows=rows, dropped=dropped):
        now, before = audit.windows(manifest)
        return "\n".join(differences(manifest, rows, [*report.rules], now, dropped, before))

    def raised(rows):
        return [row.model_copy(update={"previous_count": row.previous_count + 1}) for row in rows]

    assert found() == ""
    assert "['a', 'b'] has the previous_count 2, not 1" in found(rows=raised(rows))
    assert "['x'] has the previous_count 3, not 2" in found(dropped=raised(dropped))
    more = report.manifest.model_copy(update={"previous_transactions": 5})
    assert "has 5 previous_transactions, and the log has 4" in found(more)


def random_record(rng, now, *, has_ids, has_lines):
    record = Record(
        rng.sample("abcA", 1 if has_lines else 2),
        str(rng.randrange(12)) if has_ids else None,
        now - rng.randrange(6) * 8 * HOUR,
        rng.choice(["north", "south", "pier"]),
        rng.randrange(2),
        MONDAY + rng.randrange(5) * HOUR // 2,
        rng.randrange(3) if has_ids and now % 2 else -1,
        rng.choice(["", "ann", "bob", "cy"]),
        basket=str(rng.randrange(6)) if has_lines else None,
        quantity=rng.choice([1, 1, 2, -1]),
    )
    roll = rng.random()
    if has_lines and roll < 0.02:
        return record._replace(items=None, id=record.id and "")
    if has_ids and roll < 0.1:
        spares = rng.choice(["", "north"])
        bare = {"version": -1, "customer": "", "basket": record.basket and ""}
        return record._replace(items=None, scope=None, spares=spares, **bare)
    if has_ids and roll < 0.2:
        return record._replace(items=None, version=rng.choice([-1, record.version]))
    return record


@pytest.mark.parametrize("has_ids", [False, True])
@pytest.mark.parametrize("has_lines", [False, True])
def test_it_agrees_with_the_service_through_deletions_and_checkpoints(has_ids, has_lines):
    views = {
        "main": counting(),
        "days": counting(window="daily", exclude=["c"]),
        "span": counting(window="last:24h", fold_case=True),
        "chain": counting(window="last:5", by_scope=False),
    }
    for seed in range(8):
        rng, dating = random.Random(seed), {"has_time_path": seed % 4 < 3}
        instance = Instance(views, (0, 1), 2, **dating)
        for step in range(15):
            now, roll = MONDAY + step * 6 * HOUR + seed % 2, rng.random()
            kinds = {"has_ids": has_ids, "has_lines": has_lines}
            instance.send([random_record(rng, now, **kinds) for _ in range(8)])
            old = now - rng.randrange(3, 9) * 8 * HOUR
            if roll < 0.15:
                instance.delete(Erasure(now, ["ann"], [str(rng.randrange(12))], "", []))
            elif roll < 0.3:
                instance.delete(Expiry(now, old, rng.choice([-1, old])))
            elif roll < 0.4:
                instance.delete(Expiry(now, -1, old, 0 if has_lines else 2))
            instance.read()
            instance.checkpoint() if rng.random() < 0.3 else instance.publish()
            for view, reports in instance.reports.items():
                audit = audit_of(instance, view, **dating)
                for one in (one for one in reports.values() if not one.manifest.final):
                    held, before = audit.windows(one.manifest)
                    rows = [*one.itemsets], [*one.rules]
                    found = differences(one.manifest, *rows, held, [*one.dropped], before)
                    assert found == [], (seed, step, view, one.manifest.scope)
