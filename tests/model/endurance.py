"""Keeps one real server under the model's work, without faults, and under bursts of heavy traffic.
Fails if its memory or its descriptors are still growing in the end."""

import argparse
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from harness import MIB, keys
from harness.api import WITH_HTTP
from harness.barriers import Barrier
from harness.client import Client
from harness.kafka_client import WITH_KAFKA
from harness.server import BINARY, Server
from model.work import GUEST, STREAMS, Work

STEPS_A_ROUND, SAMPLES, ROWS = 300, 200, 10

# What is bounded by a count or an age has a low bound, so that it is full before it is judged.
SETTINGS = WITH_HTTP | WITH_KAFKA
SETTINGS |= {"change_log.resource_capacity": 1000, "change_log.activity_capacity": 1000}
SETTINGS |= {"http.max_sessions": 100, "sessions.timeout": "10s", "retention.interval": "100ms"}
SETTINGS |= {"encryption.key": keys.text(keys.key(1)), "kafka.auto_create_topics": "false"}


class RealMachine:
    """What the model's work needs of a machine."""

    def __init__(self, server: Server):
        self.iggy_port, self.kafka_port = server.port, server.kafka_port
        self.http_port = server.http_port

    def connect(self) -> Client:
        return Client(self.iggy_port)

    def note(self, event: str) -> None:
        pass

    def evict(self) -> None:
        pass


def work_until(server: Server, end: float, tally: Counter) -> None:
    machine, dice = RealMachine(server), random.Random(1)
    while time.monotonic() < end:
        work = Work(machine, dice, tally)
        work.found()
        for _ in range(STEPS_A_ROUND):
            work.step()
        if work.cuts:
            Barrier(work.iggy.link).delete()
        for stream in STREAMS:
            work.iggy.link.delete_stream(stream)
        work.iggy.link.delete_user(GUEST[0])
        work.hang_up()


def flood_until(server: Server, end: float, tally: Counter) -> None:
    """The topics last, and retention keeps them small."""
    options = {"segment_size": MIB, "max_partition_size": 4 * MIB}
    rates = {1: 2000, 100: 20_000}  # messages a second, by the size of their batches
    for batch in rates:
        server.login().make_topic(f"of-{batch}", 16, stream="bench", **options)
    command = [BINARY, "bench", "end-to-end", "--url", server.url, "--duration=2s", "--json"]
    while time.monotonic() < end:
        for batch, rate in rates.items():
            flags = f"--topic bench/of-{batch} --connections 16 --batch-size {batch} --rate {rate}"
            report = subprocess.run([*command, *flags.split()], check=True, stdout=subprocess.PIPE)
            tally["messages in bursts"] += json.loads(report.stdout)["messages"]


def is_flat(values: list[float], slack: float) -> bool:
    """The last quarter, against the second."""
    quarter = len(values) // 4
    early, late = values[quarter : 2 * quarter], values[-quarter:]
    return statistics.median(late) <= 1.05 * statistics.median(early) + slack


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev endure", description=__doc__)
    parser.add_argument("--minutes", type=float, default=20, help="default: 20")
    minutes = parser.parse_args().minutes
    memory, descriptors, tally = [], [], Counter()
    with (
        tempfile.TemporaryDirectory(dir=BINARY.parent) as path,
        closing(Server(Path(path), SETTINGS)) as server,
        ThreadPoolExecutor() as pool,
    ):
        server.start()
        end = time.monotonic() + minutes * 60
        loads = [pool.submit(load, server, end, tally) for load in (work_until, flood_until)]
        print("Minute  Median MB  Peak MB  Median descriptors  Peak", flush=True)
        while len(memory) < SAMPLES and not any(load.done() for load in loads):
            memory.append(server.process_status("VmRSS") / 1e6)
            descriptors.append(len(server.open_files()))
            if len(memory) % (count := SAMPLES // ROWS) == 0:
                mb, files = memory[-count:], descriptors[-count:]
                row = f"{minutes * len(memory) / SAMPLES:6.1f} {statistics.median(mb):10.1f}"
                print(
                    f"{row} {max(mb):8.1f} {statistics.median(files):19.0f} {max(files):5}",
                    flush=True,
                )
            time.sleep(max((end - time.monotonic()) / (SAMPLES - len(memory) + 1), 0))
        for load in loads:
            load.result()
    for name, number in sorted(tally.items()):
        print(f"{number:>14,}  {name}")
    passes = is_flat(memory, 1) and is_flat(descriptors, 5)
    print("Flat" if passes else "FAILED: still growing")
    return 0 if passes else 1


if __name__ == "__main__":
    sys.exit(main())
