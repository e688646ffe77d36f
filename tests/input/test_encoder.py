"""Many items are numbered by a kernel, and few by a dict. Both give the same."""

from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st

from itemstream.input import encoder
from itemstream.settings.input import InputSettings

texts = st.text(" a1e\u00e9\u0301\u0344", max_size=3)
odd = st.sampled_from([None, 1, True, 1.0, "a\0", "a" * 7, "\u0344" * 4, " " * 7 + "a"])
polls = st.lists(st.lists(texts, max_size=4), min_size=1) | st.lists(st.lists(texts | odd))


def encoded(polls, many_items):
    one = encoder.Encoder(InputSettings(max_item_length=6, max_basket_items=4))
    with patch.object(encoder, "_MANY_ITEMS", many_items):
        return [
            (batch.transactions(), {row: str(why) for row, why in refusals.items()})
            for batch, refusals in map(one.encode, polls)
        ]


@settings(deadline=None, derandomize=True)
@given(st.lists(polls, max_size=4))
def test_the_kernel_numbers_items_as_the_dict_does(polls):
    assert encoded(polls, 1) == encoded(polls, 10**9)


def test_text_that_the_kernel_remembers_is_bounded(monkeypatch):
    monkeypatch.setattr(encoder, "_MAX_SPELLINGS", 1500)
    one = encoder.Encoder(InputSettings())
    for poll in range(5):
        one.encode([[f"{poll}-{item}"] for item in range(1000)])

    assert len(one._spellings.numbering) <= 2501
