"""Frames, ApiVersions, Metadata and the names of topics."""

import random
import re
import socket
import struct
from contextlib import closing, suppress

import pytest

from harness import FULL, MIB
from harness.connection import LOOPBACK
from harness.kafka_batch import Record, encode_batch
from harness.kafka_client import VERSIONS, Code, KafkaClient, api_key, framed, only
from harness.kafka_groups import subscription
from harness.wire import TopicPath, permissions


def test_the_advertised_versions_are_those_that_the_tests_use(kafka):
    served = {api_key(name): versions for name, versions in VERSIONS.items()}
    for version in VERSIONS["ApiVersions"]:
        listed = kafka.call("ApiVersions", version).api_keys
        assert {k.api_key: range(k.min_version, k.max_version + 1) for k in listed} == served


def test_a_later_api_versions_is_answered_in_version_0(kafka):
    kafka.write_frame(struct.pack(">hhih", 18, 99, 7, -1) + b"\0what is to come")
    reply = kafka.read_frame()
    number, error, count = struct.unpack_from(">ihi", reply)
    ranges = list(struct.iter_unpack(">hhh", reply[10:]))
    assert (number, error, count) == (7, Code.UNSUPPORTED_VERSION, len(ranges))
    assert (18, 0, VERSIONS["ApiVersions"][-1]) in ranges
    assert kafka.call("ApiVersions").error_code == Code.NONE


def test_unknown_tagged_fields_are_skipped(kafka, events):
    tags = b"\x02" + b"\x05\x03abc" + b"\x63\x00"
    header = kafka.encode("Metadata", 9)[:8] + struct.pack(">h", -1) + tags
    kafka.write_frame(header + b"\x02\x07events" + tags + bytes(3) + tags)
    assert only(kafka.receive().topics).partitions


def test_a_request_that_is_not_understood_ends_only_its_connection(connect, kafka, events):
    def is_hung_up_on(data: bytes) -> bool:
        stranger = connect()
        stranger.socket.sendall(data)
        try:
            return not stranger.read_frame()
        except ConnectionError:
            return True
        finally:
            stranger.close()

    scribe = connect()
    data = [{"name": events, "partition_data": [{"records": encode_batch([b"v"])}]}]
    requests = [scribe.encode("Produce", version, acks=1, topic_data=data) for version in (8, 9)]
    wrong = [framed(request[:size]) for request in requests for size in range(0, len(request), 3)]
    wrong += [framed(scribe.encode("Metadata", 10)), framed(scribe.encode("Fetch", 3))]
    wrong += [framed(scribe.encode("ListTransactions", 0))]
    wrong += [framed(scribe.encode("Metadata", 1)[:-4] + struct.pack(">i", 2**31 - 1))]
    wrong += [struct.pack(">i", size) for size in (-1, 100 * MIB + 1)]
    assert [data for data in wrong if not is_hung_up_on(data)] == []
    assert kafka.list_offset(events).offset == 0


def test_metadata_in_every_version(server, client, kafka):
    client.make_topic(partitions=2)
    for version in VERSIONS["Metadata"]:
        reply = kafka.call("Metadata", version, topics=None)
        broker, topic = only(reply.brokers), only(reply.topics)
        assert (broker.host, broker.port) == (LOOPBACK, server.kafka_port)
        assert reply.get("controller_id", broker.node_id) == broker.node_id
        assert (topic.error_code, topic.name) == (Code.NONE, "shop.events")
        assert [
            (p.partition_index, [p.leader_id], p.replica_nodes, p.isr_nodes)
            for p in topic.partitions
        ] == [(index, *[[broker.node_id]] * 3) for index in range(2)]
        assert len(kafka.call("Metadata", version, topics=[]).topics) == (version == 0)


@pytest.mark.settings({"kafka.advertised_address": "localhost:19092"})
def test_every_call_gives_the_advertised_address(kafka):
    nodes = [only(kafka.call("Metadata").brokers)]
    nodes += [only(kafka.call("DescribeCluster", v).brokers) for v in VERSIONS["DescribeCluster"]]
    nodes += [kafka.call("FindCoordinator", v, key="a") for v in VERSIONS["FindCoordinator"][:4]]
    nodes += kafka.call("FindCoordinator", 4, coordinator_keys=["a", "b"]).coordinators
    assert {(node.host, node.port) for node in nodes} == {("localhost", 19092)}
    assert [node.key for node in nodes[-2:]] == ["a", "b"]


@pytest.mark.parametrize(
    ("setting", "host", "port"),
    [
        (None, "127.0.0.1", None),
        ("localhost", "localhost", None),
        ("kafka.example.com:19092", "kafka.example.com", 19092),
        ("[::1]:19092", "::1", 19092),
    ],
)
def test_the_advertised_address(new_server, setting, host, port):
    server = new_server({"kafka.advertised_address": setting} if setting else {})
    server.start()
    with closing(KafkaClient(server.kafka_port)) as kafka:
        told = [
            only(kafka.call("Metadata").brokers),
            only(kafka.call("DescribeCluster").brokers),
            only(kafka.call("FindCoordinator", coordinator_keys=["readers"]).coordinators),
            kafka.call("FindCoordinator", 0, key="readers"),
        ]
    assert {(node.host, node.port) for node in told} == {(host, port or server.kafka_port)}


def test_the_cluster_id_lasts(server, kafka, connect):
    cluster_id = kafka.call("Metadata").cluster_id
    assert re.fullmatch(r"[\w-]{22}", cluster_id)
    server.restart()
    assert connect().call("DescribeCluster").cluster_id == cluster_id


@pytest.mark.settings({"kafka.default_partitions": 3})
def test_a_topic_is_created_on_first_use_if_the_client_allows_it(client, kafka):
    assert kafka.describe_topic("a").error_code == Code.UNKNOWN_TOPIC_OR_PARTITION
    assert client.streams() == []
    assert len(kafka.describe_topic("a", create=True).partitions) == 3
    reply = kafka.call("Metadata", 3, topics=[{"name": name} for name in "bcb"])
    assert [(topic.name, len(topic.partitions)) for topic in reply.topics] == [("b", 3), ("c", 3)]
    assert [topic.name for topic in client.topics("kafka")] == ["a", "b", "c"]


@pytest.mark.settings({"kafka.auto_create_topics": "false"})
def test_creation_on_first_use_can_be_turned_off(kafka):
    assert kafka.describe_topic("a", create=True).error_code == Code.UNKNOWN_TOPIC_OR_PARTITION


def test_clients_that_create_the_same_topic_all_get_it(connect):
    clients = [connect() for _ in range(8)]
    for kafka in clients:
        kafka.send("Metadata", topics=[{"name": "a"}])
    assert [len(only(kafka.receive().topics).partitions) for kafka in clients] == [1] * 8


def test_names_that_kafka_forbids(kafka):
    for name in "", ".", "..", "a b", "a/b", "é", "n" * 250:
        assert kafka.describe_topic(name, create=True).error_code == Code.INVALID_TOPIC_EXCEPTION
    legal = sorted(["n" * 249, "...", "7", "A-z_0.9"])
    assert [kafka.make_topic(name) for name in legal] == kafka.topic_names()


def test_a_topic_has_one_name_or_none(server, client, kafka, connect):
    client.make_topic("plain", stream="kafka")
    first = client.make_topic("b.c", stream="a")
    shadowed = client.make_topic("c", stream="a.b")
    illegal = client.make_topic("with space")
    assert kafka.topic_names() == ["a.b.c", "plain"]
    assert kafka.describe_topic("kafka.plain").error_code == Code.UNKNOWN_TOPIC_OR_PARTITION
    kafka.make_topic("a.b.c")
    client.update_topic(shadowed, shadowed.topic, kafka_name="second")
    client.update_topic(illegal, illegal.topic, kafka_name="third")
    server.restart(kill=True)
    client, kafka = server.login(), connect()
    assert kafka.topic_names() == ["a.b.c", "plain", "second", "third"]
    for name, topic in [("a.b.c", first), ("second", shadowed), ("third", illegal)]:
        kafka.append(name, encode_batch([name.encode()]))
        assert client.payloads(topic) == [name.encode()]


def test_a_name_follows_its_topic_and_stream(client, kafka):
    topic = client.make_topic()
    client.update_topic(topic, "orders")
    assert kafka.topic_names() == ["shop.orders"]
    client.update_stream("shop", "store")
    assert kafka.topic_names() == ["store.orders"]
    client.delete_topic(TopicPath("store", "orders"))
    assert kafka.topic_names() == []


def test_metadata_tells_a_client_what_it_may_do(server, client, connect):
    def operations() -> set[int]:
        reply = connect().call("Metadata", topics=None, include_topic_authorized_operations=True)
        return only(reply.topics).authorized_operations

    client.make_topic()
    client.create_user("writer", "a password", permissions("send"))
    assert operations() == {3, 4, 5, 6, 7, 8, 10, 11}
    server.settings["kafka.anonymous_user"] = "writer"
    server.restart()
    assert operations() == {4, 8}  # write and describe


def test_requests_with_a_byte_changed_do_no_harm(server, connect, kafka, events):
    """Each is answered or hung up on, and the server's fixture judges how it ends."""
    partitions = [{"partition_index": 0}]
    topics = [{"name": events, "partitions": partitions}]
    member = {"group_id": "g", "member_id": "m", "group_instance_id": "i"}
    batch = encode_batch([Record(b"v", b"k", ((b"h", b"1"),))], "lz4")
    requests = {
        "Produce": {
            "acks": 1,
            "topic_data": [{"name": events, "partition_data": [{"records": batch}]}],
        },
        "Fetch": {"topics": [{"topic": events, "partitions": [{"partition_max_bytes": 99}]}]},
        "ListOffsets": {"topics": topics},
        "OffsetForLeaderEpoch": {"topics": [{"topic": events, "partitions": [{}]}]},
        "DeleteRecords": {"topics": topics},
        "Metadata": {"topics": [{"name": events}]},
        "JoinGroup": member
        | {"member_id": "", "session_timeout_ms": 6000, "protocol_type": "consumer"}
        | {"protocols": [{"name": "range", "metadata": subscription(events)}]},
        "SyncGroup": member | {"assignments": [{"member_id": "m", "assignment": b"a"}]},
        "LeaveGroup": {"group_id": "g", "members": [{"group_instance_id": "i"}]},
        "OffsetCommit": {"group_id": "tool", "topics": topics},
        "OffsetDelete": {"group_id": "g", "topics": topics},
        "OffsetFetch": {"groups": [{"group_id": "tool", "topics": None}]},
        "DescribeGroups": {"groups": ["g", ""]},
    }
    dice, scribe, answered = random.Random(1), connect(), 0
    for _ in range(2000 if FULL else 150):
        name = dice.choice(list(requests))
        request = bytearray(scribe.encode(name, dice.choice(VERSIONS[name]), **requests[name]))
        request[dice.randrange(8, len(request))] = dice.choice([0, 1, 2, 0x7F, 0x80, 0xFF])
        with closing(KafkaClient(server.kafka_port)) as stranger, suppress(ConnectionError):
            stranger.write_frame(request)
            stranger.socket.shutdown(socket.SHUT_WR)  # which ends any wait
            assert stranger.read_frame()[:4] == request[4:8]
            answered += 1
    assert answered > 50
    kafka.append(events, batch)
