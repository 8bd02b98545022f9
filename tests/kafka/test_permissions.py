"""Requests over several topics, other users' groups, and what a real client makes of a denial."""

from contextlib import closing

import confluent_kafka
import pytest
from confluent_kafka.admin import AdminClient, NewTopic

from harness.kafka_batch import encode_batch
from harness.kafka_client import Code, KafkaClient, errors_in, only
from harness.kafka_sasl import log_in
from harness.operations import NAME, PATH, RECORDS, STREAM, commit, join, of_topic
from harness.protocol import STREAM_FLAGS
from harness.state import unchanged
from harness.waiting import DEADLINE_SECONDS
from harness.wire import permissions


def errors(kafka: KafkaClient, call: tuple[str, dict]) -> set[Code]:
    return errors_in(kafka.call(call[0], **call[1]))


def offsets(kafka: KafkaClient, group: str) -> dict[str, int]:
    reply = only(kafka.call("OffsetFetch", groups=[{"group_id": group, "topics": None}]).groups)
    assert reply.error_code == Code.NONE
    return {topic.name: only(topic.partitions).committed_offset for topic in reply.topics}


@pytest.fixture
def alice(client, kafka, connect) -> KafkaClient:
    """A user with no permissions, on a server with two streams of three topics. `kafka` is root."""
    for stream in "shop", "kafka":
        for topic in "a", "b", NAME:
            client.make_topic(topic, stream=stream)
    client.send(PATH, [b"stored"])
    client.create_user("alice", "secret")
    return log_in(connect(), "alice", "secret")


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

    committed = alice.call("OffsetCommit", **commit("mixed", topics=names)).topics
    assert [only(topic.partitions).error_code for topic in committed] == expected
    assert offsets(kafka, "mixed") == {NAME: 1}
    assert not errors(kafka, ("OffsetCommit", commit("mixed", topics=names)))
    assert offsets(alice, "mixed") == {NAME: 1}

    assert alice.topic_names() == [NAME]
    assert alice.describe_topic("a").partitions == []


def test_first_use_creates_a_topic_only_for_one_who_may(client, alice):
    client.update_permissions("alice", permissions("send", "poll", streams={0: ["manage_stream"]}))
    with unchanged(client):
        assert alice.describe_topic("new", create=True).error_code != Code.NONE
    client.update_permissions("alice", permissions(streams={STREAM: ["manage_topics"]}))
    assert alice.describe_topic("new", create=True).error_code == Code.NONE


def test_a_group_with_members_is_closed_to_narrower_users(client, kafka, alice):
    leader = kafka.call("JoinGroup", **join("busy", "first"))
    claim = {"group_id": "busy", "member_id": leader.member_id, "generation_id": 1}
    sync = "SyncGroup", claim | {"protocol_type": "consumer", "protocol_name": "range"}
    assert not errors(kafka, sync)
    committing = commit("busy")
    committing |= {"member_id": leader.member_id, "generation_id_or_member_epoch": 1}
    calls = [
        sync,
        ("Heartbeat", claim),
        ("OffsetCommit", committing),
        ("DescribeGroups", {"groups": ["busy"]}),
        ("OffsetDelete", {"group_id": "busy", "topics": of_topic()}),
        ("LeaveGroup", {"group_id": "busy", "members": [{"member_id": leader.member_id}]}),
        ("DeleteGroups", {"groups_names": ["busy"]}),
        ("JoinGroup", join("busy", "first")),
    ]
    for flags in permissions("send"), permissions(streams={STREAM: STREAM_FLAGS}):
        client.update_permissions("alice", flags)
        for call in calls:
            assert errors(alice, call) == {Code.GROUP_AUTHORIZATION_FAILED}, call
    assert not errors(kafka, ("Heartbeat", claim))

    client.update_permissions("alice", permissions("poll"))
    for call in calls:
        assert not errors(alice, call), call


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
