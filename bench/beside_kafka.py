"""Headrace beside Apache Kafka, under Kafka's own perf tools.

Each run writes a new topic and reads it back in a group, and both counts are checked.
"""

import math
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from harness import real_kafka
from harness.certificates import make_certificates
from harness.connection import LOOPBACK
from harness.kafka_client import LATEST, KafkaClient, only
from harness.waiting import wait_until
from kafka_tools import KAFKA_JVM, KAFKA_SETTINGS, TIMEOUT_MS, Case, Tools, running_tools
from loads import KIB, LATENCY_RUNS_LONGER, PERCENTILES
from matrix import OURS, Setup, Suite
from rig import (
    SYNC_DELAY_SECONDS,
    BenchError,
    cpu_clock,
    drop_from_cache,
    forget_peak,
    memory_mb,
    on_cores,
    size_on_disk,
)
from servers import LEFTOVER_BYTES, running_headrace

THEIRS = "Kafka"
WARM_UPS = 2  # for each cell, and twice that for a JVM's first
LARGE = "batch.size=262144"
SYNCED = {"flush.messages": "1"}
ONE_BY_ONE = "batch.size=0", "linger.ms=0"
CASES = (
    Case("1 KiB, the clients' defaults", KIB, 400_000),
    Case("100 B, the clients' defaults", 100, 1_500_000),
    Case("1 KiB in batches of 256 KiB", KIB, 600_000, (LARGE,)),
    Case("1 KiB in batches of 256 KiB, lz4", KIB, 300_000, (LARGE, "compression.type=lz4")),
    Case("1 KiB in batches of 256 KiB, synced", KIB, 300_000, (LARGE,), SYNCED),
    Case("1 KiB, 64 partitions", KIB, 400_000, partitions=64),
    Case("1 KiB in batches of 1", KIB, 30_000, ONE_BY_ONE),
    Case("1 KiB in batches of 1, synced", KIB, 5000, ONE_BY_ONE, SYNCED),
)
COLD = Case("1 KiB in batches of 256 KiB, read cold", KIB, 600_000, (LARGE,))
TLS = Case("1 KiB in batches of 256 KiB, TLS", KIB, 300_000, (LARGE,))
TAILS = (
    (Case("Tail 100 B, 1,000 a second", 100, 0, partitions=1), 1000),
    (Case("Tail 1 KiB, 1,000 a second, synced", KIB, 0, topic=SYNCED, partitions=1), 1000),
)
WORKS = {"Write": Tools.produce, "Read": Tools.consume}

_topic_numbers = count()


@dataclass(frozen=True)
class Broker:
    pid: int
    port: int
    data_dir: Path
    tls: Any

    @property
    def bootstrap(self) -> str:
        return f"{LOOPBACK}:{self.port}"


def kafka_over_tls(kafka: Any, tls: Any, directory: Path) -> None:
    key_store = directory / "key-store.pem"
    key_store.write_text(tls.key.read_text() + tls.certificate.read_text())
    for key in "listeners", "advertised.listeners":
        kafka.settings[key] = kafka.settings[key].replace("PLAINTEXT:", "SSL:")
    kafka.settings |= {
        "listener.security.protocol.map": "SSL:SSL,CONTROLLER:PLAINTEXT",
        "inter.broker.listener.name": "SSL",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": key_store,
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": tls.authority,
    }


@contextmanager
def both(setup: Setup, tls: Any = None) -> Iterator[dict[str, Broker]]:
    directory = setup.directory / f"kafka{'-tls' if tls else ''}"
    directory.mkdir()
    kafka = real_kafka.RealKafka(directory, KAFKA_SETTINGS, jvm=KAFKA_JVM)
    if tls:
        kafka_over_tls(kafka, tls, directory)
    with ExitStack() as stack:
        with on_cores({setup.server_core}):
            stack.enter_context(kafka)
        (port,) = real_kafka.free_ports(1)
        flags = "--kafka-listen", f"{LOOPBACK}:{port}"
        ours = stack.enter_context(running_headrace(setup, *flags, tls=tls))
        yield {
            OURS: Broker(ours.pid, port, ours.data_dir, tls),
            THEIRS: Broker(kafka.pid, kafka.kafka_port, kafka.data_dir, tls),
        }


@contextmanager
def new_topic(broker: Broker, case: Case, records: int) -> Iterator[str]:
    """At the end, checks that the topic holds this many records, and waits until it is gone."""
    name = f"topic-{next(_topic_numbers)}"
    configs = [{"name": key, "value": value} for key, value in case.topic.items()]
    topic = {"name": name, "num_partitions": case.partitions, "replication_factor": 1}
    size_before = size_on_disk(broker.data_dir)
    with closing(KafkaClient(broker.port, broker.tls and broker.tls.client_context())) as kafka:

        def ends() -> list[int]:
            return [kafka.list_offset(name, LATEST, each).offset for each in range(case.partitions)]

        topics = [topic | {"configs": configs}]
        created = only(kafka.call("CreateTopics", topics=topics, timeout_ms=TIMEOUT_MS).topics)
        if created.error_code:
            raise BenchError(f"the topic {name} was refused: {created.error_message}")
        wait_until(lambda: min(ends()) == 0, "the topic's partitions")
        yield name
        if sum(ends()) != records:
            raise BenchError(f"{records} records were sent, and {sum(ends())} are stored")
        kafka.call("DeleteTopics", topic_names=[name], timeout_ms=TIMEOUT_MS)
    most = size_before + LEFTOVER_BYTES
    wait_until(lambda: size_on_disk(broker.data_dir) < most, "the files to go")


def write_and_read(setup: Setup, tools: Tools, case: Case, broker: Broker) -> dict[str, float]:
    """Each figure's name begins with its work and a colon."""
    records = setup.scaled(case.records)
    megabytes = case.record_bytes / 1e6
    clock = cpu_clock(broker.pid)
    figures = {}
    with new_topic(broker, case, records) as topic:
        for work, run in WORKS.items():
            if case is COLD and work == "Read":
                drop_from_cache(broker.data_dir)
            forget_peak(broker.pid)
            began = time.clock_gettime(clock)
            rate = run(tools, broker, topic, case, records)
            time.sleep(SYNC_DELAY_SECONDS if work == "Write" else 0)
            cpu_seconds = time.clock_gettime(clock) - began
            figures[f"{work}:mb_per_second"] = rate * megabytes
            figures[f"{work}:cpu_seconds_per_gb"] = cpu_seconds / (records * megabytes / 1000)
            figures[f"{work}:peak_mb"] = memory_mb(broker.pid, "VmHWM")
    return figures


def tail(setup: Setup, tools: Tools, case: Case, rate: int, broker: Broker) -> dict[str, float]:
    records = math.ceil(rate * setup.seconds * LATENCY_RUNS_LONGER)
    with new_topic(broker, case, records + 1) as topic:
        latencies = tools.tail(broker, topic, case.record_bytes, rate, records)
    ranks = {key: math.ceil(records * float(key[1:]) / 100) for key in PERCENTILES}
    return {f"{key}_us": latencies[rank - 1] for key, rank in ranks.items()}


def cell_names(case: Case) -> list[str]:
    return [f"{work} {case.name}" for work in (["Read"] if case is COLD else WORKS)]


def compare(
    suite: Suite, tools: Tools, brokers: dict[str, Broker], case: Case, *, warm: bool
) -> None:
    run = partial(write_and_read, suite.setup, tools, case)
    sides = {label: partial(run, broker) for label, broker in brokers.items()}
    cell = suite.run(case.name, sides, warm_ups=WARM_UPS * (1 if warm else 2))
    for name in cell_names(case):
        work = name.split()[0]
        suite.cells[name] = {
            label: {k.partition(":")[2]: runs for k, runs in side.items() if k.startswith(work)}
            for label, side in cell.items()
        }


def measure(suite: Suite) -> None:
    setup = suite.setup
    suite.peer = f"Apache Kafka {real_kafka.VERSION}"
    cases = [case for case in (*CASES, COLD) if suite.wants(*cell_names(case))]
    tails = [(case, rate) for case, rate in TAILS if suite.wants(case.name)]
    if not (cases or tails or suite.wants(*cell_names(TLS))):
        return
    with ExitStack() as stack:
        with on_cores({setup.client_core}):
            tools = stack.enter_context(running_tools(setup.directory))
        if cases or tails:
            with both(setup) as brokers:
                for number, case in enumerate(cases):
                    compare(suite, tools, brokers, case, warm=number > 0)
                for case, rate in tails:
                    run = partial(tail, setup, tools, case, rate)
                    sides = {label: partial(run, broker) for label, broker in brokers.items()}
                    suite.compare(case.name, sides, WARM_UPS)
        if suite.wants(*cell_names(TLS)):
            tls = make_certificates(setup.directory)
            trust = "ssl.truststore.type=PEM", f"ssl.truststore.location={tls.authority}"
            with both(setup, tls) as brokers:
                case = replace(TLS, client=("security.protocol=SSL", *trust))
                compare(suite, tools, brokers, case, warm=False)
