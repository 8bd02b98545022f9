"""Streams, topics, partitions, groups, offsets and the server, checked by the harness's client."""

from datetime import UTC, datetime

import pytest

from harness import GIB, MIB
from harness.batch import numbered
from harness.checkpoints import extents
from harness.wire import Group, TopicPath

DAY_US = 86_400_000_000


def column(rows: list[dict], key: str) -> list:
    return [row[key] for row in rows]


def test_a_stream_from_creation_to_deletion(headrace, client):
    assert headrace.json("stream list") == []
    assert headrace.json("stream create shop") == {"id": client.stream("shop").id}
    topic = client.make_topic()
    client.send(topic, numbered(3))
    stream = client.stream("shop")
    expected = {
        "id": stream.id,
        "name": "shop",
        "topic_count": 1,
        "message_count": 3,
        "size": stream.size,
        "created_us": stream.created,
        "encryption_key_source": "none",
        "encryption_key_fingerprint": None,
        "encryption_kek_fingerprints": [],
    }
    assert headrace.json("stream list") == [expected]
    assert headrace.json("stream get shop") == expected | {"topics": headrace.json("topic list")}

    headrace("stream update shop --name store")
    assert headrace.json("stream purge store") == {}
    assert client.stream("store").messages == 0
    headrace("stream delete store")
    assert client.streams() == []


def test_a_topic_from_creation_to_deletion(headrace, client):
    client.create_stream("shop")
    headrace(
        "topic create shop/events --partitions 3 --durability persisted --expiry 7d",
        *("--max-size", "9007199254740993", "--segment-size", "1MiB"),
        *("--option", "compression_algorithm=gzip"),
    )
    path = TopicPath("shop", "events")
    topic = client.topic(path)
    assert (topic.partition_count, topic.expiry, topic.max_size) == (3, 7 * DAY_US, 2**53 + 1)
    assert {"durability", "segment_size", "compression_algorithm"} <= set(topic.explicit)
    shown = headrace.json("topic get shop/events")
    assert (shown["max_size"], shown["durability"]) == (2**53 + 1, "persisted")
    assert shown["options"]["segment_size"] == MIB
    assert "segment_size" in column(headrace.json("topic options"), "key")

    headrace("topic update shop/events --expiry unlimited --max-size 2GiB")
    shown = headrace.json("topic get shop/events")
    assert (shown["message_expiry_us"], shown["max_size"]) == (None, 2 * GIB)
    assert shown["options"]["message_expiry"] is None
    assert "message_expiry=unlimited" in headrace("topic get shop/events").text
    assert str(2**64 - 1) not in headrace("topic options").text
    headrace("topic update shop/events --expiry 36h")
    assert "expiry      1d 12h\n" in headrace("topic get shop/events").text

    client.send(path, numbered(2))
    headrace("topic purge shop/events")
    assert client.topic(path).messages == 0
    headrace("topic update shop/events --name sales")
    headrace("topic delete shop/sales")
    assert headrace.json("topic list shop") == []


def test_digits_are_a_name_and_ids_have_a_sign(headrace, client):
    client.make_topic("first", stream="first")
    for word in ("0", "a\\/b", "\\@0", "back\\slash"):
        headrace("stream create", word)
        headrace("topic create", f"{word}/x/0")
    assert [stream.name for stream in client.streams()] == [
        "first",
        "0",
        "a/b",
        "@0",
        "back\\slash",
    ]
    assert headrace.json("topic get @0/@0")["path"] == "first/first"
    topics = headrace.json("topic list")[1:]
    assert column(topics, "name") == ["x/0"] * 4
    for topic in topics:
        assert headrace.json("topic get", topic["path"])["stream"] == topic["stream"]
    headrace("stream delete 0")
    assert client.stream(0).name == "first"
    assert "if that is an id, write @0" in headrace.refusal("stream delete 0")


def test_a_table_is_aligned_and_cannot_drive_the_terminal(headrace, client):
    hostile = "\x1b[2J\n\u009b"
    for name in ("日本語", "e\u0301", hostile):
        client.create_stream(name)
    shown = [
        line.rpartition("  ")[0].rstrip() for line in headrace("stream list").text.splitlines()
    ]
    assert shown == [
        "ID  NAME                 TOPICS  MESSAGES  SIZE",
        " 0  日本語                    0         0   0 B",
        " 1  e\u0301                         0         0   0 B",
        " 2  \\x1b[2J\\x0a\\xc2\\x9b       0         0   0 B",
    ]
    assert headrace.json("stream get @2")["name"] == hostile
    assert "\x1b" not in headrace("stream get @2").text + headrace.refusal("stream get", "\x1b[2J")


@pytest.mark.parametrize(
    ("words", "hint"),
    [
        ("stream get shpo", 'there is no stream "shpo"; did you mean "shop"?'),
        ("stream purge billing", "see `headrace stream list`"),
        ("stream create shop", "exists already"),
        ("topic list shpo", 'no stream "shpo"'),
        ("topic get shpo/events", 'no stream "shpo"'),
        ("topic create shpo/x", 'no stream "shpo"'),
        ("topic delete shop/evnets", 'no topic "evnets" in shop; did you mean "events"?'),
        ("topic create shop/x --option colour=red", "headrace topic options"),
        ("topic create shop/x --max-size 10MB", "--segment-size"),
        ("partition sync shop/events -p 1", "no partition 1 in a topic of 1 partition"),
        ("partition delete shop/events -n 2", "`headrace partition list shop/events`"),
        ("group list shop/gone", "see `headrace topic list shop`"),
        ("group get shop/events gone", "see `headrace group list shop/events`"),
        ("group delete shop/gone g", 'no topic "gone"'),
        ("offset get shop/events -g gone", 'no group "gone"'),
        ("offset set shop/events -g gone --next 0", 'no group "gone"'),
        ("offset get shop/gone --consumer c", 'no topic "gone"'),
        ("user get igy", 'did you mean "iggy"?'),
        ("user delete iggy", "root"),
        ("user revoke iggy all", "permissions of 'iggy': root"),
        ("token delete gone", "headrace token list"),
        ("client get 999999", "headrace client list"),
        ("consume shop/evnets", 'did you mean "events"?'),
        ("consume shop/events -p 1", "partition"),
    ],
)
def test_a_refusal_says_what_to_do(headrace, topic, words, hint):
    assert hint in headrace.refusal(words)


def test_partitions_are_added_synced_and_deleted(headrace, client, topic):
    headrace("partition add shop/events --count 3")
    client.send(topic, numbered(1), to=1)
    client.send(topic, numbered(5), to=2)
    headrace("partition sync shop/events")
    assert [extent.durable_end for extent in extents(client, topic)] == [0, 1, 5, 0]
    headrace("partition delete shop/events")
    rows = headrace.json("partition list shop/events")
    assert column(rows, "end_offset") == [0, 1, 5]
    assert column(rows, "size") == [partition.size for partition in client.topic(topic).partitions]


def test_lag_counts_what_can_still_be_read(headrace, client):
    topic = client.make_topic(partitions=6, segment_size=MIB)
    client.create_group(topic, "mailers")
    client.join(topic, "mailers")
    for partition, count in (1, 1), (2, 1), (3, 10):
        client.send(topic, numbered(count), to=partition)
    for partition in 4, 5:
        for _ in range(3):
            client.send(topic, numbered(2, size=MIB), to=partition)
    for partition in 4, 5:
        rows = headrace.json(f"partition trim shop/events -p {partition} --segments 2")
        assert rows[partition]["start_offset"] == client.read_all(topic, partition)[0].offset == 4
    for partition, offset in (2, 0), (3, 6), (4, 0):
        client.store_offset(topic, Group("mailers"), offset, partition)

    group = headrace.json("group get shop/events mailers")
    assert column(group["partitions"], "stored_offset") == [None, None, 0, 6, 0, None]
    assert column(group["partitions"], "next_offset") == [0, 0, 1, 7, 4, 4]
    assert column(group["partitions"], "lag") == [0, 1, 0, 3, 2, 2]
    assert group["lag"] == 8
    ((member, partitions),) = client.group(topic, "mailers").members.items()
    assert group["members"] == [{"id": member, "partitions": partitions}]
    assert column(group["partitions"], "member") == [member] * 6


def test_a_group_from_creation_to_deletion(headrace, client, topic):
    assert headrace.json("group create shop/events 7") == {"id": client.group(topic, "7").id}
    assert "exists already" in headrace.refusal("group create shop/events 7")
    assert column(headrace.json("group list shop/events"), "name") == ["7"]
    headrace("group delete shop/events 7")
    assert client.groups(topic) == []


@pytest.mark.parametrize(("flag", "owner"), [("--group", Group("x")), ("--consumer", "x")])
def test_offsets_are_set_and_deleted(headrace, client, flag, owner):
    def stored_after(words: str) -> list[int | None]:
        rows = headrace.json(f"offset {words} shop/events {flag} x")["partitions"]
        found = [client.offset(topic, owner, partition) for partition in range(3)]
        stored = [offset and offset.stored for offset in found]
        assert rows and all(row["stored_offset"] == stored[row["id"]] for row in rows)
        return stored

    topic = client.make_topic(partitions=3)
    client.create_group(topic, "x")
    client.send(topic, numbered(3), to=1)
    client.send(topic, numbered(4), to=0)
    client.send(topic, numbered(2), to=0)
    later = datetime.fromtimestamp(client.read_all(topic)[4].timestamp / 1e6, UTC).isoformat()

    assert stored_after("set --next latest") == [5, 2, None]
    assert stored_after("set --next 2 -p 1") == [5, 1, None]
    assert "partition 1 ends at" in headrace.refusal(f"offset set shop/events {flag} x --next 4")
    assert stored_after("get") == [5, 1, None]
    assert stored_after(f"set --next {later}") == [3, 2, None]
    assert stored_after("delete -p 1") == [3, None, None]
    assert stored_after("set --next earliest") == [None, None, None]
    assert client.group(topic, "x").member_count == 0


def test_a_group_with_a_member_keeps_its_offsets_and_its_assignment(headrace, client, topic):
    client.send(topic, numbered(3))
    client.create_group(topic, "mailers")
    client.join(topic, "mailers")
    before = client.sync(topic, "mailers")
    errors = headrace.refusal("offset set shop/events -g mailers --next latest")
    assert "has 1 member" in errors
    assert "stop the group's consumers" in errors
    assert client.offset(topic, Group("mailers")) is None
    assert client.sync(topic, "mailers") == before


def test_stats_and_clients(headrace, server, client, topic):
    client.send(topic, numbered(3))
    client.create_group(topic, "mailers")
    client.join(topic, "mailers")
    server.connect().ping()
    stats = headrace.json("stats")
    assert (stats["process_id"], stats["message_count"]) == (server.pid, 3)
    assert stats["started_us"] == client.stats().start_time

    me = client.me()
    clients = {row["id"]: row for row in headrace.json("client list")}
    assert (clients[me.id]["address"], clients[me.id]["user"]) == (me.address, "iggy")
    assert None in column(clients.values(), "user")
    assert headrace.json(f"client get {me.id}")["groups"] == [
        dict(zip(("stream_id", "topic_id", "group_id"), me.groups[0], strict=True))
    ]
