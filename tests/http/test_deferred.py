"""Iggy 0.10's deferred polls, contexts and kinds of consumer."""

import json
from urllib.parse import urlencode

import pytest

from harness import MIB
from harness.api import Api, encoded, path_of, payloads
from harness.waiting import wait_until
from harness.wire import Group

LONGEST = {"wait_us": 600_000_000, "request_timeout_us": 630_000_000}
PARTITION_0 = {"kind": "partition_id", "value": encoded(bytes(4))}
REPLACED = (409, "history_unavailable")


@pytest.fixture
def deferred(topic) -> str:
    return path_of(topic, "/messages/deferred")


def test_it_waits_for_min_count(api, client, topic, deferred):
    client.send(topic, [b"a"])
    with api.park(deferred, min_count=3, **LONGEST) as waiting:
        client.send(topic, [b"b"])
        api.settle()
        assert waiting.is_quiet()
        client.send(topic, [b"c", b"d"])
        polled = waiting.reply().content
    assert payloads(polled) == [b"a", b"b", b"c", b"d"]
    assert polled == api.poll(topic)


def test_at_the_end_of_its_wait_it_gives_what_there_is(api, client, topic, deferred):
    assert api.get(deferred, wait_us=0) == api.get(deferred, wait_us=1000) == api.poll(topic)
    client.send(topic, [b"a", b"b"])
    assert payloads(api.get(deferred, min_count=5, wait_us=20_000)) == [b"a", b"b"]
    assert payloads(api.get(deferred, kind="last", count=1)) == [b"b"]


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_auto_commit(api, client, topic, deferred, method):
    client.send(topic, [b"a", b"b", b"c"])
    query = {"kind": "next", "consumer_id": "x", "count": 2, "auto_commit": True, "wait_us": 0}
    polls = [payloads(api.do(method, deferred, **query)) for _ in range(3)]
    assert polls == [[b"a", b"b"], [b"c"], []]
    assert client.offset(topic, "x").stored == 2


def test_max_bytes_counts_as_over_tcp_and_ends_the_wait(api, client, topic, deferred):
    client.send(topic, [bytes(1000)] * 5)
    two = 40 + 256 + 2 * (48 + 1000)
    for max_bytes, count in ((two, 2), (two - 1, 1), (344, 1)):
        assert api.get(deferred, max_bytes=max_bytes, min_count=10, **LONGEST)["count"] == count


def test_a_get_commits_no_message_that_is_over_max_bytes(api, client, topic, deferred):
    client.send(topic, [bytes(2 * MIB)])
    query = {"kind": "next", "auto_commit": True}
    refused = api.call("GET", deferred, **query)
    assert (refused.error, refused.content["id"]) == ((413, "invalid_size_bytes"), 80)
    assert payloads(api.do("POST", deferred, **query)) == [bytes(2 * MIB)]


def test_the_reply_has_the_bound_of_every_poll(api, client, topic, deferred):
    for _ in range(10):
        client.send(topic, [bytes(MIB)])
    assert api.get(deferred, max_bytes=2**32 - 1)["count"] == api.poll(topic)["count"] == 5


def test_a_bad_query(api, deferred):
    for query, field in [
        ({"min_count": 0}, "min_count"),
        ({"min_count": 3, "count": 2}, "min_count"),
        ({"max_bytes": 343}, "max_bytes"),
        ({"wait_us": "1s"}, "wait_us"),
        ({"wait_us": 10_000_001}, "wait_us"),
        (LONGEST | {"wait_us": 600_000_001}, "wait_us"),
        ({"wait_us": 0, "request_timeout_us": 0}, "wait_us"),
        ({"request_timeout_us": 630_000_001}, "wait_us"),
        ({"consumer_kind": "cat"}, "consumer_kind"),
        ({"context": "{"}, "context"),
        ({"context": '{"incarnation": "1"}'}, "context"),
    ]:
        refusal = api.call("GET", deferred, **query).content
        assert (refusal["id"], refusal["code"], refusal["field"]) == (3, "invalid_command", field)
    assert api.call("GET", deferred, partition_id=1).error == (404, "partition_not_found")


@pytest.mark.settings({"http.max_waiting": 1})
def test_waits_are_bounded_and_one_whose_client_leaves_commits_nothing(
    api, client, topic, deferred
):
    client.send(topic, [b"kept"])
    with api.park(deferred, kind="next", auto_commit=True, min_count=2, **LONGEST):
        refused = api.call("GET", deferred)
        assert (refused.status, refused.content["id"]) == (429, 90)
        assert refused.headers["Retry-After"] == "1"
        assert api.get(deferred, wait_us=0)["count"] == 1
    wait_until(lambda: api.call("GET", deferred).status == 200, "its place to be free")
    assert payloads(api.poll(topic, kind="next")) == [b"kept"]


def test_one_message_wakes_many(api, client, topic, deferred):
    waiting = [api.park(deferred, **LONGEST) for _ in range(50)]
    client.send(topic, [b"news"])
    for exchange in waiting:
        with exchange:
            assert payloads(exchange.reply().content) == [b"news"]


def test_what_ends_a_wait_early(server, api, client, topic, deferred):
    other = Api(server).login()
    with other.park(deferred, **LONGEST) as waiting:
        other.do("DELETE", "/users/logout")
        assert waiting.reply().status == 401
    with api.park(deferred, context=json.dumps(api.poll(topic)["context"]), **LONGEST) as waiting:
        client.purge_topic(topic)
        assert waiting.reply().error == REPLACED
    with api.park(deferred, **LONGEST) as waiting:
        client.delete_topic(topic)
        assert waiting.reply().error == (404, "topic_id_not_found")


def test_a_stop_ends_a_wait_and_commits_nothing(server, api, client, topic, deferred):
    client.send(topic, [b"kept"])
    query = urlencode({"kind": "next", "auto_commit": "true", "min_count": 2} | LONGEST)
    with api.connect().begin("POST", f"{deferred}?{query}") as waiting:
        api.settle()
        server.restart()
        assert waiting.reply().content["messages"] == []
    assert payloads(Api(server).login().poll(topic, kind="next")) == [b"kept"]


def test_a_context_counts_only_in_its_own_history(server, api, topic):
    def attempts(api: Api, context: dict) -> list:
        batch = {"partitioning": PARTITION_0, "messages": [{"payload": "YQ=="}]}
        return [
            api.call("POST", f"{path}/messages", batch | {"context": context}),
            api.call("PUT", f"{path}/consumer-offsets", {"offset": 0, "context": context}),
            api.call("GET", f"{path}/messages", context=json.dumps(context)),
            api.call("GET", f"{path}/messages/deferred", context=json.dumps(context)),
        ]

    path = path_of(topic)
    old = api.get(path)["partitions"][0]["context"]
    assert api.poll(topic)["context"] == old
    server.restart()
    api = Api(server).login()
    assert [reply.status for reply in attempts(api, old)] == [201, 204, 200, 200]

    api.do("DELETE", path)
    (partition,) = api.do("POST", "/streams/shop/topics", {"name": "events"})["partitions"]
    new = partition["context"]
    assert new == api.poll(topic)["context"]
    assert new["metadata_op"] > old["metadata_op"]
    api.send(topic, [b"only"], context=None)
    for context in (old, new | {"incarnation": 0}):
        assert {(r.error, r.content["id"]) for r in attempts(api, context)} == {(REPLACED, 87)}
    assert payloads(api.poll(topic, kind="next", context=json.dumps(new))) == [b"only"]

    reply = api.call("POST", f"{path}/messages", {"messages": [], "context": new})
    assert (reply.status, reply.content["field"]) == (400, "context")


def test_a_groups_offset_can_be_read_but_not_changed(api, client, topic, deferred):
    offsets = path_of(topic, "/consumer-offsets")
    group = {"consumer_id": "billing", "consumer_kind": "consumer_group"}
    client.send(topic, [b"a", b"b"])
    assert api.call("GET", offsets, **group).error == (404, "consumer_group_id_not_found")
    api.do("POST", path_of(topic, "/consumer-groups"), {"name": "billing"})
    client.join(topic, "billing")
    client.store_offset(topic, Group("billing"), 1)

    assert api.get(offsets, **group)["stored_offset"] == 1
    assert api.call("GET", offsets, consumer_id="billing", consumer_kind="consumer").status == 404
    assert payloads(api.get(deferred, kind="next", auto_commit=True, count=1, **group)) == [b"a"]
    assert client.offset(topic, "billing").stored == 0
    for kind, number in (("consumer_group", 5009), ("external_group", 5)):
        group["consumer_kind"] = kind
        assert api.call("PUT", offsets, group | {"offset": 0}).content["id"] == number
        assert api.call("DELETE", f"{offsets}/billing", consumer_kind=kind).content["id"] == number
    for path in (offsets, path_of(topic, "/messages"), deferred):
        assert api.call("GET", path, **group).error == (400, "feature_unavailable")
    assert client.offset(topic, Group("billing")).stored == 1
