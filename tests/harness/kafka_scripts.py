"""Requests to put to any Kafka broker. A script yields each step's name and what came of it.

The broker must create topics on first use, with two partitions.
"""

import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from harness import MIB
from harness.batch import numbered
from harness.kafka_batch import CODECS, SOME_TIME, Record, Sequenced, encode_batch
from harness.kafka_client import (
    EARLIEST,
    LATEST,
    MAX_TIMESTAMP,
    VERSIONS,
    KafkaClient,
    Reply,
    only,
)
from harness.kafka_faults import BAD_BATCHES
from harness.kafka_groups import (
    Member,
    assemble,
    delete_group,
    describe_group,
    share_of,
    subscription,
)
from harness.waiting import wait_until

Steps = Iterator[tuple[str, Any]]
ONE = encode_batch([b"one"])
WAIT = {"timeout_ms": 30_000}


class Scene:
    """A script's own topic and group, which both have its name."""

    def __init__(self, name: str, connect: Callable[[], KafkaClient]):
        self.name, self.connect = name, connect
        self.kafka = connect()
        self.members: list[Member] = []
        self.kafka.make_topic(name)
        self.wait_for_topic(name)
        self.epoch = self.kafka.describe_topic(name).partitions[0].leader_epoch
        self.kafka.call("FindCoordinator", coordinator_keys=[name])
        tool = Member(self.kafka, name)
        wait_until(lambda: not tool.fetch_offsets(None).error_code, "the coordinator")

    def wait_for_topic(self, topic: str, partitions: int = 2) -> None:
        for index in range(partitions):
            wait_until(lambda at=index: not self.kafka.fetch(topic, 0, at).error_code, topic)

    def member(self, suffix: str = "", **options) -> Member:
        options.setdefault("protocols", {"range": subscription(self.name)})
        self.members.append(Member(self.connect(), self.name + suffix, **options))
        return self.members[-1]

    def producer(self) -> int:
        def granted() -> Reply | None:
            reply = self.kafka.call("InitProducerId", transactional_id=None)
            return None if reply.error_code else reply

        return wait_until(granted, "a producer id").producer_id

    def alone(self, action: Callable[[KafkaClient], Any]) -> Any:
        """On a connection that the broker may close."""
        try:
            return action(self.connect())
        except ConnectionError:
            return "closed"


def cluster(s: Scene) -> Steps:
    kafka, named = s.kafka, [{"name": s.name}]
    software = {"client_software_name": "tests", "client_software_version": "1"}
    for version in VERSIONS["ApiVersions"]:
        yield f"versions-v{version}", kafka.call("ApiVersions", version, **software).error_code
    for version in VERSIONS["Metadata"]:
        yield f"metadata-v{version}", kafka.call("Metadata", version, topics=named)
    yield "metadata-of-none", kafka.call("Metadata", topics=[])
    yield "metadata-twice", kafka.call("Metadata", topics=named * 2)
    yield "metadata-missing", kafka.describe_topic("missing")
    for label, name in [("empty", ""), ("dots", ".."), ("space", "a b"), ("long", "n" * 250)]:
        yield f"metadata-name-{label}", kafka.describe_topic(name, create=True)
    yield "metadata-creating", kafka.describe_topic("created", create=True).error_code
    flags = {f"include_{of}_authorized_operations": True for of in ("cluster", "topic")}
    yield "operations-metadata", kafka.call("Metadata", topics=named, **flags)
    yield (
        "operations-cluster",
        kafka.call("DescribeCluster", include_cluster_authorized_operations=True),
    )
    for version in VERSIONS["DescribeCluster"]:
        yield f"describe-v{version}", kafka.call("DescribeCluster", version)
    yield "describe-controllers", kafka.call("DescribeCluster", endpoint_type=2)
    yield "describe-unknown-endpoints", kafka.call("DescribeCluster", endpoint_type=9)
    for version in VERSIONS["FindCoordinator"]:
        keys = {"key": "a", "coordinator_keys": ["a", "b"]}
        yield f"coordinator-v{version}", kafka.call("FindCoordinator", version, **keys)
    yield "coordinator-of-transaction", kafka.call("FindCoordinator", 3, key="t", key_type=1)
    yield "unknown-call", s.alone(lambda k: (k.write_frame(b"\x7f" * 10), k.read_frame()))
    yield "header-cut-short", s.alone(lambda k: (k.write_frame(bytes(5)), k.read_frame()))
    yield (
        "body-cut-short",
        s.alone(lambda k: (k.write_frame(k.encode("Metadata", topics=named)[:-6]), k.receive())),
    )


def produce(s: Scene) -> Steps:
    kafka, topic = s.kafka, s.name
    for version in VERSIONS["Produce"][3:]:
        yield f"v{version}", kafka.produce(topic, ONE, version=version)
    rich = [Record(None, b"k"), Record(b"", b"", ((b"h", None), (b"h", b"")), -1), Record(b"v")]
    for codec in CODECS:
        yield codec, kafka.produce(topic, encode_batch(rich, codec))
    yield "acks-1", kafka.produce(topic, ONE, acks=1)
    kafka.send_produce(topic, ONE, acks=0)
    yield "acks-2", kafka.produce(topic, ONE, acks=2)
    yield "missing-topic", kafka.produce("missing", ONE)
    yield "missing-partition", kafka.produce(topic, ONE, 2)
    yield "negative-partition", kafka.produce(topic, ONE, -1)
    yield "zstd-too-early", kafka.produce(topic, encode_batch([b"v"], "zstd"), version=6)
    yield "old-version", s.alone(lambda k: k.produce(topic, ONE, version=2).error_code)
    yield (
        "acks-0-failing",
        s.alone(lambda k: (k.send_produce("missing", ONE, acks=0), k.read_frame())),
    )
    yield "stored", kafka.fetch(topic)
    yield "wrong-max-time", kafka.produce(topic, encode_batch([b"v"], max_time=-1), 1)
    yield "wrong-max-time-stored", kafka.batches(topic, 0, 1)[0].max_time
    yield "base-offset", kafka.produce(topic, encode_batch([b"v"], base_offset=5), 1).error_code
    tomorrow = Record(b"v", timestamp=int(time.time() + 86400) * 1000)
    yield "future-time", kafka.produce(topic, encode_batch([tomorrow]), 1).error_code
    yield "large", kafka.produce(topic, encode_batch([bytes(2 * MIB)]), 1).error_code
    yield "inflating", kafka.produce(topic, encode_batch([bytes(33 * MIB)], "zstd"), 1).error_code


def batches(s: Scene) -> Steps:
    for name, (batch, _) in BAD_BATCHES.items():
        if batch is not None:  # to that, Kafka gives no answer
            yield name, s.alone(lambda k, batch=batch: k.produce(s.name, batch).error_code)


def idempotence(s: Scene) -> Steps:
    kafka, producer = s.kafka, s.producer()

    def send(epoch: int, sequence: int, count: int = 2, by: int = producer, to: int = 0) -> Reply:
        batch = encode_batch(numbered(count), producer=Sequenced(by, epoch, sequence))
        return kafka.produce(s.name, batch, to)

    def init(version: int | None = None, **fields) -> Reply:
        reply = kafka.call("InitProducerId", version, **{"transactional_id": None} | fields)
        return reply | {"producer_id": reply.producer_id not in (-1, producer)}

    for version in VERSIONS["InitProducerId"]:
        yield f"init-v{version}", init(version)
    yield "init-again", init(producer_id=producer, producer_epoch=0)
    yield "init-without-epoch", init(producer_id=producer)
    yield "init-empty-transaction", init(transactional_id="")
    for sequence in range(0, 12, 2):
        yield f"first-{sequence}", send(0, sequence)
    for sequence in range(0, 12, 2):
        yield f"repeat-{sequence}", send(0, sequence)
    yield "repeat-longer", send(0, 10, 3)
    yield "gap", send(0, 13)
    yield "new-epoch-not-from-0", send(1, 12)
    yield "new-epoch", send(1, 0)
    yield "old-epoch", send(0, 12)
    other = s.producer()
    yield "unknown-not-from-0", send(0, 2**31 - 1, by=other)
    yield "wrapped", send(0, 1, by=other)
    yield "unknown-on-empty-partition", send(0, 7, by=other, to=1).error_code


def fetch(s: Scene) -> Steps:
    kafka, topic = s.kafka, s.name
    for count in 3, 1, 4:
        kafka.append(topic, encode_batch(numbered(count, size=100), "lz4" if count > 3 else "none"))
    for version in VERSIONS["Fetch"]:
        yield f"v{version}", kafka.fetch(topic, version=version)
    for offset in -1, 1, 3, 7, 8, 9:
        yield f"from-{offset}", kafka.fetch(topic, offset)
    yield "empty", kafka.fetch(topic, 0, 1, max_wait_ms=20)
    yield "too-little", kafka.fetch(topic, 4, min_bytes=MIB, max_wait_ms=20)
    yield "committed", kafka.fetch(topic, isolation_level=1)
    for limit in 0, 1, 600:
        yield f"partition-limit-{limit}", kafka.fetch(topic, partition_max_bytes=limit)
        yield f"limit-{limit}", kafka.fetch(topic, max_bytes=limit)
    yield "missing-topic", kafka.fetch("missing")
    yield "missing-partition", kafka.fetch(topic, 0, 2)
    yield "present-epoch", kafka.fetch(topic, current_leader_epoch=s.epoch)
    yield "later-epoch", kafka.fetch(topic, current_leader_epoch=s.epoch + 1)
    yield "no-topics", kafka.call("Fetch", topics=[])
    wanted = [{"partition": 0, "fetch_offset": 0, "partition_max_bytes": MIB}]
    topics = [{"topic": topic, "partitions": wanted}]
    yield "new-session", kafka.call("Fetch", topics=topics, session_epoch=0).session_id != 0
    yield "unknown-session", kafka.call("Fetch", topics=topics, session_id=7, session_epoch=1)
    kafka.append(topic, encode_batch([b"v"], "zstd"), 1)
    yield "zstd-too-early", kafka.fetch(topic, 0, 1, version=9).error_code


def lookups(s: Scene) -> Steps:
    kafka, topic = s.kafka, s.name

    def epoch_end(epoch: int, partition: int = 0, version: int | None = None, **fields) -> Reply:
        wanted = [{"partition": partition, "leader_epoch": epoch, **fields}]
        topics = [{"topic": topic, "partitions": wanted}]
        reply = kafka.call("OffsetForLeaderEpoch", version, replica_id=-1, topics=topics)
        return only(only(reply.topics).partitions)

    for times, codec in [((10, 30, 20), "none"), ((15, 50, 50, 40), "gzip"), ((45,), "none")]:
        records = [Record(b"v", timestamp=SOME_TIME + time) for time in times]
        kafka.append(topic, encode_batch(records, codec))
    for version in VERSIONS["ListOffsets"]:
        yield f"latest-v{version}", kafka.list_offset(topic, version=version)
    special = {"latest": LATEST, "earliest": EARLIEST, "largest": MAX_TIMESTAMP, "time-0": 0}
    special |= {f"time-{time}": SOME_TIME + time for time in (10, 11, 31, 50, 51)}
    for name, timestamp in special.items():
        yield name, kafka.list_offset(topic, timestamp)
        yield f"{name}-of-empty", kafka.list_offset(topic, timestamp, 1)
    yield "largest-too-early", kafka.list_offset(topic, MAX_TIMESTAMP, version=6)
    yield "unknown-kind", kafka.list_offset(topic, -9)
    yield "missing-topic", kafka.list_offset("missing")
    yield "later-epoch", kafka.list_offset(topic, current_leader_epoch=s.epoch + 1)
    twice = [{"name": topic, "partitions": [{"partition_index": 0, "timestamp": LATEST}] * 2}]
    asked_twice = only(kafka.call("ListOffsets", topics=twice).topics)
    yield "twice", asked_twice.partitions[0].error_code
    for version in VERSIONS["OffsetForLeaderEpoch"]:
        yield f"epoch-end-v{version}", epoch_end(s.epoch, version=version)
    yield "epoch-end-of-empty", epoch_end(s.epoch, 1)
    yield "epoch-end-of-none", epoch_end(-1)
    yield "epoch-end-of-later", epoch_end(s.epoch + 1)
    yield "epoch-end-missing", epoch_end(s.epoch, 2)
    yield "epoch-end-later-leader", epoch_end(s.epoch, current_leader_epoch=s.epoch + 1)
    for version in VERSIONS["DeleteRecords"]:
        yield f"delete-v{version}", kafka.delete_records(topic, version + 2, version=version)
    for name, offset in [("backwards", 1), ("past-the-end", 9), ("negative", -2)]:
        yield f"delete-{name}", kafka.delete_records(topic, offset)
    yield "delete-missing", kafka.delete_records("missing", 0)
    yield "trimmed-earliest", kafka.list_offset(topic, EARLIEST)
    yield "trimmed-time", kafka.list_offset(topic, 0)
    yield "trimmed-fetch-below", kafka.fetch(topic, 3)
    yield "trimmed-fetch", kafka.fetch(topic, 4)
    yield "delete-all", kafka.delete_records(topic, -1)
    yield "emptied-time", kafka.list_offset(topic, 0)
    yield "emptied-produce", kafka.produce(topic, ONE)


def joining(s: Scene) -> Steps:
    for version in VERSIONS["JoinGroup"]:
        member = s.member(f"-{version}")
        yield f"v{version}", member.join(version)
        if member.generation < 0:
            yield f"v{version}-with-id", member.join(version)
        yield f"sync-{version}", member.sync({member: share_of(0)}, min(version, 5))
        yield f"heartbeat-{version}", member.heartbeat(min(version, 4))
        yield f"describe-{version}", describe_group(s.kafka, member.group, min(version, 5))
        yield f"leave-{version}", member.leave(min(version, 5))
        yield f"leave-again-{version}", member.leave(min(version, 5))
    stranger = s.member("-missing")
    stranger.id, stranger.generation = "stranger", 1
    yield "missing-join", stranger.join()
    yield "missing-sync", stranger.sync()
    yield "missing-heartbeat", stranger.heartbeat()
    yield "missing-leave", stranger.leave()
    yield "missing-commit", stranger.commit(s.name, 0)
    yield "missing-describe", describe_group(s.kafka, "missing")
    yield "empty-name", s.member().join(group_id="")
    yield "long-name", s.member().join(group_id="g" * 256).error_code
    yield "short-session", s.member(session_ms=5999).join()
    yield "long-session", s.member(session_ms=1_800_001).join()
    yield "no-protocols", s.member(protocols={}).join()
    yield "no-protocol-type", s.member().join(protocol_type="")


def rebalancing(s: Scene) -> Steps:
    first, second, third = s.member(), s.member(), s.member()
    assemble(first, second)
    yield "other-protocol", s.member(protocols={"other": b""}).join()
    yield "other-type", s.member().join(protocol_type="connect")
    yield "unknown-member", s.member().join(member_id="stranger")
    yield "old-heartbeat", second.heartbeat(generation_id=1)
    yield "old-sync", second.sync(generation_id=1)
    yield "old-commit", second.commit(s.name, 0, generation_id_or_member_epoch=1)
    yield "sync-other-protocol", second.sync(protocol_name="other")
    yield "sync-again", second.sync()
    yield "follower-joins-again", second.join()
    yield "tool-commit", s.member().commit(s.name, 0)
    yield "delete-in-use", delete_group(s.kafka, s.name)
    yield "stable", describe_group(s.kafka, s.name)
    yield (
        "operations",
        s.kafka.call("DescribeGroups", groups=[s.name], include_authorized_operations=True),
    )
    third.begin_join()
    first.wait_for_rebalance()
    yield "preparing", describe_group(s.kafka, s.name)
    yield "preparing-commit", first.commit(s.name, 0)
    yield "preparing-sync", first.sync()
    first.send_join()
    yield "follower", second.join()
    yield "leader", first.receive_joined()
    yield "newcomer", third.receive_joined()
    yield "completing", describe_group(s.kafka, s.name)
    yield "completing-heartbeat", second.heartbeat()
    yield "completing-commit", second.commit(s.name, 0)
    yield "leader-sync", first.sync({first: share_of(0), second: share_of(1)})
    yield "left-out-sync", third.sync()
    for version in VERSIONS["ListGroups"]:
        listed = s.kafka.call("ListGroups", version).groups
        yield f"list-v{version}", [group for group in listed if group.group_id == s.name]
    for state, kind in [("stable", "Classic"), ("Empty", "classic"), ("Stable", "consumer")]:
        listed = s.kafka.call("ListGroups", states_filter=[state], types_filter=[kind]).groups
        yield f"list-{state}-{kind}", s.name in [group.group_id for group in listed]
    for member in first, second, third:
        member.leave()
    yield "emptied", describe_group(s.kafka, s.name)
    yield "delete", delete_group(s.kafka, s.name)
    yield "delete-again", delete_group(s.kafka, s.name)
    yield "delete-empty-name", delete_group(s.kafka, "")


def static(s: Scene) -> Steps:
    leader, follower = s.member(instance="a"), s.member(instance="b")
    assemble(leader, follower)
    successor = s.member(instance="b")
    yield "follower-returns", successor.join()
    yield "follower-sync", successor.sync()
    yield "fenced-heartbeat", follower.heartbeat()
    yield "fenced-sync", follower.sync()
    yield "fenced-commit", follower.commit(s.name, 0)
    yield "fenced-join", follower.join()
    yield "fenced-leave", follower.leave()
    yield "unknown-instance", successor.heartbeat(group_instance_id="c")
    for version in 5, 9:
        leader = s.member(instance="a")
        yield f"leader-returns-v{version}", leader.join(version)
        yield f"leader-sync-v{version}", leader.sync()
    yield "described", describe_group(s.kafka, s.name)
    yield "remove-unknown", s.member(instance="c").leave()
    yield "remove", s.member(instance="b").leave()
    yield "after-removal", leader.heartbeat()


def offsets(s: Scene) -> Steps:
    tool, topic = s.member(), s.name
    yield "none", tool.fetch_offsets({topic: [0]})
    yield "delete-of-missing-group", tool.delete_offset(topic)
    for version in VERSIONS["OffsetCommit"]:
        code = tool.commit(topic, version, metadata="é", leader_epoch=s.epoch, version=version)
        yield f"commit-v{version}", (code, tool.committed(topic))
    for version in VERSIONS["OffsetFetch"]:
        yield f"fetch-v{version}", tool.fetch_offsets({topic: [0, 1, 2], "missing": [0]}, version)
    for version in VERSIONS["OffsetFetch"][1:]:
        yield f"fetch-all-v{version}", tool.fetch_offsets(None, version)
    for name, metadata in [("null", None), ("longest", "m" * 4096), ("too-long", "m" * 4097)]:
        yield f"metadata-{name}", (tool.commit(topic, 1, metadata=metadata), tool.committed(topic))
    yield "negative", (tool.commit(topic, -1, metadata="m"), tool.committed(topic))
    yield "missing-topic", tool.commit("missing", 1)
    yield "missing-partition", tool.commit(topic, 1, 2)
    yield "empty-name", tool.commit(topic, 1, group_id="")
    yield "described", describe_group(s.kafka, s.name)
    s.member("-failed").commit("missing", 1)
    yield "described-after-failure", describe_group(s.kafka, f"{s.name}-failed")
    yield "delete", (tool.commit(topic, 1), tool.delete_offset(topic), tool.committed(topic))
    yield "delete-again", tool.delete_offset(topic)
    yield "delete-missing-topic", tool.delete_offset("missing")
    member = s.member()
    assemble(member)
    yield "member-commit", member.commit(topic, 5)
    yield "delete-subscribed", tool.delete_offset(topic)
    member.leave()
    for version in VERSIONS["DeleteGroups"]:
        tool.commit(topic, 1)
        code = delete_group(s.kafka, s.name, version)
        yield f"delete-group-v{version}", (code, tool.committed(topic))


def _configs(values: Mapping[str, str | None], **fields) -> list[dict]:
    return [{"name": name, "value": value, **fields} for name, value in values.items()]


def _create(s: Scene, name: str, version: int | None = None, dry: bool = False, **fields) -> Reply:
    topic = {"name": name, "num_partitions": 1, "replication_factor": 1} | fields
    created = only(s.kafka.call("CreateTopics", version, topics=[topic], validate_only=dry).topics)
    if not created.error_code and not dry:
        s.wait_for_topic(name, 1)
    if created.get("configs"):
        created["configs"] = [each for each in created.configs if each.config_source == 1]
    return created


def topics(s: Scene) -> Steps:
    kafka = s.kafka

    def grow(name: str, count: int, version: int | None = None, dry=False, **fields) -> int:
        topic = {"name": name, "count": count, **fields}
        reply = kafka.call("CreatePartitions", version, topics=[topic], validate_only=dry, **WAIT)
        return only(reply.results).error_code

    def placed(*brokers: int, first: int = 0) -> dict:
        places = [{"partition_index": n, "broker_ids": [b]} for n, b in enumerate(brokers, first)]
        return {"num_partitions": -1, "replication_factor": -1, "assignments": places}

    for version in VERSIONS["CreateTopics"]:
        settings = _configs({"retention.ms": "5000"})
        yield f"create-v{version}", _create(s, f"made-{version}", version, configs=settings)
    yield "create-defaults", _create(s, "defaults", num_partitions=-1, replication_factor=-1)
    yield "create-dry", _create(s, "dry", dry=True)
    yield "after-dry", kafka.describe_topic("dry")
    yield "create-placed", _create(s, "placed", **placed(1, 1, 1))
    for name, fields in {
        "no-partitions": {"num_partitions": 0},
        "no-replicas": {"replication_factor": 0},
        "three-replicas": {"replication_factor": 3},
        "placed-elsewhere": placed(2),
        "placed-with-a-hole": placed(1, first=1),
        "placed-and-counted": placed(1) | {"num_partitions": 1},
        "unknown-config": {"configs": _configs({"no.such": "1"})},
        "null-config": {"configs": _configs({"retention.ms": None})},
    }.items():
        yield f"create-{name}", _create(s, name, **fields)
    yield "create-existing", _create(s, s.name)
    yield "create-existing-dry", _create(s, s.name, dry=True)
    yield "create-illegal", _create(s, "a b")
    _create(s, "a.b")
    yield "create-look-alike", _create(s, "a_b").error_code
    twice = [{"name": "twice", "num_partitions": 1, "replication_factor": 1}] * 2
    yield "create-twice", {t.error_code for t in kafka.call("CreateTopics", topics=twice).topics}
    for version in VERSIONS["CreatePartitions"]:
        yield f"grow-v{version}", grow(s.name, 3 + version, version)
    yield "grow-dry", grow(s.name, 9, dry=True)
    yield "grow-same", grow(s.name, 6)
    yield "grow-fewer", grow(s.name, 1)
    yield "grow-missing", grow("missing", 2)
    yield "grow-elsewhere", grow(s.name, 7, assignments=[{"broker_ids": [2]}])
    yield "grow-miscounted", grow(s.name, 8, assignments=[{"broker_ids": [1]}])
    yield "grow-placed", grow(s.name, 7, assignments=[{"broker_ids": [1]}])
    s.wait_for_topic(s.name, 7)
    yield "grown", kafka.describe_topic(s.name)
    for version in VERSIONS["DeleteTopics"]:
        names = [f"made-{version}", "missing"]
        yield f"delete-v{version}", kafka.call("DeleteTopics", version, topic_names=names, **WAIT)
    deleted = kafka.call("DeleteTopics", topic_names=["placed"] * 2, **WAIT).responses
    yield "delete-twice", {each.error_code for each in deleted}
    yield "delete-illegal", kafka.call("DeleteTopics", topic_names=["a b"], **WAIT)


def configs(s: Scene) -> Steps:
    kafka, retention = s.kafka, "retention.ms"

    def describe(keys: list[str] | None, version: int | None = None, synonyms=False, **of) -> Reply:
        resource = {"resource_type": 2, "resource_name": s.name, "configuration_keys": keys} | of
        reply = kafka.call(
            "DescribeConfigs", version, resources=[resource], include_synonyms=synonyms
        )
        return only(reply.results)

    def alter(call: str, values: list[dict], version: int | None = None, dry=False, **of) -> int:
        resource = {"resource_type": 2, "resource_name": s.name, "configs": values} | of
        reply = kafka.call(call, version, resources=[resource], validate_only=dry)
        return only(reply.responses).error_code

    def change(name: str, value: str | None, operation: int = 0, **options) -> int:
        values = _configs({name: value}, config_operation=operation)
        return alter("IncrementalAlterConfigs", values, **options)

    def settled(name: str, value: str) -> Reply:
        """Kafka applies a change after it has answered."""
        wait_until(lambda: only(describe([name]).configs).value == value, f"{name}={value}")
        return describe([name])

    everything = describe(None).configs
    yield "defaults", {each.name: each.value for each in everything}
    yield "types", {each.name: each.config_type for each in everything}
    for version in VERSIONS["IncrementalAlterConfigs"]:
        code = change(retention, f"100{version}", version=version)
        yield f"set-v{version}", (code, settled(retention, f"100{version}"))
    for version in VERSIONS["DescribeConfigs"]:
        yield f"describe-v{version}", describe([retention, "cleanup.policy", "no.such"], version)
    yield "describe-synonyms", describe(["cleanup.policy"], synonyms=True)
    yield "describe-missing", describe(None, resource_name="missing")
    yield "describe-illegal", describe(None, resource_name="a b")
    yield "describe-broker", describe(["num.partitions"], resource_type=4, resource_name="1")
    yield "describe-other-broker", describe(None, resource_type=4, resource_name="2")
    yield "dry", change(retention, "7", dry=True)
    yield "unknown", change("no.such", "1")
    yield "not-a-number", change(retention, "soon")
    yield "too-low", change(retention, "-2")
    yield "null", change(retention, None)
    yield "append-to-a-number", change(retention, "1", 2)
    yield "unknown-policy", change("cleanup.policy", "tidy")
    yield "missing", change(retention, "1", resource_name="missing")
    yield "twice", alter("IncrementalAlterConfigs", _configs({retention: "1"}) * 2)
    yield "append", change("cleanup.policy", "compact", 2)
    yield "subtract", (change("cleanup.policy", "delete", 3), settled("cleanup.policy", "compact"))
    yield (
        "compacted-keyless",
        wait_until(lambda: kafka.produce(s.name, ONE).error_code, "a refusal"),
    )
    yield "compacted-delete-records", kafka.delete_records(s.name, 0)
    yield "unset", (change("cleanup.policy", None, 1), settled("cleanup.policy", "delete"))
    for version in VERSIONS["AlterConfigs"]:
        code = alter("AlterConfigs", _configs({"retention.bytes": f"200000{version}"}), version)
        yield f"replace-v{version}", (code, settled("retention.bytes", f"200000{version}"))
    yield "replaced", only(describe([retention]).configs).value
    yield "fixed-append-time", change("message.timestamp.type", "LogAppendTime")
    yield "fixed-compression", change("compression.type", "zstd")
    yield "fixed-replicas", change("min.insync.replicas", "2")
    yield "fixed-flush", change("flush.messages", "1")
    yield "broker", change("log.retention.ms", "1", resource_type=4, resource_name="1", dry=True)


SCRIPTS: list[Callable[[Scene], Steps]] = [
    cluster,
    produce,
    batches,
    idempotence,
    fetch,
    lookups,
    joining,
    rebalancing,
    static,
    offsets,
    topics,
    configs,
]
