"""Every single flag, at every scope, against every command that needs one."""

import pytest

from harness.client import Client, RefusedError, refused
from harness.protocol import Command, Status
from harness.state import unchanged
from harness.wire import TopicPath, permissions

# The stream and topic that the commands aim at. Their ids differ, so that a mix-up shows.
STREAM, TOPIC = 1, 2
PATH = TopicPath(STREAM, TOPIC)

# Commands by the right they need, in an order in which all succeed for a user who has every right.
COMMANDS = {
    "read server": [Client.stats, Client.clients, lambda c: c.client(0)],
    "read users": [Client.users, lambda c: c.user("bob")],
    "manage users": [
        lambda c: c.create_user("carol", "secret"),
        lambda c: c.update_user("bob", "bob"),
        lambda c: c.update_permissions("bob", permissions("poll")),
        lambda c: c.change_password("bob", "secret", "changed"),
        lambda c: c.delete_user("bob"),
    ],
    "list streams": [Client.streams],
    "create streams": [lambda c: c.create_stream("new")],
    "read stream": [lambda c: c.stream(STREAM)],
    "list topics": [lambda c: c.topics(STREAM)],
    "create topics": [lambda c: c.create_topic(STREAM, "new")],
    "read topic": [
        lambda c: c.topic(PATH),
        lambda c: c.groups(PATH),
        lambda c: c.group(PATH, "readers"),
        lambda c: c.create_group(PATH, "new"),
        lambda c: c.join(PATH, "readers"),
        lambda c: c.leave(PATH, "readers"),
        lambda c: c.delete_group(PATH, "readers"),
    ],
    "poll": [
        lambda c: c.poll(PATH),
        lambda c: c.offset(PATH, "reader"),
        lambda c: c.store_offset(PATH, "reader", 0),
        lambda c: c.delete_offset(PATH, "reader"),
    ],
    "send": [lambda c: c.send(PATH, [b"sent"])],
    "manage topic": [
        lambda c: c.update_topic(PATH, "renamed"),
        lambda c: c.create_partitions(PATH, 1),
        lambda c: c.delete_partitions(PATH, 1),
        lambda c: c.delete_segments(PATH, 1),
        lambda c: c.purge_topic(PATH),
        lambda c: c.delete_topic(PATH),
    ],
    "manage stream": [
        lambda c: c.update_stream(STREAM, "renamed"),
        lambda c: c.purge_stream(STREAM),
        lambda c: c.delete_stream(STREAM),
    ],
}

READ_TOPIC = {"read topic", "poll"}
MANAGE_TOPIC = READ_TOPIC | {"manage topic", "send"}
READ_TOPICS = READ_TOPIC | {"list topics"}
MANAGE_TOPICS = READ_TOPICS | MANAGE_TOPIC | {"create topics"}
READ_STREAM = READ_TOPICS | {"read stream"}
MANAGE_STREAM = READ_STREAM | MANAGE_TOPICS | {"manage stream"}

GLOBAL_RIGHTS = {
    "manage_servers": {"read server"},
    "read_servers": {"read server"},
    "manage_users": {"read users", "manage users"},
    "read_users": {"read users"},
    "manage_streams": MANAGE_STREAM | {"list streams", "create streams"},
    "read_streams": READ_STREAM | {"list streams"},
    "manage_topics": MANAGE_TOPICS,
    "read_topics": READ_TOPICS,
    "poll": {"poll"},
    "send": {"send"},
}
STREAM_RIGHTS = {
    "manage_stream": MANAGE_STREAM,
    "read_stream": READ_STREAM,
    "manage_topics": MANAGE_TOPICS,
    "read_topics": READ_TOPICS,
    "poll": {"poll"},
    "send": {"send"},
}
TOPIC_RIGHTS = {
    "manage_topic": MANAGE_TOPIC,
    "read_topic": READ_TOPIC,
    "poll": {"poll"},
    "send": {"send"},
}
GRANTS = {
    "no permissions": (None, set()),
    "no flags": (permissions(), set()),
    "another stream": (permissions(streams={0: STREAM_RIGHTS}), set()),
    "another topic": (permissions(topics={(STREAM, 1): TOPIC_RIGHTS}), set()),
    "the same topic id elsewhere": (permissions(topics={(0, TOPIC): TOPIC_RIGHTS}), set()),
    "a narrow grant takes nothing from a wide one": (
        permissions("poll", topics={(STREAM, TOPIC): ["send"]}),
        {"poll", "send"},
    ),
    **{f"global {f}": (permissions(f), r) for f, r in GLOBAL_RIGHTS.items()},
    **{f"stream {f}": (permissions(streams={STREAM: [f]}), r) for f, r in STREAM_RIGHTS.items()},
    **{f"topic {f}": (permissions(topics={PATH: [f]}), r) for f, r in TOPIC_RIGHTS.items()},
}


@pytest.fixture
def alice(server, client):
    """A user with no permissions, on a server with two streams of three topics."""
    for stream in "first", "second":
        for topic in "a", "b", "c":
            client.make_topic(topic, stream=stream)
    client.send(PATH, [b"stored"])
    client.store_offset(PATH, "reader", 0)
    client.create_group(PATH, "readers")
    client.create_user("alice", "secret")
    return server.login("alice", "secret")


def status_of(command, client: Client) -> int:
    try:
        command(client)
    except RefusedError as error:
        return error.status
    return 0


@pytest.mark.parametrize("grant", GRANTS)
def test_a_grant_allows_its_commands_and_no_others(client, alice, grant):
    flags, rights = GRANTS[grant]
    client.create_user("bob", "secret")
    client.update_permissions("alice", flags)

    with unchanged(client):
        for right in COMMANDS.keys() - rights:
            statuses = [status_of(command, alice) for command in COMMANDS[right]]
            assert set(statuses) == {Status.UNAUTHORIZED}, f"{right}: {statuses}"
    assert client.offset(PATH, "reader").stored == 0

    for right in filter(rights.__contains__, COMMANDS):
        statuses = [status_of(command, alice) for command in COMMANDS[right]]
        assert set(statuses) == {0}, f"{right}: {statuses}"


def test_ones_own_record_password_and_tokens_need_no_permission(alice):
    assert alice.user("alice") == alice.user(alice.me().user_id)
    alice.change_password("alice", "secret", "changed")
    alice.create_token("laptop")
    assert list(alice.tokens()) == ["laptop"]
    alice.delete_token("laptop")
    assert len(alice.cluster()[1]) == 1

    with refused(Status.UNAUTHORIZED):
        alice.update_permissions("alice", permissions("manage_users"))


def test_flush_and_snapshot_are_not_for_everyone(alice):
    with refused(Status.UNAUTHORIZED):
        alice.flush(PATH)
    with refused(Status.UNAUTHORIZED):
        alice.call(Command.SNAPSHOT, bytes([1, 1, 1]))


def test_not_found_is_decided_before_denial(alice):
    assert alice.stream("missing") is None
    assert alice.topic(TopicPath(STREAM, "missing")) is None
    with refused(Status.STREAM_NOT_FOUND):
        alice.delete_stream("missing")
    with refused(Status.TOPIC_NOT_FOUND):
        alice.poll(TopicPath(STREAM, "missing"))


def test_a_revocation_reaches_a_live_session_at_once(client, alice):
    client.update_permissions("alice", permissions("poll", "send"))
    alice.send(PATH, [b"allowed"])
    alice.poll(PATH)

    client.update_permissions("alice", None)

    with refused(Status.UNAUTHORIZED):
        alice.send(PATH, [b"denied"])
    with refused(Status.UNAUTHORIZED):
        alice.poll(PATH)


@pytest.mark.parametrize("scope", ["stream", "topic"])
def test_a_reused_id_inherits_no_grant(server, client, alice, scope):
    client.update_permissions(
        "alice",
        permissions(streams={STREAM: ["poll"]})
        if scope == "stream"
        else permissions(topics={PATH: ["poll"]}),
    )
    assert alice.poll(PATH).payloads == [b"stored"]

    if scope == "stream":
        client.delete_stream(STREAM)
        client.make_topic("a", stream="second")
        client.make_topic("b", stream="second")
    else:
        client.delete_topic(PATH)
    assert client.create_topic(STREAM, "c").id == TOPIC

    with refused(Status.UNAUTHORIZED):
        alice.poll(PATH)
    server.restart()
    with refused(Status.UNAUTHORIZED):
        server.login("alice", "secret").poll(PATH)
