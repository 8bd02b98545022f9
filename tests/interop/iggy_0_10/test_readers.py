"""Polls, groups and the partition reader of the newer SDKs."""

import pytest

from harness.batch import numbered
from harness.newer_sdks import RUST, Received, SdkError, read_until
from harness.wire import Group

# The first test waits for the build.
pytestmark = [pytest.mark.peer, pytest.mark.timeout(1800)]

both_commits = pytest.mark.parametrize("commit_on_read", [False, True], ids=["manual", "on-read"])
only_rust = pytest.mark.parametrize("sdk_name", [RUST])

RECREATED = "partition history is no longer available"


def fill(client, topic, partitions, start: int, count: int = 10) -> list[Received]:
    """Sends to each partition, which must end at `start`."""
    sent = []
    for partition in partitions:
        payloads = numbered(count, start=1000 * partition + start)
        client.send(topic, payloads, partition)
        sent += [Received(partition, *each) for each in enumerate(payloads, start)]
    return sent


def by_partition(messages: list[Received]) -> list[Received]:
    """Keeps the order within each."""
    return sorted(messages, key=lambda message: message.partition)


def test_a_position_outlives_a_kill_but_not_its_partition(server, client, topic, sdk):
    first = fill(client, topic, [0], 0)
    assert sdk.poll(topic) == first
    server.restart(kill=True)
    client = server.login()
    second = fill(client, topic, [0], 10)
    assert sdk.poll(topic, resume=True) == second

    client.delete_partitions(topic, 1)
    client.create_partitions(topic, 1)
    fill(client, topic, [0], 0, count=30)
    with pytest.raises(SdkError, match=RECREATED):
        sdk.poll(topic, resume=True)


@both_commits
def test_a_group_shares_a_topic_through_a_kill_and_a_leave(server, client, new_sdk, commit_on_read):
    topic = client.make_topic(partitions=4, consumer_offset_durability="persisted")
    members = [new_sdk(), new_sdk()]
    for member in members:
        member.join(topic, "billing", commit_on_read=commit_on_read)

    def is_balanced() -> bool:
        return [len(share) for share in client.group(topic, "billing").members.values()] == [2, 2]

    def read_shares(start: int) -> None:
        read_until(members, is_balanced)
        sent = fill(client, topic, range(4), start)
        read_until(members, lambda: sum(len(m.received) for m in members) >= len(sent))
        shares = [member.take(0) for member in members]
        assert by_partition(shares[0] + shares[1]) == sent
        assert [len({message.partition for message in share}) for share in shares] == [2, 2]

    read_shares(0)
    server.restart(kill=True)
    client = server.login()
    read_shares(10)

    members[0].call("leave")
    sent = fill(client, topic, range(4), 20)
    assert by_partition(members[1].take(len(sent))) == sent
    assert [client.offset(topic, Group("billing"), n).stored for n in range(4)] == [29] * 4


@only_rust
@both_commits
def test_the_reader_follows_several_partitions_through_a_kill(server, client, sdk, commit_on_read):
    topic = client.make_topic(partitions=4, consumer_offset_durability="persisted")
    sent = fill(client, topic, range(3), 0, count=100)
    sdk.open_reader(topic, "audit", 4, count=7, commit_on_read=commit_on_read)
    read_until([sdk], lambda: len(sdk.received) >= 50)

    server.restart(kill=True)
    client = server.login()
    sent += fill(client, topic, [3], 0, count=100)
    assert by_partition(sdk.take(len(sent))) == sent
    sdk.call("leave")
    assert [client.offset(topic, "audit", n).stored for n in range(4)] == [99] * 4


@only_rust
def test_the_reader_seeks_in_one_partition(client, sdk):
    topic = client.make_topic(partitions=2)
    sent = fill(client, topic, range(2), 0)
    sdk.open_reader(topic, "audit", 2)
    assert by_partition(sdk.take(20)) == sent

    sdk.call("seek", partition=1, offset=4)
    assert sdk.take(6) == sent[14:]
    more = fill(client, topic, range(2), 10)
    assert (by_partition(sdk.take(20)), sdk.read_errors) == (more, [])


@only_rust
def test_the_reader_stops_at_a_recreated_partition_until_it_seeks(client, sdk):
    topic = client.make_topic(partitions=2)
    sent = fill(client, topic, range(2), 0)
    sdk.open_reader(topic, "audit", 2)
    assert by_partition(sdk.take(20)) == sent

    client.delete_partitions(topic, 1)
    client.create_partitions(topic, 1)
    anew = fill(client, topic, [1], 0, count=30)
    read_until([sdk], lambda: any(RECREATED in error for error in sdk.read_errors))
    more = fill(client, topic, [0], 10)
    assert sdk.take(10) == more

    sdk.call("seek", partition=1, offset=0)
    assert sdk.take(30) == anew
