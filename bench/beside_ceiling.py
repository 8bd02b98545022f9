"""Headrace beside the least that any server must do for the same bytes: `ceiling.c`."""

import mmap
import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from loads import KIB, Load, throughput_of
from matrix import OURS, Setup, Suite
from rig import PATIENCE_SECONDS, process, result_of
from servers import Server, running_headrace

CONNECTIONS = 4
WRITE = Load("Write", 1000, KIB, CONNECTIONS, CONNECTIONS)
LINES = {
    "grow": WRITE,
    "durable": Load("Write", 1000, KIB, CONNECTIONS, CONNECTIONS, "persisted"),
    "serve": Load("Read", 1000, KIB, CONNECTIONS, CONNECTIONS),
}
SUSTAINED = "Write 10 GB until it is on the disk"
SUSTAINED_BYTES = 10e9
BLOCK_BYTES = 1 << 20
DISK_DEPTH = 4


def run_ceiling(setup: Setup, line: str) -> dict[str, float]:
    command = [str(setup.build / "ceiling"), line, "--json", "--runs", "1"]
    command += ["--dir", str(setup.directory), "--seconds", str(setup.seconds)]
    command += ["--connections", str(CONNECTIONS)]
    with process(command, {setup.client_core, setup.server_core}) as child:
        result = result_of(child, "the ceiling", timeout=setup.seconds + PATIENCE_SECONDS)
    return {key: result[key] for key in ("mb_per_second", "cpu_seconds_per_gb")}


def write_to_disk(setup: Setup) -> dict[str, float]:
    """The disk's own rate: direct writes to new files, several at once, and a sync."""
    blocks = setup.scaled(SUSTAINED_BYTES / BLOCK_BYTES / DISK_DEPTH)

    def write(file: int) -> None:
        with mmap.mmap(-1, BLOCK_BYTES) as block:  # aligned, as direct writes need
            block.write(os.urandom(BLOCK_BYTES))
            for _ in range(blocks):
                os.write(file, block)
        os.fdatasync(file)

    flags = os.O_CREAT | os.O_WRONLY | os.O_DIRECT
    with tempfile.TemporaryDirectory(dir=setup.directory) as parent, ThreadPoolExecutor() as pool:
        files = [os.open(f"{parent}/{number}", flags) for number in range(DISK_DEPTH)]
        began = time.perf_counter()
        try:
            list(pool.map(write, files))
            seconds = time.perf_counter() - began
        finally:
            for file in files:
                os.close(file)
    return {"mb_per_second": blocks * DISK_DEPTH * BLOCK_BYTES / 1e6 / seconds}


def write_sustained(server: Server) -> dict[str, float]:
    """The time includes a last sync, so that the page cache is no help."""
    synced = []

    def sync() -> None:
        os.sync()
        synced.append(time.time())

    with server.topic(WRITE.partitions) as topic:
        size = server.setup.scaled(SUSTAINED_BYTES)
        result = server.bench("produce", *WRITE.flags(topic), "--bytes", size, then=sync)
        seconds = synced[0] - result["start_time_us"] / 1e6
        WRITE.verify(server, topic, result["messages"])
    return throughput_of(result) | {"mb_per_second": result["bytes"] / 1e6 / seconds}


def measure(suite: Suite) -> None:
    setup = suite.setup
    suite.peer = "the ceiling"
    for line, load in LINES.items():
        if suite.wants(name := f"{load.name}: {line}"):
            with running_headrace(setup) as server, load.on(server) as run:
                suite.compare(name, {OURS: run, line: partial(run_ceiling, setup, line)})
    if suite.wants(name := f"{SUSTAINED}: direct writes"):
        with running_headrace(setup) as server:
            sides = {OURS: partial(write_sustained, server), "disk": partial(write_to_disk, setup)}
            suite.compare(name, sides, warm_ups=0)
