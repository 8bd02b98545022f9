"""Barrier groups and their cuts."""

import time
from contextlib import closing

import pytest

from harness.api import Api, path_of
from harness.kafka_client import WITH_KAFKA, KafkaClient
from harness.kafka_groups import Member
from harness.wire import Group, permissions

ORDERS, PAYMENTS = ("shop", "orders"), ("shop", "payments")
BOTH = [{"stream": stream, "topic": topic} for stream, topic in (ORDERS, PAYMENTS)]


@pytest.fixture(autouse=True)
def _shop(client):
    client.create_stream("shop")
    client.create_topic("shop", "orders", 2)
    client.create_topic("shop", "payments", 1)


def offsets(cut: dict) -> dict[tuple[str, int], int]:
    return {
        (topic["kafka_name"], partition["partition_id"]): partition["next_offset"]
        for topic in cut["topics"]
        for partition in topic["partitions"]
    }


def epochs(api: Api, **query) -> list[int]:
    return [cut["epoch"] for cut in api.get("/barriers/g/cuts", **query)]


def test_a_group_is_defined_replaced_and_deleted(api):
    assert api.get("/barriers") == []
    plain = api.do("PUT", "/barriers/g", {"topics": BOTH})
    assert plain == {
        "name": "g",
        "topics": [names | {"kafka_name": f"shop.{names['topic']}"} for names in BOTH],
        "interval": None,
        "retained_cuts": 100,
        "pin": False,
        "last_epoch": None,
        "last_complete_epoch": None,
        "cuts_count": 0,
    }
    api.do("POST", "/barriers/g/cuts")
    choices = {"interval": 3600 * 10**6, "retained_cuts": 3, "pin": True}
    replaced = api.do("PUT", "/barriers/g", choices | {"topics": [{"stream": 0, "topic": 1}]})
    counts = {"last_epoch": 1, "last_complete_epoch": 1, "cuts_count": 1}
    assert replaced == plain | choices | counts | {"topics": plain["topics"][1:]}
    assert api.get("/barriers/g") == api.do("PUT", "/barriers/g", replaced) == replaced

    other = api.do("PUT", "/barriers/a%2F%22%C3%A9", {"topics": BOTH, "interval": "2 h"})
    assert (other["name"], other["interval"]) == ('a/"é', 7200 * 10**6)
    assert api.get("/barriers") == [other, replaced]
    assert api.call("DELETE", "/barriers/g").status == 204
    assert api.get("/barriers") == [other]


def test_cuts_are_taken_listed_and_located(api, client):
    api.do("PUT", "/barriers/g", {"topics": BOTH, "retained_cuts": 3})
    assert api.call("GET", path_of(ORDERS, "/cuts/g")).error == (404, "cut_not_found")
    before = time.time_ns() // 10**6 * 1000
    taken = []
    for count in range(1, 5):
        client.send(ORDERS, [b"a", b"b"], to=1)
        reply = api.call("POST", "/barriers/g/cuts")
        cut = reply.content
        assert (reply.status, cut["epoch"], cut["status"]) == (201, count, "complete")
        assert offsets(cut) == {
            ("shop.orders", 0): 0,
            ("shop.orders", 1): 2 * count,
            ("shop.payments", 0): 0,
        }
        assert before <= cut["triggered_at"] <= cut["completed_at"] <= time.time_ns() // 1000
        taken.append(cut)

    assert api.get("/barriers/g/cuts") == taken[1:]
    assert epochs(api, from_epoch=3) == [3, 4]
    assert epochs(api, count=1) == [2]
    assert epochs(api, count=0) == epochs(api, from_epoch=2**63 - 1) == []
    assert api.get(path_of(ORDERS, "/cuts/g"), epoch=2) == {
        "epoch": 2,
        "partitions": [
            {"partition_id": 0, "next_offset": 0, "start_offset": 0},
            {"partition_id": 1, "next_offset": 4, "start_offset": 0},
        ],
    }
    assert api.get(path_of(PAYMENTS, "/cuts/g"))["epoch"] == 4
    for epoch in (1, 5):
        reply = api.call("GET", path_of(ORDERS, "/cuts/g"), epoch=epoch)
        assert reply.error == (404, "cut_not_found")
    assert api.call("GET", path_of(ORDERS, "/cuts/g"), epoch=2**63).error == (400, "invalid_format")


@pytest.mark.settings(WITH_KAFKA)
def test_a_list_gives_the_consumers_offsets_at_the_cut(api, client, server):
    api.do("PUT", "/barriers/g", {"topics": BOTH})
    client.send(PAYMENTS, [b"a", b"b", b"c"])
    client.store_offset(PAYMENTS, 7, 0)
    client.store_offset(PAYMENTS, "audit", 1)
    client.create_group(PAYMENTS, "billing")
    client.join(PAYMENTS, "billing")
    client.store_offset(PAYMENTS, Group("billing"), 2)
    with closing(KafkaClient(server.kafka_port)) as kafka:
        assert Member(kafka, "report").commit("shop.payments", 0) == 0
    api.do("POST", "/barriers/g/cuts")
    client.store_offset(PAYMENTS, "audit", 2)

    (cut,) = api.get("/barriers/g/cuts", consumers=True)
    where = {"kafka_name": "shop.payments", "partition_id": 0, "kind": "consumer"}
    assert sorted(cut["consumers"], key=lambda consumer: consumer["next_offset"]) == [
        where | {"kind": "kafka_group", "consumer_id": "report", "next_offset": 0},
        where | {"consumer_id": 7, "next_offset": 1},
        where | {"consumer_id": "audit", "next_offset": 2},
        where | {"kind": "consumer_group", "consumer_id": "billing", "next_offset": 3},
    ]
    assert "consumers" not in api.get("/barriers/g/cuts")[0]


def test_a_deleted_topic_makes_a_cut_partial(api, client):
    api.do("PUT", "/barriers/g", {"topics": BOTH})
    client.delete_topic(PAYMENTS)
    cut = api.do("POST", "/barriers/g/cuts")
    assert cut["status"] == "partial"
    assert cut["missing"] == [{"kafka_name": "shop.payments", "partition_id": 0}]
    gone = {"stream": None, "topic": None, "kafka_name": "shop.payments"}
    assert api.get("/barriers/g")["topics"][1] == gone
    assert api.call("GET", path_of(ORDERS, "/cuts/g"), epoch=1).error == (409, "cut_unusable")


def test_a_bad_definition_is_refused_with_its_cause(api):
    for definition, error, cause in [
        ({}, (400, "invalid_format"), "topics is missing"),
        ({"topics": []}, (400, "invalid_barrier"), "topics"),
        ({"topics": BOTH * 51}, (400, "invalid_barrier"), "100"),
        ({"topics": [{"stream": "shop"}]}, (400, "invalid_format"), "topic is missing"),
        ({"topics": [{"stream": "", "topic": 0}]}, (400, "invalid_format"), "stream's name"),
        ({"topics": [{"stream": 0, "topic": "0"}]}, (404, "topic_id_not_found"), "'0'"),
        ({"topics": BOTH, "interval": "soon"}, (400, "invalid_format"), "duration"),
        ({"topics": BOTH, "interval": "5ms"}, (400, "invalid_barrier"), "interval"),
        ({"topics": BOTH, "retained_cuts": 0}, (400, "invalid_barrier"), "cuts"),
    ]:
        reply = api.call("PUT", "/barriers/g", definition)
        assert reply.error == error, definition
        assert cause in reply.content["reason"]
    for method, path in [("GET", ""), ("DELETE", ""), ("GET", "/cuts"), ("POST", "/cuts")]:
        assert api.call(method, f"/barriers/g{path}").error == (404, "barrier_not_found")


def test_locating_needs_the_right_to_poll_and_the_rest_that_to_manage(api, client, server):
    client.create_user("reader", "secret", permissions=permissions("poll"))
    client.create_user("manager", "secret", permissions=permissions("manage_servers"))
    reader, manager = (Api(server).login(name, "secret") for name in ("reader", "manager"))
    for step in [
        ("PUT", "/barriers/g", {"topics": BOTH}),
        ("POST", "/barriers/g/cuts"),
        ("GET", "/barriers"),
        ("GET", "/barriers/g"),
        ("GET", "/barriers/g/cuts"),
    ]:
        assert reader.call(*step).error == (403, "unauthorized")
        manager.do(*step)
    assert reader.get(path_of(ORDERS, "/cuts/g")) == api.get(path_of(ORDERS, "/cuts/g"))
    assert manager.call("GET", path_of(ORDERS, "/cuts/g")).error == (403, "unauthorized")
    assert reader.call("DELETE", "/barriers/g").error == (403, "unauthorized")
