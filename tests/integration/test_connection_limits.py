"""What one connection can cost the server and the other clients."""

import socket

import pytest

from harness import KIB, MIB
from harness.batch import Polled, numbered
from harness.client import EvictedError, RefusedError, login_body, poll_body
from harness.protocol import FRAME_BYTES_MAX, HEADER_BYTES, U32_MAX, Command, Kind, Status
from harness.server import ROOT
from harness.storage import fill, partition_directories
from harness.waiting import wait_until
from harness.wire import decode, s32

LOGIN_FRAME_BYTES_MAX = 8 * KIB
TOO_LARGE = Status.INVALID_FORMAT, Status.UNAUTHENTICATED


def is_served(client) -> bool:
    try:
        client.ping()
    except (ConnectionError, EvictedError, RefusedError):
        return False
    return True


def ask_for_everything(client, topic, times: int):
    """Pipelines polls for the whole partition, and reads none of the replies."""
    request = client.request(Command.POLL, poll_body(topic, count=U32_MAX))
    client.write(*[request] * times)
    client.socket.recv(1, socket.MSG_PEEK)
    return request


def test_a_frame_before_login_is_limited(server):
    def login_request(client, frame_bytes: int):
        start = login_body(*ROOT)[:-4]
        context = b"x" * (frame_bytes - HEADER_BYTES - len(start) - 4)
        return client.request(Command.LOGIN, start + s32(context))

    within, beyond = server.connect(), server.connect()

    within.exchange(login_request(within, LOGIN_FRAME_BYTES_MAX))
    beyond.write(bytes(login_request(beyond, LOGIN_FRAME_BYTES_MAX + 1))[:HEADER_BYTES])

    (answer,) = beyond.read_to_end()
    assert answer.kind == Kind.EVICTION or answer.status in TOO_LARGE


def test_the_limit_returns_after_logout(client):
    client.logout()
    request = client.request(Command.PING)
    request.size = MIB

    client.write(request)

    (answer,) = client.read_to_end()
    assert answer.kind == Kind.EVICTION or answer.status in TOO_LARGE


@pytest.mark.settings({"connections.login_timeout": "2s"})
def test_a_connection_that_does_not_log_in_is_closed_whatever_it_does(server, client):
    silent, halfway, pinging = server.connect(), server.connect(), server.connect()
    halfway.write(bytes(halfway.request(Command.PING))[:100])

    wait_until(lambda: not is_served(pinging), "the connection to be closed")

    for connection in silent, halfway:
        assert all(frame.kind == Kind.EVICTION for frame in connection.read_to_end())
    assert is_served(client)


@pytest.mark.settings({"connections.login_timeout": "500ms"})
def test_guessing_passwords_does_not_put_the_deadline_off(server):
    guesser = server.connect()
    guesses = [guesser.request(Command.LOGIN, login_body("iggy", "wrong")) for _ in range(300)]

    guesser.write(*guesses)

    assert len(guesser.read_to_end()) < len(guesses)


def test_a_claimed_size_reserves_no_memory(server, client):
    claimants = [server.login() for _ in range(32)]
    before = server.process_status("VmData")

    for claimant in claimants:
        ping = claimant.request(Command.PING)
        claim = claimant.request(Command.SEND, bytes(KIB))
        claim.size = FRAME_BYTES_MAX
        # One write, so that the answer to the ping shows that the claim has been read.
        claimant.write(ping, claim)
        claimant.reply_to(ping)
    client.create_stream("a round trip through the server's other threads")

    assert server.process_status("VmData") - before < len(claimants) * FRAME_BYTES_MAX / 16


@pytest.mark.settings({"connections.max": 4})
def test_connections_are_limited_and_a_closed_one_frees_its_place(server):
    admitted = [server.login() for _ in range(4)]

    assert not is_served(server.connect())
    assert all(map(is_served, admitted))

    admitted[0].close()
    wait_until(lambda: is_served(server.connect()), "a place to be free")


@pytest.mark.settings({"threads": 1})
@pytest.mark.parametrize("batch", [2, 1000], ids=["small batches", "large batches"])
def test_a_reader_that_does_not_read_costs_little_and_delays_nobody(server, client, topic, batch):
    payloads = numbered(4000, size=KIB)
    for start in range(0, len(payloads), batch):
        client.send(topic, payloads[start : start + batch])
    slow = server.login()
    other = client.make_topic("other")
    before = server.process_status("RssAnon")

    request = ask_for_everything(slow, topic, times=200)

    for payload in numbered(200):
        client.send(other, [payload])
    assert client.payloads(other) == numbered(200)
    assert client.payloads(topic) == payloads
    assert server.process_status("RssAnon") - before < 200 * MIB, "it asked for 800 MiB"
    for _ in range(5):
        assert decode(slow.reply_to(request), Polled.read).payloads == payloads


@pytest.mark.parametrize("remove", ["purge_topic", "delete_topic"])
def test_a_reply_in_flight_outlives_the_removal_of_its_messages(server, client, remove):
    topic = client.make_topic(segment_size=MIB)
    payloads = fill(client, topic, mebibytes=24)
    (directory,) = partition_directories(server)
    slow = server.login()
    request = ask_for_everything(slow, topic, times=1)

    getattr(client, remove)(topic)
    client.send(client.make_topic("successor"), [bytes(MIB)] * 8)

    received = decode(slow.reply_to(request), Polled.read).payloads
    assert received
    assert received == payloads[: len(received)]
    wait_until(lambda: not directory.exists(), "the files to go once the reply is read")


@pytest.mark.settings({"connections.stall_timeout": "1s"})
def test_a_stalled_reader_or_writer_is_dropped_but_an_idle_client_is_not(server, client, topic):
    fill(client, topic, mebibytes=4)
    idle, reader, writer = server.login(), server.login(), server.login()

    ask_for_everything(reader, topic, times=50)
    writer.write(bytes(writer.send_request(topic, [bytes(MIB)]))[:-1])

    wait_until(lambda: len(client.clients()) == 2, "the stalled clients to be dropped")
    assert is_served(idle)


def test_clients_that_vanish_mid_reply_leave_no_descriptors_behind(server, client, topic):
    fill(client, topic, mebibytes=8)
    before = server.socket_count()

    for _ in range(20):
        vanishing = server.login()
        ask_for_everything(vanishing, topic, times=3)
        vanishing.close()

    wait_until(lambda: server.socket_count() == before, "the sockets to be closed")
    assert len(client.clients()) == 1
