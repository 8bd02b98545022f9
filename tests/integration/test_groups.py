"""Consumer groups: membership, balance, cooperative handover and heartbeats."""

import time

import pytest

from harness.batch import Polled, numbered
from harness.client import Client, poll_body, refused
from harness.protocol import NOT_OWNED, Command, Kind, Reason, Status, Strategy
from harness.records import ConsumerGroup
from harness.threads import repeating
from harness.waiting import wait_until
from harness.wire import Group, TopicPath, decode

NAME = "readers"
GROUP = Group(NAME)
TOPIC = TopicPath("shop", "events")
PARTITIONS = [0, 1, 2, 3]

# Long enough that only a commit or a departure can end a handover, unless a test says otherwise.
pytestmark = pytest.mark.settings({"groups.handover_timeout": "1h"})


@pytest.fixture(autouse=True)
def _group_on_four_partitions_of_ten_messages(client):
    client.make_topic(TOPIC.topic, len(PARTITIONS), stream=TOPIC.stream)
    for partition in PARTITIONS:
        client.send(TOPIC, numbered(10), partition)
    client.create_group(TOPIC, NAME)


def join(server) -> Client:
    member = server.login()
    member.join(TOPIC, NAME)
    return member


def owned(member: Client) -> list[int]:
    return sorted(member.sync(TOPIC, NAME).partitions)


def shares(*members: Client, partitions: int = len(PARTITIONS)) -> list[int]:
    """How many partitions each owns, smallest first, given that each partition has one owner."""
    assignments = [owned(member) for member in members]
    assert sorted(p for assignment in assignments for p in assignment) == list(range(partitions))
    return sorted(map(len, assignments))


def take(member: Client, partition: int, count: int = 5, *, commit: bool = False) -> Polled:
    return member.poll(
        TOPIC, Strategy.NEXT, consumer=GROUP, partition=partition, count=count, commit=commit
    )


def join_and_hold_everything(server) -> Client:
    """A member that has polled offsets 0 to 4 of every partition and committed none."""
    member = join(server)
    for partition in PARTITIONS:
        assert take(member, partition).offsets == [0, 1, 2, 3, 4]
    return member


def test_a_group_is_found_by_id_by_name_and_in_the_list(client):
    second = client.create_group(TOPIC, "second")

    assert second == ConsumerGroup(id=1, partition_count=4, member_count=0, name="second")
    assert client.group(TOPIC, 1) == client.group(TOPIC, "second") == second
    assert [group.name for group in client.groups(TOPIC)] == [NAME, "second"]
    with refused(Status.GROUP_EXISTS):
        client.create_group(TOPIC, NAME)


def test_a_missing_group_is_empty_to_get_and_an_error_to_change(client):
    for missing in 9, "missing":
        assert client.group(TOPIC, missing) is None
        assert client.sync(TOPIC, missing) is None
        for change in client.delete_group, client.join, client.leave:
            with refused(Status.GROUP_NOT_FOUND):
                change(TOPIC, missing)


def test_a_recreated_group_has_a_new_id_and_inherits_nothing(server, client):
    member = join(server)
    take(member, 0, commit=True)

    client.delete_group(TOPIC, NAME)
    assert member.me().groups == []
    server.restart()

    client = server.login()
    assert client.create_group(TOPIC, NAME).id == 1
    assert client.offset(TOPIC, GROUP) is None


def test_joining_twice_is_harmless_and_leaving_twice_is_not(client):
    assert client.sync(TOPIC, NAME) is None

    client.join(TOPIC, NAME)
    client.join(TOPIC, NAME)

    assert list(map(sorted, client.group(TOPIC, NAME).members.values())) == [PARTITIONS]
    assert client.me().groups == [(0, 0, 0)]
    client.leave(TOPIC, NAME)
    assert client.sync(TOPIC, NAME) is None
    with refused(Status.NOT_A_MEMBER):
        client.leave(TOPIC, NAME)


def test_each_newcomer_takes_only_surplus_partitions(server):
    members = [join(server)]
    for expected in [2, 2], [1, 1, 2], [1, 1, 1, 1], [0, 1, 1, 1, 1]:
        before = [set(owned(member)) for member in members]

        members.append(join(server))

        assert shares(*members) == expected
        assert all(set(owned(m)) <= had for m, had in zip(members, before, strict=False))


def test_the_generation_grows_with_each_rebalance(server):
    first = join(server)
    alone = first.sync(TOPIC, NAME).generation
    second = join(server)
    together = first.sync(TOPIC, NAME).generation
    second.leave(TOPIC, NAME)

    assert alone < together < first.sync(TOPIC, NAME).generation


@pytest.mark.parametrize(
    "depart",
    [lambda member: member.leave(TOPIC, NAME), Client.logout, Client.close],
    ids=["leave", "logout", "disconnect"],
)
def test_a_departing_members_partitions_move_on_with_uncommitted_messages(server, depart):
    staying, going = join(server), join(server)
    partition = owned(going)[0]
    take(going, partition, commit=True)
    take(going, partition)

    depart(going)

    wait_until(lambda: owned(staying) == PARTITIONS, "the partitions to move")
    assert take(staying, partition).offsets == [5, 6, 7, 8, 9]


def test_a_change_of_partitions_rebalances_at_once(server, client):
    members = join(server), join(server)

    client.create_partitions(TOPIC, 3)
    assert shares(*members, partitions=7) == [3, 4]

    client.delete_partitions(TOPIC, 5)
    assert shares(*members, partitions=2) == [1, 1]


def test_only_the_owner_polls_and_commits_but_anyone_reads_the_offset(server, client):
    owner, other = join(server), join(server)
    partition = owned(owner)[0]
    owner.store_offset(TOPIC, GROUP, 2, partition)

    fenced = take(other, partition, commit=True)

    assert (fenced.partition, fenced.messages) == (NOT_OWNED, [])
    for intruder in other, client:
        with refused(Status.NOT_FOUND, Status.NOT_A_MEMBER, Status.PARTITION_NOT_OWNED):
            intruder.store_offset(TOPIC, GROUP, 9, partition)
        with refused(Status.NOT_FOUND, Status.NOT_A_MEMBER, Status.PARTITION_NOT_OWNED):
            intruder.delete_offset(TOPIC, GROUP, partition)
        assert intruder.offset(TOPIC, GROUP, partition).stored == 2


def test_groups_do_not_share_partitions_or_offsets(server, client):
    take(join(server), 0, commit=True)
    client.create_group(TOPIC, "auditors")

    client.join(TOPIC, "auditors")

    assert sorted(client.sync(TOPIC, "auditors").partitions) == PARTITIONS
    assert client.poll(TOPIC, Strategy.NEXT, consumer=Group("auditors"), count=1).offsets == [0]


def test_one_member_reads_each_partition_from_its_own_beginning(server):
    member = join(server)

    for partition in owned(member):
        polled = member.poll(TOPIC, consumer=GROUP, partition=partition, commit=True)
        assert (polled.partition, polled.payloads) == (partition, numbered(10))


def test_a_handover_waits_for_the_owners_commit(server):
    owner = join_and_hold_everything(server)

    newcomer = join(server)

    revoked = sorted(set(PARTITIONS) - set(owned(owner)))
    assert len(revoked) == 2
    for moved, partition in enumerate(revoked):
        assert take(owner, partition).partition == NOT_OWNED
        assert take(newcomer, partition).partition == NOT_OWNED
        owner.store_offset(TOPIC, GROUP, 3, partition)
        assert owned(newcomer) == revoked[:moved]

        owner.store_offset(TOPIC, GROUP, 4, partition)

        assert owned(newcomer) == revoked[: moved + 1]
        assert take(newcomer, partition).offsets == [5, 6, 7, 8, 9]


def test_committed_partitions_are_handed_over_at_once(server):
    owner = join(server)
    for partition in PARTITIONS:
        take(owner, partition, commit=True)

    assert shares(owner, join(server)) == [2, 2]


@pytest.mark.settings({"groups.handover_timeout": "200ms"})
def test_a_handover_ends_by_timeout_and_fences_the_old_owner(server):
    owner = join_and_hold_everything(server)

    newcomer = join(server)

    wait_until(lambda: len(owned(newcomer)) == 2, "the handover to time out")
    assert shares(owner, newcomer) == [2, 2]
    partition = owned(newcomer)[0]
    with refused():
        owner.store_offset(TOPIC, GROUP, 4, partition)
    assert take(newcomer, partition).offsets == [0, 1, 2, 3, 4]


def test_a_handover_is_called_off_when_the_newcomer_leaves(server):
    owner = join_and_hold_everything(server)

    join(server).leave(TOPIC, NAME)

    assert owned(owner) == PARTITIONS


def test_a_purge_ends_a_handover(server, client):
    owner = join_and_hold_everything(server)
    newcomer = join(server)

    client.purge_topic(TOPIC)

    wait_until(lambda: len(owned(newcomer)) == 2, "the partitions to move")
    assert shares(owner, newcomer) == [2, 2]


def test_a_group_whose_members_all_die_in_a_rebalance_serves_a_newcomer(server, client):
    for member in join_and_hold_everything(server), join(server), join(server):
        member.close()

    wait_until(lambda: client.group(TOPIC, NAME).member_count == 0, "the group to empty")

    assert owned(join_and_hold_everything(server)) == PARTITIONS


def test_a_busy_members_last_commits_land_before_it_leaves(server, client):
    member = join(server)
    polls = [
        member.request(
            Command.POLL,
            poll_body(TOPIC, Strategy.NEXT, count=1, partition=p, consumer=GROUP, commit=True),
        )
        for p in PARTITIONS * 7
    ]
    logout = member.request(Command.LOGOUT)

    member.write(*polls, logout)

    assert all(decode(member.reply_to(poll), Polled.read).messages for poll in polls)
    member.reply_to(logout)
    assert [client.offset(TOPIC, GROUP, p).stored for p in PARTITIONS] == [6, 6, 6, 6]


def test_a_restart_keeps_a_groups_offsets_but_not_its_members(server):
    take(join(server), 2, commit=True)

    server.restart(kill=True)

    member = join(server)
    assert member.group(TOPIC, NAME).member_count == 1
    assert take(member, 2).offsets == [5, 6, 7, 8, 9]


@pytest.mark.settings({"groups.heartbeat_timeout": "2s"})
def test_only_a_silent_member_is_evicted(server, client):
    chatty = join(server)

    with repeating(lambda: (chatty.ping(), time.sleep(0.05))):
        silent = join(server)
        (eviction,) = silent.read_to_end()

    assert (eviction.kind, eviction.reason) == (Kind.EVICTION, Reason.MISSED_HEARTBEATS)
    assert eviction.client_id == silent.client_id
    wait_until(lambda: owned(chatty) == PARTITIONS, "the partitions to move")
    # This client has been silent for longer still, but it is no member.
    assert client.group(TOPIC, NAME).member_count == 1
