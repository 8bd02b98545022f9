"""`headrace group` and `offset` on Kafka's groups, checked by a Kafka client."""

import struct
from contextlib import closing
from datetime import UTC, datetime

import pytest

from harness.client import refused
from harness.command import Headrace
from harness.kafka_batch import Record, encode_batch
from harness.kafka_client import WITH_KAFKA, Code, KafkaClient, only
from harness.protocol import Command, Status
from harness.waiting import now_us, wait_until
from harness.wire import Group, identifiers, permissions, s8, u32, u64

pytestmark = pytest.mark.settings(WITH_KAFKA)

ORDERS, REFUNDS = "shop.orders", "shop.refunds"


@pytest.fixture
def kafka(server, client):
    """The group billing is at 2 of 5 and 0 of 0 in the orders, and at 1 of 3 in the refunds."""
    client.send(client.make_topic("orders", 3), [b"order"] * 5)
    client.send(client.make_topic("refunds"), [b"refund"] * 3)
    client.make_topic("unread")
    with closing(KafkaClient(server.kafka_port)) as kafka:
        commit(kafka, ORDERS, {0: 2, 1: 0})
        commit(kafka, REFUNDS, {0: 1})
        yield kafka


def commit(kafka, topic: str, offsets: dict[int, int], group: str = "billing") -> None:
    partitions = [{"partition_index": p, "committed_offset": at} for p, at in offsets.items()]
    topics = [{"name": topic, "partitions": partitions}]
    reply = kafka.call("OffsetCommit", group_id=group, topics=topics)
    assert {partition.error_code for partition in only(reply.topics).partitions} == {Code.NONE}


def committed(kafka) -> dict[str, dict[int, int]]:
    return {
        topic.name: {p.partition_index: p.committed_offset for p in topic.partitions}
        for topic in kafka.call("OffsetFetch", 7, group_id="billing", topics=None).topics
    }


def assignment(topics: dict[str, list[int]]) -> bytes:
    data = struct.pack(">hi", 0, len(topics))
    for name, owned in topics.items():
        layout = f">h{len(name)}si{len(owned)}i"
        data += struct.pack(layout, len(name), name.encode(), len(owned), *owned)
    return data + struct.pack(">i", -1)


def join(kafka, assigned: bytes) -> str:
    joined = kafka.call(
        "JoinGroup",
        group_id="billing",
        group_instance_id="pod-0",
        session_timeout_ms=600_000,
        rebalance_timeout_ms=600_000,
        protocol_type="consumer",
        protocols=[{"name": "range", "metadata": b""}],
    )
    synced = kafka.call(
        "SyncGroup",
        3,
        group_id="billing",
        generation_id=joined.generation_id,
        member_id=joined.member_id,
        assignments=[{"member_id": joined.member_id, "assignment": assigned}],
    )
    assert synced.error_code == Code.NONE
    return joined.member_id


def rows(items: list[dict], *keys: str) -> list[tuple]:
    return [tuple(item[key] for key in keys) for item in items]


def test_groups_are_listed_beside_iggys_and_with_their_lag(headrace, kafka):
    headrace("group create shop/orders mailers")
    commit(kafka, REFUNDS, {0: 9}, "ahead")
    keys = "name", "kind", "partition_count"
    assert rows(headrace.json("group list"), *keys, "lag") == [
        ("billing", "kafka", 3, 5),
        ("ahead", "kafka", 1, 0),
    ]
    listed = headrace.json("group list shop/orders")
    assert rows(listed, *keys) == [("mailers", "iggy", 3), ("billing", "kafka", 2)]
    assert listed[1]["lag"] == 3
    assert headrace.json("group list shop/unread") == []
    assert headrace("group list").text.split()[5:10] == ["billing", "Empty", "0", "3", "5"]


def test_a_group_shows_its_members_and_the_lag_of_each_partition(headrace, kafka):
    kafka.client_id = "biller\x1b[2J"
    member = join(kafka, assignment({ORDERS: [0, 2, 7], "shop.unread": [0], "gone": [0]}))
    kafka.delete_records(ORDERS, 3)
    group = headrace.json("group get billing")
    assert rows([group], "state", "protocol", "member_count", "lag") == [("Stable", "range", 1, 4)]
    assert rows(group["members"], "id", "member_id", "instance_id", "client_id") == [
        (0, member, "pod-0", kafka.client_id)
    ]
    keys = "topic", "id", "next_offset", "start_offset", "end_offset", "lag", "member"
    assert rows(group["partitions"], *keys) == [
        ("shop/orders", 0, 2, 3, 5, 2, 0),
        ("shop/orders", 1, 0, 0, 0, 0, None),
        ("shop/orders", 2, None, 0, 0, None, 0),
        ("shop/refunds", 0, 1, 0, 3, 2, None),
        ("shop/unread", 0, None, 0, 0, None, 0),
    ]
    assert rows(headrace.json("group list"), "member_count", "lag") == [(1, 4)]
    assert rows(headrace.json("group get shop/refunds billing")["partitions"], "kafka_name") == [
        (REFUNDS,)
    ]
    assert headrace.json("offset get shop/orders -g billing -p 1")["lag"] == 0
    text = headrace("group get billing").text
    assert "pod-0" in text
    assert "\x1b" not in text


def test_an_assignment_that_cannot_be_read_hides_nothing_else(headrace, kafka):
    join(kafka, struct.pack(">hih", 0, 2**31 - 1, -5))
    group = headrace.json("group get billing")
    assert (group["lag"], set(rows(group["partitions"], "member"))) == (5, {(None,)})


def test_a_group_is_reset_in_all_its_topics_or_in_one(server, headrace, kafka):
    assert headrace.json("group reset billing --next latest")["lag"] == 0
    assert committed(kafka) == {ORDERS: {0: 5, 1: 0, 2: 0}, REFUNDS: {0: 3}}
    kafka.delete_records(ORDERS, 1)
    headrace("group reset shop/orders billing --next earliest")
    headrace("offset set shop/refunds --group billing --partition 0 --next 2")
    assert committed(kafka) == {ORDERS: {0: 1, 1: 0, 2: 0}, REFUNDS: {0: 2}}
    assert "nothing was changed" in headrace.refusal("group reset billing --next 3")
    assert "3 partitions" in headrace.refusal("group reset shop/orders billing -p 3 --next 0")
    headrace("group reset billing --next 0")
    assert committed(kafka) == {ORDERS: {0: 1, 1: 0, 2: 0}, REFUNDS: {0: 0}}

    time = datetime.fromtimestamp(now_us() / 1e6, UTC).isoformat()
    kafka.append(ORDERS, encode_batch([Record(b"late")] * 2))
    headrace("group reset billing --next", time)
    assert committed(kafka) == {ORDERS: {0: 5, 1: 0, 2: 0}, REFUNDS: {0: 3}}
    server.restart(kill=True)
    assert headrace.json("group get billing")["lag"] == 2


def test_a_group_with_a_member_is_left_alone(headrace, kafka):
    join(kafka, assignment({REFUNDS: [0]}))
    before = committed(kafka)
    for words in (
        "group reset billing --next earliest",
        "offset set shop/orders -g billing --next latest",
        "offset delete shop/orders -g billing",
        "group delete shop/orders billing",
        "group delete billing",
    ):
        assert "has members; stop the group's consumers" in headrace.refusal(words)
    assert committed(kafka) == before


def test_a_group_is_deleted_in_part_or_whole(headrace, kafka):
    headrace("offset delete shop/orders -g billing -p 1")
    assert "this topic's offsets" in headrace("group delete shop/refunds billing").text
    assert committed(kafka) == {ORDERS: {0: 2}}
    headrace("offset delete shop/orders -g billing")
    assert "name a topic" in headrace.refusal("group reset billing --next earliest")
    assert 'did you mean "billing"' in headrace.refusal("group delete biling")
    assert headrace.json("group delete billing") == {}
    assert kafka.call("ListGroups").groups == []
    for words in ("group get billing", "group reset shop/orders billing --kafka --next 0"):
        assert 'no Kafka group "billing"' in headrace.refusal(words)


def test_an_iggy_group_of_the_same_name_comes_first(headrace, client, kafka):
    orders = "shop", "orders"
    client.create_group(orders, "billing")
    headrace("group reset shop/orders billing -p 0 --next 4")
    headrace("group reset shop/orders billing -p 0 --next 1 --kafka")
    assert client.offset(orders, Group("billing")).stored == 3
    assert headrace.json("group get shop/orders billing")["lag"] == 1
    assert headrace.json("group get shop/orders billing --kafka")["lag"] == 4
    headrace("group delete shop/orders billing")
    assert client.groups(orders) == []
    assert committed(kafka)[ORDERS] == {0: 1, 1: 0}


def test_a_user_sees_and_changes_only_the_topics_that_it_may_consume(
    server, client, kafka, tmp_path
):
    client.create_user("clerk", "secret", permissions("send"))
    clerk = Headrace(f"iggy://clerk:secret@{server.address}", tmp_path)
    for words in ("group list", "group get billing", "group delete billing"):
        assert "headrace user grant" in clerk.refusal(words)
    client.update_permissions("clerk", permissions(topics={(0, 1): ["poll"]}))
    assert rows(clerk.json("group list"), "lag") == [(2,)]
    assert rows(clerk.json("group reset billing --next 0")["partitions"], "topic") == [
        ("shop/refunds",)
    ]
    for words in ("group reset shop/orders billing --next 0", "group delete billing"):
        assert "may not consume" in clerk.refusal(words)
    body = s8("billing") + identifiers("shop", "orders") + u32(0) + u64(0)
    with refused(Status.UNAUTHORIZED):
        server.login("clerk", "secret").call(Command.COMMIT_KAFKA_OFFSETS, body)
    assert committed(kafka) == {ORDERS: {0: 2, 1: 0}, REFUNDS: {0: 0}}
    join(kafka, b"")
    assert "another user's members" in clerk.refusal("group get shop/refunds billing")


def test_a_malformed_commit_changes_nothing(client, kafka):
    good = s8("billing") + identifiers("shop", "orders") + u32(0) + u64(0)
    for rest in (b"\0", u32(1) + u64(2**63), (u32(1) + u64(0)) * 100_000):
        with refused(Status.INVALID_FORMAT):
            client.call(Command.COMMIT_KAFKA_OFFSETS, good + rest)
    assert committed(kafka)[ORDERS] == {0: 2, 1: 0}


@pytest.mark.settings({"retention.interval": "20ms"})
def test_an_iggy_group_goes_back_to_the_oldest_message_before_a_hole(headrace, client, kafka):
    topic = client.make_topic("state", cleanup_policy="compact", compaction_dirty_percent="0")
    client.create_group(topic, "mailers")
    keys = b"a", b"b", b"a", b"c", b"c", b"c"
    kafka.append("shop.state", encode_batch([Record(b"value", key) for key in keys]))
    wait_until(lambda: list(kafka.records("shop.state")) == [1, 2, 5], "compaction")
    shown = headrace.json("group reset shop/state mailers --next earliest")
    assert rows(shown["partitions"], "stored_offset", "next_offset", "lag") == [(0, 1, 3)]
    assert rows(headrace.json("partition list shop/state"), "start_offset") == [(1,)]
