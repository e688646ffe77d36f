import pytest

from itemstream.errors import ItemstreamError
from itemstream.output.batch import mine_all
from tests.views.logs import DAY, HOUR, MONDAY, TODAY, Record, counting, events_of


def mined(records, **window):
    parts = [events_of([record]) for record in records]
    manifests = (draft.report.manifest for draft in mine_all(parts, counting(**window), TODAY))
    return [(one.scope, one.window_start, one.transactions) for one in manifests]


@pytest.mark.parametrize("window", ["landmark", "daily", "last:5", "last:1h"])
def test_no_input_gives_one_empty_result(window):
    assert mined([], window=window) == [("all", None, 0)]


def test_days_come_in_order_whatever_the_order_of_the_input():
    days = [("y", 9)] * 4 + [("x", 1), ("y", 0), ("x", 0), ("y", 0)]
    records = [Record("a", time=MONDAY + day * DAY, scope=scope) for scope, day in days]
    assert mined(records, window="daily") == [
        ("x", MONDAY, 1),
        ("x", MONDAY + DAY, 1),
        ("y", MONDAY, 2),
        ("y", MONDAY + 9 * DAY, 4),
    ]


def test_a_span_ends_at_the_newest_record_that_is_not_in_the_future(caplog):
    times = [MONDAY + DAY, TODAY + 9 * DAY, MONDAY, MONDAY + HOUR]
    assert mined([Record("a", time=time) for time in times], window="last:24h") == [
        ("all", None, 2)
    ]
    assert "set aside: 1" in caplog.text


def test_too_many_scopes_are_refused():
    with pytest.raises(ItemstreamError, match="raise --max-scopes"):
        mined([Record("a", scope=scope) for scope in "xyz"], max_scopes=2)
