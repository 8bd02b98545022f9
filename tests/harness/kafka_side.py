"""One side of a Kafka sync without a JVM: a Headrace server, as its Kafka port shows it."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from harness.freezing import frozen
from harness.kafka_batch import Record, encode_batch
from harness.kafka_client import Code, KafkaClient, Reply, only
from harness.kafka_groups import Member
from harness.server import Server
from harness.waiting import wait_until

QUICK = ["--refresh-interval", "50ms", "--follow-interval", "50ms"]


def numbered(count: int, prefix: str = "") -> list[bytes]:
    return [f"{prefix}{number}".encode() for number in range(count)]


@contextmanager
def paused(pid: int) -> Iterator[None]:
    """Frozen for longer than the half second that a sync takes for an interruption."""
    with frozen(pid):
        time.sleep(0.6)
        yield


class KafkaSide:
    """Connects for each call, so the server may be restarted between them."""

    def __init__(self, server: Server):
        self.server = server

    @property
    def address(self) -> str:
        return self.server.bootstrap

    def connect(self) -> closing[KafkaClient]:
        return closing(KafkaClient(self.server.kafka_port, self.server.tls))

    def _change(self, name: str, results: str, version: int | None = None, **fields) -> None:
        with self.connect() as kafka:
            result = only(kafka.call(name, version, **fields)[results])
        assert result.error_code == Code.NONE, result

    def create(self, topic: str, partitions: int = 1, configs: dict | None = None) -> str:
        wanted = {
            "name": topic,
            "num_partitions": partitions,
            "replication_factor": 1,
            "configs": [{"name": k, "value": str(v)} for k, v in (configs or {}).items()],
        }
        self._change("CreateTopics", "topics", topics=[wanted], timeout_ms=30_000)
        return topic

    def delete(self, topic: str) -> None:
        self._change("DeleteTopics", "responses", 5, topic_names=[topic], timeout_ms=30_000)

    def grow(self, topic: str, count: int) -> None:
        topics = [{"name": topic, "count": count, "assignments": None}]
        self._change("CreatePartitions", "results", topics=topics, timeout_ms=30_000)

    def set_config(self, topic: str, name: str, value: object) -> None:
        configs = [{"name": name, "config_operation": 0, "value": str(value)}]
        resources = [{"resource_type": 2, "resource_name": topic, "configs": configs}]
        self._change("IncrementalAlterConfigs", "responses", resources=resources)

    def configs(self, topic: str) -> dict[str, str]:
        resources = [{"resource_type": 2, "resource_name": topic, "configuration_keys": None}]
        with self.connect() as kafka:
            result = only(kafka.call("DescribeConfigs", resources=resources).results)
        return {config.name: config.value for config in result.configs}

    def topics(self) -> dict[str, int]:
        """With their numbers of partitions."""
        with self.connect() as kafka:
            topics = kafka.call("Metadata", topics=None).topics
        return {topic.name: len(topic.partitions) for topic in topics}

    def produce(
        self, topic: str, records: list[Record | bytes], partition: int = 0, codec: str = "none"
    ) -> Reply:
        with self.connect() as kafka:
            return kafka.produce(topic, encode_batch(records, codec), partition)

    def append(self, *arguments, **options) -> int:
        """A `produce` that must succeed. Returns the first offset."""
        produced = self.produce(*arguments, **options)
        assert produced.error_code == Code.NONE, produced
        return produced.base_offset

    def trim(self, topic: str, offset: int, partition: int = 0) -> None:
        with self.connect() as kafka:
            assert kafka.delete_records(topic, offset, partition).error_code == Code.NONE

    def extent(self, topic: str, partition: int = 0) -> tuple[int, int]:
        """The oldest offset and the end, which are -1 if the partition is missing."""
        with self.connect() as kafka:
            return tuple(kafka.list_offset(topic, when, partition).offset for when in (-2, -1))

    def wait_for_end(self, topic: str, end: int, partition: int = 0) -> None:
        wait_until(
            lambda: self.extent(topic, partition)[1] == end, f"{topic}/{partition} to end at {end}"
        )

    def records(self, topic: str, partition: int = 0) -> dict[int, Record]:
        with self.connect() as kafka:
            return kafka.records(topic, self.extent(topic, partition)[0], partition)

    def values(self, topic: str, partition: int = 0) -> list[bytes | None]:
        return [record.value for record in self.records(topic, partition).values()]

    def commit(self, group: str, topic: str, offset: int, partition: int = 0, **fields) -> None:
        with self.connect() as kafka:
            assert Member(kafka, group).commit(topic, offset, partition, **fields) == Code.NONE

    def committed(self, group: str, topic: str, partition: int = 0) -> int:
        with self.connect() as kafka:
            return Member(kafka, group).committed(topic, partition).committed_offset

    def wait_for_commit(self, group: str, topic: str, offset: int, partition: int = 0) -> None:
        wait_until(
            lambda: self.committed(group, topic, partition) == offset, f"{group} to be at {offset}"
        )

    def wait_to_equal(self, source: "KafkaSide", topic: str) -> None:
        for partition in range(source.topics()[topic]):
            self.wait_for_end(topic, source.extent(topic, partition)[1], partition)
            assert self.records(topic, partition) == source.records(topic, partition)
