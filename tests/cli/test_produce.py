"""`headrace produce`, checked by reading back with the harness's client."""

import ctypes
import json
import os
import re
import signal
import subprocess

import pytest

from harness.batch import numbered
from harness.command import finish
from harness.protocol import ValueKind
from harness.waiting import wait_until
from harness.wire import TopicPath, Typed, pairs, permissions

BOM = b"\xef\xbb\xbf"
LINE_BYTES_MAX = 64_000_000


def as_lines(payloads: list[bytes]) -> bytes:
    return b"".join(payload + b"\n" for payload in payloads)


@pytest.mark.parametrize(
    "content",
    [
        b"one\ntwo \n\xc3\xa9\n",
        b"one\ntwo \n\xc3\xa9",
        BOM + b"one\r\ntwo \r\n\xc3\xa9\r\n",
        b"one\r\n" + BOM + b"two \n\xc3\xa9\r",
    ],
)
def test_the_way_a_file_was_saved_makes_no_difference(headrace, client, topic, content):
    name = headrace.file("lines.txt", content)
    assert headrace(f"produce shop/events {name} - {name}", stdin=content) == (b"", "")
    assert client.payloads(topic) == [b"one", b"two ", "é".encode()] * 3


def test_no_input_is_no_message_and_is_pointed_out(headrace, client, topic):
    for content, notice in (b"", "the input is empty"), (BOM, "skipped 1 blank line"):
        assert notice in headrace("produce shop/events", stdin=content).errors
    assert client.payloads(topic) == []


@pytest.mark.parametrize(
    ("flags", "stored"),
    [
        ("", [b" a\t1"]),
        ("-K a", [b"\t1"]),
        ("-K \\t", [b"1", b""]),
        ("--binary", [b" a\t1", b"  ", b" \t"]),
        ("--keep-blank", [b"", b" a\t1", b"  ", b" \t"]),
        ("--keep-blank -K a", [b"", b"\t1", b"  ", b" \t"]),
    ],
)
def test_blank_lines_are_skipped_aloud_or_kept(headrace, client, topic, flags, stored):
    errors = headrace(f"produce shop/events {flags}", stdin=b"\n a\t1\n  \n \t\n").errors
    assert client.payloads(topic) == stored
    skipped = 4 - len(stored)
    assert f"skipped {skipped} blank line" in errors if skipped else "skipped" not in errors


def test_other_bytes_are_kept_and_a_wrong_encoding_is_pointed_out(headrace, client, topic):
    errors = headrace("produce shop/events", stdin=b"a\rb\ncaf\xe9 au lait\n").errors
    assert "1 line unchanged that is not UTF-8, from line 2" in errors
    assert headrace("produce shop/events --binary", stdin=BOM + b"\0\xff\r\n").errors == ""
    assert client.payloads(topic) == [b"a\rb", b"caf\xe9 au lait", BOM + b"\0\xff\r"]


@pytest.mark.parametrize(
    ("content", "hint"),
    [
        ("one\ntwo\n".encode("utf-16"), "iconv -f UTF-16"),
        ("\ufeff日本\n語\n".encode("utf-16-be"), "iconv -f UTF-16"),
        ("one\ntwo\n".encode("utf-16-le"), "line 1: it has a NUL byte"),
        (b"one\rtwo\r", "end in CR alone"),
    ],
)
def test_what_is_not_lines_of_text_is_refused(headrace, client, topic, content, hint):
    assert hint in headrace.refusal("produce shop/events", stdin=content)
    assert hint in headrace.refusal("produce shop/events", headrace.file("bad.txt", content))
    assert client.payloads(topic) == []


def test_a_bad_line_ends_the_run_and_those_before_it_are_stored(headrace, client, topic):
    errors = headrace.refusal("produce shop/events", stdin=b"a\nb\n01234\x00678\nd\n")
    assert "standard input, line 3" in errors
    assert "stored 2 messages" in errors
    assert client.payloads(topic) == [b"a", b"b"]


def test_the_longest_line_fits_and_a_longer_one_does_not(headrace, client, topic):
    longest = b"x" * LINE_BYTES_MAX
    name = headrace.file("long.txt", BOM + longest + b"\r\nshort\n" + longest + b"x\n")
    assert "line 3: it is longer than" in headrace.refusal("produce shop/events", name)
    (headrace.directory / name).unlink()
    assert [len(payload) for payload in client.payloads(topic)] == [LINE_BYTES_MAX, 5]
    assert "longer than" in headrace.refusal("produce shop/events --binary /dev/zero")


@pytest.mark.parametrize("bad", ["missing.txt", ".", "wide.txt"])
def test_a_bad_file_is_found_before_anything_is_sent(headrace, client, bad):
    headrace.file("wide.txt", "a\n".encode("utf-16"))
    errors = headrace.refusal("produce shop/events", headrace.file("good.txt", b"a\n"), bad)
    assert f" {bad}: " in errors
    assert ("pipe it in" in errors) == (bad == "missing.txt")
    assert client.streams() == []


def test_pipes_can_be_named_as_files(headrace, client, topic):
    os.mkfifo(headrace.directory / "fifo")
    headrace.shell("echo c > fifo & headrace produce shop/events <(echo a) <(echo b) fifo")
    assert client.payloads(topic) == [b"a", b"b", b"c"]


def test_many_lines_keep_their_order_in_each_partition(headrace, client):
    topic = client.make_topic(partitions=3)
    lines = [b"%07d" % number for number in range(150_000)]
    result = headrace.json("produce shop/events", stdin=as_lines(lines))
    assert result == {"acknowledged": 150_000, "unacknowledged": 0, "skipped": 0, "complete": True}
    stored = [client.payloads(topic, partition) for partition in range(3)]
    assert all(part and part == sorted(part) for part in stored)
    assert sorted(line for part in stored for line in part) == lines


def test_a_missing_topic_is_created_aloud_unless_that_is_forbidden(headrace, client):
    assert 'no stream "shop"' in headrace.refusal("produce shop/a --no-create", stdin=b"x")
    assert "--partitions" in headrace.refusal("produce shop/a -p 1", stdin=b"x")
    assert "no stream" in headrace.refusal("produce @0/a", stdin=b"x")
    assert client.streams() == []
    errors = headrace("produce shop/a --partitions 3 -p 2", stdin=b"x").errors
    assert "created the stream and topic shop/a, with 3 partitions" in errors
    assert client.payloads(TopicPath("shop", "a"), 2) == [b"x"]
    assert "created the topic shop/b" in headrace("produce shop/b", stdin=b"x").errors
    assert "keeps its 1 partition" in headrace("produce shop/b --partitions 2", stdin=b"x").errors
    assert "no partition 3" in headrace.refusal("produce shop/a -p 3", stdin=b"x")


def keyed(key: bytes) -> bytes:
    return pairs({"kafka.v": Typed(ValueKind.RAW, b"\1"), "kafka.key": Typed(ValueKind.RAW, key)})


def test_a_key_picks_the_partition_that_the_server_would_and_is_kept(headrace, client):
    topic = client.make_topic(partitions=5)
    keys = [b"user %d" % number for number in range(20)] + [b"\xff", b"k" * 255]
    lines = [b"%s\t%d\tx" % (key, turn) for turn in range(3) for key in keys]
    headrace("produce shop/events -K \\t -H a=b=c", stdin=as_lines(lines))
    headrace("produce shop/events -H a=b=c --key", "user 7", stdin=b"last")
    stored = [client.read_all(topic, partition) for partition in range(5)]

    assert sum(map(len, stored)) == len(lines) + 1
    for key in keys:
        headers = pairs({"a": "b=c", "kafka.h.a": Typed(ValueKind.RAW, b"b=c")}) + keyed(key)
        home = stored[client.send(topic, [b"probe"], to=key).partition]
        expected = [b"0\tx", b"1\tx", b"2\tx"] + [b"last"] * (key == b"user 7")
        assert [message.payload for message in home if message.headers == headers] == expected


def test_a_partition_beats_a_key_and_a_key_may_be_empty(headrace, client):
    topic = client.make_topic(partitions=4)
    headrace("produce shop/events -p 3 -K =>", stdin=b"a=>1\n=>2\nb=>\n")
    assert [(message.headers, message.payload) for message in client.read_all(topic, 3)] == [
        (keyed(b"a"), b"1"),
        (b"", b"2"),
        (keyed(b"b"), b""),
    ]
    for line, hint in (b"a;1", 'line 1: it has no ":"'), (b"k" * 256 + b":1", "256 bytes"):
        assert hint in headrace.refusal("produce shop/events -K:", stdin=line)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_slow_lines_go_at_once_and_a_signal_sends_no_half_line(headrace, client, topic, number):
    with headrace.start("produce shop/events") as process:
        for part, expected in (b"a\r\nb\r", [b"a"]), (b"\nhalf", [b"a", b"b"]):
            process.stdin.write(part)
            wait_until(lambda e=expected: client.payloads(topic) == e, "the line")
        process.send_signal(number)
        process.wait()
        assert "interrupted after line 2 of standard input; stored 2" in finish(process, 1).errors
    assert client.payloads(topic) == [b"a", b"b"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_that_also_ends_the_writer_sends_no_half_line(headrace, client, topic, number):
    with headrace.start("produce shop/events") as process:
        process.stdin.write(b"a\nhalf")
        wait_until(lambda: client.payloads(topic) == [b"a"], "the line")
        # Sent to the main thread it stays pending, as if the thread that takes it were slow.
        assert ctypes.CDLL(None).tgkill(process.pid, process.pid, number) == 0
        assert "interrupted after line 1 of standard input" in finish(process, 1).errors
    assert client.payloads(topic) == [b"a"]


def test_a_signal_flushes_all_that_was_read(headrace, client, topic):
    with (
        subprocess.Popen(["seq", "1", "1000000000"], stdout=subprocess.PIPE) as source,
        headrace.start("produce shop/events --json", stdin=source.stdout) as process,
    ):
        wait_until(lambda: client.topic(topic).messages, "a message")
        process.send_signal(signal.SIGINT)
        output = finish(process, 1)
    count = json.loads(output.data)["acknowledged"]
    assert f"interrupted after line {count} " in output.errors
    assert client.payloads(topic, start=count - 1) == [b"%d" % count]


def test_typing_has_no_bar_and_may_end_with_ctrl_c(headrace, client, topic, terminal):
    streams = {"stdin": terminal.device, "stderr": terminal.device}
    with headrace.start("produce shop/events", **streams) as process:
        terminal.type(b"typed\n")
        wait_until(lambda: client.payloads(topic) == [b"typed"], "the line")
        process.send_signal(signal.SIGINT)
        finish(process)
    terminal.wait_for("stored 1 message,")
    assert "\x1b" not in terminal.shown


def test_a_terminal_gets_a_progress_bar(headrace, topic, terminal):
    name = headrace.file("lines.txt", as_lines(numbered(40_000)))
    with headrace.start("produce shop/events", name, stderr=terminal.device) as process:
        terminal.wait_for(r"\r\x1b\[Kheadrace: stored 40000 messages")
        finish(process)
    assert re.match(r"\r\[#+ +\] +\d+%  \d+ messages", terminal.shown)


def test_a_restart_of_the_server_loses_and_repeats_nothing(headrace, server, client, topic):
    with headrace.start("produce shop/events") as process:
        process.stdin.write(b"a\n")
        wait_until(lambda: client.payloads(topic), "the line")
        server.kill()
        process.stdin.write(b"b\n")
        server.start()
        finish(process, stdin=b"c\n")
    assert server.login().payloads(topic) == [b"a", b"b", b"c"]


def test_lines_that_are_not_acknowledged_are_counted(headrace, server, client, topic):
    with headrace.start("produce shop/events --timeout 2s --json") as process:
        process.stdin.write(b"a\n")
        wait_until(lambda: client.payloads(topic), "the line")
        server.stop()
        process.stdin.write(b"b\nc\n")
        process.wait()
        output = finish(process, 1)
    assert "2 of 3 lines were not acknowledged" in output.errors
    assert json.loads(output.data)["unacknowledged"] == 2


def test_the_right_to_send_is_needed(headrace, server, client, topic):
    client.create_user("bob", "secret", permissions("read_topics"))
    url = f"--url=iggy://bob:secret@{server.address}"
    assert "headrace user grant" in headrace.refusal("produce shop/events", url, stdin=b"a\n")
    client.update_permissions("bob", permissions("read_topics", "send"))
    headrace("produce shop/events", url, stdin=b"b\n")
    assert client.payloads(topic) == [b"b"]
