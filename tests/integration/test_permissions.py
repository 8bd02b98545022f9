"""What needs no right, what is said first, and grants on ids that are used again."""

import pytest

from harness.client import refused
from harness.protocol import Status
from harness.wire import TopicPath, permissions

# The stream and topic that the commands aim at. Their ids differ, so that a mix-up shows.
STREAM, TOPIC = 1, 2
PATH = TopicPath(STREAM, TOPIC)


@pytest.fixture
def alice(server, client):
    """A user with no permissions, on a server with two streams of three topics."""
    for stream in "first", "second":
        for topic in "a", "b", "c":
            client.make_topic(topic, stream=stream)
    client.send(PATH, [b"stored"])
    client.create_user("alice", "secret")
    return server.login("alice", "secret")


def test_ones_own_record_password_and_tokens_need_no_permission(alice):
    assert alice.user("alice") == alice.user(alice.me().user_id) is not None
    alice.change_password("alice", "secret", "changed")
    alice.create_token("laptop")
    assert list(alice.tokens()) == ["laptop"]
    alice.delete_token("laptop")
    assert len(alice.cluster()[1]) == 1

    with refused(Status.UNAUTHORIZED):
        alice.update_permissions("alice", permissions("manage_users"))


def test_not_found_is_decided_before_denial(alice):
    assert alice.stream("missing") is None
    assert alice.topic(TopicPath(STREAM, "missing")) is None
    with refused(Status.STREAM_NOT_FOUND):
        alice.delete_stream("missing")
    with refused(Status.TOPIC_NOT_FOUND):
        alice.poll(TopicPath(STREAM, "missing"))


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
