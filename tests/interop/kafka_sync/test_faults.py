"""A sync beside each of three real brokers, while everything around them fails and moves."""

import os
import random
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing

import pytest

from harness import FULL, GIB, KIB
from harness.kafka_batch import SOME_TIME, Record, encode_batch
from harness.kafka_cluster import CONTROLLER, KafkaCluster
from harness.kafka_copy import Copy
from harness.kafka_load import STEP_SECONDS, TransactionalWriter, Writer, now_ms, varied_record
from harness.threads import repeating
from harness.waiting import wait_until

pytestmark = pytest.mark.peer

ONE_SEED = os.environ.get("HEADRACE_TEST_SEED")
SEEDS = [int(ONE_SEED)] if ONE_SEED else range(3 if FULL else 1)
ROUNDS = 4 if FULL else 1
LOAD_SECONDS_MAX = 600

CODECS = "none", "gzip", "snappy", "lz4", "zstd"
PARTITIONS, REPLICAS = 3, 2
DAY_MS = 86_400_000
LIMITED = {"retention.ms": 3 * DAY_MS, "retention.bytes": 5 * GIB}
COMPACTED = {"cleanup.policy": "compact", "min.compaction.lag.ms": DAY_MS}
BEING_COMPACTED = {
    "cleanup.policy": "compact,delete",
    "segment.ms": 2000,
    "min.cleanable.dirty.ratio": 0.01,
}


def make_compacted_topic(cluster: KafkaCluster, topic: str, dice: random.Random) -> None:
    """Kafka compacts its old records, and will leave alone those that are written from now on."""
    cluster.create_topic(topic, PARTITIONS, 1, COMPACTED)
    for partition in range(PARTITIONS):
        # The first is a batch that goes whole, and the others keep a few records each.
        batches = [[Record(b"first", b"key-0")]]
        for number in range(len(CODECS) * 2):
            records = [varied_record(dice, keyed=True) for _ in range(20)]
            records[7] = Record(b"survivor", b"batch-%d" % number)
            batches.append([record._replace(timestamp=SOME_TIME + number) for record in records])
        batches.append([Record(b"last", b"key-0", timestamp=SOME_TIME + DAY_MS)])
        # Its time begins a new segment.
        batches.append([Record(b"new", b"new", timestamp=now_ms())])
        for number, records in enumerate(batches):
            cluster.append(topic, encode_batch(records, CODECS[number % len(CODECS)]), partition)

    def is_compacted(partition: int) -> bool:
        keys = [record.key for record in cluster.committed_records(topic, partition).values()]
        return len(keys) == len(set(keys))

    # Each replica compacts on its own, so only one that is added later is sure to be the same.
    for partition, leader in enumerate(cluster.leaders(topic)):
        wait_until(lambda partition=partition: is_compacted(partition), "Kafka to compact")
        cluster.reassign(topic, partition, [leader, leader % len(cluster.brokers) + 1])


class Storm:
    """The topics, their writers, the syncs, and the faults that befall them."""

    def __init__(self, copy: Copy, seed: int, stack: ExitStack):
        self.copy, self.cluster, self.seed, self._stack = copy, copy.cluster, seed, stack
        self.dice = random.Random(seed)
        self.faults: Counter[str] = Counter()
        self.writers: list[Writer] = []
        self.plain = [self._add_plain(codec, codec) for codec in CODECS]
        self.bulk = self.cluster.create_topic(copy.name("bulk"), PARTITIONS, REPLICAS)

        make_compacted_topic(self.cluster, copy.name("compacted"), self.dice)
        self.compacted = self._add_writer(copy.name("compacted"), keyed=True)
        topic = self.cluster.create_topic(
            copy.name("cleaned"), PARTITIONS, REPLICAS, BEING_COMPACTED
        )
        self.being_compacted = self._add_writer(topic, keyed=True)

        topic = self.cluster.create_topic(copy.name("transactions"), PARTITIONS, REPLICAS)
        self.transactions = TransactionalWriter(self.cluster.bootstrap, topic, seed)
        stack.enter_context(closing(self.transactions))
        self.syncs = [copy.start_sync(node) for node in self.cluster.brokers]

    def _add_writer(self, topic: str, settings: dict | None = None, **options) -> Writer:
        writer = Writer(self.cluster.bootstrap, topic, self.seed, settings, **options)
        self.writers.append(self._stack.enter_context(closing(writer)))
        return writer

    def _add_plain(self, name: str, codec: str) -> Writer:
        topic = self.cluster.create_topic(self.copy.name(name), PARTITIONS, REPLICAS, LIMITED)
        return self._add_writer(topic, {"compression.type": codec})

    @property
    def flowing_topics(self) -> list[str]:
        return [writer.topic for writer in (*self.writers, self.transactions)]

    def _write(self) -> None:
        for writer in list(self.writers):
            writer.write()
        time.sleep(STEP_SECONDS)

    def _transact(self) -> None:
        self.transactions.write()
        time.sleep(STEP_SECONDS)

    def wait_for_flow(self) -> None:
        """Until every partition's copy has a record that is yet to be written."""
        marks = {topic: self.cluster.ends(topic) for topic in self.flowing_topics}
        for topic, ends in marks.items():
            self.copy.wait_for_ends(topic, [end + 1 for end in ends])

    def _interrupt_a_backlog(self, victim, partitions: list[int]) -> None:
        """Kills it twice: amid the steady flow, and as it begins to catch up."""
        victim.kill()
        before = self.cluster.ends(self.bulk)
        for partition in partitions * 4:
            records = [Record(self.dice.randbytes(30 * KIB), timestamp=now_ms()) for _ in range(30)]
            self.cluster.append(self.bulk, encode_batch(records), partition)
        victim.start()
        before[partitions[0]] += 1
        self.copy.wait_for_ends(self.bulk, before)
        victim.kill()
        victim.start()

    def kill_a_sync(self) -> None:
        leaders = self.cluster.leaders(self.bulk)
        partition = self.dice.randrange(PARTITIONS)
        self._interrupt_a_backlog(self.syncs[leaders[partition] - 1], [partition])

    def kill_all_syncs(self) -> None:
        for sync in self.syncs:
            sync.kill()
        for sync in self.syncs:
            sync.start()

    def kill_the_server(self) -> None:
        self._interrupt_a_backlog(self.copy.server, self.dice.sample(range(PARTITIONS), 2))

    def _move_leaders(self, move) -> None:
        for topic in self.flowing_topics:
            before = self.cluster.leaders(topic)
            partition = self.dice.randrange(len(before))
            move(topic, partition)
            assert self.cluster.leaders(topic)[partition] != before[partition]

    def elect_leaders(self) -> None:
        self._move_leaders(self.cluster.move_leader_by_election)

    def reassign_partitions(self) -> None:
        self._move_leaders(self.cluster.move_leader_by_reassignment)

    def add_partitions(self) -> None:
        for writer in self.dice.choice(self.plain), self.transactions:
            self.cluster.add_partition(writer.topic)
            writer.find_partitions()

    def add_a_topic(self) -> None:
        self.plain.append(self._add_plain(f"late-{len(self.plain)}", self.dice.choice(CODECS)))

    def restart_a_broker(self) -> None:
        """By turns with `kill -9` and in good order. The other syncs do its sync's work."""
        node = self.dice.choice([node for node in self.cluster.brokers if node != CONTROLLER])
        broker = self.cluster.brokers[node]
        (broker.stop if self.faults["restart_a_broker"] % 2 else broker.kill)()
        try:
            self.wait_for_flow()
        finally:
            broker.start()
        self.cluster.wait_until_replicated()
        self.cluster.elect_preferred_leaders()

    def rage(self) -> None:
        faults = [self.kill_a_sync] * 3 + [self.kill_the_server, self.elect_leaders] * 2
        faults += [self.kill_all_syncs, self.reassign_partitions, self.restart_a_broker]
        faults += [self.add_partitions, self.add_a_topic]
        with repeating(self._write, self._transact, seconds=LOAD_SECONDS_MAX):
            self.wait_for_flow()
            for _ in range(ROUNDS):
                for fault in self.dice.sample(faults, len(faults)):
                    print(f"{time.strftime('%T')} {fault.__name__}")
                    fault()
                    self.faults[fault.__name__] += 1
                    # Otherwise the next fault meets the recovery from this one.
                    if self.dice.random() < 0.6:
                        self.wait_for_flow()
            self.wait_for_flow()
        for writer in self.writers:
            writer.flush()


@pytest.fixture(params=SEEDS)
def storm(request, copy) -> Iterator[Storm]:
    with ExitStack() as stack:
        yield Storm(copy, request.param, stack)


def check_all_was_copied(copy: Copy, writer: Writer) -> None:
    """The copy equals Kafka's log, in which these faults now and then leave a batch twice."""
    for copied, written in zip(copy.verify(writer.topic), writer.written.values(), strict=True):
        assert list(dict.fromkeys(copied.values())) == list(dict.fromkeys(written))


def check_plain_topics(storm: Storm) -> None:
    for writer in storm.plain:
        check_all_was_copied(storm.copy, writer)
    for codec, writer in enumerate(storm.plain[: len(CODECS)]):
        with storm.cluster.at_leader(writer.topic, 0) as kafka:
            assert codec in {batch.attributes & 7 for batch in kafka.batches(writer.topic)}
    assert any(storm.copy.verify(storm.bulk))


def newest_offsets(records: dict[int, Record]) -> dict[bytes, int]:
    return {record.key: offset for offset, record in records.items()}


def check_compacted_topics(storm: Storm) -> None:
    copy = storm.copy
    for records in copy.verify(storm.compacted.topic):
        assert min(records) > 0 and len(records) < max(records) - min(records) - 100

    # Here each replica went on compacting, so either side may lack a record that is superseded.
    topic = storm.being_compacted.topic
    copy.wait_until_level(topic)
    for partition, written in storm.being_compacted.written.items():
        source = storm.cluster.committed_records(topic, partition)
        copied = copy.records(topic, partition)
        assert len(source) <= max(source)
        assert all(copied[offset] == source[offset] for offset in copied.keys() & source.keys())
        assert set(copied.values()) <= set(written)
        assert newest_offsets(copied) == newest_offsets(source)


def check_transactions(storm: Storm) -> None:
    copy, cluster, writer = storm.copy, storm.cluster, storm.transactions

    assert writer.commits > 0 and writer.aborts > 0
    for end in writer.commit, writer.abort:
        # The syncs find a finished transaction and an open one, and must stop between them.
        for sync in storm.syncs:
            sync.kill()
        writer.write()
        stable = cluster.wait_for_markers(writer.topic)
        writer.begin()
        for sync in storm.syncs:
            sync.start()
        check_all_was_copied(copy, writer)
        assert copy.ends(writer.topic) == stable != cluster.ends(writer.topic)
        end()
        final = cluster.wait_for_markers(writer.topic)
        check_all_was_copied(copy, writer)
        assert copy.ends(writer.topic) == final


def test_the_copy_equals_the_source(storm):
    storm.rage()

    assert len(storm.faults) == 8 and min(storm.faults.values()) == ROUNDS
    assert len(storm.transactions.written) == PARTITIONS + ROUNDS
    check_plain_topics(storm)
    check_compacted_topics(storm)
    check_transactions(storm)
    for topic, configs in [
        (storm.plain[-1].topic, LIMITED | {"cleanup.policy": "delete"}),
        (storm.bulk, {"retention.ms": 7 * DAY_MS, "retention.bytes": -1}),
        (storm.compacted.topic, {"cleanup.policy": "compact"}),
        (storm.being_compacted.topic, {"cleanup.policy": "compact,delete"}),
    ]:
        assert storm.copy.configs(topic).items() >= {k: str(v) for k, v in configs.items()}.items()
    for sync in storm.syncs:
        sync.wait_for(state="running", lag=0, gaps=0)
