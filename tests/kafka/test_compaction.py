"""Compacted topics as clients of both protocols meet them."""

import random
from contextlib import closing
from functools import partial

import confluent_kafka
import pytest
from apache_iggy import PollingStrategy
from kafka import KafkaConsumer, TopicPartition

from harness import MIB, keys, sdk
from harness.batch import Outgoing
from harness.client import refused
from harness.command import Headrace
from harness.kafka_batch import CODECS, Record, encode_batch
from harness.kafka_client import Code, KafkaClient
from harness.protocol import Status, Strategy
from harness.threads import repeating
from harness.waiting import DEADLINE_SECONDS, wait_until
from harness.wire import TopicPath, pairs

NAME = "shop.state"
SETTINGS = {"retention.interval": "20ms", "encryption.key": keys.text(keys.key(0))}

pytestmark = pytest.mark.settings(SETTINGS)


def make_compacted(client, **options) -> TopicPath:
    options = {"cleanup_policy": "compact", "compaction_dirty_percent": "0"} | options
    return client.make_topic("state", segment_size=MIB, **options)


def keyed_message(key: bytes, value: bytes) -> Outgoing:
    return Outgoing(value, pairs({"kafka.v": "\x01", "kafka.key": key.decode()}))


def contents(kafka: KafkaClient) -> dict[int, tuple]:
    return {offset: (r.key, r.value) for offset, r in kafka.records(NAME).items()}


def newest(written: list[tuple]) -> dict[int, tuple]:
    last = {key: offset for offset, (key, _) in enumerate(written)}
    return {offset: written[offset] for offset in sorted(last.values())}


def fill(client, kafka, topic, rng: random.Random, written: list[tuple], batches: int) -> None:
    for _ in range(batches):
        batch = [
            (b"key %d" % int(rng.paretovariate(0.4)), rng.randbytes(rng.choice([5, 50, 3000])))
            for _ in range(rng.randint(1, 60))
        ]
        written += batch
        if form := rng.choice([None, *CODECS]):
            kafka.append(NAME, encode_batch([Record(value, key) for key, value in batch], form))
        else:
            client.send(topic, [keyed_message(*pair) for pair in batch])


def read_by_librdkafka(server) -> dict[int, tuple]:
    settings = {"group.id": "unused", "enable.partition.eof": True, "check.crcs": True}
    found = {}
    with closing(confluent_kafka.Consumer({"bootstrap.servers": server.bootstrap} | settings)) as c:
        c.assign([confluent_kafka.TopicPartition(NAME, 0, 0)])
        while not (message := c.poll(DEADLINE_SECONDS)).error():
            found[message.offset()] = message.key(), message.value()
    assert message.error().code() == confluent_kafka.KafkaError._PARTITION_EOF
    return found


def read_by_kafka_python(server, end: int) -> dict[int, tuple]:
    partition, found = TopicPartition(NAME, 0), {}

    def has_read_all() -> bool:
        for record in consumer.poll(timeout_ms=100).get(partition, []):
            found[record.offset] = record.key, record.value
        return consumer.position(partition) == end

    with closing(KafkaConsumer(bootstrap_servers=server.bootstrap)) as consumer:
        consumer.assign([partition])
        consumer.seek(partition, 0)
        wait_until(has_read_all, "the partition's end")
    return found


@pytest.mark.parametrize("is_encrypted", [False, True])
async def test_every_client_reads_the_newest_of_each_key(server, client, connect, is_encrypted):
    if is_encrypted:
        client.create_stream("shop", encryption_key=keys.raw(keys.key(1)))
    topic, kafka, written = make_compacted(client), connect(), []
    fill(client, kafka, topic, random.Random(1), written, 80)
    expected = newest(written)
    assert len(expected) < len(written) / 2

    wait_until(lambda: contents(kafka) == expected, "compaction")
    assert client.partition(topic).messages == len(expected)
    server.restart(kill=True)

    assert read_by_librdkafka(server) == expected
    assert read_by_kafka_python(server, len(written)) == expected
    iggy, found, offset = await sdk.connect(server), {}, 0
    while page := await sdk.poll(iggy, topic, PollingStrategy.Offset(offset), count=7):
        found |= {message.offset(): message.payload() for message in page}
        offset = page[-1].offset() + 1
    assert found == {offset: value for offset, (_, value) in expected.items()}


def test_readers_that_rewrites_overtake_miss_no_newest_record(server, client, connect):
    topic, written, readings = make_compacted(client), [], []

    def read(kafka: KafkaClient) -> None:
        readings.append(kafka.records(NAME, partition_max_bytes=20_000))

    def has_met_a_rewrite() -> bool:
        return any(reading and len(reading) <= max(reading) for reading in readings)

    with repeating(*(partial(read, connect()) for _ in range(2))):
        fill(client, connect(), topic, random.Random(2), written, 150)
        wait_until(has_met_a_rewrite, "a reading with holes")

    assert len(readings) > 2
    for reading in filter(None, readings):
        assert all((r.key, r.value) == written[offset] for offset, r in reading.items())
        assert {offset for offset in newest(written) if offset <= max(reading)} <= set(reading)


def test_no_reader_stalls_on_a_tail_that_was_deleted(server, client, kafka, tmp_path):
    topic = make_compacted(client, tombstone_retention="1ms")
    kafka.append(NAME, encode_batch([Record(b"stays", b"a"), Record(b"goes", b"b")], "zstd"))
    kafka.append(NAME, encode_batch([Record(None, b"b")]))

    wait_until(lambda: contents(kafka) == {0: (b"a", b"stays")}, "the tombstone's end")

    assert kafka.list_offset(NAME).offset == 3
    assert read_by_librdkafka(server) == read_by_kafka_python(server, 3) == contents(kafka)
    assert client.poll(topic, Strategy.OFFSET, 1).messages == []
    headrace = Headrace(server.url, tmp_path)
    assert headrace("consume shop/state --from earliest --until end").lines == [b"stays"]
    assert headrace("consume shop/state --group readers --until end").lines == [b"stays"]
    assert kafka.append(NAME, encode_batch([Record(b"next", b"c")])) == 3


def test_a_record_without_a_key_is_refused_by_either_protocol(client, kafka):
    topic = make_compacted(client)

    batch = encode_batch([Record(b"1", b"a"), Record(b"2")], "lz4")
    assert kafka.produce(NAME, batch).error_code == Code.INVALID_RECORD
    with refused(Status.KEY_REQUIRED):
        client.send(topic, [keyed_message(b"a", b"1"), b"2"])

    assert kafka.list_offset(NAME).offset == 0


def test_what_had_no_key_before_the_topic_was_compacted_stays(client, kafka):
    topic = client.make_topic("state")
    kafka.append(NAME, encode_batch([Record(b"1"), Record(b"2", b"a"), Record(b"3", b"a")]))

    client.update_topic(topic, "state", cleanup_policy="compact")

    wait_until(lambda: contents(kafka) == {0: (None, b"1"), 2: (b"a", b"3")}, "compaction")


@pytest.mark.parametrize("policy", ["compact", "compact,delete"])
def test_only_a_policy_with_delete_expires_records(client, kafka, policy):
    make_compacted(client, cleanup_policy=policy, message_expiry="1ms")
    witness = client.make_topic("witness", message_expiry="1ms")
    kafka.append(NAME, encode_batch([Record(b"1", b"a"), Record(b"2", b"a")]))

    for _ in range(2):  # so that a whole pass of retention has run
        client.send(witness, [b"x"])
        wait_until(lambda: client.partition(witness).messages == 0, "retention")

    start = 2 if "delete" in policy else 0
    assert kafka.list_offset(NAME, -2).offset == start
    wait_until(lambda: kafka.values(NAME, start) == [b"2"][start:], "compaction")
