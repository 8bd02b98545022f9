"""Iggy 0.10's flat updates, typed options and catalog, beside the forms of 0.9."""

import pytest

from harness import MIB
from harness.api import path_of

UNLIMITED = 2**64 - 1
TOPIC = "/streams/shop/topics/events"


def chosen(resource: dict) -> dict[str, str]:
    return {key: o["value"] for key, o in resource["options"].items() if o["explicit"]}


def test_options_are_numbers_flags_or_text(api, topic):
    options = {"messages_required_to_save": 7, "segment_size": 2 * MIB, "max_topic_size": "1GiB"}
    options |= {"preallocate_segments": False, "message_expiry": str(2**53 + 1)}
    created = api.do("POST", "/streams/shop/topics", {"name": "t", "options": options})
    assert chosen(created) == {
        "max_topic_size": str(1024 * MIB),
        "message_expiry": str(2**53 + 1),
        "messages_required_to_save": "7",
        "preallocate_segments": "false",
        "segment_size": str(2 * MIB),
    }
    assert created["options"]["messages_required_to_save"]["kind"] == "uint32"
    assert created["message_expiry"] == 2**53 + 1


@pytest.mark.parametrize(
    ("options", "number"),
    [
        ({"messages_required_to_save": 2**32 + 1}, 4042),
        ({"preallocate_segments": ""}, 4042),
        ({"durability": True}, 4042),
        ({"replication_factor": 3}, 2018),
        ({"": 1}, 4041),
        ({"segment_size": -1}, 4),
        ({"segment_size": 1.5}, 4),
    ],
)
def test_a_bad_option_creates_nothing(api, topic, options, number):
    reply = api.call("POST", "/streams/shop/topics", {"name": "t", "options": options})
    assert (reply.status, reply.content["id"], reply.content["field"]) == (400, number, "options")
    assert len(api.get("/streams/shop/topics")) == 1


def test_fixed_partitions(api, client):
    topic = client.make_topic(partition_resize_policy="fixed")
    reply = api.call("POST", path_of(topic, "/partitions"), {"partitions_count": 1})
    assert (reply.error, reply.content["id"]) == ((400, "partition_resize_disabled"), 2023)


def test_an_update_changes_only_what_it_names(api, topic):
    api.do("PUT", TOPIC, {"message_expiry": "1 day", "max_topic_size": 2048 * MIB, "name": None})
    api.do("PUT", TOPIC, {"compaction_dirty_percent": 20, "reset": ["max_topic_size"]})
    api.do("PUT", TOPIC, {"name": "sales", "message_expiry": 0})

    updated = api.get("/streams/shop/topics/sales")
    assert chosen(updated) == {"compaction_dirty_percent": "20", "message_expiry": "86400000000"}
    assert updated["max_topic_size"] == UNLIMITED


def test_an_update_as_iggy_0_9_sends_it(api, topic):
    body = {"name": "events", "compression_algorithm": "gzip", "message_expiry": 5}
    options = {"message_expiry": "1s", "max_topic_size": "2GiB"}
    api.do("PUT", TOPIC, body | {"max_topic_size": 0, "options": options})
    assert chosen(api.get(TOPIC)) == {
        "compression_algorithm": "gzip",
        "max_topic_size": str(2048 * MIB),
        "message_expiry": "5",
    }
    api.do("PUT", "/streams/shop", {"name": "store", "options": {}})
    api.do("PUT", "/users/iggy", {"username": None, "status": None, "options": {}})
    assert api.get("/streams/0")["name"] == "store"


def test_a_refused_update_changes_nothing(api, topic):
    user = "/users/ann"
    api.do("POST", "/users", {"username": "ann", "password": "secret"})
    before = api.get("/streams/shop"), api.get(user)
    for path, body, number in [
        (TOPIC, {}, 3),
        (TOPIC, {"max_topic_size": None, "message_expiry": 0}, 3),
        (TOPIC, {"message_expiry": "1s", "reset": ["message_expiry"]}, 3),
        (TOPIC, {"reset": ["message_expiry", "message_expiry"]}, 3),
        (TOPIC, {"reset": ["message_expiry"], "options": {}}, 3),
        (TOPIC, b'{"message_expiry": "1s", "message_expiry": "2s"}', 4),
        (TOPIC, {"message_expiry": {"value": "1s"}}, 4),
        (TOPIC, {"reset": "message_expiry"}, 4),
        (TOPIC, {"name": "x", "retention": "1s", "segment_size": MIB}, 4041),
        (TOPIC, {"reset": ["k" * 256]}, 4041),
        (TOPIC, {"name": "x", "message_expiry": "soon"}, 4042),
        (TOPIC, {"compression_algorithm": "gzip"}, 4103),
        (TOPIC, {"reset": ["durability"]}, 4103),
        (TOPIC, {"name": ""}, 2014),
        ("/streams/shop", {"name": "x" * 256}, 1013),
        ("/streams/shop", {"name": "x", "message_expiry": "1s"}, 4041),
        ("/streams/shop", {"name": "x", "options": {"colour": "red"}}, 4041),
        ("/streams/shop", {"encryption_key": "a"}, 4103),
        ("/streams/shop", {"reset": ["name"]}, 4104),
        ("/streams/shop", {"encryption_key_source": 1}, 4105),
        (user, {"username": "anna", "status": "asleep"}, 45),
        (user, {"username": "iggy", "status": "inactive"}, 46),
        (user, {"options": {"colour": "red"}}, 4041),
        (user, {"reset": ["critical_keys"]}, 4105),
    ]:
        reply = api.call("PUT", path, body)
        assert (reply.status, reply.content["id"]) == (400, number), body
    assert (api.get("/streams/shop"), api.get(user)) == before
    assert api.call("PUT", TOPIC, {"durability": "persisted"}).content["reason"] == (
        "Option cannot be updated after creation: the option 'durability' is fixed at the creation"
    )


def test_only_a_key_that_is_repeated_is_refused(api):
    assert api.do("POST", "/streams", {"name": 'a:"b":', "x": [{"name": 1}]})["name"] == 'a:"b":'
    body = b'{"name": "t", "options": {"durability": "persisted", "durability": "replicated"}}'
    assert api.call("POST", "/streams/0/topics", body).error == (400, "invalid_format")


def test_the_catalog_has_flags(api):
    def flags(scope: str, **query) -> dict[str, set[str]]:
        specs = api.get(f"/options/{scope}", **query)
        assert len({spec["key"] for spec in specs}) == len(specs)
        return {spec["key"]: {flag for flag in spec if spec[flag] is True} for spec in specs}

    assert flags("user") == {"username": {"updatable"}, "status": {"updatable"}}
    assert flags("stream")["encryption_key"] == {"secret", "critical"}
    assert flags("stream")["encryption_key_source"] == {"read_only"}
    iggys, every = flags("topic"), flags("topic", all=True)
    assert (iggys["message_expiry"], iggys["segment_size"]) == ({"updatable", "resettable"}, set())
    assert iggys.items() < every.items()
    assert every["max_partition_size"] == {"updatable", "resettable"}


def test_the_fields_that_0_10_added(api, topic):
    stats = api.get("/stats")
    assert 0 < stats["open_files_count"] <= stats["open_files_limit"]
    (node,) = api.get("/cluster/metadata")["nodes"]
    (partition,) = api.get(TOPIC)["partitions"]
    assert partition["members"] == partition["in_sync_members"] == [node["replica_id"]] == [0]
    assert api.get("/streams/shop")["options"]["encryption_key_source"]["value"] == "none"
