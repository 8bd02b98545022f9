"""Bad and oversized requests, slow clients, browsers, TLS, and stopping."""

import json
import os
import random
import socket
import ssl
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from harness import KIB, MIB
from harness.api import Api, encoded, path_of, payloads
from harness.connection import LOOPBACK
from harness.server import ServerError
from harness.threads import repeating
from harness.waiting import DEADLINE_SECONDS, wait_until

CHUNKED = {"Content-Length": None, "Transfer-Encoding": "chunked"}


def padded(size: int, **members) -> bytes:
    return json.dumps(members).encode().ljust(size)


def in_chunks(body: bytes, size: int = 1000) -> bytes:
    parts = [body[at : at + size] for at in range(0, len(body), size)]
    return b"".join(b"%x\r\n%s\r\n" % (len(part), part) for part in [*parts, b""])


@pytest.mark.settings({"http.max_body": "64KiB"})
@pytest.mark.parametrize("chunked", [False, True])
def test_a_body_has_a_limit_and_a_strangers_a_small_one(api, chunked):
    for path, limit, members in (
        ("/streams", 64 * KIB, {"name": "shop"}),
        ("/users/login", 2 * KIB, {"username": "iggy", "password": "iggy"}),
    ):
        for size, status in ((limit + 1, 413), (8 * MIB, 413), (limit, 200)):
            body = padded(size, **members)
            arguments = (in_chunks(body), CHUNKED) if chunked else (body,)
            assert api.call("POST", path, *arguments).status == status


def test_a_refusal_does_not_wait_for_the_body(api, stranger):
    assert api.call("POST", "/streams", b"", {"Content-Length": 2 * MIB + 1}).status == 413
    assert stranger.call("POST", "/streams", b"", {"Content-Length": MIB}).status == 401
    assert api.call("GET", "/streams", b"", {"Content-Length": MIB}).status == 413
    assert stranger.call("POST", "/streams", bytes(8 * MIB)).status == 401


def test_the_url_and_the_headers_have_limits(api):
    assert api.call("GET", "/ping?" + "a" * (4 * KIB - 6)).status == 200
    assert api.call("GET", "/ping?" + "a" * (4 * KIB - 5)).error == (414, "uri_too_long")
    assert api.call("GET", "/ping", headers={"Cookie": "a" * 7 * KIB}).status == 200
    assert api.call("GET", "/ping", headers={"Cookie": "a" * 8 * KIB}).status == 431


def test_what_the_library_refuses_by_itself(api):
    """In some of its releases at least, so the content may be the library's."""
    chunks = in_chunks(b'{"name":"shop"}')
    for target, body, headers, status in [
        ("/" + "a" * MIB, None, {}, 414),
        ("/ping", None, {"Padding": "a" * MIB}, 431),
        ("/ping", None, {f"H{n}": "" for n in range(5000)}, 431),
        ("/ping", None, {"Host": None}, 400),
        ("/streams", b"{}", {"Content-Length": "-2"}, 400),
        ("/streams", b"{}", {"Content-Length": str(2**63)}, 413),
        ("/streams", chunks, {"Transfer-Encoding": "chunked"}, 400),
        ("/streams", chunks, CHUNKED | {"Transfer-Encoding": "gzip"}, 501),
        ("/streams", b"zz\r\n", CHUNKED, 400),
    ]:
        with api.connect() as exchange:
            exchange.begin("POST" if body else "GET", target, body, headers)
            assert exchange.raw_reply()[0].status == status, (target[:20], status)
    assert api.get("/streams") == []


def test_json_must_be_sound_and_shallow(api):
    def nested(depth: int) -> bytes:
        return b'{"name":"deep","x":' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}"

    for body in (
        *(b"", b"{", b"[]", b"null", b"7", b"{}", b'{"name":7}', b'{"name":null}'),
        *(b'{"name":"a"} x', b'{"name":"a"}\0', b'{"name":"a",}', b"{'name':'a'}"),
        *(b'{"name":"\xff"}', b'{"name":"a\\', nested(17), nested(50_000)),
    ):
        assert api.call("POST", "/streams", body).error == (400, "invalid_format"), body[:30]
    assert api.call("POST", "/streams", {"name": "wide", "x": [0] * 100_000}).status == 413
    assert api.do("POST", "/streams", nested(16))["name"] == "deep"
    assert len(api.get("/streams")) == 1


def test_damaged_requests_leave_the_server_sound(server, api, topic):
    dice = random.Random(2)
    part = {"kind": "raw", "value": "YQ=="}
    message = {"id": "12", "payload": "YQ==", "user_headers": [{"key": part, "value": part}]}
    rights = {"global": {}, "streams": {"0": {"topics": {"0": {"read_topic": True}}}}}
    api.do("POST", "/users", {"username": "ann", "password": "secret"})
    samples = [
        ("POST", path_of(topic, "/messages"), {"messages": [message]}),
        ("PUT", "/users/1/permissions", {"permissions": rights}),
        ("PUT", "/streams/0/topics/0", {"name": "events", "options": {"message_expiry": "1d"}}),
    ]
    statuses = set()
    for method, path, body in samples * 150:
        text = bytearray(json.dumps(body).encode())
        text[dice.randrange(len(text))] = dice.choice(b'{}[]",:\\0-= a\0\xff')
        statuses.add(api.call(method, path, bytes(text)).status)
    assert statuses >= {201, 204, 400} and max(statuses) < 500

    request = b"PUT /users/1?a=%41 HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2\r\n\r\n{}"
    for _ in range(150):
        text = bytearray(request)
        text[dice.randrange(len(text))] = dice.choice(b" %?/:\r\n\0\xff9")
        with api.connect() as exchange:
            exchange.socket.sendall(text[: dice.randrange(10, 2 * len(text))])
    assert api.get("/ping") == "pong"


def test_pipelined_requests_are_answered_in_order(api, topic):
    head = f"Host: localhost\r\nAuthorization: Bearer {api.token}\r\n"
    with api.connect() as exchange:
        exchange.socket.sendall(
            f"DELETE /streams/0/purge HTTP/1.1\r\n{head}\r\n"
            f"GET /ping HTTP/1.1\r\n{head}Connection: close\r\n\r\n".encode()
        )
        text = b"".join(iter(lambda: exchange.socket.recv(KIB), b""))
    assert text.startswith(b"HTTP/1.1 204") and text.endswith(b"\r\n\r\npong")


@pytest.mark.settings({"connections.login_timeout": "500ms", "connections.stall_timeout": "1s"})
def test_slow_clients_are_cut_off_but_a_waiting_poll_is_not(server, api, client, topic):
    def trickle(exchange) -> None:
        def step() -> bool:
            exchange.socket.sendall(b" ")
            return not exchange.is_quiet()

        wait_until(step, "the refusal")
        assert exchange.reply().error == (408, "request_timeout")

    large = client.make_topic("large")
    client.send(large, [bytes(16 * MIB)])
    with ExitStack() as stack:
        waiting = stack.enter_context(api.park(path_of(topic, "/messages")))
        for path in ("/users/login", "/streams"):
            with api.connect() as slow:
                trickle(slow.begin("POST", path, b"{", {"Content-Length": 2000}))
        silent, half, idle, deaf = (stack.enter_context(api.connect()) for _ in range(4))
        half.socket.sendall(b"GET /pi")
        idle.begin("GET", "/streams").reply()
        deaf.begin("GET", path_of(large, "/messages"))
        for exchange in (silent, half, idle):
            exchange.wait_for_close()
        # Two listeners, the TCP client and the waiting poll.
        wait_until(lambda: server.socket_count() == 4, "the others to be closed")
        client.send(topic, [b"late"])
        assert payloads(waiting.reply().content) == [b"late"]


def test_unread_replies_take_a_bounded_amount_of_memory(api, client, topic):
    client.send(topic, [bytes(30 * MIB)])
    with ExitStack() as stack:
        for _ in range(7):  # of 40 MiB each
            deaf = stack.enter_context(api.connect()).begin("GET", path_of(topic, "/messages"))
            wait_until(lambda deaf=deaf: not deaf.is_quiet(), "the reply to begin")
        assert api.call("GET", "/streams").error == (429, "too_many_requests")
        assert api.get("/ping") == "pong"
    wait_until(lambda: api.call("GET", "/streams").status == 200, "the memory to be free")


@pytest.mark.settings({"connections.max": 3, "connections.login_timeout": "1h"})
def test_connections_count_with_those_of_tcp(server, stranger):
    def open_are(count: int) -> None:
        wait_until(lambda: server.socket_count() == 2 + count, f"{count} connections")

    open_are(0)
    server.login()
    with stranger.connect(), stranger.connect():
        open_are(3)
        with stranger.connect() as one_more:
            assert one_more.reply().error == (429, "too_many_requests")
        with socket.create_connection((LOOPBACK, server.port), DEADLINE_SECONDS) as over_tcp:
            assert over_tcp.recv(1) == b""
    open_are(1)
    assert stranger.get("/ping") == "pong"
    open_are(1)
    assert "\nheadrace_refused_connections_total 2\n" in stranger.get("/metrics")


def test_a_body_must_say_that_it_is_json(stranger):
    login = {"username": "iggy", "password": "iggy"}
    for headers, status in [
        ({"Content-Type": None}, 415),
        ({"Content-Type": "text/plain; x=application/json"}, 415),
        ({"Content-Type": "application/x-www-form-urlencoded"}, 415),
        ({"Content-Encoding": "gzip"}, 415),
        ({"Content-Type": "Application/JSON; charset=utf-8"}, 200),
    ]:
        assert stranger.call("POST", "/users/login", login, headers).status == status


def test_no_other_origin_is_served_by_default(api):
    for origin in ("https://other.test", "null", f"http://{LOOPBACK}:1"):
        for method in ("GET", "OPTIONS"):
            reply = api.call(method, "/streams", headers={"Origin": origin})
            assert reply.error == (403, "forbidden")
            assert "Access-Control-Allow-Origin" not in reply.headers
    own = f"http://{LOOPBACK}:{api.port}"
    assert api.call("GET", "/streams", headers={"Origin": own}).status == 200


@pytest.mark.settings({"http.origins": "https://a.test, http://b.test:8080"})
def test_a_listed_origin_is_served(api, stranger):
    origin = {"Origin": "http://b.test:8080"}
    preflight = stranger.call("OPTIONS", "/streams", headers=origin)
    assert (preflight.status, preflight.headers["Access-Control-Allow-Methods"]) == (
        204,
        "GET, POST",
    )
    assert "Authorization" in preflight.headers["Access-Control-Allow-Headers"]
    for caller in (api, stranger):
        reply = caller.call("GET", "/streams", headers=origin)
        assert reply.headers["Access-Control-Allow-Origin"] == origin["Origin"]
    for other in ("http://b.test", "https://a.test.c.test", "http://a.test"):
        assert api.call("GET", "/streams", headers={"Origin": other}).status == 403


@pytest.mark.settings({"http.hosts": "events.test"})
def test_only_known_host_names_are_answered(stranger):
    for host in ("localhost:80", "127.0.0.1", "[::1]:3000", "Events.test:443"):
        assert stranger.call("GET", "/ping", headers={"Host": host}).status == 200
    for host in ("other.test", "localhost.other.test", "127.0.0.1.other.test:3000", "a" * 300):
        assert stranger.call("GET", "/ping", headers={"Host": host}).status == 421


def test_on_loopback_no_other_name_is_answered_by_default(stranger):
    headers = {"Host": "other.test", "Origin": "http://other.test"}
    reply = stranger.call("POST", "/users/login", {"username": "iggy", "password": "iggy"}, headers)
    assert reply.error == (421, "misdirected_request")


def test_tls(tls_server):
    api = Api(tls_server).login()
    topic = tls_server.login().make_topic()
    large = random.Random(3).randbytes(MIB)
    api.send(topic, [large])
    assert payloads(api.poll(topic)) == [large]
    with api.connect().begin("GET", path_of(topic, "/messages?value=1&wait=5m")) as waiting:
        api.send(topic, [b"later"])
        assert payloads(waiting.reply().content) == [b"later"]
    assert api.call("POST", "/streams", bytes(3 * MIB)).status == 413

    with socket.create_connection((LOOPBACK, api.port), DEADLINE_SECONDS) as plain:
        plain.sendall(b"GET /ping HTTP/1.1\r\nHost: localhost\r\n\r\n")
        with suppress(ConnectionResetError):
            assert b"pong" not in plain.recv(KIB)


def test_tls_clients_that_leave_at_any_point_leave_nothing(tls_server):
    api = Api(tls_server).login()
    messages = path_of(tls_server.login().make_topic(), "/messages?wait=5m")
    outgoing = ssl.MemoryBIO()
    with suppress(ssl.SSLWantReadError):
        tls_server.tls.wrap_bio(ssl.MemoryBIO(), outgoing, False, "localhost").do_handshake()
    greeting = outgoing.read()
    for size in [*range(0, len(greeting), 40), len(greeting)]:
        with socket.create_connection((LOOPBACK, api.port)) as plain:
            plain.sendall(greeting[:size])
        api.connect().close()
        api.connect().begin("GET", messages).close()
    # Two listeners and the TCP client.
    wait_until(lambda: tls_server.socket_count() == 3, "their sockets to be closed")


def test_tls_files_may_be_pipes(new_server, certificates, tmp_path):
    settings = {"tls.cert_file": tmp_path / "cert", "tls.key_file": tmp_path / "key"}
    for pipe, source in zip(settings.values(), certificates[1:], strict=True):
        os.mkfifo(pipe)
        threading.Thread(target=pipe.write_bytes, args=[source.read_bytes()], daemon=True).start()
    server = new_server(settings)
    server.tls = certificates.client_context()
    server.start()
    assert Api(server).get("/ping") == "pong"


def http_thread_activity(server) -> tuple[str, ...]:
    """How often it has run, and for how long."""
    tasks = Path(f"/proc/{server.pid}/task").iterdir()
    (task,) = [task for task in tasks if (task / "comm").read_text() == "http\n"]
    switches = [line for line in (task / "status").read_text().splitlines() if "ctxt" in line]
    return (*switches, *(task / "stat").read_text().split()[13:15])


def wait_for_rest(server) -> None:
    def rests() -> bool:
        before = http_thread_activity(server)
        time.sleep(0.6)
        return http_thread_activity(server) == before

    wait_until(rests, "the HTTP thread to rest")


def test_an_idle_server_does_not_wake(server, api, topic):
    with api.park(path_of(topic, "/messages")), api.connect() as idle:
        idle.begin("GET", "/streams").reply()
        wait_for_rest(server)


def test_half_a_tls_greeting_keeps_nothing_busy(tls_server):
    tls_server.settings["connections.login_timeout"] = "1h"
    tls_server.restart()
    with socket.create_connection((LOOPBACK, tls_server.http_port)) as slow:
        slow.sendall(b"\x16\x03\x01\x02\x00\x01")
        assert Api(tls_server).get("/ping") == "pong"
        wait_for_rest(tls_server)
        tls_server.stop()


def test_a_stop_answers_what_waits_and_ends_the_rest(server, api, client, topic):
    large = client.make_topic("large")
    client.send(large, [bytes(16 * MIB)])
    with ExitStack() as stack:
        idle, half, deaf = (stack.enter_context(api.connect()) for _ in range(3))
        half.begin("POST", "/streams", b"{", {"Content-Length": 100})
        deaf.begin("GET", path_of(large, "/messages"))
        waiting = stack.enter_context(api.park(path_of(topic, "/messages")))

        server.stop()

        reply = waiting.reply()
        assert (reply.content["messages"], reply.headers["Connection"]) == ([], "close")
        idle.wait_for_close()
        half.wait_for_close()


def test_every_send_that_was_stored_before_a_stop_was_confirmed(server, api, client):
    topic = client.make_topic(durability="persisted")
    confirmed = []

    def send() -> None:
        payload = os.urandom(8)
        try:
            api.do(
                "POST", path_of(topic, "/messages"), {"messages": [{"payload": encoded(payload)}]}
            )
            confirmed.append(payload)
        except ConnectionError:
            time.sleep(0.05)

    with repeating(*[send] * 4):
        wait_until(lambda: len(confirmed) > 40, "some sends")
        server.stop()
    server.start()
    assert sorted(server.login().payloads(topic)) == sorted(confirmed)


def test_a_port_that_is_taken_stops_the_start(new_server, api):
    second = new_server({"http_listen": f"{LOOPBACK}:{api.port}"})
    with pytest.raises(ServerError, match=r"serve HTTP \(--http-listen\): listen on .* in use"):
        second.start()


def test_a_data_directory_that_cannot_be_opened_leaves_nothing_behind(new_server):
    server = new_server()
    server.data_dir.mkdir()
    (server.data_dir / "catalog.db").write_bytes(b"not a database" * 1000)
    with pytest.raises(ServerError, match="code 1"):
        server.start()
