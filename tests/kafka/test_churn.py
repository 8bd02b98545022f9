"""Clients that come and go while what they use is changed under them. Mostly for the sanitizers."""

import random
from contextlib import closing
from functools import partial

import pytest

from harness import FULL
from harness.batch import numbered
from harness.kafka_batch import decode_batches, encode_batch
from harness.kafka_client import MAX_TIMESTAMP, Code, KafkaClient
from harness.kafka_groups import Member, assemble, delete_group, describe_group
from harness.threads import repeating, together
from harness.waiting import wait_until

ROUNDS = 200 if FULL else 40
LOST_ITS_PLACE = {
    Code.UNKNOWN_MEMBER_ID,
    Code.FENCED_INSTANCE_ID,
    Code.ILLEGAL_GENERATION,
    Code.REBALANCE_IN_PROGRESS,
}

pytestmark = pytest.mark.settings({"threads": 3})


def take_part(member: Member, dice: random.Random) -> int:
    """One generation, or a part of it. Returns how it ended."""

    def share(name: str) -> bytes:
        return f"{member.generation} {name}".encode()

    joined = member.join(5, rebalance_timeout_ms=50)
    if joined.error_code == Code.MEMBER_ID_REQUIRED:
        joined = member.join(5, rebalance_timeout_ms=50)
    if joined.error_code:
        return joined.error_code
    shares = [
        {"member_id": each.member_id, "assignment": share(each.group_instance_id or each.member_id)}
        for each in joined.members
    ]
    claims = {"member_id": member.id, "generation_id": member.generation}
    member.kafka.send("SyncGroup", 2, group_id=member.group, assignments=shares, **claims)
    if dice.random() < 0.1:
        return Code.NONE
    synced = member.kafka.receive()
    if synced.error_code:
        return synced.error_code
    assert synced.assignment == share(member.instance or member.id)
    return member.commit("events", 0, metadata=member.id)


def test_members_come_and_go_while_their_group_is_deleted(server, kafka, connect, events):
    def come_and_go(seed: int) -> None:
        dice = random.Random(seed)
        for _ in range(ROUNDS):
            with closing(KafkaClient(server.kafka_port)) as own:
                member = Member(own, instance=dice.choice([None, None, "a", "b"]))
                assert take_part(member, dice) in {Code.NONE, *LOST_ITS_PLACE}
            with closing(KafkaClient(server.kafka_port)) as own:
                member.kafka = own
                member.leave()

    def administer() -> None:
        assert describe_group(kafka).error_code == Code.NONE
        assert Member(kafka).commit(events, 0) in (Code.NONE, Code.UNKNOWN_MEMBER_ID)
        assert delete_group(kafka) in (Code.NONE, Code.NON_EMPTY_GROUP, Code.GROUP_ID_NOT_FOUND)

    with repeating(administer):
        together(*(partial(come_and_go, seed) for seed in range(4)))
    wait_until(lambda: not describe_group(kafka).members, "the group to be empty")
    server.restart()
    assemble(Member(connect()), Member(connect()))


def test_readers_and_writers_while_their_topic_is_trimmed_purged_and_deleted(client, connect):
    topic = client.make_topic(stream="kafka")
    writer, reader, admin = connect(), connect(), connect()
    dice = random.Random(1)
    usual = Code.NONE, Code.UNKNOWN_TOPIC_OR_PARTITION

    def write() -> None:
        for codec in "none", "lz4", "zstd":
            writer.send_produce("events", encode_batch(numbered(3), codec))
        assert {writer.receive_produced().error_code for _ in range(3)} <= set(usual)

    def read() -> None:
        assert reader.list_offset("events", MAX_TIMESTAMP).error_code in usual
        offset = max(reader.list_offset("events").offset - dice.randrange(9), 0)
        fetched = reader.fetch("events", offset, min_bytes=dice.choice([1, 900]), max_wait_ms=5)
        assert fetched.error_code in (*usual, Code.OFFSET_OUT_OF_RANGE)
        for batch in decode_batches(fetched.records):
            assert batch.base_offset <= offset <= batch.last_offset, "records were skipped"
            offset = batch.last_offset + 1
        assert Member(reader).commit("events", offset) in usual

    with repeating(write, read):
        for _ in range(ROUNDS // 4):
            wait_until(lambda: admin.list_offset("events").offset > 30, "some records")
            assert admin.delete_records("events", -1).error_code == Code.NONE
            client.purge_topic(topic)
            client.delete_topic(topic)
            client.make_topic(stream="kafka")
