"""Sends, polls that may wait, and offsets."""

import random
import uuid
from functools import partial

import pytest

from harness import KIB, MIB
from harness.api import Api, encoded, path_of, payloads
from harness.batch import Outgoing, numbered
from harness.storage import fill, flip_byte, locate
from harness.threads import together
from harness.waiting import now_us, wait_until
from harness.wire import pairs, u32, u64

HEADERS = [
    {
        "key": {"kind": "string", "value": encoded(b"trace")},
        "value": {"kind": "uint64", "value": encoded(u64(7))},
    }
]


def test_what_http_sends_tcp_reads(api, client, topic):
    name = uuid.UUID("0192aa00-1111-7222-8333-abcdefabcdef")
    messages = [
        {"id": 2**64 - 1, "payload": encoded(b"a"), "user_headers": HEADERS},
        {"id": str(2**128 - 1), "payload": encoded(b"ab"), "user_headers": encoded(b"opaque")},
        {"id": str(name), "payload": encoded(bytes(range(256))), "user_headers": None},
        {"id": 0, "payload": encoded(b"abc"), "user_headers": []},
        {"payload": ""},
    ]
    before = now_us()
    reply = api.call("POST", path_of(topic, "/messages"), {"messages": messages})

    assert (reply.status, reply.headers["Iggy-Durability"]) == (201, "replicated")
    read = client.read_all(topic)
    assert [m.payload for m in read] == [b"a", b"ab", bytes(range(256)), b"abc", b""]
    assert [m.headers for m in read] == [pairs({"trace": 7}), b"opaque", b"", b"", b""]
    assert [m.id for m in read[:3]] == [2**64 - 1, 2**128 - 1, name.int]
    assert len({0, read[3].id, read[4].id}) == 3
    assert before <= read[0].origin_timestamp <= now_us()


def test_what_tcp_sends_http_reads(api, client, topic):
    sent = [Outgoing(b"one", pairs({"trace": 7}), 2**127 + 5, 9), Outgoing(b"\xff\0", b"opaque", 1)]
    client.send(topic, [*sent, b"plain"])

    polled = api.poll(topic)

    assert (polled["partition_id"], polled["current_offset"], polled["count"]) == (0, 2, 3)
    assert payloads(polled) == [b"one", b"\xff\0", b"plain"]
    assert [m["user_headers"] for m in polled["messages"]] == [HEADERS, encoded(b"opaque"), []]
    for shown, read in zip(polled["messages"], client.read_all(topic), strict=True):
        for field in ("id", "offset", "timestamp", "origin_timestamp"):
            assert shown["header"][field] == getattr(read, field)
        assert shown["header"]["user_headers_length"] == len(read.headers)


def test_partitioning(api, client):
    topic = client.make_topic(partitions=5)
    by_id = {"kind": "partition_id", "value": encoded(u32(3))}
    assert api.send(topic, [b"a"], partitioning=by_id)["partition_id"] == 3
    assert api.send(topic, [b"b"], partitioning=by_id)["base_offset"] == 1
    assert payloads(api.poll(topic, partition_id=3)) == [b"a", b"b"]
    for key in (b"k", b"another", bytes(255)):
        by_key = {"kind": "messages_key", "value": encoded(key)}
        chosen = api.send(topic, [b"c"], partitioning=by_key)["partition_id"]
        assert chosen == client.send(topic, [b"c"], key).partition
    assert {api.send(topic, [b"d"])["partition_id"] for _ in range(5)} == set(range(5))
    assert api.call("GET", path_of(topic, "/messages"), partition_id=5).status == 404


def test_a_persisted_send_and_one_without_a_confirmation(api, client):
    topic = client.make_topic(durability="persisted")
    send = partial(
        api.call, "POST", path_of(topic, "/messages"), {"messages": [{"payload": "YQ=="}]}
    )
    replies = send(), send(ack="none")
    assert [(r.status, r.headers["Iggy-Durability"]) for r in replies] == [
        (201, "persisted"),
        (202, "none"),
    ]
    assert client.payloads(topic) == [b"a", b"a"]


def test_a_bad_send_names_its_fault_and_stores_nothing(api, client, topic):
    good = {"payload": "YQ=="}
    empty = [{"key": HEADERS[0]["key"], "value": {"kind": "raw", "value": ""}}]
    bad_messages = [
        *(({"payload": text}, "payload") for text in ("YQ", "Y Q=", "a-b_", "====", "YQ=a", 5)),
        ({}, "payload"),
        *((good | {"id": n}, "id") for n in (-1, 1.5, "", "x", str(2**128), "-" * 32, True)),
        *((good | {"user_headers": h}, "user_headers") for h in ("!", {}, [1], empty)),
        (good | {"user_headers": [{"key": HEADERS[0]["key"]}]}, "value"),
        (None, "messages"),
    ]
    for message, field in bad_messages:
        reply = api.call("POST", path_of(topic, "/messages"), {"messages": [good, message]})
        assert (*reply.error, reply.content["field"]) == (400, "invalid_format", field), message
        assert reply.content["reason"].startswith("messages[1]: ")
    for body, code in [
        ({"messages": []}, "invalid_messages_count"),
        ({"messages": [good | {"id": 2**64}]}, "invalid_format"),
        ({"messages": [good | {"user_headers": encoded(bytes(100_001))}]}, "too_big_user_headers"),
        ({"messages": [good], "partitioning": {"kind": "partition_id"}}, "invalid_format"),
        ({"messages": [good], "partitioning": {"kind": "messages_key"}}, "invalid_format"),
        ({"messages": [good], "partitioning": {"kind": "random"}}, "invalid_format"),
    ]:
        assert api.call("POST", path_of(topic, "/messages"), body).error == (400, code)
    for body, reason in [
        ({"messages": []}, "a send needs a message"),
        ({"messages": [good], "partitioning": {}}, "partitioning: kind is missing"),
        ({"messages": [good], "partitioning": 1}, "partitioning must be an object"),
    ]:
        assert api.call("POST", path_of(topic, "/messages"), body).content["reason"] == reason
    assert client.payloads(topic) == []


def test_a_message_without_a_key_is_the_senders_fault_in_a_compacted_topic(api, client):
    topic = client.make_topic(cleanup_policy="compact")
    body = {"messages": [{"payload": encoded(b"no key")}]}

    assert api.call("POST", path_of(topic, "/messages"), body).error == (400, "key_required")


def test_every_way_to_name_a_position(api, client, topic):
    sent = numbered(30)
    client.send(topic, sent[:20])
    later = client.read_all(topic)[0].timestamp + 1
    client.send(topic, sent[20:])

    assert payloads(api.poll(topic)) == sent[:10]
    assert payloads(api.poll(topic, kind="offset", value=18, count=4)) == sent[18:22]
    assert payloads(api.poll(topic, kind="first", count=100)) == sent
    assert payloads(api.poll(topic, kind="last", count=3)) == sent[-3:]
    assert payloads(api.poll(topic, kind="timestamp", value=later, count=1)) == [sent[20]]
    assert api.poll(topic, count=0, wait="5m")["count"] == api.poll(topic, value=30)["count"] == 0
    onward = {"kind": "next", "consumer_id": "a b", "count": 12, "auto_commit": True}
    assert [payloads(api.poll(topic, **onward)) for _ in range(4)] == [
        sent[:12],
        sent[12:24],
        sent[24:],
        [],
    ]


def test_a_bad_query_names_its_fault(api, topic):
    for query in (
        *("count=-1", "count=4294967296", "count=", "count=1&count=2", "kind=newest", "value=1e3"),
        *("auto_commit=1", "wait=5", "wait=6m", "wait=", "consumer_id=", "consumer_id=%ff"),
    ):
        reply = api.call("GET", path_of(topic, f"/messages?{query}"))
        assert (reply.status, reply.content["field"]) == (400, query.partition("=")[0])
    assert api.poll(topic, consistency="linearizable")["count"] == 0


def test_parts_of_large_batches_from_the_disk(server, client, topic):
    dice = random.Random(1)
    sent = [dice.randbytes(dice.randrange(2 * KIB)) for _ in range(900)]
    for start in range(0, 900, 300):
        client.send(topic, sent[start : start + 300])
    server.restart()
    api = Api(server).login()
    for start, count in ((dice.randrange(900), dice.randrange(1, 60)) for _ in range(25)):
        assert payloads(api.poll(topic, value=start, count=count)) == sent[start : start + count]


def test_a_reply_is_bounded_but_always_has_one_message(api, client, topic):
    sent = fill(client, topic, mebibytes=8)
    client.send(topic, [bytes(9 * MIB)])
    first = payloads(api.poll(topic, count=10_000))
    assert 300 < len(first) < len(sent)
    assert first + payloads(api.poll(topic, value=len(first), count=10_000)) == sent
    assert payloads(api.poll(topic, value=len(sent))) == [bytes(9 * MIB)]


def test_damage_is_never_served(server, client, topic):
    for payload in (b"before", b"the spoiled one", b"after"):
        client.send(topic, [payload])
    server.stop()
    flip_byte(*locate(server, b"the spoiled one"))
    server.start()
    api = Api(server).login()
    assert payloads(api.poll(topic)) == [b"before"]
    reply = api.call("GET", path_of(topic, "/messages"), value=1)
    assert reply.error == (500, "cannot_read_message")


def test_offsets_are_shared_with_tcp(api, client, topic):
    offsets = path_of(topic, "/consumer-offsets")
    client.send(topic, numbered(5))
    assert api.call("GET", offsets).error == (404, "consumer_offset_not_found")
    for consumer, given in ((7, 7), (8, "8"), ("billing", "billing")):
        api.do("PUT", offsets, {"consumer_id": given, "partition_id": None, "offset": 2})
        assert client.offset(topic, consumer).stored == 2
        stored = api.get(offsets, consumer_id=consumer)
        assert stored == {"partition_id": 0, "current_offset": 4, "stored_offset": 2}
        api.do("DELETE", f"{offsets}/{consumer}", partition_id=0)
        assert client.offset(topic, consumer) is None
    for beyond in (5, 2**64 - 1):
        assert api.call("PUT", offsets, {"offset": beyond}).error == (400, "invalid_offset")


@pytest.mark.parametrize(
    "position",
    [{"value": 1}, {"kind": "next", "consumer_id": 1}, {"kind": "timestamp"}],
    ids=lambda position: position.get("kind", "offset"),
)
def test_a_poll_waits_for_a_message(api, client, topic, position):
    client.send(topic, [b"old"])
    client.store_offset(topic, 1, 0)
    position = {"value": client.read_all(topic)[0].timestamp + 1} | position
    with api.park(path_of(topic, "/messages"), **position) as waiting:
        client.send(topic, [b"new"])
        assert payloads(waiting.reply().content) == [b"new"]
        assert waiting.begin("GET", "/ping").reply().content == "pong"


def test_a_wait_ends_empty_in_its_time_and_outlasts_what_is_not_for_it(api, client):
    topic = client.make_topic(partitions=2)
    assert api.poll(topic, wait="50ms")["messages"] == []
    with api.park(path_of(topic, "/messages"), value=1) as waiting:
        client.send(topic, [b"too early"], 0)
        client.send(topic, [b"elsewhere"], 1)
        client.create_user("ann", "secret")
        client.purge_topic(topic)
        client.send(topic, [b"zero", b"one"], 0)
        assert payloads(waiting.reply().content) == [b"one"]


def test_a_deletion_ends_a_wait(api, client, topic):
    with api.park(path_of(topic, "/messages")) as waiting:
        client.delete_topic(topic)
        assert waiting.reply().error == (404, "topic_id_not_found")


@pytest.mark.settings({"http.max_waiting": 1})
def test_waits_are_bounded_and_one_whose_client_leaves_commits_nothing(api, client, topic):
    messages = path_of(topic, "/messages")
    with api.park(messages, kind="next", auto_commit=True):
        refused = api.call("GET", messages, wait="1ms")
        assert (refused.status, refused.headers["Retry-After"]) == (429, "1")
        assert api.poll(topic)["count"] == 0
    wait_until(lambda: api.call("GET", messages, wait="1ms").status == 200, "its place to be free")
    client.send(topic, [b"kept"])
    assert payloads(api.poll(topic, kind="next")) == [b"kept"]


def test_one_message_wakes_many(api, client, topic):
    waiting = [api.park(path_of(topic, "/messages")) for _ in range(50)]
    client.send(topic, [b"news"])
    for exchange in waiting:
        with exchange:
            assert payloads(exchange.reply().content) == [b"news"]


def test_waiting_polls_of_one_consumer_get_each_message_once(api, topic):
    sent = numbered(120)
    received = []

    def produce(part: list[bytes]) -> None:
        for payload in part:
            api.send(topic, [payload])

    def consume() -> None:
        def step() -> bool:
            polled = api.poll(topic, kind="next", auto_commit=True, count=3, wait="100ms")
            received.extend(payloads(polled))
            return len(received) >= len(sent)

        wait_until(step, "every message")

    together(partial(produce, sent[::2]), partial(produce, sent[1::2]), *[consume] * 4)
    assert sorted(received) == sorted(sent)
