"""The official `iggy` command, for what the Python SDK has no call for."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import CACHE, MIB
from harness.batch import numbered
from harness.server import ROOT, clean_environment
from harness.storage import fill
from harness.waiting import DEADLINE_SECONDS
from harness.wire import TopicPath

CRATE, VERSION = "iggy-cli", "0.14.0"

# The first test waits for the build.
pytestmark = [pytest.mark.peer, pytest.mark.slow, pytest.mark.timeout(3600)]


@pytest.fixture(scope="session")
def program() -> Path:
    root = CACHE / f"{CRATE}-{VERSION}"
    program = root / "bin" / "iggy"
    if not program.exists():
        if not shutil.which("cargo"):
            pytest.skip("cargo is not installed, so the iggy command cannot be built")
        install = ["cargo", "install", CRATE, "--version", VERSION, "--locked", "--debug"]
        environment = os.environ | {"CARGO_PROFILE_DEV_DEBUG": "0"}
        subprocess.run([*install, "--root", root], env=environment, check=True)
    return program


@pytest.fixture
def iggy(program, server, tmp_path):
    """Runs the command, as root or with a token, and returns what it printed."""
    # It would otherwise use the developer's own contexts and keyring.
    isolation = {
        "IGGY_HOME": str(tmp_path),
        "DBUS_SESSION_BUS_ADDRESS": f"unix:path={tmp_path}/no-bus",
    }

    def run(*arguments, token: str | None = None, succeeds: bool = True) -> str:
        login = [f"--token={token}"] if token else ["--username", ROOT[0], "--password", ROOT[1]]
        result = subprocess.run(
            [program, "--tcp-server-address", server.address, *login, *map(str, arguments)],
            env=clean_environment() | isolation,
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=DEADLINE_SECONDS,
            check=False,
        )
        assert (result.returncode == 0) == succeeds, result.stdout + result.stderr
        return result.stdout if succeeds else result.stderr

    return run


def cell(table: str, label: str) -> str:
    return re.search(rf"^\| {label} +\| (.*?) *\|$", table, re.MULTILINE)[1]


def test_the_server_and_its_clients(iggy, server, client, topic):
    client.create_group(topic, "readers")
    client.join(topic, "readers")
    other = client.me()

    me, details = iggy("me"), iggy("client", "get", other.id)

    assert (cell(me, "User ID"), cell(me, "Transport")) == ("0", "TCP")
    assert cell(details, "Address") == other.address
    assert cell(details, "Consumer Groups Count") == "1"
    assert other.address in iggy("client", "list")
    assert "was not found" in iggy("client", "get", 9999)
    assert str(server.port) in iggy("cluster", "metadata")
    assert f'"process_id": {server.pid},' in iggy("stats", "--output", "json")
    assert "segment_size" in iggy("options", "topic")


def test_the_snapshot_is_unavailable(iggy):
    assert "unavailable" in iggy("snapshot", succeeds=False)


def test_messages_from_creation_to_flush(iggy, client):
    iggy("stream", "create", "shop")
    iggy("topic", "create", "--durability", "persisted", "shop", "events", 2, "none", "7days")

    iggy("message", "send", "--partition-id", 1, "shop", "events", "alpha", "beta")
    iggy("message", "flush", "--fsync", "shop", "events", 1)

    topic = TopicPath("shop", "events")
    assert client.topic(topic).expiry == 7 * 24 * 3600 * 1_000_000
    assert client.payloads(topic, 1) == [b"alpha", b"beta"]
    last = iggy("message", "poll", "--last", *topic, 1)
    assert "beta" in last
    assert "alpha" not in last


def test_consumer_offsets(iggy, client, topic):
    client.send(topic, numbered(10))
    assert "was not found" in iggy("consumer-offset", "get", "reader", *topic, 0)

    iggy("consumer-offset", "set", "reader", *topic, 0, 6)

    table = iggy("consumer-offset", "get", "reader", *topic, 0)
    assert (cell(table, "Stored offset"), cell(table, "Current offset")) == ("6", "9")
    assert "<message 7>" in iggy("message", "poll", "--next", "--consumer", "reader", *topic, 0)
    refusal = iggy("consumer-offset", "set", "reader", *topic, 0, 10, succeeds=False)
    assert "Invalid offset" in refusal


def test_renaming_a_topic_keeps_its_limits(iggy, client):
    topic = client.make_topic(message_expiry=86_400_000_000, max_topic_size=3072 * MIB)

    iggy("topic", "update", *topic, "renamed", "none")

    renamed = client.topic(TopicPath(topic.stream, "renamed"))
    assert (renamed.expiry, renamed.max_size) == (86_400_000_000, 3072 * MIB)


def test_deleting_segments(iggy, client):
    topic = client.make_topic(segment_size=MIB)
    fill(client, topic, mebibytes=4)
    before = client.partition(topic).segments

    iggy("segment", "delete", *topic, 0, 2)

    assert client.partition(topic).segments == before - 2


def test_tokens(iggy, client):
    token = re.search(r"Token: (\S+)", iggy("pat", "create", "laptop", "1day"))[1]

    assert "laptop" in iggy("pat", "list", token=token)
    client.delete_token("laptop")  # The command's own `pat delete` needs a desktop keyring.
    assert "Invalid personal access token" in iggy("me", token=token, succeeds=False)
