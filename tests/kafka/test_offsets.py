"""The offsets that Kafka groups commit."""

import pytest

from harness.batch import numbered
from harness.kafka_batch import encode_batch
from harness.kafka_client import VERSIONS, Code, only
from harness.kafka_groups import GROUP, Member, assemble, delete_group, describe_group, subscription
from harness.wire import Group, TopicPath

EVENTS = TopicPath("kafka", "events")
NONE = -1, ""


@pytest.fixture
def tool(kafka, events) -> Member:
    """Has not joined. The topic has ten records."""
    kafka.append(events, encode_batch(numbered(10)))
    return Member(kafka)


def stored(member: Member, topic: str = "events", partition: int = 0) -> tuple[int, str]:
    committed = member.committed(topic, partition)
    assert committed.error_code == Code.NONE
    return committed.committed_offset, committed.metadata


def test_every_version(tool, events):
    for version in VERSIONS["OffsetCommit"]:
        note = f"é {version}"
        assert tool.commit(events, version, metadata=note, leader_epoch=7, version=version) == 0
        for reading in VERSIONS["OffsetFetch"]:
            read = tool.committed(events, version=reading)
            assert (read.error_code, read.committed_offset, read.metadata) == (0, version, note)
            assert reading < 5 or read.committed_leader_epoch == (7 if version >= 6 else -1)


def test_no_commit_is_no_error(tool, events):
    assert stored(tool) == NONE
    assert tool.commit(events, 3) == Code.NONE
    assert stored(tool, partition=1) == stored(tool, "missing") == NONE
    assert stored(Member(tool.kafka, "other")) == NONE


def test_all_of_a_groups_offsets_are_fetched_at_once(client, tool, events):
    client.make_topic(partitions=3)
    client.make_topic("unread")
    for topic, partition in [(events, 0), ("shop.events", 0), ("shop.events", 2)]:
        tool.commit(topic, 0, partition)
    for version in VERSIONS["OffsetFetch"][1:]:
        topics = tool.fetch_offsets(None, version).topics
        found = {
            topic.name: [each.partition_index for each in topic.partitions] for topic in topics
        }
        assert found == {events: [0], "shop.events": [0, 2]}
    groups = [{"group_id": name, "topics": None} for name in (GROUP, "other")]
    reply = tool.kafka.call("OffsetFetch", groups=groups)
    assert {group.group_id: len(group.topics) for group in reply.groups} == {GROUP: 2, "other": 0}


def test_too_many_groups_at_once_are_told_to_ask_again(client, kafka):
    client.make_topic(partitions=511)
    groups = [{"group_id": f"group {number}", "topics": None} for number in range(2054)]
    errors = [group.error_code for group in kafka.call("OffsetFetch", groups=groups).groups]
    assert errors == [Code.NONE] * 2048 + [Code.COORDINATOR_LOAD_IN_PROGRESS] * 6


def test_commits_that_are_refused_change_nothing(connect, tool, events):
    assert tool.commit(events, 1, metadata="m" * 4096) == Code.NONE
    assert tool.commit(events, 2, metadata="m" * 4097) == Code.OFFSET_METADATA_TOO_LARGE
    assert tool.commit("missing", 2) == tool.commit(events, 2, 1) == Code.UNKNOWN_TOPIC_OR_PARTITION
    assert tool.commit(events, 2, group_id="") == Code.INVALID_GROUP_ID
    assemble(Member(connect()))
    assert tool.commit(events, 2) == Code.UNKNOWN_MEMBER_ID
    assert stored(tool) == (1, "m" * 4096)


def test_one_answer_is_bounded_whatever_is_asked(connect, tool, events):
    tool.commit(events, 1, metadata="m" * 4096)
    with pytest.raises(ConnectionError):
        Member(connect()).fetch_offsets({events: [0] * 100_000})
    assert stored(tool)[0] == 1


@pytest.mark.parametrize("kill", [False, True])
def test_offsets_and_metadata_survive_a_restart(server, connect, tool, events, kill):
    other = Member(tool.kafka, "other")
    tool.commit(events, 9, metadata="first")
    tool.commit(events, 4, metadata="stream time", leader_epoch=1)
    other.commit(events, 10, metadata=None)
    server.restart(kill=kill)
    tool.kafka = other.kafka = connect()
    assert (stored(tool), stored(other)) == ((4, "stream time"), (10, ""))
    assert tool.committed(events).committed_leader_epoch == 1
    assert describe_group(tool.kafka).group_state == "Empty"


def test_an_offset_past_the_end_lasts_until_a_restart(server, connect, tool, events):
    tool.commit(events, 500, metadata="m")
    assert stored(tool) == (500, "m")
    server.restart()
    assert stored(Member(connect())) == (10, "m")


def test_what_was_deleted_stays_deleted(server, connect, tool, events):
    others = [Member(tool.kafka, name) for name in ("one offset", "negative")]
    for member in tool, *others:
        assert member.commit(events, 3, metadata="m") == Code.NONE
    assert delete_group(tool.kafka) == Code.NONE
    assert only(only(others[0].delete_offset(events).topics).partitions).error_code == Code.NONE
    assert others[1].commit(events, -1) == Code.NONE
    assemble(Member(connect()))  # a new group of the old name
    for _ in range(2):
        assert [stored(Member(connect(), each.group)) for each in (tool, *others)] == [NONE] * 3
        server.restart(kill=True)


def test_the_offset_of_a_topic_in_use_is_not_deleted(client, connect, tool, events):
    def deletion(topic: str) -> int:
        return only(only(tool.delete_offset(topic).topics).partitions).error_code

    assert tool.delete_offset(events).error_code == Code.GROUP_ID_NOT_FOUND
    client.make_topic()
    for topic in events, "shop.events":
        tool.commit(topic, 0)
    assemble(Member(connect()))
    assert deletion(events) == Code.GROUP_SUBSCRIBED_TO_TOPIC
    assert deletion("shop.events") == Code.NONE
    assert deletion("missing") == Code.UNKNOWN_TOPIC_OR_PARTITION
    assert (stored(tool), stored(tool, "shop.events")) == ((0, ""), NONE)


def test_a_long_subscription_is_read_once_for_many_deletions(connect, tool, events):
    tool.commit(events, 0)
    assemble(Member(connect(), protocols={"range": subscription(*[""] * 500_000, events)}))
    topics = [{"name": events, "partitions": [{"partition_index": 0}] * 30_000}]
    results = only(tool.kafka.call("OffsetDelete", group_id=GROUP, topics=topics).topics)
    assert {each.error_code for each in results.partitions} == {Code.GROUP_SUBSCRIBED_TO_TOPIC}


def test_offsets_go_with_a_purge_or_their_topic(client, kafka, tool, events):
    assert tool.commit(events, 3) == Code.NONE
    client.purge_topic(EVENTS)
    assert stored(tool) == NONE
    assert tool.commit(events, 0) == Code.NONE
    client.delete_topic(EVENTS)
    kafka.make_topic()
    assert stored(tool) == NONE


def test_an_iggy_group_of_the_same_name_is_another_group(client, tool, events):
    client.create_group(EVENTS, GROUP)
    client.join(EVENTS, GROUP)
    client.store_offset(EVENTS, Group(GROUP), 7)
    assert stored(tool) == NONE
    tool.commit(events, 2)
    client.delete_group(EVENTS, GROUP)
    assert stored(tool) == (2, "")
