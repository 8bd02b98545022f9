"""What a send stores, where it goes, and what is refused."""

import pytest
from xxhash import xxh32_intdigest

from harness import KIB, MIB, wire
from harness.batch import (
    BATCH_HEADER_BYTES,
    Outgoing,
    encode_batch,
    encode_message,
    numbered,
    seal,
    with_checksum,
)
from harness.client import refused, send_body
from harness.protocol import Command, Status, ValueKind
from harness.records import Confirmation
from harness.state import unchanged
from harness.waiting import now_us
from harness.wire import TopicPath, Typed, flipped, pairs, u32

PAYLOAD_BYTES_MAX = 64_000_000
USER_HEADERS_BYTES_MAX = 100_000


@pytest.mark.parametrize("durability", ["replicated", "persisted"])
def test_a_send_is_confirmed_with_ids_and_its_first_offset(client, durability):
    client.create_stream("padding")
    client.make_topic("padding")
    client.make_topic("more padding")
    topic = client.make_topic(partitions=4, durability=durability)

    assert client.send(topic, numbered(5), 3) == Confirmation(1, 2, 3, 0)
    assert client.send(TopicPath(1, 2), numbered(2, start=5), 3) == Confirmation(1, 2, 3, 5)
    assert client.payloads(topic, 3) == numbered(7)


def test_messages_come_back_as_they_were_sent(client, topic):
    headers = pairs({"text": "é", "flag": True, "raw": Typed(ValueKind.RAW, b"\0\xff")})
    sent = [
        Outgoing(b"no id"),
        Outgoing(bytes(range(256)), headers, id=2**128 - 1, time_delta=7),
        Outgoing(b"x", id=5, time_delta=2**32 - 1),
    ]
    before = now_us()
    body = send_body(topic, encode_batch(sent, origin=1000), len(sent))

    client.call(Command.SEND, body, Confirmation.read)

    polled = client.poll(topic).messages
    assert [(m.payload, m.headers, m.id, m.origin_timestamp - 1000) for m in polled] == sent
    assert before <= polled[0].timestamp <= now_us()


def test_balanced_sends_take_turns(client):
    topic = client.make_topic(partitions=3)

    chosen = [client.send(topic, [b"x"], None).partition for _ in range(9)]

    assert sorted(chosen) == [0, 0, 0, 1, 1, 1, 2, 2, 2]


def test_a_key_goes_where_the_sdks_would_send_it(client):
    topic = client.make_topic(partitions=7)

    for key in [b"k", b"\0" * 255, *numbered(30)]:
        assert client.send(topic, [key], key).partition == xxh32_intdigest(key) % 7


def test_a_repeated_request_is_stored_and_confirmed_again(client, topic):
    request = client.send_request(topic, [Outgoing(b"same", id=1)])

    offsets = [wire.decode(client.exchange(request), Confirmation.read).offset for _ in range(3)]

    assert offsets == [0, 1, 2]
    assert client.payloads(topic) == [b"same"] * 3


def test_a_send_to_a_missing_target_is_not_found(client, topic):
    with unchanged(client):
        for path, partition in (
            (TopicPath("missing", topic.topic), 0),
            (TopicPath(topic.stream, "missing"), 0),
            (topic, 1),
            (topic, 2**32 - 1),
        ):
            with refused(Status.NOT_FOUND):
                client.send(path, [b"lost"], partition)


@pytest.mark.parametrize("size", [20, 100 * KIB], ids=["small", "large"])
def test_a_wrong_checksum_stores_none_of_the_batch(client, topic, size):
    batch = encode_batch(numbered(3, size=size))

    for position, status in (
        (len(batch) - 1, Status.MESSAGE_CHECKSUM),
        (BATCH_HEADER_BYTES + 8, Status.MESSAGE_CHECKSUM),
        (24, Status.BATCH_CHECKSUM),
        (40, Status.BATCH_CHECKSUM),
    ):
        with refused(status):
            client.call(Command.SEND, send_body(topic, flipped(batch, position), 3))

    assert client.send(topic, [b"first"]).offset == 0


def test_a_batch_that_contradicts_itself_is_refused(client, topic):
    one, two = encode_message(0, b"one"), encode_message(1, b"two")
    overlong = with_checksum(two[8:36] + u32(2**32 - 1) + two[40:])
    cases = {
        "no messages": (seal([]), 0),
        "the two counts differ": (seal([one, two]), 1),
        "fewer messages than counted": (seal([one, two], count=3), 3),
        "more messages than counted": (seal([one, two], count=1), 1),
        "an absurd count": (seal([one], count=2**32 - 1), 2**32 - 1),
        "a length past the frame": (seal([one, two], excess=1), 2),
        "a length short of the frame": (seal([one, two], excess=-1), 2),
        "an absurd length": (seal([one], excess=2**63), 1),
        "bytes after the batch": (seal([one, two]) + b"\0", 2),
        "two batches": (seal([one]) * 2, 1),
        "a payload past the batch": (seal([one, overlong]), 2),
        "offset deltas out of order": (seal([two, one]), 2),
        "offset deltas repeated": (seal([one, one]), 2),
    }

    for name, (batch, count) in cases.items():
        with refused():
            client.call(Command.SEND, send_body(topic, batch, count), Confirmation.read)
            pytest.fail(f"accepted a batch with {name}")

    assert client.send(topic, [b"first"]).offset == 0


def test_user_headers_are_limited(client, topic):
    def headers(size: int) -> bytes:
        return b"".join(pairs({f"{n:04}": "v" * 86}) for n in range(size // 100))

    client.send(topic, [Outgoing(b"fits", headers(USER_HEADERS_BYTES_MAX))])
    with refused():
        client.send(topic, [Outgoing(b"too many", headers(USER_HEADERS_BYTES_MAX + 100))])

    assert [len(m.headers) for m in client.read_all(topic)] == [USER_HEADERS_BYTES_MAX]


def test_the_largest_payload_passes_through_the_smallest_segments(client):
    topic = client.make_topic(segment_size=MIB)
    payloads = [b"before", bytes(range(250)) * (PAYLOAD_BYTES_MAX // 250), b"after"]

    for payload in payloads:
        client.send(topic, [payload])
    with refused():
        client.send(topic, [bytes(PAYLOAD_BYTES_MAX + 1)])

    assert list(map(xxh32_intdigest, client.payloads(topic))) == list(
        map(xxh32_intdigest, payloads)
    )


def test_flush_succeeds_on_any_partition_that_exists(client, topic):
    client.flush(topic)
    client.send(topic, [b"flushed"])
    client.flush(topic)

    with refused(Status.PARTITION_NOT_FOUND):
        client.flush(topic, partition=1)
