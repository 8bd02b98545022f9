"""Polling by each strategy. The client verifies the checksums of every reply."""

import os
import random
import re
import time
from pathlib import Path

import pytest

from harness import KIB, MIB
from harness.batch import BATCH_HEADER_BYTES, Polled, encode_batch, numbered
from harness.client import poll_body, refused
from harness.protocol import U32_MAX, U64_MAX, Command, Status, Strategy
from harness.storage import fill, segment_files
from harness.waiting import now_us, wait_until
from harness.wire import decode

# (messages, bytes each): runs of small batches between large ones, over several 1 MiB segments.
MIXED_BATCHES = [
    *[(1, 20), (3, 20), (200, 1000), (1, 20)],
    *[(7, 100)] * 120,
    *[(1, 300 * KIB), (2000, 20), (2, 20), (40, 40 * KIB), (5, 20), (900, 1000), (1, 20)],
]


def send_in_batches(client, topic, shapes) -> tuple[list[bytes], list[int]]:
    """Returns the payloads, and each batch's first offset."""
    payloads, starts = [], []
    for count, size in shapes:
        batch = numbered(count, start=len(payloads), size=size)
        starts.append(client.send(topic, batch).offset)
        payloads += batch
    return payloads, starts


def test_an_empty_poll_is_sixteen_bytes(client, topic):
    for strategy in Strategy:
        assert client.exchange(client.request(Command.POLL, poll_body(topic, strategy))) == bytes(
            16
        )


def test_the_current_offset_is_that_of_the_newest_message(client, topic):
    client.send(topic, [b"first"])
    assert client.poll(topic).current_offset == 0

    client.send(topic, numbered(9))

    assert client.poll(topic, count=1).current_offset == 9
    assert client.poll(topic, count=0) == Polled(0, 9, [])
    for beyond in 10, 11, U64_MAX:
        assert client.poll(topic, Strategy.OFFSET, beyond) == Polled(0, 9, [])


def test_a_whole_batch_comes_back_verbatim_after_its_header(client, topic):
    payloads = numbered(5, size=33)
    client.send(topic, payloads)

    reply = client.exchange(client.request(Command.POLL, poll_body(topic)))

    assert reply[16 + BATCH_HEADER_BYTES :] == encode_batch(payloads)[BATCH_HEADER_BYTES:]


@pytest.mark.parametrize("restart", [False, True], ids=["as written", "after a restart"])
def test_a_read_starts_and_ends_anywhere(server, client, restart):
    topic = client.make_topic(segment_size=MIB)
    payloads, starts = send_in_batches(client, topic, MIXED_BATCHES)
    if restart:
        server.restart()
        client = server.login()
    dice = random.Random(1)
    edges = [start + step for start in starts[1:6] + starts[-8:] for step in (-1, 0, 1)]
    anywhere = [dice.randrange(len(payloads)) for _ in range(40)]

    for start in edges + anywhere:
        for count in 1, 2, dice.randint(3, 600):
            polled = client.poll(topic, Strategy.OFFSET, start, count=count)
            assert polled.offsets == list(range(start, min(start + count, len(payloads))))
            assert polled.payloads == payloads[start : start + count]
    assert client.poll(topic, count=U32_MAX).payloads == payloads


def test_first_and_last(client, topic):
    send_in_batches(client, topic, [(4, 20)] * 3)

    assert client.poll(topic, Strategy.FIRST, 7, count=5).offsets == [0, 1, 2, 3, 4]
    assert client.poll(topic, Strategy.LAST, count=1).offsets == [11]
    assert client.poll(topic, Strategy.LAST, count=6).offsets == [6, 7, 8, 9, 10, 11]
    assert client.poll(topic, Strategy.LAST, count=U32_MAX).offsets == list(range(12))
    assert client.poll(topic, Strategy.LAST, count=0).offsets == []


@pytest.mark.parametrize("restart", [False, True], ids=["as written", "after a restart"])
def test_a_time_finds_the_first_batch_appended_at_or_after_it(server, client, restart):
    topic = client.make_topic(segment_size=MIB)
    _, starts = send_in_batches(client, topic, MIXED_BATCHES)
    times = [message.timestamp for message in client.read_all(topic)]
    if restart:
        server.restart()
        client = server.login()

    assert times == sorted(times)
    for moment in 0, U64_MAX, *(times[start] + step for start in starts for step in (-1, 0, 1)):
        expected = [start for start in starts if times[start] >= moment][:1]
        assert client.poll(topic, Strategy.TIMESTAMP, moment, count=1).offsets == expected


def test_append_time_is_the_servers_clock(client, topic):
    client.send(topic, [b"before"])
    appended = client.poll(topic).messages[0].timestamp
    moment = wait_until(lambda: now_us() > appended and now_us(), "the clock to move")
    client.send(topic, [b"after"])

    assert client.poll(topic, Strategy.TIMESTAMP, moment).payloads == [b"after"]


def test_next_follows_the_stored_offset(client, topic):
    send_in_batches(client, topic, [(4, 20)] * 2)

    def next_offsets(**how) -> list[int]:
        return client.poll(topic, Strategy.NEXT, count=3, consumer="reader", **how).offsets

    assert next_offsets() == next_offsets() == [0, 1, 2]
    assert [next_offsets(commit=True) for _ in range(4)] == [[0, 1, 2], [3, 4, 5], [6, 7], []]
    client.store_offset(topic, "reader", 0)
    assert next_offsets() == [1, 2, 3]


def test_a_single_consumer_without_a_partition_reads_partition_0(client):
    topic = client.make_topic(partitions=2)
    client.send(topic, [b"zero"], 0)
    client.send(topic, [b"one"], 1)

    assert client.poll(topic, partition=None).payloads == [b"zero"]
    assert client.poll(topic, partition=1).partition == 1
    with refused(Status.PARTITION_NOT_FOUND):
        client.poll(topic, partition=2)


def test_an_unknown_strategy_is_refused(client, topic):
    for strategy in 0, 6:
        with refused(Status.INVALID_COMMAND, Status.INVALID_FORMAT):
            client.poll(topic, strategy)


@pytest.mark.parametrize(
    "shapes",
    [[(10, MIB)] * 7, [(1, 4 * KIB)] * 5000],
    ids=["large batches", "small batches"],
)
def test_a_huge_poll_returns_fewer_messages_and_commits_only_those(client, topic, shapes):
    payloads, _ = send_in_batches(client, topic, shapes)

    pages = [
        client.poll(topic, Strategy.NEXT, count=U32_MAX, commit=True).offsets for _ in range(3)
    ]

    assert 0 < len(pages[0]) < len(payloads)
    assert [offset for page in pages for offset in page] == list(range(len(payloads)))


@pytest.mark.parametrize(("batch", "by_sendfile"), [(1000, True), (4, False)])
def test_large_batches_go_by_sendfile(server, client, topic, batch, by_sendfile):
    def bytes_written() -> int:
        """The kernel counts sendfile here, and not sendmsg."""
        return int(re.search(r"wchar: (\d+)", Path(f"/proc/{server.pid}/io").read_text())[1])

    payloads = numbered(2000, size=KIB)
    for start in range(0, len(payloads), batch):
        client.send(topic, payloads[start : start + batch])
    before = bytes_written()

    assert client.poll(topic, Strategy.OFFSET, 500, count=1500).payloads == payloads[500:]

    assert (bytes_written() - before >= 1500 * KIB) == by_sendfile


@pytest.mark.parametrize("kind", ["server", "tls_server"])
def test_a_slow_reader_gets_a_reply_that_has_left_memory_meanwhile(request, kind):
    server = request.getfixturevalue(kind)
    client = server.login()
    topic = client.make_topic(durability="persisted")
    payloads = fill(client, topic, mebibytes=32)
    poll = client.request(Command.POLL, poll_body(topic, count=len(payloads)))
    client.write(poll)
    time.sleep(0.2)  # for the socket to fill

    for path in segment_files(server):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    assert decode(client.reply_to(poll), Polled.read).payloads == payloads
