"""`headrace changes`."""

import json
import re
import select
import shutil
import signal
from datetime import UTC, datetime, timedelta

import pytest

from harness.changes import STREAMS, read_log, read_state
from harness.command import finish, read_line
from harness.waiting import DEADLINE_SECONDS


def entries(output) -> list[dict]:
    return [json.loads(line) for line in output.lines]


def names(output) -> str:
    return "".join(entry["name"] for entry in entries(output))


def cursor_of(output) -> str:
    return re.fullmatch(r"(?s).*headrace: go on with --from (mc1_\S+)\n", output.errors)[1]


def test_every_record_is_printed_over_many_pages(headrace, client):
    topic = client.make_topic(partitions=1000)
    client.create_group(topic, "g")
    client.join(topic, "g")
    printed = entries(headrace("changes --json"))
    assert len(printed) > 1000
    assert [(e["op"], e["ordinal"], e["timestamp"], int(e["checksum"], 16)) for e in printed] == [
        (r.op, r.ordinal, r.time, r.checksum) for r in read_log(client)[: len(printed)]
    ]
    assert [e["kind"] for e in printed[-2:]] == [
        "consumer_group_partition_handed_over",
        "session_registered",
    ]


def test_any_cursor_that_it_gives_goes_on_behind_it(headrace, client):
    latest = headrace("changes --from latest").text.strip()
    client.create_stream("a")
    client.create_stream("b")
    first = headrace("changes --json --groups streams --from", latest)
    assert names(first) == "ab"
    also_latest = headrace.json("changes --from latest")["cursor"]
    client.create_stream("c")
    for cursor, expected in (
        (entries(first)[0]["cursor"], "bc"),
        (cursor_of(first), "c"),
        (also_latest, "c"),
    ):
        assert names(headrace("changes --json --groups streams --from", cursor)) == expected


def test_current_lists_the_groups_that_were_named_over_many_pages(headrace, client):
    for number in range(501):
        client.make_topic(str(number), 0)
    output = headrace("changes --from current --groups partitions,users --json")
    assert [entry["group"] for entry in entries(output)] == ["partitions"] * 501 + ["users"]
    assert len(read_state(client)) > 1000
    client.create_user("ann", "secret")
    later = headrace("changes --groups users --from", cursor_of(output)).text
    assert later.endswith(' user_created actor_user_id=0 user_id=1 username="ann" status=active\n')


def test_times_bound_what_is_printed(headrace, client):
    for name in "abc":
        client.create_stream(name)
    time = read_log(client, groups=[STREAMS])[1].time
    moment = (datetime.fromtimestamp(0, UTC) + timedelta(microseconds=time)).isoformat()
    for flags, expected in (
        (f"--since {moment}", "bc"),
        (f"--until {moment}", "ab"),
        ("--since 1h", "abc"),
        ("--until 2000-01-01", ""),
    ):
        assert names(headrace(f"changes --json --groups streams {flags}")) == expected


def test_a_name_stays_text(headrace, client):
    hostile = 'a" b=\x1b[2J\n\x9b\0z'
    client.create_stream(hostile)
    (line,) = headrace("changes --groups streams").lines
    assert line.endswith(rb' name="a\" b=\u001b[2J\n\xc2\x9b\u0000z"')
    assert names(headrace("changes --groups streams --json")) == hostile


@pytest.mark.parametrize("start", ["earliest", "current", "latest"])
def test_following_outlasts_a_kill_and_ends_well_on_a_signal(headrace, server, client, start):
    client.create_stream("before")
    with headrace.start(f"changes -f --json --groups streams,sessions --from {start}") as process:

        def next_name() -> str:
            while "name" not in (entry := json.loads(read_line(process.stdout))):
                continue
            return entry["name"]

        if start != "latest":
            assert next_name() == "before"
        # A login shows once it follows.
        while start == "latest" and not select.select([process.stdout], [], [], 0.05)[0]:
            assert process.poll() is None
            server.login().close()
        client.create_stream("a")
        assert next_name() == "a"
        server.restart(kill=True)
        server.login().create_stream("b")
        assert next_name() == "b"
        server.kill()
        process.send_signal(signal.SIGINT)
        cursor = cursor_of(finish(process))
    server.start()
    server.login().create_stream("c")
    assert names(headrace("changes --json --groups streams --from", cursor)) == "c"


def test_a_closed_pipe_ends_it_quietly(headrace):
    with headrace.start("changes --follow") as process:
        read_line(process.stdout)
        process.stdout.close()
        assert (process.wait(DEADLINE_SECONDS), process.stderr.read()) == (0, b"")


@pytest.mark.settings({"change_log.resource_capacity": 2})
def test_what_is_lost_is_said(headrace, server, client, tmp_path):
    def refusal(cursor: str) -> str:
        errors = headrace.refusal("changes --groups streams --from", cursor)
        assert "begin again with --from current" in errors
        return errors

    early = headrace("changes --from latest").text.strip()
    server.stop()
    shutil.copytree(server.data_dir, tmp_path / "backup")
    server.start()
    client = server.login()
    for name in "abcdefgh":
        client.create_stream(name)
    output = headrace("changes --groups streams --json")
    assert names(output) == "gh"
    assert "are no longer kept" in output.errors
    assert "no longer kept" in refusal(early)

    for backup, cause in (tmp_path / "backup", "older copy"), (None, "another history"):
        server.stop()
        shutil.rmtree(server.data_dir)
        if backup:
            shutil.copytree(backup, server.data_dir)
        server.start()
        assert cause in refusal(cursor_of(output))


def test_it_needs_the_right_to_manage_servers(headrace, server, client):
    client.create_user("ann", "secret")
    url = f"iggy://ann:secret@{server.address}"
    assert "may not" in headrace.refusal("changes --follow --url", url)


@pytest.mark.parametrize(
    ("flags", "hint"),
    [
        ("--from 15m", "use --since"),
        ("--from mc1_AAAA", "a whole cursor"),
        ("--groups topic", 'did you mean "topics"?'),
        ("--groups topics,", 'unknown group ""'),
        ("--since 5", "is not a time"),
        ("--until latest", "is not a time"),
        ("--since 1m --until 2m", "'since' is after 'until'"),
        ("--from current --since 1m", "no time bounds"),
        ("--follow --until 1m", "not both"),
    ],
)
def test_bad_usage_is_explained_before_connecting(offline, flags, hint):
    assert hint in offline.refusal(f"changes {flags}", code=2)
