"""Whether an instance is keeping up, from the readings on its board."""

import time
from bisect import bisect_right

from itemstream.monitoring.health import Health
from itemstream.output.store import Board, Reading
from itemstream.web.replies import Status

RATE_SECONDS = 10.0
SILENCE_SECONDS = 30.0


def status_of(board: Board, health: Health) -> Status:
    readings, manifests = board.readings(), board.manifests()
    spans = _spans(readings)
    rates = [
        _mined(span) / (span[-1].at - span[0].at) for span in spans if span[-1].at > span[0].at
    ]
    silence = board.clock() - readings[-1].at if readings else 0
    if not (ready := health.ready()):
        stale = f"The service is not ready: {ready.reason}."
    elif silence > SILENCE_SECONDS:
        stale = f"Mining has been held up for {silence:.0f} s."
    elif spans and _is_behind(spans[-1]):
        stale = f"The service is behind: {readings[-1].lag:,} records are waiting."
    else:
        stale = None
    return Status(
        now=time.time_ns() // 1_000_000,
        stale=stale,
        transactions_total=readings[-1].transactions_total if readings else 0,
        per_second=rates[-1] if rates and silence <= SILENCE_SECONDS else None,
        recent_per_second=[round(rate, 2) for rate in rates],
        lag=readings[-1].lag if readings else None,
        scopes=len(manifests),
        local_scopes=sum(board.answers(scope) is not None for scope in manifests),
    )


def _spans(readings: list[Reading]) -> list[list[Reading]]:
    """Give, for each reading, the readings of the seconds that lead up to it."""
    times = [reading.at for reading in readings]
    starts = (max(0, bisect_right(times, at - RATE_SECONDS) - 1) for at in times)
    return [readings[start : end + 1] for end, start in enumerate(starts)]


def _mined(span: list[Reading]) -> int:
    return max(0, span[-1].transactions_total - span[0].transactions_total)


def _is_behind(span: list[Reading]) -> bool:
    """Some lag is always in flight. It counts once it outlasts, and outweighs, a span's work."""
    is_whole = span[-1].at - span[0].at >= RATE_SECONDS
    return is_whole and min(reading.lag or 0 for reading in span) > _mined(span)
