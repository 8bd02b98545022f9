"""`headrace kafka-sync promote`."""

import pytest

from harness.command import finish
from harness.kafka_client import Code
from harness.kafka_groups import Member, assemble
from harness.kafka_side import numbered


@pytest.fixture
def sync(source, copy, new_sync):
    """It has copied the topics a and b, and leaves the groups' offsets to the promotion."""
    for topic in ("a", "b"):
        source.append(source.create(topic, 2), numbered(5))
    sync = new_sync()
    sync.arguments[sync.arguments.index("--follow-interval") + 1] = "1h"
    sync.start().wait_for(messages=10)
    return sync


def test_it_waits_for_the_sync_and_copies_the_offsets(source, copy, sync, headrace):
    sync.stop()
    source.append("a", numbered(5), 1)
    source.commit("readers", "a", 3, 1)
    copy.commit("readers", "a", 0, 1)
    with headrace.start("kafka-sync promote a") as promotion:
        sync.start()
        assert finish(promotion).text == "Promoted kafka/a.\n"
    assert copy.committed("readers", "a", 1) == 3
    assert copy.append("a", [b"ours"], 1) == 5
    assert copy.produce("b", [b"ours"]).error_code != Code.NONE

    source.append("a", [b"too late"], 1)
    source.append("b", [b"still copied"])
    copy.wait_to_equal(source, "b")
    assert sync.wait_for(splits=3)["state"] == "running"
    assert copy.values("a", 1) == [*numbered(5), b"ours"]
    assert headrace.json("kafka-sync promote --all") == {"promoted": ["b"]}
    assert headrace("kafka-sync promote a").text == "Already promoted.\n"


def test_a_sync_copies_no_offsets_after_it(source, copy, new_sync, headrace):
    for topic in ("a", "b"):
        source.append(source.create(topic), numbered(5))
    sync = new_sync().start()
    sync.wait_for(messages=10)
    headrace("kafka-sync promote a")
    source.commit("readers", "a", 1)
    source.commit("readers", "b", 1)
    copy.wait_for_commit("readers", "b", 1)
    assert copy.committed("readers", "a") == -1
    assert sync.wait_for(splits=1)["state"] == "running"


def test_a_group_that_is_active_here_keeps_its_offsets(source, copy, sync, headrace):
    source.commit("moved", "a", 1)
    with copy.connect() as kafka:
        member = Member(kafka, "moved")
        assemble(member)
        member.commit("a", 4)
        assert "'moved' is active here" in headrace("kafka-sync promote --all").errors
    assert copy.committed("moved", "a") == 4


def test_a_copy_that_is_behind_takes_force(source, copy, sync, headrace):
    sync.stop()
    source.append("b", [b"never copied"])
    refusal = headrace.refusal("kafka-sync promote --all --wait 200ms")
    assert "b: partition 0 ends at 5, and on Kafka at 6" in refusal
    assert copy.produce("a", [b"ours"]).error_code != Code.NONE

    source.server.stop()
    assert "cannot reach Kafka" in headrace.refusal("kafka-sync promote b --kafka-timeout 200ms")
    headrace("kafka-sync promote kafka/b --force")
    assert copy.append("b", [b"ours"]) == 5


def test_a_recreated_topic_of_the_same_length_is_refused(source, sync, headrace):
    sync.stop()
    source.delete("a")
    assert "Kafka has no topic a" in headrace.refusal("kafka-sync promote a")
    source.append(source.create("a", 2), numbered(5, "new"))
    assert "recreated" in headrace.refusal("kafka-sync promote a")


def test_only_copies_can_be_named(copy, headrace):
    copy.create("plain")
    assert "no copy" in headrace.refusal("kafka-sync promote plain")
    assert "no copy" in headrace.refusal("kafka-sync promote --all")
    assert "no topic missing" in headrace.refusal("kafka-sync promote missing")
    assert "--all" in headrace.refusal("kafka-sync promote", code=2)
