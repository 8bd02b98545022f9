"""Appends that carry a source's position, and topics that are copies of Kafka's."""

import pytest

from harness import KIB, MIB, keys
from harness.batch import encode_batch, numbered
from harness.checkpoints import Claim, extents
from harness.client import refused
from harness.command import Headrace
from harness.kafka_batch import Record, Sequenced, encode_record, seal
from harness.kafka_batch import encode_batch as kafka_batch
from harness.kafka_client import Code
from harness.protocol import Command, Status, Strategy
from harness.waiting import wait_until
from harness.wire import identifiers, u32, u64

NAME = "shop.events"
SETTINGS = {"retention.interval": "20ms"}
ENCRYPTED = {"encryption.enabled": "true", "encryption.key": keys.text(keys.key(0))}

pytestmark = pytest.mark.settings(SETTINGS)


def copied(offsets: list[int], end: int, *, key: bytes | None = None, **header) -> bytes:
    base = offsets[0]
    body = b"".join(encode_record(at - base, Record(b"%d" % at, key)) for at in offsets)
    return seal(body, len(offsets), base_offset=base, last_delta=end - base - 1, **header)


@pytest.mark.parametrize(
    "_how",
    [pytest.param("plain"), pytest.param("encrypted", marks=pytest.mark.settings(ENCRYPTED))],
)
def test_readers_of_both_protocols_pass_over_a_position_alone(server, client, kafka, topic, _how):
    large = numbered(3, size=20 * KIB)
    claim = Claim(client, topic)
    claim.append(b"a")
    claim.append(b"b", encode_batch(large))
    claim.append(b"c" * 1024)
    assert client.payloads(topic) == kafka.values(NAME) == large

    server.restart(kill=True)
    client = server.login()
    assert client.payloads(topic) == large
    assert (Claim(client, topic).position, extents(client, topic)[0].end) == (b"c" * 1024, 5)


def test_looking_at_a_position_ends_no_claim(client, topic):
    claim = Claim(client, topic)
    claim.append(b"a")
    assert Claim(client, topic, claims=False).position == b"a"
    claim.append(b"b")
    Claim(client, topic)
    with refused(Status.OUT_OF_SEQUENCE):
        claim.append(b"c")
    with refused(Status.FENCED):
        Claim(client, topic, epoch=claim.epoch)


def test_an_epoch_that_the_server_never_gave_fences_nobody(client, topic):
    assert Claim(client, topic, epoch=2**63).epoch < Claim(client, topic).epoch


def test_a_purge_takes_the_position_with_the_messages(client, topic):
    claim = Claim(client, topic)
    claim.append(b"a", encode_batch([b"one"]))
    client.purge_topic(topic)
    with refused(Status.OUT_OF_SEQUENCE):
        claim.append(b"b")
    assert Claim(client, topic).position == b""


@pytest.mark.parametrize("position", [b"", b"x" * 1025])
def test_a_position_of_a_wrong_size_is_refused(client, topic, position):
    with refused(Status.INVALID_FORMAT):
        Claim(client, topic).append(position, encode_batch([b"one"]))
    assert extents(client, topic)[0].end == 0


def test_a_source_that_gives_up_its_position_makes_room_for_another(server, client, topic):
    for number in range(4096):
        Claim(client, topic, source=str(number)).append(b"a")
    with refused(Status.TOO_MANY_OFFSETS):
        Claim(client, topic)
    Claim(client, topic, source="7").append(b"")
    server.restart(kill=True)
    client = server.login()
    Claim(client, topic).append(b"b")
    positions = [Claim(client, topic, source=name, claims=False).position for name in "678"]
    assert positions == [b"a", b"", b"a"]


def test_a_copy_keeps_its_offsets_and_holes(client, kafka):
    topic = client.make_topic(kafka_sync="on")
    claim = Claim(client, topic)
    claim.append(b"a", copied([1000, 1003], end=1005), is_copy=True)
    claim.append(b"b", is_copy=True, end=2**40)
    claim.append(b"c", copied([2**40 + 7], end=2**40 + 8), is_copy=True)
    expected = [1000, 1003, 2**40 + 7]
    assert list(kafka.records(NAME)) == client.poll(topic, Strategy.FIRST).offsets == expected
    assert list(kafka.records(NAME, 1004)) == expected[2:]

    client.call(Command.TRIM, identifiers(*topic) + u32(0) + u64(900))
    assert extents(client, topic)[0].start == 900


@pytest.mark.parametrize(
    ("batch", "status"),
    [
        (copied([4, 6], end=7), Status.INVALID_OFFSET),
        (copied([2**63 - 2], end=2**63 + 5), Status.INVALID_OFFSET),
        (copied([10, 12, 11], end=13), Status.INVALID_RECORD),
        (copied([10, 12], end=12), Status.INVALID_RECORD),
        (copied([10], end=11, producer=Sequenced(5, 0, 0)), Status.INVALID_RECORD),
        (copied([10], end=11)[:-1], Status.INVALID_RECORD),
    ],
    ids=["behind", "overflowing", "out of order", "past its end", "with a producer", "cut short"],
)
def test_a_wrong_copy_changes_nothing(client, batch, status):
    topic = client.make_topic(kafka_sync="on")
    claim = Claim(client, topic)
    claim.append(b"a", is_copy=True, end=5)
    with refused(status):
        claim.append(b"b", batch, is_copy=True)
    after = Claim(client, topic)
    assert (after.position, after.end) == (b"a", 5)


def test_a_synced_topic_takes_only_copies_until_it_is_promoted(client, kafka):
    topic = client.make_topic(kafka_sync="on")
    claim = Claim(client, topic)
    claim.append(b"a", copied([7], end=9), is_copy=True)
    with refused(Status.AGAINST_POLICY):
        client.send(topic, [b"no"])
    with refused(Status.AGAINST_POLICY):
        claim.append(b"b", encode_batch([b"no"]))
    assert kafka.produce(NAME, kafka_batch([b"no"])).error_code == Code.POLICY_VIOLATION

    client.update_topic(topic, "events", kafka_sync="promoted")
    with refused(Status.AGAINST_POLICY):
        claim.append(b"b", copied([9], end=10), is_copy=True)
    assert kafka.append(NAME, kafka_batch([b"yes"])) == 9


def test_growing_to_a_total_twice_adds_once(client, topic):
    client.call(Command.GROW, identifiers(*topic) + u32(3))
    with refused(Status.INVALID_PARTITION_COUNT):
        client.call(Command.GROW, identifiers(*topic) + u32(3))
    assert len(extents(client, topic)) == 3


@pytest.mark.parametrize("removed_by", ["nothing", "retention", "compaction"])
def test_a_position_survives_a_restart_and_a_restore(
    server, new_server, client, kafka, tmp_path, removed_by
):
    compaction = {"cleanup_policy": "compact", "compaction_dirty_percent": "0", "segment_size": MIB}
    options = {"retention": {"message_expiry": "1ms"}, "compaction": compaction}
    topic = client.make_topic(kafka_sync="on", **options.get(removed_by, {}))
    claim = Claim(client, topic)
    claim.append(b"first", copied([0], end=1, key=b"k"), is_copy=True)
    claim.append(b"last", copied([1], end=2, key=b"k"), is_copy=True)
    client.update_topic(topic, "events", kafka_sync="promoted")
    kafka.append(NAME, kafka_batch([Record(b"new", b"k")]))
    kept = {"nothing": 3, "retention": 0, "compaction": 1}[removed_by]
    wait_until(lambda: client.partition(topic).messages == kept, "the removal")

    server.restart(kill=True)
    assert Claim(server.login(), topic).position == b"last"

    headrace = Headrace(server.url, tmp_path)
    restored = new_server(SETTINGS)
    headrace("backup saved")
    headrace("restore saved --data-dir", restored.data_dir)
    restored.start()
    assert Claim(restored.login(), topic).position == b"last"
