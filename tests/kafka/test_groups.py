"""Classic groups, one call at a time."""

import socket
import time

import pytest

from harness import MIB
from harness.kafka_client import VERSIONS, Code, only
from harness.kafka_groups import (
    GROUP,
    SHORTEST_SESSION_MS,
    Member,
    assemble,
    delete_group,
    describe_group,
    share_of,
    subscription,
)
from harness.waiting import wait_until


@pytest.fixture
def member(connect):
    """Makes members, each with a connection of its own."""
    return lambda *group, **options: Member(connect(), *group, **options)


def ids_in(reply) -> list[str]:
    return sorted(each.member_id for each in reply.members)


def ids_of(*members: Member) -> list[str]:
    return sorted(member.id for member in members)


def rejoin(*members: Member) -> list:
    for member in members:
        member.send_join()
    return [member.receive_joined() for member in members]


def wait_until_stored(kafka, events) -> None:
    """A new group's first commit waits for the catalog, which then has every group."""
    assert Member(kafka, f"marker {time.time_ns()}").commit(events, 0) == Code.NONE


def test_a_life_in_every_version(kafka, member):
    for version in VERSIONS["JoinGroup"]:
        one, other_version = member(f"group {version}"), min(version, 5)
        if version >= 4:
            assert one.join(version).error_code == Code.MEMBER_ID_REQUIRED
        joined = one.join(version)
        assert (joined.error_code, joined.generation_id) == (Code.NONE, 1)
        assert (joined.leader, joined.protocol_name) == (one.id, "range")
        assert only(joined.members).metadata == subscription("events")
        assert one.sync({one: b"all"}, other_version).assignment == b"all"
        assert one.heartbeat(min(version, 4)) == Code.NONE

        group = describe_group(kafka, one.group, other_version)
        described = only(group.members)
        assert (group.group_state, group.protocol_type) == ("Stable", "consumer")
        assert (described.client_id, described.client_host) == ("tester", "/127.0.0.1")
        assert (described.member_id, described.member_assignment) == (one.id, b"all")
        listed = only(kafka.call("ListGroups", other_version).groups)
        assert (listed.group_id, listed.get("group_state", "Stable")) == (one.group, "Stable")

        assert delete_group(kafka, one.group, version % 3) == Code.NON_EMPTY_GROUP
        assert one.leave(other_version).error_code == Code.NONE
        assert one.heartbeat() == Code.UNKNOWN_MEMBER_ID
        assert describe_group(kafka, one.group).group_state == "Empty"
        assert delete_group(kafka, one.group, version % 3) == Code.NONE
        assert delete_group(kafka, one.group) == Code.GROUP_ID_NOT_FOUND
        assert describe_group(kafka, one.group).group_state == "Dead"


def test_joins_that_are_refused(member):
    leader = member()
    assemble(leader)
    for fields, error in [
        ({"group_id": ""}, Code.INVALID_GROUP_ID),
        ({"group_id": "g" * 256}, Code.INVALID_GROUP_ID),
        ({"session_timeout_ms": SHORTEST_SESSION_MS - 1}, Code.INVALID_SESSION_TIMEOUT),
        ({"session_timeout_ms": 1_800_001}, Code.INVALID_SESSION_TIMEOUT),
        ({"protocol_type": "connect"}, Code.INCONSISTENT_GROUP_PROTOCOL),
        ({"protocols": []}, Code.INCONSISTENT_GROUP_PROTOCOL),
        ({"protocols": [{"name": "other"}]}, Code.INCONSISTENT_GROUP_PROTOCOL),
        ({"protocols": [{"name": "range", "metadata": bytes(MIB + 1)}]}, Code.INVALID_REQUEST),
        ({"member_id": "stranger"}, Code.UNKNOWN_MEMBER_ID),
        ({"member_id": "stranger", "group_id": "missing"}, Code.UNKNOWN_MEMBER_ID),
    ]:
        for version in 6, 7:  # the first has no null protocol name
            assert member().join(version, **fields).error_code == error, fields
    assert leader.heartbeat() == Code.NONE


def test_a_rebalance_step_by_step(kafka, events, member):
    first, second, third = member(), member(), member()
    assemble(first, second)
    third.begin_join()
    first.wait_for_rebalance()
    assert describe_group(kafka).group_state == "PreparingRebalance"
    assert first.commit(events, 1) == Code.NONE  # before it gives its partitions up
    assert first.sync().error_code == Code.REBALANCE_IN_PROGRESS

    leading, following = rejoin(first, second)
    assert third.receive_joined().generation_id == leading.generation_id == 3
    assert (ids_in(leading), following.members) == (ids_of(first, second, third), [])
    assert describe_group(kafka).group_state == "CompletingRebalance"
    assert second.heartbeat() == Code.NONE
    assert second.commit(events, 2) == Code.REBALANCE_IN_PROGRESS

    third.send_sync()
    assert first.sync({first: b"a", third: b"c"}).assignment == b"a"
    assert (third.kafka.receive().assignment, second.sync().assignment) == (b"c", b"")
    assert second.heartbeat(generation_id=2) == Code.ILLEGAL_GENERATION
    assert second.sync(generation_id=2).error_code == Code.ILLEGAL_GENERATION
    assert second.commit(events, 2, generation_id_or_member_epoch=2) == Code.ILLEGAL_GENERATION
    assert second.committed(events).committed_offset == 1


def test_a_follower_rebalances_the_group_only_with_new_metadata(member):
    """A cooperative consumer so tells the group that it has given partitions up."""
    leader, follower = member(), member()
    assemble(leader, follower)
    assert (follower.join().generation_id, leader.heartbeat()) == (2, Code.NONE)
    follower.protocols = {"range": b"owns nothing"}
    follower.send_join()
    leader.wait_for_rebalance()
    assert b"owns nothing" in [each.metadata for each in leader.join().members]
    assert follower.receive_joined().generation_id == 3


def test_the_protocol_is_the_common_one_that_most_prefer(member):
    leader, *others = [
        member(protocols=dict.fromkeys(liked, b"")) for liked in ("xab", "yba", "ba")
    ]
    leader.begin_join()
    assert leader.receive_joined().protocol_name == "x"
    for other in others:
        other.begin_join()
    wait_until(lambda: len(describe_group(leader.kafka).members) == 3, "all to have joined")
    assert leader.join().protocol_name == "b"


def test_another_leads_when_the_leader_leaves(member):
    leader, follower = member(), member()
    assemble(leader, follower)
    leader.leave()
    assert follower.heartbeat() == Code.REBALANCE_IN_PROGRESS
    joined = follower.join()
    assert (joined.leader, ids_in(joined)) == (follower.id, [follower.id])


def test_members_that_do_not_join_or_sync_in_time_are_dropped(member):
    leader, late = member(), member()
    assemble(leader, late)
    late.join(rebalance_timeout_ms=50)
    assert ids_in(leader.join(rebalance_timeout_ms=50)) == [leader.id]
    assert late.heartbeat() == Code.UNKNOWN_MEMBER_ID
    wait_until(lambda: leader.heartbeat() == Code.UNKNOWN_MEMBER_ID, "the leader to be dropped")


def test_a_join_that_is_sent_again_replaces_the_first(connect, member):
    leader, newcomer = member(), member()
    assemble(leader)
    newcomer.begin_join()
    leader.wait_for_rebalance()
    abandoned, newcomer.kafka = newcomer.kafka, connect()
    newcomer.send_join()
    assert abandoned.receive().error_code == Code.REBALANCE_IN_PROGRESS
    assert ids_in(leader.join()) == ids_of(leader, newcomer)
    assert newcomer.receive_joined().error_code == Code.NONE


def test_a_join_stops_waiting_when_its_connection_ends(member):
    """Even if that is before the connection's first request has been logged in."""
    assemble(member())
    for instance in "abcde":
        leaving = member(instance=instance)
        leaving.send_join()
        leaving.kafka.socket.shutdown(socket.SHUT_WR)
        assert leaving.receive_joined().error_code == Code.COORDINATOR_NOT_AVAILABLE


def test_members_that_fall_silent(kafka, member):
    """Three groups at once, as the shortest session is seconds long."""
    brief = {"session_ms": SHORTEST_SESSION_MS}
    survivor, silent = member("stable", **brief), member("stable", instance="static", **brief)
    assemble(survivor, silent)

    doomed = [member("killed", **brief) for _ in range(3)]
    assemble(*doomed[:2])
    doomed[2].begin_join()
    doomed[0].wait_for_rebalance()
    for each in doomed:
        each.kafka.close()

    leader, waiter = member("leaderless", session_ms=7000), member("leaderless", **brief)
    assemble(leader, waiter)
    leader.send_join()
    waiter.wait_for_rebalance()
    waiter.join()
    waiter.send_sync()  # and waits for longer than its own session

    survivor.wait_for_rebalance()
    assert ids_in(survivor.join()) == [survivor.id]

    assert waiter.kafka.receive().error_code == Code.REBALANCE_IN_PROGRESS
    time.sleep(0.6)  # a client's back-off, in which the server looks for silent members
    assert ids_in(waiter.join()) == [waiter.id]

    wait_until(lambda: describe_group(kafka, "killed").group_state == "Empty", "an empty group")
    assemble(member("killed"))


@pytest.mark.parametrize("version", [5, 9])
@pytest.mark.parametrize("place", [0, 1], ids=["leader", "follower"])
def test_a_static_member_comes_back_without_a_rebalance(events, member, place, version):
    members = [member(instance="a"), member(instance="b")]
    assemble(*members)
    former, other = members[place], members[1 - place]
    successor = member(instance=former.instance)
    joined = successor.join(version)
    assert (joined.error_code, joined.generation_id) == (Code.NONE, former.generation)
    may_skip = place == 0 and version == 9  # an earlier version must not learn that it leads
    assert (joined.leader == successor.id) == joined.get("skip_assignment", False) == may_skip
    assert successor.sync().assignment == share_of(place)
    assert other.heartbeat() == successor.commit(events, 1) == Code.NONE
    refusals = {former.heartbeat(), former.commit(events, 0), former.sync().error_code}
    refusals |= {former.join().error_code, only(former.leave().members).error_code}
    assert refusals == {Code.FENCED_INSTANCE_ID}


def test_a_static_member_keeps_its_place_through_a_rebalance_that_it_misses(member):
    present, absent = member(), member(instance="away")
    assemble(present, absent)
    absent.join(rebalance_timeout_ms=0)
    assert ids_in(present.join(rebalance_timeout_ms=3000)) == ids_of(present, absent)
    present.sync({absent: b"kept"})
    back = member(instance="away")
    assert (back.join().generation_id, back.sync().assignment) == (present.generation, b"kept")


def test_a_static_member_is_removed_by_its_instance(member):
    staying, leaving = member(), member(instance="b")
    assemble(staying, leaving)
    assert only(member(instance="c").leave().members).error_code == Code.UNKNOWN_MEMBER_ID
    assert only(member(instance="b").leave().members).error_code == Code.NONE
    assert staying.heartbeat() == Code.REBALANCE_IN_PROGRESS


@pytest.mark.parametrize("kill", [False, True])
def test_a_stable_group_carries_on_through_a_restart(server, kafka, connect, events, member, kill):
    members = [member(), member(instance="b")]
    assemble(*members)
    before = describe_group(kafka)
    if kill:
        wait_until_stored(kafka, events)
    server.restart(kill=kill)
    assert describe_group(connect()) == before
    for place, each in enumerate(members):
        each.kafka = connect()
        assert each.heartbeat() == each.commit(events, place) == Code.NONE
        assert each.sync().assignment == share_of(place)
    assert member(instance="b").join().generation_id == members[0].generation
    assert members[1].heartbeat() == Code.FENCED_INSTANCE_ID


@pytest.mark.parametrize("kill", [False, True])
def test_a_group_comes_together_after_a_restart_in_a_rebalance(
    server, kafka, connect, events, member, kill
):
    leader, newcomer = member(), member()
    assemble(leader)
    wait_until_stored(kafka, events)
    newcomer.begin_join()
    leader.wait_for_rebalance()
    server.restart(kill=kill)
    leader.kafka, newcomer.kafka = connect(), connect()
    assert newcomer.join().error_code == Code.UNKNOWN_MEMBER_ID
    newcomer.id = ""
    newcomer.begin_join()
    leader.wait_for_rebalance()
    assert ids_in(leader.join()) == ids_of(leader, newcomer)


def test_groups_are_listed_by_state_and_type(kafka, events, member):
    def listed(**filters) -> list[str]:
        return sorted(group.group_id for group in kafka.call("ListGroups", **filters).groups)

    assemble(member())
    member("tool").commit(events, 0)
    assert listed() == listed(types_filter=["Classic"]) == [GROUP, "tool"]
    assert listed(states_filter=["stable", "Dead"]) == [GROUP]
    assert listed(types_filter=["consumer"]) == []
