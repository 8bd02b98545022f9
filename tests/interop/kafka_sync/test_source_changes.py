"""What a real broker holds, drops and replaces, also while the sync is not looking."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import pytest

from harness import KIB
from harness.freezing import frozen
from harness.kafka_batch import SOME_TIME, Record, encode_batch
from harness.kafka_client import EARLIEST, Code
from harness.kafka_load import now_ms
from harness.waiting import wait_until

pytestmark = pytest.mark.peer

BROKERS = 1
FOR_EVER = {"retention.ms": -1}
MINUTE_MS = 60_000
UNSEEN_PAUSE_SECONDS = 0.5  # the manual's limit: a topic that outgrows the old one faster is missed


def append(cluster, topic: str, count: int, label: bytes = b"old", time: int = SOME_TIME) -> None:
    records = [Record(b"%s-%d" % (label, number), timestamp=time) for number in range(count)]
    cluster.append(topic, encode_batch(records))


def start_of(cluster, topic: str) -> int:
    with cluster.connect() as kafka:
        return kafka.list_offset(topic, EARLIEST).offset


def delete_records(cluster, topic: str, offset: int) -> None:
    with cluster.connect() as kafka:
        assert kafka.delete_records(topic, offset).error_code == Code.NONE


@contextmanager
def stopped(sync) -> Iterator[None]:
    sync.stop()
    yield
    sync.start()


@pytest.fixture(params=["stopped", "SIGSTOP"])
def away(request):
    return stopped if request.param == "stopped" else lambda sync: frozen(sync.pid)


def test_unusual_records_arrive_as_they_are(cluster, copy):
    topic = cluster.create_topic(copy.name(), configs=FOR_EVER)
    stamped = cluster.create_topic(
        copy.name("stamped"), configs={"message.timestamp.type": "LogAppendTime"}
    )
    batches = [
        [Record(None), Record(b"", b""), Record(None, b"\0")],
        [Record(b"v", headers=((b"n", None), (b"n", b""), (b"n", b"\0"), (b"", b"unnamed")))],
        [Record(b"v", headers=((b"n" * 1000, b"v" * 70_000),))],
        [Record(b"v", headers=tuple((b"%d" % number, None) for number in range(2000)))],
        [Record(b"v", timestamp=time) for time in (SOME_TIME, 0, 1, now_ms())],
        [Record(b"no time", timestamp=-1)],
        [Record(b"v" * 1000 * KIB, b"k" * 10 * KIB)],
    ]
    for records in batches:
        cluster.append(topic, encode_batch(records))
    # Small on Kafka, and over its limit once inflated.
    cluster.append(topic, encode_batch([b"v" * 3000 * KIB] * 2, "zstd"))
    append(cluster, stamped, 3)

    copy.start_sync()

    assert len(copy.verify(topic)[0]) == sum(map(len, batches)) + 2
    assert copy.verify(stamped)[0][0].timestamp > SOME_TIME


def test_a_first_copy_starts_where_the_source_does(cluster, copy):
    topic = cluster.create_topic(copy.name(), configs=FOR_EVER)
    emptied = cluster.create_topic(copy.name("emptied"), configs=FOR_EVER)
    for each, start in (topic, 7), (emptied, 10):
        append(cluster, each, 10)
        delete_records(cluster, each, start)

    sync = copy.start_sync()

    assert list(copy.verify(topic)[0]) == [7, 8, 9]
    assert copy.verify(emptied) == [{}]
    wait_until(lambda: copy.starts(topic) + copy.starts(emptied) == [7, 10], "the starts")
    assert sync.status()["gaps"] == 0


def test_a_change_of_retention_follows(cluster, copy):
    topic = cluster.create_topic(copy.name(), configs=FOR_EVER)
    append(cluster, topic, 1, time=now_ms())
    copy.start_sync()
    copy.verify(topic)
    assert copy.configs(topic)["retention.ms"] == "-1"

    cluster.set_config(topic, "retention.ms", 60 * MINUTE_MS)

    wait_until(lambda: copy.configs(topic)["retention.ms"] == str(60 * MINUTE_MS), "the change")


@pytest.mark.parametrize("leaves_some", [True, False])
def test_what_expired_unseen_is_reported(cluster, copy, away, leaves_some):
    topic, group = cluster.create_topic(copy.name(), configs=FOR_EVER), copy.name("group")
    append(cluster, topic, 10)
    sync = copy.start_sync()
    copy.verify(topic)

    with away(sync):
        # A fetch that was waiting at the broker may bring back the first of these.
        for _ in range(4):
            append(cluster, topic, 5)
        expired = cluster.committed_records(topic)
        cluster.set_config(topic, "retention.ms", 60 * MINUTE_MS)
        wait_until(lambda: start_of(cluster, topic) == 30, "Kafka's retention")
        if leaves_some:
            append(cluster, topic, 5, b"new", now_ms())
        cluster.commit(group, topic, 1000)

    copy.wait_until_level(topic)
    status = sync.wait_for(gaps=1)
    copied = copy.records(topic)
    seen = sum(offset < 30 for offset in copied)
    assert 10 <= seen < 30
    assert copied == {at: expired[at] for at in range(seen)} | cluster.committed_records(topic)
    assert status["gap_offsets"] == 30 - seen
    assert topic in status["last_gap"] and status["last_gap"] in sync.log
    copy.wait_for_committed(group, topic, *copy.ends(topic))


def is_reported(sync, topic: str) -> bool:
    status = sync.status()
    return (
        status["state"] == "degraded"
        and topic in status["error"]
        and "recreated" in status["error"]
    )


@pytest.mark.parametrize("length", [3, 10, 30], ids=["shorter", "as-long", "longer"])
def test_a_recreated_topic_is_reported_and_not_mixed_in(cluster, copy, away, length):
    topic, group = cluster.create_topic(copy.name(), configs=FOR_EVER), copy.name("group")
    other = cluster.create_topic(copy.name("other"), configs=FOR_EVER)
    append(cluster, topic, 10)
    cluster.commit(group, topic, 6)
    sync = copy.start_sync()
    (before,) = copy.verify(topic)
    copy.wait_for_committed(group, topic, 6)

    with away(sync):
        cluster.delete_topic(topic)
        cluster.create_topic(topic, configs=FOR_EVER)
        append(cluster, topic, length, b"new", SOME_TIME + 1)
        cluster.commit(group, topic, length)
        time.sleep(UNSEEN_PAUSE_SECONDS * 2)

    def check() -> None:
        wait_until(lambda: is_reported(sync, topic), "the report")
        append(cluster, topic, 20, b"newer", SOME_TIME + 2)
        append(cluster, other, 3)
        copy.verify(other)
        copy.wait_for_groups(other)
        assert is_reported(sync, topic)
        assert (copy.records(topic), copy.ends(topic)) == (before, [10])
        assert copy.committed(group, topic) == 6

    check()
    sync.kill()
    sync.start()
    check()


@pytest.mark.settings({"retention.interval": "100ms"})
@pytest.mark.parametrize("kill", [False, True])
def test_an_idle_source_is_not_copied_again_after_retention(cluster, copy, server, kill):
    topic = cluster.create_topic(copy.name(), configs={"retention.ms": 1000})
    # Kafka's retention goes by this time, and so keeps them; the server's goes by their arrival.
    later = now_ms() + 50 * MINUTE_MS
    append(cluster, topic, 10, time=later)
    sync = copy.start_sync()
    wait_until(lambda: copy.starts(topic) == [10], "retention to remove them all")
    (sync.kill if kill else sync.stop)()
    server.settings["retention.interval"] = "1h"
    server.restart(kill=kill)

    sync.start()
    append(cluster, topic, 2, b"new", later)

    copy.wait_until_level(topic)
    source = cluster.committed_records(topic)
    assert len(source) == 12
    assert copy.records(topic) == {10: source[10], 11: source[11]}
    sync.wait_for(state="running", messages=2, gaps=0, failures=0)
