"""A synchronous Kafka client that sends any request at any version.

The layouts of the messages are kafka-python's, which has them from Kafka's own descriptions. Calls
and fields go by Kafka's names: `call("Heartbeat", 4, group_id="g")`. A structure is a dict, and a
field that is left out, or that the version lacks, takes its default.
"""

import socket
import ssl
import struct
from collections import deque
from enum import IntEnum
from typing import Any

from kafka.protocol import admin, consumer, metadata, producer, sasl

from harness import MIB
from harness.connection import LOOPBACK
from harness.kafka_batch import Batch, Record, decode_batches, records_of
from harness.waiting import DEADLINE_SECONDS, wait_until

WITH_KAFKA = {"kafka_listen": f"{LOOPBACK}:0"}
LATEST, EARLIEST, MAX_TIMESTAMP = -1, -2, -3

_MESSAGES = vars(admin) | vars(consumer) | vars(metadata) | vars(producer) | vars(sasl)

# What Headrace serves. A call without a version uses the highest.
VERSIONS = {
    name: range(lowest, highest + 1)
    for name, lowest, highest in [
        ("Produce", 0, 9),
        ("Fetch", 4, 12),
        ("ListOffsets", 1, 7),
        ("Metadata", 0, 9),
        ("OffsetCommit", 2, 8),
        ("OffsetFetch", 1, 8),
        ("FindCoordinator", 0, 4),
        ("JoinGroup", 0, 9),
        ("Heartbeat", 0, 4),
        ("LeaveGroup", 0, 5),
        ("SyncGroup", 0, 5),
        ("DescribeGroups", 0, 5),
        ("ListGroups", 0, 5),
        ("SaslHandshake", 0, 1),
        ("ApiVersions", 0, 4),
        ("CreateTopics", 2, 5),
        ("DeleteTopics", 1, 5),
        ("DeleteRecords", 0, 2),
        ("InitProducerId", 0, 4),
        ("OffsetForLeaderEpoch", 2, 4),
        ("DescribeConfigs", 1, 4),
        ("AlterConfigs", 0, 2),
        ("SaslAuthenticate", 0, 2),
        ("CreatePartitions", 0, 3),
        ("DeleteGroups", 0, 2),
        ("IncrementalAlterConfigs", 0, 1),
        ("OffsetDelete", 0, 0),
        ("DescribeCluster", 0, 2),
    ]
}


class Code(IntEnum):
    UNKNOWN_SERVER_ERROR = -1
    NONE = 0
    OFFSET_OUT_OF_RANGE = 1
    CORRUPT_MESSAGE = 2
    UNKNOWN_TOPIC_OR_PARTITION = 3
    LEADER_NOT_AVAILABLE = 5
    NOT_LEADER_OR_FOLLOWER = 6
    MESSAGE_TOO_LARGE = 10
    OFFSET_METADATA_TOO_LARGE = 12
    COORDINATOR_LOAD_IN_PROGRESS = 14
    COORDINATOR_NOT_AVAILABLE = 15
    NOT_COORDINATOR = 16
    INVALID_TOPIC_EXCEPTION = 17
    INVALID_REQUIRED_ACKS = 21
    ILLEGAL_GENERATION = 22
    INCONSISTENT_GROUP_PROTOCOL = 23
    INVALID_GROUP_ID = 24
    UNKNOWN_MEMBER_ID = 25
    INVALID_SESSION_TIMEOUT = 26
    REBALANCE_IN_PROGRESS = 27
    TOPIC_AUTHORIZATION_FAILED = 29
    GROUP_AUTHORIZATION_FAILED = 30
    CLUSTER_AUTHORIZATION_FAILED = 31
    INVALID_TIMESTAMP = 32
    UNSUPPORTED_SASL_MECHANISM = 33
    ILLEGAL_SASL_STATE = 34
    UNSUPPORTED_VERSION = 35
    TOPIC_ALREADY_EXISTS = 36
    INVALID_PARTITIONS = 37
    INVALID_REPLICATION_FACTOR = 38
    INVALID_REPLICA_ASSIGNMENT = 39
    INVALID_CONFIG = 40
    INVALID_REQUEST = 42
    POLICY_VIOLATION = 44
    OUT_OF_ORDER_SEQUENCE_NUMBER = 45
    DUPLICATE_SEQUENCE_NUMBER = 46
    INVALID_PRODUCER_EPOCH = 47
    TRANSACTIONAL_ID_AUTHORIZATION_FAILED = 53
    KAFKA_STORAGE_ERROR = 56
    SASL_AUTHENTICATION_FAILED = 58
    UNKNOWN_PRODUCER_ID = 59
    NON_EMPTY_GROUP = 68
    GROUP_ID_NOT_FOUND = 69
    FETCH_SESSION_ID_NOT_FOUND = 70
    INVALID_FETCH_SESSION_EPOCH = 71
    FENCED_LEADER_EPOCH = 74
    UNKNOWN_LEADER_EPOCH = 75
    UNSUPPORTED_COMPRESSION_TYPE = 76
    MEMBER_ID_REQUIRED = 79
    GROUP_MAX_SIZE_REACHED = 81
    FENCED_INSTANCE_ID = 82
    GROUP_SUBSCRIBED_TO_TOPIC = 86
    INVALID_RECORD = 87


class Reply(dict):
    """The fields that a structure has in its version, also as attributes."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"{name} is not among {list(self)}")
        return self[name]


def api_key(name: str) -> int:
    return _MESSAGES[f"{name}Request"].API_KEY


def _structure(kind: type, fields: dict[str, Any]) -> Any:
    def convert(name: str, value: Any) -> Any:
        field = kind.fields[name]
        if value is None or not field.is_struct_array():
            return value
        return [_structure(field.data_class, item) for item in value]

    return kind(**{name: convert(name, value) for name, value in fields.items()})


def _plain(value: Any, version: int) -> Any:
    if isinstance(value, list):
        return [_plain(item, version) for item in value]
    if not hasattr(value, "fields"):
        return bytes(value) if isinstance(value, memoryview) else value
    reply = Reply()
    for name, field in value.fields.items():
        if field.for_version_q(version):
            reply[name] = _plain(getattr(value, name), version)
            may_lack = field.nullable_for_version_q(version) or field.tag is not None
            # kafka-python makes None of the operations that were not asked for.
            assert reply[name] is not None or may_lack or name == "authorized_operations", name
    return reply


def framed(data: bytes) -> bytes:
    return struct.pack(">i", len(data)) + data


class KafkaClient:
    def __init__(self, port: int, tls: ssl.SSLContext | None = None, client_id: str = "tester"):
        self.socket = socket.create_connection((LOOPBACK, port), timeout=DEADLINE_SECONDS)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_hostname="localhost")
        self.client_id = client_id
        self._number = 0
        self._awaited: deque[tuple[int, type, int]] = deque()

    def close(self) -> None:
        self.socket.close()

    def write_frame(self, data: bytes) -> None:
        self.socket.sendall(framed(data))

    def read_frame(self) -> bytes:
        """Raises ConnectionError if the server closes the connection first."""
        return self._read(*struct.unpack(">i", self._read(4)))

    def _read(self, size: int) -> bytes:
        data = bytearray()
        while len(data) < size:
            if not (part := self.socket.recv(min(size - len(data), MIB))):
                raise ConnectionError("the server closed the connection")
            data += part
        return bytes(data)

    def encode(self, name: str, version: int | None = None, /, **fields) -> bytes:
        """A request for `write_frame`, whose reply `receive` will expect."""
        version = VERSIONS[name][-1] if version is None else version
        request = _structure(_MESSAGES[f"{name}Request"], fields)
        request.API_VERSION = version
        self._number += 1
        request.with_header(self._number, self.client_id)
        if request.expect_response():
            self._awaited.append((self._number, _MESSAGES[f"{name}Response"], version))
        return bytes(request.encode(header=True))

    def send(self, name: str, version: int | None = None, /, **fields) -> None:
        self.write_frame(self.encode(name, version, **fields))

    def receive(self) -> Reply:
        """The reply to the oldest request that has had none."""
        frame = self.read_frame()
        number, kind, version = self._awaited.popleft()
        assert frame[:4] == struct.pack(">i", number), "the replies are out of order"
        response = kind.decode(frame, version=version, header=True)
        exact = len(response.encode(header=True)) == len(frame)
        assert exact, f"{kind.name} has bytes that its layout lacks"
        return _plain(response, response.version)

    def call(self, name: str, version: int | None = None, /, **fields) -> Reply:
        self.send(name, version, **fields)
        return self.receive()

    def topic_names(self) -> list[str]:
        """All that this client may see, sorted."""
        return sorted(topic.name for topic in self.call("Metadata", topics=None).topics)

    def describe_topic(self, topic: str, *, create: bool = False) -> Reply:
        reply = self.call("Metadata", topics=[{"name": topic}], allow_auto_topic_creation=create)
        (described,) = reply.topics
        return described

    def make_topic(self, topic: str = "events") -> str:
        """By first use, so with the server's default number of partitions."""
        wait_until(lambda: self.describe_topic(topic, create=True).partitions, f"topic {topic}")
        return topic

    def send_produce(
        self,
        topic: str,
        batch: bytes | None,
        partition: int = 0,
        *,
        version: int | None = None,
        acks: int = -1,
        **fields,
    ) -> None:
        data = [{"name": topic, "partition_data": [{"index": partition, "records": batch}]}]
        self.send("Produce", version, acks=acks, timeout_ms=30_000, topic_data=data, **fields)

    def receive_produced(self) -> Reply:
        return only(only(self.receive().responses).partition_responses)

    def produce(self, *arguments, **options) -> Reply:
        """Takes what `send_produce` does, and returns the partition's part of the reply."""
        self.send_produce(*arguments, **options)
        return self.receive_produced()

    def append(self, topic: str, batch: bytes, partition: int = 0) -> int:
        """A `produce` that must succeed. Returns the batch's first offset."""
        produced = self.produce(topic, batch, partition)
        assert produced.error_code == Code.NONE, produced
        return produced.base_offset

    def send_fetch(
        self,
        topic: str,
        offset: int = 0,
        partition: int = 0,
        *,
        version: int | None = None,
        partition_max_bytes: int = MIB,
        current_leader_epoch: int = -1,
        **fields,
    ) -> None:
        wanted = {
            "partition": partition,
            "fetch_offset": offset,
            "partition_max_bytes": partition_max_bytes,
            "current_leader_epoch": current_leader_epoch,
        }
        topics = [{"topic": topic, "partitions": [wanted]}]
        self.send("Fetch", version, topics=topics, **({"min_bytes": 1} | fields))

    def receive_fetched(self) -> Reply:
        return only(only(self.receive().responses).partitions)

    def fetch(self, *arguments, **options) -> Reply:
        """Takes what `send_fetch` does, and returns the partition's part of the reply."""
        self.send_fetch(*arguments, **options)
        return self.receive_fetched()

    def batches(self, topic: str, offset: int = 0, partition: int = 0, **options) -> list[Batch]:
        """All, from the one that holds the offset to the partition's end."""
        batches = []
        while True:
            fetched = self.fetch(topic, offset, partition, **options)
            assert fetched.error_code == Code.NONE, fetched
            if offset >= fetched.high_watermark:
                return batches
            batches += decode_batches(fetched.records)
            assert batches and batches[-1].last_offset >= offset, f"stalled at offset {offset}"
            offset = batches[-1].last_offset + 1

    def records(
        self, topic: str, offset: int = 0, partition: int = 0, **options
    ) -> dict[int, Record]:
        """By offset, from this one to the partition's end."""
        return records_of(self.batches(topic, offset, partition, **options), offset)

    def values(self, topic: str, offset: int = 0, partition: int = 0) -> list[bytes | None]:
        return [record.value for record in self.records(topic, offset, partition).values()]

    def list_offset(
        self,
        topic: str,
        timestamp: int = LATEST,
        partition: int = 0,
        *,
        version: int | None = None,
        **fields,
    ) -> Reply:
        wanted = {"partition_index": partition, "timestamp": timestamp, **fields}
        reply = self.call("ListOffsets", version, topics=[{"name": topic, "partitions": [wanted]}])
        return only(only(reply.topics).partitions)

    def delete_records(
        self, topic: str, offset: int, partition: int = 0, *, version: int | None = None
    ) -> Reply:
        topics = [{"name": topic, "partitions": [{"partition_index": partition, "offset": offset}]}]
        reply = self.call("DeleteRecords", version, topics=topics, timeout_ms=30_000)
        return only(only(reply.topics).partitions)


def errors_in(reply: Any) -> set[Code]:
    """All that it has, at any depth."""
    if isinstance(reply, dict):
        own = {Code(reply["error_code"])} if reply.get("error_code") else set()
        return own | errors_in(list(reply.values()))
    return set().union(*map(errors_in, reply)) if isinstance(reply, list) else set()


def only(items: list[Reply]) -> Reply:
    (item,) = items
    return item
