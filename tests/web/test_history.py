"""/api/history, in front of real views."""

import pytest

from tests.views.instance import Instance
from tests.views.logs import DAY, HOUR, MONDAY, TODAY, Record, at, counting


def serve(site, *batches, **settings):
    shop = Instance({"main": counting(**{"min_count": 3} | settings)})
    for batch in batches:
        sell(site, shop, batch)
    return shop


def sell(site, shop, batch):
    shop.send(batch)
    shop.read()
    for _, draft in shop.publish():
        site.latest.publish(*draft, shop.drivers["main", 0].view.timeline("all"))


def points(reply):
    return [(row["count"], row["transactions"]) for row in reply["rows"]]


def days(*baskets):
    return [
        [Record(one, time=MONDAY + day * DAY + HOUR) for one in some.split()]
        for day, some in enumerate(baskets)
    ]


def test_a_landmark_has_every_day_also_those_below_the_threshold_and_without_sales(site):
    serve(site, *days("ab ab abc a", "b", "", "ba c"))
    reply = site.ask("history", item=["b", " a", "a"])
    assert points(reply) == [(3, 4), (0, 1), (0, 0), (1, 2)]
    assert [row["support"] for row in reply["rows"]] == [0.75, 0, None, 0.5]
    assert reply["rows"][0]["period"] == "2011-03-07T00:00:00+00:00"
    assert (reply["items"], reply["kept_from"], reply["next_until"]) == (["a", "b"], None, None)
    assert points(site.ask("history", item="a", by="month")) == [(5, 7)]


def test_periods_follow_the_views_clock_through_a_change_of_time(site):
    times = "2011-10-29T22:30", "2011-10-29T23:30", "2011-10-30T23:30", "2011-10-31T00:00"
    serve(site, [Record("a", time=at(one)) for one in times], timezone="Europe/London")
    rows = site.ask("history", item="a")["rows"]
    assert [(row["count"], (row["end"] - row["start"]) // HOUR) for row in rows] == [
        (1, 24),
        (2, 25),
        (1, 24),
    ]
    hours = site.ask("history", item="a", by="hour", since="2011-10-30", until="2011-10-30T02:00")
    assert [row["period"][11:] for row in hours["rows"]] == [
        "00:00:00+01:00",
        "01:00:00+01:00",
        "01:00:00+00:00",
    ]


def test_a_period_that_is_partly_kept_has_no_row(site):
    serve(site, *days(*["a a b"] * 11), window="daily", keep_periods=5)
    by_day = site.ask("history", item="a")
    assert (points(by_day), by_day["kept_from"]) == ([(2, 3)] * 6, MONDAY + 5 * DAY)
    assert points(site.ask("history", item="a", by="week")) == [(8, 12)]
    assert site.ask("history", item="a", by="month")["rows"] == []


def test_a_long_series_comes_in_pages_from_the_newest(site):
    serve(site, [Record("a", time=MONDAY + hour * HOUR) for hour in range(0, 2_400, 2)])
    pages = [site.ask("history", item="a", by="hour")]
    while until := pages[0]["next_until"]:
        pages.insert(0, site.ask("history", item="a", by="hour", until=until))
    assert [len(page["rows"]) for page in pages] == [399, 1_000, 1_000]
    assert [row["count"] for page in pages for row in page["rows"]] == ([1, 0] * 1_200)[:-1]


def test_a_date_far_ahead_does_not_push_the_real_days_out(site):
    serve(site, *days("a a"), [Record("a", time=2 * TODAY)])
    reply = site.ask("history", item="a")
    assert (points(reply), reply["transactions"]) == ([(2, 2)], 3)


def test_it_answers_as_of_the_published_snapshot(site):
    shop = serve(site, [Record("a", str(n), MONDAY) for n in range(50)])
    shop.send([Record(None, "1", MONDAY), Record("a", "new", MONDAY + DAY)])
    shop.read()
    assert points(site.ask("history", item="a")) == [(50, 50)]


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"by": "year"}, "'week' or 'month'"),
        ({"limit": 1_001}, "1000"),
        ({"since": "yesterday"}, "since: 'yesterday' is not a time"),
        ({"until": "1299456000"}, "epoch milliseconds"),
        ({"since": "2011-03-09", "until": "2011-03-08"}, "the earlier one as since"),
        ({"item": []}, "item"),
    ],
)
def test_a_wrong_parameter_is_explained(site, wrong, message):
    serve(site, *days("a"))
    reply = site.get("/api/history", **{"item": "a"} | wrong)
    assert (reply.status_code, message in reply.json()["detail"]) == (400, True), reply.text


def test_an_item_is_known_while_a_kept_window_has_had_it(site):
    sold = "x " * 40, "y " * 40, "z z z", "a a ab"
    serve(site, *days(*sold), window="daily", keep_periods=2)
    published = site.latest.published("all")
    assert [item for item in "abqxyz" if published.has_seen(item)] == list("abyz")
    items = published.items
    assert {items.codes[one]: items.counts[one] for one in items.present()} == {"a": 3, "b": 1}
    assert [items.count_of(item) for item in ("b", "z", "")] == [1, 0, 0]
