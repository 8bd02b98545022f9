"""Iggy 0.10's deferred polls, their cancellation, and grouped fetches."""

import pytest

from harness import KIB, MIB
from harness.checkpoints import Claim
from harness.client import refused
from harness.protocol import VERSION_OF_PREVIEWS, Command, Status, Strategy
from harness.session_client import (
    LONG_WAIT_US,
    SECOND_US,
    Context,
    SessionClient,
    read_poll,
    read_sections,
)
from harness.waiting import now_us
from harness.wire import Group, identifiers, permissions, target, u8, u32, u64


@pytest.fixture
def new(server) -> SessionClient:
    return SessionClient(server).login()


@pytest.mark.parametrize("strategy", list(Strategy))
def test_a_poll_waits_for_a_message(client, topic, new, strategy):
    poll = new.begin_poll(topic, strategy, now_us() if strategy == Strategy.TIMESTAMP else 0)
    new.assert_waiting()
    client.send(topic, [b"a"])
    assert read_poll(new.reply_to(poll)).payloads == [b"a"]


def test_a_poll_waits_for_enough_messages_or_bytes(client, topic, new):
    poll = new.begin_poll(topic, min_count=3)
    client.send(topic, [b"a", b"b"])
    new.assert_waiting()
    client.send(topic, [b"c"])
    assert read_poll(new.reply_to(poll)).payloads == [b"a", b"b", b"c"]

    poll = new.begin_poll(topic, value=3, min_count=100, max_bytes=25 * KIB)
    client.send(topic, [bytes(10 * KIB)] * 20)
    assert len(read_poll(new.reply_to(poll)).payloads) == 2


def test_a_poll_gives_what_there_is_when_its_wait_is_over(client, topic, new):
    assert new.poll(topic, wait_us=1000).payloads == []
    client.send(topic, [b"a"])
    polled = new.poll(topic, wait_us=1000, min_count=2)
    assert (polled.payloads, polled.context.incarnation) == ([b"a"], new.route(topic).incarnation)


def test_batches_without_messages_do_not_end_a_wait(client, topic, new):
    claim = Claim(client, topic)
    claim.append(b"a")
    poll = new.begin_poll(topic)
    claim.append(b"b")
    new.assert_waiting()
    client.send(topic, [b"message"])
    assert read_poll(new.reply_to(poll)).payloads == [b"message"]


def test_a_message_over_the_limit_comes_alone_but_not_to_a_preview(server, client, topic, new):
    client.send(topic, [bytes(KIB), b"next"])
    assert new.poll(topic, max_bytes=400).payloads == [bytes(KIB)]
    with refused(Status.INVALID_SIZE):
        SessionClient(server, VERSION_OF_PREVIEWS).login().poll(topic, max_bytes=400)


def test_a_cancelled_poll_is_answered_once_and_commits_nothing(client, topic, new):
    poll = new.begin_poll(topic, Strategy.NEXT, consumer=7, commit=True, min_count=2)
    client.send(topic, [b"a"])
    cancel = new.request(Command.CANCEL_POLL)
    cancel.number = poll.number
    new.connection.write(cancel)
    with refused(Status.NOT_ADMITTED):
        new.reply_to(poll)
    new.connection.write(cancel)
    new.call(Command.PING)
    assert client.offset(topic, 7) is None


def test_a_poll_whose_connection_goes_commits_nothing(server, client, topic, new):
    new.begin_poll(topic, Strategy.NEXT, consumer=7, commit=True, min_count=2)
    client.send(topic, [b"a"])
    new.assert_waiting()
    new.rebind()
    server.restart()
    assert server.login().offset(topic, 7) is None


@pytest.mark.parametrize(
    ("change", "status"),
    [
        (lambda c, t: c.purge_topic(t), Status.PARTITION_REPLACED),
        (lambda c, t: c.delete_topic(t), Status.TOPIC_NOT_FOUND),
    ],
    ids=["purge", "deletion"],
)
def test_a_change_ends_a_wait(server, client, topic, change, status):
    client.create_user("alice", "secret", permissions("poll"))
    alice = SessionClient(server).login("alice", "secret")
    poll = alice.begin_poll(topic)
    alice.assert_waiting()
    change(client, topic)
    with refused(status):
        alice.reply_to(poll)


def test_waits_have_a_bound(topic, new):
    route = new.route(topic)
    polls = [new.begin_poll(topic, context=route) for _ in range(1025)]
    with refused(Status.TOO_MANY_WAITS):
        new.reply_to(polls[-1])


def test_a_fetch_waits_for_enough_of_all_its_partitions(client, new):
    topic = client.make_topic(partitions=3)
    new.connection.write(fetch := new.fetch_request(topic, {0: 0, 1: 0, 2: None}, min_count=2))
    client.send(topic, [b"a"], 1)
    new.assert_waiting()
    client.send(topic, [bytes(64 * KIB)], 0)
    sections = read_sections(new.reply_to(fetch))
    assert {id: (s.payloads, s.next_offset) for id, s in sections.items()} == {
        0: ([bytes(64 * KIB)], 1),
        1: ([b"a"], 1),
        2: ([], 0),
    }


def test_a_fetch_shares_its_count_and_commits_what_it_gives(client, new):
    topic = client.make_topic(partitions=3)
    for partition, count in enumerate([1, 20, 20]):
        client.send(topic, [b"x"] * count, partition)
    sections = new.fetch(topic, dict.fromkeys(range(3)), count=9, consumer=7, commit=True)
    assert [len(section.payloads) for section in sections.values()] == [1, 4, 4]
    assert [client.offset(topic, 7, partition).stored for partition in range(3)] == [0, 3, 3]


def test_each_partition_of_a_fetch_has_its_own_error(client, new):
    topic = client.make_topic(partitions=3)
    for partition in range(3):
        client.send(topic, [bytes(KIB)], partition)
    contexts = {1: Context(1), 9: Context(1)}
    sections = new.fetch(topic, {0: 0, 1: 0, 2: 0, 9: 0}, contexts=contexts, max_bytes=400)
    assert [section.status for section in sections.values()] == [
        0,
        Status.PARTITION_REPLACED,
        Status.INVALID_SIZE,
        Status.PARTITION_NOT_FOUND,
    ]


def test_a_rebalance_ends_a_members_wait(client, new):
    topic = client.make_topic(partitions=2)
    client.create_group(topic, "billing")
    new.call(Command.JOIN_GROUP, identifiers(*topic, "billing"))
    new.connection.write(fetch := new.fetch_request(topic, {0: 0, 1: 0}, consumer=Group("billing")))
    new.assert_waiting()
    client.join(topic, "billing")
    (lost,) = read_sections(new.reply_to(fetch)).values()
    assert lost.status == Status.PARTITION_NOT_OWNED


def test_a_wait_for_messages_names_the_ready_partitions(client, new):
    topic = client.make_topic(partitions=2)
    starts = b"".join(u32(partition) + u8(Strategy.NEXT) + u64(0) for partition in range(2))
    timers = u64(LONG_WAIT_US) + u64(LONG_WAIT_US + SECOND_US)
    wait = new.request(Command.AWAIT_MESSAGES, target(topic, 0, 7)[:-5] + timers + u32(2) + starts)
    new.connection.write(wait)
    new.assert_waiting()
    client.send(topic, [b"a"], 1)
    assert new.reply_to(wait) == u32(1) + u32(1)


@pytest.mark.parametrize(
    "wrong",
    [{"min_count": 0}, {"min_count": 1001}, {"max_bytes": 343}, {"wait_us": LONG_WAIT_US + 1}],
    ids=str,
)
def test_wrong_limits_are_refused(topic, new, wrong):
    with refused(Status.INVALID_COMMAND):
        new.poll(topic, **wrong)
    with refused(Status.INVALID_COMMAND):
        new.fetch(topic, {0: 0}, **wrong)


def test_a_fetch_that_is_cut_short_or_names_a_partition_twice_is_refused(topic, new):
    whole = new.fetch_request(topic, {0: 0}).body
    twice = whole[:-37] + u32(2) + whole[-33:] * 2
    for body in twice, whole + b"\0", *(whole[:size] for size in range(len(whole))):
        with refused(Status.INVALID_COMMAND):
            new.call(Command.GROUPED_FETCH, body)


def test_a_preview_can_ask_for_a_message_beyond_the_usual_reply(server, client, topic):
    client.send(topic, [bytes(17 * MIB)])
    preview = SessionClient(server, VERSION_OF_PREVIEWS).login()
    for max_bytes in 18 * MIB, 2**32 - 1:
        assert len(preview.poll(topic, max_bytes=max_bytes).payloads) == 1
