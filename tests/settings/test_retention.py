"""The durations of --retain and --erase-within."""

from datetime import datetime

import pytest

from itemstream.settings.retention import RetentionSettings


def at(text):
    return round(datetime.fromisoformat(text + "Z").timestamp() * 1000)


@pytest.mark.parametrize(
    ("retain", "now", "earliest"),
    [
        ("36h", "2026-03-31T12:00", "2026-03-30T00:00"),
        (" 90 D", "2026-03-31T12:00", "2025-12-31T12:00"),
        ("2w", "2026-03-31T12:00", "2026-03-17T12:00"),
        ("13mo", "2026-01-15T12:00", "2024-12-15T12:00"),
        ("13MO", "2026-01-15T12:00", "2024-12-15T12:00"),
        ("1mo", "2026-03-31T12:00", "2026-02-28T23:59:59.999"),
        ("1mo", "2026-04-01T00:00", "2026-03-01T00:00"),
    ],
)
def test_retain_goes_by_the_clock_and_by_calendar_months(retain, now, earliest):
    assert RetentionSettings(retain=retain).retained_from(at(now)) == at(earliest)


def test_the_earliest_time_never_goes_back():
    settings, first = RetentionSettings(retain="1mo"), at("2026-01-01T00:00")
    times = [settings.retained_from(first + hours * 3_600_000) for hours in range(0, 9000, 5)]
    assert times == sorted(times)
    assert RetentionSettings().retained_from(first) is None


@pytest.mark.parametrize("text", ["13m", "13M", "30s", "0d", "-1d", "1.5d", "90", "1y", "9999999d"])
def test_a_doubtful_retain_is_refused(text):
    with pytest.raises(ValueError, match=r"is not a duration|longer than the limit"):
        RetentionSettings(retain=text)


def test_erase_within_takes_minutes_but_no_capital_that_may_mean_months():
    assert RetentionSettings(erase_within="8m").step_seconds == 60
    with pytest.raises(ValueError, match="is not a duration"):
        RetentionSettings(erase_within="1M")
