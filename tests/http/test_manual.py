"""The examples of docs/http.md, run as a user would run them."""

import json
import subprocess

import pytest

from harness.api import encoded, parse, payloads
from harness.connection import LOOPBACK
from harness.manual import blocks
from harness.server import clean_environment
from harness.waiting import DEADLINE_SECONDS
from harness.wire import pairs

PAGE = "http.md"


@pytest.mark.settings({"encryption.key": encoded(bytes(range(32)))})
def test_the_curl_examples(stranger, client):
    script = "\n".join(blocks(PAGE, "sh"))
    assert script.count("127.0.0.1:3000") == 1
    script = script.replace("127.0.0.1:3000", f"{LOOPBACK}:{stranger.port}")
    printed = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script],
        env=clean_environment() | {"no_proxy": LOOPBACK},
        stdout=subprocess.PIPE,
        timeout=DEADLINE_SECONDS,
        check=True,
    ).stdout

    replies = [parse(line) for line in printed.splitlines() if line]
    assert payloads(replies.pop(6))[0] == b"hello"  # the deferred poll
    assert stranger.login().get("/streams/shop/topics/orders")["max_topic_size"] == 8 * 2**30
    schemas = ["StreamDetails", "TopicDetails", "Confirmations", "PolledMessages"]
    schemas += ["Confirmations", "PolledMessages", "ChangePage", "StreamDetails"]
    (listed,) = replies[10]
    replies[10] = listed
    schemas += ["BarrierGroup", "Cut", "Cut", "LocatedCut"]
    for reply, name in zip(replies, schemas, strict=True):
        stranger.contract.validate(reply, {"$ref": f"#/components/schemas/{name}"})
    assert payloads(replies[3]) == payloads(replies[5]) == [b"hello"]
    assert client.read_all(("shop", "orders"))[1].headers == pairs({"app": "web"})
    assert [record["name"] for record in replies[6]["records"]] == ["shop", "orders", "orders"]
    assert replies[7]["options"]["encryption_key_source"]["value"] == "stream"
    assert client.offset(("shop", "orders"), "billing").stored == 0
    assert [(c["consumer_id"], c["next_offset"]) for c in listed["consumers"]] == [("billing", 1)]
    assert replies[11]["partitions"] == [{"partition_id": 0, "next_offset": 2, "start_offset": 0}]


def test_the_example_of_a_refusal(api):
    assert [api.call("GET", "/streams/shop").content] == list(map(json.loads, blocks(PAGE, "json")))
