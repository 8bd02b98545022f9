"""Waiting on conditions. The deadline only ends a hang: no test measures speed with it."""

import time
from collections.abc import Callable
from typing import TypeVar

DEADLINE_SECONDS = 60

T = TypeVar("T")


def wait_until(condition: Callable[[], T], what: str, seconds: float = DEADLINE_SECONDS) -> T:
    """Returns the first true result of `condition`. `what` completes "waiting for ..."."""
    deadline = time.monotonic() + seconds
    pause = 0.002
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.05)
    return result


def now_us() -> int:
    """The wall clock, in the protocol's unit."""
    return time.time_ns() // 1000
