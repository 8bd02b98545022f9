"""The three front ends behind one set of calls. Each door has a connection, made when it is needed.

A send and a commit are begun and finished apart, so that several can be under way, or be abandoned.
"""

import base64
import http.client
import json
import random
import socket
import struct
from typing import Any

from harness import records, wire
from harness.api import encoded, path_of
from harness.batch import Message, Outgoing, encode_batch
from harness.client import Client, RefusedError, send_body
from harness.connection import LOOPBACK
from harness.kafka_batch import CODECS, Record, Sequenced, decode_batches, records_of
from harness.kafka_batch import encode_batch as encode_kafka_batch
from harness.kafka_client import EARLIEST, LATEST, Code, KafkaClient, Reply, errors_in
from harness.kafka_gateway import present, read_presented
from harness.kafka_groups import Member, share_of
from harness.protocol import Command, Status, Strategy, ValueKind
from harness.server import ROOT
from harness.session_client import SessionClient
from harness.waiting import DEADLINE_SECONDS
from harness.wire import Group, Typed, pairs, u8, u32, u64
from model.ledger import (
    EXPIRY_SECONDS,
    PARTITION_BYTES_MAX,
    SEGMENT_BYTES,
    Batch,
    Entry,
    Partition,
    Rules,
    Topic,
)
from model.machine import Machine

# Whose positions a partition has.
SINGLE, IGGY_GROUP, KAFKA_GROUP = "audit", "billing", "shipping"

# Entries by offset, and the offset to go on at, which is None at the end.
Page = tuple[dict[int, Entry], int | None]


class KafkaError(Exception):
    """Its argument is the code."""


def _options(rules: Rules) -> dict[str, str]:
    levels = "replicated", "persisted"
    cleanups = {
        "none": {},
        "age": {"message_expiry": f"{EXPIRY_SECONDS * 1000:.0f}ms"},
        "size": {"max_partition_size": f"{PARTITION_BYTES_MAX}B"},
        "compact": {
            "cleanup_policy": "compact",
            "compaction_dirty_percent": "1",
            "tombstone_retention": "1ms",
        },
    }
    return cleanups[rules.cleanup] | {
        "segment_size": f"{SEGMENT_BYTES}B",
        "durability": levels[rules.is_persisted],
        "consumer_offset_durability": levels[rules.has_persisted_offsets],
    }


def _outgoing(entry: Entry) -> Outgoing:
    if entry.key is None:
        return Outgoing(entry.value)
    payload, headers = present(Record(entry.value, entry.key))
    return Outgoing(
        payload, pairs({k.decode(): Typed(ValueKind.RAW, v) for k, v in headers.items()})
    )


def _entry(payload: bytes, headers: dict[bytes, bytes]) -> Entry:
    is_null = headers.get(b"kafka.value") == b"null"
    return Entry(headers.get(b"kafka.key"), None if is_null else payload)


def _page(offsets: list[int], entries: list[Entry]) -> Page:
    assert offsets == sorted(set(offsets)), "offsets repeat or fall"
    return dict(zip(offsets, entries, strict=True)), offsets[-1] + 1 if offsets else None


def _page_of(messages: list[Message]) -> Page:
    entries = [_entry(*read_presented(message)[0]) for message in messages]
    return _page([message.offset for message in messages], entries)


class Door:
    is_idempotent = False

    def __init__(self, machine: Machine, dice: random.Random, login: tuple[str, str] = ROOT):
        self.machine, self.dice, self.login = machine, dice, login
        self._link: Any = None

    def __str__(self) -> str:
        return f"{type(self).__name__} as {self.login[0]}"

    @property
    def link(self) -> Any:
        if self._link is None:
            self._connect()
        return self._link

    def _connect(self) -> None:
        raise NotImplementedError

    def _socket(self) -> socket.socket | None:
        return self._link.socket

    def hang_up(self) -> None:
        """Half of the time with a reset."""
        if self._link is None:
            return
        if (connected := self._socket()) and connected.fileno() >= 0:
            linger = struct.pack("ii", self.dice.getrandbits(1), 0)
            connected.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
        self._link.close()
        self._link = None


class Iggy(Door):
    """As a client of 0.9."""

    link: Client
    consumer = SINGLE

    def _connect(self) -> None:
        self._link = self.machine.connect()
        self._link.login(*self.login)

    def _send_body(self, to: Partition, batch: Batch, is_spoilt: bool = False) -> bytes:
        data = encode_batch(map(_outgoing, batch.entries))
        data = data[:-1] + u8(data[-1] ^ is_spoilt)
        return send_body(to.topic.path, data, len(batch.entries), to.number)

    def _begin(self, command: Command, body: bytes) -> None:
        self._request = self.link.request(command, body)
        self.link.write(self._request)

    def begin_send(self, to: Partition, batch: Batch, is_spoilt: bool = False) -> None:
        self._begin(Command.SEND, self._send_body(to, batch, is_spoilt))

    def finish_send(self) -> int:
        return records.Confirmation.read(wire.Reader(self.link.reply_to(self._request))).offset

    def read(self, at: Partition, offset: int, count: int) -> Page:
        how = {"partition": at.number, "count": count}
        return _page_of(self.link.poll(at.topic.path, Strategy.OFFSET, offset, **how).messages)

    def consume(self, at: Partition, count: int, consumer: wire.Consumer = SINGLE) -> Page:
        how = {"partition": at.number, "count": count, "consumer": consumer, "commit": True}
        return _page_of(self.link.poll(at.topic.path, Strategy.NEXT, **how).messages)

    def begin_commit(self, at: Partition, offset: int) -> None:
        target = wire.target(at.topic.path, at.number, SINGLE)
        self._begin(Command.STORE_OFFSET, target + u64(offset - 1) + u8(1))

    def finish_commit(self) -> None:
        self.link.reply_to(self._request)

    def committed(self, at: Partition, consumer: wire.Consumer = SINGLE) -> int:
        found = self.link.offset(at.topic.path, consumer, at.number)
        return found.stored + 1 if found else 0

    def committed_by_group(self, at: Partition) -> int:
        exists = self.link.group(at.topic.path, IGGY_GROUP)
        return self.committed(at, Group(IGGY_GROUP)) if exists else 0

    def join(self, at: Partition) -> bool:
        """Whether it has been given the partition."""
        if not self.link.group(at.topic.path, IGGY_GROUP):
            self.link.create_group(at.topic.path, IGGY_GROUP)
        self.link.join(at.topic.path, IGGY_GROUP)
        return at.number in self.link.sync(at.topic.path, IGGY_GROUP).partitions

    def create(self, topic: Topic) -> None:
        self.link.create_topic(*topic.path, len(topic.partitions), **_options(topic.rules))

    def delete(self, topic: Topic) -> None:
        self.link.delete_topic(topic.path)

    def purge(self, topic: Topic) -> None:
        self.link.purge_topic(topic.path)

    def grow(self, topic: Topic) -> None:
        self.link.create_partitions(topic.path, 1)


class NumberedIggy(Iggy):
    """As Headrace's own producers."""

    is_idempotent = True
    _sequence = 0

    def begin_send(self, to: Partition, batch: Batch) -> None:
        not_before_us = int(batch.sent_at * 1e6) if batch.ticket else 0
        if not batch.ticket:
            batch.ticket = self._sequence = self._sequence + 1
        head = u64(1 << 63 | 7) + u32(batch.ticket) + u64(not_before_us)
        self._begin(Command.PRODUCE, head + self._send_body(to, batch))


class IggySession(Door):
    """As a client of 0.10, whose session outlives connections and restarts."""

    is_idempotent = True
    _session: SessionClient | None = None

    def _connect(self) -> None:
        session = self._session or SessionClient(self.machine)
        try:
            session.rebind() if self._session else session.login()
        finally:
            self._link = session.connection
        self._session = session

    def begin_send(self, to: Partition, batch: Batch) -> None:
        link, data = self.link, encode_batch(map(_outgoing, batch.entries))
        batch.ticket = batch.ticket or self._session.send_request(to.topic.path, data, to.number)
        self._request = batch.ticket
        link.write(self._request)

    def finish_send(self) -> int:
        return wire.decode(self._session.reply_to(self._request), records.Confirmation.read).offset


def _checked(reply: Reply, *allowed: Code) -> Reply:
    for code in errors_in(reply) - set(allowed):
        raise KafkaError(code)
    return reply


class Kafka(Door):
    link: KafkaClient
    consumer = KAFKA_GROUP
    _member: Member | None = None

    def _connect(self) -> None:
        self._link = KafkaClient(self.machine.kafka_port)
        if self.login != ROOT:
            _checked(self._link.call("SaslHandshake", mechanism="PLAIN"))
            secret = "\0".join(("", *self.login)).encode()
            _checked(self._link.call("SaslAuthenticate", auth_bytes=secret))

    def _producer(self, to: Partition, batch: Batch) -> Sequenced:
        return Sequenced()

    def begin_send(self, to: Partition, batch: Batch, is_spoilt: bool = False) -> None:
        entries = [Record(entry.value, entry.key) for entry in batch.entries]
        codec = self.dice.choice(["none", "none", *CODECS])
        data = encode_kafka_batch(entries, codec, producer=self._producer(to, batch))
        self.link.send_produce(to.topic.kafka_name, data[:-1] + u8(data[-1] ^ is_spoilt), to.number)

    def finish_send(self) -> int:
        return _checked(self.link.receive_produced()).base_offset

    def find(self, at: Partition, when: int = LATEST) -> int:
        return _checked(self.link.list_offset(at.topic.kafka_name, when, at.number)).offset

    def read(self, at: Partition, offset: int, count: int) -> Page:
        how = {"partition_max_bytes": count * 1000, "max_wait_ms": 0}
        fetched = self.link.fetch(at.topic.kafka_name, offset, at.number, **how)
        batches = decode_batches(_checked(fetched, Code.OFFSET_OUT_OF_RANGE).records)
        if not batches and (fetched.error_code or offset != fetched.high_watermark):
            start = self.find(at, EARLIEST)  # retention may have passed it during the fetch
            assert start > offset, f"a fetch stalls at {offset}"
            return {}, start
        entries = {k: Entry(v.key, v.value) for k, v in records_of(batches, offset).items()}
        return entries, batches[-1].last_offset + 1 if batches else None

    def _join(self) -> Member:
        """A restart may forget the last changes of members, which then join again."""
        member, self._member = self._member, None
        if member is not None and member.kafka is not self.link:
            member.kafka = self.link
            member = member if member.heartbeat() == Code.NONE else None
        if member is None:
            member = Member(self.link, KAFKA_GROUP, instance="only")
            _checked(member.join())
            _checked(member.sync({member: share_of(0)}))
        return member

    def begin_commit(self, at: Partition, offset: int) -> None:
        self._committing = member = self._join()
        partitions = [{"partition_index": at.number, "committed_offset": offset}]
        self.link.send(
            "OffsetCommit",
            group_id=KAFKA_GROUP,
            member_id=member.id,
            group_instance_id=member.instance,
            generation_id_or_member_epoch=member.generation,
            topics=[{"name": at.topic.kafka_name, "partitions": partitions}],
        )

    def finish_commit(self) -> None:
        _checked(self.link.receive())
        self._member = self._committing

    def committed(self, at: Partition) -> int:
        asked = {at.topic.kafka_name: [at.number]}
        found = _checked(Member(self.link, KAFKA_GROUP).fetch_offsets(asked))
        return max(found.topics[0].partitions[0].committed_offset, 0)

    def trim(self, at: Partition, offset: int) -> None:
        _checked(self.link.delete_records(at.topic.kafka_name, offset, at.number))

    def delete(self, topic: Topic) -> None:
        _checked(self.link.call("DeleteTopics", topic_names=[topic.kafka_name], timeout_ms=30_000))

    def grow(self, topic: Topic) -> None:
        wanted = {"name": topic.kafka_name, "count": len(topic.partitions) + 1, "assignments": None}
        _checked(self.link.call("CreatePartitions", topics=[wanted], timeout_ms=30_000))


class IdempotentKafka(Kafka):
    is_idempotent = True
    _id: int | None = None

    def _producer(self, to: Partition, batch: Batch) -> Sequenced:
        if self._id is None:
            self._id = _checked(self.link.call("InitProducerId", transactional_id=None)).producer_id
        if batch.ticket is None:
            last = to.last_batches.get(self)
            batch.ticket = last.ticket + len(last.entries) if last else 0
        return Sequenced(self._id, 0, batch.ticket)


SERVER_FAULTS = {Status.ERROR, Status.DISK_FULL, Status.IO_ERROR, Status.CANNOT_READ}


class Http(Door):
    link: http.client.HTTPConnection
    consumer = SINGLE

    def _connect(self) -> None:
        self._link = http.client.HTTPConnection(LOOPBACK, self.machine.http_port, DEADLINE_SECONDS)
        self._headers = {"Content-Type": "application/json"}
        identity = self._call(
            "POST", "/users/login", username=self.login[0], password=self.login[1]
        )
        self._headers["Authorization"] = f"Bearer {identity['access_token']['token']}"

    def _socket(self) -> socket.socket | None:
        return self._link.sock

    def _begin(self, method: str, path: str, **body) -> None:
        self.link.request(method, path, json.dumps(body).encode() if body else None, self._headers)

    def _finish(self) -> Any:
        try:
            response = self.link.getresponse()
            body = response.read()
        except http.client.IncompleteRead as error:
            raise ConnectionError("the server closed the connection") from error
        content = json.loads(body or "null")
        if response.status >= 300:
            assert response.status < 500 or content["id"] in SERVER_FAULTS, content
            raise RefusedError(content["id"])
        return content

    def _call(self, method: str, path: str, **body) -> Any:
        self._begin(method, path, **body)
        return self._finish()

    def begin_send(self, to: Partition, batch: Batch, is_spoilt: bool = False) -> None:
        messages = [
            {"payload": encoded(each.payload), "user_headers": encoded(each.headers) or None}
            for each in map(_outgoing, batch.entries)
        ]
        messages[-1]["payload"] += "!" * is_spoilt
        partitioning = {"kind": "partition_id", "value": encoded(u32(to.number))}
        path = path_of(to.topic.path, "/messages")
        self._begin("POST", path, partitioning=partitioning, messages=messages)

    def finish_send(self) -> int:
        return self._finish()["confirmations"][0]["base_offset"]

    def _poll(self, at: Partition, query: str) -> Page:
        path = path_of(at.topic.path, f"/messages?partition_id={at.number}&{query}")
        messages, entries = self._call("GET", path)["messages"], []
        for message in messages:
            named = ((each["key"], each["value"]) for each in message["user_headers"])
            headers = {base64.b64decode(k["value"]): base64.b64decode(v["value"]) for k, v in named}
            entries.append(_entry(base64.b64decode(message["payload"]), headers))
        return _page([message["header"]["offset"] for message in messages], entries)

    def read(self, at: Partition, offset: int, count: int) -> Page:
        return self._poll(at, f"kind=offset&value={offset}&count={count}")

    def consume(self, at: Partition, count: int) -> Page:
        return self._poll(at, f"kind=next&consumer_id={SINGLE}&auto_commit=true&count={count}")

    def begin_commit(self, at: Partition, offset: int) -> None:
        path = path_of(at.topic.path, "/consumer-offsets")
        self._begin("PUT", path, consumer_id=SINGLE, partition_id=at.number, offset=offset - 1)

    def finish_commit(self) -> None:
        self._finish()

    def committed(self, at: Partition) -> int:
        query = f"/consumer-offsets?consumer_id={SINGLE}&partition_id={at.number}"
        try:
            return self._call("GET", path_of(at.topic.path, query))["stored_offset"] + 1
        except RefusedError as error:
            if error.status != Status.OFFSET_NOT_FOUND:
                raise
            return 0

    def create(self, topic: Topic) -> None:
        stream, name = topic.path
        body = {"partitions_count": len(topic.partitions), "options": _options(topic.rules)}
        self._call("POST", f"/streams/{stream}/topics", name=name, **body)

    def delete(self, topic: Topic) -> None:
        self._call("DELETE", path_of(topic.path))

    def purge(self, topic: Topic) -> None:
        self._call("DELETE", path_of(topic.path, "/purge"))

    def grow(self, topic: Topic) -> None:
        self._call("POST", path_of(topic.path, "/partitions"), partitions_count=1)
