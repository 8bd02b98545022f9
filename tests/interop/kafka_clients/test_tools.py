"""Kafka's own command-line tools. Each call starts a JVM, so a test makes as few as it can."""

import re
from collections.abc import Callable

import pytest

from harness import real_kafka
from harness.real_kafka import KafkaError

pytestmark = pytest.mark.peer

# What the scripts of these names run.
TOOLS = {
    "kafka-configs": "kafka.admin.ConfigCommand",
    "kafka-console-consumer": "org.apache.kafka.tools.consumer.ConsoleConsumer",
    "kafka-console-producer": "org.apache.kafka.tools.ConsoleProducer",
    "kafka-consumer-groups": "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand",
    "kafka-get-offsets": "org.apache.kafka.tools.GetOffsetShell",
    "kafka-topics": "org.apache.kafka.tools.TopicCommand",
}


@pytest.fixture
def shell(server) -> Callable[..., str]:
    def run(line: str, stdin: str = "") -> str:
        tool, *arguments = line.split()
        command = real_kafka.java(TOOLS[tool], "--bootstrap-server", server.bootstrap, *arguments)
        return real_kafka.run(command, stdin)

    return run


def rows(table: str, first_cell: str) -> list[list[str]]:
    return sorted(row for row in map(str.split, table.splitlines()) if row[:1] == [first_cell])


def test_topics(shell):
    create = "kafka-topics --create --topic orders --partitions 2 --config retention.ms=3600000"

    assert shell(create) == "Created topic orders.\n"
    with pytest.raises(KafkaError, match="TopicExistsException"):
        shell(create)
    shell("kafka-topics --alter --topic orders --partitions 3")

    described = shell("kafka-topics --describe")
    assert re.search(r"Topic: orders\s.*PartitionCount: 3\s.*retention.ms=3600000", described)
    assert re.findall(r"Partition: (\d)\s+Leader: \d", described) == ["0", "1", "2"]

    shell("kafka-topics --delete --topic orders")
    assert shell("kafka-topics --list").split() == []


def test_configs(shell, kafka):
    configs = "kafka-configs --entity-type topics --entity-name events"

    shell(f"{configs} --alter --add-config retention.ms=3600000,cleanup.policy=[compact,delete]")
    shell(f"{configs} --alter --delete-config retention.ms")
    with pytest.raises(KafkaError, match=r"InvalidConfigurationException.*no\.such\.config"):
        shell(f"{configs} --alter --add-config no.such.config=1")

    described = shell(f"{configs} --describe")
    assert re.findall(r"^ +(\S+) sensitive", described, re.M) == ["cleanup.policy=compact,delete"]
    assert "log.retention" in shell("kafka-configs --entity-type brokers --describe --all")


def test_get_offsets(shell, timeline):
    assert shell("kafka-get-offsets --topic events").split() == ["events:0:5", "events:1:0"]
    assert shell(f"kafka-get-offsets --time {timeline[1] + 1}").split() == ["events:0:2"]
    assert shell("kafka-get-offsets --time max-timestamp").split() == ["events:0:4"]


def test_the_console_tools_and_their_group(shell):
    consume = "kafka-console-consumer --topic lines --group readers --from-beginning"
    group = "kafka-consumer-groups --group readers"

    keyed = "--reader-property parse.key=true"
    shell(f"kafka-console-producer --topic lines {keyed}", "k\tone\nk\ttwo\nk\tthree\n")
    assert shell(f"{consume} --max-messages 2").split() == ["one", "two"]

    # The columns are group, topic, partition, offset, end and lag.
    described = rows(shell(f"{group} --describe"), "readers")
    assert sorted(row[3:6] for row in described) == [["0", "0", "0"], ["2", "3", "1"]]
    shell(f"{group} --reset-offsets --topic lines --shift-by -1 --execute")
    assert shell(f"{consume} --max-messages 2").split() == ["two", "three"]

    assert rows(shell("kafka-consumer-groups --list --state"), "readers") == [["readers", "Empty"]]
    assert "was successful" in shell(f"{group} --delete")
