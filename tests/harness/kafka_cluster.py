"""A cluster of real Kafka brokers on loopback, and what an operator does to it."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path

from harness import MIB
from harness.connection import LOOPBACK
from harness.kafka_batch import CONTROL, Record, decode_batches
from harness.kafka_client import EARLIEST, LATEST, Code, KafkaClient, Reply, only
from harness.kafka_groups import Member
from harness.real_kafka import BRIEF_JVM, JVM_DEADLINE_SECONDS, RealKafka, free_ports, install
from harness.threads import together
from harness.waiting import wait_until

CONTROLLER = 1
TOPIC_RESOURCE = 2

_SMALL_JVM = (*BRIEF_JVM, "-Xmx256m")
_TIMEOUT_MS = 120_000
_READ_COMMITTED = 1
_ABORT_MARKER = b"\0\0\0\0"


class KafkaCluster:
    """Brokers 1 to `size`. The first is also the only controller, so it must stay up.

    As a context manager it starts and ends itself. A change returns once every broker knows of it.
    """

    def __init__(
        self, directory: Path, size: int = 3, settings: Mapping[str, object] | None = None
    ):
        controller_port, *ports = free_ports(size + 1)
        common = {
            "offsets.topic.num.partitions": size,
            "offsets.topic.replication.factor": size,
            "transaction.state.log.num.partitions": 1,
            "transaction.state.log.replication.factor": size,
            "auto.create.topics.enable": "false",
            "auto.leader.rebalance.enable": "false",
            "log.cleaner.dedupe.buffer.size": 4 * MIB,
            # Each of these is a pause that a test would otherwise sit through.
            "log.cleaner.backoff.ms": 500,
            "log.initial.task.delay.ms": 0,
            "log.retention.check.interval.ms": 500,
            "replica.fetch.backoff.ms": 100,
            "replica.fetch.wait.max.ms": 200,
            "broker.heartbeat.interval.ms": 500,
        }
        self.brokers: dict[int, RealKafka] = {}
        for node, port in enumerate(ports, 1):
            own = {"node.id": node}
            if node != CONTROLLER:
                own |= {"process.roles": "broker", "listeners": f"PLAINTEXT://{LOOPBACK}:{port}"}
            home = directory / f"broker-{node}"
            home.mkdir()
            self.brokers[node] = RealKafka(
                home,
                common | own | dict(settings or {}),
                jvm=_SMALL_JVM,
                ports=(port, controller_port),
            )
        self.bootstrap = self.brokers[CONTROLLER].bootstrap

    def __enter__(self) -> "KafkaCluster":
        install()
        try:
            together(*(broker.start for broker in self.brokers.values()))
            wait_until(self._all_have_joined, "the brokers to know of each other")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for broker in self.brokers.values():
            broker.kill()

    def _all_have_joined(self) -> bool:
        views = [self.call("Metadata", node=node, topics=[]) for node in self.brokers]
        return all(len(view.brokers) == len(self.brokers) for view in views)

    def connect(self, node: int = CONTROLLER) -> closing[KafkaClient]:
        return closing(KafkaClient(self.brokers[node].kafka_port))

    def call(
        self, name: str, version: int | None = None, /, node: int = CONTROLLER, **fields
    ) -> Reply:
        with self.connect(node) as kafka:
            return kafka.call(name, version, **fields)

    def partitions(self, topic: str, node: int = CONTROLLER) -> list[Reply]:
        """In order, as this broker knows them."""
        with self.connect(node) as kafka:
            return sorted(kafka.describe_topic(topic).partitions, key=lambda p: p.partition_index)

    def leaders(self, topic: str, node: int = CONTROLLER) -> list[int]:
        return [partition.leader_id for partition in self.partitions(topic, node)]

    def at_leader(self, topic: str, partition: int) -> closing[KafkaClient]:
        return self.connect(self.leaders(topic)[partition])

    def _await_partitions(self, topic: str, count: int) -> None:
        def is_known() -> bool:
            running = [node for node, broker in self.brokers.items() if broker.is_running]
            views = [self.leaders(topic, node) for node in running]
            return all(len(view) == count and min(view, default=1) > 0 for view in views)

        wait_until(is_known, f"{count} partitions of {topic}")
        if count:
            self.ends(topic)

    def _rotation(self, first: int, replicas: int) -> list[int]:
        return [(first + step) % len(self.brokers) + 1 for step in range(replicas)]

    def create_topic(
        self,
        topic: str,
        partitions: int = 1,
        replicas: int = 1,
        configs: Mapping[str, object] | None = None,
    ) -> str:
        """Broker 1 leads partition 0, broker 2 the next, and so on round."""
        wanted = {
            "name": topic,
            "num_partitions": -1,
            "replication_factor": -1,
            "assignments": [
                {"partition_index": index, "broker_ids": self._rotation(index, replicas)}
                for index in range(partitions)
            ],
            "configs": [{"name": k, "value": str(v)} for k, v in (configs or {}).items()],
        }
        _check(only(self.call("CreateTopics", topics=[wanted], timeout_ms=_TIMEOUT_MS).topics))
        self._await_partitions(topic, partitions)
        return topic

    def delete_topic(self, topic: str) -> None:
        reply = self.call("DeleteTopics", topic_names=[topic], timeout_ms=_TIMEOUT_MS)
        _check(only(reply.responses))
        self._await_partitions(topic, 0)

    def add_partition(self, topic: str) -> None:
        before = self.partitions(topic)
        replicas = self._rotation(len(before), len(before[0].replica_nodes))
        wanted = {
            "name": topic,
            "count": len(before) + 1,
            "assignments": [{"broker_ids": replicas}],
        }
        _check(only(self.call("CreatePartitions", topics=[wanted], timeout_ms=_TIMEOUT_MS).results))
        self._await_partitions(topic, len(before) + 1)

    def set_config(self, topic: str, name: str, value: object) -> None:
        """Unlike other changes, this may reach the brokers later."""
        resource = {"resource_type": TOPIC_RESOURCE, "resource_name": topic}
        configs = [{"name": name, "config_operation": 0, "value": str(value)}]
        reply = self.call("IncrementalAlterConfigs", resources=[resource | {"configs": configs}])
        _check(only(reply.responses))

    def reassign(self, topic: str, partition: int, replicas: Sequence[int]) -> None:
        """The leader changes only if it is not among these."""
        wanted = {"partition_index": partition, "replicas": list(replicas)}
        topics = [{"name": topic, "partitions": [wanted]}]
        reply = self.call("AlterPartitionReassignments", 0, topics=topics, timeout_ms=_TIMEOUT_MS)
        _check(only(only(_check(reply).responses).partitions))

        def is_done() -> bool:
            now = self.partitions(topic)[partition]
            return now.replica_nodes == list(replicas) and set(now.isr_nodes) == set(replicas)

        wait_until(is_done, f"the replicas of {topic} to move", JVM_DEADLINE_SECONDS)

    def move_leader_by_reassignment(self, topic: str, partition: int) -> None:
        """Replaces the leader's replica with one on a broker that had none."""
        before = self.partitions(topic)[partition]
        spare = min(self.brokers.keys() - set(before.replica_nodes))
        staying = [node for node in before.replica_nodes if node != before.leader_id]
        self.reassign(topic, partition, [spare, *staying])

    def move_leader_by_election(self, topic: str, partition: int) -> None:
        """Makes a follower the preferred leader, and elects it."""
        before = self.partitions(topic)[partition]
        replicas = sorted(before.replica_nodes, key=lambda node: node == before.leader_id)
        self.reassign(topic, partition, replicas)
        wanted = [{"topic": topic, "partitions": [partition]}]

        def is_elected() -> bool:
            self.call("ElectLeaders", 2, topic_partitions=wanted, timeout_ms=_TIMEOUT_MS)
            return self.leaders(topic)[partition] == replicas[0]

        wait_until(is_elected, f"an election in {topic}")

    def elect_preferred_leaders(self) -> None:
        def are_elected() -> bool:
            self.call("ElectLeaders", 2, topic_partitions=None, timeout_ms=_TIMEOUT_MS)
            return all(p.leader_id == p.replica_nodes[0] for p in self._all_partitions())

        wait_until(are_elected, "the preferred leaders")

    def _all_partitions(self) -> list[Reply]:
        topics = self.call("Metadata", topics=None).topics
        return [partition for topic in topics for partition in topic.partitions]

    def wait_until_replicated(self) -> None:
        def is_replicated() -> bool:
            return all(len(p.isr_nodes) == len(p.replica_nodes) for p in self._all_partitions())

        wait_until(is_replicated, "every replica to catch up", JVM_DEADLINE_SECONDS)

    def append(self, topic: str, batch: bytes, partition: int = 0) -> int:
        with self.at_leader(topic, partition) as kafka:
            return kafka.append(topic, batch, partition)

    def _end(self, topic: str, partition: int, leader: int, committed: bool) -> int:
        if leader not in self.brokers or not self.brokers[leader].is_running:
            return -1
        partitions = [{"partition_index": partition, "timestamp": LATEST}]
        topics = [{"name": topic, "partitions": partitions}]
        reply = self.call("ListOffsets", node=leader, isolation_level=int(committed), topics=topics)
        return only(only(reply.topics).partitions).offset

    def ends(self, topic: str, *, committed: bool = False) -> list[int]:
        """Waits for every partition to have a leader. `committed` stops at an open transaction."""

        def ask() -> list[int] | None:
            ends = [self._end(topic, *each, committed) for each in enumerate(self.leaders(topic))]
            return None if -1 in ends else ends

        return wait_until(ask, f"the leaders of {topic}")

    def wait_for_markers(self, topic: str) -> list[int]:
        """Kafka writes them after it has answered the producer. Returns the ends."""
        wait_until(lambda: self.ends(topic, committed=True) == self.ends(topic), "the markers")
        return self.ends(topic)

    def commit(self, group: str, topic: str, offset: int, partition: int = 0, **fields) -> None:
        """As a tool does, for a group without members."""

        def is_taken_by(node: int) -> bool:
            with self.connect(node) as kafka:
                kafka.call("FindCoordinator", 1, key=group)
                return Member(kafka, group).commit(topic, offset, partition, **fields) == Code.NONE

        wait_until(lambda: any(map(is_taken_by, self.brokers)), f"the coordinator of {group}")

    def committed_records(self, topic: str, partition: int = 0) -> dict[int, Record]:
        """What a consumer with `read_committed` gets, by offset.

        It is decoded here because a fault of librdkafka's would be in the copy too, and so hidden.
        """
        records = {}
        with self.at_leader(topic, partition) as kafka:
            offset = start = _check(kafka.list_offset(topic, EARLIEST, partition)).offset
            while True:
                fetched = kafka.fetch(topic, offset, partition, isolation_level=_READ_COMMITTED)
                if offset >= _check(fetched).last_stable_offset:
                    return {at: record for at, record in records.items() if at >= start}
                aborts = [
                    (a.producer_id, a.first_offset) for a in fetched.aborted_transactions or ()
                ]
                for batch in decode_batches(fetched.records):
                    begun = [
                        a for a in aborts if a[0] == batch.producer.id and a[1] <= batch.last_offset
                    ]
                    if not batch.attributes & CONTROL:
                        records |= {} if begun else batch.records
                    elif begun and batch.records[batch.base_offset].key == _ABORT_MARKER:
                        aborts.remove(min(begun))
                    offset = batch.last_offset + 1


def _check(reply: Reply) -> Reply:
    assert reply.error_code == Code.NONE, reply
    return reply
