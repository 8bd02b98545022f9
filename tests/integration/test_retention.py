"""Removing old messages by age, by size and on request, and reading what is left."""

import time
from contextlib import suppress

import pytest

from harness import MIB
from harness.batch import Polled, numbered
from harness.client import refused
from harness.protocol import U32_MAX, U64_MAX, Status, Strategy
from harness.storage import fill, segment_files
from harness.waiting import now_us, wait_until
from harness.wire import Group

pytestmark = pytest.mark.settings({"retention.interval": "10ms"})


def expire_everything(client, topic) -> None:
    client.update_topic(topic, topic.topic, message_expiry=1000)
    wait_until(lambda: client.topic(topic).messages == 0, "every message to expire")
    client.update_topic(topic, topic.topic, message_expiry=U64_MAX)


def trim_by_size(client, topic) -> None:
    client.update_topic(topic, topic.topic, max_topic_size=2 * MIB)
    wait_until(lambda: client.topic(topic).size <= 2 * MIB, "the topic to shrink")
    client.update_topic(topic, topic.topic, max_topic_size=U64_MAX)


def trim_on_request(client, topic) -> None:
    client.delete_offset(topic, "behind")
    client.delete_segments(topic, 2)
    client.store_offset(topic, "behind", 1)


@pytest.mark.parametrize("trim", [expire_everything, trim_by_size, trim_on_request])
@pytest.mark.parametrize("restart", [False, True], ids=["running", "after a crash"])
def test_every_reader_starts_at_the_oldest_kept_message(server, client, trim, restart):
    topic = client.make_topic(segment_size=MIB)
    payloads = fill(client, topic, mebibytes=5)
    client.store_offset(topic, "behind", 1)

    trim(client, topic)
    if restart:
        server.restart(kill=True)
        client = server.login()

    assert client.partition(topic).current_offset == len(payloads) - 1
    assert client.send(topic, [b"newest"]).offset == len(payloads)
    payloads.append(b"newest")
    start = len(payloads) - client.topic(topic).messages
    assert start > 2
    client.create_group(topic, "new")
    client.join(topic, "new")
    for polled in (
        client.poll(topic, Strategy.FIRST),
        client.poll(topic, Strategy.OFFSET, 0),
        client.poll(topic, Strategy.TIMESTAMP, 0),
        client.poll(topic, Strategy.LAST, count=U32_MAX),
        client.poll(topic, Strategy.NEXT, consumer="behind"),
        client.poll(topic, Strategy.NEXT, consumer=Group("new")),
    ):
        assert polled.offsets == list(range(start, len(payloads)))
        assert polled.payloads == payloads[start:]


def test_deleting_segments_spares_what_a_consumer_has_yet_to_read(client):
    topic = client.make_topic(segment_size=MIB)
    for _ in range(12):
        client.send(topic, [bytes(220_000)])  # the fifth fills a segment, and is its last
    for last_read, start in (3, 0), (4, 5), (8, 5), (11, 10):
        client.store_offset(topic, "reader", last_read)
        client.delete_segments(topic, 2)
        assert client.poll(topic, count=1).offsets == [start]


def test_an_idle_topic_expires_to_nothing_and_keeps_its_end(client, topic):
    client.send(topic, numbered(5))
    untouched = client.make_topic("untouched")
    client.send(untouched, numbered(5))

    expire_everything(client, topic)

    for strategy in Strategy:
        assert client.poll(topic, strategy) == Polled(0, current_offset=4, messages=[])
    assert client.payloads(untouched) == numbered(5)


def test_expiry_gives_the_disk_space_back(server, client):
    def stored_bytes() -> int:
        with suppress(FileNotFoundError):
            return sum(path.stat().st_size for path in segment_files(server))
        return MIB

    topic = client.make_topic(segment_size=2 * MIB)
    fill(client, topic, mebibytes=5)
    assert stored_bytes() > 5 * MIB

    expire_everything(client, topic)

    wait_until(lambda: stored_bytes() < MIB // 16, "the active segment to go as well")


def test_batches_expire_whole_and_never_early(client):
    expiry_us, batch = 500_000, 4
    topic = client.make_topic(message_expiry=expiry_us)
    sent_after = []
    for _ in range(10):
        sent_after.append(now_us())
        client.send(topic, numbered(batch))
        time.sleep(0.03)  # Spreads the batches over several rounds of retention.

    def all_gone() -> bool:
        kept = client.poll(topic).offsets
        expired = len(sent_after) * batch - len(kept)
        assert expired % batch == 0
        assert kept == list(range(expired, expired + len(kept)))
        assert all(moment + expiry_us <= now_us() for moment in sent_after[: expired // batch])
        return not kept

    wait_until(all_gone, "every batch to expire")


def test_the_size_limit_drops_the_oldest_segments_of_the_whole_topic(client):
    topic = client.make_topic(partitions=2, segment_size=MIB, max_topic_size=6 * MIB)
    old = fill(client, topic, mebibytes=4, partition=0)
    new = fill(client, topic, mebibytes=4, partition=1)

    wait_until(lambda: client.topic(topic).size <= 6 * MIB, "the topic to shrink")

    kept = client.payloads(topic, 0)
    assert kept == old[-len(kept) :]
    assert client.payloads(topic, 1) == new
    assert client.topic(topic).size > 4.5 * MIB


def test_deleting_segments_takes_the_oldest_and_spares_the_active_one(server, client):
    topic = client.make_topic(segment_size=MIB)
    payloads = fill(client, topic, mebibytes=4)
    files = segment_files(server)
    assert client.partition(topic).segments == len(files) >= 4

    for count, kept in (1, files[1:]), (U32_MAX, files[-1:]), (1, files[-1:]):
        client.delete_segments(topic, count)

        assert client.partition(topic).segments == len(kept)
        assert client.payloads(topic) == payloads[int(kept[0].stem) :]
    wait_until(lambda: segment_files(server) == files[-1:], "the files to go")
    with refused(Status.PARTITION_NOT_FOUND):
        client.delete_segments(topic, 1, partition=1)
