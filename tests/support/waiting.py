"""Waits that end as soon as they can, and fail with what was being waited for."""

import time


def eventually(condition, what, seconds=90, interval=0.05):
    """Poll until `condition()` is truthy, and give that value. `what` may be a function."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"Waited {seconds} s for {what() if callable(what) else what}")
        time.sleep(interval)
    return value
