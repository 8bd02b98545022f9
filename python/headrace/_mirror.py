"""The mirror. The library follows the change log, rebuilds, and keeps the view."""

import asyncio
import os
import threading
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from types import TracebackType
from typing import Any, Literal, Self, TypeVar

from headrace import _change_bodies as bodies
from headrace import _native
from headrace._changes import ITEMS, MetadataChangeCursor, MetadataChangeRecord
from headrace._changes import MetadataChangeGroup as Group
from headrace._checks import Ref, ref, topic_ref
from headrace._errors import IggyError
from headrace._info import _Info, _read_by
from headrace._session import Session
from headrace._workers import Workers

T = TypeVar("T")


@dataclass(frozen=True)
class MetadataMirrorEvent(_Info):
    """The view was rebuilt, or else took these `records`, which make up whole operations."""

    is_rebuilt: bool
    records: list[MetadataChangeRecord] = field(metadata=_read_by(MetadataChangeRecord._from_all))
    cursor: MetadataChangeCursor = field(metadata=_read_by(MetadataChangeCursor._from))


def encoded_path(path: str | os.PathLike[str], name: str) -> bytes:
    if b"\0" in (encoded := os.fsencode(path)):
        raise ValueError(f"'{name}' must not contain a zero character")
    return encoded


def _only(found: list[T]) -> T | None:
    return found[0] if found else None


class MetadataMirror:
    """A copy of the server's metadata. `IggyClient.metadata_mirror()` makes it.

    Iterate over it to follow the server. Its view is a state that the server really had, and moves
    only as an event is handed out. It has none before the first event, unless it began from a saved
    state. A stream, topic, group or user is given by its name or its id. One that does not exist
    gives None, or an empty list.
    """

    def __init__(self, session: Session, native: _native.Mirror) -> None:
        self._session = session
        self._native = native
        self._waiter = Workers(1)
        self._saver = Workers(1)
        self._lock = threading.Lock()  # between a move and the start of a save
        self._saves_begun = self._saves_settled = 0
        self._reader: asyncio.Future[None] | None = None
        self._is_shut_down = False

    # Events

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> MetadataMirrorEvent:
        """Ends at a shutdown. After an error or a cancellation it goes on where it was."""
        while not self._is_shut_down:
            await self._wait()
            while (saves := self._saves_begun) > self._saves_settled:
                await self._saver.submit(lambda: None)
                self._saves_settled = saves
            # Nothing is awaited between moving the view and returning the event.
            with self._lock:
                may_move = self._saves_begun == saves and not self._is_shut_down
                row = self._native.next() if may_move else None
            if row is not None:
                return MetadataMirrorEvent._from(row)
        raise StopAsyncIteration

    async def _wait(self) -> None:
        self._session.native.check_process()
        if (other := self._reader) is not None and not other.done():
            if not other.get_loop().is_closed():
                raise RuntimeError("another task is already waiting for this mirror's next event")
            self._native.interrupt()
        self._reader = waiting = self._waiter.submit(self._native.wait)
        try:
            await waiting
        except asyncio.CancelledError:
            self._native.interrupt()
            raise
        except IggyError:
            if not self._is_shut_down:
                raise

    # The view

    def _select(self, group: Group, *path: Ref) -> list[Any]:
        return ITEMS[group]._from_all(self._native.select(group.value, *path))

    def streams(self) -> list[bodies.MetadataStreamChange]:
        return self._select(Group.Streams)

    def stream(self, stream: str | int) -> bodies.MetadataStreamChange | None:
        return _only(self._select(Group.Streams, ref(stream, "stream")))

    def topics(self, stream: str | int) -> list[bodies.MetadataTopicItem]:
        return self._select(Group.Topics, ref(stream, "stream"))

    def topic(self, stream: str | int, topic: str | int) -> bodies.MetadataTopicItem | None:
        return _only(self._select(Group.Topics, *topic_ref(stream, topic)))

    def partitions_count(self, stream: str | int, topic: str | int) -> int | None:
        found = _only(self._select(Group.Partitions, *topic_ref(stream, topic)))
        return None if found is None else found.partitions_count

    def consumer_groups(
        self, stream: str | int, topic: str | int
    ) -> list[bodies.MetadataConsumerGroupItem]:
        return self._select(Group.ConsumerGroups, *topic_ref(stream, topic))

    def consumer_group(
        self, stream: str | int, topic: str | int, group: str | int
    ) -> bodies.MetadataConsumerGroupItem | None:
        path = *topic_ref(stream, topic), ref(group, "group")
        return _only(self._select(Group.ConsumerGroups, *path))

    def members(
        self, stream: str | int, topic: str | int, group: str | int
    ) -> list[bodies.MetadataMemberItem]:
        return self._select(
            Group.ConsumerGroupMembers, *topic_ref(stream, topic), ref(group, "group")
        )

    def users(self) -> list[bodies.MetadataUserChange]:
        return self._select(Group.Users)

    def user(self, user: str | int) -> bodies.MetadataUserChange | None:
        return _only(self._select(Group.Users, ref(user, "user")))

    def personal_access_tokens(self, user: str | int) -> list[bodies.MetadataTokenChange]:
        return self._select(Group.PersonalAccessTokens, ref(user, "user"))

    def sessions(self) -> list[bodies.MetadataSession]:
        return self._select(Group.Sessions)

    # Saving

    def save(self) -> Awaitable[bytes]:
        """The view as it is at this call, with its cursor, for `metadata_mirror(state=...)`."""
        return self._save(self._native.save)

    def save_to_file(self, path: str | os.PathLike[str]) -> Awaitable[None]:
        """Replaces the file with that, atomically and durably. Only its owner can read it."""
        encoded = encoded_path(path, "path")
        return self._save(lambda: self._native.save_file(encoded))

    def _save(self, job: Callable[[], T]) -> Awaitable[T]:
        """Saves run in their order, and the view stays until they are done."""
        self._session.native.check_process()
        with self._lock:
            saving = self._saver.submit(job)
            self._saves_begun += 1
        return saving

    # Ending

    def shutdown(self) -> Awaitable[None]:
        """Ends the iteration, and waits for the saves under way. The view stays as it is."""
        self._session.native.check_process()
        self._is_shut_down = True
        self._native.interrupt()
        return self._saver.submit(lambda: None)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(
        self,
        exc_type: type[BaseException] | None,
        exc_value: BaseException | None,
        traceback: TracebackType | None,
    ) -> Literal[False]:
        await self.shutdown()
        return False
