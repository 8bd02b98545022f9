"""`headrace produce`, `consume` and `topic get` beside Kafka clients."""

import json

import pytest

from harness.command import Headrace
from harness.kafka_batch import Record, encode_batch


@pytest.fixture
def headrace(server, tmp_path) -> Headrace:
    return Headrace(server.url, tmp_path)


def test_a_kafka_client_gets_the_keys_and_headers_of_produce(headrace, kafka, events):
    headrace("produce kafka/events -K : -H app=web", stdin=b"alice:1\n:2\nbob:\n")
    headrace("produce kafka/events --key carol", stdin=b"3")
    app = ((b"app", b"web"),)
    assert [record[:3] for record in kafka.records(events).values()] == [
        (b"1", b"alice", app),
        (b"2", None, app),
        (b"", b"bob", app),
        (b"3", b"carol", ()),
    ]


def test_a_compacted_topic_takes_lines_with_a_key_and_no_others(headrace):
    headrace("stream create shop")
    headrace("topic create shop/state --option cleanup_policy=compact")
    headrace("produce shop/state -K =", stdin=b"a=1")
    assert "key" in headrace.refusal("produce shop/state", stdin=b"2")
    assert headrace("consume shop/state --until end -K =").lines == [b"a=1"]


def test_consume_prints_keys_and_values_and_not_what_stands_for_them(headrace, kafka, events):
    long = b"k" * 256  # too long for a header of Iggy's
    records = [Record(b"1", b"\xff"), Record(None, b"gone"), Record(b""), Record(b"2", long)]
    kafka.append(events, encode_batch(records))
    command = "consume kafka/events --until end"
    assert headrace(f"{command} -K =").data == b"\xff=1\ngone=\n=\n" + long + b"=2\n"
    shown = [json.loads(line) for line in headrace(f"{command} --json").lines]
    assert [(each.get("key_encoding"), each.get("key")) for each in shown] == [
        ("base64", "/w=="),
        ("utf-8", "gone"),
        (None, None),
        ("utf-8", long.decode()),
    ]


def test_topic_get_shows_the_kafka_name(headrace, client):
    client.make_topic("no spaces")
    headrace("topic create shop/orders")
    assert "kafka name  shop.orders\n" in headrace("topic get shop/orders").text
    headrace("topic update shop/orders --option kafka_name=sales")
    assert headrace.json("topic get shop/orders")["kafka_name"] == "sales"
    assert headrace.json("topic get", "shop/no spaces")["kafka_name"] is None
