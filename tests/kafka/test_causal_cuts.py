"""Chains of dependent writes, over both protocols and many partitions, while cuts are taken."""

import bisect
import random
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from harness import FULL
from harness.barriers import Barrier
from harness.kafka_batch import encode_batch
from harness.kafka_client import Code, only
from harness.wire import TopicPath

TOPICS = {"shop.fast": "replicated", "shop.more": "replicated", "shop.safe": "persisted"}
PARTITIONS = 16
CHAINS = 3
CUTS = 3000 if FULL else 200

pytestmark = pytest.mark.settings({"threads": 4})

# A partition, or with a third part a Kafka group's offset in it.
Place = tuple


class Chain:
    """Each step begins after the one before was acknowledged, or was seen by a read."""

    def __init__(self, number: int, client, kafka):
        self.group, self.client, self.kafka = f"chain-{number}", client, kafka
        self.rng = random.Random(number)
        self.steps = 0
        # For each place, what it must be past to hold a step, and that step; both rise.
        self.causes: dict[Place, list[tuple[int, int]]] = defaultdict(list)
        self.effects: dict[Place, list[tuple[int, int]]] = defaultdict(list)

    def step(self) -> None:
        name, partition = self.rng.choice(list(TOPICS)), self.rng.randrange(PARTITIONS)
        place, roll = (name, partition), self.rng.random()
        if roll < 0.35:
            offset = self.client.send(TopicPath(*name.split(".")), [b"x"], partition).offset
        elif roll < 0.7:
            offset = self.kafka.append(name, encode_batch([b"x"]), partition)
        elif roll < 0.85:
            place, offset = (*place, self.group), self.steps
            self._commit(name, partition, offset + 1)
        else:  # what another chain wrote, perhaps before that was acknowledged
            offset = self.kafka.list_offset(name, partition=partition).offset - 1
        self.causes[place].append((offset, self.steps))
        if roll < 0.85:
            self.effects[place].append((offset, self.steps))
        self.steps += 1

    def _commit(self, name: str, partition: int, offset: int) -> None:
        partitions = [{"partition_index": partition, "committed_offset": offset}]
        topics = [{"name": name, "partitions": partitions}]
        how = {"group_id": self.group, "generation_id_or_member_epoch": -1}
        reply = self.kafka.call("OffsetCommit", topics=topics, **how)
        assert only(only(reply.topics).partitions).error_code == Code.NONE

    def bounds(self, point: dict[Place, int]) -> tuple[int, int]:
        """The last write inside the point, and the first step outside it."""
        inside, outside = -1, self.steps
        for place, causes in self.causes.items():
            limit = point.get(place, 0 if len(place) == 2 else None)
            if limit is None:
                continue
            if (at := bisect.bisect_left(causes, (limit,))) < len(causes):
                outside = min(outside, causes[at][1])
            if at := bisect.bisect_left(self.effects[place], (limit,)):
                inside = max(inside, self.effects[place][at - 1][1])
        return inside, outside


@pytest.fixture
def sales(client) -> Barrier:
    topics = [
        client.make_topic(name.split(".")[1], PARTITIONS, durability=durability)
        for name, durability in TOPICS.items()
    ]
    return Barrier(client).define(*topics)


@contextmanager
def running_chains(server, connect) -> Iterator[list[Chain]]:
    chains = [Chain(number, server.login(), connect()) for number in range(CHAINS)]
    is_over = threading.Event()

    def run(chain: Chain) -> None:
        while not is_over.is_set():
            chain.step()

    with ThreadPoolExecutor(CHAINS) as pool:
        runs = [pool.submit(run, chain) for chain in chains]
        try:
            yield chains
        finally:
            is_over.set()
    for finished in runs:
        finished.result()


def count_faults(server, connect, take: Callable[[], dict[Place, int]], count: int) -> int:
    """Of the points that hold an effect without its cause."""
    with running_chains(server, connect) as chains:
        points = [take() for _ in range(count)]
    bounds = [[chain.bounds(point) for chain in chains] for point in points]
    assert len(set(map(tuple, bounds))) > count / 4, "the chains hardly ran"
    return sum(any(inside > outside for inside, outside in pairs) for pairs in bounds)


def test_no_cut_holds_an_effect_without_its_cause(server, connect, sales):
    def take_cut() -> dict[Place, int]:
        (cut,) = sales.cuts(sales.trigger().epoch, with_consumers=True)
        assert not cut.is_partial
        unset = {(*place, f"chain-{n}"): 0 for place in cut.offsets for n in range(CHAINS)}
        stored = {(cut.topics[c.topic], c.partition, c.name): c.next for c in cut.consumers}
        return cut.offsets | unset | stored

    assert count_faults(server, connect, take_cut, CUTS) == 0


def test_offsets_that_are_read_one_after_another_do(server, connect, kafka, sales):
    def read_ends() -> dict[Place, int]:
        places = [(name, partition) for name in TOPICS for partition in range(PARTITIONS)]
        return {(name, n): kafka.list_offset(name, partition=n).offset for name, n in places}

    assert count_faults(server, connect, read_ends, 30) > 0
