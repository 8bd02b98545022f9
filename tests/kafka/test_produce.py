"""Produce: what is stored, what is refused, and the order of the replies."""

import pytest

from harness import KIB, MIB
from harness.batch import numbered
from harness.kafka_batch import CODECS, Record, encode_batch, seal, sized, varint
from harness.kafka_client import VERSIONS, Code, only
from harness.kafka_faults import BAD_BATCHES
from harness.wire import TopicPath

ONE = encode_batch([b"one"])
INFLATED_BYTES_MAX = 32 * MIB


def produce_many(kafka, topic: str, batches: list[bytes]) -> list[int]:
    """One request, with a batch for each partition. Returns the errors."""
    partitions = [{"index": index, "records": batch} for index, batch in enumerate(batches)]
    reply = kafka.call(
        "Produce", acks=1, topic_data=[{"name": topic, "partition_data": partitions}]
    )
    return [result.error_code for result in only(reply.responses).partition_responses]


def test_a_batch_comes_back_byte_for_byte(server, kafka, connect, events):
    sizes = [(1, 10), (7, 100), (40, 2 * KIB)]  # the last goes by sendfile, unless compressed
    sent = [encode_batch(numbered(n, size=size), codec) for codec in CODECS for n, size in sizes]
    offsets = [kafka.append(events, batch) for batch in sent]
    assert offsets == [48 * round_ + first for round_ in range(len(CODECS)) for first in (0, 1, 8)]
    for _ in "from memory", "after a crash":
        fetched = connect().batches(events)
        assert [batch.base_offset for batch in fetched] == offsets
        assert [batch.data[16:] for batch in fetched] == [batch[16:] for batch in sent]
        server.restart(kill=True)


def test_every_version(kafka, events):
    for offset, version in enumerate(VERSIONS["Produce"][3:]):
        produced = kafka.produce(events, ONE, version=version)
        assert (produced.error_code, produced.base_offset) == (Code.NONE, offset)
        assert (produced.log_append_time_ms, produced.get("log_start_offset", 0)) == (-1, 0)
    for version in range(3):
        assert kafka.produce(events, ONE, version=version).error_code == Code.UNSUPPORTED_VERSION
    early = kafka.produce(events, encode_batch([b"v"], "zstd"), version=6)
    assert early.error_code == Code.UNSUPPORTED_COMPRESSION_TYPE
    assert kafka.values(events) == [b"one"] * 7


@pytest.mark.parametrize("durability", ["replicated", "persisted"])
def test_pipelined_requests_are_stored_and_answered_in_order(client, kafka, durability):
    client.make_topic("main", stream="kafka", durability=durability)
    client.make_topic("quick", stream="kafka")
    values, expected = numbered(300), []
    for offset, value in enumerate(values):
        acks = (0, 1, -1)[offset % 3]
        kafka.send_produce("main", encode_batch([value]), acks=acks)
        expected += [offset] if acks else []
        if offset % 10 == 0:  # these are done sooner than those before them
            kafka.send_produce("quick", ONE)
            kafka.send_produce("missing", ONE)
            expected += [offset // 10, -1]
    kafka.send_fetch("main")
    assert [kafka.receive_produced().base_offset for _ in expected] == expected
    assert kafka.receive_fetched().high_watermark == len(values)
    assert kafka.values("main") == values


def test_a_producer_without_acks_may_leave_at_once(connect, kafka, events):
    producer = connect()
    for value in numbered(200):
        producer.send_produce(events, encode_batch([value]), acks=0)
    producer.close()
    everything = sum(len(encode_batch([value])) for value in numbered(200))
    kafka.fetch(events, min_bytes=everything, max_wait_ms=600_000)
    assert kafka.values(events) == numbered(200)


def test_a_producer_without_acks_learns_of_a_failure_by_losing_its_connection(kafka):
    kafka.send_produce("missing", ONE, acks=0)
    with pytest.raises(ConnectionError):
        kafka.read_frame()


def test_each_partition_of_a_request_has_its_own_outcome(client, kafka):
    topic = client.make_topic(partitions=3, stream="kafka")
    errors = produce_many(kafka, "events", [ONE, BAD_BATCHES["wrong-crc"][0], ONE, ONE])
    assert errors == [Code.NONE, Code.CORRUPT_MESSAGE, Code.NONE, Code.UNKNOWN_TOPIC_OR_PARTITION]
    assert [client.payloads(topic, index) for index in range(3)] == [[b"one"], [], [b"one"]]


def test_produce_creates_no_topic(client, kafka):
    assert kafka.produce("missing", ONE).error_code == Code.UNKNOWN_TOPIC_OR_PARTITION
    assert client.streams() == []


def test_a_bad_batch_is_refused_with_its_cause_and_nothing_is_stored(kafka, events):
    replies = {name: kafka.produce(events, batch) for name, (batch, _) in BAD_BATCHES.items()}
    assert {name: reply.error_code for name, reply in replies.items()} == {
        name: code for name, (_, code) in BAD_BATCHES.items()
    }
    assert all(reply.base_offset == -1 and reply.error_message for reply in replies.values())
    assert "claims 4 records and holds 3" in replies["count-too-large"].error_message
    assert kafka.produce(events, ONE, acks=2).error_code == Code.INVALID_REQUIRED_ACKS
    assert kafka.append(events, ONE) == 0


@pytest.mark.parametrize("codec", list(CODECS)[1:])
def test_a_batch_may_inflate_to_the_limit_and_no_further(kafka, events, codec):
    overhead = len(encode_batch([bytes(16 * MIB)])) - 61 - 16 * MIB
    largest = bytes(INFLATED_BYTES_MAX - overhead)
    refusal = kafka.produce(events, encode_batch([largest + b"!"], codec))
    assert refusal.error_code == Code.MESSAGE_TOO_LARGE
    assert str(INFLATED_BYTES_MAX) in refusal.error_message
    assert kafka.append(events, encode_batch([largest], codec)) == 0


@pytest.mark.parametrize("codec", ["gzip", "lz4", "zstd"])
def test_a_batch_that_inflates_to_a_gigabyte_takes_bounded_memory(server, kafka, events, codec):
    number, compress = CODECS[codec]
    body = compress(varint(2**30)) + compress(bytes(4 * MIB)) * 256
    before = server.process_status("VmHWM")
    refusal = kafka.produce(events, seal(body, 1, attributes=number))
    assert refusal.error_code == Code.MESSAGE_TOO_LARGE
    assert server.process_status("VmHWM") - before < 512 * MIB  # a sanitizer's shadow included
    assert kafka.list_offset(events).offset == 0


def test_the_batches_of_one_request_share_a_limit(client, kafka):
    client.make_topic(partitions=12, stream="kafka")
    errors = produce_many(kafka, "events", [encode_batch([bytes(30 * MIB)], "zstd")] * 12)
    assert errors == [Code.NONE] * 8 + [Code.MESSAGE_TOO_LARGE] * 4


def test_batches_that_cannot_be_inflated_count_towards_that_limit(client, kafka):
    client.make_topic(partitions=67, stream="kafka")
    broken = seal(b"not lz4", 1, attributes=CODECS["lz4"][0])
    errors = produce_many(kafka, "events", [broken] * 66 + [ONE])
    assert errors == [Code.INVALID_RECORD] * 64 + [Code.MESSAGE_TOO_LARGE] * 2 + [Code.NONE]


def test_headers_count_for_more_than_their_bytes(client, kafka):
    client.make_topic(partitions=6, stream="kafka")
    headers = varint(65536) + (varint(0) + varint(-1)) * 65536
    records = (b"\0\0" + varint(delta) + varint(-1) * 2 + headers for delta in range(60))
    number, compress = CODECS["zstd"]
    batch = seal(compress(b"".join(map(sized, records))), 60, attributes=number)
    assert (
        produce_many(kafka, "events", [batch] * 6) == [Code.NONE] * 4 + [Code.MESSAGE_TOO_LARGE] * 2
    )


def test_a_topic_limits_its_batches(client, kafka):
    client.make_topic(stream="kafka", kafka_max_batch_size=len(ONE))
    larger = encode_batch([Record(b"one", b"k")])
    assert kafka.produce("events", larger).error_code == Code.MESSAGE_TOO_LARGE
    assert kafka.append("events", ONE) == 0
    client.update_topic(TopicPath("kafka", "events"), "events", kafka_max_batch_size=KIB)
    assert kafka.append("events", larger) == 1


def test_transactions_are_refused(kafka, events):
    refusal = Code.TRANSACTIONAL_ID_AUTHORIZATION_FAILED
    assert kafka.call("FindCoordinator", 3, key="t", key_type=1).error_code == refusal
    assert kafka.call("InitProducerId", transactional_id="t").error_code == refusal
    assert kafka.produce(events, ONE, transactional_id="t").error_code == refusal
    assert kafka.list_offset(events).offset == 0
