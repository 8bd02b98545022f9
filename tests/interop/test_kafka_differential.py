"""The same requests to Apache Kafka and to Headrace. The manual must list each difference."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, closing
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

import pytest

from harness import CHECKOUT
from harness.kafka_batch import decode_batches
from harness.kafka_client import WITH_KAFKA, KafkaClient
from harness.kafka_scripts import SCRIPTS, Scene
from harness.real_kafka import RealKafka

pytestmark = [
    pytest.mark.peer,
    pytest.mark.settings(WITH_KAFKA | {"kafka.default_partitions": 2}),
]

MANUAL = CHECKOUT / "docs" / "kafka-differences.md"
ABSENT = "absent"

# Texts for people, which each server words in its own way.
PROSE = {"error_message", "documentation", "record_errors"}
# Lists that have no order, and what tells their items apart.
IDENTITIES = ("name", "resource_name", "partition_index", "member_id")


@pytest.fixture(scope="module")
def real_kafka(tmp_path_factory) -> Iterator[RealKafka]:
    settings = {"num.partitions": 2, "log.retention.ms": -1}
    with RealKafka(tmp_path_factory.mktemp("kafka"), settings) as broker:
        yield broker


class Transcript:
    """A script's outcomes as flat fields, without what is bound to differ between two servers."""

    def __init__(self, script, port: int):
        self.fields: dict[str, Any] = {}
        self._port = port
        self._aliases: dict[str, str] = {}
        with ExitStack() as stack:
            self._scene = Scene(
                script.__name__, lambda: stack.enter_context(closing(KafkaClient(port)))
            )
            for step, outcome in script(self._scene):
                for number, member in enumerate(self._scene.members):
                    self._aliases |= {member.id: f"member-{number}"} if member.id else {}
                self._note(f"{script.__name__}/{step}", outcome)

    def _alias(self, name: str, value: Any) -> Any:
        if name in ("member_id", "leader"):
            return self._aliases.get(value, value)
        if name == "cluster_id" and value:
            return len(value)
        if name.endswith("leader_epoch") and value >= 0:
            return value - self._scene.epoch
        if name == "records" and value is not None:
            return [(batch.base_offset, batch.data[16:]) for batch in decode_batches(value)]
        return "its own" if name == "port" and value == self._port else value

    def _note(self, path: str, value: Any) -> None:
        if isinstance(value, dict):
            for name, field in value.items():
                if name not in PROSE:
                    self._note(f"{path}/{name}", self._alias(name, field))
        elif isinstance(value, list | tuple) and value:
            for index, item in enumerate(value):
                known = [n for n in IDENTITIES if isinstance(item, dict) and n in item]
                label = self._alias(known[0], item[known[0]]) if known else index
                self._note(f"{path}/{label}", item)
        else:
            assert path not in self.fields, "two steps or items have one name"
            self.fields[path] = value


class Listed(NamedTuple):
    """A row of the manual's tables."""

    kafka: str
    headrace: str
    pattern: str

    def covers(self, path: str, theirs: Any, ours: Any) -> bool:
        """Where a step gives just an error code, the row must give the same."""
        is_code = path.count("/") == 1 and type(theirs) is type(ours) is int and theirs < 200
        cells = [(theirs, self.kafka), (ours, self.headrace)] if is_code else []
        return (fnmatchcase(path, self.pattern) or fnmatchcase(path, f"{self.pattern}/*")) and all(
            code == 0 or str(code) in re.findall(r"-?\d+", cell) for code, cell in cells
        )


def listed_differences() -> list[Listed]:
    rows = re.findall(r"^\|[^|]+\|([^|]+)\|([^|]+)\|( `[^|]+)\|$", MANUAL.read_text(), re.MULTILINE)
    return [
        Listed(kafka, headrace, pattern)
        for kafka, headrace, steps in rows
        for pattern in re.findall("`(.+?)`", steps)
    ]


@pytest.mark.parametrize("script", SCRIPTS)
def test_headrace_differs_only_as_the_manual_says(real_kafka, server, script):
    theirs = Transcript(script, real_kafka.kafka_port).fields
    ours = Transcript(script, server.kafka_port).fields
    outcomes = [(path, theirs.get(path, ABSENT), ours.get(path, ABSENT)) for path in theirs | ours]
    differences = [outcome for outcome in outcomes if outcome[1] != outcome[2]]
    listed = [row for row in listed_differences() if row.pattern.startswith(f"{script.__name__}/")]

    faults = [
        "{}: Kafka gives {!r:.80}, Headrace {!r:.80}".format(*difference)
        for difference in differences
        if not any(row.covers(*difference) for row in listed)
    ]
    faults += [
        f"{row.pattern} is listed, but does not differ in that way"
        for row in listed
        if not any(row.covers(*difference) for difference in differences)
    ]
    if faults:
        pytest.fail("\n".join(faults), pytrace=False)


def test_each_listed_difference_belongs_to_a_script():
    names = {script.__name__ for script in SCRIPTS}
    assert {row.pattern.split("/")[0] for row in listed_differences()} <= names
