"""Headrace in a hard case beside itself in the easy one, and the figures that stand alone."""

import base64
import os
import socket
import struct
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial

from harness.client import Client, poll_body
from harness.connection import LOOPBACK
from harness.kafka_client import KafkaClient
from harness.protocol import Command
from harness.real_kafka import free_ports
from harness.waiting import wait_until
from harness.wire import TopicPath
from loads import KIB, STORED_BYTES, Load, throughput_of
from matrix import OURS, Run, Setup, Suite
from rig import (
    PATIENCE_SECONDS,
    BenchError,
    cpu_clock,
    drop_from_cache,
    memory_mb,
    on_cores,
    process,
    raise_file_limit,
    result_of,
)
from servers import Server, new_data_dir, running_headrace, started_headrace

LARGE = Load("Read", 1000, KIB, 4, 1)
TAIL = Load("Tail", 1, 100, 1, 1, rate=1000)
MANY_PARTITIONS = "on 10,000 partitions, against 64"
ACROSS = "written by the other protocol, against its own"
BESIDE = "reader, against alone"
RESTART = "Restart after kill -9"
IDLE_CONNECTION = "An idle connection that has logged in, among 5,000"
SETTLE_SECONDS = 0.3  # before a server counts as idle
SYNC_SECONDS_MAX = 0.03
BATCH_FIELDS = struct.Struct(">q49xi")  # of Kafka's: the first offset and the count
READER_MB_PER_SECOND_MIN = 0.1
SLOW_READ_BYTES, SLOW_READ_SECONDS = 64 * KIB, 0.01


def port_of(server: Server) -> int:
    return int(server.address.rpartition(":")[2])


def many_partitions(suite: Suite) -> None:
    setup = suite.setup
    for batch_size in 1, 100:
        if not suite.wants(name := f"Write {batch_size} x 1 KiB {MANY_PARTITIONS}"):
            continue
        run_bytes = max(batch_size, 4) * KIB * 10_000  # so that a run reaches every partition
        few = Load("Write", batch_size, KIB, 16, 64, keeps_topic=True, run_bytes=run_bytes)
        with ExitStack() as stack:
            sides = {
                label: stack.enter_context(load.on(stack.enter_context(running_headrace(setup))))
                for label, load in (
                    ("10,000", replace(few, partitions=setup.scaled(10_000))),
                    ("64", few),
                )
            }
            suite.compare(name, sides)


def fetch_flat_out(
    server: Server, port: int, topic: str, batch: bytes, batches: int
) -> dict[str, float]:
    """Kafka's tools are too slow to show the server's rate. Each reply must end in `batch`'s
    records, of which this compares the first offset, the count and the last bytes."""
    reply = bytearray(2 * len(batch))
    clock = cpu_clock(server.pid)
    with ExitStack() as stack, on_cores({server.setup.client_core}):
        clients = [
            stack.enter_context(closing(KafkaClient(port))) for _ in range(LARGE.connections)
        ]
        wanted = {"partition": 0, "partition_max_bytes": len(batch) + 100}
        requests = []
        for number in range(batches):
            partitions = [wanted | {"fetch_offset": number * LARGE.batch_size}]
            body = clients[0].encode(
                "Fetch", 4, topics=[{"topic": topic, "partitions": partitions}]
            )
            requests.append(len(body).to_bytes(4, "big") + body)
        began, cpu_began = time.perf_counter(), time.clock_gettime(clock)
        for number, client in enumerate(clients):
            client.socket.sendall(requests[number % batches])
        done = 0
        while (seconds := time.perf_counter() - began) < server.setup.seconds or not done:
            connection = clients[done % len(clients)].socket
            connection.setblocking(True)
            size = int.from_bytes(connection.recv(4, socket.MSG_WAITALL), "big")
            connection.recv_into(reply, size, socket.MSG_WAITALL)
            connection.sendall(requests[(done + len(clients)) % batches])
            found = BATCH_FIELDS.unpack_from(reply, max(size - len(batch), 0))
            expected = done % batches * LARGE.batch_size, LARGE.batch_size
            if found != expected or reply[size - 16 : size] != batch[-16:]:
                raise BenchError(f"{topic}: the batch at offset {expected[0]} is not what was sent")
            done += 1
        cpu_seconds = time.clock_gettime(clock) - cpu_began
    size = done * LARGE.batch_size * LARGE.message_size
    return {"mb_per_second": size / 1e6 / seconds, "cpu_seconds_per_gb": cpu_seconds / size * 1e9}


def across_protocols(suite: Suite) -> None:
    """Both topics hold the same messages: the Kafka one gets a batch fetched from the other."""
    setup = suite.setup
    names = [f"{reader} reads 1000 x 1 KiB {ACROSS}" for reader in ("Iggy", "Kafka")]
    if not suite.wants(*names):
        return
    (port,) = free_ports(1)
    batch_bytes = LARGE.batch_size * LARGE.message_size
    batches = setup.scaled(STORED_BYTES / batch_bytes)
    with running_headrace(setup, "--kafka-listen", f"{LOOPBACK}:{port}") as server:
        iggy, kafka = server.create_topic(1), server.create_topic(1)
        LARGE.fill(server, iggy, batch_bytes)
        with closing(KafkaClient(port)) as client:
            fetched = client.fetch(iggy.replace("/", "."), partition_max_bytes=2 * batch_bytes)
            batch = bytes(fetched.records)
            for _ in range(batches + 1):
                client.append(kafka.replace("/", "."), batch)
        LARGE.fill(server, iggy, batches * batch_bytes)

        def poll(topic: str) -> dict[str, float]:
            return throughput_of(server.bench("consume", *LARGE.flags(topic), *setup.duration()))

        def fetch(topic: str) -> dict[str, float]:
            return fetch_flat_out(server, port, topic.replace("/", "."), batch, batches)

        suite.compare(names[0], {"other": partial(poll, kafka), "own": partial(poll, iggy)})
        suite.compare(names[1], {"other": partial(fetch, iggy), "own": partial(fetch, kafka)})


def read_cold(server: Server, topic: str, size: int, stop: threading.Event) -> int:
    """Of the newest topic. On the tailing client's core, so it takes only the time that this
    leaves. Returns the bytes read, as the next does."""
    os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    done = 0
    while not stop.is_set():
        drop_from_cache(max((server.data_dir / "logs").iterdir()))
        command = server.command("bench", "consume", *LARGE.flags(topic), "--bytes", size)
        with process(command, {server.setup.client_core}) as child:
            done += result_of(child, "the cold reader", PATIENCE_SECONDS)["bytes"]
    return done


def read_slowly(server: Server, topic: str, stop: threading.Event) -> int:
    """Asks for far more than its socket holds, and takes a little at a time."""
    os.sched_setaffinity(0, {server.setup.client_core})
    os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    with closing(Client(port_of(server))) as client:
        client.login("iggy", "iggy")
        body = poll_body(TopicPath(*topic.split("/")), count=50_000)
        client.write(*(client.request(Command.POLL, body) for _ in range(1000)))
        done = 0
        while not stop.wait(SLOW_READ_SECONDS):
            if not (data := client.socket.recv(SLOW_READ_BYTES)):
                raise BenchError("the slow reader lost its connection")
            done += len(data)
    return done


def run_beside(run: Run, other: Callable[[threading.Event], int]) -> dict[str, float]:
    stop = threading.Event()
    with ThreadPoolExecutor() as pool:
        began = time.perf_counter()
        beside = pool.submit(other, stop)
        try:
            time.sleep(SETTLE_SECONDS)
            figures = dict(run())
        finally:
            stop.set()
        rate = beside.result() / 1e6 / (time.perf_counter() - began)
    if rate < READER_MB_PER_SECOND_MIN:
        raise BenchError(f"the other reader got only {rate:.2f} MB/s")
    return figures | {"reader_mb_per_second": rate}


def other_readers(suite: Suite) -> None:
    names = [
        f"Tail 1 x 100 B, 1,000 a second, beside a {kind} {BESIDE}" for kind in ("cold", "slow")
    ]
    if not suite.wants(*names):
        return
    size = suite.setup.scaled(STORED_BYTES)
    with running_headrace(suite.setup) as server, TAIL.on(server) as tail:
        topic = server.create_topic(1)
        LARGE.fill(server, topic, size)
        readers = partial(read_cold, server, topic, size), partial(read_slowly, server, topic)
        for name, reader in zip(names, readers, strict=True):
            suite.compare(name, {"beside": partial(run_beside, tail, reader), "alone": tail})


@contextmanager
def restarts(setup: Setup, size: float, under_load: bool) -> Iterator[Run]:
    load = replace(LARGE, partitions=4)
    with new_data_dir(setup) as data_dir:
        with started_headrace(setup, data_dir) as server:
            server.prepare(None)
            stored = server.create_topic(load.partitions)
            load.fill(server, stored, setup.scaled(size))
            messages = server.count(stored)

        def kill_and_restart() -> dict[str, float]:
            with started_headrace(setup, data_dir) as server, ExitStack() as stack:
                server.prepare(None)
                topic = server.create_topic(load.partitions)
                pace = () if under_load else ("--rate", 10_000)
                command = server.command("bench", "produce", *load.flags(topic), *pace)
                command += ["--duration", "1m"]
                writer = stack.enter_context(
                    process(command, {setup.client_core}, log=subprocess.DEVNULL)
                )
                time.sleep(2 * setup.seconds)
                written = wait_until(partial(server.count, topic), "the first write")
                if writer.poll() is not None:
                    raise BenchError("the writer ended before the kill")
                server.child.kill()
                server.child.wait()
            with started_headrace(setup, data_dir) as server:
                server.prepare(None)
                load.verify(server, stored, messages)
                if server.count(topic) < written:
                    raise BenchError(f"the restart has lost messages of {topic}")
                server.ask("topic", "delete", topic)
                return {"ms": server.start_ms}

        yield kill_and_restart


def restart(suite: Suite) -> None:
    for pace, under_load in ("10 MB/s", False), ("full speed", True):
        if suite.wants(name := f"{RESTART} amid writes at {pace}, with 10 GB stored, against 1 GB"):
            with (
                restarts(suite.setup, 10e9, under_load) as more,
                restarts(suite.setup, 1e9, under_load) as less,
            ):
                suite.compare(name, {"10 GB": more, "1 GB": less}, warm_ups=0)


def encrypted(suite: Suite) -> None:
    setup = suite.setup
    key_file = setup.directory / "key"
    key_file.write_bytes(base64.b64encode(os.urandom(32)))
    for work, mode in ("Write", "produce"), ("Read", "consume"):
        if suite.wants(name := f"{work} 1000 x 1 KiB encrypted, against plain"):
            with running_headrace(setup, "--encryption-key-file", key_file) as server:

                def run(*flags: str, server: Server = server) -> dict[str, float]:
                    return throughput_of(server.bench(*flags, *setup.duration()))

                sides = {"encrypted": partial(run, mode, "--encrypt"), "plain": partial(run, mode)}
                suite.compare(name, sides)


def start(setup: Setup, *, is_new: bool) -> dict[str, float]:
    with new_data_dir(setup) as data_dir:
        for _ in range(1 if is_new else 2):
            with started_headrace(setup, data_dir) as server:
                pass
    return {"ms": server.start_ms}


def idle_memory(setup: Setup) -> dict[str, float]:
    with new_data_dir(setup) as data_dir, started_headrace(setup, data_dir) as server:
        time.sleep(SETTLE_SECONDS)
        return {"mb": memory_mb(server.pid, "VmRSS")}


def idle_connection(setup: Setup) -> dict[str, float]:
    raise_file_limit()
    count = setup.scaled(5000)
    with running_headrace(setup) as server, ExitStack() as stack:
        token = server.data_dir.with_name("token").read_text()
        time.sleep(SETTLE_SECONDS)
        before = memory_mb(server.pid, "VmRSS")
        for _ in range(count):
            stack.enter_context(closing(Client(port_of(server)))).login(token)
        return {"kb": (memory_mb(server.pid, "VmRSS") - before) * 1000 / count}


def background_producer(suite: Suite) -> None:
    if suite.wants(name := "The C background producer, a call for each 100 B"):
        with running_headrace(suite.setup) as server:

            def run() -> dict[str, float]:
                rate = server.bench("background", *suite.setup.duration())["messages_per_second"]
                return {"million_per_second": rate / 1e6}

            suite.compare(name, {OURS: run})


def rebuilds(suite: Suite) -> None:
    """On one server, as each topic takes a sync to create."""
    setup = suite.setup
    counts = setup.scaled(10_000), setup.scaled(100_000)
    names = {str(count): f"A mirror's rebuild of {count:,} topics" for count in counts}
    if not suite.wants(*names.values()):
        return
    with running_headrace(setup) as server:
        command = [str(setup.build / "rebuild"), f"iggy://iggy:iggy@{server.address}"]
        with process([*command, str(suite.rounds), *names], {setup.client_core}) as child:
            times = result_of(child, "rebuild", PATIENCE_SECONDS + counts[1] * SYNC_SECONDS_MAX)
    for count, name in names.items():
        suite.cells[name] = {OURS: {"ms": [seconds * 1000 for seconds in times[count]]}}


def measure(suite: Suite) -> None:
    setup = suite.setup
    suite.peer = "itself"
    for cells in many_partitions, across_protocols, encrypted, other_readers, restart:
        cells(suite)
    alone: dict[str, Run] = {
        "From exec to listening, in a new directory": partial(start, setup, is_new=True),
        "From exec to listening, in an existing directory": partial(start, setup, is_new=False),
        "Idle resident memory": partial(idle_memory, setup),
        IDLE_CONNECTION: partial(idle_connection, setup),
    }
    for name, run in alone.items():
        suite.compare(name, {OURS: run}, warm_ups=0)
    background_producer(suite)
    rebuilds(suite)
