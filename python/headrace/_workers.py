"""Threads for the library's calls that wait.

Every client has its own, so that calls stuck on one server hold up no other. They start when they
are needed, end when they are idle, and never delay the interpreter's exit.
"""

import asyncio
import collections
import contextlib
import threading
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")

_IDLE_SECONDS = 2


def _settle(future: asyncio.Future[T], settle: Callable[[Any], None], outcome: object) -> None:
    if not future.done():
        settle(outcome)


def _run(job: Callable[[], T], future: asyncio.Future[T]) -> None:
    if future.cancelled():
        return
    outcome: tuple[Callable[[Any], None], object]
    try:
        outcome = future.set_result, job()
    except Exception as error:
        # Without the traceback, whose frames hold the future in a cycle, and any password.
        outcome = future.set_exception, error.with_traceback(None)
    with contextlib.suppress(RuntimeError):  # the loop is closed
        future.get_loop().call_soon_threadsafe(_settle, future, *outcome)


class Workers:
    def __init__(self, most: int) -> None:
        self._most = most
        self._changed = threading.Condition()
        self._jobs: collections.deque[tuple[Callable[[], Any], asyncio.Future[Any]]]
        self._jobs = collections.deque()
        self._threads = 0
        self._idle = 0

    def submit(self, job: Callable[[], T]) -> asyncio.Future[T]:
        """A job that is cancelled before its turn does not run. One that runs goes on."""
        future: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        with self._changed:
            if len(self._jobs) >= self._idle and self._threads < self._most:
                threading.Thread(target=self._work, name="headrace-worker", daemon=True).start()
                self._threads += 1
            self._jobs.append((job, future))
            self._changed.notify()
        return future

    def _work(self) -> None:
        while True:
            with self._changed:
                self._idle += 1
                has_job = self._changed.wait_for(lambda: self._jobs, _IDLE_SECONDS)
                self._idle -= 1
                if not has_job:
                    self._threads -= 1
                    return
                job = self._jobs.popleft()
            _run(*job)
            del job
