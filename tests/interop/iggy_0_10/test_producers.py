"""Producers of the newer SDKs, through lost replies and killed servers."""

import threading
from collections import Counter

import pytest

from harness import keys
from harness.batch import numbered
from harness.changes import SESSIONS, USERS, read_state
from harness.connection import Frame
from harness.newer_sdks import PYTHON_VERSIONS, RUST, SdkError
from harness.protocol import Command, Kind
from harness.storage import segment_files
from harness.threads import repeating
from harness.waiting import DEADLINE_SECONDS, wait_until

# The first test waits for the build.
pytestmark = [pytest.mark.peer, pytest.mark.timeout(1800)]

both_modes = pytest.mark.parametrize("background", [False, True], ids=["direct", "background"])
only_rust = pytest.mark.parametrize("sdk_name", [RUST])

IN_DOUBT = "has an unknown outcome"


def stored(server, topic) -> list[list[bytes]]:
    """By partition."""
    client = server.login()
    return [client.payloads(topic, n) for n in range(client.topic(topic).partition_count)]


def everything(server, topic) -> Counter:
    return Counter(payload for partition in stored(server, topic) for payload in partition)


def lose_a_send_reply(proxy, then=lambda: None) -> threading.Event:
    """Cuts the connection in place of the next one. The event is set once that is done."""
    is_lost = threading.Event()
    _, operation = Command.SEND.value

    def change(frame: bytearray) -> bytes:
        reply = Frame(bytes(frame), b"")
        if reply.kind == Kind.REPLY and reply.operation == operation and not is_lost.is_set():
            then()
            is_lost.set()
            raise ConnectionResetError
        return bytes(frame)

    proxy.change = change
    return is_lost


@both_modes
def test_what_is_sent_while_the_server_is_dead_is_stored_once(server, client, sdk, background):
    topic, payloads = client.make_topic(partitions=3), numbered(3000)
    sdk.call("open_producer", topic, background=background)
    for start in range(0, 1000, 100):
        sdk.send(payloads[start : start + 100])
    wait_until(lambda: client.topic(topic).messages == 1000, "the first sends")

    server.kill()
    sdk.begin("send", payloads=payloads[1000:2500])
    server.start()
    sdk.finish()
    sdk.send(payloads[2500:])

    assert sdk.call("close_producer") == []
    assert everything(server, topic) == Counter(payloads)
    order = {payload: index for index, payload in enumerate(payloads)}
    assert all(each == sorted(each, key=order.get) for each in stored(server, topic))


@both_modes
@pytest.mark.parametrize("kill", [False, True], ids=["cut", "killed"])
def test_a_send_whose_reply_is_lost_is_stored_once(server, topic, proxy, new_sdk, background, kill):
    sdk, payloads = new_sdk(proxy.address), numbered(6)
    sdk.call("open_producer", topic, background=background)
    is_lost = lose_a_send_reply(proxy, then=lambda: kill and server.restart(kill=True))
    sdk.send(payloads[:3])
    assert is_lost.wait(DEADLINE_SECONDS)
    sdk.send(payloads[3:])

    assert sdk.call("close_producer") == []
    assert stored(server, topic) == [payloads]


def kill_and_end_the_session(server) -> None:
    """The client, which still waits for its reply, does not connect meanwhile."""
    server.settings["sessions.timeout"] = "1ms"
    server.restart(kill=True)
    client = server.login()
    wait_until(lambda: len(read_state(client, groups=[USERS, SESSIONS])) == 2, "root's one session")
    del server.settings["sessions.timeout"]
    server.restart(kill=True)


def test_a_plain_send_whose_reply_and_session_are_lost_is_in_doubt(server, topic, proxy, new_sdk):
    sdk, payloads = new_sdk(proxy.address), numbered(6)
    sdk.call("open_producer", topic)
    lose_a_send_reply(proxy, then=lambda: kill_and_end_the_session(server))
    with pytest.raises(SdkError, match=IN_DOUBT):
        sdk.send(payloads[:3])
    sdk.call_after_new_login("send", payloads=payloads[3:])

    assert stored(server, topic) == [payloads]


@only_rust
def test_an_idempotent_send_settles_that_doubt(server, topic, proxy, new_sdk):
    """Numbered by hand: the SDK's producer resends at once, and may lose a race with its login."""
    sdk, payloads = new_sdk(proxy.address), numbered(6)
    producer = sdk.call("new_producer_id")

    def send(sequence: int) -> int:
        batch = {"sequence": sequence, "payloads": payloads[sequence : sequence + 2]}
        return sdk.call_after_new_login("send_numbered", topic, producer=producer, **batch)

    assert send(0) == 0
    lose_a_send_reply(proxy, then=lambda: kill_and_end_the_session(server))
    with pytest.raises(SdkError, match=IN_DOUBT):
        send(2)
    assert send(2) == 2
    assert send(4) == 4
    with pytest.raises(SdkError, match="does not follow the last batch"):
        send(1)
    assert stored(server, topic) == [payloads]
    assert sdk.call("new_producer_id") > producer


@both_modes
@pytest.mark.parametrize(
    ("sdk_name", "how"),
    [(RUST, {"idempotent": True}), *((name, {}) for name in (RUST, *PYTHON_VERSIONS))],
    ids=["rust-idempotent", RUST, *PYTHON_VERSIONS],
)
def test_kills_under_load_leave_each_message_stored_once(server, client, sdk, how, background):
    topic, sent = client.make_topic(partitions=3), []
    sdk.call("open_producer", topic, background=background, **how)

    def send() -> None:
        payloads = numbered(10, start=len(sent))
        sdk.send(payloads)
        sent.extend(payloads)

    def wait_for_more() -> None:
        client = server.login()
        goal = client.topic(topic).messages + 200
        wait_until(lambda: client.topic(topic).messages >= goal, "more messages")

    with repeating(send):
        for _ in range(2):
            wait_for_more()
            server.restart(kill=True)
        wait_for_more()

    assert sdk.call("close_producer") == []
    assert everything(server, topic) == Counter(sent)


@pytest.mark.settings({"encryption.key": keys.text(keys.key(0))})
def test_a_stream_with_its_own_key(server, client, sdk):
    key, payloads = keys.key(1), numbered(20)
    assert sdk.call("create_stream", name="vault", key=keys.text(key)) == keys.fingerprint(key)
    topic = client.make_topic(stream="vault")
    sdk.call("open_producer", topic)
    sdk.send(payloads)
    server.restart(kill=True)

    assert [message.payload for message in sdk.poll(topic)] == payloads
    assert stored(server, topic) == [payloads]
    (segment,) = segment_files(server)
    assert b"<message" not in segment.read_bytes()
