"""The sinks `jsonl` and `stdout`, and through them the JSON form that all sinks share."""

import json
import math
import os
import resource
import struct
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import KIB
from harness.batch import Outgoing, numbered
from harness.connection import LOOPBACK
from harness.kafka_batch import SOME_TIME, Record
from harness.server import BINARY, Server, clean_environment
from harness.sinks import (
    DEAD_LETTER,
    KAFKA_TOPIC,
    SERVER_SETTINGS,
    dead_letters,
    decoded,
    manual_example,
    produce,
    sink,
)
from harness.waiting import DEADLINE_SECONDS, wait_until
from harness.wire import Typed, pairs

pytestmark = pytest.mark.settings(SERVER_SETTINGS)


@pytest.fixture
def path(tmp_path: Path) -> Path:
    return tmp_path / "out.jsonl"


def payloads_to(path: Path, **keys) -> dict:
    return sink("jsonl", {"path": path, "format": "payload"}, **keys)


def lines_of(path: Path) -> list[bytes]:
    *lines, rest = path.read_bytes().split(b"\n")
    assert rest == b""
    return lines


def printed(new_connect, count: int, **keys) -> list[bytes]:
    connect = new_connect(sink("stdout", {}, **keys)).start()
    connect.wait_for(messages=count)
    return connect.output.splitlines()


def test_json_is_embedded_on_one_line_with_every_value_as_it_was_written(
    client, topic, new_connect
):
    embedded = {
        b'{ "a" :\r\n\t[ 1.10, -0, 1E400, 123456789012345678901234567890 ] }\n': (
            b'{"a":[1.10,-0,1E400,123456789012345678901234567890]}'
        ),
        b'{"a": 1, "a": " \\" \\\\", "\\u0000": "\xc3\xa9 \\n"}': (
            b'{"a":1,"a":" \\" \\\\","\\u0000":"\xc3\xa9 \\n"}'
        ),
        b' "text" ': b'"text"',
        b"null": b"null",
    }
    client.send(topic, list(embedded))
    for line, payload in zip(printed(new_connect, 4), embedded.values(), strict=True):
        assert line.endswith(b'"encoding":"json","payload":' + payload + b"}")


def test_other_payloads_are_text_or_base64(client, topic, new_connect):
    texts = [b"two\nlines", b"NaN", b"{'a':1}", b"01", b'{"a":1}{"a":2}', b"\0", b"[" * 100_000]
    binary = [b"\xff\xfe", b'"\xed\xa0\x80"']
    client.send(topic, texts + binary)
    messages = [json.loads(line) for line in printed(new_connect, 9)]
    assert [each["encoding"] for each in messages] == ["utf-8"] * 7 + ["base64"] * 2
    assert [decoded(each, "payload") for each in messages] == texts + binary


def test_place_and_typed_headers(client, new_connect):
    topic = client.make_topic('"odd" \\ é', partitions=2)
    headers = {
        "text": ("é\n", "é\n".encode()),
        "flag": (True, True),
        "i8": (Typed(4, b"\x80"), -128),
        "i128": (Typed(8, (-(2**127)).to_bytes(16, "little", signed=True)), -(2**127)),
        "u64": (2**64 - 1, 2**64 - 1),
        "f32": (Typed(14, struct.pack("<f", 0.5)), 0.5),
        "f64": (Typed(15, struct.pack("<d", 0.1)), 0.1),
        "infinite": (Typed(15, struct.pack("<d", math.inf)), struct.pack("<d", math.inf)),
        "short": (Typed(6, b"ab"), b"ab"),
    }
    block = pairs({name: sent for name, (sent, _) in headers.items()})
    client.send(topic, [Outgoing(b"a", block, id=2**128 - 1), Outgoing(b"b", b"opaque")], to=1)
    first, second = map(json.loads, printed(new_connect, 2, topic="/".join(topic)))
    place = first["stream"], first["topic"], first["partition"], first["offset"], first["id"]
    assert place == (*topic, 1, 0, str(2**128 - 1))
    assert first["time_us"] == client.read_all(topic, 1)[0].timestamp
    assert [(each["key"], decoded(each, "value")) for each in first["headers"]] == [
        (name, shown) for name, (_, shown) in headers.items()
    ]
    assert [(h["key"], decoded(h, "value")) for h in second["headers"]] == [(None, b"opaque")]


def test_kafka_records_come_out_as_kafka_has_them(server, new_connect):
    records = [
        Record(b"v", b"k", ((b"h", b"1"), (b"n", b"\0\0\0\1"))),
        Record(None, b"\xff"),
        Record(b"", None, timestamp=SOME_TIME + 86_400_000),
        Record(b"v", b"", ((b"h", None), (b"h", b""), (b"long", b"x" * 300))),
        Record(None, b"k" * 300, timestamp=5),
    ]
    produce(server, records)
    assert records == [
        Record(
            decoded(message, "payload"),
            decoded(message, "key"),
            tuple((decoded(h, "key"), decoded(h, "value")) for h in message["headers"]),
            message["time_us"] // 1000,
        )
        for message in map(json.loads, printed(new_connect, 5, topic=KAFKA_TOPIC))
    ]


def test_the_manuals_example(client, new_connect):
    expected = json.loads(manual_example("json", "payload"))
    topic = client.make_topic("orders")
    client.send(topic, [Outgoing(b'{"id": 7, "total": 19.5}', pairs({"region": "eu"}), id=1)])
    connect = new_connect(config=manual_example("yaml", "sink: jsonl")).start()
    connect.wait_for(messages=1)
    (line,) = lines_of(connect.directory / "orders.jsonl")
    assert json.loads(line) | {"time_us": expected["time_us"]} == expected


def test_a_payload_that_is_no_line_is_a_dead_letter(client, topic, path, new_connect):
    client.send(topic, [b'{\n"a": 1}', b"two\nlines", b"plain text", b"\xff", b"last"])
    connect = new_connect(payloads_to(path, dead_letter=DEAD_LETTER)).start()
    connect.wait_for(messages=3, dead_letters=2)
    assert lines_of(path) == [b'{"a":1}', b"plain text", b"last"]
    letters = dead_letters(client)
    assert [payload for payload, _ in letters] == [b"two\nlines", b"\xff"]
    assert all("neither JSON nor one line" in reason for _, reason in letters)


def test_a_tombstone_is_not_taken_for_an_empty_payload(server, path, new_connect):
    produce(server, [Record(b"", b"k"), Record(None, b"k")])
    log = new_connect(payloads_to(path, topic=KAFKA_TOPIC)).run()
    assert "offset 1: a tombstone has no payload" in log
    assert lines_of(path) == [b""]


def test_kills_lose_no_line_and_leave_no_half(client, topic, path, new_connect):
    connect = new_connect(payloads_to(path, batch_length=7))
    sent = []
    for _ in range(6):
        batch = numbered(300, start=len(sent), size=KIB)
        client.send(topic, batch)
        sent += batch
        connect.start()
        wait_until(lambda: connect.status()["messages"], "some progress")
        connect.kill()
    client.send(topic, [b"last"])
    connect.start()
    wait_until(lambda: path.read_bytes().endswith(b"last\n"), "the last line")
    assert list(dict.fromkeys(lines_of(path))) == [*sent, b"last"]


@pytest.mark.parametrize("whole", [[], [b"one", b"two"]])
def test_a_torn_line_is_removed_but_not_by_check(client, topic, path, new_connect, whole):
    before = b"".join(line + b"\n" for line in whole) + b"x" * 20_000
    path.write_bytes(before)
    client.send(topic, [b"next"])
    connect = new_connect(payloads_to(path))
    connect.run("--check", code=0)
    assert path.read_bytes() == before
    connect.start().wait_for(messages=1)
    assert lines_of(path) == [*whole, b"next"]
    assert "removed an unfinished line of 20000 bytes" in connect.log


def test_check_creates_nothing_and_refuses_a_wrong_path(topic, path, new_connect):
    new_connect(payloads_to(path)).run("--check", code=0)
    assert not path.exists()
    for flags in [], ["--check"]:
        assert "No such file" in new_connect(payloads_to(path / "deeper")).run(*flags)
        assert "not a regular file" in new_connect(payloads_to(path.parent)).run(*flags)


def test_a_second_writer_waits_for_the_file(client, topic, path, new_connect):
    first = new_connect(payloads_to(path)).start()
    client.send(topic, [b"one"])
    first.wait_for(messages=1)
    second = new_connect(payloads_to(path)).start()
    assert "another connector is writing" in second.wait_for(state="retrying")["error"]
    first.stop()
    client.send(topic, [b"two"])
    second.wait_for(messages=1)
    assert lines_of(path) == [b"one", b"two"]


def test_a_full_disk_is_retried_without_a_half_line(client, topic, path, new_connect):
    connect = new_connect(payloads_to(path)).start()
    fitting, more = numbered(900, size=KIB), numbered(200, start=900, size=KIB)
    client.send(topic, fitting)
    connect.wait_for(messages=900)
    before = resource.prlimit(connect.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(connect.pid, resource.RLIMIT_FSIZE, (1000 * KIB, before[1]))
    client.send(topic, more)
    assert "File too large" in connect.wait_for(state="retrying")["error"]
    resource.prlimit(connect.pid, resource.RLIMIT_FSIZE, before)
    connect.wait_for(messages=1100)
    assert lines_of(path) == fitting + more
    assert "unfinished line" not in connect.log


def test_a_rotated_file_is_opened_anew(client, topic, path, new_connect):
    connect = new_connect(payloads_to(path)).start()
    client.send(topic, [b"one"])
    connect.wait_for(messages=1)
    rotated = path.rename(path.with_suffix(".1"))
    client.send(topic, [b"two"])
    connect.wait_for(messages=2)
    assert (lines_of(rotated), lines_of(path)) == ([b"one"], [b"two"])
    os.truncate(path, 0)
    client.send(topic, [b"three"])
    assert connect.wait_for(messages=3)["failures"] == 0
    assert lines_of(path) == [b"three"]


@contextmanager
def piped(server: Server, directory: Path, *names: str) -> Iterator[subprocess.Popen]:
    """Connectors with these names, which print payloads to a pipe."""
    config = directory / "connect.yaml"
    connectors = [sink("stdout", {"format": "payload"}, name=name) for name in names]
    config.write_text(json.dumps({"connectors": connectors}))
    command = [BINARY, "connect", config, "--status-listen", f"{LOOPBACK}:0"]
    environment = clean_environment() | {"HEADRACE_URL": server.url}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=environment, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def test_two_connectors_on_one_pipe_do_not_mix_their_lines(server, client, topic, tmp_path):
    sent = numbered(100, size=20 * KIB)
    client.send(topic, sent)
    with piped(server, tmp_path, "a", "b") as process:
        lines = [process.stdout.readline().rstrip(b"\n") for _ in sent * 2]
        process.terminate()
        assert process.wait(DEADLINE_SECONDS) == 0
    assert sorted(lines) == sorted(sent * 2)


@pytest.mark.parametrize("ending", ["stop", "close"])
def test_a_pipe_that_is_not_read_holds_nothing_up(server, client, topic, tmp_path, ending):
    sent = numbered(1000, size=KIB)
    client.send(topic, sent)
    with piped(server, tmp_path, "out") as process:
        assert process.stdout.readline() == sent[0] + b"\n"
        if ending == "stop":
            process.terminate()
            assert process.wait(DEADLINE_SECONDS) == 0
            rest = process.stdout.read().splitlines()
            assert rest == sent[1 : len(rest) + 1]
        else:
            process.stdout.close()
            assert process.wait(DEADLINE_SECONDS) == 1
            assert b"standard output has been closed" in process.stderr.read()
    assert client.offset(topic, "connect.out") is None
