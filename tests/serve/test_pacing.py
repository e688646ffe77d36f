"""When intake writes watermarks."""

import pytest

from itemstream.serve.intake.pacing import INTERVAL_MS, WatermarkPacing
from tests.views.logs import DAY, HOUR, MINUTE, MONDAY, Pipeline, Record


def quiet_days(pipeline, days):
    """Send one record and then nothing. Give the times at which watermarks were written."""
    pacing, written = WatermarkPacing([pipeline.view.window], pipeline.now), []
    pacing.note_activity(pipeline.now)
    pipeline.send([Record("a", time=pipeline.now)], mark=False)
    for now in range(pipeline.now, pipeline.now + days * DAY, INTERVAL_MS):
        if pacing.is_time_to_look(now) and pacing.are_needed(now):
            pipeline.now = now - INTERVAL_MS
            pipeline.send()
            pacing.note_written(pipeline.log[-1][1].watermarks, now)
            written.append(now)
    return written


@pytest.mark.parametrize("window", ["landmark", "last:5"])
def test_without_a_timed_view_they_end_soon_after_the_input(window):
    written = quiet_days(Pipeline(now=MONDAY, window=window), 1)
    assert 0 < written[-1] - MONDAY < MINUTE
    assert not WatermarkPacing([Pipeline(window=window).view.window], 0).are_needed(0)


def test_a_quiet_day_closes_on_time_with_few_of_them():
    pipeline = Pipeline(now=MONDAY + HOUR, window="daily")
    written = quiet_days(pipeline, 4)
    assert pipeline.finals == {("all", MONDAY): "a"}
    closing = [time for time in written if 0 <= time - (MONDAY + DAY + 15 * MINUTE) < MINUTE]
    assert len(closing) >= 3
    assert len(written) < 50
    assert written[-1] < MONDAY + 3 * DAY
