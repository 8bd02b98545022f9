"""Measures Headrace beside the most that this machine can do, and prints the ratios.

The server gets one core and the client another, as in the ceiling. Their runs are interleaved
because a machine's speed drifts, so trust a ratio more than either of its figures.
"""

import argparse
import base64
import ctypes
import json
import os
import re
import select
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

BUILD = Path(__file__).resolve().parents[1] / "build"
LISTENING = re.compile(rb"listening for Iggy clients on (\S+:\d+)\D")
PATIENCE_SECONDS = 180  # beyond the time that a step should take
SYNC_SECONDS_MAX = 0.03
SAMPLE_SECONDS = 0.02
SETTLE_SECONDS = 0.3  # before a new server counts as idle
LATENCY_RATE = 2000
LATENCY_FLAGS = f"--message-size 100 --batch-size 1 --connections 1 --rate {LATENCY_RATE}".split()

# Every round's value of each figure, by its name.
Figures = defaultdict[str, list[float]]


class BenchError(Exception):
    """A step failed, so no figure would mean anything."""


@dataclass(frozen=True)
class Comparison:
    name: str
    line: str  # of the ceiling
    arguments: tuple[str, ...]  # of `headrace bench`


COMPARISONS = (
    Comparison("write", "grow", ("produce",)),
    Comparison("persisted", "durable", ("produce", "--durability", "persisted")),
    Comparison("read", "serve", ("consume",)),
)
LATENCY = "latency"
BACKGROUND = "background"
ENCRYPTED = "encrypted"
ENCRYPTED_MODES = {"write": "produce", "read": "consume"}
MIRROR = "mirror"
NAMES = (*(comparison.name for comparison in COMPARISONS), BACKGROUND, LATENCY, ENCRYPTED, MIRROR)


@dataclass(frozen=True)
class Setup:
    build: Path
    directory: Path
    seconds: float
    connections: int
    client_core: int
    server_core: int


@contextmanager
def on_cores(cores: set[int]) -> Iterator[None]:
    """What is started in the block stays on these cores."""
    own_cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, own_cores)


@contextmanager
def process(
    command: Sequence[str | Path], cores: set[int], *, log: int | None = None
) -> Iterator["subprocess.Popen[bytes]"]:
    """Starts `command` on `cores`, and ends it and its children if they outlast the block."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("HEADRACE_", "IGGY_"))}
    with on_cores(cores):
        child = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
            env=environment,
            process_group=0,
        )
    with child:
        try:
            yield child
        finally:
            if child.poll() is None:
                os.killpg(child.pid, signal.SIGKILL)


@dataclass(frozen=True)
class Server:
    pid: int
    address: str
    start_ms: float

    def resident_mb(self) -> float:
        pages = int(Path(f"/proc/{self.pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def cpu_clock(pid: int) -> int:
    """Counts all of a server's threads, far more finely than /proc does."""
    clock = ctypes.c_int()
    if ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)) != 0:
        raise BenchError("the server has exited")
    return clock.value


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
def running_server(setup: Setup, data_dir: Path, *flags: str | Path) -> Iterator[Server]:
    command: list[str | Path] = [setup.build / "headrace", "serve", "--dev", *flags]
    command += ["--listen", "127.0.0.1:0", "--data-dir", data_dir]
    command += ["--http-listen", "off", "--kafka-listen", "off"]
    began = time.perf_counter()
    with process(command, {setup.server_core}, log=subprocess.PIPE) as child:
        assert child.stderr is not None
        address = await_address(child.stderr.fileno())
        try:
            yield Server(child.pid, address, (time.perf_counter() - began) * 1000)
        finally:
            child.terminate()
            _, log = child.communicate(timeout=PATIENCE_SECONDS)
            if child.returncode != 0:
                sys.stderr.write(log.decode(errors="replace"))
        if child.returncode != 0:
            raise BenchError(f"the server exited with code {child.returncode}")


def result_of(child: "subprocess.Popen[bytes]", name: str, timeout: float) -> dict[str, Any]:
    output, _ = child.communicate(timeout=timeout)
    if child.returncode != 0:
        raise BenchError(f"{name} exited with code {child.returncode}")
    result: dict[str, Any] = json.loads(output)
    return result


def interpolate(samples: Sequence[tuple[float, float]], moment: float) -> float:
    for (before, low), (after, high) in pairwise(samples):
        if before <= moment < after:
            return low + (high - low) * (moment - before) / (after - before)
    return samples[-1][1]


def run_headrace(setup: Setup, server: Server, arguments: Sequence[str]) -> dict[str, Any]:
    """Adds the server's CPU time in the timed part alone: no logins, filling or deleting."""
    command: list[str | Path] = [setup.build / "headrace", "bench", *arguments, "--json"]
    command += ["--url", f"iggy://iggy:iggy@{server.address}"]
    command += ["--duration", f"{round(setup.seconds * 1000)}ms"]
    clock = cpu_clock(server.pid)
    samples = [(time.time(), time.clock_gettime(clock))]
    deadline = time.monotonic() + 2 * setup.seconds + PATIENCE_SECONDS
    with process(command, {setup.client_core}) as child:
        while child.poll() is None and time.monotonic() < deadline:
            time.sleep(SAMPLE_SECONDS)
            samples.append((time.time(), time.clock_gettime(clock)))
        result = result_of(child, "headrace bench", timeout=1)
    start = result["start_time_us"] / 1e6
    cpu_seconds = interpolate(samples, start + result["seconds"]) - interpolate(samples, start)
    result["cpu_seconds_per_gb"] = cpu_seconds / result["bytes"] * 1e9
    return result


def run_ceiling(setup: Setup, line: str) -> dict[str, Any]:
    command: list[str | Path] = [setup.build / "ceiling", line, "--json", "--runs", "1"]
    command += ["--dir", setup.directory, "--seconds", str(setup.seconds)]
    command += ["--connections", str(setup.connections)]
    with process(command, {setup.client_core, setup.server_core}) as child:
        return result_of(child, "the ceiling", timeout=setup.seconds + PATIENCE_SECONDS)


def compare(
    setup: Setup, server: Server, comparison: Comparison, ceiling_first: bool
) -> dict[str, float]:
    count = str(setup.connections)
    arguments = (*comparison.arguments, "--connections", count, "--partitions", count)
    ceiling = run_ceiling(setup, comparison.line) if ceiling_first else None
    ours = run_headrace(setup, server, arguments)
    ceiling = ceiling or run_ceiling(setup, comparison.line)
    return {
        "mb_per_second": ours["mb_per_second"],
        "ceiling_mb_per_second": ceiling["mb_per_second"],
        "ratio": ours["mb_per_second"] / ceiling["mb_per_second"],
        "cpu_seconds_per_gb": ours["cpu_seconds_per_gb"],
        "ceiling_cpu_seconds_per_gb": ceiling["cpu_seconds_per_gb"],
    }


def compare_encrypted(setup: Setup, server: Server, plain_first: bool, figures: Figures) -> None:
    count = str(setup.connections)
    for name, mode in ENCRYPTED_MODES.items():
        arguments = (mode, "--connections", count, "--partitions", count)
        runs = {
            encrypts: run_headrace(setup, server, (*arguments, f"--encrypt={encrypts}".lower()))
            for encrypts in (not plain_first, plain_first)
        }
        for key in ("mb_per_second", "cpu_seconds_per_gb"):
            figures[f"{ENCRYPTED}.{name}.{key}"].append(runs[True][key])
            figures[f"{ENCRYPTED}.{name}.plain_{key}"].append(runs[False][key])
        ratio = runs[True]["mb_per_second"] / runs[False]["mb_per_second"]
        figures[f"{ENCRYPTED}.{name}.ratio"].append(ratio)


def time_rebuilds(setup: Setup, rounds: int, topics: int, figures: Figures) -> None:
    """On one server, as each topic takes a sync to create."""
    with running_server(setup, setup.directory / MIRROR) as server:
        command: list[str | Path] = [setup.build / "rebuild", f"iggy://iggy:iggy@{server.address}"]
        command += map(str, (rounds, topics // 10, topics))
        with process(command, {setup.client_core}) as child:
            times = result_of(
                child, "rebuild", timeout=PATIENCE_SECONDS + topics * SYNC_SECONDS_MAX
            )
    for count, seconds in times.items():
        figures[f"{MIRROR}.{count}.ms"] = [each * 1000 for each in seconds]
        figures[f"{MIRROR}.{count}.us_per_topic"] = [each * 1e6 / int(count) for each in seconds]


def run_round(setup: Setup, number: int, names: Sequence[str], figures: Figures) -> None:
    with tempfile.TemporaryDirectory(dir=setup.directory) as parent:
        data_dir = Path(parent) / "data"
        with running_server(setup, data_dir) as server:
            figures["start.new_ms"].append(server.start_ms)
            time.sleep(SETTLE_SECONDS)
            figures["idle.resident_mb"].append(server.resident_mb())
        with running_server(setup, data_dir) as server:
            figures["start.existing_ms"].append(server.start_ms)
            # Whichever goes second inherits the pages that the first has freed, so they alternate.
            for comparison in COMPARISONS:
                if comparison.name in names:
                    for key, value in compare(setup, server, comparison, number % 2 == 0).items():
                        figures[f"{comparison.name}.{key}"].append(value)
            if BACKGROUND in names:
                rate = run_headrace(setup, server, [BACKGROUND])["messages_per_second"]
                figures[f"{BACKGROUND}.million_per_second"].append(rate / 1e6)
            if LATENCY in names:
                latency = run_headrace(setup, server, ["end-to-end", *LATENCY_FLAGS])["latency_us"]
                for key in ("p50", "p99"):
                    figures[f"{LATENCY}.{key}_us"].append(latency[key])
        if ENCRYPTED in names:
            key_file = Path(parent) / "key"
            key_file.write_bytes(base64.b64encode(os.urandom(32)))
            with running_server(setup, data_dir, "--encryption-key-file", key_file) as server:
                compare_encrypted(setup, server, number % 2 == 0, figures)


def spread(values: Sequence[float], form: str = ".0f") -> str:
    return f"{statistics.median(values):{form}} ({min(values):{form}}-{max(values):{form}})"


def print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("   ".join(map(str.ljust, row, widths)).rstrip())


def print_encrypted(figures: Figures) -> None:
    rows = [["encrypted", "MB/s", "plain MB/s", "ratio", "server CPU-s/GB", "plain"]]
    forms = {"mb_per_second": ".0f", "plain_mb_per_second": ".0f", "ratio": ".0%"}
    forms |= {"cpu_seconds_per_gb": ".2f", "plain_cpu_seconds_per_gb": ".2f"}
    for name in ENCRYPTED_MODES:
        cells = (spread(figures[f"{ENCRYPTED}.{name}.{key}"], form) for key, form in forms.items())
        rows.append([name, *cells])
    print_table(rows)
    print()


def print_rebuilds(figures: Figures) -> None:
    rows = [["a mirror's rebuild", "ms", "us a topic"]]
    for count in (
        found[1] for key in figures if (found := re.fullmatch(r"mirror\.(\d+)\.ms", key))
    ):
        each = spread(figures[f"{MIRROR}.{count}.us_per_topic"], ".2f")
        rows.append([f"{int(count):,} topics", spread(figures[f"{MIRROR}.{count}.ms"]), each])
    if len(rows) > 1:
        print_table(rows)
        print()


def print_report(setup: Setup, rounds: int, figures: Figures) -> None:
    print(f"Median (range) of {rounds} x {setup.seconds:g} s.\n")
    rows = [["", "MB/s", "ceiling", "its MB/s", "ratio", "server CPU-s/GB", "the ceiling's"]]
    rows += [
        [
            c.name,
            spread(figures[f"{c.name}.mb_per_second"]),
            c.line,
            spread(figures[f"{c.name}.ceiling_mb_per_second"]),
            spread(figures[f"{c.name}.ratio"], ".0%"),
            spread(figures[f"{c.name}.cpu_seconds_per_gb"], ".2f"),
            f"{statistics.median(figures[f'{c.name}.ceiling_cpu_seconds_per_gb']):.2f}",
        ]
        for c in COMPARISONS
        if f"{c.name}.ratio" in figures
    ]
    if len(rows) > 1:
        print(f"Batches of 1000 x 1 KiB; connections: {setup.connections}.")
        print_table(rows)
        print()
    if f"{ENCRYPTED}.write.ratio" in figures:
        print_encrypted(figures)
    print_rebuilds(figures)
    single = f"end to end, {LATENCY_RATE} x 100 B a second"
    lines = (
        (
            "background producer, a call for each 100 B",
            f"{BACKGROUND}.million_per_second",
            ".2f",
            "million a second",
        ),
        (f"{single}, p50", f"{LATENCY}.p50_us", ".0f", "us"),
        (f"{single}, p99", f"{LATENCY}.p99_us", ".0f", "us"),
        ("idle resident memory", "idle.resident_mb", ".1f", "MB"),
        ("exec to listening, new directory", "start.new_ms", ".0f", "ms"),
        ("exec to listening, existing directory", "start.existing_ms", ".0f", "ms"),
    )
    print_table(
        [
            [label, f"{spread(figures[key], form)} {unit}"]
            for label, key, form, unit in lines
            if key in figures
        ]
    )


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    add = parser.add_argument
    add("--only", action="append", choices=NAMES, help="measure only this; may be repeated")
    add("--rounds", type=int, default=5, help="runs of each measurement (default: 5)")
    add("--seconds", type=float, default=1, help="the length of a run (default: 1)")
    add("--connections", type=int, default=4, help="from 1 to 16 (default: 4)")
    add("--topics", type=int, default=100_000, help="for the mirror, and a tenth (default: 100000)")
    add("--dir", type=Path, help="where to write, about 2 GB a second of a run (default: --build)")
    add("--build", type=Path, default=BUILD, help="where the built programs are")
    add("--json", action="store_true", help="print every round's figures as JSON")
    arguments = parser.parse_args()
    if not 1 <= arguments.rounds <= 99:
        parser.error("--rounds must be from 1 to 99")
    if not 0.01 <= arguments.seconds <= 600:
        parser.error("--seconds must be from 0.01 to 600")
    if not 1 <= arguments.connections <= 16:
        parser.error("--connections must be from 1 to 16")
    if not 10 <= arguments.topics <= 1_000_000:
        parser.error("--topics must be from 10 to 1000000")
    return arguments


def measure(arguments: argparse.Namespace) -> None:
    cores = sorted(os.sched_getaffinity(0))[:2]
    if len(cores) == 1:
        print("There is one core, which the client and the server will share.", file=sys.stderr)
    figures: Figures = defaultdict(list)
    with tempfile.TemporaryDirectory(prefix="bench-", dir=arguments.dir or arguments.build) as path:
        setup = Setup(
            build=arguments.build.resolve(),
            directory=Path(path),
            seconds=arguments.seconds,
            connections=arguments.connections,
            client_core=cores[0],
            server_core=cores[-1],
        )
        for number in range(arguments.rounds):
            print(f"round {number + 1} of {arguments.rounds}", file=sys.stderr)
            run_round(setup, number, arguments.only or NAMES, figures)
        if MIRROR in (arguments.only or NAMES):
            print(f"creating {arguments.topics} topics", file=sys.stderr)
            time_rebuilds(setup, arguments.rounds, arguments.topics, figures)
    if arguments.json:
        print(json.dumps(figures))
    else:
        print_report(setup, arguments.rounds, figures)


def until_stopped(work: Callable[[], None], *failures: type[Exception]) -> int:
    """Returns the exit code. A signal unwinds `work`, so that it cleans up."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    failures += BenchError, OSError, subprocess.TimeoutExpired
    try:
        work()
    except KeyboardInterrupt:
        print("bench: interrupted", file=sys.stderr)
        return 1
    except failures as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(until_stopped(lambda: measure(parse_arguments())))
