"""What a store keeps, what that costs, and what is left of a basket that it deletes."""

import gc
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from itemstream.log.entry import ARRIVAL_BITS, FOREVER, NO_TIME, Erasure, Expiry, LogEntry
from itemstream.mining.history import segments
from itemstream.mining.history.files import SegmentFile
from itemstream.store import table
from itemstream.store.names import hashes_of, id_hashes
from itemstream.store.store import Store
from itemstream.tools.verify.audit import Audit
from tests.views.instance import Instance, Shop, stored
from tests.views.logs import DAY, HOUR, MONDAY, Record, counting, events_of, line

WINDOWS = ["landmark", "last:40", "last:24h", "daily"]


def alive(kind):
    gc.collect()
    return [one for one in gc.get_objects() if type(one) is kind]


@pytest.fixture
def tables():
    """Gives every table that was made in this test and is still in use."""
    others = alive(table.Table)
    return lambda: [one for one in alive(table.Table) if one not in others]


def texts_kept(shop):
    [events] = shop.partitions[0].records()
    columns = events.baskets.names, events.ids, events.basket_ids, events.customers
    return {text for column in columns for text in column or ()}


def peak_bytes(work, size):
    tracemalloc.start()
    try:
        work(size)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("window", ["landmark", "last:5"])
@pytest.mark.parametrize("by_line", [False, True], ids=["by order", "line by line"])
def test_a_vast_order_and_its_cancellation_take_memory_in_step_with_its_lines(window, by_line):
    def order_and_cancel(count):
        shop = Shop(window=window, min_count=2)
        lines = [line("vast", f"item {n}", id=str(n)) for n in range(count)]
        shop.send(lines)
        assert shop.running().manifest.transactions == 1
        deletes = [one._replace(items=None) for one in lines]
        shop.send(deletes if by_line else [line("vast", None, id="")])
        assert shop.running().manifest.transactions == 0

    order_and_cancel(10)  # Kernels load.
    small, large = peak_bytes(order_and_cancel, 900), peak_bytes(order_and_cancel, 9000)
    # Lists and hash tables grow in leaps. Memory for each pair of lines would be 100 times as much.
    assert large < min(20 * small, 9000 * 4000)


def test_a_further_view_makes_no_second_copy_of_the_lines(tables):
    def rows_kept(views):
        shop = Instance(views)
        shop.send([line(str(n // 50), "abcde"[n % 5], id=str(n)) for n in range(5000)])
        shop.read()
        shop.publish()
        return sum(map(len, tables()))

    others = {name: counting(window=name, exclude=["a"]) for name in WINDOWS}
    one, five = rows_kept({"main": counting()}), rows_kept({"main": counting(), **others})
    assert five - one == 4 * 100  # Each has a number for each basket.


def test_a_state_folder_that_cannot_be_written_changes_no_result(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(table, "MOST_IN_MEMORY", 500)
    monkeypatch.setattr(segments, "SEGMENT_WEIGHT", 16)
    (tmp_path / "file").touch()
    folders = tmp_path / "state", tmp_path / "file" / "state"
    good, bad = (Shop(options={"directory": folder}) for folder in folders)
    for shop in good, bad:
        assert "stay in memory" not in caplog.text
        for batch in range(9):
            shop.send(
                [line(str(n % 31), "abc"[n * batch % 3], id=str(n + batch)) for n in range(50)]
            )
    assert "stay in memory" in caplog.text
    assert (bad.held(), stored(bad.stores[0])) == (good.held(), stored(good.stores[0]))


@pytest.mark.parametrize("window", WINDOWS)
@pytest.mark.parametrize("kind", ["baskets", "baskets with ids", "lines", "lines with ids"])
def test_after_an_erasure_no_file_table_or_segment_holds_the_basket(
    window, kind, tmp_path, monkeypatch, tables
):
    def sale(name, item, customer, time):
        basket, own = name if "lines" in kind else None, name if "ids" in kind else None
        return Record([item], own, time, customer=customer, basket=basket)

    def traces():
        files = [one for one in alive(SegmentFile) if one._path.parent == tmp_path]
        assert {one._path for one in files} == set(tmp_path.iterdir())
        # Each of the other baskets has the one item that every miner met first.
        in_files = sum(int((one.read().items > 0).sum()) for one in files)
        hashes = {*hashes_of(["Zoë"]), *id_hashes(["hers"])[0]}
        in_tables = sum(len(hashes.intersection(one.rows.ravel())) for one in tables())
        in_segments = len(texts_kept(shop) & {"secret", "Zoë", "hers"})
        now = shop.stores[0].table().now()
        in_baskets = [shop.stores[0].items.names[one] for one in now.items].count("secret")
        return in_files, in_tables, in_segments, in_baskets

    monkeypatch.setattr(segments, "SEGMENT_WEIGHT", 4)
    shop = Shop(options={"directory": tmp_path}, window=window)
    for day in range(2):
        time = MONDAY + day * DAY + HOUR
        sales = [sale(f"{day}.{n}", "tea", "Al", time) for n in range(40)]
        sales[20:20] = [sale("hers", "secret", "Zoë", time)] * (not day)
        shop.send(sales)
    shop.checkpoint()
    assert all(traces())
    shop.delete(Erasure(shop.now, ["Zoë"], [], "", []))
    shop.checkpoint()
    assert traces() == (0, 0, 0, 0)
    assert len(stored(shop.stores[0])) == 80


def test_a_tombstones_id_is_kept_only_as_a_hash_and_still_does_its_work():
    shop = Shop()
    shop.send([Record(None, "order 7", scope=None, sent=MONDAY + DAY), Record("a", "8")])
    shop.restart()
    assert texts_kept(shop) & {"order 7", "8"} == {"8"}
    shop.send([Record("b", "order 7", sent=MONDAY)])
    assert shop.held() == "a"


def test_a_record_that_is_sent_after_an_erasure_counts_again():
    shop = Shop()
    shop.send([Record("a", "7"), Record("b", "8")])
    shop.delete(Erasure(shop.now, [], ["7"], "", []))
    assert shop.held() == "b"
    shop.send([Record("a", "7")])
    assert shop.held() == "ab"


@pytest.mark.parametrize("has_ids", [False, True])
def test_three_years_of_lines_leave_the_tables_flat(has_ids, tables):
    shop, sizes = Shop(options={"is_retained": True}, window="weekly", min_count=50), []
    for week in range(3 * 52):
        time, lines = MONDAY + week * 7 * DAY, []
        for n in range(60):  # Items and pop-up shops come and go too.
            own = {"id": f"{week}.{n}" if has_ids else None, "scope": f"shop {week // 13}"}
            lines.append(line(f"{week}.{n // 3}", f"item {week + n % 7}", time=time, **own))
        lines.append(lines[0]._replace(items=None, id="" if has_ids else None))
        if has_ids:
            lines += [lines[5]._replace(quantity=2), lines[9]._replace(items=None, scope=None)]
        shop.send(lines)
        if week % 4 == 3:
            shop.delete(Expiry(shop.now, time - 56 * DAY, time - 56 * DAY))
            shop.checkpoint()
        if week % 52 == 51:
            store, kept = shop.stores[0], sum(map(len, shop.partitions[0].records()))
            rows = sum(len(one) for one in tables() if one.rows.shape[1] > 1)
            sizes.append((rows, kept, len(store.scopes), len(shop.view.sizes)))
            assert len(store.items.names) < 40
    assert sizes[0] == sizes[1] == sizes[2]


def test_an_id_is_kept_until_its_last_record_is_old_enough():
    shop = Shop(window="last:1")
    shop.send([Record(item, item, MONDAY) for item in "abcd"])
    later = shop.now + 1 << ARRIVAL_BITS
    shop.send([Record("a", "a", MONDAY)])
    shop.checkpoint()
    assert shop.stores[0].share_deleted_by(shop.unneeded(ids_kept_from=0)) == 0
    shop.delete(shop.unneeded(ids_kept_from=later))
    shop.restart()
    assert [items for _, items in stored(shop.stores[0])] == [["a"], ["c"], ["d"]]
    assert shop.send([Record("a", "a", MONDAY)]).added == 0
    assert shop.send([Record("b", "b", MONDAY)]).added == 1  # It was forgotten, so it is news.
    shop.delete(Expiry(shop.now, NO_TIME, FOREVER, 2, FOREVER))
    assert [items for _, items in stored(shop.stores[0])] == [["d"], ["b"]]


@pytest.mark.parametrize("ids", [[None] * 3, "123"], ids=["without ids", "with ids"])
def test_what_has_expired_does_not_come_back_with_a_longer_retention(ids):
    shop = Shop(options={"is_retained": True})
    shop.send([Record("a", ids[0], MONDAY), Record("b", ids[1], MONDAY + DAY)])
    shop.delete(Expiry(shop.now, MONDAY + HOUR))
    assert (shop.held(), shop.running().manifest.counts_from) == ("b", MONDAY + 1)
    assert shop.send([Record("c", ids[2], MONDAY + 5)]).late == 1
    shop.delete(Expiry(shop.now))
    shop.restart()
    assert shop.held() == "b"


def test_a_snapshot_says_at_once_that_a_basket_has_come_too_old_to_count():
    shop = Shop(options={"is_retained": True})
    shop.delete(Expiry(shop.now, MONDAY + HOUR))
    shop.sell(MONDAY + DAY, "a")
    assert shop.running().manifest.counts_from is None
    shop.sell(MONDAY, "b")
    assert (shop.held(), shop.running().manifest.counts_from) == ("a", MONDAY + 1)


@pytest.mark.parametrize("has_lines", [False, True], ids=["orders", "lines"])
def test_an_erasure_that_waits_for_intake_also_takes_records_that_name_no_customer(has_lines):
    def sale(item, customer):
        events = replace(
            events_of([Record(item, item if has_lines else "7")]), customers=[customer]
        )
        lines = {"basket_ids": ["7"], "quantities": np.ones(1, np.int64)} if has_lines else {}
        return LogEntry(replace(events, **lines))

    erasure = Erasure(1, ["Zoë"], [], "", [[0, 9]])
    steps = [
        (sale("a", "Zoë"), 1),
        (LogEntry(deletion=erasure), 0),
        (sale("b", ""), 1),
        (LogEntry(deletion=erasure._replace(unread=[])), 0),
        (sale("c", ""), 1),
        (LogEntry(deletion=erasure._replace(at=2, unread=[])), 1),
    ]
    store, audit = Store(), Audit(counting(), has_time_path=True)
    for offset, (entry, baskets) in enumerate(steps):
        list(store.apply([(offset, entry)]))
        audit.take(offset, entry)
        assert store.table().standing().sum() == len(audit.baskets("all")) == baskets


def test_periods_that_have_expired_are_no_longer_followed():
    shop = Shop(options={"is_retained": True}, window="daily")
    for day in range(20):
        shop.delete(Expiry(shop.now, MONDAY + (day - 3) * DAY))
        shop.send([Record("a", time=MONDAY + day * DAY + HOUR)] * 3)
    assert len(shop.view.scopes["all"].tallies) == 4
