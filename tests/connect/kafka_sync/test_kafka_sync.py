"""What `headrace kafka-sync` and the source `kafka` copy, and what they leave alone."""

import itertools
import random
import time

import pytest

from harness import MIB
from harness.freezing import frozen
from harness.kafka_batch import CODECS, SOME_TIME, Record
from harness.kafka_client import Code
from harness.kafka_groups import Member, assemble
from harness.kafka_side import QUICK, KafkaSide, numbered, paused
from harness.threads import repeating
from harness.waiting import wait_until
from harness.wire import permissions


def test_a_copy_has_the_same_records_and_takes_no_other_writer(source, copy, new_sync):
    source.create("orders", 3)
    awkward = [
        Record(b"v", b"k", ((b"h", b"1"), (b"h", None), (b"", b""), (b"h", b"\xff"))),
        Record(None, b"tombstone", timestamp=SOME_TIME + 10**9),
        Record(b"", b"", timestamp=0),
        Record(b"no time", timestamp=-1),
        Record(random.Random(1).randbytes(3 * MIB)),
    ]
    source.append("orders", awkward, 1)
    for codec in CODECS:
        source.append("orders", numbered(100, codec), 2, codec)
    sync = new_sync().start()

    copy.wait_to_equal(source, "orders")
    assert list(copy.records("orders", 1).values()) == awkward
    assert copy.topics() == {"orders": 3}
    assert sync.wait_for(messages=605, lag=0)["state"] == "running"
    assert copy.produce("orders", [b"mine"]).error_code != Code.NONE


def test_new_topics_partitions_and_configs_are_followed(source, copy, new_sync):
    configs = {
        "cleanup.policy": "compact,delete",
        "retention.ms": "86400000",
        "retention.bytes": "50000000",
        "segment.bytes": "2097152",
        "delete.retention.ms": "0",
        "min.compaction.lag.ms": "200000000",
        "max.compaction.lag.ms": "300000000",
        "min.cleanable.dirty.ratio": "0.25",
    }
    new_sync().start().wait_for(state="running")
    source.create("late", 1, configs)
    source.append("late", [Record(b"a", b"k")])
    copy.wait_to_equal(source, "late")
    assert copy.configs("late").items() >= configs.items()

    source.grow("late", 3)
    source.append("late", [Record(b"b", b"k")], 2)
    source.set_config("late", "retention.ms", -1)
    source.set_config("late", "cleanup.policy", "delete")
    copy.wait_to_equal(source, "late")
    wait_until(lambda: copy.configs("late") == source.configs("late"), "the new configs")


@pytest.mark.parametrize(
    ("flags", "wanted"),
    [
        ([], {"a1", "a2", "b1", "cx"}),
        (["--include", "*"], {"a1", "a2", "b1", "cx"}),
        (["--include", "{a,b}[0-9]", "--exclude", "?2"], {"a1", "b1"}),
        (["--include", "c?", "--include", "__*"], {"cx", "__own"}),
    ],
)
def test_globs_choose_the_topics(source, copy, new_sync, flags, wanted):
    for topic in ("a1", "a2", "b1", "cx", "__own"):
        source.append(source.create(topic), [b"x"])
    sync = new_sync(*flags).start()
    sync.wait_for_log(f"partitions: {len(wanted)} added")
    sync.wait_for(messages=len(wanted))
    assert set(copy.topics()) == wanted


def test_the_source_takes_a_stream_and_a_glob(source, copy, new_connect):
    for topic in ("a1", "a2", "b1"):
        source.append(source.create(topic), [b"x"])
    config = {"broker": source.address, "exclude": ["a2"], "property": {"client.id": "mine"}}
    sync = new_connect({"name": "k", "source": "kafka", "topic": "old/a*", "config": config})
    assert "k: ok" in sync.run("--check", code=0)
    assert copy.topics() == {}
    sync.start().wait_for(messages=1)
    sync.wait_for_log("partitions: 1 added")
    assert copy.values("old.a1") == [b"x"]


def test_a_copy_begins_at_the_oldest_offset_and_a_later_loss_is_a_gap(source, copy, new_sync):
    source.append(source.create("t"), numbered(10))
    source.trim("t", 4)
    sync = new_sync().start()
    wait_until(lambda: copy.extent("t") == (4, 10), "the same extent")
    assert sync.status()["gaps"] == 0
    sync.stop()

    source.append("t", numbered(10))
    source.trim("t", 17)
    sync.start().wait_for(gaps=1, gap_offsets=7, messages=3)
    assert "offsets 10 to 16" in sync.log
    assert list(copy.records("t")) == [*range(4, 10), 17, 18, 19]
    sync.stop()

    source.append("t", numbered(5))
    source.trim("t", 25)
    sync.start()
    copy.wait_for_end("t", 25)
    sync.restart()
    source.append("t", [b"last"])
    assert sync.wait_for(messages=1)["gaps"] == 0


@pytest.mark.parametrize("count", [3, 5, 8])
@pytest.mark.parametrize("meanwhile", ["killed", "paused"])
def test_a_recreated_topic_is_reported_and_left_alone(source, copy, new_sync, meanwhile, count):
    source.append(source.create("t", 2), numbered(5, "old"))
    source.create("other")
    sync = new_sync().start()
    copy.wait_to_equal(source, "t")
    with paused(sync.pid):
        source.delete("t")
        source.append(source.create("t", 2, {"retention.ms": 10**9}), numbered(count, "new"))
        source.append("t", [b"into the one that was empty"], 1)
        source.commit("readers", "t", 2)
        if meanwhile == "killed":
            sync.kill()
            sync.start()

    assert "recreated" in sync.wait_for(state="degraded")["error"]
    source.append("other", [b"goes on"])
    source.commit("readers", "other", 1)
    copy.wait_for_commit("readers", "other", 1)
    assert copy.values("t") == numbered(5, "old")
    assert copy.values("t", 1) == []
    assert copy.committed("readers", "t") == -1
    assert copy.configs("t")["retention.ms"] == "-1"


def test_a_topic_that_is_recreated_in_a_blink_and_stays_idle_is_noticed(source, copy, new_sync):
    source.append(source.create("t"), numbered(5, "old"))
    sync = new_sync().start()
    copy.wait_to_equal(source, "t")
    with frozen(sync.pid):
        source.delete("t")
        source.append(source.create("t"), numbered(5, "new"))
        source.commit("readers", "t", 2)
    assert "recreated" in sync.wait_for(state="degraded")["error"]
    assert copy.committed("readers", "t") == -1


def test_deleting_the_copy_of_a_recreated_topic_begins_anew(source, copy, new_sync):
    source.append(source.create("t"), numbered(5, "old"))
    sync = new_sync().start()
    copy.wait_to_equal(source, "t")
    source.delete("t")
    source.append(source.create("t"), numbered(9, "new"))
    sync.wait_for(state="degraded")
    copy.delete("t")
    copy.wait_to_equal(source, "t")
    sync.wait_for(state="running")


def test_another_cluster_with_the_same_topic_is_reported(source, copy, new_sync, new_server):
    other = KafkaSide(new_server())
    other.server.start()
    source.append(source.create("t"), numbered(5))
    other.append(other.create("t"), numbered(9))
    sync = new_sync().start()
    copy.wait_to_equal(source, "t")
    sync.stop()
    sync.arguments[2] = other.address
    assert "another cluster" in sync.start().wait_for(state="degraded")["error"]
    assert copy.extent("t") == (0, 5)


def test_the_server_itself_is_refused_as_the_broker(copy, new_connect):
    sync = new_connect(arguments=["kafka-sync", "-b", copy.address, "--stream", "s", *QUICK])
    sync.start().wait_for_log("no partitions yet")
    copy.create("t")
    assert "Kafka port of the server" in sync.wait(code=1)
    assert "Kafka port of the server" in sync.run("--check")
    assert copy.topics() == {"t": 1}


def test_a_user_without_the_rights_is_refused_at_the_start(source, server, client, new_connect):
    client.create_user("reader", "secret", permissions("poll"))
    url = server.url.replace("iggy:iggy@", "reader:secret@")
    sync = new_connect(arguments=["kafka-sync", "-b", source.address], url=url)
    assert "may not manage the topics of the stream kafka" in sync.run("--check")
    stream = client.create_stream("kafka")
    assert "may not manage the topics of the stream kafka" in sync.run()
    client.update_permissions("reader", permissions(streams={stream.id: ["manage_topics"]}))
    sync.run("--check", code=0)


def test_a_copy_is_refused_as_the_topic_for_dead_letters(source, topic, new_sync, new_connect):
    source.append(source.create("t"), numbered(1))
    new_sync().start().wait_for(messages=1)
    sink = {"name": "a", "sink": "stdout", "topic": "/".join(topic), "dead_letter": "kafka/t"}
    assert "kafka/t is a copy of a Kafka topic" in new_connect(sink).run("--check")


def test_a_purged_copy_is_filled_again(source, copy, new_sync, headrace):
    source.append(source.create("t"), numbered(5))
    sync = new_sync().start()
    sync.wait_for(messages=5)
    headrace("topic purge kafka/t")
    sync.wait_for(messages=10)
    copy.wait_to_equal(source, "t")


def test_only_an_unused_topic_is_adopted(source, copy, new_sync):
    for topic in ("unused", "used"):
        source.append(source.create(topic, 2), [b"theirs"])
        copy.create(topic)
    copy.append("used", [b"ours"])
    sync = new_sync().start()
    copy.wait_to_equal(source, "unused")
    assert "messages of its own" in sync.wait_for(state="degraded")["error"]
    assert copy.append("used", [b"still ours"]) == 1
    assert copy.topics() == {"unused": 2, "used": 1}


def test_groups_offsets_are_copied_when_they_change(source, copy, new_sync):
    source.append(source.create("t"), numbered(10))
    source.commit("idle", "t", 4, metadata="kept")
    source.commit("ahead", "t", 50)
    sync = new_sync().start()
    copy.wait_for_commit("idle", "t", 4)
    copy.wait_for_commit("ahead", "t", 10)
    with copy.connect() as kafka:
        assert Member(kafka, "idle").committed("t").metadata == "kept"

    def let_a_round_pass(offset: int) -> None:
        for step in (offset, offset + 1):
            source.commit("clock", "t", step)
            copy.wait_for_commit("clock", "t", step)

    copy.commit("idle", "t", 9)
    let_a_round_pass(0)
    sync.restart()
    let_a_round_pass(2)
    assert copy.committed("idle", "t") == 9
    source.commit("idle", "t", 2)
    copy.wait_for_commit("idle", "t", 2)

    with copy.connect() as kafka:
        member = Member(kafka, "idle")
        assemble(member)
        assert member.commit("t", 7) == Code.NONE
        source.commit("idle", "t", 3)
        let_a_round_pass(4)
        assert copy.committed("idle", "t") == 7
    assert sync.status()["state"] == "running"


def test_progress_is_committed_to_a_group_which_is_not_the_start(source, copy, new_sync):
    source.append(source.create("t"), numbered(10))
    source.commit("progress", "t", 6)
    sync = new_sync("--group", "progress").start()
    source.wait_for_commit("progress", "t", 10)
    assert copy.values("t") == numbered(10)
    source.append("t", [b"last"])
    copy.wait_for_end("t", 11)
    sync.stop()
    assert source.committed("progress", "t") == 11


def test_a_second_instance_fences_the_first(source, copy, new_sync):
    source.append(source.create("t"), [b"a"])
    first = new_sync().start()
    copy.wait_for_end("t", 1)
    new_sync().start().wait_for(splits=1)

    def is_fenced() -> bool:
        source.append("t", [b"more"])
        return not first.is_running

    wait_until(is_fenced, "the first to end")
    assert "taken over" in first.wait(code=1)
    copy.wait_to_equal(source, "t")


def test_kills_of_either_side_lose_and_repeat_nothing(source, copy, server, new_sync):
    source.create("t", 3)
    server.settings |= {"listen": server.address, "kafka_listen": server.bootstrap}
    sync = new_sync().start()
    batches = itertools.count()

    def produce() -> None:
        number = next(batches)
        source.append("t", numbered(20, f"{number}-"), number % 3, "lz4")
        time.sleep(0.002)

    with repeating(produce, seconds=600):
        for turn in range(8):
            end = copy.extent("t")[1]
            wait_until(lambda end=end: copy.extent("t")[1] > max(end, 0), "more to be copied")
            (server if turn % 3 == 2 else sync).restart(kill=True)
    copy.wait_to_equal(source, "t")


def test_it_outlasts_a_restart_of_kafka(source, copy, new_sync):
    source.append(source.create("t"), [b"before"])
    sync = new_sync("--kafka-timeout", "300ms").start()
    copy.wait_for_end("t", 1)
    source.server.settings["kafka_listen"] = source.address
    source.server.kill()
    assert sync.wait_for(state="degraded")["splits"] == 1
    source.server.start()
    source.append("t", [b"after"])
    copy.wait_to_equal(source, "t")
    sync.wait_for(state="running")
