"""Concurrent clients. A failure on any thread fails the test, and every loop ends by itself."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from harness.waiting import DEADLINE_SECONDS


def together(*functions: Callable[[], object]) -> list:
    """Runs each function once, all at the same time, and returns their results."""
    with ThreadPoolExecutor(len(functions)) as pool:
        return [future.result() for future in [pool.submit(f) for f in functions]]


@contextmanager
def repeating(*steps: Callable[[], object], seconds: float = DEADLINE_SECONDS) -> Iterator[None]:
    """Repeats each step on a thread of its own, at least once, for as long as the block runs."""
    done = threading.Event()
    deadline = time.monotonic() + seconds

    def repeat(step: Callable[[], object]) -> None:
        step()
        while not done.is_set() and time.monotonic() < deadline:
            step()

    with ThreadPoolExecutor(len(steps)) as pool:
        futures = [pool.submit(repeat, step) for step in steps]
        try:
            yield
        finally:
            done.set()
            for future in futures:
                future.result()
