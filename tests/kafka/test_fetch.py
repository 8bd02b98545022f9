"""Fetch: its limits, its errors, and what ends its wait."""

import select
import socket

import pytest

from harness import KIB, MIB
from harness.api import WITH_HTTP, Api, payloads
from harness.batch import numbered
from harness.kafka_batch import decode_batches, encode_batch, records_of
from harness.kafka_client import VERSIONS, Code, only
from harness.storage import flip_byte, locate
from harness.wire import TopicPath

EVENTS = TopicPath("kafka", "events")
FOR_EVER_MS = 3_600_000
ONE = encode_batch([b"one"])

# With one loop, a round trip on one connection shows that it has read the others.
pytestmark = pytest.mark.settings({"threads": 1})


def offsets_in(fetched) -> list[int]:
    assert fetched.error_code == Code.NONE
    return list(records_of(decode_batches(fetched.records)))


def send_fetch_of(kafka, partitions: list[int], limit: int = MIB, **fields) -> None:
    wanted = [{"partition": index, "partition_max_bytes": limit} for index in partitions]
    kafka.send("Fetch", topics=[{"topic": "events", "partitions": wanted}], **fields)


def check_waiting(waiter, other) -> None:
    for _ in range(3):
        other.call("ApiVersions")
    assert not select.select([waiter.socket], [], [], 0)[0], waiter.receive()


@pytest.fixture
def park(connect, kafka):
    """Returns a new connection whose fetch is waiting."""

    def begin(offset: int = 0, **fields):
        waiter = connect()
        waiter.describe_topic("events")
        waiter.send_fetch("events", offset, max_wait_ms=FOR_EVER_MS, **fields)
        check_waiting(waiter, kafka)
        return waiter

    return begin


def test_every_version(kafka, events):
    kafka.append(events, encode_batch(numbered(3), "zstd"))
    kafka.append(events, ONE)
    for version in VERSIONS["Fetch"]:
        for isolation_level in 0, 1:
            fetched = kafka.fetch(events, 1, version=version, isolation_level=isolation_level)
            assert offsets_in(fetched) == [0, 1, 2, 3]
            assert (fetched.high_watermark, fetched.last_stable_offset) == (4, 4)
            assert (fetched.get("log_start_offset", 0), fetched.aborted_transactions) == (0, [])
            assert fetched.get("preferred_read_replica", -1) == -1


def test_an_empty_or_failing_partition_has_records_of_length_0(kafka, events):
    for version in VERSIONS["Fetch"]:
        for topic, offset, partition, error in [
            (events, 0, 0, Code.NONE),
            (events, 1, 0, Code.OFFSET_OUT_OF_RANGE),
            (events, -1, 0, Code.OFFSET_OUT_OF_RANGE),
            (events, 0, 1, Code.UNKNOWN_TOPIC_OR_PARTITION),
            (events, 0, -1, Code.UNKNOWN_TOPIC_OR_PARTITION),
            ("missing", 0, 0, Code.UNKNOWN_TOPIC_OR_PARTITION),
        ]:
            wait_ms = FOR_EVER_MS if error else 1
            fetched = kafka.fetch(topic, offset, partition, version=version, max_wait_ms=wait_ms)
            assert (fetched.error_code, fetched.records) == (error, b"")


def test_no_session_is_opened(kafka, events):
    send_fetch_of(kafka, [0], session_epoch=0)
    reply = kafka.receive()
    assert (reply.error_code, reply.session_id, len(reply.responses)) == (Code.NONE, 0, 1)
    send_fetch_of(kafka, [0], session_id=7, session_epoch=1)
    assert kafka.receive().error_code == Code.FETCH_SESSION_ID_NOT_FOUND


@pytest.mark.parametrize("writer", ["Kafka", "Iggy"])
def test_only_the_first_batch_may_pass_the_limits(client, kafka, writer):
    client.make_topic(partitions=4, stream="kafka")
    for partition in (1, 2, 3) * 3:
        if writer == "Kafka":
            kafka.append("events", encode_batch([bytes(1000)]), partition)
        else:
            client.send(EVENTS, [bytes(1000)], partition)

    def counts(limit: int, **fields) -> list[int]:
        send_fetch_of(kafka, [0, 3, 2, 1], limit, min_bytes=MIB, max_wait_ms=FOR_EVER_MS, **fields)
        return [len(offsets_in(each)) for each in only(kafka.receive().responses).partitions]

    assert counts(0) == counts(1) == counts(MIB, max_bytes=0) == [0, 1, 0, 0]
    assert counts(2500) == [0, 2, 2, 2]
    assert counts(2500, max_bytes=3600) == [0, 2, 1, 0]


def test_a_large_iggy_batch_is_read_in_parts_within_the_limit(client, kafka):
    client.make_topic(stream="kafka")
    sent = [value.ljust(1 + n * n % 3000) for n, value in enumerate(numbered(1000))]
    client.send(EVENTS, sent)
    batches = kafka.batches("events", 123, partition_max_bytes=20 * KIB)
    assert max(len(batch.data) for batch in batches) <= 20 * KIB
    assert [(n, r.value) for n, r in records_of(batches).items()] == list(enumerate(sent))[123:]


def test_one_answer_is_bounded_whatever_is_asked(kafka, events):
    kafka.append(events, encode_batch([bytes(MIB)]))
    send_fetch_of(kafka, [0] * 2000, 2**31 - 1)
    sizes = [len(each.records) for each in only(kafka.receive().responses).partitions]
    assert MIB < sum(sizes) <= 32 * MIB


def test_an_answer_of_small_batches_ends_early_unless_more_is_awaited(client, kafka):
    client.make_topic(partitions=4, stream="kafka")
    for partition in [0, 1, 2, 3] * 50:
        kafka.append("events", encode_batch([bytes(16 * KIB)]), partition)
    for least, expected in (1, [50, 50, 50, 0]), (3 * MIB, [50] * 4):
        send_fetch_of(kafka, [3, 2, 1, 0], MIB, min_bytes=least, max_wait_ms=FOR_EVER_MS)
        answered = only(kafka.receive().responses).partitions
        assert [len(offsets_in(each)) for each in answered] == expected
        assert [each.high_watermark for each in answered] == [50] * 4


@pytest.mark.settings(WITH_HTTP)
@pytest.mark.parametrize("durability", ["replicated", "persisted"])
def test_a_write_in_any_protocol_ends_every_wait(server, client, kafka, park, durability):
    client.make_topic(stream="kafka", durability=durability)
    api = Api(server).login()
    writers = [
        lambda: kafka.append("events", ONE),
        lambda: client.send(EVENTS, [b"one"]),
        lambda: api.send(EVENTS, [b"one"]),
    ]
    for offset, write in enumerate(writers):
        waiters = [park(offset), park(offset)]
        with api.park("/streams/kafka/topics/events/messages", value=offset) as poll:
            write()
            assert payloads(poll.reply().content) == [b"one"]
        assert [offsets_in(waiter.receive_fetched()) for waiter in waiters] == [[offset]] * 2


def test_a_write_to_any_of_its_partitions_ends_a_wait(client, kafka, connect):
    client.make_topic(partitions=3, stream="kafka")
    waiter = connect()
    send_fetch_of(waiter, [0, 1, 2], min_bytes=1, max_wait_ms=FOR_EVER_MS)
    check_waiting(waiter, kafka)
    client.send(EVENTS, [b"one"], 2)
    assert list(map(offsets_in, only(waiter.receive().responses).partitions)) == [[], [], [0]]


def test_a_fetch_waits_for_its_least_bytes(kafka, events, park):
    kafka.append(events, ONE)
    waiter = park(min_bytes=3 * len(ONE))
    kafka.append(events, ONE)
    check_waiting(waiter, kafka)
    kafka.append(events, ONE)
    fetched = waiter.receive_fetched()
    assert (offsets_in(fetched), fetched.high_watermark) == ([0, 1, 2], 3)
    assert offsets_in(kafka.fetch(events, min_bytes=MIB, max_wait_ms=10)) == [0, 1, 2]


def test_requests_behind_a_waiting_fetch_keep_their_turn(kafka, events, park):
    waiter = park()
    waiter.send_produce(events, ONE)
    waiter.send("ApiVersions")
    check_waiting(waiter, kafka)
    assert kafka.append(events, ONE) == 0
    assert offsets_in(waiter.receive_fetched()) == [0]
    assert waiter.receive_produced().base_offset == 1
    assert waiter.receive().api_keys


def test_a_wait_ends_when_its_topic_is_purged_or_deleted(client, kafka, events, park):
    kafka.append(events, ONE)
    behind, at_start = park(1), park(0, min_bytes=MIB)
    client.purge_topic(EVENTS)
    for waiter in behind, at_start:
        assert waiter.receive_fetched().error_code == Code.OFFSET_OUT_OF_RANGE
    waiter = park()
    client.purge_topic(EVENTS)
    kafka.append(events, ONE)
    assert offsets_in(waiter.receive_fetched()) == [0]
    waiter = park(1)
    client.delete_topic(EVENTS)
    assert waiter.receive_fetched().error_code == Code.UNKNOWN_TOPIC_OR_PARTITION


def test_a_wait_ends_with_its_connection_or_the_server(server, events, park):
    leaving, staying = park(), park()
    leaving.socket.shutdown(socket.SHUT_WR)
    assert offsets_in(leaving.receive_fetched()) == []
    server.stop()
    assert offsets_in(staying.receive_fetched()) == []


def test_damage_fails_its_own_batch_only(server, kafka, connect, events):
    for value in numbered(3):
        kafka.append(events, encode_batch([value]))
    server.stop()
    flip_byte(*locate(server, numbered(3)[1]))
    server.start()
    kafka = connect()
    assert offsets_in(kafka.fetch(events, min_bytes=MIB, max_wait_ms=FOR_EVER_MS)) == [0]
    damaged = kafka.fetch(events, 1)
    assert (damaged.error_code, damaged.records) == (Code.CORRUPT_MESSAGE, b"")
    assert offsets_in(kafka.fetch(events, 2)) == [2]
