import json

import pytest

from itemstream.input.diagnosis import Diagnosis
from itemstream.input.extractor import Extractor
from itemstream.input.files.reading import read_events
from itemstream.input.files.report import logger
from itemstream.input.hints import IdHints
from itemstream.settings.input import InputSettings
from tests.views.logs import DAY, MONDAY, Record, events_of

LINES = [
    {"order": n // 4, "n": n % 4, "id": n, "sku": f"s{n % 7}", "items": [f"s{n % 7}"]}
    for n in range(200)
]
AS_LINES = {"basket_path": "order", "items_path": "sku"}
TIMED = AS_LINES | {"time_path": "at", "quantity_path": "qty"}


def on_day(day, lines=LINES, **changes):
    at = 1772366400 + day * 86400
    return [
        one | {"day": day, "at": at, "sku": f"{one['sku']}/{day}", "qty": 1} | changes
        for one in lines
    ]


DAYS = on_day(0) + on_day(1) + on_day(2)


@pytest.mark.parametrize(
    ("records", "options", "words"),
    [
        (LINES, {"id_path": "order"}, "look like lines"),
        (LINES, {"id_path": "order", "items_path": "sku", "single_as_array": True}, "like lines"),
        (LINES, AS_LINES | {"id_path": "n"}, "unique only within a basket"),
        (LINES, AS_LINES | {"id_path": ["order", "n"]}, None),
        (LINES * 3, AS_LINES | {"id_path": "id"}, None),
        (LINES * 3, {"id_path": "id"}, None),
        ([one | {"items": ["a", one["sku"]]} for one in LINES], {"id_path": "order"}, None),
        (DAYS, TIMED, "add the till and the date"),
        (DAYS[::-1], TIMED | {"id_path": ["order", "n"]}, "add the till and the date"),
        (DAYS, TIMED | {"basket_path": ["day", "order"]}, None),
        (DAYS, TIMED | {"scope_path": "day"}, None),
        (on_day(0) + on_day(1, qty=-1), TIMED, None),
        (on_day(0) + on_day(0, at=1773000000), TIMED | {"id_path": "id"}, None),
        (on_day(0) + on_day(1, LINES[::20]), TIMED, None),
    ],
)
def test_ids_that_seem_misread_get_one_warning(written, caplog, records, options, words):
    settings, values = InputSettings(**options), [json.dumps(one).encode() for one in records]
    extractor, diagnosis = Extractor(settings), Diagnosis(settings)
    for value in values:
        diagnosis.observe([value], [None], extractor.read([value], [None], [0]))
    assert [words in one.message for one in caplog.records] == [True] * bool(words)

    caplog.clear()
    list(read_events(written("l.jsonl", b"\n".join(values), **options), 0))
    said = [one.message for one in caplog.records if one.name == logger.name]
    assert [words in one for one in said if "--id-path" in one] == [True] * bool(words)


def test_ids_that_come_round_with_other_baskets_are_noticed_and_edits_are_not():
    def hint(later):
        hints, first = IdHints(), [Record("abc", str(n), MONDAY) for n in range(40)]
        assert hints.observe(events_of(first)) is None
        return hints.observe(events_of([Record(later, str(n), MONDAY + DAY) for n in range(40)]))

    assert "add the till and the date to --id-path." in hint("axyz")
    assert hint("abcd") is None
