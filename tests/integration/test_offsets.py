"""The stored offsets of single consumers."""

import pytest

from harness.batch import numbered
from harness.client import refused
from harness.protocol import U64_MAX, Status, Strategy
from harness.records import Offset
from harness.wire import Group, TopicPath


@pytest.fixture
def topic(client):
    """Ten messages in each of partitions 0 and 1, and none in partition 2."""
    topic = client.make_topic(partitions=3)
    for partition in 0, 1:
        client.send(topic, numbered(10), partition)
    return topic


def test_offset_zero_differs_from_none(client, topic):
    assert client.offset(topic, "reader") is None

    client.store_offset(topic, "reader", 0)

    assert client.offset(topic, "reader") == Offset(partition=0, current=9, stored=0)
    assert client.poll(topic, Strategy.NEXT, consumer="reader", count=1).offsets == [1]


def test_offsets_are_kept_per_consumer_and_partition(client, topic):
    group = client.create_group(topic, "reader")
    client.join(topic, group.id)
    consumers = ["reader", "other", group.id, 7, Group(group.id)]
    places = [(consumer, partition) for consumer in consumers for partition in (0, 1)]

    for offset, (consumer, partition) in enumerate(places):
        client.store_offset(topic, consumer, offset, partition)

    assert [client.offset(topic, *place).stored for place in places] == list(range(10))
    assert client.offset(topic, Group("reader"), 1) == Offset(1, 9, 9)


def test_no_partition_means_partition_0(client, topic):
    client.store_offset(topic, "reader", 4, partition=None)

    assert client.offset(topic, "reader", None) == client.offset(topic, "reader") == Offset(0, 9, 4)


def test_a_store_may_rewind_but_auto_commit_never_does(client, topic):
    client.poll(topic, Strategy.OFFSET, 5, count=3, consumer="reader", commit=True)
    assert client.offset(topic, "reader").stored == 7

    client.poll(topic, Strategy.FIRST, count=2, consumer="reader", commit=True)
    assert client.offset(topic, "reader").stored == 7

    client.store_offset(topic, "reader", 2)
    assert client.offset(topic, "reader").stored == 2


def test_an_empty_poll_commits_nothing(client, topic):
    client.poll(topic, Strategy.OFFSET, 10, consumer="reader", commit=True)
    client.poll(topic, count=0, consumer="reader", commit=True)
    client.poll(topic, partition=2, consumer="reader", commit=True)

    assert client.offset(topic, "reader") is None
    assert client.offset(topic, "reader", 2) is None


def test_an_offset_past_the_newest_message_is_refused(client, topic):
    client.store_offset(topic, "reader", 9)

    for offset, partition in (10, 0), (U64_MAX, 0), (0, 2):
        with refused(Status.INVALID_OFFSET):
            client.store_offset(topic, "reader", offset, partition)

    assert client.offset(topic, "reader").stored == 9


def test_a_deleted_offset_is_gone(client, topic):
    client.store_offset(topic, "reader", 5)

    client.delete_offset(topic, "reader")

    assert client.offset(topic, "reader") is None
    assert client.poll(topic, Strategy.NEXT, consumer="reader", count=1).offsets == [0]
    with refused(Status.OFFSET_NOT_FOUND):
        client.delete_offset(topic, "reader")


def test_an_offset_write_to_a_missing_target_is_not_found(client, topic):
    for path, partition in (
        (TopicPath("missing", topic.topic), 0),
        (TopicPath(topic.stream, "missing"), 0),
        (topic, 3),
    ):
        with refused(Status.NOT_FOUND):
            client.store_offset(path, "reader", 0, partition)
        with refused(Status.NOT_FOUND):
            client.delete_offset(path, "reader", partition)


def test_the_offset_in_a_missing_topic_is_empty(client, topic):
    assert client.offset(TopicPath("missing", topic.topic), "reader") is None
    assert client.offset(TopicPath(topic.stream, "missing"), "reader") is None


@pytest.mark.parametrize("durability", ["replicated", "persisted"])
@pytest.mark.parametrize("kill", [False, True], ids=["SIGTERM", "SIGKILL"])
def test_stores_rewinds_and_deletions_survive_a_restart(server, client, durability, kill):
    topic = client.make_topic(consumer_offset_durability=durability)
    client.send(topic, numbered(10))
    for consumer in "stored", "rewound", "deleted":
        client.store_offset(topic, consumer, 8)
    client.store_offset(topic, "rewound", 1)
    client.delete_offset(topic, "deleted")
    client.poll(topic, count=4, consumer="automatic", commit=True)

    server.restart(kill=kill)

    client = server.login()
    kept = [client.offset(topic, name).stored for name in ("stored", "rewound", "automatic")]
    assert kept == [8, 1, 3]
    assert client.offset(topic, "deleted") is None
