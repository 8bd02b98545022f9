"""`kill -9` at seeded points under load, and again in some of the recoveries.

After each restart the new part of every log must be made of whole batches that were sent, each at
most once and in its sender's order, with every acknowledged batch at its acknowledged offset.
A seed fixes the load and the kill points but not the scheduling, so a failure may take several
runs to repeat. HEADRACE_TEST_SEED=N runs one seed.
"""

import os
import random
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import pytest

from harness import FULL, KIB, MIB, wire
from harness.client import Client
from harness.connection import Request
from harness.protocol import Command, Strategy
from harness.records import Confirmation
from harness.threads import together
from harness.waiting import DEADLINE_SECONDS
from harness.wire import TopicPath

KILLS_PER_SEED = 20
SEEDS = range(1, 17 if FULL else 4)
if "HEADRACE_TEST_SEED" in os.environ:
    SEEDS = [int(os.environ["HEADRACE_TEST_SEED"])]

SENDERS = 4
REQUESTS_IN_FLIGHT_MAX = 6
WINDOWS_PER_RUN_MAX = 200
# (messages, bytes each) and how often; the last is larger than a segment.
SHAPES = {(1, 30): 40, (20, 100): 30, (4, 8 * KIB): 15, (8, 40 * KIB): 12, (3, 400 * KIB): 3}
FILLER = random.Random(0).randbytes(MIB)


@dataclass
class Batch:
    sender: int
    number: int
    payloads: list[bytes] = field(repr=False)
    acknowledged_at: int | None = None


@dataclass(eq=False)
class Partition:
    """What one partition held at the last restart, and what has happened to it since."""

    topic: TopicPath
    number: int
    verified: list[bytes] = field(default_factory=list, repr=False)
    sent: dict[bytes, Batch] = field(default_factory=dict, repr=False)
    polled: dict[int, bytes] = field(default_factory=dict, repr=False)
    # By sender: the last acknowledged commit (None before the first), then those in flight.
    commits: dict[int, list[int | None]] = field(default_factory=dict, repr=False)

    def verify(self, client: Client) -> None:
        self._verify_new_batches(client)
        for offset, payload in self.polled.items():
            assert self.verified[offset : offset + 1] == [payload], f"{self}: read, then lost"
        for sender, allowed in self.commits.items():
            found = client.offset(self.topic, sender, self.number)
            stored = found and found.stored
            assert stored in allowed, f"{self}: consumer {sender} is at an offset it had left"
            allowed[:] = [stored]
        self.sent.clear()
        self.polled.clear()

    def _verify_new_batches(self, client: Client) -> None:
        offset = len(self.verified)
        messages = client.read_all(self.topic, self.number, offset)
        assert not messages or messages[0].offset == offset, f"{self}: a hole at {offset}"
        self.verified += [message.payload for message in messages]
        newest: dict[int, int] = {}

        while offset < len(self.verified):
            batch = self.sent.pop(self.verified[offset], None)
            assert batch, f"{self}: offset {offset} was never sent, or is a repeat"
            whole = self.verified[offset : offset + len(batch.payloads)] == batch.payloads
            assert whole, f"{self}: {batch} is changed or cut short"
            assert batch.acknowledged_at in (offset, None), f"{self}: {batch} moved to {offset}"
            assert batch.number > newest.get(batch.sender, -1), f"{self}: {batch} is out of order"
            newest[batch.sender] = batch.number
            offset += len(batch.payloads)

        lost = [batch for batch in self.sent.values() if batch.acknowledged_at is not None]
        assert not lost, f"{self}: acknowledged batches are missing"


class Sender:
    """Pipelines sends, and commits the offsets of those acknowledged as a consumer of its own."""

    def __init__(self, number: int, partitions: list[Partition]):
        self.number = number
        self.partitions = partitions
        self.batches = 0

    def run(self, client: Client, dice: random.Random, acknowledged: threading.Semaphore) -> None:
        to_commit: dict[Partition, int] = {}
        with suppress(ConnectionError):
            for _ in range(WINDOWS_PER_RUN_MAX):
                commits = [(p, self._commit(client, p, at)) for p, at in to_commit.items()]
                sends = [
                    self._send(client, dice) for _ in range(dice.randint(1, REQUESTS_IN_FLIGHT_MAX))
                ]
                to_commit.clear()
                client.write(*(item[-1] for item in commits + sends))

                for partition, request in commits:
                    client.reply_to(request)
                    del partition.commits[self.number][0]
                for partition, batch, request in sends:
                    confirmation = wire.decode(client.reply_to(request), Confirmation.read)
                    batch.acknowledged_at = to_commit[partition] = confirmation.offset
                    acknowledged.release()

    def _commit(self, client: Client, partition: Partition, offset: int) -> Request:
        partition.commits.setdefault(self.number, [None]).append(offset)
        target = wire.target(partition.topic, partition.number, self.number)
        return client.request(Command.STORE_OFFSET, target + wire.u64(offset) + wire.u8(1))

    def _send(self, client: Client, dice: random.Random) -> tuple[Partition, Batch, Request]:
        partition = dice.choice(self.partitions)
        ((count, size),) = dice.choices(list(SHAPES), list(SHAPES.values()))
        self.batches += 1
        start = dice.randrange(len(FILLER) - size)
        payloads = [
            b"%d/%d/%d:" % (self.number, self.batches, index) + FILLER[start : start + size]
            for index in range(count)
        ]
        batch = partition.sent[payloads[0]] = Batch(self.number, self.batches, payloads)
        return partition, batch, client.send_request(partition.topic, payloads, partition.number)


def watch(client: Client, partitions: list[Partition]) -> None:
    """Notes the newest messages: one that a consumer has seen must not be lost either."""
    with suppress(ConnectionError):
        for partition in partitions * WINDOWS_PER_RUN_MAX:
            polled = client.poll(
                partition.topic, Strategy.LAST, count=1, partition=partition.number
            )
            partition.polled.update(zip(polled.offsets, polled.payloads, strict=True))


def load_and_kill(server, senders: list[Sender], partitions: list[Partition], dice) -> None:
    acknowledged = threading.Semaphore(0)
    acknowledgements, pause = dice.randint(1, 100), dice.random() / 500

    def kill() -> None:
        reached = all(
            acknowledged.acquire(timeout=DEADLINE_SECONDS) for _ in range(acknowledgements)
        )
        time.sleep(pause)
        server.kill()
        assert reached, "the server stopped acknowledging"

    together(
        *(
            partial(s.run, server.login(), random.Random(dice.random()), acknowledged)
            for s in senders
        ),
        partial(watch, server.login(), partitions),
        kill,
    )


@pytest.mark.parametrize("seed", SEEDS, ids="seed {}".format)
def test_no_acknowledged_message_is_lost_changed_or_reordered(new_server, seed):
    dice = random.Random(seed)
    server = new_server({"threads": 3})
    server.start()
    client = server.login()
    topics = [
        client.make_topic(
            level, 2, segment_size=MIB, durability=level, consumer_offset_durability=level
        )
        for level in ("replicated", "persisted")
    ]
    partitions = [Partition(topic, number) for topic in topics for number in (0, 1)]
    senders = [Sender(number, partitions) for number in range(SENDERS)]

    for point in range(KILLS_PER_SEED):
        print(f"HEADRACE_TEST_SEED={seed}, kill {point}")
        load_and_kill(server, senders, partitions, dice)
        server.settings["storage.sync_interval"] = dice.choice(["10ms", "50ms", "500ms"])
        server.settings["storage.max_open_files"] = dice.choice([8, 512])
        if dice.random() < 0.3:
            server.launch()
            time.sleep(dice.random() / 50)
            server.kill()
        server.start()
        client = server.login()
        for partition in partitions:
            partition.verify(client)

    for partition in partitions:
        intact = client.payloads(partition.topic, partition.number) == partition.verified
        assert intact, f"{partition}: a later recovery changed earlier messages"
        assert client.partition(partition.topic, partition.number).segments > 1
