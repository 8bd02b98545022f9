"""What a user or a token loses, it loses at once: on open connections, in waits and in groups."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from itertools import count

import pytest

from harness import changes
from harness.api import WITH_HTTP, Api, path_of
from harness.client import Client, EvictedError, RefusedError, refused, unauthenticated
from harness.kafka_client import WITH_KAFKA, Code, KafkaClient
from harness.kafka_groups import Member, assemble, describe_group
from harness.kafka_sasl import log_in
from harness.protocol import Command, Status, Strategy, UserStatus
from harness.session_client import LONG_WAIT_US, SECOND_US, SessionClient
from harness.waiting import wait_until
from harness.wire import Reader, identifiers, permissions, s8, u8, u32, u64

pytestmark = pytest.mark.settings(WITH_HTTP | WITH_KAFKA)

ALICE = "alice", "secret"
LOSSES = {
    "right": lambda root, _: root.update_permissions("alice", permissions("send")),
    "deactivation": lambda root, _: root.update_user("alice", status=UserStatus.INACTIVE),
    "deletion": lambda root, _: root.delete_user("alice"),
    "token": lambda _, alice: alice.delete_token("app"),
}


@pytest.fixture
def alice(server, client) -> Client:
    client.create_user(*ALICE, permissions("read_topics", "manage_servers"))
    return server.login(*ALICE)


@pytest.fixture
def token(alice) -> str:
    return alice.create_token("app")


@pytest.fixture
def connect(server) -> Iterator[Callable[[], KafkaClient]]:
    with ExitStack() as stack:
        yield lambda: stack.enter_context(closing(KafkaClient(server.kafka_port)))


def park_in_iggy(server, topic, token: str) -> list:
    """One wait of each kind, each as a client and its request."""
    who = u8(1) + identifiers(0, *topic)
    fetching, watching = server.login(token), server.login(token)
    version = Reader(fetching.exchange(fetching.request(Command.FETCH, who + bytes(16) + u32(1))))
    entry = u32(0) + u64(0)
    fetch = who + version.take(8) + u64(LONG_WAIT_US) + u32(1) + entry
    watch = u64(LONG_WAIT_US) + changes.query(changes.EARLIEST, [changes.MEMBERS])
    waits = [
        (fetching, fetching.request(Command.FETCH, fetch)),
        (watching, watching.request(Command.AWAIT_CHANGES, watch)),
    ]
    for client, request in waits:
        client.write(request)
        client.ping()

    polling, gathering, awaiting = (SessionClient(server).login(token) for _ in range(3))
    timers = u64(LONG_WAIT_US) + u64(LONG_WAIT_US + SECOND_US)
    start = u32(1) + u32(0) + u8(Strategy.NEXT) + u64(0)
    later = [
        (gathering, gathering.fetch_request(topic, {0: 0})),
        (awaiting, awaiting.request(Command.AWAIT_MESSAGES, who + timers + start)),
    ]
    for client, request in later:
        client.connection.write(request)
    later.append((polling, polling.begin_poll(topic)))
    for client, _ in later:
        client.assert_waiting()
    return waits + later


@pytest.mark.parametrize("loss", LOSSES)
def test_a_loss_ends_every_wait(server, client, topic, connect, alice, token, loss):
    kafka = log_in(connect(), "alice", token)
    kafka.send_fetch("shop.events", max_wait_ms=600_000)
    iggy = park_in_iggy(server, topic, token)
    api = Api(server).login(token)
    longest = {"wait_us": LONG_WAIT_US, "request_timeout_us": LONG_WAIT_US + SECOND_US}
    with (
        api.park(path_of(topic, "/messages")) as poll,
        api.park(path_of(topic, "/messages/deferred"), **longest) as deferred,
        api.park(
            "/metadata/changes", after=api.get("/metadata/changes?from=latest")["next"]
        ) as log,
    ):
        LOSSES[loss](client, alice)

        statuses = [waiting.reply().status for waiting in (poll, deferred, log)]
    assert statuses == [403 if loss == "right" else 401] * 3
    for waiter, request in iggy:
        with refused(Status.UNAUTHORIZED if loss == "right" else Status.UNAUTHENTICATED):
            waiter.reply_to(request)
    fetched = kafka.receive_fetched()
    assert (fetched.error_code, fetched.records) == (Code.TOPIC_AUTHORIZATION_FAILED, b"")


@pytest.mark.parametrize("loss", LOSSES)
def test_a_loss_gives_an_iggy_members_partitions_to_the_others(server, client, alice, token, loss):
    topic = client.make_topic(partitions=4)
    client.create_group(topic, "readers")
    for member in client, server.login(token), SessionClient(server).login(token):
        member.call(Command.JOIN_GROUP, identifiers(*topic, "readers"))
    assert len(client.group(topic, "readers").members) == 3

    LOSSES[loss](client, alice)

    assert client.group(topic, "readers").members == {0: [0, 1, 2, 3]}


def test_a_member_stays_while_any_right_lets_it_join(client, topic, connect, alice):
    client.create_group(topic, "readers")
    alice.join(topic, "readers")
    member = Member(log_in(connect(), *ALICE))
    assemble(member)

    client.update_permissions("alice", permissions(topics={(0, 0): ["read_topic"]}))

    assert alice.sync(topic, "readers").partitions == [0]
    assert member.heartbeat() == Code.NONE


@pytest.mark.parametrize("loss", ["right", "deactivation", "deletion", "narrowing"])
@pytest.mark.usefixtures("topic")
def test_a_loss_takes_a_kafka_member_out_of_its_group(client, connect, alice, loss):
    leader = Member(connect())
    resting, joining = (Member(log_in(connect(), *ALICE), instance=name) for name in "ab")
    assemble(leader, resting)
    joining.begin_join()
    leader.wait_for_rebalance()

    if loss == "narrowing":  # it is another user's group
        client.update_permissions("alice", permissions(streams={0: ["poll"]}))
    else:
        LOSSES[loss](client, alice)

    assert [member.member_id for member in describe_group(leader.kafka).members] == [leader.id]
    joined = joining.receive_joined()
    assert joined.error_code != Code.NONE and joined.members == []
    assert [member.member_id for member in leader.join().members] == [leader.id]


def test_a_token_ends_its_own_sessions_but_for_the_one_that_deletes_it(server, alice, token):
    by_other_token = server.login(alice.create_token("other"))
    deleting, leaked, api = server.login(token), server.login(token), Api(server).login(token)
    latest = changes.changes(alice, changes.LATEST).next

    deleting.delete_token("app")

    assert [list(each.tokens()) for each in (alice, by_other_token, deleting)] == [["other"]] * 3
    with unauthenticated():
        leaked.me()
    assert api.call("POST", "/users/refresh-token", {"token": api.token}).status == 401
    kinds = [record.kind for record in changes.read_log(alice, latest)]
    assert kinds == [changes.Kind.TOKEN_DELETED] + [changes.Kind.SESSION_CLOSED] * 2


def test_a_session_keeps_its_token_through_a_restart(server, token):
    session = SessionClient(server).login(token)
    session.call(Command.CREATE_TOKEN, s8("other") + u64(0))  # which stores the session anew
    server.restart(kill=True)
    session.rebind()

    server.login(*ALICE).delete_token("app")

    for _ in range(2):
        with refused(Status.UNAUTHENTICATED):
            session.rebind()
        server.restart(kill=True)


def test_a_token_that_expires_ends_its_sessions(server, topic, alice):
    for attempt in count():  # until the token has lasted long enough
        with suppress(EvictedError):
            token = alice.create_token(f"brief {attempt}", 100_000 << attempt)
            session = SessionClient(server).login(token)
            break
    with pytest.raises(RefusedError) as refusal:
        session.poll(topic)
    assert refusal.value.status == Status.UNAUTHENTICATED
    assert alice.tokens() == {}


@pytest.mark.usefixtures("alice")
def test_a_new_password_ends_the_other_http_sessions(server):
    changing, other = (Api(server).login(*ALICE) for _ in range(2))
    change = {"current_password": ALICE[1], "new_password": "another"}

    changing.do("PUT", "/users/alice/password", change)

    assert other.call("POST", "/users/refresh-token", {"token": other.token}).status == 401
    assert changing.get("/users/alice")["username"] == "alice"


@pytest.mark.settings({"connections.login_timeout": "1s"})
def test_an_idle_connection_of_a_deleted_user_is_closed(client, alice):
    client.delete_user("alice")
    assert alice.read_to_end() == []
    wait_until(lambda: len(client.clients()) == 1, "its place to be free")
