"""Logins, tokens and rights."""

import os
import time
from contextlib import ExitStack

import pytest

from harness import MIB
from harness.api import Api, encoded, path_of
from harness.waiting import wait_until


def sessions(client) -> int:
    return sum(info.transport == 3 for info in client.clients())


def test_a_request_needs_a_valid_token(api, stranger):
    for header in (None, "Bearer", "Bearer nonsense", f"Basic {api.token}", api.token):
        reply = stranger.call("GET", "/streams", headers={"Authorization": header})
        assert reply.error == (401, "unauthenticated")
        assert reply.headers["WWW-Authenticate"] == "Bearer"
    reply = stranger.call("GET", "/streams", headers={"Authorization": f"bearer  {api.token}"})
    assert (reply.status, reply.headers["Cache-Control"]) == (200, "no-store")


def test_a_token_is_not_remembered_by_its_connection(api):
    with api.connect() as exchange:
        assert exchange.begin("GET", "/streams").reply().status == 200
        assert (
            exchange.begin("GET", "/streams", None, {"Authorization": None}).reply().status == 401
        )
        assert exchange.begin("GET", "/streams").reply().status == 200


def test_a_failed_login_does_not_say_which_users_exist(stranger, client):
    token = client.create_token("key")
    replies = [
        stranger.call("POST", "/users/login", {"username": name, "password": token})
        for name in ("iggy", "nobody", "")
    ]
    assert replies[0].error == (400, "invalid_credentials")
    assert replies[0].content == replies[1].content == replies[2].content
    wait_until(lambda: sessions(client) == 0, "the failed logins to go")


def test_logout_ends_one_session_and_its_waits(server, api, client, topic):
    other = Api(server).login()
    assert sessions(client) == 2
    with api.park(path_of(topic, "/messages")) as waiting:
        assert api.call("DELETE", "/users/logout").status == 204
        assert waiting.reply().status == 401
    assert api.call("GET", "/streams").status == 401
    assert len(other.get("/streams")) == 1
    wait_until(lambda: sessions(client) == 1, "the session to go")


def test_a_refresh_replaces_the_token(server, api, stranger, client):
    before = time.time()
    identity = stranger.do("POST", "/users/refresh-token", {"token": api.token})

    assert before + 3599 <= identity["access_token"]["expiry"] <= time.time() + 3600
    assert Api(server, identity["access_token"]["token"]).get("/streams") == []
    assert api.call("GET", "/streams").status == 401
    assert stranger.call("POST", "/users/refresh-token", {"token": api.token}).status == 401
    assert sessions(client) == 1


@pytest.mark.settings({"http.token_lifetime": "300ms"})
def test_a_token_expires_even_under_a_waiting_poll(api, client, topic):
    assert api.call("GET", path_of(topic, "/messages"), wait="5m").status == 401
    assert api.call("POST", "/users/refresh-token", {"token": api.token}).status == 401
    wait_until(lambda: sessions(client) == 0, "the session to go")


def test_a_restart_ends_every_session(server, api):
    server.restart()
    assert Api(server, api.token).call("GET", "/streams").status == 401


def test_personal_access_tokens(server, api, stranger):
    tokens = "/personal-access-tokens"
    token = api.do("POST", tokens, {"name": "a/b", "expiry": 2**64 - 1})
    api.do("POST", tokens, {"name": "brief", "expiry": 60_000_000})
    assert [(t["name"], t["expiry_at"] is None) for t in api.get(tokens)] == [
        ("a/b", True),
        ("brief", False),
    ]
    assert stranger.do("POST", f"{tokens}/login", token)["user_id"] == 0
    assert Api(server, token["token"]).call("GET", "/streams").status == 401

    api.do("DELETE", f"{tokens}/a%2Fb")
    reply = stranger.call("POST", f"{tokens}/login", token)
    assert reply.error == (401, "invalid_personal_access_token")


@pytest.mark.settings({"http.max_sessions": 4})
def test_too_many_logins_cost_the_greediest_user_its_stalest_session(server, api, client):
    client.create_user("ann", "secret")
    first, second, third = (Api(server).login("ann", "secret") for _ in range(3))
    first.get("/users/ann")

    fourth = Api(server).login("ann", "secret")

    statuses = [each.call("GET", "/users/ann").status for each in (api, first, second, third)]
    assert statuses == [200, 200, 401, 200]
    for _ in range(10):
        fourth.login("ann", "secret")
    api.get("/streams")
    wait_until(lambda: sessions(client) == 4, "the bound to hold")


def test_a_token_does_not_pass_to_the_next_user_with_that_id(server, client):
    ann_id = client.create_user("ann", "secret").id
    ann = Api(server).login("ann", "secret")
    client.delete_user("ann")
    assert client.create_user("ann", "secret").id == ann_id
    assert ann.call("POST", "/users/refresh-token", {"token": ann.token}).status == 401
    assert ann.call("GET", "/users/ann").status == 401


def test_logins_whose_clients_leave_leave_nothing(stranger, client):
    for _ in range(20):
        with stranger.connect() as exchange:
            exchange.begin("POST", "/users/login", {"username": "iggy", "password": "wrong"})
    stranger.get("/ping")
    wait_until(lambda: sessions(client) == 0, "the logins to end")


def test_a_stop_answers_the_logins_that_wait_for_a_hash(server, stranger):
    with ExitStack() as stack:
        logins = [stack.enter_context(stranger.connect()) for _ in range(40)]
        for login in logins:
            login.begin("POST", "/users/login", {"username": "iggy", "password": "wrong"})
        stranger.settle()
        server.stop()
        assert {login.reply().status for login in logins} <= {400, 503}


@pytest.mark.settings({"log.level": "debug", "encryption.key": encoded(bytes(range(32)))})
def test_secrets_stay_neither_in_memory_nor_in_the_log(server, api, stranger):
    # Long, because the allocator overwrites the start of what it frees.
    secrets = [f"{'x' * 40}secret-number-{n}{'y' * 40}" for n in range(5)]
    api.do("POST", "/users", {"username": "a-name-that-stays", "password": secrets[0]})
    change = {"current_password": secrets[0], "new_password": secrets[1]}
    api.do("PUT", "/users/1/password", change)
    replies = [
        stranger.call("POST", "/users/login", {"username": "iggy", "password": secrets[2]}),
        stranger.call("POST", "/users/login", b'{"password": "%s", ]' % secrets[3].encode()),
        stranger.call("POST", "/users/login", {"username": 1, "password": secrets[4]}),
    ]
    token = api.do("POST", "/personal-access-tokens", {"name": "key"})["token"]
    stranger.do("POST", "/personal-access-tokens/login", {"token": token})
    key = encoded(os.urandom(32))
    for name in ("vault", "vault", ""):
        replies.append(
            api.call("POST", "/streams", {"name": name, "options": {"encryption_key": key}})
        )
    stranger.get("/ping")

    heap = b"".join(server.writable_memory(16 * MIB))
    assert b"a-name-that-stays" in heap
    for secret in ("secret-number", token[20:], api.token[20:], key[20:]):
        assert heap.count(secret.encode()) == 0
        assert secret not in server.log + str(replies)
    assert "HTTP login_user refused" in server.log
