"""Gives a new server each job at a usual size and at ten times that, and compares the costs."""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

from harness.api import WITH_HTTP, Api, path_of
from harness.batch import numbered
from harness.kafka_batch import Record, encode_batch
from harness.kafka_client import WITH_KAFKA, KafkaClient
from harness.kafka_groups import Member
from harness.protocol import Strategy
from harness.server import Server
from harness.session_client import SessionClient
from harness.waiting import wait_until
from harness.wire import Group
from rig import (
    BUILD,
    BenchError,
    cpu_clock,
    forget_peak,
    memory_mb,
    print_table,
    raise_file_limit,
    until_stopped,
)

TIMES = 10
SETTINGS = WITH_HTTP | WITH_KAFKA | {"threads": 1, "retention.interval": "100ms"}
Job = Callable[[Any, Any, int], None]
JOBS: dict[str, tuple[int, Job]] = {}


def job(name: str, usual: int) -> Callable[[Job], Job]:
    """It is given the server, a client of it, and its size."""

    def register(work: Job) -> Job:
        JOBS[name] = usual, work
        return work

    return register


def expect(found: int, size: int) -> None:
    if found != size:
        raise BenchError(f"a job of {size} came to {found}")


def kafka_of(server: Any) -> "closing[Any]":
    return closing(KafkaClient(server.kafka_port))


@job("Streams, made, listed and deleted", 1000)
def streams(_: Any, client: Any, size: int) -> None:
    for number in range(size):
        client.create_stream(f"s{number}")
    expect(len(client.streams()), size)
    for number in range(size):
        client.delete_stream(f"s{number}")


@job("Topics in a stream, each with a message, listed by every protocol", 1000)
def topics(server: Any, client: Any, size: int) -> None:
    client.create_stream("shop")
    for number in range(size):
        client.create_topic("shop", f"t{number}")
        client.send(("shop", f"t{number}"), [b"one"])
    expect(len(client.topics("shop")), size)
    expect(len(Api(server).login().get("/streams/shop/topics")), size)
    with kafka_of(server) as kafka:
        expect(len(kafka.call("Metadata", topics=None).topics), size)


@job("Partitions in a topic, each written and read", 2000)
def partitions(_: Any, client: Any, size: int) -> None:
    topic = client.make_topic(partitions=0)
    for done in range(0, size, 1000):
        client.create_partitions(topic, min(size - done, 1000))
    for number in range(size):
        client.send(topic, [b"one"], number)
    expect(sum(len(client.poll(topic, partition=n).messages) for n in range(size)), size)


@job("Connections that log in, and leave", 1000)
def connections(server: Any, client: Any, size: int) -> None:
    token = client.create_token("many")
    others = [server.login(token) for _ in range(size)]
    expect(len(client.clients()) - 1, size)
    for other in others:
        other.close()
    wait_until(lambda: client.stats().clients == 1, "the clients to be gone")


@job("Sessions of Iggy 0.10, each with a send", 1000)
def sessions(server: Any, client: Any, size: int) -> None:
    topic = client.make_topic()
    for _ in range(size):
        session = SessionClient(server).login()
        session.offset_of(session.send_request(topic, [b"one"]))
        session.connection.close()
    expect(client.partition(topic).messages, size)


@job("Iggy groups of a topic, each with a member that commits", 1000)
def groups(server: Any, client: Any, size: int) -> None:
    topic, member = client.make_topic(), server.login()
    client.send(topic, [b"one"])
    for number in range(size):
        client.create_group(topic, f"g{number}")
        member.join(topic, f"g{number}")
        member.poll(topic, Strategy.NEXT, consumer=Group(f"g{number}"), commit=True)
    expect(len(client.groups(topic)), size)


@job("Members that join an Iggy group, on 1,000 partitions", 100)
def members(server: Any, client: Any, size: int) -> None:
    topic = client.make_topic(partitions=1000)
    client.create_group(topic, "g")
    for _ in range(size):
        server.login().join(topic, "g")
    expect(len(client.group(topic, "g").members), size)


@job("Kafka groups, each with a member that commits", 1000)
def kafka_groups(server: Any, _: Any, size: int) -> None:
    with kafka_of(server) as kafka:
        topic = kafka.make_topic()
        for number in range(size):
            member = Member(kafka, f"g{number}", instance="only")
            member.join()
            member.sync({member: b""})
            expect(member.commit(topic, 1), 0)
        expect(len(kafka.call("ListGroups").groups), size)


@job("Single consumers of a partition", 400)
def consumers(_: Any, client: Any, size: int) -> None:
    topic = client.make_topic()
    client.send(topic, [b"one"])
    polls = (client.poll(topic, Strategy.NEXT, consumer=n, commit=True) for n in range(size))
    expect(sum(len(polled.messages) for polled in polls), size)


@job("HTTP polls that wait, woken by one message", 400)
def waits(server: Any, client: Any, size: int) -> None:
    topic, api = client.make_topic(), Api(server).login()
    parked = [api.connect().begin("GET", path_of(topic, "/messages?wait=5m")) for _ in range(size)]
    api.settle()
    client.send(topic, [b"one"])
    expect(sum(exchange.raw_reply()[0].status == 200 for exchange in parked), size)
    for exchange in parked:
        exchange.close()


@job("Messages in one batch of each protocol, read by the others", 20_000)
def batch(server: Any, client: Any, size: int) -> None:
    topic, payloads = client.make_topic(stream="kafka"), numbered(size)
    client.send(topic, payloads)
    with kafka_of(server) as kafka:
        kafka.append("events", encode_batch(payloads, "lz4"))
        expect(len(kafka.values("events")) // 2, size)
    expect(len(client.poll(topic, Strategy.OFFSET, size, count=size).messages), size)


@job("Batches in a partition, each looked up", 5000)
def batches(_: Any, client: Any, size: int) -> None:
    topic = client.make_topic()
    for payload in numbered(size):
        client.send(topic, [payload])
    polls = (client.poll(topic, Strategy.OFFSET, n * 7919 % size, count=1) for n in range(size))
    expect(sum(len(polled.messages) for polled in polls), size)


@job("Keys, each written twice and compacted", 50_000)
def keys(server: Any, client: Any, size: int) -> None:
    options = {"cleanup_policy": "compact", "compaction_min_lag": "1h"}
    topic = client.make_topic(stream="kafka", **options)
    records = [Record(b"v", b"%d" % number) for number in range(size)]
    with kafka_of(server) as kafka:
        for data in [encode_batch(records[at : at + 1000]) for at in range(0, size, 1000)] * 2:
            kafka.append("events", data)
    client.update_topic(topic, "events", compaction_min_lag="1ms", compaction_max_lag="1ms")
    wait_until(lambda: client.partition(topic).messages == size, "the compaction")


def cost(work: Job, size: int, directory: Path) -> tuple[float, float]:
    """The server's CPU seconds and the rise of its peak in MB, the next start's CPU included."""
    with tempfile.TemporaryDirectory(prefix="bench-", dir=directory) as path:
        server = Server(Path(path), SETTINGS)
        with closing(server):
            server.start()
            client, clock = server.login(), cpu_clock(server.pid)
            seconds, peak = -time.clock_gettime(clock), -memory_mb(server.pid, "VmRSS")
            forget_peak(server.pid)
            work(server, client, size)
            seconds += time.clock_gettime(clock)
            peak += memory_mb(server.pid, "VmHWM")
            server.restart(kill=True)
            return seconds + time.clock_gettime(cpu_clock(server.pid)), peak


def measure() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench growth", description=__doc__)
    parser.add_argument("--only", default="", metavar="TEXT", help="jobs with this in their name")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the sizes (default: 1)")
    parser.add_argument("--dir", type=Path, default=BUILD, help="where to write (default: build)")
    arguments = parser.parse_args()
    raise_file_limit()
    rows = [["Job", "Size", "CPU, ms", f"At {TIMES} times", "Ratio", "MB", f"At {TIMES} times"]]
    for name, (usual, work) in JOBS.items():
        if arguments.only in name:
            print(name, file=sys.stderr)
            size = max(round(usual * arguments.scale), 1)
            small, large = (cost(work, each, arguments.dir) for each in (size, size * TIMES))
            times = f"{small[0] * 1000:.0f}", f"{large[0] * 1000:.0f}", f"{large[0] / small[0]:.1f}"
            rows.append([name, f"{size:,}", *times, f"{small[1]:.1f}", f"{large[1]:.1f}"])
    print_table(rows)


if __name__ == "__main__":
    sys.exit(until_stopped(measure))
