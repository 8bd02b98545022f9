"""Processes that hang: they keep their connections, answer nothing, and are not told."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from harness.waiting import wait_until


def _has_stopped(pid: int) -> bool:
    for stat in Path(f"/proc/{pid}/task").glob("*/stat"):
        with suppress(FileNotFoundError, ProcessLookupError):  # the thread has ended
            if stat.read_text().rpartition(") ")[2][0] not in "TZ":
                return False
    return True


@contextmanager
def frozen(*pids: int) -> Iterator[None]:
    """Begins once every thread has stopped, which is some time after the signal."""
    try:
        for pid in pids:
            os.kill(pid, signal.SIGSTOP)
        wait_until(lambda: all(map(_has_stopped, pids)), "the processes to stop")
        yield
    finally:
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGCONT)
