"""The same protocol over TLS, where replies cannot go straight from a file to the socket."""

import ssl
from contextlib import closing

import pytest

from harness import KIB, MIB
from harness.batch import Polled, numbered
from harness.client import Client, poll_body
from harness.protocol import Command, Strategy
from harness.server import ServerError
from harness.storage import fill
from harness.wire import decode


def test_small_and_large_messages_make_the_round_trip(tls_server):
    client = tls_server.login()
    topic = client.make_topic(segment_size=MIB)
    payloads = fill(client, topic, mebibytes=12)
    for payload in b"small", bytes(3 * MIB):
        client.send(topic, [payload])
        payloads.append(payload)

    assert client.payloads(topic) == payloads
    assert client.poll(topic, Strategy.OFFSET, 3, count=70).payloads == payloads[3:73]


def test_requests_that_share_a_record_are_all_answered(tls_server):
    client = tls_server.login()
    topic = client.make_topic()
    payloads = numbered(100, size=KIB)
    sends = [client.send_request(topic, [payload]) for payload in payloads]
    poll = client.request(Command.POLL, poll_body(topic))

    client.write(*sends, poll)

    for send in sends:
        client.reply_to(send)
    assert decode(client.reply_to(poll), Polled.read).payloads == payloads


def test_failed_handshakes_disturb_nobody(tls_server):
    client = tls_server.login()

    with pytest.raises(ssl.SSLCertVerificationError):
        Client(tls_server.port, ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
    with closing(Client(tls_server.port)) as plain:
        plain.write(plain.request(Command.PING))
        assert plain.read_to_end() == []

    assert client.streams() == []


def test_a_handshake_that_never_starts_is_timed_out(tls_server):
    tls_server.settings["connections.login_timeout"] = "200ms"
    tls_server.restart()

    with closing(Client(tls_server.port)) as silent:
        assert silent.read_to_end() == []


def test_a_key_that_does_not_match_stops_the_start(new_server, certificates):
    wrong_key = certificates.authority.with_suffix(".key")
    server = new_server({"tls.cert_file": certificates.certificate, "tls.key_file": wrong_key})

    with pytest.raises(ServerError, match=r"exited with code [12] "):
        server.start()

    assert str(wrong_key) in server.log


def test_a_tls_client_on_a_plain_port_is_pointed_out_in_the_log(server, certificates):
    with pytest.raises(OSError):
        Client(server.port, certificates.client_context())

    server.wait_for_log("WARN .* the client speaks TLS, but tls.cert_file is not set")
