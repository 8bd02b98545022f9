"""Writers and readers of every protocol at once: all see the same records at the same offsets.

A seed fixes what each of them does, but not how they interleave. HEADRACE_TEST_SEED=N runs one.
"""

import os
import random
from functools import partial

import pytest

from harness import FULL, KIB, MIB, keys
from harness.api import WITH_HTTP, Api, payloads
from harness.batch import Message, Outgoing
from harness.batch import encode_batch as encode_iggy_batch
from harness.client import send_body
from harness.kafka_batch import (
    CODECS,
    SOME_TIME,
    Record,
    Sequenced,
    decode_batches,
    encode_batch,
    records_of,
)
from harness.kafka_client import MAX_TIMESTAMP, VERSIONS, Code
from harness.kafka_gateway import present, read_presented
from harness.protocol import Command, Strategy
from harness.records import Confirmation
from harness.threads import together
from harness.wire import TopicPath, decode, pairs

SEEDS = range(1, 41 if FULL else 5)
if "HEADRACE_TEST_SEED" in os.environ:
    SEEDS = [int(os.environ["HEADRACE_TEST_SEED"])]

EVENTS = TopicPath("kafka", "events")
BATCHES = 25  # of each writer
TIME_SPREAD_MS = 10_000_000  # more than one Iggy batch can hold

# By offset: a record as Kafka's readers see it, and the message if an Iggy client sent it.
Model = dict[int, tuple[Record, Outgoing | None]]


def some_bytes(dice: random.Random, *sizes: int | None) -> bytes | None:
    size = dice.choice(sizes)
    return None if size is None else (dice.randbytes(min(size, 50)) * (size // 50 + 1))[:size]


def some_shape(dice: random.Random) -> tuple[int, list[int]]:
    """A batch's count, and the sizes of its values."""
    return dice.choice([(1, [0, 10, 90 * KIB]), (5, [1, 200, 40 * KIB]), (40, [0, 30, 3 * KIB])])


def write_kafka(kafka, dice: random.Random, producer: int) -> Model:
    model: Model = {}
    for _ in range(BATCHES):
        count, sizes = some_shape(dice)
        records = [
            Record(
                some_bytes(dice, None, *sizes),
                some_bytes(dice, None, None, 0, 8, 8, 255, 256),
                tuple(
                    (b"h%d" % dice.randrange(9), some_bytes(dice, None, 0, 4, 4, 4, 255, 256))
                    for _ in range(dice.choice([0, 0, 1, 3]))
                ),
                dice.choice([-1, 0, *[SOME_TIME + dice.randrange(TIME_SPREAD_MS)] * 8]),
            )
            for _ in range(count)
        ]
        sequenced = Sequenced(producer, 0, len(model)) if producer > 0 else Sequenced()
        batch = encode_batch(records, dice.choice(list(CODECS)), producer=sequenced)
        start = kafka.append("events", batch)
        if producer > 0 and dice.random() < 0.2:
            assert kafka.append("events", batch) == start
        model |= {start + index: (record, None) for index, record in enumerate(records)}
    return model


def write_iggy(client, dice: random.Random) -> Model:
    model: Model = {}
    for _ in range(BATCHES):
        count, sizes = some_shape(dice)
        origin_us, sent = (SOME_TIME + dice.randrange(TIME_SPREAD_MS)) * 1000, []
        for _ in range(count):
            headers = {f"h{n}": str(dice.random()) for n in range(dice.choice([0, 0, 2]))}
            message = Outgoing(some_bytes(dice, *sizes), pairs(headers), 1, dice.getrandbits(32))
            encoded = tuple((name.encode(), value.encode()) for name, value in headers.items())
            time_ms = (origin_us + message.time_delta) // 1000
            sent.append((Record(message.payload, None, encoded, time_ms), message))
        batch = encode_iggy_batch([message for _, message in sent], origin=origin_us)
        reply = client.exchange(client.request(Command.SEND, send_body(EVENTS, batch, count)))
        model |= dict(enumerate(sent, decode(reply, Confirmation.read).offset))
    return model


def read_kafka(kafka, dice: random.Random, offset: int) -> dict[int, Record]:
    fetched = kafka.fetch(
        "events",
        offset,
        version=dice.choice(VERSIONS["Fetch"]),
        partition_max_bytes=dice.choice([0, 300, 5 * KIB, 100 * KIB, MIB]),
        min_bytes=dice.choice([1, 1, 20 * KIB]),
        max_wait_ms=dice.choice([0, 5]),
    )
    assert fetched.error_code == Code.NONE
    records = records_of(decode_batches(fetched.records), offset)
    assert list(records) == list(range(offset, offset + len(records)))
    assert records or offset == fetched.high_watermark
    return records


def read_iggy(client, dice: random.Random, offset: int) -> dict[int, Message]:
    count = dice.choice([1, 3, 17, 200])
    polled = client.poll(EVENTS, Strategy.OFFSET, offset, count=count)
    assert polled.offsets == list(range(offset, offset + len(polled.messages)))
    assert len(polled.messages) <= count
    return dict(zip(polled.offsets, polled.messages, strict=True))


def read_http(api, dice: random.Random, offset: int) -> dict[int, bytes]:
    polled = api.poll(EVENTS, value=offset, count=dice.choice([1, 3, 17]))
    offsets = [message["header"]["offset"] for message in polled["messages"]]
    return dict(zip(offsets, payloads(polled), strict=True))


def check(model: Model, seen: dict[int, Record | Message | bytes]) -> None:
    for offset, item in seen.items():
        record, message = model[offset]
        if isinstance(item, Record):
            assert item == record, offset
        elif isinstance(item, bytes):
            assert item == (message or present(record)).payload, offset
        elif message:
            assert (item.payload, item.headers) == (message.payload, message.headers), offset
            assert item.origin_timestamp // 1000 == record.timestamp, offset
        else:
            assert read_presented(item) == (present(record), record.timestamp), offset


def check_times(kafka, dice: random.Random, model: Model, start: int) -> None:
    times = {offset: model[offset][0].timestamp for offset in range(start, len(model))}
    for time in [0, *(SOME_TIME + dice.randrange(2 * TIME_SPREAD_MS) for _ in range(10))]:
        first = next((pair for pair in times.items() if pair[1] >= time), (-1, -1))
        found = kafka.list_offset("events", time)
        assert (found.offset, found.timestamp) == first
    assert kafka.list_offset("events", MAX_TIMESTAMP).offset == max(times, key=times.get)


@pytest.mark.settings(WITH_HTTP | {"encryption.key": keys.text(keys.key(0))})
@pytest.mark.parametrize("seed", SEEDS, ids="seed {}".format)
def test_all_see_the_same_records_at_the_same_offsets(server, client, connect, seed):
    dice = random.Random(seed)
    client.create_stream("kafka", **{"encryption_key": keys.raw(keys.key(1))} if seed & 1 else {})
    durability = "persisted" if seed & 2 else "replicated"
    client.make_topic(stream="kafka", segment_size=MIB, durability=durability)

    def own_dice() -> random.Random:
        return random.Random(dice.random())

    def readers() -> list:
        return [
            partial(read_kafka, connect(), own_dice()),
            partial(read_iggy, server.login(), own_dice()),
            partial(read_http, Api(server).login(), own_dice()),
        ]

    writers = [partial(write_kafka, connect(), own_dice(), producer) for producer in (-1, 7)]
    writers += [partial(write_iggy, server.login(), own_dice())]
    written: list[Model] = []

    def write_all() -> None:
        try:
            written.extend(together(*writers))
        finally:
            written.append({})

    def follow(read) -> dict:
        seen: dict = {}
        while True:
            was_all_written = bool(written)
            page = read(len(seen))
            if was_all_written and not page:
                return seen
            seen |= page

    _, *followed = together(write_all, *(partial(follow, read) for read in readers()[:2]))
    model = {offset: item for part in written for offset, item in part.items()}
    assert sorted(model) == list(range(sum(map(len, written))))
    for seen in followed:
        assert len(seen) == len(model)
        check(model, seen)

    start = 0
    for _ in range(2):
        for read in readers():
            for offset in [start, *(dice.randrange(start, len(model)) for _ in range(12))]:
                seen = read(offset)
                assert min(seen) == offset
                check(model, seen)
        check_times(connect(), dice, model, start)
        start = dice.randrange(start, len(model) // 2)
        assert connect().delete_records("events", start).low_watermark == start
        server.restart(kill=True)
