"""ListOffsets, DeleteRecords and leader epochs."""

import pytest

from harness import MIB
from harness.batch import numbered
from harness.kafka_batch import SOME_TIME, Record, encode_batch
from harness.kafka_client import EARLIEST, LATEST, MAX_TIMESTAMP, VERSIONS, Code, only
from harness.kafka_groups import Member
from harness.protocol import Strategy
from harness.storage import segment_files
from harness.waiting import wait_until
from harness.wire import TopicPath

EVENTS = TopicPath("kafka", "events")
ONE = encode_batch([b"one"])
NOT_FOUND = -1, -1


def timed(*times: int, codec: str = "none", **header) -> bytes:
    return encode_batch([Record(b"v", timestamp=SOME_TIME + t) for t in times], codec, **header)


def find(kafka, timestamp: int, version: int | None = None) -> tuple[int, int]:
    found = kafka.list_offset("events", timestamp, version=version)
    assert found.error_code == Code.NONE
    return found.offset, found.timestamp


def leader_epoch(kafka) -> int:
    return kafka.describe_topic("events").partitions[0].leader_epoch


def epoch_end(kafka, epoch: int, version: int | None = None, **fields):
    topics = [{"topic": "events", "partitions": [{"leader_epoch": epoch, **fields}]}]
    return only(only(kafka.call("OffsetForLeaderEpoch", version, topics=topics).topics).partitions)


@pytest.fixture
def filled(kafka, events) -> None:
    kafka.append(events, timed(10, 30, 20))
    kafka.append(events, timed(15, 50, 50, 40, codec="gzip", max_time=-1))  # as some clients do
    kafka.append(events, timed(45))


def test_an_empty_partition(kafka, events):
    assert find(kafka, LATEST) == find(kafka, EARLIEST) == (0, -1)
    assert find(kafka, 0) == find(kafka, MAX_TIMESTAMP) == NOT_FOUND
    assert kafka.list_offset(events, partition=1).error_code == Code.UNKNOWN_TOPIC_OR_PARTITION


def test_every_version(kafka, events, filled):
    for version in VERSIONS["ListOffsets"]:
        assert find(kafka, LATEST, version) == (8, -1)
        assert find(kafka, EARLIEST, version) == (0, -1)
        assert find(kafka, SOME_TIME + 11, version) == (1, SOME_TIME + 30)
    early = kafka.list_offset(events, MAX_TIMESTAMP, version=6)
    assert early.error_code == kafka.list_offset(events, -4).error_code == Code.UNSUPPORTED_VERSION


def test_a_time_finds_the_first_record_that_reaches_it(server, connect, filled):
    for _ in range(2):
        kafka = connect()
        for time, offset, found in [(0, 0, 10), (10, 0, 10), (20, 1, 30), (31, 4, 50), (50, 4, 50)]:
            assert find(kafka, SOME_TIME + time) == (offset, SOME_TIME + found)
        assert find(kafka, SOME_TIME + 51) == find(kafka, 2**63 - 1) == NOT_FOUND
        assert find(kafka, MAX_TIMESTAMP) == (4, SOME_TIME + 50)
        server.restart(kill=True)


def test_records_without_a_time_are_never_found(kafka, events):
    kafka.append(events, encode_batch([Record(b"v", timestamp=-1)]))
    assert find(kafka, 0) == find(kafka, MAX_TIMESTAMP) == NOT_FOUND


def test_records_are_deleted_up_to_the_middle_of_a_batch(server, client, kafka, connect, filled):
    for version in VERSIONS["DeleteRecords"]:
        assert kafka.delete_records("events", 4 + version, version=version).low_watermark == (
            4 + version
        )
    assert kafka.delete_records("events", 1).low_watermark == 6
    for offset in 9, -2:
        assert kafka.delete_records("events", offset).error_code == Code.OFFSET_OUT_OF_RANGE
    for _ in range(2):
        kafka = connect()
        assert find(kafka, EARLIEST) == (6, -1)
        assert find(kafka, 0) == (6, SOME_TIME + 40)
        assert find(kafka, MAX_TIMESTAMP) == (7, SOME_TIME + 45)
        assert kafka.fetch("events", 5).error_code == Code.OFFSET_OUT_OF_RANGE
        assert kafka.fetch("events", 6).log_start_offset == 6
        assert list(kafka.records("events", 6)) == server.login().poll(EVENTS).offsets == [6, 7]
        assert server.login().poll(EVENTS, Strategy.TIMESTAMP, 0).offsets == [6, 7]
        server.restart(kill=True)


def test_deleted_iggy_messages_are_in_no_answer(client, kafka, events):
    client.send(EVENTS, numbered(5))
    assert kafka.delete_records(events, 3).low_watermark == 3

    assert kafka.fetch(events, 2).error_code == Code.OFFSET_OUT_OF_RANGE
    assert list(only(kafka.batches(events, 3)).records) == client.poll(EVENTS).offsets == [3, 4]
    assert [find(kafka, when)[0] for when in (EARLIEST, 0, MAX_TIMESTAMP)] == [3, 3, 3]


@pytest.mark.settings({"retention.interval": "20ms"})
@pytest.mark.parametrize("how", ["deletion", "expiry"])
def test_removing_everything_keeps_the_end(client, kafka, events, filled, how):
    if how == "deletion":
        assert kafka.delete_records(events, -1).low_watermark == 8
    else:
        client.update_topic(EVENTS, events, message_expiry=1000)
        wait_until(lambda: find(kafka, EARLIEST)[0] == 8, "every record to expire")
        client.update_topic(EVENTS, events, message_expiry="unlimited")
    assert find(kafka, EARLIEST) == find(kafka, LATEST) == (8, -1)
    assert find(kafka, 0) == find(kafka, MAX_TIMESTAMP) == NOT_FOUND
    produced = kafka.produce(events, ONE)
    assert (produced.base_offset, produced.log_start_offset) == (8, 8)


def test_the_leader_epoch_rises_at_each_start(server, kafka, connect, events):
    first = leader_epoch(kafka)
    for count in 2, 0, 1:
        for _ in range(count):
            kafka.append(events, ONE)
        server.restart(kill=True)
        kafka = connect()
    server.login().send(EVENTS, [b"one"])
    present = leader_epoch(kafka)
    assert present == first + 3 == kafka.list_offset(events).leader_epoch
    assert [batch.leader_epoch - first for batch in kafka.batches(events)] == [0, 0, 2, 3]
    for version in VERSIONS["OffsetForLeaderEpoch"]:
        ends = [epoch_end(kafka, first + n, version).end_offset for n in range(5)]
        assert ends == [2, 2, 3, 4, -1]
    for claimed, error in [
        (present - 1, Code.FENCED_LEADER_EPOCH),
        (present, Code.NONE),
        (present + 1, Code.UNKNOWN_LEADER_EPOCH),
    ]:
        assert kafka.fetch(events, current_leader_epoch=claimed).error_code == error
        assert kafka.list_offset(events, current_leader_epoch=claimed).error_code == error
        assert epoch_end(kafka, first, current_leader_epoch=claimed).error_code == error


def test_an_epoch_ends_where_it_did_after_its_records_are_deleted(server, kafka, connect, filled):
    """Or a consumer that has read them all would be told that the log was cut."""
    first = leader_epoch(kafka)
    server.restart()
    kafka = connect()
    assert kafka.delete_records("events", -1).low_watermark == 8
    assert epoch_end(kafka, first).end_offset == 8


def test_a_consumer_can_tell_that_the_tail_it_read_was_lost(server, kafka, connect, events):
    kafka.append(events, ONE)
    server.restart()
    (segment,) = segment_files(server)
    durable = segment.read_bytes()
    kafka = connect()
    lost_epoch = leader_epoch(kafka)
    kafka.append(events, encode_batch(numbered(5)))
    assert Member(kafka).commit(events, 6, leader_epoch=lost_epoch) == Code.NONE
    server.kill()
    segment.write_bytes(durable)
    server.start()
    kafka = connect()
    assert kafka.append(events, encode_batch(numbered(9))) == 1
    assert epoch_end(kafka, lost_epoch).end_offset == 1
    assert Member(kafka).committed(events).committed_offset == 1


def test_long_lists_of_lookups_leave_the_readers_to_others_too(connect, kafka, events):
    kafka.append(events, encode_batch([Record(bytes(16 * MIB), timestamp=SOME_TIME)], "gzip"))
    topics = [{"name": events, "partitions": [{"partition_index": 0, "timestamp": 0}] * 20_000}]
    request = connect().encode("ListOffsets", topics=topics)
    for _ in range(4):  # as many as there are readers
        connect().write_frame(request)
    for _ in range(3):
        assert find(kafka, 0) == (0, SOME_TIME)
