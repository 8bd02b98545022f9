"""First start, restart and a clean stop."""

import re
import subprocess
from contextlib import suppress
from functools import partial

import pytest

from harness import MIB
from harness.batch import numbered
from harness.client import evicted, poll_body
from harness.protocol import Command, Kind, Reason, UserStatus
from harness.server import BINARY, ServerError, clean_environment
from harness.state import visible_state
from harness.storage import fill
from harness.threads import repeating
from harness.waiting import DEADLINE_SECONDS, wait_until
from harness.wire import TopicPath, permissions


def test_a_generated_root_password_is_shown_once(new_server):
    server = new_server(dev=False)
    server.start()
    (password,) = re.findall(r"generated password for user 'iggy': (\S+)", server.log)

    server.restart()

    assert len(password) >= 16
    assert server.whole_log.count(password) == server.whole_log.count("generated password") == 1
    assert server.login("iggy", password).me().user_id == 0
    with evicted(Reason.BAD_CREDENTIALS):
        server.login("iggy", "iggy")


def test_roots_credentials_are_taken_from_the_settings_on_the_first_start_only(new_server):
    server = new_server({"root.username": "admin", "root.password": "first secret"}, dev=False)
    server.start()
    server.settings["root.password"] = "second secret"

    server.restart()

    assert server.login("admin", "first secret").me().user_id == 0
    with evicted(Reason.BAD_CREDENTIALS):
        server.login("admin", "second secret")
    assert "first secret" not in server.whole_log
    assert "generated password" not in server.whole_log


def test_a_second_server_on_the_same_directory_is_refused(new_server, server, client, topic):
    second = new_server()
    second.data_dir = server.data_dir

    with pytest.raises(ServerError, match="exited with code 1 "):
        second.start()

    assert str(server.data_dir) in second.log
    assert client.send(topic, [b"undisturbed"]).offset == 0


def test_a_taken_port_stops_the_start_and_is_named(new_server, server):
    second = new_server()
    second.port = server.port

    with pytest.raises(ServerError, match="exited with code 1 "):
        second.start()

    assert server.address in second.log


@pytest.mark.parametrize("kill", [False, True], ids=["SIGTERM", "SIGKILL"])
def test_everything_visible_survives_a_restart(server, client, kill):
    client.create_stream("deleted")
    topic = client.make_topic(partitions=3, segment_size=MIB, message_expiry="7 days")
    client.delete_stream("deleted")
    client.update_stream("shop", "market")
    topic = TopicPath("market", topic.topic)
    client.create_partitions(topic, 2)
    client.delete_partitions(topic, 1)
    client.create_group(topic, "readers")
    payloads = fill(client, topic, mebibytes=3, partition=3)
    client.create_user("alice", "old secret", permissions("poll", topics={(1, 0): ["send"]}))
    client.change_password("alice", "old secret", "new secret")
    client.create_user("dormant", "secret", status=UserStatus.INACTIVE)
    token = client.create_token("laptop", 3600 * 1_000_000)
    before = visible_state(client)

    server.restart(kill=kill)

    assert visible_state(server.login(token)) == before
    assert server.login("alice", "new secret").payloads(topic, 3) == payloads


def test_sigterm_under_load_is_clean_and_loses_nothing(server, client):
    topics = [client.make_topic(level, durability=level) for level in ("replicated", "persisted")]
    acknowledged = {topic: [] for topic in topics}

    def send_until_stopped(sender, topic) -> None:
        with suppress(ConnectionError):
            batch = numbered(10, start=len(acknowledged[topic]))
            sender.send(topic, batch)
            acknowledged[topic] += batch

    with repeating(*(partial(send_until_stopped, server.login(), topic) for topic in topics)):
        wait_until(lambda: min(map(len, acknowledged.values())) > 200, "some sends")
        server.stop()
    server.start()

    client = server.login()
    for topic, payloads in acknowledged.items():
        assert client.payloads(topic)[: len(payloads)] == payloads
    assert not list(server.data_dir.rglob("*.torn"))


@pytest.mark.settings({"connections.stall_timeout": "1h", "connections.login_timeout": "1h"})
def test_stalled_clients_do_not_hold_up_a_stop(server, client, topic):
    fill(client, topic, mebibytes=4)
    anonymous, reader, writer = server.connect(), server.login(), server.login()
    anonymous.ping()
    reader.write(*[reader.request(Command.POLL, poll_body(topic))] * 50)
    writer.write(bytes(writer.send_request(topic, [b"never finished"]))[:-1])
    client.ping()

    server.stop()

    assert all(frame.kind == Kind.EVICTION for frame in writer.read_to_end())


@pytest.mark.parametrize("flag", ["--listen", "--kafka-listen", "--http-listen"])
def test_a_directory_with_the_development_password_is_not_served_to_others(server, flag):
    server.stop()
    command = [BINARY, "serve", "--data-dir", server.data_dir, "--listen", "127.0.0.1:0"]
    command += ["--http-listen=off", "--kafka-listen=off", flag, "0.0.0.0:0"]

    result = subprocess.run(
        command,
        check=False,
        env=clean_environment(),
        capture_output=True,
        text=True,
        timeout=DEADLINE_SECONDS,
    )

    assert result.returncode == 1
    assert "root still has the password of --dev" in result.stderr
