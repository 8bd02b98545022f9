"""Kafka's own producer and consumer perf tools, in a JVM that stays warm."""

import random
import re
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness import real_kafka
from rig import BenchError

# As in Kafka's own start scripts.
KAFKA_JVM = (
    "-XX:+UseG1GC",
    "-XX:MaxGCPauseMillis=20",
    "-XX:InitiatingHeapOccupancyPercent=35",
    "-XX:+ExplicitGCInvokesConcurrent",
    "-XX:MaxInlineLevel=15",
    "-Xms1g",
    "-Xmx1g",
)
# Otherwise a topic's files would be deleted a minute later, in the middle of another run.
KAFKA_SETTINGS = {"log.segment.delete.delay.ms": 0}
PARTITIONS = 4
PAYLOADS = 10_000
TIMEOUT_MS = 60_000


@dataclass(frozen=True)
class Case:
    name: str
    record_bytes: int
    records: int
    producer: tuple[str, ...] = ()
    topic: Mapping[str, str] = field(default_factory=dict)
    partitions: int = PARTITIONS
    client: tuple[str, ...] = ()  # properties of the consumer too


def write_payloads(path: Path, size: int) -> None:
    """Lines of made-up words. The tool's own random letters cost it more than sending them does."""
    dice = random.Random(size)
    words = [dice.randbytes(dice.randint(1, 5)).hex() for _ in range(2000)]
    lines = (" ".join(dice.choices(words, k=size // 2))[:size] for _ in range(PAYLOADS))
    path.write_text("\n".join(lines))


class Tools:
    """Kafka's perf tools, in one JVM for all runs."""

    def __init__(self, jvm: "subprocess.Popen[str]", directory: Path):
        self._jvm, self._directory = jvm, directory

    def _run(self, main: str, *arguments: object) -> list[str]:
        assert self._jvm.stdin is not None and self._jvm.stdout is not None
        print(main, *arguments, sep="\t", file=self._jvm.stdin, flush=True)
        lines: list[str] = []
        while (line := self._jvm.stdout.readline()) != "done\n":
            if not line:
                raise BenchError(f"{main} failed:\n{''.join(lines)}")
            lines.append(line)
        return lines

    def _perf(self, tool: str, server: Any, topic: str, records: int, *more: object) -> list[str]:
        common = "--bootstrap-server", server.bootstrap, "--topic", topic, "--num-records", records
        return self._run(f"org.apache.kafka.tools.{tool}", *common, *more)

    def produce(self, server: Any, topic: str, case: Case, records: int) -> float:
        """Returns records a second."""
        payloads = self._directory / f"payloads-{case.record_bytes}"
        if not payloads.exists():
            write_payloads(payloads, case.record_bytes)
        flags = ["--throughput", -1, "--payload-file", payloads]
        if properties := (*case.client, *case.producer):
            flags += ["--command-property", *properties]  # given twice, only the last would count
        summary = self._perf("ProducerPerformance", server, topic, records, *flags)[-1]
        found = re.match(r"(\d+) records sent, ([\d.]+) records/sec", summary)
        if not found or int(found[1]) != records:
            raise BenchError(f"{records} records were to be sent: {summary}")
        return float(found[2])

    def consume(self, server: Any, topic: str, case: Case, records: int) -> float:
        """Returns records a second, from the moment that the group was joined."""
        flags = ["--group", topic, "--timeout", TIMEOUT_MS]
        flags += [f"--command-property={each}" for each in case.client]
        lines = self._perf("ConsumerPerformance", server, topic, records, *flags)
        summary = dict(zip(*(line.strip().split(", ") for line in lines[-2:]), strict=False))
        if summary.get("data.consumed.in.nMsg") != str(records):
            raise BenchError(f"{records} records were to be read:\n{''.join(lines)}")
        return float(summary["fetch.nMsg.sec"])

    def tail(self, server: Any, topic: str, size: int, rate: int, records: int) -> list[float]:
        """Each record's microseconds from when it was due until it was read, in rising order."""
        line = self._run("Tail", server.bootstrap, topic, size, rate, records)[-1]
        return sorted(map(float, line.split()))


@contextmanager
def running_tools(directory: Path) -> Iterator[Tools]:
    # A decimal comma would break the tools' reports.
    flags = *KAFKA_JVM, "-Duser.language=en", "-Duser.country=US"
    classes = real_kafka.compile_java(Path(__file__).parent, directory / "classes")
    command = real_kafka.java("Repeat", jvm=flags, classes=[classes])
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as jvm:
        try:
            yield Tools(jvm, directory)
        finally:
            jvm.kill()
