"""A name is only text: it makes no path, forges no line or header, and drives no terminal."""

import json
import re
import unicodedata
from contextlib import closing
from urllib.parse import quote

import pytest

from harness.api import WITH_HTTP, Api, path_of
from harness.barriers import Barrier
from harness.checkpoints import Claim
from harness.client import evicted
from harness.command import Headrace
from harness.kafka_client import WITH_KAFKA, Code, KafkaClient
from harness.kafka_groups import Member, assemble
from harness.protocol import Command, Reason
from harness.server import ROOT
from harness.wire import permissions, s8, s32, u32

NAME = '../../marker\r\nForged\x1b[2J\x07\x7f\u009b\u202e"%s%n'
WORD = NAME.replace("/", r"\/")  # as the command takes it
PATH = f"{WORD}/{WORD}"

pytestmark = pytest.mark.settings(WITH_HTTP | WITH_KAFKA | {"log.level": "debug"})


def assert_harmless(text: str) -> None:
    assert "marker" in text
    assert "\nForged" not in text
    assert {c for c in text if unicodedata.category(c) in ("Cc", "Cf")} <= {"\n"}, text


@pytest.fixture
def topic(server, client):
    """All that can have a name has NAME."""
    topic = client.make_topic(NAME, stream=NAME, kafka_name="events")
    client.send(topic, [NAME.encode()])
    client.store_offset(topic, NAME, 0)
    client.create_group(topic, NAME)
    client.join(topic, NAME)
    client.create_token(NAME)
    client.create_user(NAME, "secret", permissions(topics={(0, 0): ["poll"]}))
    Claim(client, topic, source=NAME).append(NAME.encode())
    with closing(KafkaClient(server.kafka_port, client_id=NAME)) as kafka:
        member = Member(kafka, f"{NAME}k", instance=NAME, protocols={NAME: b""})
        assemble(member)
        assert member.commit("events", 1, metadata=NAME) == Code.NONE
    Barrier(client, NAME).define(topic).trigger()
    return topic


def test_the_log_and_the_files(server, client, topic, tmp_path):
    server.login(NAME, "secret")
    with evicted(Reason.BAD_CREDENTIALS):
        server.login(NAME, "wrong")
    with evicted(Reason.WRONG_VERSION):
        sdk = s8(NAME) + s8(NAME)
        server.connect().call(Command.LOGIN, u32(1) + sdk + s8(ROOT[0]) + s8(ROOT[1]) + s32(b""))
    assert Api(server).login().call("GET", f"/streams/{quote(NAME, safe='')}x").status == 404
    (deep := tmp_path / "a" / "b").mkdir(parents=True)
    headrace = Headrace(server.url, deep)
    headrace("backup saved")
    headrace("restore saved --data-dir restored")
    server.stop()

    assert_harmless(server.log)
    for top in tmp_path, server.data_dir.parent:
        for path in top.rglob("*"):
            assert re.fullmatch(r"[\w.-]+", path.name) and "marker" not in path.name
    assert list(tmp_path.parent.glob("*marker*")) == []


@pytest.mark.usefixtures("topic")
def test_the_command(server, tmp_path):
    headrace = Headrace(server.url, tmp_path)
    for words, *more in [
        ("stream list",),
        ("stream get", WORD),
        ("topic list", WORD),
        ("topic get", PATH),
        ("group list", PATH),
        ("group get", PATH, WORD),
        ("group get", PATH, f"{WORD}k"),
        ("user list",),
        ("user get", WORD),
        ("token list",),
        ("barrier list",),
        ("barrier describe", NAME),
        ("changes",),
    ]:
        assert_harmless(headrace(words, *more).text)
        assert_harmless(text := headrace(words, *more, "--json").text)
        assert repr(NAME)[1:-1] in repr(list(map(json.loads, text.splitlines()))), words
    assert_harmless(headrace("consume --until end --json", PATH).text)
    assert_harmless(headrace.refusal("stream get", f"{WORD}x"))
    assert_harmless(headrace("token delete", NAME).text)


def test_http(server, topic):
    api, segment = Api(server).login(), quote(NAME, safe="")
    for path in [
        "/streams",
        path_of(topic),
        path_of(topic, f"/consumer-groups/{segment}"),
        f"/users/{segment}",
        "/personal-access-tokens",
        f"/barriers/{segment}",
        f"/barriers/{segment}/cuts",
        f"/streams/{segment}x",
        "/metadata/changes?from=earliest",
    ]:
        reply = api.call("GET", path)
        assert repr(NAME)[1:-1] in repr(reply.content), path
        assert not re.search("marker|Forged", str(reply.headers)), path
