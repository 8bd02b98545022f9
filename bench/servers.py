"""Servers that speak Iggy's protocol, Headrace and Apache Iggy, and the commands that load them."""

import json
import os
import re
import select
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count, pairwise
from pathlib import Path
from typing import Any

from matrix import Setup
from rig import (
    PATIENCE_SECONDS,
    SYNC_DELAY_SECONDS,
    BenchError,
    cpu_clock,
    forget_peak,
    memory_mb,
    output_of,
    process,
    result_of,
    size_on_disk,
)

LISTENING = re.compile(rb"listening for Iggy clients on (\S+:\d+)\D")
SAMPLE_SECONDS = 0.02
PARTITIONS_PER_REQUEST = 1000  # Iggy's limit
LEFTOVER_BYTES = 100e6  # of a deleted topic: journals and the catalog
STREAM = "bench"

_topic_numbers = count()


@dataclass
class Server:
    setup: Setup
    child: "subprocess.Popen[bytes]"
    address: str
    data_dir: Path
    start_ms: float = 0
    # What makes a topic's acknowledgements mean what ours do, by durability.
    options: Mapping[str, Sequence[str]] = field(
        default_factory=lambda: {"replicated": (), "persisted": ("durability=persisted",)}
    )
    connection: tuple[str | Path, ...] = ()  # flags of every command

    @property
    def pid(self) -> int:
        return self.child.pid

    def command(self, *arguments: object) -> list[str | Path]:
        return [self.setup.build / "headrace", *map(str, arguments), *self.connection, "--json"]

    def ask(self, *arguments: object) -> Any:
        command = self.command(*arguments)
        with process(command, {self.setup.client_core}, log=subprocess.PIPE) as child:
            name = f"headrace {arguments[0]}"
            return json.loads(output_of(child, name, PATIENCE_SECONDS) or "null")

    def prepare(self, authority: Path | None) -> None:
        """Later commands log in with a token, as a thousand password hashes would take long."""
        trust = ("--ca-file", authority) if authority else ()
        self.connection = "--url", f"iggy://iggy:iggy@{self.address}", *trust
        token = self.data_dir.with_name("token")
        if not token.exists():
            self.ask("stream", "create", STREAM)
            token.write_text(self.ask("token", "create", "bench")["token"])
        self.connection = "--url", f"iggy://{self.address}", "--token-file", token, *trust

    def create_topic(self, partitions: int, durability: str = "replicated") -> str:
        topic = f"{STREAM}/topic-{next(_topic_numbers)}"
        options = (f"--option={option}" for option in self.options[durability])
        first = min(partitions, PARTITIONS_PER_REQUEST)
        self.ask("topic", "create", topic, "--partitions", first, *options)
        for done in range(first, partitions, PARTITIONS_PER_REQUEST):
            self.ask("partition", "add", topic, "--count", min(partitions - done, first))
        return topic

    @contextmanager
    def topic(self, partitions: int, durability: str = "replicated") -> Iterator[str]:
        """Waits at the end until its files are gone, which would slow the next run."""
        size_before = size_on_disk(self.data_dir)
        topic = self.create_topic(partitions, durability)
        yield topic
        self.ask("topic", "delete", topic)
        deadline = time.monotonic() + PATIENCE_SECONDS
        while size_on_disk(self.data_dir) > size_before + LEFTOVER_BYTES:
            if time.monotonic() > deadline:
                raise BenchError(f"the files of {topic} stay")
            time.sleep(SAMPLE_SECONDS)

    def count(self, topic: str) -> int:
        return int(self.ask("topic", "get", topic)["message_count"])

    def bench(self, *arguments: object, then: Callable[[], None] = lambda: None) -> dict[str, Any]:
        """`headrace bench`, with the server's peak, and its CPU time in the timed part; for writes,
        also in the sync that follows."""
        clock = cpu_clock(self.pid)
        forget_peak(self.pid)
        samples = [(time.time(), time.clock_gettime(clock))]
        deadline = time.monotonic() + 2 * self.setup.seconds + PATIENCE_SECONDS
        with process(self.command("bench", *arguments), {self.setup.client_core}) as child:
            while child.poll() is None and time.monotonic() < deadline:
                time.sleep(SAMPLE_SECONDS)
                samples.append((time.time(), time.clock_gettime(clock)))
            result = result_of(child, "headrace bench", timeout=1)
        then()
        start = result["start_time_us"] / 1e6
        cpu_seconds = _interpolate(samples, start + result["seconds"]) - _interpolate(
            samples, start
        )
        if result["mode"] == "produce":
            time.sleep(SYNC_DELAY_SECONDS)
            cpu_seconds += time.clock_gettime(clock) - samples[-1][1]
        result["cpu_seconds_per_gb"] = cpu_seconds / result["bytes"] * 1e9
        result["peak_mb"] = memory_mb(self.pid, "VmHWM")
        return result


def _interpolate(samples: Sequence[tuple[float, float]], moment: float) -> float:
    for (before, low), (after, high) in pairwise(samples):
        if before <= moment < after:
            return low + (high - low) * (moment - before) / (after - before)
    return samples[-1][1]


@contextmanager
def new_data_dir(setup: Setup) -> Iterator[Path]:
    """It does not exist yet, and its parent is for what belongs beside it."""
    parent = Path(tempfile.mkdtemp(dir=setup.directory))
    try:
        yield parent / "data"
    finally:
        shutil.rmtree(parent)


def await_address(log: int) -> str:
    text = b""
    while not (found := LISTENING.search(text)):
        if not select.select([log], [], [], PATIENCE_SECONDS)[0] or not (
            more := os.read(log, 4096)
        ):
            raise BenchError(f"the server did not start:\n{text.decode(errors='replace')}")
        text += more
    return found[1].decode()


@contextmanager
def started_headrace(setup: Setup, data_dir: Path, *flags: str | Path) -> Iterator[Server]:
    """No client has touched it yet. The block may kill it, and must then wait for it."""
    command: list[str | Path] = [setup.build / "headrace", "serve", "--dev"]
    command += ["--listen", "127.0.0.1:0", "--data-dir", data_dir]
    command += ["--http-listen", "off", "--kafka-listen", "off", *flags]
    began = time.perf_counter()
    with process(command, {setup.server_core}, log=subprocess.PIPE) as child:
        assert child.stderr is not None
        address = await_address(child.stderr.fileno())
        yield Server(setup, child, address, data_dir, (time.perf_counter() - began) * 1000)
        if child.returncode is None:
            child.terminate()
            output_of(child, "the server", PATIENCE_SECONDS)


@contextmanager
def running_headrace(setup: Setup, *flags: str | Path, tls: Any = None) -> Iterator[Server]:
    """In a new directory, and ready for topics. `tls` is the harness's certificates."""
    flags += ("--tls-cert-file", tls.certificate, "--tls-key-file", tls.key) if tls else ()
    with new_data_dir(setup) as data_dir, started_headrace(setup, data_dir, *flags) as server:
        server.prepare(tls.authority if tls else None)
        yield server
