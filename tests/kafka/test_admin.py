"""Topics, partitions and configs, through librdkafka's admin client. What that will not send goes
through the plain client."""

import re
from concurrent.futures import Future

import pytest
from confluent_kafka import KafkaException
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    ConfigSource,
    NewPartitions,
    NewTopic,
)

from harness import CHECKOUT, GIB, MIB
from harness.kafka_batch import Record, encode_batch
from harness.kafka_client import EARLIEST, VERSIONS, Code, only
from harness.waiting import DEADLINE_SECONDS, wait_until
from harness.wire import TopicPath, typed

LONG_MAX = str(2**63 - 1)
TOPIC, BROKER, BROKER_LOGGER = 2, 4, 8
SET, DELETE, APPEND, SUBTRACT = AlterConfigOpType
ORDERS = TopicPath("kafka", "orders")


def result(futures: dict[object, Future]):
    (future,) = futures.values()
    return future.result(DEADLINE_SECONDS)


def refusal(call, *arguments, **options) -> tuple[int, str]:
    with pytest.raises(KafkaException) as caught:
        call(*arguments, **options)
    return caught.value.args[0].code(), caught.value.args[0].str()


class Admin:
    def __init__(self, server):
        self.client = AdminClient({"bootstrap.servers": server.bootstrap, "log_level": 0})

    def create(self, config=None, name="orders", partitions=1, *, trial=False, **options) -> None:
        topic = NewTopic(name, partitions, config=config or {}, **options)
        result(self.client.create_topics([topic], validate_only=trial))

    def delete(self, name="orders") -> None:
        result(self.client.delete_topics([name]))

    def grow(self, total, name="orders", *, trial=False, **options) -> None:
        growth = NewPartitions(name, total, **options)
        result(self.client.create_partitions([growth], validate_only=trial))

    def partition_counts(self) -> dict[str, int]:
        topics = self.client.list_topics(timeout=DEADLINE_SECONDS).topics
        return {name: len(topic.partitions) for name, topic in topics.items()}

    def describe(self, name="orders", kind=TOPIC) -> dict[str, ConfigEntry]:
        return result(self.client.describe_configs([ConfigResource(kind, name)]))

    def overrides(self, name="orders") -> dict[str, str]:
        return {
            key: entry.value
            for key, entry in self.describe(name).items()
            if entry.source == ConfigSource.DYNAMIC_TOPIC_CONFIG.value
        }

    def edit(self, key, value, operation=SET, name="orders", kind=TOPIC, *, trial=False) -> None:
        entry = ConfigEntry(key, value, incremental_operation=operation)
        resource = ConfigResource(kind, name, incremental_configs=[entry])
        result(self.client.incremental_alter_configs([resource], validate_only=trial))

    def replace(self, config, name="orders") -> None:
        with pytest.warns(DeprecationWarning):
            result(self.client.alter_configs([ConfigResource(TOPIC, name, config)]))


@pytest.fixture
def admin(server):
    admin = Admin(server)
    yield admin
    del admin.client


def new_topic(name="orders", **fields) -> dict:
    return {"name": name, "num_partitions": -1, "replication_factor": -1} | fields


def resource(name="orders", kind=TOPIC, **fields) -> dict:
    return {"resource_type": kind, "resource_name": name} | fields


@pytest.mark.settings({"kafka.default_partitions": 4})
def test_a_topic_is_created_grown_and_deleted(admin, client):
    admin.create(partitions=3)
    admin.create(name="by-default", partitions=-1)
    admin.create(name="placed", partitions=2, replica_assignment=[[1], [1]])
    assert admin.partition_counts() == {"orders": 3, "by-default": 4, "placed": 2}
    admin.grow(5)
    admin.grow(6, replica_assignment=[[1]])
    assert client.topic(ORDERS).partition_count == 6
    admin.delete()
    assert client.topic(ORDERS) is None
    assert admin.partition_counts() == {"by-default": 4, "placed": 2}


def test_an_iggy_topic_is_managed_by_its_kafka_name(admin, client):
    topic = client.make_topic(message_expiry="2h", max_topic_size="5 GiB")
    assert admin.overrides("shop.events") == {"retention.ms": "7200000"}
    assert refusal(admin.create, name="shop.events")[0] == Code.TOPIC_ALREADY_EXISTS
    admin.replace({"segment.bytes": str(2 * MIB)}, "shop.events")
    assert client.topic(topic).explicit == {
        "max_topic_size": typed(5 * GIB),
        "segment_size": typed(2 * MIB),
    }
    admin.delete("shop.events")
    assert client.topic(topic) is None


def test_a_trial_checks_and_changes_nothing(admin, client):
    admin.create(trial=True)
    assert client.streams() == []
    assert refusal(admin.create, {"retention.ms": "x"}, trial=True)[0] == Code.INVALID_CONFIG
    admin.create()
    admin.grow(2, trial=True)
    admin.edit("retention.ms", "5", trial=True)
    assert refusal(admin.grow, 1, trial=True)[0] == Code.INVALID_PARTITIONS
    assert (admin.partition_counts(), admin.overrides()) == ({"orders": 1}, {})


def test_refusals_have_kafkas_codes(admin, kafka):
    admin.create(partitions=2)
    placed = [{"partition_index": 0, "broker_ids": [1]}]
    for topic, code in [
        (new_topic(replication_factor=3), Code.TOPIC_ALREADY_EXISTS),
        (new_topic("a b"), Code.INVALID_TOPIC_EXCEPTION),
        (new_topic(""), Code.INVALID_TOPIC_EXCEPTION),
        (new_topic("t" * 250), Code.INVALID_TOPIC_EXCEPTION),
        (new_topic("t", num_partitions=0), Code.INVALID_PARTITIONS),
        (new_topic("t", num_partitions=-2), Code.INVALID_PARTITIONS),
        (new_topic("t", num_partitions=2**31 - 1), Code.INVALID_PARTITIONS),
        (new_topic("t", replication_factor=0), Code.INVALID_REPLICATION_FACTOR),
        (new_topic("t", replication_factor=2), Code.INVALID_REPLICATION_FACTOR),
        (new_topic("t", num_partitions=1, assignments=placed), Code.INVALID_REQUEST),
        (new_topic("t", assignments=placed * 2), Code.INVALID_REPLICA_ASSIGNMENT),
        (
            new_topic("t", assignments=[{"partition_index": 0, "broker_ids": [1, 2]}]),
            Code.INVALID_REPLICA_ASSIGNMENT,
        ),
        (new_topic("t", configs=[{"name": "retention.ms", "value": None}]), Code.INVALID_CONFIG),
    ]:
        created = only(kafka.call("CreateTopics", topics=[topic]).topics)
        assert (created.error_code, bool(created.error_message)) == (code, True), topic
    for call, code in [
        (lambda: admin.delete("none"), Code.UNKNOWN_TOPIC_OR_PARTITION),
        (lambda: admin.grow(3, "none"), Code.UNKNOWN_TOPIC_OR_PARTITION),
        (lambda: admin.grow(2), Code.INVALID_PARTITIONS),
        (lambda: admin.grow(3, replica_assignment=[[2]]), Code.INVALID_REPLICA_ASSIGNMENT),
        (lambda: admin.grow(4, replica_assignment=[[1]]), Code.INVALID_REPLICA_ASSIGNMENT),
        (lambda: admin.describe("none"), Code.UNKNOWN_TOPIC_OR_PARTITION),
        (lambda: admin.describe("a b"), Code.INVALID_TOPIC_EXCEPTION),
        (lambda: admin.edit("retention.ms", "1", name="none"), Code.UNKNOWN_TOPIC_OR_PARTITION),
        (lambda: admin.edit("retention.ms", "1", APPEND), Code.INVALID_CONFIG),
    ]:
        assert refusal(call)[0] == code
    assert admin.partition_counts() == {"orders": 2}


def test_each_item_of_a_request_fares_alone(kafka, admin):
    topics = [new_topic(name) for name in ("z", "twice", "a b", "twice", "a")]
    assert [(t.name, t.error_code) for t in kafka.call("CreateTopics", topics=topics).topics] == [
        ("z", Code.NONE),
        ("twice", Code.INVALID_REQUEST),
        ("a b", Code.INVALID_TOPIC_EXCEPTION),
        ("a", Code.NONE),
    ]
    good = {"name": "retention.ms", "config_operation": SET.value, "value": "5"}
    for bad, code in [
        (good, Code.INVALID_REQUEST),
        (good | {"name": "segment.bytes", "value": None}, Code.INVALID_REQUEST),
        (good | {"name": "segment.ms", "config_operation": 4}, Code.INVALID_REQUEST),
        (good | {"name": "segment.bytes"}, Code.INVALID_CONFIG),
    ]:
        resources = [resource("a", configs=[good, bad]), resource("z", configs=[good])]
        altered = kafka.call("IncrementalAlterConfigs", resources=resources).responses
        assert [item.error_code for item in altered] == [code, Code.NONE]
    assert (admin.overrides("a"), admin.overrides("z")) == ({}, {"retention.ms": "5"})
    assert len(kafka.call("DescribeConfigs", resources=[resource("a")] * 3).results) == 1
    names = ["a", *map(str, range(10_000))]
    deleted = kafka.call("DeleteTopics", topic_names=names).responses
    assert {item.error_code for item in deleted} == {Code.POLICY_VIOLATION}
    assert admin.partition_counts() == {"a": 1, "z": 1}


def test_every_version(kafka):
    config = {"name": "retention.ms", "value": "5"}
    for version in VERSIONS["CreateTopics"]:
        topic = new_topic(f"t{version}", num_partitions=2, configs=[config])
        created = only(kafka.call("CreateTopics", version, topics=[topic]).topics)
        assert (created.name, created.error_code) == (f"t{version}", Code.NONE)
    assert (created.num_partitions, created.replication_factor) == (2, 1)
    assert [(c.name, c.value) for c in created.configs if c.config_source == 1] == [
        ("retention.ms", "5")
    ]
    for version in VERSIONS["CreatePartitions"]:
        growth = {"name": "t2", "count": 3 + version, "assignments": None}
        assert (
            only(kafka.call("CreatePartitions", version, topics=[growth]).results).error_code == 0
        )
    assert len(kafka.describe_topic("t2").partitions) == 6
    for call in ("AlterConfigs", "IncrementalAlterConfigs"):
        for version in VERSIONS[call]:
            changed = resource("t2", configs=[config | {"value": str(version)}])
            assert only(kafka.call(call, version, resources=[changed]).responses).error_code == 0
    for version in VERSIONS["DescribeConfigs"]:
        query = resource("t2", configuration_keys=["retention.ms", "nothing"])
        reply = kafka.call(
            "DescribeConfigs",
            version,
            resources=[query],
            include_synonyms=True,
            include_documentation=version >= 3,
        )
        described = only(only(reply.results).configs)
        assert [(s.name, s.value, s.source) for s in described.synonyms] == [
            ("retention.ms", "1", 1),
            ("log.retention.ms", "-1", 5),
        ]
    assert (described.config_type, "kept" in described.documentation) == (5, True)
    for version in VERSIONS["DeleteTopics"]:
        reply = kafka.call("DeleteTopics", version, topic_names=[f"t{version}"])
        assert only(reply.responses).error_code == (3 if version == 1 else 0)


def test_configs_become_options_and_survive_a_restart(server, admin, client):
    cases = [
        ("cleanup.policy", " delete , compact", "compact,delete", "compact,delete"),
        ("retention.ms", "0", "0", 1),
        ("retention.ms", "60000", "60000", 60_000_000),
        ("retention.ms", "-1", "-1", 2**64 - 1),
        ("retention.ms", LONG_MAX, "-1", 2**64 - 1),
        ("retention.bytes", "0", "1", 1),
        ("retention.bytes", "-5", "-1", 2**64 - 1),
        ("segment.bytes", "1024", str(MIB), MIB),
        ("segment.bytes", str(MIB + 1), str(MIB + 512), MIB + 512),
        ("segment.bytes", str(2**31 - 1), str(GIB), GIB),
        ("max.message.bytes", "1000", "1000", 1000),
        ("delete.retention.ms", "0", "0", 0),
        ("delete.retention.ms", LONG_MAX, LONG_MAX, 2**64 - 1),
        ("min.compaction.lag.ms", "7", "7", 7000),
        ("max.compaction.lag.ms", "1", "1", 1000),
        ("min.cleanable.dirty.ratio", "0.29", "0.29", None),
        ("min.cleanable.dirty.ratio", "1e-3", "0.0", None),
        ("preallocate", "TRUE", "true", True),
    ]
    options = documented("Honoured")
    for number, (key, given, _, stored) in enumerate(cases):
        admin.create({key: given}, f"t{number}")
        ((option, value),) = client.topic(TopicPath("kafka", f"t{number}")).explicit.items()
        assert option == options[key][1]
        assert stored is None or value == typed(stored), key
    server.restart()
    admin = Admin(server)
    for number, (key, _, shown, _) in enumerate(cases):
        assert admin.overrides(f"t{number}") == {key: shown}


def test_what_is_not_honoured_is_refused_with_the_reason(admin):
    admin.create(name="there")
    for key, value, reason in [
        ("message.timestamp.type", "LogAppendTime", "the time that its producer gave it"),
        ("compression.type", "zstd", "as its producer compressed it"),
        ("min.insync.replicas", "2", "one replica"),
        ("max.message.bytes", str(32 * MIB + 1), "at most 33554432"),
        ("flush.messages", "100", "can only be 1"),
        ("flush.ms", "499", "storage.sync_interval of 500 ms"),
        ("retention.ms", "-2", "a whole number from -1"),
        ("retention.ms", "7d", "a whole number"),
        ("retention.ms", str(2**63), "a whole number"),
        ("segment.bytes", str(2**31), "to 2147483647"),
        ("segment.ms", "soon", "a whole number"),
        ("min.cleanable.dirty.ratio", "nan", "from 0 to 1"),
        ("cleanup.policy", "shred", "delete, compact or both"),
        ("cleanup.policy", "", "delete, compact or both"),
        ("retention.days", "1", "no config"),
    ]:
        for code, message in (
            refusal(admin.create, {key: value}),
            refusal(admin.edit, key, value, name="there"),
        ):
            assert code == Code.INVALID_CONFIG
            assert key in message
            assert reason in message
    lags = {"min.compaction.lag.ms": "2", "max.compaction.lag.ms": "1"}
    assert refusal(admin.create, lags)[0] == Code.INVALID_CONFIG
    assert (admin.partition_counts(), admin.overrides("there")) == ({"there": 1}, {})


def test_the_topics_of_streams_and_connect_are_created_as_they_ask(admin):
    streams = {"message.timestamp.type": "CreateTime"}
    for name, config in {
        "repartition": {
            "cleanup.policy": "delete",
            "segment.bytes": "52428800",
            "retention.ms": "-1",
        },
        "changelog": {"cleanup.policy": "compact"},
        "windowed": {"cleanup.policy": "compact,delete", "retention.ms": "172800000"},
        "versioned": {"cleanup.policy": "compact", "min.compaction.lag.ms": "86460000"},
    }.items():
        admin.create(config | streams | {"segment.ms": "600000"}, name, replication_factor=-1)
        assert admin.overrides(name) == config
    admin.create({"cleanup.policy": "compact"}, "connect-offsets", 25, replication_factor=1)
    assert admin.describe("connect-offsets")["cleanup.policy"].value == "compact"


def test_configs_are_edited_one_by_one_or_replaced(admin):
    admin.create({"retention.ms": "1000"})
    admin.edit("cleanup.policy", "compact", APPEND)
    assert admin.overrides() == {"retention.ms": "1000", "cleanup.policy": "compact,delete"}
    admin.edit("cleanup.policy", "delete", SUBTRACT)
    admin.edit("retention.ms", None, DELETE)
    assert admin.overrides() == {"cleanup.policy": "compact"}
    assert refusal(admin.edit, "cleanup.policy", "compact", SUBTRACT)[0] == Code.INVALID_CONFIG
    admin.replace({"retention.bytes": "5"})
    assert admin.overrides() == {"retention.bytes": "5"}


@pytest.mark.parametrize(
    "config",
    [{"flush.messages": "1"}, {"flush.ms": "0"}, {"flush.messages": "1", "flush.ms": "5000"}],
)
def test_flushing_each_write_is_the_durability_persisted(admin, client, config):
    admin.create(config)
    admin.replace(config)
    admin.replace({})
    assert client.topic(ORDERS).explicit == {"durability": typed("persisted")}
    assert admin.overrides() == {"flush.messages": "1", "flush.ms": "0"}
    admin.create({"flush.ms": "5000"}, "plain")
    for edit in [
        ("flush.ms", None, DELETE),
        ("flush.ms", "5000"),
        ("flush.messages", "1", SET, "plain"),
        ("preallocate", "true"),
    ]:
        code, message = refusal(admin.edit, *edit)
        assert (code, "fixed when a topic is created" in message) == (Code.INVALID_CONFIG, True)


def test_larger_segments_keep_to_the_bound_on_preallocation(admin):
    admin.create({"preallocate": "true", "segment.bytes": str(MIB)}, partitions=65)
    assert "64 GiB" in refusal(admin.edit, "segment.bytes", str(GIB))[1]


@pytest.mark.settings({"retention.interval": "20ms"})
def test_an_altered_config_takes_effect(admin, kafka, client):
    admin.create()
    batch = encode_batch([Record(value=bytes(MIB // 2))])
    admin.edit("segment.bytes", str(MIB))
    for _ in range(4):
        kafka.append("orders", batch)
    assert client.partition(ORDERS).segments > 1
    admin.edit("max.message.bytes", "1000")
    assert kafka.produce("orders", batch).error_code == Code.MESSAGE_TOO_LARGE
    admin.edit("retention.bytes", str(MIB))
    wait_until(lambda: kafka.list_offset("orders", EARLIEST).offset > 0, "old segments to go")
    admin.edit("retention.ms", "0")
    wait_until(lambda: kafka.list_offset("orders", EARLIEST).offset == 4, "all to expire")


@pytest.mark.settings({"kafka.default_partitions": 7})
def test_the_brokers_configs_are_read_only(admin, kafka):
    configs = admin.describe("1", BROKER)
    assert all(entry.is_read_only for entry in configs.values())
    assert {
        key: (configs[key].value, ConfigSource(configs[key].source))
        for key in ("num.partitions", "log.retention.ms")
    } == {
        "num.partitions": ("7", ConfigSource.STATIC_BROKER_CONFIG),
        "log.retention.ms": ("-1", ConfigSource.DEFAULT_CONFIG),
    }
    code, message = refusal(admin.edit, "log.retention.ms", "1", name="1", kind=BROKER)
    assert (code, "read-only" in message) == (Code.INVALID_REQUEST, True)
    others = [resource("", BROKER), resource("2", BROKER), resource("1", BROKER_LOGGER)]
    results = kafka.call("DescribeConfigs", resources=others).results
    assert [(item.error_code, item.configs) for item in results] == [
        (Code.NONE, []),
        (Code.INVALID_REQUEST, []),
        (Code.INVALID_REQUEST, []),
    ]


def documented(heading: str) -> dict[str, list[str]]:
    """Each config of the table under a heading, with the other cells of its row."""
    page = (CHECKOUT / "docs/kafka-configs.md").read_text()
    section = page.split(f"\n## {heading}")[1].split("\n## ")[0]
    rows = [line.split("|")[1:-1] for line in section.splitlines() if line.startswith("| `")]
    return {
        name: [cell.strip(" `") for cell in cells]
        for names, *cells in rows
        for name in re.findall("`(.*?)`", names)
    }


def test_the_page_of_configs_is_true(server, admin, client):
    honoured, refused, idle = map(documented, ("Honoured", "Refused", "Accepted"))
    admin.create()
    defaults = {key: entry.value for key, entry in admin.describe().items()}
    assert sorted(defaults) == sorted([*honoured, *refused, *idle])
    for key, (default, *_) in (honoured | refused).items():
        assert defaults[key] == default
    admin.create(defaults, "all-defaults")

    def other_value(key: str) -> str:
        others = {"false": "true", "delete": "compact", "0.5": "1", "1": "2"}
        return {"flush.ms": "0", "segment.bytes": "14", "segment.index.bytes": "4"}.get(
            key, others.get(defaults[key], "1")
        )

    for key, (_, option, _) in honoured.items():
        admin.create({key: other_value(key)}, key)
        assert list(client.topic(TopicPath("kafka", key)).explicit) == [option]
    for key in refused:
        assert refusal(admin.create, {key: other_value(key)}, key)[0] == Code.INVALID_CONFIG
    for key in idle:
        admin.edit(key, other_value(key))
        server.wait_for_log(f"'orders': {key} has no effect")
    assert client.topic(ORDERS).explicit == {}
