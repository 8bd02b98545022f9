"""What the server says about itself and its clients."""

import os
import re
import shutil
import socket
from pathlib import Path

import pytest

from harness import MIB
from harness.client import refused
from harness.protocol import Command, Status
from harness.storage import fill, segment_files
from harness.waiting import now_us, wait_until
from harness.wire import permissions

TCP = 1
LEADER = HEALTHY = 0


def test_the_cluster_is_one_healthy_leader_at_this_address(server, client):
    name, (node,) = client.cluster()

    assert name
    assert node.name
    assert (node.role, node.status) == (LEADER, HEALTHY)
    assert f"{node.host}:{node.tcp_port}" == server.address
    assert (node.quic_port, node.websocket_port) == (0, 0)


def test_the_snapshot_is_unavailable(client):
    with refused(Status.UNAVAILABLE):
        client.call(Command.SNAPSHOT, bytes([1, 1, 1]))


def test_clients_are_listed_with_their_user_address_and_groups(server, client, topic):
    user = client.create_user("alice", "secret", permissions("read_topics"))
    client.create_group(topic, "first")
    client.create_group(topic, "second")
    alice = server.login("alice", "secret")
    alice.join(topic, "second")

    me = alice.me()

    assert (me.user_id, me.transport, me.groups) == (user.id, TCP, [(0, 0, 1)])
    assert me.address == "{}:{}".format(*alice.socket.getsockname())
    assert client.client(me.id) == me
    assert {c.id: c.group_count for c in client.clients()} == {client.me().id: 0, me.id: 1}

    alice.close()
    wait_until(lambda: client.client(me.id) is None, "the client to be forgotten")


def test_stats_count_what_is_stored(server, client):
    def counts() -> tuple:
        stats = client.stats()
        return stats.streams, stats.topics, stats.partitions, stats.groups, stats.messages

    assert counts() == (0, 0, 0, 0, 0)
    client.make_topic("idle", 2, stream="other")
    topic = client.make_topic(partitions=3, segment_size=MIB)
    client.make_topic("idle")
    client.create_group(topic, "readers")
    payloads = fill(client, topic, mebibytes=3)
    server.login()

    stats = client.stats()

    assert counts() == (2, 3, 6, 1, len(payloads))
    assert stats.clients == 2
    assert stats.message_bytes == client.topic(topic).size >= 3 * MIB
    assert stats.segments == len(segment_files(server)) + 5, "an empty partition counts as one"
    client.delete_stream(topic.stream)
    assert counts() == (1, 1, 2, 0, 0)


def test_stats_give_the_disk_traffic_that_the_kernel_counts(server, client, topic):
    def kernel_count(name: str) -> int:
        return int(re.search(rf"\n{name}: (\d+)", Path(f"/proc/{server.pid}/io").read_text())[1])

    fill(client, topic, mebibytes=4)
    client.flush(topic)
    with segment_files(server)[0].open("rb") as segment:
        os.posix_fadvise(segment.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    client.read_all(topic)
    read, written = kernel_count("read_bytes"), kernel_count("write_bytes")

    stats = client.stats()

    assert read <= stats.read_bytes <= kernel_count("read_bytes")
    assert written <= stats.written_bytes <= kernel_count("write_bytes")


def test_stats_describe_this_process_and_machine(new_server):
    server = new_server()
    launched = now_us()
    server.start()

    stats = server.login().stats()

    assert stats.pid == server.pid
    assert launched - 1_000_000 <= stats.start_time <= now_us()
    assert 0 < stats.run_time <= now_us() - launched + 1_000_000
    assert stats.threads == server.process_status("Threads")
    assert 0 < stats.memory <= server.process_status("VmHWM") + 4 * MIB
    assert stats.total_memory <= os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    assert 0 < stats.available_memory <= stats.total_memory
    assert 0 <= stats.cpu <= 100 * os.cpu_count()
    assert 0 <= stats.total_cpu <= 100 * os.cpu_count()
    assert stats.total_disk == pytest.approx(shutil.disk_usage(server.data_dir).total, rel=0.01)
    assert 0 < stats.free_disk < stats.total_disk
    assert (stats.host, stats.kernel) == (socket.gethostname(), os.uname().release)
    assert all((stats.os, stats.os_version, stats.server_version, stats.semver))
    assert stats.cache_entries == 0
