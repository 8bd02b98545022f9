"""What clients send cannot forge a log line or drive the operator's terminal."""

import unicodedata

import pytest

from harness.client import evicted
from harness.protocol import Command, Reason
from harness.server import ROOT
from harness.wire import s8, s32, u32

HOSTILE = "marker\nFORGED\r\x1b[2J\x07\x7f\u009b%s%n"


@pytest.mark.settings({"log.level": "debug"})
def test_control_characters_in_names_stay_text(server, client):
    topic = client.make_topic(HOSTILE, stream=HOSTILE)
    client.create_group(topic, HOSTILE)
    client.join(topic, HOSTILE)
    client.create_token(HOSTILE)
    client.create_user(HOSTILE, "secret")
    server.login(HOSTILE, "secret")
    with evicted(Reason.BAD_CREDENTIALS):
        server.login(HOSTILE, "wrong")
    with evicted(Reason.WRONG_VERSION):
        sdk = s8(HOSTILE) + s8(HOSTILE)
        server.connect().call(Command.LOGIN, u32(1) + sdk + s8(ROOT[0]) + s8(ROOT[1]) + s32(b""))
    assert client.stream(HOSTILE).name == HOSTILE
    client.delete_stream(HOSTILE)

    server.stop()

    assert "marker" in server.log
    assert "\nFORGED" not in server.log
    assert {c for c in server.log if unicodedata.category(c) == "Cc"} == {"\n"}
