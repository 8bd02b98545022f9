"""The consumer. The library polls, follows the group and stores offsets."""

import asyncio
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from types import TracebackType
from typing import Literal, Self, TypeVar

from headrace import _bridge, _native
from headrace import _checks as checks
from headrace._checks import Ref
from headrace._cuts import BarrierCut, cut_ref
from headrace._native import ReceiveMessage
from headrace._session import Session, ignoring, leave_block

T = TypeVar("T")
Callback = Callable[[ReceiveMessage], Awaitable[object]]


class IggyConsumer:
    """Follows a topic. `IggyClient.consumer_group()` and `IggyClient.consumer()` make it."""

    def __init__(
        self,
        session: Session,
        native: _native.Consumer,
        *,
        name: str,
        topic: tuple[Ref, Ref],
        identity: tuple[Ref, bool],
        allow_replay: bool,
        follows_stored: bool,
    ) -> None:
        self._session = session
        self._native = native
        self._name = name
        self._topic = topic
        self._identity = identity
        self._allow_replay = allow_replay
        self._follows_stored = follows_stored
        self._deleted: dict[int, int | None] = {}  # what the library still takes to be stored
        self._storing = threading.Lock()  # taken only by workers
        self._closing: asyncio.Future[None] | None = None

    def name(self) -> str:
        return self._name

    def stream(self) -> str | int:
        return self._topic[0]

    def topic(self) -> str | int:
        return self._topic[1]

    def partition_id(self) -> int:
        """That of the last message handed out."""
        return self._native.last_partition()

    # Offsets

    def get_last_consumed_offset(self, partition_id: int) -> int | None:
        return self._native.last_read(checks.u32(partition_id, "partition_id"))

    def get_last_stored_offset(self, partition_id: int) -> int | None:
        """As in apache-iggy, this is 0 also for a partition that has been read and has none stored.

        `IggyClient.get_consumer_offset()` tells the two apart.
        """
        stored = self._last_stored(checks.u32(partition_id, "partition_id"))
        return 0 if stored is None and self._native.last_read(partition_id) is not None else stored

    def _last_stored(self, partition: int) -> int | None:
        stored = self._native.last_stored(partition)
        return None if self._deleted.get(partition) == stored else stored

    def _partition(self, partition_id: int | None) -> int:
        if partition_id is None:
            return self.partition_id()
        return checks.u32(partition_id, "partition_id")

    def store_offset(self, offset: int, partition_id: int | None = None) -> Awaitable[None]:
        """Stores `offset` as the last one read, by default in the last message's partition.

        One below the stored offset is ignored unless `allow_replay` is set. With that and the
        strategy Next, reading then goes back to the message after it.
        """
        offset, partition = checks.u64(offset, "offset"), self._partition(partition_id)

        def job() -> None:
            stored = self._last_stored(partition)
            goes_back = stored is not None and offset < stored
            if goes_back and not self._allow_replay:
                return
            self._native.store(partition, offset)
            self._deleted.pop(partition, None)
            if goes_back and self._follows_stored:
                self._native.seek(partition, offset + 1)

        return self._change_offset(job)

    def delete_offset(self, partition_id: int | None = None) -> Awaitable[None]:
        partition = self._partition(partition_id)

        def job() -> None:
            stored = self._native.last_stored(partition)
            _native.offset_delete(self._session.native, self._topic, self._identity, partition)
            self._deleted[partition] = stored

        return self._change_offset(job)

    def commit(self) -> Awaitable[None]:
        """Stores the offsets of all messages handed out so far."""
        return self._change_offset(self._native.commit)

    def _change_offset(self, job: Callable[[], T]) -> Awaitable[T]:
        """One at a time, so that a store which was overtaken sees that it would go back."""

        def alone() -> T:
            with self._storing:
                return job()

        return self._session.run(alone)

    def seek(self, partition_id: int, offset: int) -> None:
        """Makes `offset` the next to be read from one of the consumer's partitions."""
        self._native.seek(checks.u32(partition_id, "partition_id"), checks.u64(offset, "offset"))

    # Cuts. Each call takes one as `IggyClient.locate_cut()` does, and resolves to its epoch.

    def seek_to_cut(self, cut: BarrierCut | str, epoch: int | None = None) -> Awaitable[int]:
        """Makes the messages after the cut the next to be read. Fails if some have been removed."""
        point = cut_ref(cut, epoch)
        return self._session.run(lambda: self._native.seek_to_cut(*point))

    def stop_at_cut(self, cut: BarrierCut | str, epoch: int | None = None) -> Awaitable[int]:
        """Makes iterating and consume_messages() end at the cut, and hold back what follows it.

        After a later cut, or read_on(), they can go on from there.
        """
        point = cut_ref(cut, epoch)
        return self._session.run(lambda: self._native.stop_at_cut(*point))

    def commit_cut(self, cut: BarrierCut | str, epoch: int | None = None) -> Awaitable[int]:
        """Stores the cut as the position in the consumer's partitions, also if that goes back.

        It does not move the consumer. Where the cut is at offset 0, the stored offset is deleted.
        """
        point = cut_ref(cut, epoch)

        def job() -> int:
            committed = self._native.commit_cut(*point)
            self._deleted.clear()
            return committed

        return self._change_offset(job)

    def read_on(self) -> None:
        """Undoes stop_at_cut()."""
        self._native.read_on()

    # Messages

    def iter_messages(self) -> AsyncIterator[ReceiveMessage]:
        """Ends at a shutdown or a cut. After an error or a cancellation it goes on where it was."""
        return self

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> ReceiveMessage:
        # Nothing is awaited between taking a message and returning it, so none can be lost.
        if _native.turn_is_over():
            await asyncio.sleep(0)
        while self._closing is None:
            if (message := self._native.next()) is not None:
                return message
            await self._wait()
        raise StopAsyncIteration

    def _wait(self) -> asyncio.Future[None]:
        return _bridge.start(self._native.wait, abort=self._native.cancel)

    def consume_messages(
        self, callback: Callback, shutdown_event: asyncio.Event | None = None
    ) -> Awaitable[None]:
        """Awaits `callback` for each message, until the event, a shutdown or a cut to stop at.

        An exception in the callback ends it, and that message is the next to be handed out.
        """
        if not callable(callback):
            raise TypeError("'callback' must be callable")
        event = asyncio.Event() if shutdown_event is None else shutdown_event
        checks.instance(event, "shutdown_event", asyncio.Event)
        return _bridge.spawn(lambda: self._consume(callback, event))

    async def _consume(self, callback: Callback, event: asyncio.Event) -> None:
        stopped = asyncio.ensure_future(event.wait())
        try:
            while self._closing is None and not event.is_set() and not stopped.done():
                if _native.turn_is_over():
                    await asyncio.sleep(0)
                    continue
                try:
                    message = self._native.next()
                except StopAsyncIteration:
                    return
                if message is None:
                    await self._wait_unless(stopped)
                else:
                    await self._process(callback, message)
        finally:
            if not stopped.cancel() and not stopped.cancelled():
                stopped.result()  # raises if the event belongs to another loop

    async def _wait_unless(self, stopped: asyncio.Future[Literal[True]]) -> None:
        ready = self._wait()
        try:
            await asyncio.wait((ready, stopped), return_when=asyncio.FIRST_COMPLETED)
        finally:
            if not ready.cancel():
                ready.result()

    async def _process(self, callback: Callback, message: ReceiveMessage) -> None:
        try:
            await callback(message)
        except BaseException:
            if self._closing is None:
                with ignoring("partition_not_owned"):
                    self._native.seek(message.partition_id(), message.offset())
            raise
        self._native.done()

    # Ending

    def shutdown(self) -> Awaitable[None]:
        """Stores the offsets that are due, and leaves the group. It may be repeated."""
        if self._closing is None:
            self._closing = _bridge.start(self._native.close)
            return asyncio.shield(self._closing)
        return _bridge.spawn(self._await_first_shutdown)

    async def _await_first_shutdown(self) -> None:
        if self._closing is not None and self._closing.get_loop() is asyncio.get_running_loop():
            await asyncio.wait([self._closing])

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(
        self,
        exc_type: type[BaseException] | None,
        exc_value: BaseException | None,
        traceback: TracebackType | None,
    ) -> Literal[False]:
        """Without an exception, the last message handed out counts as processed."""
        if exc_value is None:
            self._native.done()
        await leave_block(self.shutdown(), exc_value)
        return False
