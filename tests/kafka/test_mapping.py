"""Kafka's records as Iggy and HTTP readers see them, and their messages as Kafka readers do."""

import base64
import struct

import pytest

from harness import KIB, MIB, keys
from harness.api import WITH_HTTP, Api, payloads
from harness.batch import Outgoing, numbered
from harness.batch import encode_batch as encode_iggy_batch
from harness.client import send_body
from harness.kafka_batch import CODECS, SOME_TIME, Record, Sequenced, encode_batch
from harness.kafka_client import MAX_TIMESTAMP
from harness.kafka_gateway import envelope, read_presented
from harness.protocol import Command, Strategy, ValueKind
from harness.storage import segment_files
from harness.wire import TopicPath, Typed, pairs, s32, u8, u64

EVENTS = TopicPath("kafka", "events")
MARKER = {b"kafka.v": b"\x01"}
WINDOW_MS = (2**32 - 1) // 1000  # of the times in one Iggy batch

pytestmark = pytest.mark.settings(WITH_HTTP | {"encryption.key": keys.text(keys.key(0))})


def many_headers(total_bytes: int) -> tuple[tuple[bytes, bytes], ...]:
    """As Iggy encodes them, with the marker, they take that many bytes."""
    count, rest = divmod(total_bytes - 18 - 23, 200)
    return (*((b"%04d" % n, bytes(178)) for n in range(count)), (b"last", bytes(rest + 1)))


PLAIN = [
    (Record(b"value"), b"value", {}),
    (Record(None), b"\0", {b"kafka.value": b"null"}),
    (Record(b""), b"\0", {b"kafka.value": b"empty"}),
    (Record(b"\0"), b"\0", {}),
    (Record(b"v", b"k"), b"v", {b"kafka.key": b"k"}),
    (Record(None, b"\xff" * 255), b"\0", {b"kafka.key": b"\xff" * 255, b"kafka.value": b"null"}),
    (
        Record(b"v", None, ((b"z", b"1"), (b"kafka.v", b"\xff" * 255), (b"", b"3"))),
        b"v",
        {b"kafka.h.z": b"1", b"kafka.h.kafka.v": b"\xff" * 255, b"kafka.h.": b"3"},
    ),
    (Record(b"v", None, ((b"n" * 247, b"1"),)), b"v", {b"kafka.h." + b"n" * 247: b"1"}),
    (
        Record(b"v", None, many_headers(100_000)),
        b"v",
        {b"kafka.h." + name: value for name, value in many_headers(100_000)},
    ),
]
WRAPPED = [
    Record(b"v", b""),
    Record(None, b"k" * 256),
    Record(b"", None, ((b"h", None),)),
    Record(b"v", b"k", ((b"z", b"1"), (b"h", b""))),
    Record(b"v", None, ((b"h", bytes(256)),)),
    Record(b"v", None, ((b"n" * 248, b"1"),)),
    Record(b"v", None, ((b"h", b"1"), (b"g", b"2"), (b"h", b"1"))),
    Record(b"v", None, ((b"\xff", b"1"),)),
    Record(b"v", None, many_headers(100_001)),
]
RECORDS = [record for record, _, _ in PLAIN] + WRAPPED


@pytest.fixture(params=["plain", "encrypted"])
def events(request, client) -> str:
    options = {"encryption_key": keys.raw(keys.key(1))} if request.param == "encrypted" else {}
    client.create_stream("kafka", **options)
    return client.make_topic(stream="kafka").topic


def send_at(client, origin_us: int, messages: list[Outgoing]) -> None:
    body = send_body(EVENTS, encode_iggy_batch(messages, origin=origin_us), len(messages))
    client.exchange(client.request(Command.SEND, body))


def raw(value: bytes) -> Typed:
    return Typed(ValueKind.RAW, value)


def test_records_as_messages(server, client, kafka, events):
    expected = [(payload, MARKER | headers) for _, payload, headers in PLAIN]
    expected += [(envelope(record), MARKER | {b"kafka.envelope": b"\x01"}) for record in WRAPPED]
    for codec in CODECS:
        start = kafka.append(events, encode_batch(RECORDS, codec))
        messages = client.read_all(EVENTS, start=start)
        assert [read_presented(m) for m in messages] == [(each, SOME_TIME) for each in expected]
        assert list(kafka.records(events, start).values()) == RECORDS
    assert messages[0].headers == bytes.fromhex("02 07000000 6b61666b612e76 01 01000000 01")
    assert messages[0].origin_timestamp == SOME_TIME * 1000
    assert messages[len(PLAIN)].payload == bytes.fromhex("03 00000000 01000000 76 00000000")

    polled = Api(server).login().poll(EVENTS, value=start, count=100)
    assert payloads(polled) == [message.payload for message in messages]
    for shown, message in zip(polled["messages"], messages, strict=True):
        assert {
            base64.b64decode(pair["key"]["value"]): base64.b64decode(pair["value"]["value"])
            for pair in shown["user_headers"]
        } == read_presented(message)[0].headers
        for field in "id", "offset", "timestamp", "origin_timestamp":
            assert shown["header"][field] == getattr(message, field)


def test_messages_that_were_records_are_the_same_records_again(client, kafka, events):
    """As after a copy by an Iggy program."""
    late = Record(b"v", timestamp=SOME_TIME + WINDOW_MS + 1)
    records = [*RECORDS, late, Record(b"v", timestamp=0), Record(b"v", b"", timestamp=-1)]
    kafka.append(events, encode_batch(records))
    origin = SOME_TIME * 1000
    copies = [
        Outgoing(m.payload, m.headers, m.id, m.origin_timestamp - origin)
        for m in client.read_all(EVENTS)
    ]
    send_at(client, origin, copies)
    assert list(kafka.records(events, len(records)).values()) == records


def test_times_that_an_iggy_batch_cannot_hold(client, kafka, events):
    def read(*times: int) -> list[tuple[int, bool]]:
        batch = encode_batch([Record(b"v", timestamp=time) for time in times])
        messages = client.read_all(EVENTS, start=kafka.append(events, batch))
        assert [read_presented(message)[1] for message in messages] == list(times)
        return [(m.origin_timestamp, b"kafka.ts" in m.headers) for m in messages]

    origin = SOME_TIME * 1000
    assert read(-1, -1) == [(0, False)] * 2
    assert read(0) == [(0, True)]
    assert read(SOME_TIME + 5, -1, SOME_TIME, 0) == [
        (origin + 5000, False),
        (origin, True),
        (origin, False),
        (origin, True),
    ]
    assert read(SOME_TIME + WINDOW_MS + 1, SOME_TIME + WINDOW_MS, SOME_TIME) == [
        (origin + 2**32 - 1, True),
        (origin + WINDOW_MS * 1000, False),
        (origin, False),
    ]
    assert [stated for _, stated in read(2**63 - 1) + read(-7)] == [True, True]


def test_a_record_has_an_id_of_its_own_that_lasts(server, client, kafka, events):
    for _ in range(2):
        kafka.append(events, encode_batch(numbered(3)))
    before = client.read_all(EVENTS)
    assert len({message.id for message in before} - {0}) == 6
    server.restart()
    assert server.login().read_all(EVENTS) == before


def test_iggy_polls_begin_and_end_inside_a_kafka_batch(client, kafka, events):
    for codec in "zstd", "none":
        kafka.append(events, encode_batch(numbered(5), codec))
    assert client.poll(EVENTS, Strategy.OFFSET, 3, count=4).offsets == [3, 4, 5, 6]
    assert client.poll(EVENTS, Strategy.LAST, count=2).offsets == [8, 9]
    pages = [client.poll(EVENTS, Strategy.NEXT, count=4, commit=True).offsets for _ in range(4)]
    assert pages == [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9], []]
    assert client.partition(EVENTS).messages == 10


def test_messages_as_records(client, kafka, events):
    not_text = u8(ValueKind.RAW) + s32(b"\xff") + u8(ValueKind.RAW) + s32(b"dropped")
    cases = [
        (Outgoing(b"plain", id=7), Record(b"plain")),
        (Outgoing(b""), Record(b"")),
        (Outgoing(b"later", time_delta=2999), Record(b"later", timestamp=SOME_TIME + 2)),
        (
            Outgoing(b"v", pairs({"z": 7}) + not_text + pairs({"kafka.key": "k", "a": True})),
            Record(b"v", None, ((b"z", u64(7)), (b"kafka.key", b"k"), (b"a", b"\x01"))),
        ),
        (Outgoing(b"v", b"no pairs at all"), Record(b"v")),
        (
            Outgoing(b"v", pairs({"kafka.v": raw(b"\x01"), "kafka.h.a": "1", "other": "2"})),
            Record(b"v", None, ((b"a", b"1"),)),
        ),
    ]
    send_at(client, SOME_TIME * 1000, [message for message, _ in cases])
    (batch,) = kafka.batches(events)
    assert list(batch.records.values()) == [record for _, record in cases]
    assert (batch.attributes, batch.producer, batch.max_time) == (0, Sequenced(), SOME_TIME + 2)


def test_a_message_that_breaks_the_conventions_stalls_no_reader(client, kafka, events):
    marker = {"kafka.v": raw(b"\x01")}
    broken = [
        {"kafka.v": raw(b"\x02"), "kafka.key": raw(b"k")},
        marker | {"kafka.value": raw(b"neither")},
        marker | {"kafka.ts": raw(b"epoch")},
        marker | {"kafka.envelope": raw(b"\x01")},
    ]
    send_at(client, SOME_TIME * 1000, [Outgoing(b"v", pairs(headers)) for headers in broken])
    assert list(kafka.records(events).values()) == [
        Record(b"v", None, tuple((name.encode(), value.value) for name, value in headers.items()))
        for headers in broken
    ]


def test_a_message_without_a_time_has_the_servers(client, kafka, events):
    client.send(EVENTS, [Outgoing(b"none"), Outgoing(b"early", time_delta=5000)])
    appended_ms = client.read_all(EVENTS)[0].timestamp // 1000
    assert [record.timestamp for record in kafka.records(events).values()] == [appended_ms, 5]
    for timestamp in appended_ms, MAX_TIMESTAMP:
        found = kafka.list_offset(events, timestamp)
        assert (found.offset, found.timestamp) == (0, appended_ms)


def test_a_stated_time_is_found(client, kafka, events):
    marker = {"kafka.v": raw(b"\x01")}
    stated = {"kafka.ts": Typed(ValueKind.I64, struct.pack("<q", SOME_TIME + 10 * WINDOW_MS))}
    copies = [Outgoing(b"v", pairs(marker)), Outgoing(b"late", pairs(marker | stated))]
    send_at(client, SOME_TIME * 1000, copies)
    assert kafka.list_offset(events, SOME_TIME + 1).offset == 1


@pytest.mark.parametrize("events", ["encrypted"], indirect=True)
def test_an_encrypted_stream_keeps_batches_secret_and_whole(server, kafka, connect, events):
    secret = Record(b"a secret value".ljust(64 * KIB), b"a secret key", ((b"a secret name", b"1"),))
    sent = encode_batch([secret], producer=Sequenced(7, 0, 0))
    kafka.append(events, sent)
    server.restart(kill=True)
    stored = b"".join(path.read_bytes() for path in segment_files(server))
    assert len(stored) > len(sent) and b"a secret" not in stored
    kafka = connect()
    assert kafka.append(events, sent) == 0
    assert [batch.data[16:] for batch in kafka.batches(events)] == [sent[16:]]


@pytest.mark.parametrize("codec", ["gzip", "zstd"])
def test_a_poll_goes_on_through_a_small_batch_that_inflates_to_much(client, kafka, events, codec):
    values = [b"before", bytes(3 * MIB), b"after"]
    for value in values:
        kafka.append(events, encode_batch([value], codec))
    assert [message.payload for message in client.poll(EVENTS).messages] == values
