"""Topics and their partitions."""

import pytest

from harness.batch import numbered
from harness.client import refused
from harness.protocol import Status
from harness.state import unchanged
from harness.storage import partition_directories
from harness.waiting import now_us, wait_until
from harness.wire import Group, TopicPath


def test_a_topic_is_found_by_id_by_name_and_in_the_list(client):
    client.create_stream("shop")
    before = now_us()

    first, second = client.create_topic("shop", "first", 3), client.create_topic(0, "second")

    assert (first.id, second.id) == (0, 1)
    assert before <= first.created <= now_us()
    assert [partition.id for partition in first.partitions] == [0, 1, 2]
    for partition in first.partitions:
        assert (partition.segments, partition.current_offset, partition.messages) == (1, 0, 0)
        assert before <= partition.created <= now_us()
    assert client.topic(TopicPath(0, 0)) == client.topic(TopicPath("shop", "first")) == first
    assert [topic.name for topic in client.topics("shop")] == ["first", "second"]


def test_ids_and_names_are_per_stream(client):
    here, there = client.make_topic(stream="here"), client.make_topic(stream="there")
    client.send(here, [b"here"])

    assert client.topic(here).id == client.topic(there).id == 0
    assert client.payloads(there) == []


def test_a_topic_adds_up_its_partitions(client):
    path = client.make_topic(partitions=3)
    client.send(path, numbered(5, size=1000), 0)
    client.send(path, numbered(2, size=1000), 2)

    topic = client.topic(path)

    assert [(p.messages, p.current_offset) for p in topic.partitions] == [(5, 4), (0, 0), (2, 1)]
    assert topic.messages == 7
    assert 7000 <= topic.size == sum(p.size for p in topic.partitions) < 14000


def test_a_taken_name_is_refused(client):
    client.make_topic("first")
    second = client.make_topic("second")

    with unchanged(client):
        with refused(Status.TOPIC_EXISTS):
            client.create_topic("shop", "first")
        with refused(Status.TOPIC_EXISTS):
            client.update_topic(second, "first")
        client.update_topic(second, "second")


def test_a_renamed_topic_keeps_its_messages(client, topic):
    client.send(topic, [b"kept"])

    client.update_topic(topic, "renamed")

    assert client.topic(topic) is None
    assert client.payloads(TopicPath(topic.stream, "renamed")) == [b"kept"]


@pytest.mark.parametrize(
    ("missing", "status"),
    [
        (TopicPath("missing", "events"), Status.STREAM_NOT_FOUND),
        (TopicPath(9, 0), Status.STREAM_NOT_FOUND),
        (TopicPath("shop", "missing"), Status.TOPIC_NOT_FOUND),
        (TopicPath(0, 9), Status.TOPIC_NOT_FOUND),
    ],
    ids=str,
)
@pytest.mark.usefixtures("topic")
def test_a_missing_topic_is_empty_to_get_and_an_error_otherwise(client, missing, status):
    assert client.topic(missing) is None
    with unchanged(client):
        for action, *arguments in (
            (client.update_topic, "name"),
            (client.delete_topic,),
            (client.purge_topic,),
            (client.create_partitions, 1),
            (client.delete_partitions, 1),
            (client.delete_segments, 1),
            (client.poll,),
            (client.flush,),
            (client.groups,),
            (client.group, "readers"),
            (client.create_group, "readers"),
            (client.delete_group, "readers"),
            (client.join, "readers"),
            (client.leave, "readers"),
        ):
            with refused(status):
                action(missing, *arguments)


def test_a_missing_stream_lists_no_topics_and_takes_none(client):
    assert client.topics("missing") == []
    with refused(Status.STREAM_NOT_FOUND):
        client.create_topic("missing", "events")


def test_a_topic_is_created_with_0_to_1000_partitions(client):
    empty, wide = client.make_topic("empty", 0), client.make_topic("wide", 1000)

    assert client.topic(empty).partitions == []
    for choice in None, b"key", 0:
        with refused():
            client.send(empty, [b"nowhere to go"], choice)
    assert client.send(wide, [b"last"], 999).partition == 999
    with refused(Status.TOO_MANY_PARTITIONS):
        client.make_topic("too wide", 1001)


def test_partitions_come_and_go_at_the_end(client):
    topic = client.make_topic(partitions=2)
    client.create_partitions(topic, 2)
    for partition in range(4):
        client.send(topic, [b"%d" % partition], partition)

    client.delete_partitions(topic, 3)

    assert [partition.id for partition in client.topic(topic).partitions] == [0]
    assert client.payloads(topic) == [b"0"]
    with refused(Status.PARTITION_NOT_FOUND):
        client.poll(topic, partition=1)


def test_bad_partition_counts_are_refused(client, topic):
    with unchanged(client):
        for change in client.create_partitions, client.delete_partitions:
            for count in 0, 1001:
                with refused(Status.TOO_MANY_PARTITIONS):
                    change(topic, count)
        with refused(Status.INVALID_PARTITION_COUNT):
            client.delete_partitions(topic, 2)


def test_a_recreated_partition_inherits_nothing(server, client):
    topic = client.make_topic(partitions=2)
    client.send(topic, numbered(5), 1)
    client.store_offset(topic, "reader", 3, partition=1)

    client.delete_partitions(topic, 1)
    wait_until(lambda: not partition_directories(server), "the files to go")
    client.create_partitions(topic, 1)

    assert client.send(topic, [b"new"], 1).offset == 0
    assert client.payloads(topic, 1) == [b"new"]
    assert client.offset(topic, "reader", partition=1) is None


def test_a_topic_with_a_reused_id_inherits_nothing(server, client, topic):
    client.send(topic, numbered(5))
    client.store_offset(topic, "reader", 3)
    client.create_group(topic, "readers")
    client.join(topic, "readers")
    client.store_offset(topic, Group("readers"), 3)

    client.delete_topic(topic)
    wait_until(lambda: not partition_directories(server), "the files to go")

    assert client.create_topic(*topic).id == 0
    assert client.send(topic, numbered(5, start=5)).offset == 0
    assert client.groups(topic) == []
    assert client.me().groups == []
    client.create_group(topic, "readers")
    server.restart(kill=True)
    client = server.login()
    assert client.payloads(topic) == numbered(5, start=5)
    assert client.offset(topic, "reader") is None
    assert client.offset(topic, Group("readers")) is None


def test_purge_restarts_offsets_and_keeps_members(client, topic):
    client.send(topic, numbered(5))
    client.store_offset(topic, "reader", 3)
    client.create_group(topic, "readers")
    client.join(topic, "readers")
    client.store_offset(topic, Group("readers"), 3)

    client.purge_topic(topic)

    assert client.payloads(topic) == []
    assert client.topic(topic).messages == 0
    assert client.offset(topic, "reader") is None
    assert client.offset(topic, Group("readers")) is None
    assert client.sync(topic, "readers").partitions == [0]
    assert client.send(topic, [b"new"]).offset == 0
