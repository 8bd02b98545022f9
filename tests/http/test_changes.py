"""The metadata change log, and encrypted streams."""

import json
import os
from pathlib import Path

import pytest

from harness import CHECKOUT
from harness.api import encoded, payloads
from harness.batch import numbered
from harness.wire import permissions

CHANGES = "/metadata/changes"
SERVER_KEY = encoded(bytes(range(32, 64)))


@pytest.fixture(scope="module")
def vectors() -> dict:
    folder = Path(os.environ.get("HEADRACE_TEST_SHARED") or CHECKOUT.parent / "shared")
    path = folder / "data" / "metadata_changes.json"
    if not path.exists():
        pytest.skip(f"the change log's vectors are missing ({path})")
    return json.loads(path.read_text())


def test_the_document_allows_every_vector(stranger, vectors):
    names = {"records": "ChangeRecord", "items": "CurrentItem", "responses": "ChangePage"}
    for section, name in names.items():
        for vector in vectors[section]:
            stranger.contract.validate(vector["expected"], {"$ref": f"#/components/schemas/{name}"})


def test_the_vectors_queries_are_served_or_refused(api, vectors):
    for vector in vectors["requests"]:
        api.get(f"{CHANGES}?{vector['http_query']}")

    def call(given: dict):
        query = {"from": given["start"], "current_after": given["page_token"]}
        query |= {key: given[key] for key in ("since", "until", "limit")}
        query["groups"] = ",".join(given["groups"])
        return api.call("GET", CHANGES, **{k: v for k, v in query.items() if v is not None})

    refused = vectors["refused"]
    replies = [api.call("GET", f"{CHANGES}?{v['query']}") for v in refused["http_queries"]]
    replies += [call(vector["input"]) for vector in refused["queries"]]
    assert [(*r.error, r.content["id"]) for r in replies] == [(400, "invalid_command", 3)] * 19
    for section, key, start in (
        ("cursors", "after", {}),
        ("page_tokens", "current_after", {"from": "current"}),
    ):
        for vector in refused[section]:
            reply = api.call("GET", CHANGES, **start, **{key: vector["text"]})
            assert (reply.content["id"], reply.content["field"]) == (3, key), vector["case"]


def test_the_log_and_the_present_state_in_pages(api, client):
    topic = client.make_topic(partitions=2)
    client.create_group(topic, "billing")
    client.join(topic, "billing")
    client.create_user("ann", "secret", permissions(topics={(0, 0): ["poll"]}))
    client.create_token("key", 10**9)

    items, position = [], {}
    while True:
        page = api.get(CHANGES, **{"from": "current", "limit": 2}, **position)
        items += page["items"]
        if not page["has_more"]:
            break
        position = {"current_after": page["current_page_token"]}
    assert items == api.get(f"{CHANGES}?from=current&groups=")["items"]
    assert len({item["group"] for item in items}) == 8

    client.delete_topic(topic)
    first = api.get(CHANGES, after=page["next"], limit=1)
    second = api.get(CHANGES, after=first["next"])
    assert (first["has_more"], second["has_more"]) == (True, False)
    assert [record["kind"] for record in first["records"] + second["records"]] == [
        "topic_deleted",
        "user_permissions_updated",
    ]
    everything = api.get(f"{CHANGES}?from=earliest")["records"]
    assert (everything[0]["kind"], everything[-1]) == ("user_created", second["records"][0])


def test_a_bad_query_is_an_invalid_command(api):
    for query in ("", "from=latest&limit=0", "from=latest&x=1", "after=x", "from=latest&groups=,"):
        assert api.call("GET", f"{CHANGES}?{query}").error == (400, "invalid_command")


def test_a_read_waits_for_a_change(server, api, client):
    cursor = api.get(f"{CHANGES}?from=latest&groups=streams")["next"]
    assert api.get(CHANGES, after=cursor, groups="streams", wait="20ms")["records"] == []
    with api.park(CHANGES, after=cursor, groups="streams") as waiting:
        server.login()
        client.create_stream("shop")
        page = waiting.reply().content
    assert [record["name"] for record in page["records"]] == ["shop"]

    api.park(CHANGES, after=page["next"], groups="streams").close()
    with api.park(CHANGES, after=page["next"], groups="streams") as waiting:
        server.stop()
        assert waiting.reply().content["next"] == page["next"]


@pytest.mark.settings({"encryption.key": SERVER_KEY})
def test_an_encrypted_stream(server, api, client):
    key = encoded(bytes(range(32)))
    options = api.do("POST", "/streams", {"name": "shop", "options": {"encryption_key": key}})[
        "options"
    ]

    assert {name: option["value"].encode() for name, option in options.items()} == {
        name: value.value for name, value in client.stream("shop").options.items()
    }
    assert options["encryption_key_source"] == {
        "value": "stream",
        "kind": "string",
        "explicit": False,
    }
    assert api.get("/streams")[0]["options"] == options
    described = {spec["key"] for spec in api.get("/options/stream")}
    assert described == {"name", "encryption_key", *options}

    topic = client.make_topic()
    sent = [b"in the clear " + payload for payload in numbered(200, size=500)]
    api.send(topic, sent)
    assert payloads(api.poll(topic, value=150, count=5)) == sent[150:155]
    assert client.payloads(topic) == sent
    files = list(server.data_dir.rglob("*.segment"))
    assert files and not any(b"in the clear" in path.read_bytes() for path in files)

    for method, path, given, code in [
        ("POST", "/streams", {"encryption_key": key[:-1]}, "invalid_encryption_key"),
        ("POST", "/streams", {"encryption_key_source": "none"}, "read_only_option"),
        ("PUT", "/streams/shop", {"encryption_key": key}, "option_not_updatable"),
    ]:
        reply = api.call(method, path, {"name": "other", "options": given})
        assert reply.error == (400, code)
        assert key[:20] not in reply.content["reason"]


def test_a_server_without_a_key_makes_no_encrypted_stream(api):
    reply = api.call("POST", "/streams", {"name": "s", "options": {"encryption_key": SERVER_KEY}})
    assert (*reply.error, reply.content["id"]) == (400, "stream_encryption_unavailable", 4106)
    assert api.get("/streams") == []
