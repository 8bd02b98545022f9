"""Users, their rights and passwords, and tokens."""

import signal
import termios

import pytest

from harness.command import finish
from harness.protocol import GLOBAL_FLAGS, UserStatus
from harness.waiting import now_us
from harness.wire import permissions


def test_a_user_from_creation_to_deletion(headrace, server, client, topic):
    words = "user create bob --new-password-file - --grant read_servers --grant poll:shop/events"
    assert headrace.json(words, stdin=b"first one\r\n") == {"id": client.user("bob").id}
    assert client.user("bob").permissions == permissions("read_servers", topics={(0, 0): ["poll"]})
    server.login("bob", "first one")

    words = "user password bob --old-password-file - --new-password-file -"
    errors = headrace.refusal(words, stdin=b"hunter2\nhunter3\n")
    assert "not the present password" in errors
    assert "hunter" not in errors
    headrace(words, stdin=b"first one\nsecond one\n")
    server.login("bob", "second one")

    headrace("user update bob --status inactive")
    headrace("user update bob --name robert")
    assert client.user("robert").status == UserStatus.INACTIVE
    assert [user["status"] for user in headrace.json("user list")] == ["active", "inactive"]
    headrace("user delete robert")
    assert len(client.users()) == 1


@pytest.mark.parametrize(
    ("content", "hint"),
    [
        (b"", "1 to 255 bytes"),
        (b"xy", "3 to 100"),
        (b"x" * 300, "1 to 255 bytes"),
        ("hunter2".encode("utf-16"), "UTF-8"),
    ],
)
def test_an_unusable_password_is_refused(headrace, client, content, hint):
    assert hint in headrace.refusal("user create bob --new-password-file -", stdin=content)
    assert client.user("bob") is None


def test_each_right_has_its_name(headrace, client):
    client.create_user("bob", "secret")
    for right in GLOBAL_FLAGS:
        (grant,) = headrace.json(f"user grant bob {right}")["grants"]
        assert grant == {"path": None, "stream_id": None, "topic_id": None, "rights": [right]}
        assert client.user("bob").permissions == permissions(right)
        headrace("user revoke bob all")
        assert client.user("bob").permissions is None


def test_grants_add_up_and_revoking_reaches_all_within(headrace, client):
    client.make_topic("a", stream="other")
    client.make_topic("a")
    client.make_topic("b:c")
    client.create_user("bob", "secret", permissions("send"))
    headrace("user grant bob poll_messages,send:shop/b:c read_stream:shop")
    grants = headrace.json("user grant bob send:@0 read_topics:shop/b:c")["grants"]
    assert [(grant["path"], grant["rights"]) for grant in grants] == [
        (None, ["send"]),
        ("other", ["send"]),
        ("shop", ["read_streams"]),
        ("shop/b:c", ["send", "poll", "read_topics"]),
    ]
    assert "nothing was changed" in headrace.refusal("user revoke bob poll:shop send:shop/a")
    assert 'no topic "gone"' in headrace.refusal("user grant bob poll:shop/gone")
    headrace("user revoke bob poll:shop")
    headrace("user revoke bob send")
    assert client.user("bob").permissions == permissions(
        streams={1: ["read_stream"]}, topics={(1, 1): ["read_topic"]}
    )


def test_a_user_without_rights_is_told_how_to_get_them(headrace, server, client, topic):
    client.create_user("bob", "secret", permissions(topics={(0, 0): ["send"]}))
    url = f"--url=iggy://bob:secret@{server.address}"
    assert "headrace user grant" in headrace.refusal("stream list", url)
    assert headrace.json("user get bob", url)["grants"][0]["path"] == "@0/@0"


@pytest.mark.parametrize(("again", "code"), [(b"hunter2\n", 0), (b"hunter3\n", 1)])
def test_a_new_password_is_asked_for_twice(headrace, server, client, terminal, again, code):
    with headrace.start(
        "user create bob", stdin=terminal.device, stderr=terminal.device
    ) as process:
        terminal.wait_for("New password: ")
        terminal.type(b"hunter2\n")
        terminal.wait_for("Once more: ")
        terminal.type(again)
        finish(process, code)
    terminal.wait_for(r"Once more: .*\n")
    assert "hunter" not in terminal.shown
    if code == 0:
        server.login("bob", "hunter2")
    else:
        assert client.user("bob") is None


def test_an_interrupted_prompt_turns_the_echo_on_again(headrace, terminal):
    with headrace.start(
        "user create bob", stdin=terminal.device, stderr=terminal.device
    ) as process:
        terminal.wait_for("New password: ")
        assert not termios.tcgetattr(terminal.device)[3] & termios.ECHO
        process.terminate()
        finish(process, -signal.SIGTERM)
    assert termios.tcgetattr(terminal.device)[3] & termios.ECHO


def test_a_token_from_creation_to_deletion(headrace, server, client):
    before_us = now_us()
    (token,) = headrace("token create deploy --expiry 1h").text.splitlines()
    server.login(token)
    server.login(headrace.json("token create laptop")["token"])
    expiry_us = client.tokens()["deploy"]
    assert before_us <= expiry_us - 3_600_000_000 <= now_us()
    listed = {row["name"]: row["expires_us"] for row in headrace.json("token list")}
    assert listed == {"deploy": expiry_us, "laptop": None}
    headrace("token delete deploy")
    assert list(client.tokens()) == ["laptop"]


def test_the_limits_of_a_name_and_a_password_are_stated_once(headrace):
    for name, password, limit in ("al", b"secret", "3 to 50"), ("alice", b"x", "3 to 100"):
        errors = headrace.refusal(f"user create {name} --new-password-file -", stdin=password)
        assert errors.count(limit) == 1
