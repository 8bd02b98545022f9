"""What a client shares with its producers and consumers."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Any, TypeVar

from headrace import _native
from headrace._config import ClientOptions
from headrace._errors import IggyError, library_error
from headrace._workers import Workers

T = TypeVar("T")

log = logging.getLogger("headrace")

_WORKERS_PER_CLIENT = 4
_WAITERS_PER_CLIENT = 256


class Session:
    def __init__(self, url: str, options: ClientOptions) -> None:
        self.native = _native.Client(url, options)
        self.is_closed = False
        self._workers = Workers(_WORKERS_PER_CLIENT)
        self._waiters = Workers(_WAITERS_PER_CLIENT)
        # Disconnecting frees the other workers, so it cannot queue behind them.
        self._rescuer = Workers(1)

    def run(self, job: Callable[[], T]) -> asyncio.Future[T]:
        self.native.check_process()
        return self._workers.submit(job)

    def call(self, function: Callable[..., T], *arguments: object) -> asyncio.Future[T]:
        return self.run(lambda: function(self.native, *arguments))

    def fetch(
        self, convert: Callable[[Any], T], function: Callable[..., Any], *arguments: object
    ) -> asyncio.Future[T]:
        return self.run(lambda: self._describe(convert, function, arguments))

    def fetch_waiting(
        self, convert: Callable[[Any], T], function: Callable[..., Any], *arguments: object
    ) -> asyncio.Future[T]:
        """As fetch(), for a request that the server holds, and that must not hold up the others."""
        self.native.check_process()
        return self._waiters.submit(lambda: self._describe(convert, function, arguments))

    def find(
        self, convert: Callable[[Any], T], function: Callable[..., Any], *arguments: object
    ) -> asyncio.Future[T | None]:
        """As fetch(), with None for what does not exist."""

        def job() -> T | None:
            with ignoring("not_found"):
                return self._describe(convert, function, arguments)
            return None

        return self.run(job)

    def _describe(
        self, convert: Callable[[Any], T], function: Callable[..., Any], arguments: Sequence[object]
    ) -> T:
        try:
            return convert(function(self.native, *arguments))
        except ValueError as error:  # not of the arguments, which have been checked
            raise library_error("malformed", 0, f"the server's reply is wrong: {error}") from None

    def open(self, function: Callable[..., None], *arguments: object) -> asyncio.Future[None]:
        """As call(), for a function that connects, which could undo a closing that overtook it."""

        def job() -> None:
            try:
                function(self.native, *arguments)
            finally:
                if self.is_closed:
                    self.native.disconnect(True)

        return self.run(job)

    def disconnect(self, *, for_good: bool = False) -> asyncio.Future[None]:
        self.native.check_process()
        self.is_closed |= for_good
        return asyncio.shield(self._rescuer.submit(lambda: self.native.disconnect(for_good)))


@contextlib.contextmanager
def ignoring(*status_endings: str) -> Iterator[None]:
    try:
        yield
    except IggyError as error:
        if not error.status.endswith(status_endings):
            raise


async def leave_block(ending: Awaitable[None], body_error: BaseException | None) -> None:
    """Ends an `async with`. If the body raised, a failure to do so is only noted on that."""
    try:
        await ending
    except Exception as error:
        if body_error is None:
            raise
        body_error.add_note(f"While leaving `async with`: {error}")
        log.error("leaving `async with` after an exception failed too", exc_info=error)
