"""An Iggy client in plain Python. It checks each reply's framing, and never retries."""

import secrets
import ssl
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

import pytest

from harness import records, wire
from harness.batch import Message, Outgoing, Polled, encode_batch
from harness.connection import Connection, Request
from harness.protocol import (
    READ_OPERATION,
    RETRIED_STATUSES,
    VERSION,
    Command,
    Kind,
    Reason,
    Status,
    Strategy,
    UserStatus,
)
from harness.wire import (
    Consumer,
    Identifier,
    Reader,
    TopicPath,
    Value,
    identifiers,
    optional,
    pairs,
    s8,
    s32,
    u8,
    u32,
    u64,
)

T = TypeVar("T")


class RefusedError(Exception):
    def __init__(self, status: int):
        super().__init__(f"status {status}")
        self.status = status


class EvictedError(Exception):
    def __init__(self, reason: int):
        super().__init__(f"eviction reason {reason}")
        self.reason = reason


@contextmanager
def refused(*statuses: Status) -> Iterator[None]:
    """Expects one of `statuses`; given none, any that an SDK reports rather than retries."""
    with pytest.raises(RefusedError) as caught:
        yield
    if statuses:
        assert caught.value.status in statuses
    else:
        assert caught.value.status not in RETRIED_STATUSES


@contextmanager
def evicted(reason: Reason) -> Iterator[None]:
    with pytest.raises(EvictedError) as caught:
        yield
    assert caught.value.reason == reason


@contextmanager
def unauthenticated() -> Iterator[None]:
    """Expects either answer that an SDK reports as "unauthenticated"."""
    with pytest.raises((RefusedError, EvictedError)) as caught:
        yield
    if isinstance(caught.value, RefusedError):
        assert caught.value.status == Status.UNAUTHENTICATED
    else:
        assert caught.value.reason in (Reason.NO_SESSION, Reason.INACTIVE_USER)


def login_body(*credentials: str, version: int = VERSION) -> bytes:
    """`credentials` is a name and a password, or a token."""
    return u32(version) + s8("headrace-tests") + s8("1") + b"".join(map(s8, credentials)) + s32(b"")


def send_body(topic: TopicPath, batch: bytes, count: int, to: int | bytes | None = 0) -> bytes:
    return s32(identifiers(*topic) + wire.partitioning(to) + u32(count)) + batch


def poll_body(
    topic: TopicPath,
    strategy: Strategy = Strategy.FIRST,
    value: int = 0,
    *,
    count: int = 1000,
    partition: int | None = 0,
    consumer: Consumer = 0,
    commit: bool = False,
) -> bytes:
    where = wire.target(topic, partition, consumer)
    return where + u8(strategy) + u64(value) + u32(count) + u8(commit)


def _nothing(_reader: Reader) -> None:
    return None


class Client(Connection):
    def __init__(self, port: int, tls: ssl.SSLContext | None = None, source: str | None = None):
        super().__init__(port, tls, source)
        self.client_id = secrets.randbits(128) | 1
        self.session = 0
        self.number = 0

    # Requests and replies, apart so that a test can pipeline or spoil them.

    def request(self, command: Command, body: bytes = b"") -> Request:
        if command is Command.LOGIN:
            return Request(command.operation, 0, body, self.client_id, session=0, number=0)
        self.number += 1
        code = command.code if command.operation == READ_OPERATION else 0
        return Request(command.operation, code, body, self.client_id, self.session, self.number)

    def reply_to(self, request: Request) -> bytes:
        """The body of the next frame, which must answer `request`."""
        frame = self.receive()
        assert frame.header[:32] == bytes(32)
        assert frame.client_id == request.client_id
        if frame.kind == Kind.EVICTION:
            assert frame.body == b""
            raise EvictedError(frame.reason)
        assert frame.kind == Kind.REPLY
        assert (frame.operation, frame.number) == (request.operation, request.number)
        assert frame.checksum == request.checksum
        if frame.status:
            assert frame.body == b""
            raise RefusedError(frame.status)
        return frame.body

    def exchange(self, request: Request) -> bytes:
        self.write(request)
        return self.reply_to(request)

    def call(
        self, command: Command, body: bytes = b"", read: Callable[[Reader], T] = _nothing
    ) -> T:
        reply = self.exchange(self.request(command, body))
        if command.has_result_section:
            assert reply[:4] == bytes(4)
            reply = reply[4:]
        return wire.decode(reply, read)

    def _find(self, command: Command, body: bytes, read: Callable[[Reader], T]) -> T | None:
        return self.call(command, body, lambda r: read(r) if r.left else None)

    def _list(self, command: Command, body: bytes, read: Callable[[Reader], T]) -> list[T]:
        return self.call(command, body, lambda r: r.rest(read))

    # Sessions and the server.

    def login(self, *credentials: str, version: int = VERSION) -> records.Login:
        body = login_body(*credentials, version=version)
        login = self.call(Command.LOGIN, body, records.Login.read)
        self.session, self.number = login.session, 0
        return login

    def logout(self) -> None:
        self.call(Command.LOGOUT)
        self.client_id, self.session = secrets.randbits(128) | 1, 0

    def ping(self) -> None:
        self.call(Command.PING)

    def stats(self) -> records.Stats:
        return self.call(Command.STATS, b"", records.Stats.read)

    def cluster(self) -> tuple[str, list[records.Node]]:
        return self.call(
            Command.CLUSTER_METADATA,
            b"",
            lambda r: (r.s32().decode(), r.counted(records.Node.read)),
        )

    def describe_options(self, scope: int) -> list[records.OptionSpec]:
        return self.call(
            Command.DESCRIBE_OPTIONS, u8(scope), lambda r: r.counted(records.OptionSpec.read)
        )

    def me(self) -> records.ClientInfo:
        return self.call(Command.GET_ME, b"", records.ClientInfo.read_details)

    def client(self, number: int) -> records.ClientInfo | None:
        return self._find(Command.GET_CLIENT, u32(number), records.ClientInfo.read_details)

    def clients(self) -> list[records.ClientInfo]:
        return self._list(Command.GET_CLIENTS, b"", records.ClientInfo.read)

    # Users and tokens.

    def user(self, user: Identifier) -> records.User | None:
        return self._find(Command.GET_USER, identifiers(user), records.User.read_details)

    def users(self) -> list[records.User]:
        return self._list(Command.GET_USERS, b"", records.User.read)

    def create_user(
        self,
        name: str,
        password: str,
        permissions: bytes | None = None,
        status: int = UserStatus.ACTIVE,
        **options: Value,
    ) -> records.User:
        grants = optional(permissions and s32(permissions))
        body = s8(name) + s8(password) + u8(status) + grants + pairs(options)
        return self.call(Command.CREATE_USER, body, records.User.read_details)

    def update_user(
        self, user: Identifier, name: str | None = None, status: int | None = None, **options: Value
    ) -> None:
        changes = optional(name and s8(name)) + optional(status and u8(status))
        self.call(Command.UPDATE_USER, identifiers(user) + changes + pairs(options))

    def delete_user(self, user: Identifier) -> None:
        self.call(Command.DELETE_USER, identifiers(user))

    def update_permissions(self, user: Identifier, permissions: bytes | None) -> None:
        grants = optional(permissions and s32(permissions))
        self.call(Command.UPDATE_PERMISSIONS, identifiers(user) + grants)

    def change_password(self, user: Identifier, old: str, new: str) -> None:
        self.call(Command.CHANGE_PASSWORD, identifiers(user) + s8(old) + s8(new))

    def tokens(self) -> dict[str, int]:
        """When each token expires, by name; 0 is never."""
        return dict(self._list(Command.GET_TOKENS, b"", lambda r: (r.s8(), r.u64())))

    def create_token(self, name: str, lifetime_us: int = 0) -> str:
        return self.call(Command.CREATE_TOKEN, s8(name) + u64(lifetime_us), Reader.s8)

    def delete_token(self, name: str) -> None:
        self.call(Command.DELETE_TOKEN, s8(name))

    # Streams, topics and partitions.

    def stream(self, stream: Identifier) -> records.Stream | None:
        return self._find(Command.GET_STREAM, identifiers(stream), records.Stream.read_details)

    def streams(self) -> list[records.Stream]:
        return self._list(Command.GET_STREAMS, b"", records.Stream.read)

    def create_stream(self, name: str, **options: Value) -> records.Stream:
        return self.call(Command.CREATE_STREAM, s8(name) + pairs(options), records.Stream.read)

    def update_stream(self, stream: Identifier, name: str, **options: Value) -> None:
        self.call(Command.UPDATE_STREAM, identifiers(stream) + s8(name) + pairs(options))

    def delete_stream(self, stream: Identifier) -> None:
        self.call(Command.DELETE_STREAM, identifiers(stream))

    def purge_stream(self, stream: Identifier) -> None:
        self.call(Command.PURGE_STREAM, identifiers(stream))

    def topic(self, topic: TopicPath) -> records.Topic | None:
        return self._find(Command.GET_TOPIC, identifiers(*topic), records.Topic.read_details)

    def topics(self, stream: Identifier) -> list[records.Topic]:
        return self.call(
            Command.GET_TOPICS, identifiers(stream), lambda r: r.counted(records.Topic.read)
        )

    def create_topic(
        self, stream: Identifier, name: str, partitions: int = 1, **options: Value
    ) -> records.Topic:
        body = identifiers(stream) + u32(partitions) + s8(name) + pairs(options)
        return self.call(Command.CREATE_TOPIC, body, records.Topic.read_details)

    def make_topic(
        self, name: str = "events", partitions: int = 1, *, stream: str = "shop", **options: Value
    ) -> TopicPath:
        """Creates a topic, and its stream if that is missing."""
        if self.stream(stream) is None:
            self.create_stream(stream)
        self.create_topic(stream, name, partitions, **options)
        return TopicPath(stream, name)

    def update_topic(self, topic: TopicPath, name: str, **options: Value) -> None:
        self.call(Command.UPDATE_TOPIC, identifiers(*topic) + s8(name) + pairs(options))

    def delete_topic(self, topic: TopicPath) -> None:
        self.call(Command.DELETE_TOPIC, identifiers(*topic))

    def purge_topic(self, topic: TopicPath) -> None:
        self.call(Command.PURGE_TOPIC, identifiers(*topic))

    def partition(self, topic: TopicPath, partition: int = 0) -> records.Partition:
        return self.topic(topic).partitions[partition]

    def create_partitions(self, topic: TopicPath, count: int) -> None:
        self.call(Command.CREATE_PARTITIONS, identifiers(*topic) + u32(count))

    def delete_partitions(self, topic: TopicPath, count: int) -> None:
        self.call(Command.DELETE_PARTITIONS, identifiers(*topic) + u32(count))

    def delete_segments(self, topic: TopicPath, count: int, partition: int = 0) -> None:
        self.call(Command.DELETE_SEGMENTS, identifiers(*topic) + u32(partition) + u32(count))

    # Messages and offsets.

    def send_request(
        self, topic: TopicPath, messages: Sequence[bytes | Outgoing], to: int | bytes | None = 0
    ) -> Request:
        body = send_body(topic, encode_batch(messages), len(messages), to)
        return self.request(Command.SEND, body)

    def send(
        self, topic: TopicPath, messages: Sequence[bytes | Outgoing], to: int | bytes | None = 0
    ) -> records.Confirmation:
        reply = self.exchange(self.send_request(topic, messages, to))
        return wire.decode(reply, records.Confirmation.read)

    def flush(self, topic: TopicPath, partition: int = 0) -> None:
        self.call(Command.FLUSH, identifiers(*topic) + u32(partition) + u8(1))

    def poll(
        self, topic: TopicPath, strategy: Strategy = Strategy.FIRST, value: int = 0, **how
    ) -> Polled:
        """`how` is as for `poll_body`."""
        return self.call(Command.POLL, poll_body(topic, strategy, value, **how), Polled.read)

    def read_all(self, topic: TopicPath, partition: int = 0, start: int = 0) -> list[Message]:
        """Polls from `start` to the end, and checks that the offsets have no holes."""
        messages: list[Message] = []
        while page := self.poll(topic, Strategy.OFFSET, start, partition=partition).messages:
            first = start if messages else max(start, page[0].offset)
            start = first + len(page)
            assert [message.offset for message in page] == list(range(first, start))
            messages += page
        return messages

    def payloads(self, topic: TopicPath, partition: int = 0, start: int = 0) -> list[bytes]:
        return [message.payload for message in self.read_all(topic, partition, start)]

    def offset(
        self, topic: TopicPath, consumer: Consumer, partition: int | None = 0
    ) -> records.Offset | None:
        where = wire.target(topic, partition, consumer)
        return self._find(Command.GET_OFFSET, where, records.Offset.read)

    def store_offset(
        self, topic: TopicPath, consumer: Consumer, offset: int, partition: int | None = 0
    ) -> None:
        where = wire.target(topic, partition, consumer)
        self.call(Command.STORE_OFFSET, where + u64(offset) + u8(1))

    def delete_offset(self, topic: TopicPath, consumer: Consumer, partition: int = 0) -> None:
        self.call(Command.DELETE_OFFSET, wire.target(topic, partition, consumer) + u8(1))

    # Consumer groups.

    def group(self, topic: TopicPath, group: Identifier) -> records.ConsumerGroup | None:
        where = identifiers(*topic, group)
        return self._find(Command.GET_GROUP, where, records.ConsumerGroup.read_details)

    def groups(self, topic: TopicPath) -> list[records.ConsumerGroup]:
        return self._list(Command.GET_GROUPS, identifiers(*topic), records.ConsumerGroup.read)

    def create_group(self, topic: TopicPath, name: str) -> records.ConsumerGroup:
        body = identifiers(*topic) + s8(name)
        return self.call(Command.CREATE_GROUP, body, records.ConsumerGroup.read_details)

    def delete_group(self, topic: TopicPath, group: Identifier) -> None:
        self.call(Command.DELETE_GROUP, identifiers(*topic, group))

    def join(self, topic: TopicPath, group: Identifier) -> None:
        self.call(Command.JOIN_GROUP, identifiers(*topic, group))

    def leave(self, topic: TopicPath, group: Identifier) -> None:
        self.call(Command.LEAVE_GROUP, identifiers(*topic, group))

    def sync(self, topic: TopicPath, group: Identifier) -> records.Assignment | None:
        return self._find(Command.SYNC_GROUP, identifiers(*topic, group), records.Assignment.read)
