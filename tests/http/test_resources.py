"""Streams, topics, groups, users and the server, as HTTP and the binary protocol both see them."""

import pytest

from harness import MIB
from harness.api import Api, path_of
from harness.storage import fill
from harness.wire import TopicPath, permissions

UNLIMITED = 2**64 - 1


def test_what_is_not_a_route(api):
    for path in (
        "/console",
        "/nothing",
        "/streams/",
        "/streams//topics",
        "/ping/x",
        "/a" * 20,
        "*",
    ):
        assert api.call("GET", path).error == (404, "not_found"), path
    assert api.call("GET", "/streams/%zz").error == (400, "bad_request")
    assert api.call("GET", "/streams/a%2").error == (400, "bad_request")
    reply = api.call("PATCH", "/streams/shop")
    assert (reply.status, reply.headers["Allow"]) == (405, "GET, PUT, DELETE")


def test_probes_need_no_login(stranger):
    assert stranger.get("/ping") == "pong"
    assert stranger.get("/health") == {"status": "ok"}
    assert stranger.call("HEAD", "/health").status == 200
    assert stranger.call("HEAD", "/streams").status == 405


def test_a_stream_from_creation_to_deletion(api, client):
    created = api.do("POST", "/streams", {"name": "shop"})
    assert created == api.get("/streams/0") == api.get("/streams/shop")
    assert (created["id"], created["size"], created["topics"]) == (0, "0 B", [])
    topic = client.make_topic()
    client.send(topic, [b"a", b"b"])

    api.do("PUT", "/streams/shop", {"name": "store"})
    (listed,) = api.get("/streams")
    assert (listed["name"], listed["messages_count"], listed["topics_count"]) == ("store", 2, 1)
    assert api.get("/streams/store")["topics"] == api.get("/streams/store/topics")
    api.do("DELETE", "/streams/store/purge")
    assert api.get("/streams/0")["messages_count"] == 0
    api.do("DELETE", "/streams/0")
    assert client.streams() == api.get("/streams/0/topics") == []


def test_an_error_has_iggys_number_and_our_cause(api, topic):
    assert api.call("GET", "/streams/absent").content == {
        "id": 1009,
        "code": "stream_id_not_found",
        "reason": "there is no stream 'absent'",
        "field": "stream_id",
    }
    reply = api.call("POST", "/streams", {"name": "shop"})
    assert (reply.status, reply.content["id"], reply.content["field"]) == (400, 1012, "name")
    assert api.call("POST", "/streams", {"name": ""}).error == (400, "invalid_stream_name")
    assert api.call("GET", "/streams/shop/topics/9").error == (404, "topic_id_not_found")
    assert api.call("GET", path_of(topic, "/consumer-groups/g")).status == 404
    assert api.call("GET", "/users/nobody").status == 404
    assert api.call("GET", "/clients/999").status == 404
    assert api.call("GET", "/options/cat").status == 400
    assert api.call("DELETE", "/users/0").error == (400, "cannot_delete_user")
    assert "\ufffd" in api.call("GET", "/streams/%ff").content["reason"]


@pytest.mark.parametrize("name", ['a/b?c#d%e+ "f\\', "<script>", "é😀", "a\0b\n\x7f", "4294967296"])
def test_a_name_stays_text(api, client, name):
    client.make_topic(name, stream=name)
    assert api.get(path_of(TopicPath(name, name)))["name"] == name
    assert api.do("POST", "/streams", {"name": name + "2"})["name"] == name + "2"
    assert client.stream(name + "2") is not None


def test_a_topics_options(api):
    api.do("POST", "/streams", {"name": "shop"})
    body = {"name": "t", "partitions_count": 2, "compression_algorithm": "none"}
    body |= {"message_expiry": 5_000_000, "max_topic_size": 0}
    body["options"] = {"segment_size": "2MiB", "durability": "persisted", "message_expiry": "1s"}
    created = api.do("POST", "/streams/shop/topics", body)

    assert [partition["id"] for partition in created["partitions"]] == [0, 1]
    assert (created["message_expiry"], created["max_topic_size"]) == (5_000_000, UNLIMITED)
    options = created["options"]
    assert {key: o["value"] for key, o in options.items() if o["explicit"]} == {
        "durability": "persisted",
        "message_expiry": "5000000",
        "segment_size": str(2 * MIB),
    }
    assert options["preallocate_segments"] == {"value": "false", "kind": "bool", "explicit": False}
    assert {spec["key"] for spec in api.get("/options/topic")} == {"name", *options}
    described = {spec["key"] for spec in api.get("/options/topic", all=True)}
    assert "cleanup_policy" in described - set(options)  # not Iggy's, so shown only once set

    path = "/streams/shop/topics/0"
    api.do("PUT", path, {"name": "u", "compression_algorithm": "gzip", "message_expiry": None})
    api.do("PUT", path, {"name": "u", "options": {"max_topic_size": "4MiB"}})
    topic = api.get(path)
    assert (topic["name"], topic["compression_algorithm"]) == ("u", "gzip")
    assert (topic["message_expiry"], topic["max_topic_size"]) == (5_000_000, 4 * MIB)
    api.do("PUT", path, {"name": "u", "compression_algorithm": "none", "message_expiry": UNLIMITED})
    topic = api.get(path)
    assert (topic["compression_algorithm"], topic["message_expiry"]) == ("none", UNLIMITED)

    for options, code in [
        ({"colour": "red"}, "unsupported_option_key"),
        ({"message_expiry": "soon"}, "invalid_option_value"),
        ({"message_expiry": ""}, "invalid_option_value"),
        ({"message_expiry": [5]}, "invalid_format"),
    ]:
        assert api.call("PUT", path, {"name": "u", "options": options}).error == (400, code)


def test_partitions_and_segments(api, client):
    topic = client.make_topic(segment_size=MIB)
    fill(client, topic, mebibytes=3)
    api.do("POST", path_of(topic, "/partitions"), {"partitions_count": 3})
    api.do("DELETE", path_of(topic, "/partitions"), partitions_count=2)
    before, _ = api.get(path_of(topic))["partitions"]

    api.do("DELETE", path_of(topic, "/partitions/0"), segments_count=2)

    after, _ = api.get(path_of(topic))["partitions"]
    assert after["segments_count"] == before["segments_count"] - 2
    assert after["current_offset"] == before["current_offset"] == 191
    assert after["messages_count"] == len(client.payloads(topic)) < 192
    assert api.call("DELETE", path_of(topic, "/partitions")).content["field"] == "partitions_count"
    reply = api.call("DELETE", path_of(topic, "/partitions/x"), segments_count=1)
    assert (reply.status, reply.content["field"]) == (400, "partition_id")


def test_a_group_with_members_over_tcp(api, client):
    topic = client.make_topic(partitions=2)
    groups = path_of(topic, "/consumer-groups")
    assert api.do("POST", groups, {"name": "billing"})["members"] == []
    client.join(topic, "billing")

    assert api.get(groups) == [
        {"id": 0, "name": "billing", "partitions_count": 2, "members_count": 1}
    ]
    (member,) = api.get(f"{groups}/billing")["members"]
    assert (member["partitions"], member["partitions_count"]) == ([0, 1], 2)
    details = api.get(f"/clients/{client.me().id}")
    assert details["consumer_groups"] == [{"stream_id": 0, "topic_id": 0, "group_id": 0}]
    api.do("DELETE", f"{groups}/0")
    assert client.groups(topic) == []


def test_permissions_mean_the_same_in_both_protocols(api, client, topic):
    given = {
        "global": {"read_users": True},
        "streams": {
            "3": {"manage_stream": True, "topics": None},
            "0": {"read_topics": True, "topics": {"0": {"send_messages": True}, "2": {}}},
        },
    }
    body = {"username": "ann", "password": "secret", "permissions": given}
    shown = api.do("POST", "/users", body)["permissions"]

    assert client.user("ann").permissions == permissions(
        "read_users",
        streams={0: ["read_topics"], 3: ["manage_stream"]},
        topics={(0, 0): ["send"], (0, 2): []},
    )
    assert [right for right, on in shown["global"].items() if on] == ["read_users"]
    assert shown["streams"]["0"]["topics"]["0"]["send_messages"]
    api.do("PUT", "/users/ann/permissions", {"permissions": None})
    assert api.get("/users/ann")["permissions"] is None
    api.do("PUT", "/users/ann/permissions", {"permissions": shown})
    assert api.get("/users/1")["permissions"] == shown

    for streams in ({"shop": {}}, {"4294967295": {}}, {"0": None}, {"0": {"topics": {"x": {}}}}):
        reply = api.call("PUT", "/users/ann/permissions", {"permissions": {"streams": streams}})
        assert reply.error == (400, "invalid_format")


def test_a_user_is_renamed_and_changes_its_password(server, api):
    api.do("POST", "/users", {"username": "ann", "password": "secret"})
    api.do("PUT", "/users/ann", {"username": "anna", "status": None})
    anna = Api(server).login("anna", "secret")
    change = {"current_password": "wrong", "new_password": "better"}

    assert anna.call("PUT", "/users/anna/password", change).error == (400, "invalid_credentials")
    anna.do("PUT", "/users/anna/password", change | {"current_password": "secret"})

    server.login("anna", "better")
    assert [user["username"] for user in api.get("/users")] == ["iggy", "anna"]
    assert api.call("PUT", "/users/anna", {"username": ""}).error == (400, "invalid_username")


def test_the_server_describes_itself(server, api, client, topic):
    client.send(topic, [b"a"])
    stats = api.get("/stats")
    assert (stats["process_id"], stats["messages_count"]) == (server.pid, 1)
    assert stats["clients_count"] == 2

    (node,) = api.get("/cluster/metadata")["nodes"]
    assert node["endpoints"] == {"tcp": server.port, "quic": 0, "http": api.port, "websocket": 0}
    assert client.cluster()[1][0].http_port == api.port
    assert [c["transport"] for c in api.get("/clients")] == ["HTTP", "TCP"]
    assert [c.transport for c in client.clients()] == [3, 1]
