"""Runs the programs in java/, which use Kafka's own clients and Kafka Streams."""

import random
import subprocess
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from harness import real_kafka
from harness.kafka_batch import Record, encode_batch
from harness.kafka_client import EARLIEST, LATEST, KafkaClient
from harness.real_kafka import JVM_DEADLINE_SECONDS
from harness.server import Server
from harness.waiting import wait_until

pytestmark = pytest.mark.peer

PARTITIONS = 0, 1
CHANGELOG, REPARTITION = "words-totals-changelog", "words-by-word-repartition"


@pytest.fixture(scope="session")
def classes(tmp_path_factory) -> Path:
    sources = Path(__file__).with_name("java")
    return real_kafka.compile_java(sources, tmp_path_factory.mktemp("classes"))


def test_the_producer_the_consumer_and_the_admin_client(server, classes):
    parts = ["produce", "resume", "rebalance", "seek", "topics", "groups", "transactions"]

    passed = real_kafka.run(real_kafka.java("Clients", server.bootstrap, *parts, classes=[classes]))

    assert passed.split() == parts


class WordCount:
    """Feeds WordCount.java, and knows what it should answer."""

    def __init__(self, server: Server, classes: Path):
        self._server, self._classes = server, classes
        self._dice = random.Random(1)
        self._expected: Counter[bytes] = Counter()
        self._process: subprocess.Popen | None = None

    def connect(self) -> closing[KafkaClient]:
        return closing(KafkaClient(self._server.kafka_port))

    @contextmanager
    def running(self, state: Path) -> Iterator[None]:
        address = self._server.bootstrap
        command = real_kafka.java("WordCount", address, state, classes=[self._classes])
        with subprocess.Popen(command, stdin=subprocess.PIPE) as self._process:
            try:
                yield
                self._process.stdin.close()
                assert self._process.wait(JVM_DEADLINE_SECONDS) == 0
            finally:
                self._process.kill()

    def feed(self) -> None:
        """Returns once the counts are right. Most words recur; a few appear in no later call."""
        rare = b"rare%d" % len(self._expected)
        with self.connect() as kafka:
            for partition in PARTITIONS:
                words = [b"word%d" % self._dice.randrange(100) for _ in range(1000)] + [rare]
                lines = [b" ".join(words[at : at + 10]) for at in range(0, len(words), 10)]
                kafka.append("lines", encode_batch([Record(line) for line in lines]), partition)
                self._expected.update(words)
            wait_until(lambda: self._has_caught_up(kafka), "the counts", JVM_DEADLINE_SECONDS)

    def _has_caught_up(self, kafka: KafkaClient) -> bool:
        assert self._process.poll() is None
        counts = Counter({r.key: int(r.value) for r in stored(kafka, "counts")})
        assert counts <= self._expected
        return counts == self._expected


def has_shed_records(kafka: KafkaClient) -> bool:
    """Whether Streams has deleted from one of its topics, and the server compacted the other."""
    logged = sum(kafka.list_offset(CHANGELOG, LATEST, p).offset for p in PARTITIONS)
    is_compacted = len(stored(kafka, CHANGELOG)) < logged
    return is_compacted and kafka.list_offset(REPARTITION, EARLIEST).offset > 0


def stored(kafka: KafkaClient, topic: str) -> list[Record]:
    return [record for p in PARTITIONS for record in kafka.records(topic, 0, p).values()]


@pytest.mark.settings({"retention.interval": "100ms"})
def test_streams_counts_words_across_restarts(server, classes, tmp_path):
    count = WordCount(server, classes)
    with count.connect() as kafka:
        kafka.make_topic("lines")
        kafka.make_topic("counts")

    with count.running(tmp_path / "state"), count.connect() as kafka:
        count.feed()
        wait_until(lambda: count.feed() or has_shed_records(kafka), "compaction and deletion")

    server.restart(kill=True)

    # With no local state, it has to restore its counts from the changelog.
    with count.running(tmp_path / "new-state"):
        count.feed()
        server.restart()
        count.feed()
