"""Kafka sync between a real cluster and a server, and the comparison of the two."""

import itertools
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from harness.command import Headrace
from harness.connect import Connect
from harness.kafka_batch import Record
from harness.kafka_client import EARLIEST, LATEST, Code, KafkaClient, only
from harness.kafka_cluster import CONTROLLER, TOPIC_RESOURCE, KafkaCluster
from harness.kafka_groups import Member
from harness.server import Server
from harness.waiting import wait_until


class Copy:
    """The cluster is shared, so the syncs take only the topics that were given a `name` here."""

    def __init__(
        self,
        cluster: KafkaCluster,
        server: Server,
        new_connect: Callable[..., Connect],
        directory: Path,
        prefix: str,
    ):
        self.cluster, self.server = cluster, server
        self._new_connect, self._prefix = new_connect, prefix
        self._headrace = Headrace(server.url, directory)
        self._numbers = itertools.count()

    def name(self, name: str = "events") -> str:
        return f"{self._prefix}-{name}"

    def new_sync(self, broker: str, *flags: object) -> Connect:
        common = "--include", self.name("*"), "--refresh-interval", "200ms"
        common += "--follow-interval", "200ms"
        return self._new_connect(arguments=["kafka-sync", "--broker", broker, *common, *flags])

    def start_sync(self, node: int = CONTROLLER, *flags: object) -> Connect:
        return self.new_sync(self.cluster.brokers[node].bootstrap, *flags).start()

    def promote(self, *words: str, code: int = 0) -> str:
        """Returns what it says, on either stream."""
        broker = () if "--force" in words else ("--broker", self.cluster.bootstrap)
        output = self._headrace("kafka-sync promote", *words, *broker, code=code)
        return output.text + output.errors

    def connect(self) -> closing[KafkaClient]:
        return closing(KafkaClient(self.server.kafka_port))

    def _offsets(self, topic: str, which: int) -> list[int]:
        with self.connect() as kafka:
            count = len(kafka.describe_topic(topic).partitions)
            return [kafka.list_offset(topic, which, index).offset for index in range(count)]

    def starts(self, topic: str) -> list[int]:
        return self._offsets(topic, EARLIEST)

    def ends(self, topic: str) -> list[int]:
        """Empty until the topic is here."""
        return self._offsets(topic, LATEST)

    def records(self, topic: str, partition: int = 0) -> dict[int, Record]:
        with self.connect() as kafka:
            return kafka.records(topic, self.starts(topic)[partition], partition)

    def configs(self, topic: str) -> dict[str, str]:
        resource = {"resource_type": TOPIC_RESOURCE, "resource_name": topic}
        with self.connect() as kafka:
            reply = kafka.call(
                "DescribeConfigs", resources=[resource | {"configuration_keys": None}]
            )
        return {config.name: config.value for config in only(reply.results).configs}

    def committed(self, group: str, topic: str, partition: int = 0) -> int:
        """-1 for none."""
        with self.connect() as kafka:
            found = Member(kafka, group).committed(topic, partition)
        assert found.error_code == Code.NONE
        return found.committed_offset

    def wait_for_committed(self, group: str, topic: str, offset: int, partition: int = 0) -> None:
        wait_until(
            lambda: self.committed(group, topic, partition) == offset, f"{group} at {offset}"
        )

    def wait_for_groups(self, topic: str) -> None:
        """Until all that is now committed on Kafka has been seen, by the sync that has partition 0
        of this topic. It needs three records."""
        witness = self.name(f"witness-{next(self._numbers)}")
        # A whole round lies between the first of these and the last.
        for offset in 1, 2, 3:
            self.cluster.commit(witness, topic, offset)
            self.wait_for_committed(witness, topic, offset)

    def wait_for_ends(self, topic: str, least: Sequence[int]) -> None:
        def has_reached() -> bool:
            ends = self.ends(topic)
            return len(ends) >= len(least) and all(map(int.__ge__, ends, least))

        try:
            wait_until(has_reached, f"the copy of {topic} to reach {least}")
        except TimeoutError as timeout:
            timeout.add_note(f"it is at {self.ends(topic)}; leaders: {self.cluster.leaders(topic)}")
            raise

    def wait_until_level(self, topic: str) -> None:
        ends = self.cluster.ends(topic, committed=True)
        self.wait_for_ends(topic, ends)
        assert self.ends(topic) == ends

    def verify(self, topic: str) -> list[dict[int, Record]]:
        """Waits for the copy of a quiet topic, which must equal it. Returns each partition."""
        self.wait_until_level(topic)
        copied = [self.records(topic, index) for index in range(len(self.ends(topic)))]
        for partition, records in enumerate(copied):
            assert records == self.cluster.committed_records(topic, partition), (topic, partition)
        return copied
