"""Every single flag, at every scope, against every Kafka call."""

from collections.abc import Iterator
from contextlib import closing

import confluent_kafka
import pytest
from confluent_kafka.admin import AdminClient, NewTopic

from harness.kafka_batch import encode_batch
from harness.kafka_client import VERSIONS, Code, KafkaClient, Reply, only
from harness.kafka_sasl import log_in
from harness.state import unchanged
from harness.waiting import DEADLINE_SECONDS
from harness.wire import TopicPath, permissions

# The topic that the calls aim at. Its id differs from its stream's, so that a mix-up shows.
STREAM, TOPIC, NAME = 1, 2, "events"
PATH = TopicPath(STREAM, TOPIC)
TOPIC_RESOURCE, BROKER_RESOURCE = 2, 4


def of_topic(key: str = "name", **partition) -> list[dict]:
    return [{key: NAME, "partitions": [partition]}]


def commit(group: str, offset: int = 1, topics: tuple[str, ...] = (NAME,)) -> tuple[str, dict]:
    partitions = [{"partition_index": 0, "committed_offset": offset}]
    wanted = [{"name": name, "partitions": partitions} for name in topics]
    return "OffsetCommit", {"group_id": group, "topics": wanted}


def join(group: str, instance: str) -> tuple[str, dict]:
    """As a static member, which needs no second try."""
    return "JoinGroup", {
        "group_id": group,
        "group_instance_id": instance,
        "session_timeout_ms": 600_000,
        "rebalance_timeout_ms": 600_000,
        "protocol_type": "consumer",
        "protocols": [{"name": "range", "metadata": bytes(6)}],
    }


def configs(kind: int, name: str, **fields) -> dict:
    return {"resources": [{"resource_type": kind, "resource_name": name, **fields}]}


RETENTION = [{"name": "retention.ms", "value": "86400000"}]
RECORDS = [{"index": 0, "records": encode_batch([b"sent"])}]
NEW = {"name": "new", "num_partitions": 1, "replication_factor": 1}
ASKED = [{"name": NAME, "partition_indexes": [0]}]

# Calls by the right they need, in an order in which all succeed for a user who has every right.
CALLS = {
    "log in": [
        ("Metadata", {"topics": []}),
        ("DescribeCluster", {}),
        ("ListGroups", {}),
        ("InitProducerId", {"transactional_id": None}),
    ],
    "read server": [("DescribeConfigs", configs(BROKER_RESOURCE, "1"))],
    "see": [("Metadata", {"topics": [{"name": NAME}]})],
    "read topic": [("DescribeConfigs", configs(TOPIC_RESOURCE, NAME))],
    "send": [("Produce", {"acks": -1, "topic_data": [{"name": NAME, "partition_data": RECORDS}]})],
    "use groups": [
        ("FindCoordinator", {"coordinator_keys": ["own"]}),
        join("own", "first"),
        ("DescribeGroups", {"groups": ["own"]}),
        ("LeaveGroup", {"group_id": "own", "members": [{"group_instance_id": "first"}]}),
        ("DeleteGroups", {"groups_names": ["own"]}),
    ],
    "poll": [
        ("Fetch", {"topics": of_topic("topic", partition_max_bytes=1)}),
        ("ListOffsets", {"topics": of_topic(timestamp=-1)}),
        ("OffsetForLeaderEpoch", {"topics": of_topic("topic", leader_epoch=1)}),
        ("OffsetFetch", {"groups": [{"group_id": "resting", "topics": ASKED}]}),
        commit("resting", 0),
        ("OffsetDelete", {"group_id": "resting", "topics": of_topic()}),
        ("DeleteGroups", {"groups_names": ["resting"]}),
    ],
    "create": [("CreateTopics", {"topics": [NEW]})],
    "manage": [
        ("AlterConfigs", configs(TOPIC_RESOURCE, NAME, configs=RETENTION)),
        ("IncrementalAlterConfigs", configs(TOPIC_RESOURCE, NAME, configs=RETENTION)),
        ("CreatePartitions", {"topics": [{"name": NAME, "count": 2, "assignments": None}]}),
        ("DeleteRecords", {"topics": of_topic(offset=1)}),
        ("DeleteTopics", {"topic_names": [NAME]}),
    ],
}

GROUPS = {"use groups"}
SEND = {"see", "send"}
POLL = GROUPS | {"see", "poll"}
READ = POLL | {"read topic"}
MANAGE = READ | SEND | {"manage"}
CREATE = MANAGE | {"create"}

TOPIC_RIGHTS = {"manage_topic": MANAGE, "read_topic": READ, "poll": POLL, "send": SEND}
_WIDE_RIGHTS = {"manage_topics": CREATE, "read_topics": READ, "poll": POLL, "send": SEND}
STREAM_RIGHTS = _WIDE_RIGHTS | {"manage_stream": CREATE, "read_stream": READ}
GLOBAL_RIGHTS = _WIDE_RIGHTS | {
    "manage_streams": CREATE,
    "read_streams": READ,
    "manage_servers": {"read server"},
    "read_servers": {"read server"},
    "manage_users": set(),
    "read_users": set(),
}
GRANTS = {
    "no permissions": (None, set()),
    "another stream": (permissions(streams={0: STREAM_RIGHTS}), GROUPS),
    "another topic": (permissions(topics={(STREAM, 1): TOPIC_RIGHTS}), GROUPS),
    "the same topic id elsewhere": (permissions(topics={(0, TOPIC): TOPIC_RIGHTS}), GROUPS),
    **{f"global {f}": (permissions(f), r) for f, r in GLOBAL_RIGHTS.items()},
    **{f"stream {f}": (permissions(streams={STREAM: [f]}), r) for f, r in STREAM_RIGHTS.items()},
    **{f"topic {f}": (permissions(topics={PATH: [f]}), r) for f, r in TOPIC_RIGHTS.items()},
}
DENIALS = {
    "read server": {Code.CLUSTER_AUTHORIZATION_FAILED},
    "use groups": {Code.GROUP_AUTHORIZATION_FAILED},
    "poll": {Code.GROUP_AUTHORIZATION_FAILED, Code.TOPIC_AUTHORIZATION_FAILED},
}


def _codes(value) -> Iterator[int]:
    if isinstance(value, dict):
        yield value.get("error_code", 0)
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _codes(item)


def ask(kafka: KafkaClient, call: tuple[str, dict]) -> Reply:
    return kafka.call(call[0], **call[1])


def errors(kafka: KafkaClient, call: tuple[str, dict]) -> set[Code]:
    """All that the reply has, at any depth."""
    return set(map(Code, filter(None, _codes(ask(kafka, call)))))


def offsets(kafka: KafkaClient, group: str) -> dict[str, int]:
    reply = only(kafka.call("OffsetFetch", groups=[{"group_id": group, "topics": None}]).groups)
    assert reply.error_code == Code.NONE
    return {topic.name: only(topic.partitions).committed_offset for topic in reply.topics}


def visible(kafka: KafkaClient) -> set[str]:
    return {topic.name for topic in kafka.call("Metadata", topics=None).topics}


@pytest.fixture
def alice(client, kafka, connect) -> KafkaClient:
    """A user with no permissions, on a server with two streams of three topics. `kafka` is root."""
    for stream in "shop", "kafka":
        for topic in "a", "b", NAME:
            client.make_topic(topic, stream=stream)
    client.send(PATH, [b"stored"])
    assert not errors(kafka, commit("resting"))
    client.create_user("alice", "secret")
    return log_in(connect(), "alice", "secret")


def test_no_call_is_left_out():
    others = {"ApiVersions", "SaslHandshake", "SaslAuthenticate", "Heartbeat", "SyncGroup"}
    assert {name for calls in CALLS.values() for name, _ in calls} | others == VERSIONS.keys()


@pytest.mark.parametrize("grant", GRANTS)
def test_a_grant_allows_its_calls_and_no_others(client, kafka, alice, grant):
    flags, rights = GRANTS[grant]
    rights = rights | {"log in"}
    client.update_permissions("alice", flags)

    with unchanged(client):
        for right in CALLS.keys() - rights:
            for call in CALLS[right]:
                found = errors(alice, call)
                assert found and found <= DENIALS.get(right, {Code.TOPIC_AUTHORIZATION_FAILED}), (
                    call
                )
    assert (offsets(kafka, "resting"), kafka.values(NAME)) == ({NAME: 1}, [b"stored"])
    assert (NAME in visible(alice)) == ("see" in rights)
    assert bool(alice.call("ListGroups").groups) == ("use groups" in rights)

    for right in filter(rights.__contains__, CALLS):
        for call in CALLS[right]:
            assert not errors(alice, call), call


def test_a_request_over_several_topics_is_judged_topic_by_topic(client, kafka, alice):
    client.update_permissions("alice", permissions(topics={PATH: ["poll", "send"]}))
    names = NAME, "a", "shop.events"
    expected = [Code.NONE, Code.TOPIC_AUTHORIZATION_FAILED, Code.TOPIC_AUTHORIZATION_FAILED]
    for name in names[1:]:
        kafka.append(name, encode_batch([b"private"]))

    data = [{"name": name, "partition_data": RECORDS} for name in names]
    produced = alice.call("Produce", acks=-1, topic_data=data).responses
    assert [only(topic.partition_responses).error_code for topic in produced] == expected
    assert [kafka.list_offset(name).offset for name in names] == [2, 1, 1]

    wanted = [{"topic": name, "partitions": [{"partition_max_bytes": 9999}]} for name in names]
    fetched = [only(topic.partitions) for topic in alice.call("Fetch", topics=wanted).responses]
    assert [partition.error_code for partition in fetched] == expected
    assert [(p.high_watermark, p.records) for p in fetched[1:]] == [(-1, b"")] * 2

    committed = ask(alice, commit("mixed", topics=names)).topics
    assert [only(topic.partitions).error_code for topic in committed] == expected
    assert offsets(kafka, "mixed") == {NAME: 1}
    assert not errors(kafka, commit("mixed", topics=names))
    assert offsets(alice, "mixed") == {NAME: 1}

    assert visible(alice) == {NAME}
    assert alice.describe_topic("a").partitions == []


def test_first_use_creates_a_topic_only_for_one_who_may(client, alice):
    client.update_permissions("alice", permissions("send", "poll", streams={0: ["manage_stream"]}))
    with unchanged(client):
        assert alice.describe_topic("new", create=True).error_code != Code.NONE
    client.update_permissions("alice", permissions(streams={STREAM: ["manage_topics"]}))
    assert alice.describe_topic("new", create=True).error_code == Code.NONE


def test_a_group_with_members_is_closed_to_narrower_users(client, kafka, alice):
    leader = ask(kafka, join("busy", "first"))
    claim = {"group_id": "busy", "member_id": leader.member_id, "generation_id": 1}
    sync = "SyncGroup", claim | {"protocol_type": "consumer", "protocol_name": "range"}
    assert not errors(kafka, sync)
    _, committing = commit("busy")
    committing |= {"member_id": leader.member_id, "generation_id_or_member_epoch": 1}
    calls = [
        sync,
        ("Heartbeat", claim),
        ("OffsetCommit", committing),
        ("DescribeGroups", {"groups": ["busy"]}),
        ("OffsetDelete", {"group_id": "busy", "topics": of_topic()}),
        ("LeaveGroup", {"group_id": "busy", "members": [{"member_id": leader.member_id}]}),
        ("DeleteGroups", {"groups_names": ["busy"]}),
        join("busy", "first"),
    ]
    for flags in permissions("send"), permissions(streams={STREAM: STREAM_RIGHTS}):
        client.update_permissions("alice", flags)
        for call in calls:
            assert errors(alice, call) == {Code.GROUP_AUTHORIZATION_FAILED}, call
    assert not errors(kafka, ("Heartbeat", claim))

    client.update_permissions("alice", permissions("poll"))
    for call in calls:
        assert not errors(alice, call), call


def test_a_waiting_fetch_gets_nothing_after_its_right_is_lost(client, alice):
    client.update_permissions("alice", permissions("poll"))
    assert alice.values(NAME) == [b"stored"]
    alice.send_fetch(NAME, 1, max_wait_ms=600_000)
    client.update_permissions("alice", permissions("send"))
    client.send(PATH, [b"too late"])
    fetched = alice.receive_fetched()
    assert (fetched.error_code, fetched.records) == (Code.TOPIC_AUTHORIZATION_FAILED, b"")


def test_a_real_client_reports_each_denial(server, client, alice):
    config = {
        "bootstrap.servers": server.bootstrap,
        "security.protocol": "SASL_PLAINTEXT",
        "sasl.mechanism": "SCRAM-SHA-512",
        "sasl.username": "alice",
        "sasl.password": "secret",
    }
    client.update_permissions("alice", permissions(topics={PATH: ["send"]}))
    outcomes = {}
    producer = confluent_kafka.Producer(config)
    for name in NAME, "a":
        producer.produce(name, b"x", on_delivery=lambda e, m: outcomes.update({m.topic(): e}))
    assert producer.flush(DEADLINE_SECONDS) == 0
    assert (outcomes[NAME], outcomes["a"].code()) == (None, Code.TOPIC_AUTHORIZATION_FAILED)

    with closing(confluent_kafka.Consumer(config | {"group.id": "own"})) as consumer:
        consumer.subscribe([NAME])
        assert consumer.poll(DEADLINE_SECONDS).error().code() == Code.GROUP_AUTHORIZATION_FAILED

    admin = AdminClient(config)
    assert list(admin.list_topics(timeout=DEADLINE_SECONDS).topics) == [NAME]
    with pytest.raises(confluent_kafka.KafkaException, match="TOPIC_AUTHORIZATION_FAILED"):
        admin.create_topics([NewTopic("new", 1)])["new"].result()
