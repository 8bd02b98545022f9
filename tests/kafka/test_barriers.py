"""Barrier groups and their cuts, and the state topic as a stock Kafka consumer reads it."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import confluent_kafka
import pytest

from harness import MIB, keys
from harness.barriers import (
    CUT,
    DETAILS,
    GROUP,
    START,
    STATE_NAME,
    STATE_TOPIC,
    Barrier,
    Definition,
    Key,
    decode_records,
)
from harness.client import refused
from harness.kafka_batch import Record, encode_batch
from harness.kafka_client import EARLIEST, Code
from harness.protocol import Command, Status
from harness.storage import fill, flip_byte, partition_directories
from harness.waiting import DEADLINE_SECONDS, wait_until
from harness.wire import Group, TopicPath, permissions, s8

SECOND_US = 1_000_000
QUICK_RETENTION = pytest.mark.settings({"retention.interval": "20ms"})


@pytest.fixture
def orders(client) -> TopicPath:
    return client.make_topic("orders", 2)


@pytest.fixture
def sales(client, orders) -> Barrier:
    return Barrier(client).define(orders)


def state_records(server) -> list:
    settings = {"bootstrap.servers": server.bootstrap, "group.id": "unused"}
    found = []
    with closing(confluent_kafka.Consumer(settings | {"enable.partition.eof": True})) as consumer:
        assert list(consumer.list_topics().topics[STATE_NAME].partitions) == [0]
        consumer.assign([confluent_kafka.TopicPartition(STATE_NAME, 0, 0)])
        while not (message := consumer.poll(DEADLINE_SECONDS)).error():
            found.append((message.key(), message.value()))
    assert message.error().code() == confluent_kafka.KafkaError._PARTITION_EOF
    return decode_records(found)


def live_records(server) -> dict:
    return {key: value for key, value in dict(state_records(server)).items() if value is not None}


def pass_retention(client) -> None:
    witness = TopicPath("shop", "witness")
    if client.topic(witness) is None:
        client.make_topic("witness", message_expiry="1ms")
    for _ in range(3):
        client.send(witness, [b"x"])
        wait_until(lambda: client.partition(witness).messages == 0, "retention")


def test_the_state_topic_has_the_frozen_records_in_their_order(server, client, kafka, orders):
    payments = TopicPath("kafka", kafka.make_topic("payments"))
    client.send(orders, [b"a", b"b"], 1)
    kafka.append("payments", encode_batch([b"c"]))
    sales = Barrier(client).define(payments, orders, retained=1)

    first, second = sales.trigger(), sales.trigger()
    sales.delete()

    names = ["payments", "shop.orders"]
    assert (first.epoch, first.topics, first.is_partial) == (1, names, False)
    assert first.offsets == {("payments", 0): 1, ("shop.orders", 0): 0, ("shop.orders", 1): 2}
    targets = [("payments", 1), ("shop.orders", 2)]
    assert [(key.kind, key.epoch, value) for key, value in state_records(server)] == [
        (GROUP, -1, Definition(names, -1, 1, 0)),
        (START, 1, (1, first.triggered, targets)),
        *[(DETAILS, 1, ()), (CUT, 1, first), (GROUP, -1, Definition(names, -1, 1, 1))],
        (START, 1, None),
        (START, 2, (1, second.triggered, targets)),
        *[(DETAILS, 2, ()), (CUT, 2, second), (GROUP, -1, Definition(names, -1, 1, 2))],
        *[(START, 2, None), (CUT, 1, None), (DETAILS, 1, None)],
        *[(GROUP, -1, None), (CUT, 2, None), (DETAILS, 2, None)],
    ]
    assert kafka.list_offset("payments").offset == 1  # no marker was written


def test_a_cut_has_the_offsets_of_every_kind_of_consumer(client, kafka, orders, sales):
    client.send(orders, [b"a", b"b", b"c"], 1)
    client.create_group(orders, "billing")
    client.join(orders, "billing")
    for consumer in 7, "audit", Group("billing"):
        client.store_offset(orders, consumer, 1, 1)
    entry = {"partition_index": 0, "committed_offset": 0, "committed_metadata": "note"}
    topics = [{"name": "shop.orders", "partitions": [entry | {"committed_leader_epoch": 1}]}]
    kafka.call("OffsetCommit", group_id="java", generation_id_or_member_epoch=-1, topics=topics)

    sales.trigger()
    client.store_offset(orders, "audit", 2, 1)

    (cut,) = sales.cuts(with_consumers=True)
    assert sorted(cut.consumers) == [
        (0, 0, 4, 0, "java", 0, 1, "note"),
        (0, 1, 1, 7, "", 2, -1, ""),
        (0, 1, 2, 0, "audit", 2, -1, ""),
        (0, 1, 3, 0, "billing", 2, -1, ""),
    ]


def test_a_group_that_is_deleted_during_a_cut_is_still_in_it(server, client, orders, sales):
    rounds, sends = 30, 10
    other = server.login()

    def churn(first: int) -> None:
        for number in range(first, first + rounds):
            other.create_group(orders, f"g{number}")
            other.join(orders, f"g{number}")
            other.store_offset(orders, Group(f"g{number}"), number)
            for _ in range(sends):
                other.send(orders, [b"while the offset is stored"], 1)
            other.delete_group(orders, f"g{number}")

    def count_cuts_between_sends() -> int:
        """Only those show that a group had its offset."""
        count = 0
        with ThreadPoolExecutor() as pool:
            churning = pool.submit(churn, client.send(orders, [b"x"] * rounds).offset)
            while not churning.done():
                (cut,) = sales.cuts(sales.trigger().epoch, with_consumers=True)
                number, sent = divmod(cut.offsets["shop.orders", 1], sends)
                stored = [(found.name, found.next) for found in cut.consumers]
                assert sent == 0 or stored == [(f"g{number}", number + 1)]
                count += sent > 0
            churning.result()
        return count

    wait_until(count_cuts_between_sends, "a cut between the sends of one round")


def test_epochs_are_never_reused(server, client, orders, sales):
    assert [sales.trigger().epoch for _ in range(2)] == [1, 2]
    sales.delete()
    assert sales.define(orders).epochs() == []
    assert sales.trigger().epoch == 3
    sales.delete()
    client.delete_stream("kafka")
    server.restart(kill=True)

    client = server.login()
    assert Barrier(client).define(orders).trigger().epoch == 4
    assert Barrier(client, "other").define(orders).trigger().epoch == 1


def test_a_new_definition_keeps_the_cuts_that_it_retains(server, client, orders, sales):
    for _ in range(4):
        sales.trigger()
    sales.define(orders, client.make_topic("refunds"), retained=2, pins=True)
    Barrier(client, "audit").define(orders, interval_us=3600 * SECOND_US)
    server.restart(kill=True)

    client = server.login()
    topic, more = ("shop", "orders", "shop.orders"), ("shop", "refunds", "shop.refunds")
    assert Barrier(client, "").describe() == [
        ("audit", 3600 * SECOND_US, 100, 0, 0, 0, 0, [topic]),
        ("sales", 0, 2, 1, 4, 4, 2, [topic, more]),
    ]
    sales = Barrier(client)
    assert sales.epochs() == [3, 4]
    assert [cut.epoch for cut in sales.cuts(4) + sales.cuts(0, 1)] == [4, 3]
    for epoch in 2, 5:
        with refused(Status.CUT_NOT_FOUND):
            sales.locate(orders, epoch)
    with refused(Status.CUT_UNUSABLE):
        sales.locate(TopicPath("shop", "refunds"))


def test_an_interval_takes_cuts_also_after_a_restart(server, client, orders):
    sales = Barrier(client).define(orders, interval_us=SECOND_US)
    wait_until(sales.epochs, "a cut")
    server.restart()

    sales = Barrier(server.login())
    seen = len(sales.epochs())
    wait_until(lambda: len(sales.epochs()) > seen, "another cut")
    assert live_records(server)[Key(GROUP, "sales", -1)].interval_ms == 1000


def test_restarts_do_not_put_the_next_cut_off(server, client, orders):
    Barrier(client).define(orders, interval_us=4 * SECOND_US).trigger()

    def has_cut_within_a_short_run() -> bool:
        server.restart()
        time.sleep(2)
        return len(Barrier(server.login()).epochs()) > 1

    wait_until(has_cut_within_a_short_run, "a cut")


def test_cuts_follow_a_topic_through_renames_and_new_partitions(server, client, orders, sales):
    client.send(orders, [b"a"])
    sales.trigger()
    client.update_topic(orders, "sold")
    sold = TopicPath("shop", "sold")
    client.create_partitions(sold, 1)
    client.send(sold, [b"b"], 2)
    client.make_topic("orders")

    assert sales.locate(sold) == (1, [1, 0, 0])
    with refused(Status.CUT_UNUSABLE):
        sales.locate(orders)
    assert sales.trigger().offsets == {
        ("shop.sold", n): offset for n, offset in enumerate([1, 0, 1])
    }
    client.update_topic(sold, "no Kafka name")
    assert sales.trigger().topics == ["shop/no Kafka name"]
    client.purge_topic(TopicPath("shop", "no Kafka name"))
    with refused(Status.CUT_UNUSABLE):
        sales.locate(TopicPath("shop", "no Kafka name"))


def test_a_deleted_topic_makes_cuts_partial_and_the_last_complete_one_stays(client, orders):
    refunds = client.make_topic("refunds")
    sales = Barrier(client).define(orders, refunds, retained=2)
    sales.trigger()
    client.delete_topic(refunds)
    client.make_topic("refunds")

    cuts = [sales.trigger() for _ in range(3)]

    assert all(cut.missing == [("shop.refunds", 0)] and len(cut.offsets) == 2 for cut in cuts)
    assert sales.epochs() == [1, 3, 4]
    assert sales.locate(orders) == (1, [0, 0])
    with refused(Status.CUT_UNUSABLE):
        sales.locate(orders, 4)
    assert not sales.define(orders, refunds, retained=2).trigger().is_partial
    assert sales.epochs() == [4, 5]


def test_an_offline_partition_is_named_as_missing(server, client, orders, sales):
    for partition in 0, 1:
        client.send(orders, [b"a"], partition)
    server.stop()
    first, second, _ = (next(log.glob("*.segment")) for log in partition_directories(server))
    second.write_bytes(first.read_bytes())
    server.start()

    cut = Barrier(server.login()).trigger()

    assert (cut.offsets, cut.missing) == ({("shop.orders", 0): 1}, [("shop.orders", 1)])
    server.wait_for_log("cut 1 is partial: partition 1 of 'shop.orders' is offline")


def test_damage_to_the_state_topic_reuses_no_epoch(server, sales):
    sales.trigger()
    segment = next(partition_directories(server)[0].glob("*.segment"))
    size = segment.stat().st_size
    sales.trigger()
    server.stop()
    for position in size + 100, segment.stat().st_size - 1:
        flip_byte(segment, position)
    server.start()

    sales = Barrier(server.login())
    assert sales.trigger().epoch > 2
    assert sales.epochs()[0] == 1


@pytest.mark.parametrize(
    ("name", "how"),
    [
        ("", {}),
        ("a:b", {}),
        (b"\xff", {}),
        ("sales", {"retained": 0}),
        ("sales", {"retained": 101}),
        ("sales", {"interval_us": SECOND_US - 1}),
        ("sales", {"interval_us": 2**64 - 1}),
    ],
)
def test_a_bad_definition_creates_nothing(client, orders, name, how):
    with refused(Status.INVALID_BARRIER):
        Barrier(client, name).define(orders, **how)
    assert client.stream("kafka") is None


def test_the_topics_of_a_definition_are_checked(client, orders, sales):
    many = [client.make_topic(f"t{number}") for number in range(101)]
    for topics in [], [orders, orders], [STATE_TOPIC], [client.make_topic("no name")], many:
        with refused(Status.INVALID_BARRIER):
            sales.define(*topics)
    with refused(Status.TOPIC_NOT_FOUND):
        sales.define(TopicPath("shop", "absent"))
    for call in Barrier.trigger, Barrier.delete, Barrier.describe, Barrier.cuts:
        with refused(Status.BARRIER_NOT_FOUND):
            call(Barrier(client, "absent"))
    assert sales.trigger().topics == ["shop.orders"]
    assert len(sales.define(*many[:100]).trigger().topics) == 100


def test_only_the_server_changes_the_state_topic(client, kafka, orders):
    assert kafka.describe_topic(STATE_NAME, create=True).error_code != Code.NONE
    for stream, name, options in (
        ("kafka", STATE_NAME, {}),
        ("shop", "x", {"kafka_name": STATE_NAME}),
    ):
        with refused():
            client.make_topic(name, stream=stream, **options)
    sales = Barrier(client).define(orders)
    sales.trigger()
    before = kafka.records(STATE_NAME)

    batch = encode_batch([Record(b"value", b"key")])
    assert kafka.produce(STATE_NAME, batch).error_code == Code.POLICY_VIOLATION
    assert kafka.delete_records(STATE_NAME, 1).error_code == Code.POLICY_VIOLATION
    for change in (
        lambda: client.send(STATE_TOPIC, [b"x"]),
        lambda: client.purge_topic(STATE_TOPIC),
        lambda: client.update_topic(STATE_TOPIC, "other"),
        lambda: client.create_partitions(STATE_TOPIC, 1),
        lambda: client.delete_partitions(STATE_TOPIC, 1),
        lambda: client.delete_segments(STATE_TOPIC, 1),
        lambda: client.delete_topic(STATE_TOPIC),
        lambda: client.update_stream("kafka", "other"),
        lambda: client.delete_stream("kafka"),
    ):
        with refused(Status.AGAINST_POLICY):
            change()
    client.purge_stream("kafka")

    assert kafka.records(STATE_NAME) == before
    assert kafka.describe_topic(STATE_NAME).is_internal


def test_who_may_do_what(server, client, orders, sales):
    sales.trigger()
    client.create_user("reader", "secret", permissions=permissions("poll", "manage_streams"))
    client.create_user("operator", "secret", permissions=permissions("manage_servers"))
    reader, operator = (Barrier(server.login(name, "secret")) for name in ("reader", "operator"))

    assert reader.locate(orders) == (1, [0, 0])
    assert reader.client.poll(STATE_TOPIC).messages
    for call in Barrier.trigger, Barrier.delete, Barrier.describe, Barrier.cuts:
        with refused(Status.UNAUTHORIZED):
            call(reader)
    with refused(Status.UNAUTHORIZED):
        reader.define(orders)

    assert operator.define(orders).trigger().epoch == 2
    with refused(Status.UNAUTHORIZED):
        operator.locate(orders)
    with refused(Status.UNAUTHORIZED):
        operator.client.call(Command.BEGIN_BACKUP, s8(""))


@pytest.mark.settings({"encryption.key": keys.text(keys.key(0))})
def test_the_state_topic_may_lie_in_an_encrypted_stream(server, client, orders):
    client.create_stream("kafka", encryption_key=keys.raw(keys.key(1)))
    cut = Barrier(client).define(orders).trigger()
    server.restart()

    assert Barrier(server.login()).cuts() == [cut] == [live_records(server)[CUT, "sales", 1]]


@pytest.mark.settings({"encryption.key": keys.text(keys.key(0)), "encryption.enabled": "true"})
def test_the_stream_that_a_definition_creates_is_encrypted_like_any(server, kafka, sales):
    kafka.append(kafka.make_topic("payments"), encode_batch([b"a card number"]))
    server.stop()

    stored = [path.read_bytes() for log in partition_directories(server) for path in log.iterdir()]
    assert stored and not any(b"a card number" in content for content in stored)


@QUICK_RETENTION
def test_a_compacted_state_topic_gives_the_same_cuts(server, client, kafka, orders):
    sales = Barrier(client).define(orders, retained=3)
    client.store_offset(orders, 7, client.send(orders, [b"a"]).offset)
    for _ in range(30):
        sales.trigger()
    cuts = sales.cuts(with_consumers=True)

    wait_until(lambda: min(kafka.records(STATE_NAME)) > 0, "compaction")
    server.restart()

    assert Barrier(server.login()).cuts(with_consumers=True) == cuts
    assert [key.epoch for key in live_records(server) if key.kind == CUT] == [28, 29, 30]


@QUICK_RETENTION
def test_a_pin_holds_retention_at_the_oldest_cut(server, client, connect):
    topic = client.make_topic("orders", segment_size=MIB)
    sales = Barrier(client).define(topic, retained=2, pins=True)
    client.send(topic, [b"before"])
    sales.trigger()
    end = 1 + len(fill(client, topic, mebibytes=3))
    sales.trigger()
    client.send(topic, [b"after"])
    client.update_topic(topic, "orders", message_expiry="1ms", max_topic_size=MIB)
    server.restart(kill=True)
    client, kafka = server.login(), connect()

    pass_retention(client)
    assert kafka.list_offset("shop.orders", EARLIEST).offset == 1
    assert kafka.delete_records("shop.orders", 2).error_code == Code.POLICY_VIOLATION
    with refused(Status.AGAINST_POLICY):
        client.delete_segments(topic, 1)

    Barrier(client).trigger()
    wait_until(lambda: kafka.list_offset("shop.orders", EARLIEST).offset == end, "retention")
    Barrier(client).delete()
    wait_until(lambda: client.partition(topic).messages == 0, "retention")


@QUICK_RETENTION
def test_a_full_disk_does_not_keep_a_pin_from_moving(server, client, orders):
    Barrier(client).define(orders, retained=1, pins=True).trigger()
    client.send(orders, [b"a"])
    client.update_topic(orders, "orders", message_expiry="1ms")
    server.settings["storage.min_free"] = "1000000GiB"
    server.restart()
    client = server.login()
    with refused(Status.DISK_FULL):
        client.send(orders, [b"b"])

    assert not Barrier(client).trigger().is_partial
    wait_until(lambda: client.partition(orders).messages == 0, "retention")


@QUICK_RETENTION
def test_pins_hold_while_the_state_topic_is_offline(server, client, orders):
    Barrier(client).define(orders, pins=True).trigger()
    client.send(orders, [b"needed"])
    client.update_topic(orders, "orders", message_expiry="1ms")
    server.stop()
    data, state = (next(log.glob("*.segment")) for log in partition_directories(server))
    state.write_bytes(data.read_bytes())
    server.start()
    client = server.login()

    with refused():
        Barrier(client).cuts()
    pass_retention(client)
    assert client.payloads(orders) == [b"needed"]


@QUICK_RETENTION
def test_a_pin_keeps_compaction_from_changing_what_a_cut_shows(client, kafka):
    topic = client.make_topic("state", cleanup_policy="compact", compaction_dirty_percent="0")
    sales = Barrier(client).define(topic, retained=1, pins=True)

    def put(*values: bytes) -> None:
        kafka.append("shop.state", encode_batch([Record(value, b"key") for value in values]))

    put(b"1", b"2")
    sales.trigger()
    put(b"3", b"4")
    wait_until(lambda: b"1" not in kafka.values("shop.state"), "compaction")
    pass_retention(client)
    assert kafka.values("shop.state") == [b"2", b"3", b"4"]

    sales.trigger()
    wait_until(lambda: kafka.values("shop.state") == [b"4"], "compaction")


def test_a_pin_does_not_keep_a_deleted_topics_files(server, client, orders):
    client.send(orders, [b"a"])
    Barrier(client).define(orders, pins=True).trigger()
    _, state = partition_directories(server)
    client.delete_topic(orders)
    wait_until(lambda: partition_directories(server) == [state], "the files to go")
