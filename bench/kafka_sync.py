"""Measures Kafka sync into Headrace beside MirrorMaker 2 into a second Kafka.

Each run copies a whole topic from the same Kafka, and what arrived is compared with the source. A
run is timed from its first records' arrival to its last, so no start-up counts. MirrorMaker runs
with its defaults and with large batches, in one warmed JVM, whose peak RSS is that of all its runs.
The copiers take turns, and share the machine with both ends, so trust a ratio more than a figure.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import urllib.request
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from harness import CACHE, real_kafka
from harness.connection import LOOPBACK
from harness.kafka_client import LATEST, WITH_KAFKA, KafkaClient, only
from harness.server import BINARY, Server, ServerError, clean_environment
from harness.waiting import wait_until
from kafka_tools import (
    KAFKA_JVM,
    KAFKA_SETTINGS,
    PARTITIONS,
    TIMEOUT_MS,
    Case,
    running_tools,
)
from rig import (
    BUILD,
    PATIENCE_SECONDS,
    BenchError,
    Figures,
    cpu_clock,
    memory_mb,
    print_table,
    size_on_disk,
    spread,
    until_stopped,
)

CASES = Case("100B", 100, 1_500_000), Case("1KB", 1024, 300_000)
SAMPLE_SECONDS = 0.02

MIRROR_HOME = CACHE / f"mirror-maker-{real_kafka.VERSION}"
MIRROR_ARTIFACTS = "connect-mirror", "connect-runtime", "connect-api"
# The heap is that of its own start script.
MIRROR_JVM = (*KAFKA_JVM, "-Xms256m", "-Xmx2g")
BYTES = "org.apache.kafka.connect.converters.ByteArrayConverter"
LARGE_BATCHES = {
    "producer.override.batch.size": 524_288,
    "producer.override.linger.ms": 20,
    "producer.override.send.buffer.bytes": -1,
    "source.consumer.max.poll.records": 10_000,
    "source.consumer.receive.buffer.bytes": -1,
}

OURS, THEIRS, THEIRS_TUNED = "Kafka sync", "MirrorMaker 2", "MirrorMaker 2, tuned"


@dataclass(frozen=True)
class Copying:
    process: "subprocess.Popen[bytes]"
    log: Path
    destination: Any
    topic: str


# Copies a topic for as long as its block runs, and then removes the copy.
Copier = Callable[[str], AbstractContextManager[Copying]]


@contextmanager
def running(command: list[str], log: Path) -> Iterator["subprocess.Popen[bytes]"]:
    with (
        log.open("w") as output,
        subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=clean_environment()
        ) as process,
    ):
        try:
            yield process
        finally:
            process.kill()


def check_alive(process: "subprocess.Popen[bytes]", log: Path) -> None:
    if process.poll() is not None:
        raise BenchError(f"a copier exited with code {process.returncode}:\n{log.read_text()}")


@contextmanager
def kafka_sync(directory: Path, source: Any, topic: str) -> Iterator[Copying]:
    with (
        tempfile.TemporaryDirectory(dir=directory) as home,
        closing(Server(Path(home), WITH_KAFKA)) as server,
    ):
        server.start()
        command = [str(BINARY), "kafka-sync", "--broker", source.bootstrap, "--include", topic]
        command += ["--url", server.url, "--status-listen", "off"]
        log = Path(home, "sync.log")
        with running(command, log) as process:
            yield Copying(process, log, server, topic)


class MirrorMaker:
    """A Connect worker, which is given a new MirrorSourceConnector for each run."""

    def __init__(self, directory: Path, source: Any, destination: Any):
        self._directory, self._source, self._destination = directory, source, destination
        self._address = f"http://{LOOPBACK}:{real_kafka.free_ports(1)[0]}"
        self._log = directory / "worker.log"
        self._runs = 0

    @contextmanager
    def started(self) -> Iterator["MirrorMaker"]:
        settings = {
            "bootstrap.servers": self._destination.bootstrap,
            "listeners": self._address,
            "key.converter": BYTES,
            "value.converter": BYTES,
            "header.converter": BYTES,
            "offset.storage.file.filename": self._directory / "offsets",
            "plugin.discovery": "service_load",
        }
        properties = self._directory / "worker.properties"
        properties.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        main = "org.apache.kafka.connect.cli.ConnectStandalone"
        command = real_kafka.java(main, properties, jvm=MIRROR_JVM, home=MIRROR_HOME)
        with running(command, self._log) as self._process:
            wait_until(self._answers, "MirrorMaker to start", real_kafka.JVM_DEADLINE_SECONDS)
            yield self

    def _request(self, method: str, path: str, body: object = None) -> None:
        data = None if body is None else json.dumps(body).encode()
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(self._address + path, data, headers, method=method)
        without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        without_proxy.open(request, timeout=PATIENCE_SECONDS).close()

    def _answers(self) -> bool:
        check_alive(self._process, self._log)
        try:
            self._request("GET", "/connectors")
        except OSError:
            return False
        return True

    @contextmanager
    def copy(self, tuning: Mapping[str, object], topic: str) -> Iterator[Copying]:
        self._runs += 1
        alias = f"run{self._runs}"
        config = {
            "connector.class": "org.apache.kafka.connect.mirror.MirrorSourceConnector",
            "source.cluster.alias": alias,
            "source.cluster.bootstrap.servers": self._source.bootstrap,
            "target.cluster.bootstrap.servers": self._destination.bootstrap,
            "topics": topic,
            "tasks.max": min(PARTITIONS, len(os.sched_getaffinity(0))),
            "replication.factor": 1,
            "offset-syncs.topic.replication.factor": 1,
            "sync.topic.acls.enabled": "false",
            **tuning,
        }
        copy, data_dir = f"{alias}.{topic}", self._destination.data_dir
        size_before = size_on_disk(data_dir)
        self._request("PUT", f"/connectors/{alias}/config", {k: str(v) for k, v in config.items()})
        yield Copying(self._process, self._log, self._destination, copy)
        self._request("DELETE", f"/connectors/{alias}")
        with closing(KafkaClient(self._destination.kafka_port)) as kafka:
            kafka.call("DeleteTopics", topic_names=[copy], timeout_ms=TIMEOUT_MS)
        wait_until(lambda: size_on_disk(data_dir) < size_before + 20e6, "the files to go")


def count_records(kafka: Any, topic: str) -> int:
    """A partition that is not there yet has none."""
    partitions = [{"partition_index": each, "timestamp": LATEST} for each in range(PARTITIONS)]
    reply = kafka.call("ListOffsets", topics=[{"name": topic, "partitions": partitions}])
    return sum(max(partition.offset, 0) for partition in only(reply.topics).partitions)


def checksum(server: Any, topic: str, partition: int) -> int:
    """Of each record's offset, time, key, headers and value, as kcat reads them."""
    command = ["kcat", "-b", server.bootstrap, "-t", topic, "-p", str(partition), "-C", "-e", "-q"]
    command += ["-f", r"%o %T %K %k %h %S %s\n", "-X", "fetch.wait.max.ms=10"]
    # With a full queue, librdkafka would rest for a second.
    command += ["-X", "queued.min.messages=10000000", "-X", "queued.max.messages.kbytes=1048576"]
    total = 0
    with subprocess.Popen(command, stdout=subprocess.PIPE) as reader:
        assert reader.stdout is not None
        while data := reader.stdout.read(1 << 20):
            total = zlib.crc32(data, total)
    if reader.returncode:
        raise BenchError(f"kcat cannot read {topic}")
    return total


def checksums(server: Any, topic: str) -> list[int]:
    return [checksum(server, topic, partition) for partition in range(PARTITIONS)]


def preload(directory: Path, source: Any, records: Mapping[str, int]) -> None:
    with running_tools(directory) as tools, closing(KafkaClient(source.kafka_port)) as kafka:
        for case in (case for case in CASES if case.name in records):
            kafka.make_topic(case.name)
            tools.produce(source, case.name, case, records[case.name])


def watch(copying: Copying, records: int, record_bytes: int) -> dict[str, float]:
    """Waits for all records, and gives the figures for those that came after the first sight."""
    clocks = (
        time.CLOCK_MONOTONIC,
        cpu_clock(copying.process.pid),
        cpu_clock(copying.destination.pid),
    )
    samples: list[list[float]] = []
    arrived, deadline = 0, time.monotonic() + PATIENCE_SECONDS
    with closing(KafkaClient(copying.destination.kafka_port)) as kafka:
        while arrived < records:
            time.sleep(SAMPLE_SECONDS)
            check_alive(copying.process, copying.log)
            if (count := count_records(kafka, copying.topic)) > arrived:
                samples.append([count, *map(time.clock_gettime, clocks)])
                arrived, deadline = count, time.monotonic() + PATIENCE_SECONDS
            elif time.monotonic() > deadline:
                raise BenchError(f"stalled at {arrived} records:\n{copying.log.read_text()}")
    if len(samples) < 2:
        raise BenchError("the copy was too short to time; raise --scale")
    timed, seconds, copier_cpu, destination_cpu = (
        last - first for first, last in zip(samples[0], samples[-1], strict=True)
    )
    gigabytes = timed * record_bytes / 1e9
    return {
        "thousand_records_per_second": timed / seconds / 1000,
        "mb_per_second": gigabytes * 1000 / seconds,
        "cpu_seconds_per_gb": copier_cpu / gigabytes,
        "destination_cpu_seconds_per_gb": destination_cpu / gigabytes,
        "peak_mb": memory_mb(copying.process.pid, "VmHWM"),
    }


def print_report(cases: list[Case], rounds: int, figures: Figures) -> None:
    print(f"Median (range) of {rounds} runs, from Kafka {real_kafka.VERSION}.\n")
    forms = {
        "thousand_records_per_second": ".0f",
        "mb_per_second": ".0f",
        "cpu_seconds_per_gb": ".2f",
    }
    forms |= {"destination_cpu_seconds_per_gb": ".2f", "peak_mb": ".0f"}
    rows = [["", "", "1000 records/s", "MB/s", "copier CPU-s/GB", "destination's", "peak RSS, MB"]]
    rows[0].append("sync's rate, times this")
    for case in cases:
        ours = figures[f"{OURS}.{case.name}.mb_per_second"]
        for name in OURS, THEIRS, THEIRS_TUNED:
            prefix = f"{name}.{case.name}"
            cells = [spread(figures[f"{prefix}.{key}"], form) for key, form in forms.items()]
            ratios = [a / b for a, b in zip(ours, figures[f"{prefix}.mb_per_second"], strict=True)]
            rows.append([case.name, name, *cells, "" if name == OURS else spread(ratios, ".1f")])
    print_table(rows)


def start_copiers(stack: ExitStack, directory: Path, source: Any) -> list[tuple[str, Copier]]:
    home = directory / "destination"
    home.mkdir()
    destination = stack.enter_context(real_kafka.RealKafka(home, KAFKA_SETTINGS, jvm=KAFKA_JVM))
    mirror_maker = stack.enter_context(MirrorMaker(directory, source, destination).started())
    return [
        (OURS, partial(kafka_sync, directory, source)),
        (THEIRS, partial(mirror_maker.copy, {})),
        (THEIRS_TUNED, partial(mirror_maker.copy, LARGE_BATCHES)),
    ]


def measure(options: argparse.Namespace) -> None:
    cases = [case for case in CASES if not options.only or case.name in options.only]
    records = {case.name: round(case.records * options.scale) for case in cases}
    figures: Figures = defaultdict(list)
    real_kafka.install(MIRROR_HOME, MIRROR_ARTIFACTS)
    with ExitStack() as stack:
        directory = Path(
            stack.enter_context(tempfile.TemporaryDirectory("", "bench-", options.dir))
        )
        settings = KAFKA_SETTINGS | {"num.partitions": PARTITIONS}
        source = stack.enter_context(real_kafka.RealKafka(directory, settings, jvm=KAFKA_JVM))
        preload(directory, source, records)
        expected = {topic: checksums(source, topic) for topic in records}
        copiers = start_copiers(stack, directory, source)
        for number in range(-options.warm_ups, options.rounds):
            progress = "warming up" if number < 0 else f"round {number + 1} of {options.rounds}"
            print(progress, file=sys.stderr)
            first = number % len(copiers)
            for case in cases:
                for name, copier in copiers[first:] + copiers[:first]:
                    with copier(case.name) as copying:
                        run = watch(copying, records[case.name], case.record_bytes)
                        if checksums(copying.destination, copying.topic) != expected[case.name]:
                            raise BenchError(f"what {name} has stored differs from the source")
                    for key, value in run.items() if number >= 0 else ():
                        figures[f"{name}.{case.name}.{key}"].append(value)
    if options.json:
        print(json.dumps(figures))
    else:
        print_report(cases, options.rounds, figures)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench kafka-sync", description=__doc__)
    add = parser.add_argument
    names = [case.name for case in CASES]
    add("--only", action="append", choices=names, help="measure only this; may be repeated")
    add("--rounds", type=int, default=5, help="runs of each measurement (default: 5)")
    add("--warm-ups", type=int, default=2, help="rounds before those, not counted (default: 2)")
    add("--scale", type=float, default=1, help="multiplies the records of a run (default: 1)")
    add("--dir", type=Path, default=BUILD, help="where to write, 0.9 GB at a time (default: build)")
    add("--json", action="store_true", help="print every round's figures as JSON")
    options = parser.parse_args()
    if not 1 <= options.rounds <= 99 or not 0 <= options.warm_ups <= 99:
        parser.error("--rounds must be from 1 to 99, and --warm-ups from 0 to 99")
    if not 0.01 <= options.scale <= 100:
        parser.error("--scale must be from 0.01 to 100")
    return options


if __name__ == "__main__":
    sys.exit(until_stopped(lambda: measure(parse_arguments()), real_kafka.KafkaError, ServerError))
