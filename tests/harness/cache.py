"""What takes long to get or to build, and is kept for all checkouts."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager

from harness import CACHE


@contextmanager
def alone(name: str) -> Iterator[None]:
    """Holds off the other processes that run tests."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
