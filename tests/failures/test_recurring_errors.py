"""Errors that come back however often a stage begins again."""

import errno
import itertools
import threading
from types import SimpleNamespace

import pytest
from kafka import errors

from itemstream.errors import ItemstreamError
from itemstream.monitoring.health import Health, StageHealth
from itemstream.serve import recovery


class Impatient(threading.Event):
    def wait(self, timeout=None):
        return self.is_set()


@pytest.fixture
def attempts_until(monkeypatch):
    """Raises the errors in turn, an hour apart, and counts them until the stage gives up."""
    hours = itertools.count(step=3600)
    monkeypatch.setattr(recovery, "time", SimpleNamespace(monotonic=lambda: next(hours)))

    def attempts_until(expected, failures):
        left = list(failures)

        def attempt():
            if left:
                raise left.pop(0)

        with pytest.raises(expected):
            recovery.keep_trying(attempt, StageHealth("miner", Health(), Impatient()))
        return len(failures) - len(left)

    return attempts_until


@pytest.mark.parametrize("crash", [KeyError(), MemoryError(), OSError(errno.EMFILE, "Too many")])
def test_a_crash_that_recurs_ends_the_service_however_long_it_takes(attempts_until, crash):
    assert attempts_until(type(crash), [crash, errors.KafkaTimeoutError()] * 10) == 5


def test_errors_that_differ_do_not_add_up(attempts_until):
    in_transit = [errors.CorruptRecordError(f"offset {n}") for n in range(10)]
    passing = [KeyError(), IndexError(), *[ConnectionResetError()] * 5, *in_transit]
    assert attempts_until(ItemstreamError, passing + in_transit[:1] * 5) == len(passing) + 2
