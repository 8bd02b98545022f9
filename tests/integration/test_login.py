"""Logging in and out, and what a connection may do before it has."""

from functools import partial

import pytest

from harness.client import evicted, login_body, refused, unauthenticated
from harness.protocol import (
    READ_OPERATION,
    VERSION,
    VERSION_OF_0_10,
    Command,
    Kind,
    Reason,
    Status,
    UserStatus,
    version_word,
)
from harness.server import ROOT
from harness.state import unchanged
from harness.threads import together
from harness.wire import permissions, s8


def test_a_login_names_the_user_the_session_and_the_protocol(server):
    login = server.connect().login(*ROOT)

    assert (login.user_id, login.protocol) == (0, VERSION)
    assert login.session != 0
    assert login.server_version


def test_bad_credentials_all_get_the_same_eviction(server, client):
    client.create_user("dormant", "secret", status=UserStatus.INACTIVE)

    for credentials in (
        ("iggy", "wrong"),
        ("iggy", "IGGY"),
        ("nobody", "iggy"),
        ("dormant", "secret"),
    ):
        with evicted(Reason.BAD_CREDENTIALS):
            server.login(*credentials)


def test_every_other_protocol_version_is_evicted_with_the_accepted_range(server):
    for version in (0, 0, 0), (0, 10, 0), (0, 11, 1), (0, 12, 1), (0, 12, 3), (1, 11, 0):
        client = server.connect()
        client.write(
            client.request(Command.LOGIN, login_body(*ROOT, version=version_word(*version)))
        )

        eviction = client.receive()

        assert (eviction.kind, eviction.reason) == (Kind.EVICTION, Reason.WRONG_VERSION)
        assert eviction.versions == (VERSION, VERSION_OF_0_10)


def test_a_later_protocols_login_is_evicted_for_its_version_not_its_shape(server):
    prefix = login_body(version=version_word(0, 13, 0))[:-4]
    bind_secret = bytes(range(32))

    client = server.connect()
    login = client.request(Command.LOGIN, prefix + bind_secret + s8("iggy") * 2 + bytes(4))
    login.checksum = 2**127 + 1  # an identifier there, and no longer a hash

    with evicted(Reason.WRONG_VERSION):
        client.exchange(login)
    server.wait_for_log(r"WARN .* speaks protocol 0\.13\.0")


def test_a_malformed_login_is_evicted(server):
    body = login_body(*ROOT)

    for malformed in b"", body[:3], body[:10], body[:-1], login_body():
        with evicted(Reason.MALFORMED_LOGIN):
            server.connect().call(Command.LOGIN, malformed)


@pytest.mark.parametrize("code", [38, 44])
def test_the_login_codes_of_older_protocols_are_evicted(server, code):
    client = server.connect()
    request = client.request(Command.PING, s8("iggy") * 2 + bytes(8))
    request.code = code

    with evicted(Reason.MALFORMED_LOGIN):
        client.exchange(request)


def test_before_login_reads_are_refused_and_the_connection_lives_on(server):
    client = server.connect()

    client.ping()
    for command in Command:
        if command.operation == READ_OPERATION and command not in (Command.PING, Command.BIND):
            with refused(Status.UNAUTHENTICATED):
                client.call(command)
    client.logout()

    assert client.login(*ROOT).user_id == 0


def test_before_login_writes_are_evicted(server):
    exempt = READ_OPERATION, Command.LOGIN.operation, Command.LOGOUT.operation

    for command in Command:
        if command.operation not in exempt and command is not Command.UPDATE_RESOURCE:
            with evicted(Reason.NO_SESSION):
                server.connect().call(command, s8("name"))


def test_a_connection_logs_out_and_in_as_someone_else(client):
    user = client.create_user("alice", "secret")
    first_session = client.session

    client.logout()
    with refused(Status.UNAUTHENTICATED):
        client.streams()
    login = client.login("alice", "secret")

    assert login.user_id == client.me().user_id == user.id
    assert login.session != first_session
    with refused(Status.UNAUTHORIZED):
        client.streams()


def test_a_client_id_that_logs_in_again_gets_a_higher_session(server, client):
    again = server.connect()
    again.client_id = client.client_id

    assert again.login(*ROOT).session > client.session


def test_another_connections_ids_are_no_credential(server, client):
    stranger = server.connect()
    stranger.client_id, stranger.session = client.client_id, client.session

    with unchanged(client):
        with refused(Status.UNAUTHENTICATED):
            stranger.streams()
        with unauthenticated():
            stranger.create_stream("borrowed")


def test_the_user_id_in_a_header_is_not_believed(server, client):
    client.create_user("alice", "secret")
    alice = server.login("alice", "secret")
    # Root's id is 0, which every other request has there too.
    manager = client.create_user("manager", "secret", permissions("manage_streams"))

    for claimed in client.me().user_id, manager.id:
        request = alice.request(Command.CREATE_STREAM, s8("forbidden"))
        request.user_id = claimed
        with refused(Status.UNAUTHORIZED):
            alice.exchange(request)


def test_a_crowd_logs_in_at_once(server):
    crowd = [server.connect() for _ in range(100)]

    logins = together(*(partial(client.login, *ROOT) for client in crowd))

    assert len({login.session for login in logins}) == len(crowd)
