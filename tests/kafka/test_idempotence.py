"""Idempotent producers: one copy of each batch, in order, whatever is retried."""

import pytest

from harness import KIB, MIB
from harness.batch import numbered
from harness.kafka_batch import Sequenced, encode_batch
from harness.kafka_client import VERSIONS, Code
from harness.waiting import wait_until

OUT_OF_ORDER = Code.OUT_OF_ORDER_SEQUENCE_NUMBER


def new_id(kafka, version: int | None = None) -> int:
    reply = kafka.call("InitProducerId", version, transactional_id=None)
    assert (reply.error_code, reply.producer_epoch) == (Code.NONE, 0)
    return reply.producer_id


@pytest.fixture
def batch(kafka):
    """Makes one producer's batches. Each value tells its sequence number."""
    producer = new_id(kafka)

    def make(sequence: int, count: int = 2, epoch: int = 0, size: int = 0) -> bytes:
        values = numbered(count, start=sequence, size=size)
        return encode_batch(values, producer=Sequenced(producer, epoch, sequence))

    return make


def test_no_id_is_given_twice(server, connect):
    ids = []
    for kill in True, False, True:
        kafka = connect()
        ids += [new_id(kafka, version) for version in VERSIONS["InitProducerId"]]
        server.restart(kill=kill)
    assert len(set(ids)) == len(ids) and min(ids) > 0


def test_an_id_without_its_epoch_is_refused(kafka):
    reply = kafka.call("InitProducerId", transactional_id=None, producer_id=7)
    assert (reply.error_code, reply.producer_id) == (Code.INVALID_REQUEST, -1)


def test_the_last_five_batches_may_be_repeated(kafka, events, batch):
    for sequence in range(0, 12, 2):
        kafka.append(events, batch(sequence))
    assert [kafka.append(events, batch(n)) for n in (10, 2, 6, 4, 8)] == [10, 2, 6, 4, 8]
    assert kafka.produce(events, batch(0)).error_code == OUT_OF_ORDER
    assert kafka.produce(events, batch(10, count=3)).error_code == OUT_OF_ORDER
    assert kafka.values(events) == numbered(12)


def test_what_follows_a_refused_batch_in_flight_is_refused_too(kafka, events, batch):
    in_flight = [batch(0), batch(2)[:-1] + b"?", batch(4), batch(6), batch(0)]
    for each in in_flight:
        kafka.send_produce(events, each)
    errors = [kafka.receive_produced().error_code for _ in in_flight]
    assert errors == [Code.NONE, Code.CORRUPT_MESSAGE, OUT_OF_ORDER, OUT_OF_ORDER, Code.NONE]
    assert [kafka.append(events, batch(n)) for n in (2, 4, 6)] == [2, 4, 6]
    assert kafka.values(events) == numbered(8)


def test_a_new_epoch_begins_at_0_and_fences_the_old(server, kafka, connect, events, batch):
    kafka.append(events, batch(0))
    assert kafka.produce(events, batch(2, epoch=1)).error_code == OUT_OF_ORDER
    assert kafka.append(events, batch(0, epoch=1)) == 2
    for _ in range(2):
        for sequence in 0, 2:
            stale = connect().produce(events, batch(sequence))
            assert stale.error_code == Code.INVALID_PRODUCER_EPOCH
        server.restart(kill=True)


def test_sequences_wrap_around(kafka, events, batch):
    assert [kafka.append(events, batch(n)) for n in (2**31 - 1, 1, 2**31 - 1, 3)] == [0, 2, 0, 4]


def test_each_partition_counts_for_itself(client, kafka, batch):
    client.make_topic(partitions=2, stream="kafka")
    offsets = [kafka.append("events", batch(n), to) for n, to in [(0, 0), (2, 0), (0, 1), (0, 1)]]
    assert offsets == [0, 2, 0, 0]


@pytest.mark.parametrize("durability", ["replicated", "persisted"])
@pytest.mark.parametrize("fault", ["replies dropped", "kill -9"])
def test_five_in_flight_are_retried(server, client, connect, batch, fault, durability):
    client.make_topic(stream="kafka", durability=durability)
    for first in range(0, 40, 10):
        sequences = range(first, first + 10, 2)
        lost = connect()
        for sequence in sequences:
            lost.send_produce("events", batch(sequence))
        for _ in range(first // 10):
            lost.receive_produced()
        if fault == "kill -9":
            server.restart(kill=True)
        retrying = connect()  # the old connection's requests may still be under way
        for sequence in sequences:
            retrying.send_produce("events", batch(sequence))
        assert [retrying.receive_produced().base_offset for _ in sequences] == list(sequences)
        for _ in range(5 - first // 10 if fault == "replies dropped" else 0):
            lost.read_frame()
    assert connect().values("events") == numbered(40)


def test_one_gap_is_allowed_after_a_start(server, kafka, connect, events, batch):
    """A power loss may have taken batches that were acknowledged."""
    kafka.append(events, batch(0))
    server.restart(kill=True)
    kafka = connect()
    assert kafka.append(events, batch(10)) == 2
    assert kafka.produce(events, batch(20)).error_code == OUT_OF_ORDER


@pytest.mark.settings({"retention.interval": "20ms"})
def test_a_repeat_is_known_after_its_batch_has_been_deleted(server, client, kafka, connect, batch):
    topic = client.make_topic(stream="kafka", segment_size=MIB)
    kafka.append("events", batch(0))
    for _ in range(3):
        kafka.append("events", encode_batch([bytes(700 * KIB)]))
    assert kafka.delete_records("events", -1).low_watermark == 5
    wait_until(lambda: client.partition(topic).segments == 1, "the segments to go")
    server.restart(kill=True)
    kafka = connect()
    assert [kafka.append("events", batch(n)) for n in (0, 2)] == [0, 5]
