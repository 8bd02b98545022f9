"""confluent-kafka, which is the current librdkafka."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack

import pytest
from confluent_kafka import (
    Consumer,
    ConsumerGroupState,
    ConsumerGroupTopicPartitions,
    KafkaError,
    KafkaException,
    Message,
    Producer,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    NewPartitions,
    NewTopic,
    OffsetSpec,
)

from harness.waiting import DEADLINE_SECONDS, wait_until


@pytest.fixture
def address(server) -> dict[str, str]:
    return {"bootstrap.servers": server.bootstrap}


@pytest.fixture
def new_consumer(address) -> Iterator[Callable[..., Consumer]]:
    group = {"group.id": "readers", "auto.offset.reset": "earliest"}
    with ExitStack() as stack:
        yield lambda more=None: stack.enter_context(Consumer(address | group | (more or {})))


@pytest.fixture
def admin(address) -> Iterator[AdminClient]:
    with AdminClient(address) as client:
        yield client


def read(consumer: Consumer, count: int) -> list[Message]:
    messages = consumer.consume(count, DEADLINE_SECONDS)
    assert [message.error() for message in messages] == [None] * count
    return messages


def outcome(futures: dict[object, Future]):
    """Of an admin call about one thing."""
    (future,) = futures.values()
    return future.result(DEADLINE_SECONDS)


def refusal(futures: dict[object, Future]) -> int:
    with pytest.raises(KafkaException) as caught:
        outcome(futures)
    return caught.value.args[0].code()


@pytest.mark.parametrize(
    "settings",
    [{}, {"acks": 1}, {"enable.idempotence": True}]
    + [{"compression.type": codec} for codec in ("gzip", "snappy", "lz4", "zstd")],
    ids=str,
)
def test_records_come_back_whole(address, new_consumer, kafka, settings):
    headers = [("z", b"1"), ("a", None), ("z", b"")]
    sent = [(b"key", b"word" * 100, headers), (None, b"", None), (b"gone", None, None)]
    producer, offsets = Producer(address | settings), []

    for key, value, each in sent:
        producer.produce(
            "events", value, key, 1, lambda _, m: offsets.append(m.offset()), headers=each
        )
    producer.flush(DEADLINE_SECONDS)

    consumer = new_consumer()
    consumer.assign([TopicPartition("events", 1, 0)])
    assert offsets == [0, 1, 2]
    assert [(m.key(), m.value(), m.headers()) for m in read(consumer, 3)] == sent


def test_a_group_goes_on_from_its_commit_after_a_crash(server, new_consumer, append):
    append(0, b"a", b"b", b"c")
    first = new_consumer()
    first.subscribe(["events"])
    read(first, 2)
    first.close()

    server.restart(kill=True)

    second = new_consumer()
    second.subscribe(["events"])
    assert read(second, 1)[0].value() == b"c"


@pytest.mark.parametrize(
    "settings", [{}, {"partition.assignment.strategy": "cooperative-sticky"}], ids=str
)
def test_a_second_member_takes_over_a_partition(new_consumer, append, settings):
    first, second = members = new_consumer(settings), new_consumer(settings)
    first.subscribe(["events"])
    append(0, b"old")
    append(1, b"old")
    read(first, 2)
    first.commit(asynchronous=False)

    def is_shared() -> bool:
        assert [member.poll(0.01) for member in members] == [None, None]
        return [len(member.assignment()) for member in members] == [1, 1]

    second.subscribe(["events"])
    wait_until(is_shared, "a rebalance")
    append(0, b"new")
    append(1, b"new")

    messages = read(first, 1) + read(second, 1)
    assert sorted((m.partition(), m.value()) for m in messages) == [(0, b"new"), (1, b"new")]


def test_seeking_by_time(new_consumer, timeline):
    consumer = new_consumer()

    found = consumer.offsets_for_times([TopicPartition("events", 0, timeline[1] + 1)])
    consumer.assign(found)

    assert [(m.offset(), m.timestamp()[1]) for m in read(consumer, 1)] == [(2, timeline[2])]
    assert consumer.get_watermark_offsets(found[0]) == (0, 5)


def test_transactions_are_refused_for_good(address):
    producer = Producer(address | {"transactional.id": "once"})

    with pytest.raises(KafkaException) as caught:
        producer.init_transactions(DEADLINE_SECONDS)

    assert caught.value.args[0].code() == KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED


def test_administering_topics(admin, server):
    orders = NewTopic("orders", 2, config={"retention.ms": "3600000"})
    resource = ConfigResource("topic", "orders")
    longer = ConfigEntry("retention.ms", "7200000", incremental_operation=AlterConfigOpType.SET)

    outcome(admin.create_topics([orders]))
    assert refusal(admin.create_topics([orders])) == KafkaError.TOPIC_ALREADY_EXISTS
    assert outcome(admin.describe_configs([resource]))["retention.ms"].value == "3600000"

    outcome(admin.create_partitions([NewPartitions("orders", 3)]))
    resource.add_incremental_config(longer)
    outcome(admin.incremental_alter_configs([resource]))
    assert len(outcome(admin.describe_topics(TopicCollection(["orders"]))).partitions) == 3
    configs = outcome(admin.describe_configs([ConfigResource("topic", "orders")]))
    assert configs["retention.ms"].value == "7200000"

    outcome(admin.delete_topics(["orders"]))
    assert admin.list_topics(timeout=DEADLINE_SECONDS).topics == {}
    cluster = admin.describe_cluster().result(DEADLINE_SECONDS)
    assert [node.port for node in cluster.nodes] == [server.kafka_port]


def test_administering_groups_and_records(admin, new_consumer, timeline):
    consumer = new_consumer()
    consumer.subscribe(["events"])
    read(consumer, 5)
    back = ConsumerGroupTopicPartitions("readers", [TopicPartition("events", 0, 1)])

    group = outcome(admin.describe_consumer_groups(["readers"]))
    assert group.state == ConsumerGroupState.STABLE
    assert [len(member.assignment.topic_partitions) for member in group.members] == [2]
    assert refusal(admin.delete_consumer_groups(["readers"])) == KafkaError.NON_EMPTY_GROUP

    consumer.close()
    outcome(admin.alter_consumer_group_offsets([back]))
    stored = outcome(admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions("readers")]))
    assert [(each.partition, each.offset) for each in stored.topic_partitions] == [(0, 1)]
    outcome(admin.delete_consumer_groups(["readers"]))
    assert admin.list_consumer_groups().result(DEADLINE_SECONDS).valid == []

    assert outcome(admin.delete_records([TopicPartition("events", 0, 3)])).low_watermark == 3
    for spec, offset in (OffsetSpec.earliest(), 3), (OffsetSpec.max_timestamp(), 4):
        assert outcome(admin.list_offsets({TopicPartition("events", 0): spec})).offset == offset
