"""Users, their passwords and their status."""

import pytest

from harness.client import EvictedError, evicted, refused, unauthenticated
from harness.protocol import GLOBAL_FLAGS, Reason, Status, UserStatus
from harness.state import unchanged
from harness.waiting import now_us, wait_until
from harness.wire import permissions


def test_root_is_user_0_and_may_do_everything(client):
    (root,) = client.users()

    assert (root.id, root.name, root.status) == (0, "iggy", UserStatus.ACTIVE)
    assert client.user(0).permissions == permissions(*GLOBAL_FLAGS)


def test_root_cannot_be_deleted_or_restricted(client):
    with unchanged(client):
        with refused(Status.CANNOT_DELETE_USER):
            client.delete_user("iggy")
        with refused(Status.CANNOT_CHANGE_PERMISSIONS):
            client.update_permissions(0, None)


def test_a_user_is_found_by_id_by_name_and_in_the_list(server, client):
    before = now_us()

    alice = client.create_user("alice", "secret")

    assert (alice.id, alice.name, alice.status) == (1, "alice", UserStatus.ACTIVE)
    assert alice.permissions is None
    assert before <= alice.created <= now_us()
    assert client.user(1) == client.user("alice") == client.users()[1] == alice
    assert server.login("alice", "secret").me().user_id == 1


def test_permissions_read_back_as_they_were_given(client):
    for stream in "first", "second":
        client.make_topic("a", stream=stream)
        client.make_topic("b", stream=stream)
    granted = permissions(
        "read_users",
        "send",
        streams={0: ["read_stream", "poll"], 1: ["manage_topics"]},
        topics={(1, 0): ["read_topic"], (1, 1): ["manage_topic", "send"]},
    )

    assert client.create_user("alice", "secret", granted).permissions == granted
    for replacement in permissions(), None, granted:
        client.update_permissions("alice", replacement)
        assert client.user("alice").permissions == replacement


def test_a_missing_user_is_empty_to_get_and_an_error_to_change(client):
    for missing in 9, "missing":
        assert client.user(missing) is None
        for change, *arguments in (
            (client.delete_user,),
            (client.update_user, "name"),
            (client.update_permissions, None),
            (client.change_password, "old", "new"),
        ):
            with refused(Status.NOT_FOUND):
                change(missing, *arguments)


def test_names_and_passwords_have_limits(server, client):
    for name, password in ("abc", "abc"), ("n" * 50, "p" * 100):
        user = client.create_user(name, password)
        assert server.login(name, password).me().user_id == user.id

    with unchanged(client):
        for name in "ab", "n" * 51:
            with refused(Status.INVALID_USERNAME):
                client.create_user(name, "secret")
            with refused(Status.INVALID_USERNAME):
                client.update_user("abc", name)
        for password in "ab", "p" * 101:
            with refused(Status.INVALID_PASSWORD):
                client.create_user("alice", password)
            with refused(Status.INVALID_PASSWORD):
                client.change_password("abc", "abc", password)


def test_taken_names_unknown_statuses_and_options_are_refused(client):
    client.create_user("alice", "secret")

    with unchanged(client):
        with refused(Status.USER_EXISTS):
            client.create_user("alice", "other")
        with refused(Status.USER_EXISTS):
            client.update_user("alice", "iggy")
        with refused():
            client.create_user("bob", "secret", status=3)
        with refused(Status.UNKNOWN_OPTION):
            client.create_user("bob", "secret", colour="red")
        with refused(Status.UNKNOWN_OPTION):
            client.update_user("alice", "alicia", colour="red")


def test_a_renamed_user_logs_in_by_the_new_name_only(server, client):
    client.create_user("alice", "secret")
    alice = server.login("alice", "secret")

    client.update_user("alice", "alicia")

    assert alice.me().user_id == server.login("alicia", "secret").me().user_id
    with evicted(Reason.BAD_CREDENTIALS):
        server.login("alice", "secret")


def test_a_changed_password_replaces_one_that_has_just_worked(server, client):
    client.create_user("alice", "old secret")
    alice = server.login("alice", "old secret")
    with refused(Status.INVALID_CREDENTIALS):
        alice.change_password("alice", "a guess", "new secret")

    alice.change_password("alice", "old secret", "new secret")

    with evicted(Reason.BAD_CREDENTIALS):
        server.login("alice", "old secret")
    assert server.login("alice", "new secret").me().user_id == 1


@pytest.mark.parametrize(
    "remove",
    [
        lambda root: root.delete_user("alice"),
        lambda root: root.update_user("alice", status=UserStatus.INACTIVE),
    ],
    ids=["deleted", "deactivated"],
)
def test_a_removed_user_loses_sessions_memberships_and_every_way_in(server, client, topic, remove):
    client.create_user("alice", "secret", permissions("manage_streams"))
    client.create_group(topic, "readers")
    reader, writer = server.login("alice", "secret"), server.login("alice", "secret")
    reader.join(topic, "readers")
    token = reader.create_token("laptop")

    remove(client)

    with unauthenticated():
        writer.send(topic, [b"too late"])
    wait_until(lambda: client.group(topic, "readers").member_count == 0, "the member to go")
    with unauthenticated():
        reader.poll(topic)
    with evicted(Reason.BAD_CREDENTIALS):
        server.login("alice", "secret")
    with pytest.raises(EvictedError):
        server.login(token)


def test_a_reactivated_user_logs_in_afresh(server, client):
    client.create_user("alice", "secret")
    old_session = server.login("alice", "secret")

    client.update_user("alice", status=UserStatus.INACTIVE)
    assert client.user("alice").status == UserStatus.INACTIVE
    client.update_user("alice", status=UserStatus.ACTIVE)

    assert server.login("alice", "secret").me().user_id == 1
    with unauthenticated():
        old_session.me()


def test_a_new_user_of_the_same_name_inherits_nothing(server, client):
    client.create_user("alice", "old secret", permissions("manage_streams"))
    old_session = server.login("alice", "old secret")
    token = old_session.create_token("laptop")
    client.delete_user("alice")

    assert client.create_user("alice", "new secret").permissions is None

    assert server.login("alice", "new secret").tokens() == {}
    with unauthenticated():
        old_session.me()
    with evicted(Reason.BAD_TOKEN):
        server.login(token)
    with evicted(Reason.BAD_CREDENTIALS):
        server.login("alice", "old secret")


@pytest.mark.settings({"log.level": "debug"})
def test_secrets_reach_neither_the_disk_nor_the_log(server, client):
    password = "correct horse battery"
    client.create_user("alice", password)
    token = server.login("alice", password).create_token("laptop")
    server.login(token)
    server.stop()

    stored = b"".join(path.read_bytes() for path in server.data_dir.glob("catalog.db*"))

    assert b"alice" in stored
    for secret in password, token:
        assert secret.encode() not in stored
        assert secret not in server.log
