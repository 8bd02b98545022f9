"""The producer. The library batches, routes and retries; this reports what became of it."""

import asyncio
import functools
import inspect
import os
import threading
import weakref
from collections.abc import Awaitable, Callable
from types import TracebackType
from typing import Literal, Self

from headrace import _bridge, _native
from headrace import _checks as checks
from headrace._checks import Ref
from headrace._errors import IggyError, ProducerSendError, send_error
from headrace._info import Receipt, SendMessagesResponse
from headrace._native import SendMessage
from headrace._producer_config import Partitioning, Route, route_of
from headrace._session import leave_block, log

ErrorCallback = Callable[[ProducerSendError], object]
Destination = tuple[Ref, Ref]
Report = tuple[list[Receipt], IggyError | None, int, int]  # and the counts committed and uncertain
Failure = tuple[IggyError, Ref, Ref, list[SendMessage], int, bool]  # the count; whether uncertain

QUEUED = SendMessagesResponse()


def error_callback(value: object, name: str) -> ErrorCallback:
    if not callable(value) or inspect.iscoroutinefunction(value):
        raise TypeError(f"'{name}' must be a plain function, which may start a task")
    return value


def _error_of(failure: Failure) -> ProducerSendError:
    cause, stream, topic, messages, count, is_uncertain = failure
    uncertain = len(messages) if is_uncertain else 0
    return send_error(cause, (stream, topic), messages, uncertain=uncertain, failed_count=count)


def _summary_of(failures: list[Failure]) -> ProducerSendError:
    parts = [_error_of(failure) for failure in failures]
    summary = send_error(failures[0][0], (parts[0].stream, parts[0].topic), [])
    for part in parts:
        if part.uncertain:
            summary.uncertain = len(summary.failed) + part.uncertain
        summary.failed += part.failed
        summary.failed_count += part.failed_count
    summary.failures = parts
    return summary


class _Ledger:
    """Knows which of a background producer's messages the program has not heard the end of."""

    def __init__(self, native: _native.Producer, on_error: ErrorCallback | None) -> None:
        self._native = native
        self._on_error = on_error
        self._process_id = os.getpid()
        # Keeps a flush on another thread from missing the failure that is being announced.
        self._lock = threading.RLock()
        self._watch: asyncio.Future[None] | None = None
        self._is_abandoned = False
        self.flushed_count = 0

    def watch(self) -> None:
        """Has failures announced on the running loop, unless an open loop does so already."""
        if self._watch is None or self._watch.get_loop().is_closed():
            self._watch = _bridge.start(
                self._native.wait_for_failure, finish=self._wake, abort=self._native.cancel
            )

    def _wake(self, outcome: object) -> None:
        if outcome is None and not self._is_abandoned:
            self._watch = None
            try:
                with self._lock:
                    self._native.announce(self._announce)
            finally:
                self.watch()

    def _announce(self, failure: Failure) -> bool:
        cause, stream, topic, _, count, _ = failure
        if self._on_error is None:
            log.warning("%d message(s) for %s/%s failed: %s", count, stream, topic, cause)
            return False
        try:
            self._on_error(_error_of(failure))
        except Exception:
            log.exception("on_error raised; the next flush or shutdown reports its failure again")
            return False
        return True

    def raise_unreported(self, is_last: bool) -> None:
        with self._lock:
            self._native.announce(self._announce)
            if is_last:
                # The finalizers hold it, so one that refers to the producer would keep it for ever.
                self._on_error = None
            failures = self._native.collect()
        if failures:
            raise _summary_of(failures)

    def warn(self, destination: Destination) -> None:
        if os.getpid() != self._process_id:
            return
        if (count := self._native.offered_count() - self.flushed_count) > 0:
            log.warning(
                "the background producer of %s/%s was not shut down: "
                "up to %d message(s) sent since its last flush may be lost",
                *destination,
                count,
            )

    def abandon(self) -> None:
        self._is_abandoned = True
        self._native.abandon()


class IggyProducer:
    """Sends to one topic by default. `IggyClient.producer()` makes it.

    A send copies its messages and begins when it is called. A direct one resolves once they are
    stored, or raises ProducerSendError. A background one resolves once they are queued.
    """

    def __init__(
        self,
        native: _native.Producer,
        destination: Destination,
        is_background: bool,
        on_error: ErrorCallback | None,
    ) -> None:
        self._native = native
        self._destination = destination
        self._is_background = is_background
        self._waiting_sends: set[int] = set()  # the id of each one's list
        self._ledger = _Ledger(native, on_error)
        if is_background:
            # The watch keeps the extension's object alive, so that is let go of by hand.
            weakref.finalize(self, self._ledger.abandon).atexit = False
            weakref.finalize(self, self._ledger.warn, destination)
            self._ledger.watch()

    def send(self, messages: list[SendMessage]) -> Awaitable[SendMessagesResponse]:
        return self._send(messages, None, None)

    def send_one(self, message: SendMessage) -> Awaitable[SendMessagesResponse]:
        if self._is_background and (queued := self._native.try_send_one(message)):
            return queued
        return self._send_and_wait([message], None, None)

    def send_with_partitioning(
        self, messages: list[SendMessage], partitioning: Partitioning | None = None
    ) -> Awaitable[SendMessagesResponse]:
        return self._send(messages, None, route_of(partitioning))

    def send_to(
        self,
        stream: str | int,
        topic: str | int,
        messages: list[SendMessage],
        partitioning: Partitioning | None = None,
    ) -> Awaitable[SendMessagesResponse]:
        """Sends to another topic, which it does not create."""
        for name, value in ("stream", stream), ("topic", topic):
            if isinstance(value, int):
                checks.u32(value, name)
        return self._send(messages, checks.topic_ref(stream, topic), route_of(partitioning))

    def _send(
        self, messages: list[SendMessage], destination: Destination | None, route: Route | None
    ) -> Awaitable[SendMessagesResponse]:
        if self._is_background and (queued := self._native.try_send(messages, destination, route)):
            return queued
        messages = checks.instance(messages, "messages", list).copy()
        return self._send_and_wait(messages, destination, route)

    def _send_and_wait(
        self, messages: list[SendMessage], destination: Destination | None, route: Route | None
    ) -> Awaitable[SendMessagesResponse]:
        finish = functools.partial(self._finish_send, messages, destination or self._destination)
        native = self._native
        sending = _bridge.start(
            native.send, messages, destination, route, finish=finish, abort=native.cancel
        )
        if not sending.done():
            self._waiting_sends.add(id(messages))
        return sending

    def _finish_send(
        self, messages: list[SendMessage], destination: Destination, outcome: Report | Exception
    ) -> SendMessagesResponse:
        self._waiting_sends.discard(id(messages))
        report = ([], outcome, 0, 0) if isinstance(outcome, IggyError) else outcome
        receipts, cause, committed, uncertain = _bridge.value_of(report)
        response = SendMessagesResponse(receipts)
        if cause is None:
            return response
        if cause.status == "producer_closed":
            raise RuntimeError("producer has been shut down")
        if self._is_background:
            raise cause
        failed, stored = messages[committed:], response.confirmations
        raise send_error(cause, destination, failed, uncertain=uncertain, committed=stored)

    def _is_send_active(self) -> bool:
        return bool(self._waiting_sends)

    def flush(self) -> Awaitable[None]:
        """Sends what is queued, and waits until all of it is stored or has failed.

        Raises ProducerSendError for failed messages that no call or `on_error` has reported.
        """
        # A send that still waits for room is counted as offered, and this flush may not cover it.
        count = 0 if self._is_send_active() else self._native.offered_count()
        return self._conclude(self._start(self._native.flush), count)

    def shutdown(self) -> Awaitable[None]:
        """Refuses further sends, waits for those under way, and flushes. It may be repeated."""
        return self._conclude(self._start(self._native.shutdown), checks.UNLIMITED)

    def _start(self, begin: Callable[[_native.Port], int]) -> asyncio.Future[Report]:
        barrier: asyncio.Future[Report] = _bridge.start(begin, abort=self._native.cancel)
        if self._is_background and not barrier.done():
            self._ledger.watch()
        return barrier

    async def _conclude(self, barrier: asyncio.Future[Report], offered_count: int) -> None:
        """Takes the failures only in the awaiting task, where no cancellation can come between."""
        _, cause, _, _ = await barrier
        self._ledger.flushed_count = max(self._ledger.flushed_count, offered_count)
        self._ledger.raise_unreported(is_last=offered_count == checks.UNLIMITED)
        if cause is not None:
            raise cause

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(
        self,
        exc_type: type[BaseException] | None,
        exc_value: BaseException | None,
        traceback: TracebackType | None,
    ) -> Literal[False]:
        await leave_block(self.shutdown(), exc_value)
        return False
