import pytest

from itemstream.settings.window import WindowSettings


@pytest.mark.parametrize(
    ("text", "capacity", "span_ms"),
    [
        ("last:100000", 100_000, None),
        ("Last: 100,000", 100_000, None),
        ("last:24h", None, 86_400_000),
        ("last:1.5H", None, 5_400_000),
        ("last:30 m", None, 1_800_000),
        ("DAILY", None, None),
    ],
)
def test_windows_are_read_as_people_type_them(text, capacity, span_ms):
    settings = WindowSettings(window=text)
    assert (settings.capacity, settings.span_ms) == (capacity, span_ms)


@pytest.mark.parametrize(
    "text",
    [
        "yearly",
        "24h",
        "daily:2",
        "last",
        "last:",
        "last:0",
        "last:0h",
        "last:-1",
        "last:1M",
        "last:1.5",
    ],
)
def test_other_windows_are_refused_by_name(text):
    with pytest.raises(ValueError, match=r"is not a|would hold nothing"):
        WindowSettings(window=text)


def test_a_grace_is_a_duration_or_a_number_of_seconds():
    graces = [WindowSettings(grace=text).grace_ms for text in (0, "90", "0.5", "2h", None)]
    assert graces == [0, 90_000, 500, 7_200_000, 900_000]
    for text in "soon", "-1", "999999d":
        with pytest.raises(ValueError, match=text):
            WindowSettings(grace=text)


def test_two_spellings_of_one_window_mean_the_same():
    meaning = WindowSettings(window="last:24h").meaning()
    assert meaning == WindowSettings(window="last:1d", grace="1440m", max_scopes=1).meaning()
    assert meaning == WindowSettings(**meaning).meaning()
    assert meaning != WindowSettings(window="last:24h", grace="1h").meaning()
    assert WindowSettings(grace="1h").meaning() == WindowSettings().meaning()
