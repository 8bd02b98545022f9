"""A client of Iggy 0.10's dialect. Its session can move to another connection."""

import secrets
import struct
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pytest

from harness import records, wire
from harness.batch import encode_batch, read_batch
from harness.client import EvictedError, RefusedError, poll_body, send_body
from harness.connection import Connection, Request
from harness.protocol import READ_OPERATION, VERSION_OF_0_10, Command, Kind, Strategy
from harness.server import ROOT, Server
from harness.wire import Consumer, Reader, TopicPath, identifiers, s8, s32, u8, u32, u64

SECOND_US = 10**6
LONG_WAIT_US = 600 * SECOND_US

TRUNCATE = 68  # the operation under which a refused DeleteSegments has a result


class Context(NamedTuple):
    incarnation: int
    owner_generation: int = 0
    op: int = 0


class Section(NamedTuple):
    """What a reply has for one partition."""

    payloads: list[bytes]
    context: Context
    status: int = 0
    next_offset: int | None = None


def _payloads(r: Reader, partition: int, count: int) -> list[bytes]:
    batches = r.rest(lambda r: read_batch(r, partition))
    payloads = [message.payload for batch in batches for message in batch]
    assert len(payloads) == count
    return payloads


def read_poll(reply: bytes) -> Section:
    r = Reader(reply)
    partition, _, count = r.unpack("IQI")
    context = Context(*r.unpack("3Q"))
    return Section(_payloads(r, partition, count), context)


def read_sections(reply: bytes) -> dict[int, Section]:
    r = Reader(reply)
    sections = {}
    for partition, status, _, count, *context, after, size in r.counted(
        lambda r: r.unpack("IIQI3QQI")
    ):
        payloads = _payloads(Reader(r.take(size)), partition, count)
        sections[partition] = Section(payloads, Context(*context), status, after)
    assert r.left == 0
    return sections


class SessionClient:
    def __init__(self, server: Server, version: int = VERSION_OF_0_10):
        self._server = server
        self._prefix = u32(version) + s8("headrace-tests") + s8("1")
        self.client_id = secrets.randbits(128) | 1
        self.secret = secrets.token_bytes(32)
        self.session = self.number = 0
        self.connection: Connection = server.connect()

    def request(
        self, command: Command, body: bytes = b"", context: Context | None = None
    ) -> Request:
        self.number += 1
        is_read = command.operation == READ_OPERATION
        request = Request(
            command.operation,
            command.code * is_read,
            body,
            self.client_id,
            self.session,
            self.number,
        )
        request.checksum = 0 if is_read else secrets.randbits(128)
        request.incarnation, request.owner_generation, _ = context or Context(0)
        return request

    def reply_to(self, request: Request) -> bytes:
        """The next frame's body after its result section. A write's result must be marked final."""
        frame = self.connection.receive()
        if frame.kind == Kind.EVICTION:
            raise EvictedError(frame.reason)
        is_truncation = frame.operation == TRUNCATE
        operation = Command.DELETE_SEGMENTS.operation if is_truncation else frame.operation
        assert (frame.number, operation) == (request.number, request.operation)
        self.was_final = False
        if frame.status:
            assert frame.body == b""
            raise RefusedError(frame.status)
        op, commit = struct.unpack_from("<QQ", frame.header, 176)
        is_final, incarnation = struct.unpack_from("<IQ", frame.header, 220)
        assert is_final == (request.operation >= Command.CREATE_STREAM.operation)
        if is_final:
            self.was_final = True
            assert op == commit != 0
            assert (frame.checksum, incarnation) == (request.checksum, request.incarnation)
        r = Reader(frame.body)
        if is_truncation or any(c.operation == operation and c.has_result_section for c in Command):
            for _, status in r.counted(lambda r: r.unpack("II")):
                raise RefusedError(status)
        return r.take(r.left)

    def exchange(self, request: Request) -> bytes:
        self.connection.write(request)
        return self.reply_to(request)

    def final_refusal(self, request: Request) -> int:
        """The status of a refusal that would end an SDK's retries."""
        with pytest.raises(RefusedError) as refusal:
            self.exchange(request)
        assert self.was_final
        return refusal.value.status

    def call(self, command: Command, body: bytes = b"", context: Context | None = None) -> bytes:
        return self.exchange(self.request(command, body, context))

    def login(self, *credentials: str) -> "SessionClient":
        body = self._prefix + self.secret + b"".join(map(s8, credentials or ROOT)) + s32(b"")
        request = self.request(Command.LOGIN, body)
        request.session = request.number = 0
        self.session = wire.decode(self.exchange(request), records.Login.read).session
        return self

    def bind_body(self) -> bytes:
        ids = self.client_id.to_bytes(16, "little") + u64(self.session) + u64(0)
        return self._prefix + ids + self.secret

    def rebind(self) -> None:
        """Drops the connection, and binds a new one."""
        self.connection.close()
        self.connection = self._server.connect()
        bound = wire.decode(self.call(Command.BIND, self.bind_body()), records.Login.read)
        assert bound.session == self.session

    def route(self, topic: TopicPath, partition: int = 0) -> Context:
        reply = self.call(Command.GET_ROUTE, identifiers(*topic) + u32(partition))
        incarnation, op, _, _, _ = struct.unpack("<QQIIB", reply)
        return Context(incarnation, 0, op)

    def send_request(
        self, topic: TopicPath, batch: bytes | Sequence[bytes], to: int = 0
    ) -> Request:
        batch = batch if isinstance(batch, bytes) else encode_batch(batch)
        count = int.from_bytes(batch[48:52], "little")
        return self.request(Command.SEND, send_body(topic, batch, count, to), self.route(topic, to))

    def offset_of(self, send: Request) -> int:
        return wire.decode(self.exchange(send), records.Confirmation.read).offset

    def begin_poll(
        self,
        topic: TopicPath,
        strategy: Strategy = Strategy.OFFSET,
        value: int = 0,
        *,
        context: Context | None = None,
        wait_us: int = LONG_WAIT_US,
        min_count: int = 1,
        max_bytes: int = 2**20,
        **how,
    ) -> Request:
        """`how` is as for `poll_body`."""
        limits = u64(wait_us) + u32(min_count) + u32(max_bytes) + u64(wait_us + SECOND_US)
        context = context or self.route(topic, how.get("partition", 0))
        body = poll_body(topic, strategy, value, **how) + limits
        self.connection.write(request := self.request(Command.DEFERRED_POLL, body, context))
        return request

    def poll(self, *arguments, **options) -> Section:
        return read_poll(self.reply_to(self.begin_poll(*arguments, **options)))

    def fetch_request(
        self,
        topic: TopicPath,
        offsets: Mapping[int, int | None],
        *,
        contexts: Mapping[int, Context] | None = None,
        consumer: Consumer = 0,
        wait_us: int = LONG_WAIT_US,
        min_count: int = 1,
        count: int = 1000,
        max_bytes: int = 2**20,
        commit: bool = False,
    ) -> Request:
        """An offset of None is the stored one."""
        body = wire.target(topic, 0, consumer)[:-5] + u64(wait_us) + u64(wait_us + SECOND_US)
        body += u32(min_count) + u32(count) + u32(max_bytes) + u8(commit) + u32(len(offsets))
        for partition, offset in offsets.items():
            context = (contexts or {}).get(partition) or self.route(topic, partition)
            start = u8(Strategy.NEXT if offset is None else Strategy.OFFSET) + u64(offset or 0)
            body += u32(partition) + start + u32(max_bytes) + struct.pack("<QQ", *context[:2])
        return self.request(Command.GROUPED_FETCH, body)

    def fetch(self, *arguments, **options) -> dict[int, Section]:
        return read_sections(self.exchange(self.fetch_request(*arguments, **options)))

    def assert_waiting(self) -> None:
        """A later request is answered first."""
        self.call(Command.PING)
