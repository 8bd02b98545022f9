"""Under crowds and shortages, other clients are served and the server recovers by itself."""

import resource
import select
import socket
import struct
from contextlib import ExitStack, closing, suppress

import pytest

from harness import KIB
from harness.api import WITH_HTTP, Api
from harness.client import Client, login_body, refused
from harness.connection import LOOPBACK
from harness.kafka_batch import encode_batch
from harness.kafka_client import WITH_KAFKA, KafkaClient
from harness.protocol import Command, Status
from harness.waiting import DEADLINE_SECONDS, wait_until

pytestmark = pytest.mark.settings(WITH_HTTP | WITH_KAFKA)

CROWD = 1000  # of each protocol


@pytest.fixture(autouse=True, scope="module")
def _enough_descriptors():
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (before[1], before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, before)


def assert_newcomers_are_served(server) -> None:
    with closing(server.login()) as client, closing(KafkaClient(server.kafka_port)) as kafka:
        topic = client.make_topic(f"t{server.login().me().id}", stream="kafka")
        client.send(topic, [b"iggy"])
        kafka.append(topic.topic, encode_batch([b"kafka"]))
        Api(server).login().send(topic, [b"http"])
        assert client.payloads(topic) == [b"iggy", b"kafka", b"http"]


def halves_of_requests(server) -> dict[int, bytes]:
    """By port."""
    with closing(Client(server.port)) as client:
        iggy = bytes(client.request(Command.LOGIN, bytes(7000)))[:1000]
    return {
        server.port: iggy,
        server.kafka_port: struct.pack(">i", 8000) + bytes(100),
        server.http_port: b"POST /users/login HTTP/1.1\r\nHost: localhost\r\nCookie: ",
    }


def stall(stack: ExitStack, server, count: int) -> list[socket.socket]:
    stalled = []
    for port, half in halves_of_requests(server).items():
        for _ in range(count):
            stalled.append(socket.create_connection((LOOPBACK, port), DEADLINE_SECONDS))
            with suppress(ConnectionError):  # it has been turned away
                stack.enter_context(stalled[-1]).sendall(half)
    return stalled


@pytest.mark.settings({"connections.login_timeout": "1h"})
def test_thousands_of_stalled_connections_cost_little_and_hold_up_nobody(server):
    assert_newcomers_are_served(server)
    memory = server.process_status("RssAnon")
    with ExitStack() as stack:
        stall(stack, server, CROWD)
        wait_until(lambda: server.socket_count() > 3 * CROWD, "all to be accepted")
        assert_newcomers_are_served(server)
        grown = server.process_status("RssAnon") - memory
        assert server.is_sanitized or grown < 3 * CROWD * 32 * KIB
    wait_until(lambda: server.socket_count() < 20, "the sockets to be closed")


def test_thousands_that_send_a_byte_now_and_then_are_dropped(new_server):
    server = new_server(WITH_HTTP | WITH_KAFKA | {"root.password": "iggy"}, dev=False)
    server.settings["connections.login_timeout"] = "2s"
    server.start()
    client = server.login()
    with ExitStack() as stack:
        slow = set(stall(stack, server, CROWD))

        def trickle() -> bool:
            client.ping()
            for each in list(slow):
                try:
                    each.send(b"a")
                except ConnectionError:
                    slow.remove(each)
            return not slow

        wait_until(trickle, "the slow clients to be dropped")
        wait_until(lambda: server.socket_count() < 20, "the sockets to be closed")
    server.login().ping()


@pytest.mark.settings({"connections.login_timeout": "1h"})
def test_a_flood_of_logins_holds_up_no_other_host(server, client, topic):
    client.create_user("ann", "has never logged in")
    token = client.create_token("token")
    guessers, answers = [server.connect() for _ in range(CROWD)], select.poll()
    for number, guesser in enumerate(guessers):
        guesser.write(guesser.request(Command.LOGIN, login_body("iggy", f"guess {number}")))
        answers.register(guesser.socket, select.POLLIN)
    answered = len(answers.poll(0))

    with closing(Client(server.port, source="127.0.0.2")) as elsewhere:
        elsewhere.login("ann", "has never logged in")
        elsewhere.change_password("ann", "has never logged in", "needs a new hash")
    server.login(token).send(topic, [b"by a token"])
    server.login().send(topic, [b"by a known password"])

    assert len(answers.poll(0)) - answered < (CROWD - answered) / 2, "they waited for the flood"


def test_connections_cannot_take_the_descriptors_that_files_need(new_server):
    server = new_server(WITH_HTTP | WITH_KAFKA | {"connections.login_timeout": "1h", "threads": 1})
    server.prefix = "prlimit", "--nofile=128"
    server.start()
    client = server.login()
    with ExitStack() as stack:
        stall(stack, server, 100)
        server.wait_for_log("turned away")
        topic = client.make_topic(partitions=200, durability="persisted")
        for partition in range(200):
            client.send(topic, [b"during"], partition)
            client.store_offset(topic, 0, 0, partition)
    wait_until(lambda: server.socket_count() < 10, "the sockets to be closed")
    assert_newcomers_are_served(server)


@pytest.mark.settings({"connections.login_timeout": "1h"})
def test_a_server_that_runs_out_of_descriptors_serves_on_and_recovers(server, client):
    """The limit falls below what the server has planned for, as when the system's runs out."""
    topic = client.make_topic(durability="persisted")
    client.send(topic, [b"before"])
    limits = resource.prlimit(server.pid, resource.RLIMIT_NOFILE)
    # To none, or a descriptor that the server closes meanwhile could be used again.
    resource.prlimit(server.pid, resource.RLIMIT_NOFILE, (0, limits[1]))
    with ExitStack() as stack:
        stall(stack, server, 30)
        server.wait_for_log("Too many open files")
        client.send(topic, [b"during"])
        client.create_stream("during")
        with refused(Status.IO_ERROR):
            client.store_offset(topic, 0, 1)  # the first, which needs a new file
    resource.prlimit(server.pid, resource.RLIMIT_NOFILE, limits)

    assert_newcomers_are_served(server)
    client.send(topic, [b"after"])
    client.store_offset(topic, 0, 2)
    assert client.payloads(topic) == [b"before", b"during", b"after"]
    assert "read-only" not in server.log
