"""Which sync copies what, and an application's move from three real brokers."""

from contextlib import closing
from pathlib import Path

import pytest

from harness import real_kafka
from harness.freezing import frozen
from harness.kafka_batch import Record, encode_batch
from harness.kafka_client import Code
from harness.kafka_groups import Member, assemble, subscription
from harness.kafka_load import TransactionalWriter, now_ms
from harness.threads import together

pytestmark = pytest.mark.peer

PROTOCOLS = "classic", "consumer"


@pytest.fixture(scope="module")
def application(tmp_path_factory):
    """Runs java/Application.java, and returns its lines."""
    sources = Path(__file__).with_name("java")
    classes = real_kafka.compile_java(sources, tmp_path_factory.mktemp("classes"))
    return lambda *words: real_kafka.run(
        real_kafka.java("Application", *words, classes=[classes])
    ).splitlines()


def append_to_all(cluster, topic: str, count: int) -> None:
    for partition in range(len(cluster.leaders(topic))):
        cluster.append(topic, encode_batch([Record(b"x", timestamp=now_ms())] * count), partition)


def test_a_sync_copies_what_its_broker_leads(cluster, copy):
    topic = cluster.create_topic(copy.name(), partitions=3, replicas=2)
    append_to_all(cluster, topic, 5)
    sync = copy.start_sync(2)
    copy.wait_for_ends(topic, [0, 5, 0])

    cluster.move_leader_by_election(topic, 1)
    assert cluster.leaders(topic) == [1, 3, 3]
    sync.wait_for(splits=0)
    append_to_all(cluster, topic, 5)
    cluster.move_leader_by_reassignment(topic, 2)
    assert cluster.leaders(topic) == [1, 3, 2]
    copy.wait_for_ends(topic, [0, 5, 10])
    assert copy.ends(topic) == [0, 5, 10]

    sync.stop()
    copy.start_sync(2, "--all")
    copy.verify(topic)


def test_a_java_application_goes_on_where_it_was(cluster, copy, application):
    topic = cluster.create_topic(copy.name(), partitions=3, replicas=2)
    for node in cluster.brokers:
        copy.start_sync(node)
    # Kafka's leader epochs, which consumers commit, so come to be above the server's.
    for partition in [0, 1, 2] * 4:
        cluster.move_leader_by_election(topic, partition)
    with closing(TransactionalWriter(cluster.bootstrap, topic)) as writer:
        for _ in range(20):
            writer.write()
    ends = cluster.wait_for_markers(topic)
    everything = [[*records] for records in copy.verify(topic)]
    count = sum(map(len, everything))

    def consume(address: str, group: str, protocol: str, reset: str, count: int):
        words = address, topic, "consume", copy.name(group), protocol, reset, count
        return lambda: [tuple(map(int, line.split())) for line in application(*words)]

    refusals = application(copy.server.bootstrap, topic, "produce")
    assert len(refusals) == 3 and all("promote" in refusal for refusal in refusals), refusals
    assert copy.ends(topic) == ends

    before = together(
        *(consume(cluster.bootstrap, each, each, "earliest", count // 2) for each in PROTOCOLS)
    )
    copy.promote(topic)

    assert application(copy.server.bootstrap, topic, "produce") == [str(end) for end in ends]
    rest = count - count // 2 + len(ends)
    after = together(
        *(consume(copy.server.bootstrap, each, "classic", "none", rest) for each in PROTOCOLS)
    )
    for on_kafka, here in zip(before, after, strict=True):
        for partition, offsets in enumerate(everything):
            read = [offset for index, offset in on_kafka + here if index == partition]
            assert read == [*offsets, ends[partition]]


def test_a_group_that_is_active_here_keeps_its_offsets(cluster, copy):
    topic, group = cluster.create_topic(copy.name()), copy.name("group")
    append_to_all(cluster, topic, 10)
    cluster.commit(group, topic, 2, metadata="a note")
    copy.start_sync()
    copy.wait_for_committed(group, topic, 2)

    with copy.connect() as kafka:
        member = Member(kafka, group, protocols={"range": subscription(topic)})
        assert member.committed(topic).metadata == "a note"
        assemble(member)
        assert member.commit(topic, 4) == Code.NONE
        cluster.commit(group, topic, 8)
        copy.wait_for_groups(topic)
        assert copy.committed(group, topic) == 4

        copy.promote(topic)
        assert copy.committed(group, topic) == 4
        assert member.heartbeat() == Code.NONE


def test_a_group_is_not_put_past_the_end_of_a_copy_that_lags(cluster, copy):
    topic, group = cluster.create_topic(copy.name(), partitions=2), copy.name("group")
    append_to_all(cluster, topic, 5)
    copy.start_sync(1)
    second = copy.start_sync(2)
    copy.verify(topic)

    with frozen(second.pid):
        # The fetch that it has already sent may take the first of these.
        append_to_all(cluster, topic, 5)
        append_to_all(cluster, topic, 5)
        cluster.commit(group, topic, 14, partition=1)
        copy.wait_for_groups(topic)
        assert copy.committed(group, topic, 1) <= copy.ends(topic)[1] == 5

    copy.wait_for_committed(group, topic, 14, partition=1)
    copy.verify(topic)


def test_a_topic_that_lags_is_promoted_only_by_force(cluster, copy):
    topic = cluster.create_topic(copy.name())
    append_to_all(cluster, topic, 5)
    sync = copy.start_sync()
    copy.verify(topic)
    sync.stop()
    append_to_all(cluster, topic, 5)
    own = Record(b"own")

    assert topic in copy.promote(topic, "--wait", "1s", code=1)
    with copy.connect() as kafka:
        assert kafka.produce(topic, encode_batch([own])).error_code != Code.NONE
        copy.promote(topic, "--force")
        assert kafka.append(topic, encode_batch([own])) == 5

    # A sync that is still running somewhere leaves it alone.
    sync.start()
    other = cluster.create_topic(copy.name("other"))
    append_to_all(cluster, other, 5)
    copy.verify(other)
    copy.wait_for_groups(other)
    assert copy.ends(topic) == [6] and copy.records(topic)[5] == own
