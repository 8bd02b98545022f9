"""Measures our Python producer beside that of apache-iggy, against one server on loopback.

Both run the same code, which makes each message anew, and a run lasts until its shutdown has
returned. Their runs are interleaved because a machine's speed drifts, and each is checked against
the server's count of messages.
"""

import argparse
import asyncio
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import apache_iggy

import headrace
from rig import BUILD, BenchError, process
from servers import await_address

PACKAGES = (headrace, apache_iggy)
CALLS_PER_LOOK_AT_THE_CLOCK = 100
WARM_UP_SHARE = 0.2  # of a run


class Case(NamedTuple):
    is_background: bool
    batch_length: int  # 1 for send_one
    size: int

    def __str__(self) -> str:
        call = "send_one" if self.batch_length == 1 else f"send of {self.batch_length}"
        return f"{'background' if self.is_background else 'direct'} {call} x {self.size} B"


CASES = (
    Case(True, 1, 100),
    Case(True, 1000, 100),
    Case(False, 1, 100),
    Case(False, 1000, 100),
    Case(False, 1000, 1024),
)


async def send_until(deadline: float, producer: Any, message: Any, case: Case) -> int:
    payload, count = bytes(case.size), 0
    while time.perf_counter() < deadline:
        if case.batch_length == 1:
            for _ in range(CALLS_PER_LOOK_AT_THE_CLOCK):
                await producer.send_one(message(payload))
            count += CALLS_PER_LOOK_AT_THE_CLOCK
        else:
            await producer.send([message(payload) for _ in range(case.batch_length)])
            count += case.batch_length
    return count


async def messages_per_second(
    package: ModuleType, client: Any, case: Case, seconds: float
) -> float:
    mode = package.BackgroundProducerConfig() if case.is_background else None
    producer = await client.producer("bench", "bench", mode=mode)
    began = time.perf_counter()
    count = await send_until(began + seconds, producer, package.SendMessage, case)
    await producer.shutdown()
    elapsed = time.perf_counter() - began
    if (stored := (await client.get_topic("bench", "bench")).messages_count) != count:
        raise BenchError(f"{package.__name__} sent {count} messages, and {stored} are stored")
    await client.delete_stream("bench")
    return count / elapsed


async def compare(address: str, rounds: int, seconds: float) -> None:
    url = f"iggy://iggy:iggy@{address}"
    clients = {package: package.IggyClient.from_connection_string(url) for package in PACKAGES}
    for client in clients.values():
        await client.connect()
    print(f"Messages a second; medians of {rounds} runs of {seconds} s\n")
    print(f"{'':36}{'headrace':>12}{'apache-iggy':>14}{'ratio':>8}  range of the rounds")
    for case in CASES:
        rates: dict[ModuleType, list[float]] = {package: [] for package in PACKAGES}
        for package, client in clients.items():
            await messages_per_second(package, client, case, seconds * WARM_UP_SHARE)
        for number in range(rounds):
            for package in PACKAGES[:: -1 if number % 2 else 1]:
                rate = await messages_per_second(package, clients[package], case, seconds)
                rates[package].append(rate)
        ours, theirs = map(statistics.median, rates.values())
        ratios = [a / b for a, b in zip(*rates.values(), strict=True)]
        figures = f"{ours:12,.0f}{theirs:14,.0f}{statistics.median(ratios):8.2f}"
        print(f"{case!s:36}{figures}  {min(ratios):.2f} to {max(ratios):.2f}", flush=True)


def discard(descriptor: int) -> None:
    with open(descriptor, "rb") as log:
        log.read()


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench python", description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, help="runs of each case (default: 5)")
    parser.add_argument("--seconds", type=float, default=1, help="of each run (default: 1)")
    parser.add_argument("--binary", type=Path, default=BUILD / "headrace", help="the server")
    options = parser.parse_args()
    if options.rounds < 1 or not options.seconds > 0:
        parser.error("--rounds and --seconds must be above zero")
    with tempfile.TemporaryDirectory(prefix="headrace-bench-") as directory:
        command = [options.binary, "serve", "--dev", "--listen", "127.0.0.1:0"]
        command += ["--http-listen", "off", "--kafka-listen", "off"]
        command += ["--data-dir", directory]
        with process(command, os.sched_getaffinity(0), log=subprocess.PIPE) as server:
            assert server.stderr is not None
            address = await_address(server.stderr.fileno())
            # A full pipe would stop the server.
            threading.Thread(target=discard, args=[os.dup(server.stderr.fileno())]).start()
            asyncio.run(compare(address, options.rounds, options.seconds))


if __name__ == "__main__":
    try:
        main()
    except BenchError as error:
        sys.exit(f"bench: {error}")
