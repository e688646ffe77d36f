"""The names that records give, through checkpoints and deletions, and in reports."""

import random
from dataclasses import replace

import pytest

from itemstream.input.catalog.products import NO_CATALOG, Catalog
from itemstream.log.entry import LogEntry
from itemstream.output.driver import Round, ViewDriver
from itemstream.store.store import Store
from itemstream.views.view import View
from tests.views.instance import Shop
from tests.views.logs import Record, counting, events_of, feed


def entry(items, scope="all", **labels):
    return LogEntry(replace(events_of([Record(items, scope=scope)]), labels=labels or None))


def live(catalog=NO_CATALOG, **settings):
    driver = ViewDriver(View(counting(**settings), [Store()]), catalog=catalog)
    driver.go_live()
    return driver


def apply(driver, entries):
    return feed(driver.view.selector.stores[0], entries, driver)[-1]


def published(driver):
    drafts = [one for name in driver.unpublished() for one in driver.drafts(name, Round(0))]
    return {
        one.report.manifest.scope: {row.label for row in one.report.itemsets if row.size == 1}
        for one in drafts
    }


def test_a_new_name_keeps_the_count_and_republishes_only_the_scopes_that_show_it():
    driver = live(fold_case=True)
    apply(driver, [(0, entry("A", "north", A="Tea")), (1, entry("b", "south"))])
    assert published(driver) == {"north": {"Tea"}, "south": {"b"}}
    applied = apply(driver, [(2, entry("a", "east", a="Chai"))])
    assert applied.changed.keys() == {"north", "east"}
    assert published(driver) == {"north": {"Chai"}, "east": {"Chai"}}
    apply(driver, [(3, entry("a", "east", a="Chai"))])
    assert published(driver).keys() == {"east"}


def test_the_catalogs_name_wins_and_the_records_fill_its_gaps():
    driver = live(Catalog(names={False: {"a": "Tea"}}))
    apply(driver, [(0, entry("ab", a="TEA 80S", b="Jam"))])
    assert published(driver) == {"all": {"Tea", "Jam"}}
    apply(driver, [(1, entry("a", "east", a="TEA 160S"))])
    assert published(driver) == {"east": {"Tea"}}
    assert driver.rename(Catalog(names={False: {"b": "Jelly"}})) == {"all", "east"}
    assert published(driver) == {"all": {"TEA 160S", "Jelly"}, "east": {"TEA 160S"}}


def test_a_set_that_has_dropped_out_is_renamed_too():
    driver = live(window="last:1")
    apply(driver, [(0, entry("a", a="Tea")), (1, entry("b"))])
    assert published(driver) == {"all": {"b"}}
    assert driver.rename(Catalog(names={False: {"a": "Chai"}})) == {"all"}
    [draft] = driver.drafts("all", Round(0))
    assert [row.label for row in draft.report.dropped] == ["Chai"]


@pytest.mark.parametrize("seed", range(8))
def test_every_item_in_a_kept_window_has_its_newest_name_after_any_restart(seed):
    chance, shop = random.Random(seed), Shop(window="last:6", min_count=5)
    newest, baskets = {}, {}
    for offset in range(100):
        scope = "kiosk" if offset in (3, 9) else "store"
        items = chance.sample("uvwxyz" if scope == "kiosk" else "abcdefghijkl", 2)
        named = [item for item in items if scope == "kiosk" or chance.random() < 0.15]
        labels = {item: f"{item}{offset}" for item in named}
        newest |= labels
        baskets.setdefault(scope, []).append(items)
        shop.partitions[0].append(entry(items, scope, **labels))
        shop.read()
        if offset % 5 == 0:
            shop.checkpoint()
            shop.delete(shop.unneeded())
            shop.restart()
            held = {item for some in baskets.values() for basket in some[-12:] for item in basket}
            newest = {item: name for item, name in newest.items() if item in held}
        assert shop.view.labels.items() >= newest.items()
    assert len(shop.stores[0].table()) < 20


def test_items_that_were_deleted_lose_their_names():
    shop = Shop(window="last:2")
    for number in range(40):
        shop.partitions[0].append(entry(["a", f"i{number}"], a="Tea", **{f"i{number}": "x"}))
    shop.read()
    shop.checkpoint()
    shop.delete(shop.unneeded())
    assert shop.stores[0].labels.keys() == {"a", "i36", "i37", "i38", "i39"}
    assert shop.view.labels == shop.stores[0].labels
