"""`headrace barrier`, and `cut:` where a position is taken."""

import re
from contextlib import closing

import confluent_kafka
import pytest

from harness.barriers import Barrier
from harness.command import Headrace
from harness.connection import LOOPBACK
from harness.kafka_client import WITH_KAFKA, KafkaClient
from harness.waiting import wait_until
from harness.wire import permissions

pytestmark = pytest.mark.settings(WITH_KAFKA)

# Of the orders in the second cut: at the start, in the middle and at the end.
CUT = [0, 2, 4]
BEFORE = [b"1:0", b"1:1", b"2:0", b"2:1", b"2:2", b"2:3"]
AFTER = [b"0:0", b"0:1", b"0:2", b"0:3", b"1:2", b"1:3"]


def fill(client, topic, partition: int, start: int, end: int) -> None:
    if start < end:
        payloads = [f"{partition}:{offset}".encode() for offset in range(start, end)]
        client.send(topic, payloads, partition)


@pytest.fixture
def sales(client) -> Barrier:
    """Cut 1 is empty, and cut 2 is at CUT of four orders in each partition, and at one payment."""
    orders, payments = client.make_topic("orders", 3), client.make_topic("payments")
    barrier = Barrier(client).define(orders, payments)
    barrier.trigger()
    for partition, offset in enumerate(CUT):
        fill(client, orders, partition, 0, offset)
    client.send(payments, [b"paid"])
    barrier.trigger()
    for partition, offset in enumerate(CUT):
        fill(client, orders, partition, offset, 4)
    client.send(payments, [b"paid later"])
    return barrier


def consumed(headrace, flags: str) -> list[bytes]:
    return sorted(headrace(f"consume shop/orders {flags}").lines)


def offsets(cut: dict) -> list[tuple]:
    return [(row["topic"], row["partition"], row["offset"]) for row in cut["partitions"]]


def test_a_group_is_defined_described_replaced_and_deleted(headrace, client):
    client.make_topic("orders", 2)
    client.make_topic("payments")
    assert headrace.json("barrier list") == []
    headrace("barrier define sales -t shop/orders -t @0/@1 --interval 1h --retained-cuts 7 --pin")
    assert Barrier(client).describe()[0][:4] == ("sales", 3600_000_000, 7, 1)
    assert headrace.json("barrier describe sales") == {
        "name": "sales",
        "interval_us": 3600_000_000,
        "retained_cuts": 7,
        "pin": True,
        "cut_count": 0,
        "last_epoch": None,
        "last_complete_epoch": None,
        "topic_count": 2,
        "topics": [
            {"topic": "shop/orders", "kafka_name": "shop.orders"},
            {"topic": "shop/payments", "kafka_name": "shop.payments"},
        ],
    }
    headrace("barrier define audit --topic shop/orders")
    headrace("barrier trigger sales")
    assert headrace("barrier list").text.splitlines() == [
        "NAME   INTERVAL  RETAINS  PINS   CUTS  LAST EPOCH  LAST COMPLETE  TOPICS",
        "audit         -      100  false     0           -              -       1",
        "sales        1h        7  true      1           1              1       2",
    ]
    assert headrace("barrier describe") == headrace("barrier list")

    again = headrace.json("barrier define sales --topic shop/payments")
    assert (again["interval_us"], again["pin"], again["cut_count"]) == (None, False, 1)
    both = headrace.json("barrier define sales --topic shop/payments shop/orders --pin")
    assert [topic["topic"] for topic in both["topics"]] == ["shop/payments", "shop/orders"]
    headrace("barrier delete sales")
    assert [group["name"] for group in headrace.json("barrier list")] == ["audit"]


def test_cuts_are_listed_with_their_offsets_and_consumers(headrace, sales):
    headrace("consume shop/payments --group mailers --count 1")
    headrace("offset set shop/orders --consumer @5 -p 2 --next 3")
    triggered = headrace.json("barrier trigger sales")
    cuts = headrace.json("barrier list sales")
    assert [(cut["epoch"], cut["state"]) for cut in cuts] == [(n, "complete") for n in (1, 2, 3)]
    assert cuts[2] == triggered
    assert triggered["triggered_us"] == sales.cuts()[2].triggered * 1000
    assert offsets(cuts[1]) == [
        *(("shop/orders", *pair) for pair in enumerate(CUT)),
        ("shop/payments", 0, 1),
    ]
    assert len(headrace("barrier list sales").lines) == 1 + 3
    table = headrace("barrier list sales --from-epoch 2 --offsets").text.splitlines()
    assert (len(table), table[2].split()) == (9, ["2", "shop/orders", "shop.orders", "1", "2"])
    assert headrace("barrier list sales --consumers").text.splitlines() == [
        "EPOCH  TOPIC          KAFKA NAME     PARTITION  KIND        ID  NAME     NEXT",
        "    3  shop/orders    shop.orders            2  consumer     5  -           3",
        "    3  shop/payments  shop.payments          0  iggy_group   0  mailers     1",
    ]


def test_a_partial_cut_fails_the_trigger_and_names_what_it_lacks(headrace, sales):
    headrace("topic delete shop/payments")
    output = headrace("barrier trigger sales", code=1)
    assert "cut 3 is partial, as it lacks partition 0 of shop.payments; " in output.errors
    assert "barrier define" in output.errors
    assert re.search(r"^- +shop.payments +0 +-$", output.text, re.MULTILINE)
    last = headrace.json("barrier list sales")[-1]
    assert (last["state"], last["missing_count"]) == ("partial", 1)
    assert "partial" in headrace.refusal("consume shop/orders --until cut:sales:3")
    assert consumed(headrace, "--until cut:sales") == BEFORE


@pytest.mark.parametrize("name", ["my orders", "it's; `odd`", "заказы", "x" * 255])
def test_a_topic_without_a_kafka_name_gets_a_command_that_works(headrace, client, name):
    client.make_topic("my_orders")
    client.make_topic(name)
    words = "barrier define sales --topic shop/my_orders --topic", f"shop/{name}"
    errors = headrace.refusal(*words)
    assert "has no Kafka name" in errors
    headrace.shell(re.search(r"give it one with `(.*)`$", errors)[1])
    assert headrace.json(*words)["topic_count"] == 2


@pytest.mark.parametrize(
    ("words", "hint"),
    [
        ("barrier trigger sale", 'no barrier group "sale"; did you mean "sales"?'),
        ("barrier list nothing", "see `headrace barrier list`"),
        ("consume shop/orders --until cut:sals", 'did you mean "sales"?'),
        ("consume shop/orders --from cut:sales:9", "not been taken; see `headrace barrier list s"),
        ("consume shop/other --from cut:sales", "does not have topic 'other'"),
        ("consume shop/order --from cut:sales", 'did you mean "orders"?'),
        ("offset set shop/orders --consumer c --next cut:sale", 'did you mean "sales"?'),
        ("barrier define x -t shop/order -t shop/payments", 'did you mean "orders"?'),
        ("barrier define x -t shop/orders -t shop/orders", "named twice"),
    ],
)
def test_a_refusal_says_what_to_do(headrace, client, sales, words, hint):
    client.make_topic("other")
    assert hint in headrace.refusal(words)


def test_consume_begins_and_ends_at_cuts(headrace, sales):
    assert consumed(headrace, "--until cut:sales") == BEFORE
    assert consumed(headrace, "--from cut:sales --until end") == AFTER
    assert consumed(headrace, "--from cut:sales:1 --until cut:sales:2 -p 1") == BEFORE[:2]
    for nothing in "--until cut:sales:1", "--from cut:sales --until cut:sales":
        assert consumed(headrace, nothing) == []
    assert consumed(headrace, "--from cut:sales:2 --until cut:sales:1") == []
    assert consumed(headrace, "--group mailers --until cut:sales") == BEFORE
    assert consumed(headrace, "--group mailers --from cut:sales:1 --until end") == AFTER


def test_reading_by_cuts_takes_only_the_right_to_poll(server, client, sales, tmp_path):
    client.create_user("bob", "hunter2", permissions(streams={0: ["poll"]}))
    bob = Headrace(f"iggy://bob:hunter2@{server.address}", tmp_path)
    assert consumed(bob, "--from cut:sales:1 --until cut:sales") == BEFORE
    assert "headrace user grant" in bob.refusal("barrier trigger sales")


@pytest.mark.parametrize("owner", ["--group mailers", "--consumer audit"])
def test_an_iggy_consumer_goes_on_from_the_cut_it_was_set_to(headrace, sales, owner):
    assert len(consumed(headrace, f"{owner} --until end")) == 12
    rows = headrace.json(f"offset set shop/orders {owner} --next cut:sales")["partitions"]
    assert [row["stored_offset"] for row in rows] == [None, 1, 3]
    assert consumed(headrace, f"{owner} --until end") == AFTER
    headrace(f"offset set shop/orders {owner} --next cut:sales:1 --partition 1")
    assert consumed(headrace, f"{owner} --until end") == BEFORE[:2] + AFTER[4:]


def read_through_kafka(server, reset: str) -> list[bytes]:
    """What the group billing has left of the shop, which it then commits."""
    settings = {
        "bootstrap.servers": f"{LOOPBACK}:{server.kafka_port}",
        "group.id": "billing",
        "auto.offset.reset": reset,
        "enable.partition.eof": True,
        "fetch.wait.max.ms": 10,
    }
    values, ended = [], set()

    def has_read_all() -> bool:
        for message in consumer.consume(100, 0.02):
            if message.error() is None:
                values.append(message.value())
            else:
                assert message.error().code() == confluent_kafka.KafkaError._PARTITION_EOF
                ended.add((message.topic(), message.partition()))
        return len(ended) == 4

    with closing(confluent_kafka.Consumer(settings)) as consumer:
        consumer.subscribe(["shop.orders", "shop.payments"])
        wait_until(has_read_all, "the end of every partition")
    return sorted(values)


def test_a_kafka_consumer_goes_on_from_the_cut_it_was_reset_to(headrace, server, sales):
    assert len(read_through_kafka(server, "earliest")) == 14
    rows = headrace.json("group reset billing --next cut:sales")["partitions"]
    assert [row["next_offset"] for row in rows] == [*CUT, 1]
    assert read_through_kafka(server, "error") == [*AFTER, b"paid later"]
    headrace("group reset shop/payments billing --next cut:sales:1")
    assert read_through_kafka(server, "error") == [b"paid", b"paid later"]


def test_a_cut_whose_sequel_has_been_removed_is_refused(headrace, server, sales):
    read_through_kafka(server, "earliest")
    consumed(headrace, "--group mailers --until end")
    with closing(KafkaClient(server.kafka_port)) as kafka:
        assert kafka.delete_records("shop.payments", 2).low_watermark == 2
        assert kafka.delete_records("shop.orders", 4, partition=2).low_watermark == 4
    for words in (
        "group reset billing --next cut:sales",
        "group reset shop/orders mailers --next cut:sales:1",
        "consume shop/payments --from cut:sales",
    ):
        assert "have been removed" in headrace.refusal(words)
    assert headrace.json("group get billing")["lag"] == 0
    assert headrace.json("group get shop/orders mailers")["lag"] == 0

    assert consumed(headrace, "--until cut:sales") == BEFORE[:2]
    headrace("group reset shop/orders mailers --next cut:sales")  # all after that one is there
    assert consumed(headrace, "--group mailers --until end") == AFTER
