"""kafka-python, an implementation of the protocol in Python alone."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from itertools import islice

import pytest
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, OffsetAndMetadata, TopicPartition
from kafka.admin import ConfigResource
from kafka.errors import TopicAlreadyExistsError

from harness.threads import repeating
from harness.waiting import DEADLINE_SECONDS, wait_until

FIRST, SECOND = TopicPartition("events", 0), TopicPartition("events", 1)


@pytest.fixture
def new_consumer(server) -> Iterator[Callable[..., KafkaConsumer]]:
    settings = {
        "bootstrap_servers": server.bootstrap,
        "auto_offset_reset": "earliest",
        "consumer_timeout_ms": DEADLINE_SECONDS * 1000,
    }
    with ExitStack() as stack:
        yield lambda *topics, **more: stack.enter_context(
            closing(KafkaConsumer(*topics, **settings, **more))
        )


@pytest.fixture
def admin(server) -> Iterator[KafkaAdminClient]:
    with closing(KafkaAdminClient(bootstrap_servers=server.bootstrap)) as client:
        yield client


def values(consumer: KafkaConsumer, count: int) -> list[bytes]:
    return [record.value for record in islice(consumer, count)]


@pytest.mark.parametrize("codec", [None, "gzip", "snappy", "lz4", "zstd"])
def test_records_come_back_whole(server, new_consumer, codec):
    headers = [("z", b"1"), ("a", b""), ("z", b"2")]
    sent = [(b"key", b"word" * 100, headers), (None, b"", []), (b"gone", None, [])]

    with closing(KafkaProducer(bootstrap_servers=server.bootstrap, compression_type=codec)) as to:
        futures = [to.send("events", value, key, each, partition=1) for key, value, each in sent]
        assert [future.get(DEADLINE_SECONDS).offset for future in futures] == [0, 1, 2]

    assert [(r.key, r.value, r.headers) for r in islice(new_consumer("events"), 3)] == sent


def test_a_group_goes_on_from_its_commit_after_a_crash(server, new_consumer, append):
    append(0, b"a", b"b", b"c")
    first = new_consumer("events", group_id="readers")
    assert values(first, 3) == [b"a", b"b", b"c"]
    first.commit({FIRST: OffsetAndMetadata(2, "a note", -1)})
    first.close(autocommit=False)

    server.restart(kill=True)

    second = new_consumer("events", group_id="readers")
    assert second.committed(FIRST, metadata=True).metadata == "a note"
    assert values(second, 1) == [b"c"]


def test_a_second_member_takes_over_a_partition(new_consumer, append):
    append(0, b"old")
    append(1, b"old")
    first = new_consumer("events", group_id="readers")
    assert values(first, 2) == [b"old", b"old"]

    def idle(member: KafkaConsumer) -> None:
        assert member.poll(100) == {}

    second = new_consumer("events", group_id="readers")
    with repeating(lambda: idle(first), lambda: idle(second)):
        wait_until(lambda: len(first.assignment()) == len(second.assignment()) == 1, "a rebalance")
    append(0, b"new")
    append(1, b"new")

    assert values(first, 1) == values(second, 1) == [b"new"]
    assert first.assignment() | second.assignment() == {FIRST, SECOND}


def test_seeking_by_time(new_consumer, timeline):
    consumer = new_consumer()
    consumer.assign([FIRST])

    found = consumer.offsets_for_times({FIRST: timeline[1] + 1, SECOND: 0})
    consumer.seek(FIRST, found[FIRST].offset)

    assert (found[FIRST].timestamp, found[SECOND]) == (timeline[2], None)
    assert values(consumer, 3) == [b"2", b"3", b"4"]


def test_administering_topics(admin):
    orders = {"orders": {"num_partitions": 2, "configs": {"retention.ms": "3600000"}}}

    def retention() -> str:
        configs = admin.describe_configs([ConfigResource("topic", "orders")])
        return configs["topic"]["orders"]["retention.ms"]["value"]

    admin.create_topics(orders)
    with pytest.raises(TopicAlreadyExistsError):
        admin.create_topics(orders)
    assert retention() == "3600000"

    admin.create_partitions({"orders": 3})
    admin.alter_configs([ConfigResource("topic", "orders", {"retention.ms": "7200000"})])
    assert len(admin.describe_topics(["orders"])[0]["partitions"]) == 3
    assert retention() == "7200000"

    admin.delete_topics(["orders"])
    assert admin.list_topics() == []


def test_administering_groups_and_records(admin, new_consumer, timeline):
    consumer = new_consumer("events", group_id="readers")
    values(consumer, 5)

    group = admin.describe_groups(["readers"])["readers"]
    assert (group["group_state"], len(group["members"])) == ("Stable", 1)
    assert [each["group_id"] for each in admin.list_groups()] == ["readers"]

    consumer.close()
    assert admin.list_group_offsets("readers")["readers"][FIRST].offset == 5
    admin.delete_groups(["readers"])
    assert admin.list_groups() == []

    admin.delete_records({FIRST: 3})
    assert values(new_consumer("events"), 2) == [b"3", b"4"]
