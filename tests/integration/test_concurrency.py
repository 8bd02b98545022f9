"""Readers, writers and removals at the same time, on several event loops."""

from functools import partial

import pytest

from harness import KIB, MIB
from harness.batch import numbered
from harness.client import RefusedError
from harness.protocol import Status, Strategy
from harness.storage import fill, partition_directories
from harness.threads import repeating, together
from harness.waiting import wait_until

pytestmark = pytest.mark.settings({"threads": 4, "retention.interval": "10ms"})


class Tail:
    """A consumer that polls `next` with auto-commit and keeps what it gets."""

    def __init__(self, client, topic):
        self.client = client
        self.topic = topic
        self.messages = []

    def poll(self) -> int:
        polled = self.client.poll(self.topic, Strategy.NEXT, count=37, consumer="tail", commit=True)
        self.messages += polled.messages
        return len(polled.messages)

    def finish(self) -> None:
        while self.poll():
            pass


@pytest.mark.parametrize("durability", ["replicated", "persisted"])
def test_an_acknowledged_message_is_readable_at_once_through_every_roll(server, client, durability):
    topic = client.make_topic(segment_size=MIB, durability=durability)
    tail = Tail(server.login(), topic)

    def send_and_read_back(sender: int) -> list[tuple[int, bytes]]:
        writer, reader = server.login(), server.login()
        stored = []
        for n in range(60):
            batch = numbered(3, start=1000 * sender + 3 * n, size=30 * KIB if n % 2 else 0)
            offset = writer.send(topic, batch).offset
            assert reader.poll(topic, Strategy.OFFSET, offset, count=3).payloads == batch
            stored += enumerate(batch, offset)
        return stored

    with repeating(tail.poll):
        by_sender = together(*(partial(send_and_read_back, sender) for sender in range(4)))
    tail.finish()

    assert all(stored == sorted(stored) for stored in by_sender)
    everything = sorted(item for stored in by_sender for item in stored)
    assert [(message.offset, message.payload) for message in tail.messages] == everything
    assert client.partition(topic).segments >= 10


def test_a_consumer_crosses_from_old_data_to_new_after_a_restart(server, client):
    topic = client.make_topic(segment_size=MIB)
    payloads = fill(client, topic, mebibytes=3)
    tail = Tail(client, topic)
    tail.poll()
    server.restart()
    tail.client, sender = server.login(), server.login()

    with repeating(tail.poll):
        for _ in range(300):
            batch = numbered(2, start=len(payloads), size=4 * KIB)
            sender.send(topic, batch)
            payloads += batch
    tail.finish()

    assert [message.payload for message in tail.messages] == payloads


def test_reads_and_offset_writes_carry_on_while_segments_are_deleted(server, client):
    topic = client.make_topic(segment_size=MIB, max_topic_size=3 * MIB)
    size = 16 * KIB
    client.send(topic, numbered(1, size=size))

    def read_and_store(reader, consumer: int) -> None:
        polled = reader.poll(topic, Strategy.FIRST, count=80)
        assert polled.payloads == numbered(len(polled.offsets), start=polled.offsets[0], size=size)
        reader.store_offset(topic, consumer, polled.offsets[-1])
        assert reader.offset(topic, consumer).stored == polled.offsets[-1]

    readers = [partial(read_and_store, server.login(), consumer) for consumer in range(4)]
    with repeating(*readers, partial(server.login().delete_segments, topic, 1)):
        for start in range(1, 2000, 8):
            client.send(topic, numbered(8, start=start, size=size))

    assert client.poll(topic, count=1).offsets[0] > 0
    assert client.partition(topic).current_offset == 2000


def test_sends_and_polls_race_with_purge_and_deletion(server, client, topic):
    payload = bytes(range(256)) * 100
    gone = Status.NOT_FOUND, Status.TOPIC_NOT_FOUND, Status.PARTITION_NOT_FOUND

    def use(user) -> None:
        try:
            user.send(topic, [payload] * 3)
            assert set(user.poll(topic, Strategy.NEXT, count=9, commit=True).payloads) <= {payload}
        except RefusedError as error:
            assert error.status in gone

    with repeating(*(partial(use, server.login()) for _ in range(4))):
        for _ in range(25):
            client.purge_topic(topic)
            client.delete_topic(topic)
            client.create_topic(*topic)

    client.delete_topic(topic)
    wait_until(lambda: not partition_directories(server), "every file to go")
