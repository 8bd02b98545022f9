"""The cut reader. The library decodes records and keeps the cuts; this fetches for it."""

import functools
import inspect
import itertools
from collections.abc import Awaitable, Callable, Iterable
from typing import Protocol, Self, TypeVar, runtime_checkable

from headrace import _bridge, _native
from headrace import _checks as checks
from headrace._client import IggyClient
from headrace._cuts import EPOCH_MAX, BarrierCut
from headrace._info import Row
from headrace._session import ignoring
from headrace._variants import Consumer, PollingStrategy

T = TypeVar("T")
Record = tuple[int, bytes | None, bytes | None]

_STATE_STREAM, _STATE_TOPIC = "kafka", "__barrier_state"
_POLL_LENGTH = 1000

_epoch = checks.fitting(-EPOCH_MAX - 1, EPOCH_MAX)
_field = checks.optional(lambda value, _: bytes(memoryview(value)))


@runtime_checkable
class RecordFetcher(Protocol):
    """How a CutReader gets at its topic. What a method raises reaches the reader's caller as it is.

    Either may be `async`. A plain one runs on the loop, and holds it up for as long as it takes.
    """

    def partitions(self, topic: str, /) -> Iterable[int] | Awaitable[Iterable[int]]:
        """The ids of the topic's partitions."""

    def fetch(
        self, topic: str, partition: int, offset: int, /
    ) -> Iterable[Record] | Awaitable[Iterable[Record]]:
        """The next records from `offset` on, in order, each as (offset, key, value).

        A null key or value is None. No records means the end, so give some whenever there are any.
        """


async def _outcome(result: T | Awaitable[T]) -> T:
    return await result if inspect.isawaitable(result) else result


def _one(rows: list[Row]) -> BarrierCut | None:
    return BarrierCut._from(rows[0]) if rows else None


class CutReader:
    """Reads the complete cuts that `__barrier_state` publishes, with plain reads and in no group.

    Before each answer it reads on to the end of every partition, the first time from offset 0. A
    record that breaks the layout raises BarrierFormatError, for every group and at every call.
    Tasks may share a reader, and a call that fails or is cancelled loses nothing.
    """

    def __init__(self, fetcher: IggyClient | RecordFetcher) -> None:
        """A client needs only the right to poll the topic. Nothing is fetched yet."""
        if not isinstance(fetcher, IggyClient | RecordFetcher):
            raise TypeError("'fetcher' must be an IggyClient, or have partitions() and fetch()")
        self._fetcher = fetcher
        self._topic = _STATE_TOPIC
        self._cache = _native.CutCache()

    @classmethod
    def with_topic(cls, fetcher: IggyClient | RecordFetcher, topic: str) -> Self:
        """Reads another topic of that layout, such as a copy.

        A fetcher gets the name as it is. For a client it is "STREAM/TOPIC", or that of a topic in
        the stream `kafka`.
        """
        reader = cls(fetcher)
        reader._topic = checks.text(topic, "topic")
        return reader

    def latest_complete_cut(self, group: str) -> Awaitable[BarrierCut | None]:
        name = checks.text(group, "group")
        return self._answer(lambda: _one(self._cache.latest(name)))

    def complete_cuts_after(self, group: str, epoch: int) -> Awaitable[list[BarrierCut]]:
        """Those above `epoch`, oldest first; so all for -1."""
        cut = checks.text(group, "group"), _epoch(epoch, "epoch")
        return self._answer(lambda: BarrierCut._from_all(self._cache.after(*cut)))

    def complete_cut_at(self, group: str, epoch: int) -> Awaitable[BarrierCut | None]:
        cut = checks.text(group, "group"), _epoch(epoch, "epoch")
        return self._answer(lambda: _one(self._cache.at(*cut)))

    def _answer(self, question: Callable[[], T]) -> Awaitable[T]:
        async def answer() -> T:
            await self._catch_up()
            return question()

        return _bridge.spawn(answer)

    async def _catch_up(self) -> None:
        fetcher = self._fetcher
        if isinstance(fetcher, IggyClient):
            # The right to poll does not bring that to ask how many there are.
            with ignoring("partition_not_found"):
                for partition in itertools.count():
                    await self._read(partition, functools.partial(self._poll, fetcher))
        else:
            for partition in await _outcome(fetcher.partitions(self._topic)):
                number = checks.u32(partition, "partition")
                await self._read(number, functools.partial(self._fetch, fetcher))

    async def _read(self, partition: int, feed: Callable[[int, int], Awaitable[None]]) -> None:
        while True:
            offset = self._cache.position(partition)
            await feed(partition, offset)
            if self._cache.position(partition) == offset:
                return

    async def _poll(self, client: IggyClient, partition: int, offset: int) -> None:
        path = self._topic if "/" in self._topic else f"{_STATE_STREAM}/{self._topic}"
        for message in await client.poll_messages(
            *path.split("/", 1),
            consumer=Consumer.Single(0),
            polling_strategy=PollingStrategy.Offset(offset),
            count=_POLL_LENGTH,
            auto_commit=False,
            partition_id=partition,
        ):
            self._cache.feed_message(message)

    async def _fetch(self, fetcher: RecordFetcher, partition: int, offset: int) -> None:
        for at, key, value in await _outcome(fetcher.fetch(self._topic, partition, offset)):
            fields = _field(key, "key"), _field(value, "value")
            self._cache.feed(partition, checks.u64(at, "offset"), *fields)
