"""Whether an instance is keeping up, from samples of its progress."""

import time
from bisect import bisect_right

from itemstream.monitoring.health import Health
from itemstream.output.latest import LatestReports, ProgressSample
from itemstream.web.replies import Status

RATE_SECONDS = 10.0
SILENCE_SECONDS = 30.0


def status_of(latest: LatestReports, health: Health, view: str) -> Status:
    samples, manifests = latest.samples(), latest.manifests(view)
    spans = _spans(samples)
    rates = [
        _mined(span) / (span[-1].at - span[0].at) for span in spans if span[-1].at > span[0].at
    ]
    silence = latest.clock() - samples[-1].at if samples else 0
    if not (working := health.working()):
        stale = f"The service is held up: {working.reason}."
    elif silence > SILENCE_SECONDS:
        stale = f"Mining has been held up for {silence:.0f} s."
    elif spans and _is_behind(spans[-1]):
        stale = f"The service is behind: {samples[-1].lag:,} records are waiting."
    elif samples and (overdue := samples[-1].overdue_seconds):
        stale = f"Some records have waited {overdue:.0f} s for a snapshot."
    else:
        stale = None
    return Status(
        now=time.time_ns() // 1_000_000,
        stale=stale,
        transactions_total=samples[-1].transactions_total if samples else 0,
        per_second=rates[-1] if rates and silence <= SILENCE_SECONDS else None,
        recent_per_second=[round(rate, 2) for rate in rates],
        lag=samples[-1].lag if samples else None,
        views=list(latest.folds_case),
        scopes=len(manifests),
        local_scopes=sum(latest.published(scope, view) is not None for scope in manifests),
    )


def _spans(samples: list[ProgressSample]) -> list[list[ProgressSample]]:
    """Give, for each sample, the samples of the seconds that lead up to it."""
    times = [sample.at for sample in samples]
    starts = (max(0, bisect_right(times, at - RATE_SECONDS) - 1) for at in times)
    return [samples[start : end + 1] for end, start in enumerate(starts)]


def _mined(span: list[ProgressSample]) -> int:
    return max(0, span[-1].transactions_total - span[0].transactions_total)


def _is_behind(span: list[ProgressSample]) -> bool:
    """Some lag is always in flight. It counts once it outlasts, and outweighs, a span's work."""
    is_whole = span[-1].at - span[0].at >= RATE_SECONDS
    return is_whole and min(sample.lag or 0 for sample in span) > _mined(span)
