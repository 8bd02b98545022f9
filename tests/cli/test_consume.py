"""`headrace consume`, of messages that the harness's client has sent."""

import base64
import json
import signal
import struct
from datetime import UTC, datetime, timedelta, timezone

import pytest

from harness import KIB
from harness.batch import Outgoing, numbered
from harness.command import finish, read_line
from harness.waiting import wait_until
from harness.wire import Group, Typed, pairs

TO_END = "consume shop/events --until end"


def test_payloads_come_a_line_each_and_unchanged(headrace, client):
    topic = client.make_topic(partitions=3)
    assert headrace(TO_END) == (b"", "")
    many = numbered(25_000)
    client.send(topic, many, to=0)
    client.send(topic, [b"\xff\0\x1b", b""], to=2)
    assert headrace(f"{TO_END} -p 2").data == b"\xff\0\x1b\n\n"
    assert [line for line in headrace(TO_END).lines if line.startswith(b"<")] == many
    assert headrace("consume shop/events -p 0 --count 3").lines == many[:3]


def test_each_form_of_position(headrace, client, topic):
    for payload in b"a", b"b", b"c":
        client.send(topic, [payload])
    second = datetime.fromtimestamp(0, UTC) + timedelta(
        microseconds=client.read_all(topic)[1].timestamp
    )
    for position, expected in {
        "earliest": b"abc",
        "latest": b"",
        "2": b"c",
        "99": b"",
        second.isoformat().replace("+00:00", "Z"): b"bc",
        (second + timedelta(microseconds=1)).isoformat(" "): b"c",
        second.astimezone(timezone(-timedelta(hours=9, minutes=30))).isoformat(): b"bc",
        (second - timedelta(days=1)).date().isoformat(): b"abc",
        "1960-01-01T00:00+01:00": b"abc",
        "2999-01-01": b"",
        "1h": b"abc",
        "-1h": b"abc",
        "2 days ago": b"abc",
        "1us": b"",
    }.items():
        assert b"".join(headrace(TO_END, "--from", position).lines) == expected, position


def test_json_has_whole_records_and_marks_base64(headrace, client, topic):
    values = [
        (1, b"\0\xff", "raw", "AP8="),
        (2, 'é"'.encode(), "string", 'é"'),
        (2, b"\xff", "raw", "/w=="),
        (3, b"\1", "bool", True),
        (4, b"\xff", "i8", -1),
        (7, struct.pack("<q", -(2**63)), "i64", -(2**63)),
        (8, (-(2**127)).to_bytes(16, "little", signed=True), "i128", str(-(2**127))),
        (10, b"\xff\xff", "u16", 65535),
        (11, b"\1", "raw", "AQ=="),
        (12, b"\xff" * 8, "u64", 2**64 - 1),
        (13, b"\xff" * 16, "u128", str(2**128 - 1)),
        (14, struct.pack("<f", 0.1), "f32", 0.1),
        (15, struct.pack("<d", 1 / 3), "f64", 1 / 3),
        (15, struct.pack("<d", float("inf")), "f64", "inf"),
        (99, b"x", "raw", "eA=="),
    ]
    headers = pairs({str(index): Typed(*value[:2]) for index, value in enumerate(values)})
    client.send(topic, [Outgoing(b'a\n"\0/', headers, id=2**127 + 1), Outgoing(b"\xff\xfe", b"?")])
    stored = client.read_all(topic)[0]
    text, binary = map(json.loads, headrace(f"{TO_END} --json").lines)
    assert text == {
        "partition": 0,
        "offset": 0,
        "id": str(2**127 + 1),
        "append_time_us": stored.timestamp,
        "origin_time_us": stored.origin_timestamp,
        "headers": [
            {"key": str(index), "key_kind": "string", "kind": kind, "value": value}
            for index, (_, _, kind, value) in enumerate(values)
        ],
        "encoding": "utf-8",
        "payload": 'a\n"\0/',
    }
    assert (binary["encoding"], base64.b64decode(binary["payload"])) == ("base64", b"\xff\xfe")
    assert base64.b64decode(binary["unparsed_headers"]) == b"?"


def test_keys_are_printed_as_produce_reads_them(headrace, client, topic):
    headrace("produce shop/events -K : -H a=b", stdin=b"alice:1\n:2\n")
    assert headrace(f"{TO_END} -K \\t").data == b"alice\t1\n\t2\n"


def test_a_payload_cannot_drive_a_terminal(headrace, client, topic, terminal):
    client.send(topic, [b"\x1b[2Ja\tb\nc\xff"])
    with headrace.start(TO_END, stdout=terminal.device) as process:
        finish(process)
    terminal.wait_for("xff\r\n")
    assert terminal.shown == "\\x1b[2Ja\tb\r\nc\\xff\r\n"


@pytest.mark.parametrize(("flag", "owner"), [("--group", Group("x")), ("--consumer", "x")])
def test_a_named_consumer_goes_on_where_it_stopped(headrace, client, topic, flag, owner):
    payloads = numbered(5)
    client.send(topic, payloads)
    assert headrace(f"consume shop/events {flag} x --from 1 -n 2").lines == payloads[1:3]
    assert client.offset(topic, owner).stored == 2
    assert headrace(f"{TO_END} {flag} x --from earliest").lines == payloads[3:]
    assert headrace(f"{TO_END} {flag} x").lines == []
    assert headrace(TO_END).lines == payloads


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_it_follows_through_a_restart_and_a_signal_commits(headrace, server, client, topic, number):
    with headrace.start("consume shop/events --group x") as process:
        client.send(topic, [b"before"])
        assert read_line(process.stdout) == b"before\n"
        server.restart(kill=True)
        client = server.login()
        client.send(topic, [b"after"])
        assert read_line(process.stdout) == b"after\n"
        process.send_signal(number)
        assert finish(process).data == b""
    assert client.offset(topic, Group("x")).stored == 1
    assert client.group(topic, "x").member_count == 0


def test_only_a_run_to_the_end_gives_up_on_the_server(headrace, server, client, topic):
    client.send(topic, numbered(30_000, size=20))
    with (
        headrace.start("consume shop/events --timeout 2s --from 29999") as follower,
        headrace.start(f"{TO_END} --timeout 2s") as reader,
    ):
        read_line(follower.stdout)
        read_line(reader.stdout)
        server.stop()
        assert b"still trying" in read_line(follower.stderr)
        assert "check that the server runs" in finish(reader, 1).errors
        server.start()
        server.login().send(topic, [b"back"])
        assert read_line(follower.stdout) == b"back\n"


def test_a_closed_pipe_ends_it_while_it_waits(headrace, client, topic):
    client.send(topic, [b"only"])
    assert headrace.shell("headrace consume shop/events -g x | head -n 1") == "only\n"
    assert client.offset(topic, Group("x")).stored == 0


@pytest.mark.parametrize("ending", ["close", "signal"])
def test_what_a_stalled_reader_did_not_get_is_not_committed(headrace, client, topic, ending):
    client.send(topic, [b"a", b"b", b"x" * 2048 * KIB, b"c"])
    with headrace.start("consume shop/events -g x") as process:
        assert [read_line(process.stdout) for _ in "ab"] == [b"a\n", b"b\n"]
        assert process.stdout.read(1) == b"x"
        if ending == "close":
            process.stdout.close()
        else:
            process.terminate()
        assert (process.wait(), process.stderr.read()) == (0, b"")
    assert client.offset(topic, Group("x")).stored == 1


def test_nothing_is_committed_that_could_not_be_written(headrace, client, topic):
    client.send(topic, numbered(3))
    with open("/dev/full", "w") as full, headrace.start(f"{TO_END} -g x", stdout=full) as process:
        assert "No space left" in finish(process, 1).errors
    assert client.offset(topic, Group("x")) is None


def test_two_members_share_the_partitions(headrace, client):
    def is_shared() -> bool:
        group = client.group(topic, "x")
        return group is not None and list(map(len, group.members.values())) == [1, 1]

    topic = client.make_topic(partitions=2)
    words = "consume shop/events -g x"
    with headrace.start(words) as one, headrace.start(words) as other:
        wait_until(is_shared, "a partition each")
        for partition in 0, 1:
            client.send(topic, [b"%d" % partition], to=partition)
        assert {read_line(one.stdout), read_line(other.stdout)} == {b"0\n", b"1\n"}


def test_a_deleted_topic_ends_it(headrace, client, topic):
    client.send(topic, [b"a"])
    with headrace.start("consume shop/events") as process:
        read_line(process.stdout)
        client.delete_topic(topic)
        assert 'there is no topic "events"' in finish(process, 1).errors
