"""The loads that `headrace bench` puts on a server, as runs of the matrix."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Literal

from matrix import Run
from rig import BenchError, drop_from_cache
from servers import Server

KIB = 1024
STORED_BYTES = 1e9  # for a read
STORED_BATCHES_MAX = 100_000
LATENCY_RUNS_LONGER = 3  # than others, so that p99.9 has some samples
TAIL_IN_FLIGHT = 32  # so that a slow answer does not hold back the sends that fall due behind it
VERIFIED_BATCHES = 64
THROUGHPUT = "mb_per_second", "cpu_seconds_per_gb", "peak_mb"
PERCENTILES = "p50", "p99", "p99.9"


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def throughput_of(result: Mapping[str, Any]) -> dict[str, float]:
    return {key: result[key] for key in THROUGHPUT}


@dataclass(frozen=True)
class Load:
    work: Literal["Write", "Read", "Cold read", "Tail"]
    batch_size: int
    message_size: int
    connections: int
    partitions: int
    durability: str = "replicated"
    tls: bool = False
    rate: int = 0  # messages a second, for a tail
    keeps_topic: bool = False  # between runs, even of large batches
    run_bytes: int = 0  # of a write, in place of a time

    @property
    def name(self) -> str:
        size = "1 KiB" if self.message_size == KIB else f"{self.message_size} B"
        parts = [f"{self.work} {self.batch_size} x {size}"]
        parts += [plural(self.connections, "connection"), plural(self.partitions, "partition")]
        parts += [self.durability] * (self.durability != "replicated") + ["TLS"] * self.tls
        return ", ".join(parts + [f"{self.rate:,} a second"] * (self.rate > 0))

    def flags(self, topic: str) -> tuple[object, ...]:
        shape = "--message-size", self.message_size, "--batch-size", self.batch_size
        return "--topic", topic, *shape, "--connections", self.connections

    def fill(self, server: Server, topic: str, size: float) -> None:
        server.ask("bench", "produce", *self.flags(topic), "--bytes", round(size))

    def verify(self, server: Server, topic: str, messages: int) -> None:
        """That it holds this many, and that each partition's newest read back, byte for byte."""
        if (stored := server.count(topic)) != messages:
            raise BenchError(f"{messages} messages were sent to {topic}, and {stored} are stored")
        batches = max(VERIFIED_BATCHES, self.partitions)
        size = min(self.batch_size * batches, messages) * self.message_size
        flags = *replace(self, connections=1).flags(topic), "--bytes", size
        server.ask("bench", "consume", *flags, "--newest", "--checksums")

    @contextmanager
    def on(self, server: Server) -> Iterator[Run]:
        """For a server that is thrown away afterwards."""
        setup = server.setup
        batch_bytes = self.batch_size * self.message_size
        duration = setup.duration()

        def write(topic: str) -> dict[str, float]:
            before = server.count(topic)
            length = ("--bytes", setup.scaled(self.run_bytes)) if self.run_bytes else duration
            result = server.bench("produce", *self.flags(topic), *length)
            self.verify(server, topic, before + result["messages"])
            return throughput_of(result)

        def write_anew() -> dict[str, float]:
            with server.topic(self.partitions, self.durability) as topic:
                return write(topic)

        # Large batches would fill the page cache within a few runs, so theirs are bursts.
        if self.work == "Write" and self.batch_size > 1 and not self.keeps_topic:
            yield write_anew
            return
        topic = server.create_topic(self.partitions, self.durability)
        stored = max(
            setup.scaled(min(STORED_BYTES, batch_bytes * STORED_BATCHES_MAX)),
            batch_bytes * self.partitions,
        )
        reads = self.work in ("Read", "Cold read")
        self.fill(server, topic, stored if reads else batch_bytes * self.partitions)

        def read() -> dict[str, float]:
            return throughput_of(server.bench("consume", *self.flags(topic), *duration))

        def read_cold() -> dict[str, float]:
            drop_from_cache(server.data_dir)
            return throughput_of(server.bench("consume", *self.flags(topic), "--bytes", stored))

        def tail() -> dict[str, float]:
            # By their number and not by time, so that a side that falls behind omits none.
            messages = math.ceil(self.rate * setup.seconds * LATENCY_RUNS_LONGER)
            flags = *self.flags(topic), "--rate", self.rate, "--bytes", messages * self.message_size
            flags += "--in-flight", TAIL_IN_FLIGHT if self.batch_size == 1 else 2
            latency = server.bench("end-to-end", *flags)["latency_us"]
            return {f"{key}_us": latency[key] for key in PERCENTILES}

        runs: dict[str, Run] = {"Write": lambda: write(topic), "Read": read, "Tail": tail}
        yield runs.get(self.work, read_cold)
