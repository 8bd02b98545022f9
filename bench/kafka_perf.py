"""Measures Headrace beside Apache Kafka, with Kafka's own producer and consumer perf tools.

Each run writes a new topic and reads it back in a group, and both counts are checked. The two
servers take turns because a machine's speed drifts, so trust a ratio more than either figure.
"""

import argparse
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness import real_kafka
from harness.kafka_client import LATEST, WITH_KAFKA, KafkaClient, only
from harness.server import Server, ServerError
from harness.waiting import wait_until
from run import BUILD, BenchError, Figures, cpu_clock, on_cores, print_table, spread, until_stopped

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
# Headrace may begin to sync a write this much later, and that work must count as the write's.
SYNC_DELAY_SECONDS = 1
LARGE_BATCHES = "batch.size=262144"
OURS, THEIRS = "headrace", "kafka"
DIRECTIONS = "produce", "consume"


@dataclass(frozen=True)
class Case:
    name: str
    record_bytes: int
    records: int
    producer: tuple[str, ...] = ()
    topic: Mapping[str, str] = field(default_factory=dict)


CASES = (
    Case("defaults", 1024, 300_000),
    Case("small", 100, 1_000_000),
    Case("batched", 1024, 500_000, (LARGE_BATCHES,)),
    Case("lz4", 1024, 250_000, (LARGE_BATCHES, "compression.type=lz4")),
    Case("synced", 1024, 250_000, (LARGE_BATCHES,), {"flush.messages": "1"}),
)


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

    def _run(self, tool: str, server: Any, topic: str, records: int, *more: object) -> list[str]:
        assert self._jvm.stdin is not None and self._jvm.stdout is not None
        common = "--bootstrap-server", server.bootstrap, "--topic", topic, "--num-records", records
        command = f"org.apache.kafka.tools.{tool}", *common, *more
        print(*command, sep="\t", file=self._jvm.stdin, flush=True)
        lines: list[str] = []
        while (line := self._jvm.stdout.readline()) != "done\n":
            if not line:
                raise BenchError(f"{tool} failed:\n{''.join(lines)}")
            lines.append(line)
        return lines

    def produce(self, server: Any, topic: str, case: Case, records: int) -> float:
        """Returns records a second."""
        payloads = self._directory / f"payloads-{case.record_bytes}"
        if not payloads.exists():
            write_payloads(payloads, case.record_bytes)
        flags = ["--throughput", -1, "--payload-file", payloads]
        flags += ["--command-property", *case.producer] if case.producer else []
        summary = self._run("ProducerPerformance", server, topic, records, *flags)[-1]
        found = re.match(r"(\d+) records sent, ([\d.]+) records/sec", summary)
        if not found or int(found[1]) != records:
            raise BenchError(f"{records} records were to be sent: {summary}")
        return float(found[2])

    def consume(self, server: Any, topic: str, case: Case, records: int) -> float:
        """Returns records a second, from the moment that the group was joined."""
        flags = "--group", topic, "--timeout", TIMEOUT_MS
        lines = self._run("ConsumerPerformance", server, topic, records, *flags)
        summary = dict(zip(*(line.strip().split(", ") for line in lines[-2:]), strict=False))
        if summary.get("data.consumed.in.nMsg") != str(records):
            raise BenchError(f"{records} records were to be read:\n{''.join(lines)}")
        return float(summary["fetch.nMsg.sec"])


@contextmanager
def running_tools(directory: Path) -> Iterator[Tools]:
    # A decimal comma would break the tools' reports.
    flags = *KAFKA_JVM, "-Duser.language=en", "-Duser.country=US"
    command = real_kafka.java(str(Path(__file__).with_name("Repeat.java")), jvm=flags)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as jvm:
        try:
            yield Tools(jvm, directory)
        finally:
            jvm.kill()


def size_on_disk(directory: Path) -> int:
    try:
        return sum(path.stat().st_blocks * 512 for path in directory.rglob("*"))
    except FileNotFoundError:
        return sys.maxsize


@contextmanager
def new_topic(server: Any, name: str, case: Case, records: int) -> Iterator[None]:
    """At the end, checks that the topic holds this many records, and waits until it is gone."""
    configs = [{"name": key, "value": value} for key, value in case.topic.items()]
    topic = {"name": name, "num_partitions": PARTITIONS, "replication_factor": 1}
    size_before = size_on_disk(server.data_dir)
    with closing(KafkaClient(server.kafka_port)) as kafka:

        def ends() -> list[int]:
            return [kafka.list_offset(name, LATEST, each).offset for each in range(PARTITIONS)]

        topics = [topic | {"configs": configs}]
        created = only(kafka.call("CreateTopics", topics=topics, timeout_ms=TIMEOUT_MS).topics)
        if created.error_code:
            raise BenchError(f"the topic {name} was refused: {created.error_message}")
        wait_until(lambda: min(ends()) == 0, "the topic's partitions")
        yield
        if sum(ends()) != records:
            raise BenchError(f"{records} records were sent, and {sum(ends())} are stored")
        kafka.call("DeleteTopics", topic_names=[name], timeout_ms=TIMEOUT_MS)
    wait_until(lambda: size_on_disk(server.data_dir) < size_before + 20e6, "the files to go")


def run_case(tools: Tools, server: Any, topic: str, case: Case, scale: float) -> dict[str, float]:
    records = max(round(case.records * scale), 1)
    megabytes = case.record_bytes / 1e6
    clock = cpu_clock(server.pid)
    figures = {}
    with new_topic(server, topic, case, records):
        for direction in DIRECTIONS:
            began = time.clock_gettime(clock)
            rate = getattr(tools, direction)(server, topic, case, records)
            time.sleep(SYNC_DELAY_SECONDS if direction == "produce" else 0)
            cpu_seconds = time.clock_gettime(clock) - began
            figures[f"{direction}.mb_per_second"] = rate * megabytes
            figures[f"{direction}.cpu_seconds_per_gb"] = cpu_seconds / (records * megabytes / 1000)
    return figures


def print_report(cases: list[Case], rounds: int, figures: Figures) -> None:
    print(f"Median (range) of {rounds} runs, beside Kafka {real_kafka.VERSION}.\n")
    rows = [["", "", "MB/s", "Kafka's", "ratio", "server CPU-s/GB", "Kafka's", "ratio"]]
    for direction in DIRECTIONS:
        for case in cases:
            row = [direction, case.name]
            for key, form in ("mb_per_second", ".0f"), ("cpu_seconds_per_gb", ".2f"):
                ours, theirs = (
                    figures[f"{s}.{case.name}.{direction}.{key}"] for s in (OURS, THEIRS)
                )
                ratios = [a / b for a, b in zip(ours, theirs, strict=True)]
                row += [spread(ours, form), spread(theirs, form), spread(ratios, ".0%")]
            rows.append(row)
    print_table(rows)


def measure(options: argparse.Namespace) -> None:
    cores = sorted(os.sched_getaffinity(0))[:2]
    client_cores, server_cores = (
        [set(cores)] * 2 if options.share_cores else [{cores[0]}, {cores[-1]}]
    )
    cases = [case for case in CASES if not options.only or case.name in options.only]
    figures: Figures = defaultdict(list)
    real_kafka.install()
    with ExitStack() as stack:
        directory = Path(
            stack.enter_context(tempfile.TemporaryDirectory("", "bench-", options.dir))
        )
        for name in OURS, THEIRS:
            (directory / name).mkdir()
        ours = stack.enter_context(closing(Server(directory / OURS, WITH_KAFKA)))
        theirs = real_kafka.RealKafka(directory / THEIRS, KAFKA_SETTINGS, jvm=KAFKA_JVM)
        with on_cores(server_cores):
            ours.start()
            stack.enter_context(theirs)
        with on_cores(client_cores):
            tools = stack.enter_context(running_tools(directory))
        for number in range(-options.warm_ups, options.rounds):
            progress = "warming up" if number < 0 else f"round {number + 1} of {options.rounds}"
            print(progress, file=sys.stderr)
            for case in cases:
                for name, server in [(OURS, ours), (THEIRS, theirs)][:: -1 if number % 2 else 1]:
                    topic = f"{case.name}-{number}"
                    for key, value in run_case(tools, server, topic, case, options.scale).items():
                        if number >= 0:
                            figures[f"{name}.{case.name}.{key}"].append(value)
    if options.json:
        print(json.dumps(figures))
    else:
        print_report(cases, options.rounds, figures)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench kafka", description=__doc__)
    add = parser.add_argument
    names = [case.name for case in CASES]
    add("--only", action="append", choices=names, help="measure only this; may be repeated")
    add("--rounds", type=int, default=5, help="runs of each measurement (default: 5)")
    add("--warm-ups", type=int, default=3, help="rounds before those, not counted (default: 3)")
    add("--scale", type=float, default=1, help="multiplies the records of a run (default: 1)")
    add("--share-cores", action="store_true", help="let the tools and servers use both cores")
    add("--dir", type=Path, default=BUILD, help="where to write, 0.5 GB at a time (default: build)")
    add("--json", action="store_true", help="print every round's figures as JSON")
    options = parser.parse_args()
    if not 1 <= options.rounds <= 99 or not 0 <= options.warm_ups <= 99:
        parser.error("--rounds must be from 1 to 99, and --warm-ups from 0 to 99")
    if not 0.001 <= options.scale <= 100:
        parser.error("--scale must be from 0.001 to 100")
    return options


if __name__ == "__main__":
    sys.exit(until_stopped(lambda: measure(parse_arguments()), real_kafka.KafkaError, ServerError))
