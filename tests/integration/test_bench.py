"""`headrace bench`. No test judges a speed."""

import json
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import pytest

from harness import keys
from harness.batch import BATCH_HEADER_BYTES, MESSAGE_HEADER_BYTES
from harness.changes import STREAMS, read_log
from harness.connection import LOOPBACK, Connection, Frame
from harness.freezing import frozen
from harness.protocol import HEADER_BYTES, READ_OPERATION
from harness.server import BINARY, Server, clean_environment
from harness.waiting import DEADLINE_SECONDS, wait_until
from harness.wire import flipped

MODES = "produce", "consume", "end-to-end"
SMALL = "--message-size", "100", "--batch-size", "10", "--bytes", "50kB"
FIRST_PAYLOAD_AT = 16 + BATCH_HEADER_BYTES + MESSAGE_HEADER_BYTES  # in the reply to a poll
TOPIC_NAME = b"messages"  # which tells the topic's description from such a reply


@contextmanager
def started(url: str, *arguments: str) -> Iterator[subprocess.Popen]:
    with subprocess.Popen(
        [BINARY, "bench", *arguments],
        env=clean_environment() | {"HEADRACE_URL": url},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def finish(process: subprocess.Popen, code: int) -> str:
    """Returns the one stream that a command with this exit code should have written to."""
    output, errors = process.communicate(timeout=DEADLINE_SECONDS)
    assert process.returncode == code, errors
    assert (errors if code == 0 else output) == ""
    return output or errors


def bench(url: str, *arguments: str, code: int = 0) -> str:
    with started(url, *arguments) as process:
        return finish(process, code)


@pytest.fixture
def dead_url() -> Iterator[str]:
    """A port that refuses connections."""
    with socket.socket() as bound:
        bound.bind((LOOPBACK, 0))
        yield f"iggy://iggy:hunter2@{LOOPBACK}:{bound.getsockname()[1]}"


@contextmanager
def tampering(server: Server, change: Callable[[bytes], bytes]) -> Iterator[str]:
    """Yields the URL of a proxy that changes the body of each poll's reply that has messages."""

    def alter(frame: Frame) -> bytes:
        is_poll = frame.operation == READ_OPERATION and len(frame.body) > FIRST_PAYLOAD_AT
        body = change(frame.body) if is_poll and TOPIC_NAME not in frame.body else frame.body
        size = (HEADER_BYTES + len(body)).to_bytes(4, "little")
        return frame.header[:48] + size + frame.header[52:] + body

    def pass_requests(client: socket.socket, upstream: Connection) -> None:
        with suppress(OSError):
            while data := client.recv(65536):
                upstream.write(data)
        with suppress(OSError):
            upstream.socket.shutdown(socket.SHUT_RDWR)

    def pass_replies(client: socket.socket, upstream: Connection) -> None:
        with suppress(OSError, ValueError):  # the latter, of a read after `upstream` is closed
            while True:
                client.sendall(alter(upstream.receive()))

    def accept_all() -> None:
        with suppress(OSError):
            while True:
                pairs.append((listener.accept()[0], Connection(server.port)))
                for relay in (pass_requests, pass_replies):
                    threading.Thread(target=relay, args=pairs[-1], daemon=True).start()

    pairs = []
    with socket.create_server((LOOPBACK, 0)) as listener:
        acceptor = threading.Thread(target=accept_all, daemon=True)
        acceptor.start()
        try:
            yield f"iggy://iggy:iggy@{LOOPBACK}:{listener.getsockname()[1]}"
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            acceptor.join()
            for client, upstream in pairs:
                client.close()
                upstream.close()


def flipping(index: int) -> Callable[[bytes], bytes]:
    return lambda body: flipped(body, index)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    "shape",
    [
        "--connections 1 --partitions 7 --in-flight 5",
        "--connections 5 --partitions 2 --durability persisted --checksums",
    ],
)
def test_each_mode_moves_what_was_asked_and_leaves_nothing(server, client, mode, shape):
    result = json.loads(bench(server.url, mode, *SMALL, *shape.split(), "--json"))
    assert (result["mode"], result["messages"], result["bytes"]) == (mode, 500, 50_000)
    assert result["messages_per_second"] == pytest.approx(500 / result["seconds"], rel=0.01)
    assert result["mb_per_second"] == pytest.approx(0.05 / result["seconds"], rel=0.01)
    latencies = [result["latency_us"][key] for key in ("p50", "p90", "p99", "p99.9", "max")]
    assert latencies == sorted(latencies)
    assert 0 < latencies[-1] <= result["seconds"] * 1e6 + 1
    assert client.streams() == []


def test_by_default_large_batches_go_end_to_end(server):
    text = bench(server.url, "--bytes", "8MB", "--checksums")
    assert text.startswith("end-to-end: batches of 1000 x 1KiB, 4 connections")
    assert all(part in text for part in ("messages/s", "MB/s", "p99.9", "8000 messages"))


def test_the_background_producer_sends_small_messages_and_leaves_nothing(server, client):
    result = json.loads(bench(server.url, "--bytes", "2MB", "background", "--json"))
    assert (result["message_size"], result["messages"], result["latency_us"]) == (100, 20_000, None)
    assert "a call a message" in bench(server.url, "background", "--duration", "10ms")
    assert client.streams() == []


def test_the_background_mode_notices_that_messages_are_gone(server, client):
    def purge() -> bool:
        for stream in client.streams():
            if stream.messages:
                client.purge_stream(stream.id)
                return True
        return False

    with started(server.url, "background", "--batch-size", "1", "--duration", "3s") as process:
        wait_until(purge, "a message")
        assert "but the topic holds" in finish(process, 1)


def test_it_takes_the_connection_flags_of_the_other_commands(server, client, tmp_path):
    token = tmp_path / "token"
    token.write_text(client.create_token("bench"))
    bench(f"iggy://{server.address}", *SMALL, "--token-file", str(token))


def test_the_largest_and_the_smallest_message_fit(server):
    for size in (1, 64_000_000):
        flags = f"--message-size {size} --batch-size 1 --bytes 1 --json".split()
        assert json.loads(bench(server.url, *flags))["bytes"] == size


@pytest.mark.parametrize("mode", MODES)
def test_a_rate_is_never_exceeded(server, mode):
    result = json.loads(bench(server.url, mode, *SMALL, "--rate", "2000", "--json"))
    assert result["messages"] == 500
    assert result["messages_per_second"] <= 2000


def test_at_a_rate_too_high_latency_includes_the_wait_to_start(server):
    flags = "--connections 1 --batch-size 1 --bytes 200KiB --rate 1000000000 --json"
    result = json.loads(bench(server.url, "produce", *flags.split()))
    # Every batch was due at once, so the last has waited for the whole run.
    assert result["latency_us"]["max"] == pytest.approx(result["seconds"] * 1e6, abs=2)

    flags = "--batch-size 1 --duration 50ms --rate 1000000000 --json"
    result = json.loads(bench(server.url, "produce", *flags.split()))
    assert result["messages"] + result["missed_messages"] == pytest.approx(50_000_000, abs=1)


def test_a_stall_that_lasts_until_the_end_shows_in_the_latency(server, client):
    flags = "produce --connections 1 --batch-size 1 --rate 1000 --duration 3s --json"
    with started(server.url, *flags.split()) as process:
        # So many that the one in flight, which does wait, is beyond p99.
        wait_until(lambda: any(each.messages > 200 for each in client.streams()), "messages")
        with frozen(server.pid):
            time.sleep(3)
        result = json.loads(finish(process, 0))
    # They fell due a millisecond apart, and of 3,000 only 30 have waited longer than p99.
    assert result["missed_messages"] > 30
    assert result["latency_us"]["p99"] >= (result["missed_messages"] - 30) * 1000


def test_it_makes_more_partitions_than_one_request_can(server):
    result = json.loads(bench(server.url, *SMALL, "--partitions", "2001", "--json"))
    assert result["partitions"] == 2001


def test_newest_reads_each_partition_from_its_end(server, client):
    topic = client.make_topic(partitions=3)
    flags = "--topic", "shop/events", "--message-size", "100", "--batch-size", "1", "--bytes"
    bench(server.url, "produce", *flags, "1000")
    bench(server.url, "consume", *flags, "5000", "--newest", "--checksums")
    client.send(topic, [bytes(100)], 2)
    bench(server.url, "consume", *flags, "300")
    errors = bench(server.url, "consume", *flags, "300", "--newest", code=1)
    assert "partition 2: offset 3 is not what was sent" in errors


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_removes_its_stream_alone(server, client, number):
    client.create_stream("kept")
    with started(server.url, "--batch-size", "1", "--rate", "100", "--duration", "5m") as process:
        wait_until(lambda: len(client.streams()) == 2, "the benchmark's stream")
        process.send_signal(number)
        assert "interrupted" in finish(process, 1)
    assert [stream.name for stream in client.streams()] == ["kept"]


@pytest.mark.parametrize("load", ["--rate=100", "background"])
def test_a_server_that_dies_fails_the_run_and_the_stream_is_named(server, client, load):
    flags = load, "--batch-size", "1", "--duration", "5m", "--timeout", "1h"
    with started(server.url, *flags) as process:
        (stream,) = wait_until(
            lambda: [stream for stream in client.streams() if stream.messages], "a message"
        )
        server.kill()
        assert f"the stream {stream.name} is left behind" in finish(process, 1)


@pytest.mark.parametrize("mode", ["consume", "end-to-end"])
def test_a_changed_payload_is_noticed(server, client, mode):
    with tampering(server, flipping(FIRST_PAYLOAD_AT)) as url:
        assert "offset 0 is not what was sent" in bench(url, mode, *SMALL, code=1)
    with tampering(server, flipping(FIRST_PAYLOAD_AT + 50)) as url:
        assert "fails its checksum" in bench(url, mode, *SMALL, "--checksums", code=1)
    assert client.streams() == []


def test_missing_messages_are_noticed(server):
    with tampering(server, lambda body: body[:12] + bytes(4)) as url:
        assert "offset 0 is missing" in bench(url, "consume", *SMALL, code=1)


def test_a_failure_to_connect_does_not_show_the_password(server, dead_url):
    wrong = f"iggy://iggy:hunter2@{server.address}"
    for arguments, cause in ((), "Connection refused"), (("--url", wrong), "bad credentials"):
        errors = bench(dead_url, *arguments, code=1)
        assert cause in errors
        assert "hunter2" not in errors


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        ("produse", '"produce"'),
        ("--conections 2", "--connections"),
        ("--connections 0", "connections"),
        ("--durability always", "persisted"),
        ("consume --durability replicated", "leave out --durability"),
        ("background --rate 5", "background runs one producer"),
        ("produce --newest", "--newest is for the mode consume"),
        ("--rate 10", "one batch of 1000 takes longer than the run"),
        ("produce consume", "too many arguments"),
        ("--duration 5", "duration"),
        ("--topic shop", "STREAM/TOPIC"),
        ("--topic shop/events --partitions 2", "leave out --partitions"),
        ("--message-size 1MB", "--batch-size"),
        ("--url iggy://iggy:hunter2", "iggy://USER:PASSWORD@HOST:PORT"),
        ("iggy://iggy:hunter2@127.0.0.1:0", "--url"),
    ],
)
def test_bad_usage_is_explained(dead_url, arguments, hint):
    errors = bench(dead_url, *arguments.split(), code=2)
    assert hint in errors
    assert "hunter2" not in errors


@pytest.mark.parametrize("mode", MODES)
def test_a_topic_that_exists_is_loaded_and_kept(server, client, mode):
    topic = client.make_topic(partitions=3)
    flags = *SMALL, "--topic", f"{topic.stream}/{topic.topic}", "--json"
    bench(server.url, "produce", *flags)
    result = json.loads(bench(server.url, mode, *flags))
    assert (result["messages"], result["partitions"]) == (500, 3)
    (stream,) = client.streams()
    assert stream.messages == (500 if mode == "consume" else 1000)


def test_a_topic_that_does_not_hold_its_messages_fails_the_run(server, client, topic):
    flags = "consume", "--topic", "shop/events", "--message-size", "100"
    assert "produce first" in bench(server.url, *flags, code=1)
    client.send(topic, [bytes(100)] * 10)
    assert "whole batches of 1000" in bench(server.url, *flags, code=2)
    for mode in MODES:
        assert "other messages" in bench(server.url, mode, *flags[1:], "--batch-size=10", code=2)
    assert "orders" in bench(server.url, "--topic", "shop/orders", code=1)
    assert client.topic(topic).messages == 10


def test_consume_says_that_it_is_persisted(server):
    assert json.loads(bench(server.url, "consume", *SMALL, "--json"))["durability"] == "persisted"


def test_encrypt_gives_the_stream_a_key(server):
    assert "encryption.key" in bench(server.url, *SMALL, "--encrypt", code=1)
    server.settings["encryption.key"] = keys.text(keys.key(0))
    server.restart()
    bench(server.url, *SMALL, "--encrypt", "--checksums")
    created, _ = read_log(server.login(), groups=[STREAMS])
    assert created.options[1]["encryption_key_source"].value == b"stream"


def test_the_examples_in_the_help_work(server):
    examples = bench(server.url, "--help").split("Examples:\n")[1].split("\n\n")[0].splitlines()
    assert len(examples) >= 3
    for example in examples:
        assert "messages" in bench(server.url, *example.split()[2:], "--duration", "10ms")
