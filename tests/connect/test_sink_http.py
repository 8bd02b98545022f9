"""The sink `http`, against a receiver in Python."""

import base64
import json
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import unquote

import pytest

from harness import MIB
from harness.batch import Outgoing, numbered
from harness.connection import LOOPBACK
from harness.kafka_batch import SOME_TIME, Record
from harness.protocol import Command
from harness.sinks import (
    DEAD_LETTER,
    KAFKA_TOPIC,
    SERVER_SETTINGS,
    dead_letters,
    decoded,
    manual_example,
    produce,
    sink,
)
from harness.waiting import DEADLINE_SECONDS, wait_until
from harness.wire import identifiers, u32, u64

pytestmark = pytest.mark.settings(SERVER_SETTINGS)

PUT_BYTES_MAX = 4 * MIB


class Request(NamedTuple):
    method: str
    path: str
    headers: Message
    body: bytes
    peer_port: int
    time: float


class Reply(NamedTuple):
    code: int = 200
    body: bytes = b""
    headers: tuple[tuple[str, str], ...] = ()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        peer_port = self.client_address[1]
        request = Request(self.command, self.path, self.headers, body, peer_port, time.monotonic())
        self.server.requests.append(request)
        reply = self.server.answer(request)
        if reply.code < 300:
            self.server.accepted.append(body)
        self.send_response(reply.code)
        for header in (*reply.headers, ("Content-Length", len(reply.body))):
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(reply.body)

    def do_PUT(self) -> None:
        if int(self.headers["Content-Length"]) > PUT_BYTES_MAX:
            self.send_error(413)  # and hang up, with the body unread
        else:
            self.do_POST()

    def handle(self) -> None:
        with suppress(ConnectionError, ssl.SSLError):
            super().handle()

    def log_message(self, *_) -> None:
        """The tests look at `requests` instead."""


class Receiver(ThreadingHTTPServer):
    def __init__(self, tls: ssl.SSLContext | None):
        super().__init__((LOOPBACK, 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.address = f"{LOOPBACK}:{self.server_port}"
        self.url = f"{'https' if tls else 'http'}://{self.address}/hook"
        self.requests: list[Request] = []
        self.accepted: list[bytes] = []
        self.answer: Callable[[Request], Reply] = lambda _: Reply()


@pytest.fixture
def new_receiver(monkeypatch: pytest.MonkeyPatch) -> Iterator[Callable[..., Receiver]]:
    monkeypatch.setenv("no_proxy", "*")
    with ExitStack() as stack:

        def make(tls: ssl.SSLContext | None = None) -> Receiver:
            receiver = stack.enter_context(Receiver(tls))
            threading.Thread(target=receiver.serve_forever, args=(0.01,)).start()
            stack.callback(receiver.shutdown)
            return receiver

        yield make


@pytest.fixture
def receiver(new_receiver) -> Receiver:
    return new_receiver()


def test_each_payload_goes_as_it_is_over_one_connection(client, receiver, new_connect):
    topic = client.make_topic('../a: b%é"\u202e', partitions=2)
    payloads = [b'{ "a": 1 }', b"\0\xff\r\n", b"x" * (2 * MIB)]
    client.send(topic, [Outgoing(each, id=2**100 + n) for n, each in enumerate(payloads)], to=1)
    config = {"url": receiver.url + "?a=1", "method": "PUT", "headers": {"X-Key": "a=b; c"}}
    new_connect(sink("http", config, topic="/".join(topic))).start().wait_for(messages=3)
    assert receiver.accepted == payloads
    assert len({request.peer_port for request in receiver.requests}) == 1
    for offset, (method, path, headers, *_) in enumerate(receiver.requests):
        assert (method, path, headers["X-Key"]) == ("PUT", "/hook?a=1", "a=b; c")
        place = [headers[f"Headrace-{n}"] for n in ("Stream", "Topic", "Partition", "Offset", "Id")]
        assert list(map(unquote, place)) == [*topic, "1", str(offset), str(2**100 + offset)]
        assert headers["Content-Type"] == f"application/{'octet-stream' if offset else 'json'}"
        assert "Expect" not in headers


def test_the_idempotency_key_outlasts_a_retry_but_not_a_purge(client, topic, receiver, new_connect):
    receiver.answer = lambda _: Reply(500 if len(receiver.requests) == 2 else 200)
    client.send(topic, [b"a", b"b"])
    connect = new_connect(sink("http", {"url": receiver.url})).start()
    connect.wait_for(messages=2, lag=0)
    client.purge_topic(topic)
    client.send(topic, [b"c"])
    connect.wait_for(messages=3)
    assert [request.body for request in receiver.requests] == [b"a", b"b", b"b", b"c"]
    keys = [request.headers["Idempotency-Key"] for request in receiver.requests]
    assert [keys.index(key) for key in keys] == [0, 1, 1, 3]


def test_kafka_keys_and_tombstones_are_in_headers(server, client, receiver, new_connect):
    produce(server, [Record(b"v", b"k" * 5000), Record(b"", b""), Record(None, b"\r\nk")])
    config = {"url": receiver.url, "headers": {"content-type": "text/csv"}}
    connect = new_connect(sink("http", config, topic=KAFKA_TOPIC, dead_letter=DEAD_LETTER))
    connect.start().wait_for(messages=2, dead_letters=1)
    assert receiver.accepted == [b"", b""]
    empty, tombstone = (request.headers for request in receiver.requests)
    assert (empty["Headrace-Key"], empty["Headrace-Tombstone"]) == ("", None)
    assert base64.b64decode(tombstone["Headrace-Key"]) == b"\r\nk"
    assert tombstone["Headrace-Tombstone"] == "true"
    assert tombstone["Headrace-Time-Us"] == str(SOME_TIME * 1000)
    assert tombstone.get_all("Content-Type") == ["text/csv"]
    assert "fits no header" in dead_letters(client)[0][1]


@pytest.mark.parametrize("form", ["array", "lines"])
def test_a_refused_batch_is_narrowed_to_its_culprit(client, topic, receiver, new_connect, form):
    receiver.answer = lambda r: (
        Reply(422, b"no\nway\n") if b"<message 13>" in r.body else Reply(204)
    )
    sent = numbered(40)
    client.send(topic, sent)
    config = {"url": receiver.url, "format": form}
    connect = new_connect(sink("http", config, dead_letter=DEAD_LETTER)).start()
    connect.wait_for(messages=39, dead_letters=1)
    read = json.loads if form == "array" else lambda body: map(json.loads, body.splitlines())
    assert len(list(read(receiver.requests[0].body))) == 40
    arrived = [decoded(each, "payload") for body in receiver.accepted for each in read(body)]
    assert arrived == sent[:13] + sent[14:]
    assert dead_letters(client) == [(sent[13], rf"{receiver.address} answered 422: no\x0away")]
    media_type = "application/json" if form == "array" else "application/x-ndjson"
    assert receiver.requests[0].headers["Content-Type"] == media_type


def test_only_statuses_that_blame_the_message_make_dead_letters(
    client, topic, new_receiver, new_connect
):
    receiver, elsewhere = new_receiver(), new_receiver()
    final = [b"400", b"413", b"415", b"422", b"431"]
    passing = b"401 403 404 405 408 409 429 301 302 307 308 500 502 503".split()
    refused = set()

    def answer(request: Request) -> Reply:
        if request.body in refused:
            return Reply()
        refused.add(request.body)
        return Reply(int(request.body), headers=(("Location", elsewhere.url),))

    receiver.answer = answer
    client.send(topic, passing + final)
    connect = new_connect(sink("http", {"url": receiver.url}, dead_letter=DEAD_LETTER)).start()
    connect.wait_for(messages=len(passing), dead_letters=len(final))
    assert receiver.accepted == passing
    assert [payload for payload, _ in dead_letters(client)] == final
    assert not elsewhere.requests


def test_without_dead_letter_it_stops_before_the_message(client, topic, receiver, new_connect):
    receiver.answer = lambda request: Reply(400 if request.body == b"bad" else 200)
    client.send(topic, [b"one", b"bad", b"two"])
    connect = new_connect(sink("http", {"url": receiver.url}))
    for _ in range(2):
        assert f"offset 1: {receiver.address} answered 400" in connect.run()
    assert [request.body for request in receiver.requests] == [b"one", b"bad", b"bad"]


def test_a_503_shows_in_the_status_and_loses_nothing_across_a_restart(
    client, topic, receiver, new_connect
):
    receiver.answer = lambda _: Reply(503, b"down for now")
    client.send(topic, [b"record"])
    connect = new_connect(sink("http", {"url": receiver.url}, dead_letter=DEAD_LETTER)).start()
    for kill in False, True:
        status = connect.wait_for(state="retrying")
        assert "answered 503: down for now" in status["error"]
        assert (status["messages"], status["lag"]) == (0, 1)
        connect.restart(kill=kill)
    receiver.answer = lambda _: Reply()
    connect.wait_for(state="running", messages=1, dead_letters=0, lag=0, error=None)
    assert receiver.accepted == [b"record"]


@pytest.mark.parametrize("delivered", [0, 1])
def test_what_is_removed_while_the_target_is_down_is_one_gap(
    client, topic, receiver, new_connect, delivered
):
    receiver.answer = lambda request: Reply(200 if request.body == b"first" else 503)
    client.send(topic, [b"first"] * delivered + [b"lost", b"lost", b"last"])
    connect = new_connect(sink("http", {"url": receiver.url})).start()
    connect.wait_for(state="retrying", messages=delivered, lag=3)
    client.call(Command.TRIM, identifiers(*topic) + u32(0) + u64(delivered + 2))
    wait_until(lambda: [each.body for each in receiver.requests].count(b"last") > 2, "retries")
    receiver.answer = lambda _: Reply()
    connect.wait_for(messages=delivered + 1, gaps=1, gap_offsets=2)


def test_an_offset_from_before_a_purge_skips_nothing_after_it(client, topic, receiver, new_connect):
    def answer(request: Request) -> Reply:
        if request.body != b"old 2":
            return Reply()
        client.purge_topic(topic)
        client.send(topic, new)
        return Reply(503)

    new = [b"new 0", b"new 1", b"new 2"]
    client.send(topic, [b"old 0", b"old 1", b"old 2"])
    receiver.answer = answer
    connect = new_connect(sink("http", {"url": receiver.url}, backoff_min="1h", backoff_max="1h"))
    connect.start().wait_for(state="retrying")
    connect.restart(kill=True)
    wait_until(lambda: new[-1] in receiver.accepted, "the last message")
    assert receiver.accepted == [b"old 0", b"old 1", *new]


def test_retry_after_is_waited_out_but_not_by_a_stop(client, topic, receiver, new_connect):
    delays = iter(["1", "86400"])
    receiver.answer = lambda _: Reply(429, headers=(("Retry-After", next(delays)),))
    client.send(topic, [b"record"])
    connect = new_connect(sink("http", {"url": receiver.url})).start()
    wait_until(lambda: len(receiver.requests) == 2, "the second request")
    assert receiver.requests[1].time - receiver.requests[0].time >= 1
    wait_until(lambda: "answered 429" in (connect.status()["error"] or ""), "the reason")
    connect.stop()
    assert len(receiver.requests) == 2


@pytest.mark.parametrize("timeout", ["100ms", "1h"])
def test_silence_meets_the_timeout_or_a_stop(client, topic, receiver, new_connect, timeout):
    over = threading.Event()
    receiver.answer = lambda _: over.wait(2 * DEADLINE_SECONDS) and Reply(500)
    client.send(topic, [b"record"])
    connect = new_connect(sink("http", {"url": receiver.url, "timeout": timeout})).start()
    wait_until(lambda: receiver.requests, "the request")
    if timeout == "100ms":
        assert "timed out" in connect.wait_for(state="retrying")["error"]
    connect.stop()
    over.set()
    assert client.offset(topic, "connect.out") is None


def test_a_huge_reply_is_cut_off_and_its_status_counts(client, topic, receiver, new_connect):
    receiver.answer = lambda request: Reply(int(request.body), b"long " * (4 * MIB))
    client.send(topic, [b"200", b"400"])
    connect = new_connect(sink("http", {"url": receiver.url}, dead_letter=DEAD_LETTER)).start()
    connect.wait_for(messages=1, dead_letters=1, failures=0)
    assert "answered 400: long long" in dead_letters(client)[0][1]
    # A reply that was read to its end would have kept the connection.
    first, second = receiver.requests
    assert first.peer_port != second.peer_port


def test_a_refusal_that_comes_before_the_body_is_sent_counts(client, topic, receiver, new_connect):
    client.send(topic, [b"x" * (4 * PUT_BYTES_MAX), b"small"])
    config = {"url": receiver.url, "method": "PUT"}
    connect = new_connect(sink("http", config, dead_letter=DEAD_LETTER)).start()
    connect.wait_for(messages=1, dead_letters=1)
    assert "answered 413" in dead_letters(client)[0][1]
    assert receiver.accepted == [b"small"]


def test_secrets_stay_out_of_errors_though_the_reply_repeats_them(
    client, topic, receiver, new_connect
):
    login = base64.b64encode(b"hookuser:p@ss-Walnut").decode()
    secrets = ["hookuser", "Walnut", login, "Tz9path", "Qy7query", "k3y", "Hd4token"]

    def answer(request: Request) -> Reply:
        basic, token = request.headers["Authorization"], request.headers["X-Token"]
        said = f"no {request.path} {basic} {base64.b64decode(basic[6:])} {token[7:]} k3y"
        return Reply(400 if request.body == b"bad" else 401, said.encode())

    receiver.answer = answer
    client.send(topic, [b"bad", b"next"])
    url = f"http://hookuser:p%40ss-Walnut@{receiver.address}/Tz9path?t=Qy7query&k=k3y"
    config = {"url": url, "headers": {"X-Token": "Bearer Hd4token"}}
    connector = sink("http", config, dead_letter=DEAD_LETTER)
    connect = new_connect(connector, config={"log_level": "debug"}).start()
    status = connect.wait_for(state="retrying")
    assert "answered 401: no ***" in status["error"]
    assert receiver.requests[0].headers["Authorization"] == f"Basic {login}"
    shown = f"{connect.log} {status} {connect.page('/metrics').text} {dead_letters(client)}"
    assert [secret for secret in secrets if secret in shown] == []


def test_a_target_that_is_down_fails_check_and_is_retried(
    client, topic, receiver, new_connect, refusing
):
    client.send(topic, [b"record"])
    new_connect(sink("http", {"url": receiver.url})).run("--check", code=0)
    assert not receiver.requests
    connect = new_connect(sink("http", {"url": f"http://me:Walnut@{refusing}/?t=Walnut"}))
    assert refusing in connect.run("--check")
    assert refusing in connect.start().wait_for(state="retrying")["error"]
    connect.stop()
    assert "Walnut" not in connect.whole_log


def test_https_needs_a_trusted_certificate(client, topic, new_receiver, new_connect, certificates):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificates.certificate, certificates.key)
    receiver = new_receiver(tls)
    client.send(topic, [b"record"])
    connect = new_connect(sink("http", {"url": receiver.url})).start()
    assert "certificate" in connect.wait_for(state="retrying")["error"]
    assert not receiver.requests
    connect.connectors[0]["config"]["ca_file"] = certificates.authority
    connect.restart()
    connect.wait_for(messages=1)
    assert receiver.accepted == [b"record"]


def test_wrong_settings_are_refused(topic, receiver, new_connect, tmp_path):
    for config, cause in [
        ({"url": f"file://{tmp_path}/Walnut"}, "url: it must begin with http://"),
        ({"url": f"http://me:Walnut@{LOOPBACK}:port/"}, "url: not a URL"),
        ({"headers": {"X-Token": "Walnut\r\nX-Other: 1"}}, "headers: "),
        ({"headers": {"X-Token: Walnut": "a"}}, "headers: a header's name"),
        ({"headers": {"Content-Length": "1"}}, "follows from the body"),
        ({"method": "GET"}, "method: "),
        ({"ca_file": tmp_path / "none.pem"}, "cannot read the ca_file"),
    ]:
        code = 1 if "ca_file" in config else 2
        log = new_connect(sink("http", {"url": receiver.url} | config)).run(code=code)
        assert "connect.yaml:" in log
        assert cause in log
        assert "Walnut" not in log


def test_the_manuals_example(client, receiver, new_connect):
    client.send(client.make_topic("orders"), [b'{"id":7}'])
    environment = {"HOOK_URL": receiver.url, "HOOK_TOKEN": "abc"}
    connect = new_connect(config=manual_example("yaml", "sink: http"), environment=environment)
    connect.start().wait_for(messages=1)
    (request,) = receiver.requests
    assert (request.body, request.headers["Authorization"]) == (b'{"id":7}', "Bearer abc")
