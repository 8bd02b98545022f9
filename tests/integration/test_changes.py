"""What each operation writes to the change log."""

import random
from contextlib import suppress

import pytest

from harness import keys
from harness.changes import (
    CURRENT,
    EARLIEST,
    LATEST,
    MEMBERS,
    OK,
    SESSIONS,
    Kind,
    changes,
    query,
    read_log,
    read_state,
    replay,
)
from harness.client import EvictedError, RefusedError, refused
from harness.layout import read_catalog
from harness.protocol import Command, UserStatus
from harness.waiting import now_us, wait_until
from harness.wire import TopicPath, permissions

ROOT = 0
LOGOUT, EXPIRED, REVOKED = range(3)


class Tail:
    def __init__(self, client):
        self.client = client
        self.cursor = changes(client, LATEST).next

    def take(self):
        page = changes(self.client, self.cursor)
        assert (page.status, page.has_more) == (OK, False)
        self.cursor = page.next
        return page.records

    def expect(self, *operations):
        """Each operation is its actor, and then its records: a kind and some of their fields."""
        records = self.take()
        ops = sorted({record.op for record in records})
        assert len(ops) == len(operations), records
        for op, (actor, *expected) in zip(ops, operations, strict=True):
            own = [record for record in records if record.op == op]
            assert [record.ordinal for record in own] == list(range(len(expected))), own
            assert len({(record.checksum, record.time) for record in own}) == 1
            for record, (kind, fields) in zip(own, expected, strict=True):
                assert (record.kind, record.actor) == (kind, actor)
                assert {name: getattr(record, name) for name in fields} == fields
        return records


def made(kind, **fields):
    return kind, fields


def handovers(owners):
    return None, *(made(Kind.HANDED_OVER, partition=p, owner=o) for p, o in owners.items())


@pytest.fixture
def tail(client):
    return Tail(client)


@pytest.fixture
def admin(server, client):
    """User 1, so that the actor is not root."""
    client.create_user("admin", "secret", permissions("manage_streams", "manage_users"))
    return server.login("admin", "secret")


def test_a_new_log_begins_with_root(client):
    page = changes(client, EARLIEST)
    root, session = page.records
    assert (root.op, root.ordinal, root.kind, root.actor) == (1, 0, Kind.USER_CREATED, None)
    assert (root.user, root.name, root.user_time) == (0, "iggy", client.user(0).created)
    assert root.permissions == client.user(0).permissions
    assert (session.kind, session.actor) == (Kind.SESSION_REGISTERED, ROOT)
    assert (session.client, session.session) == (client.client_id, client.session)
    assert session.op == session.session == page.head_op
    assert (page.oldest_op, page.retained_since) == (1, 0)
    assert root.checksum > 0
    assert 0 < root.time < session.time <= now_us()


def test_streams(admin, tail):
    stream = admin.create_stream("shop")
    (record,) = tail.expect((1, made(Kind.STREAM_CREATED, name="shop", created=stream.created)))
    assert record.stream_op == record.op
    assert record.options == ({}, {"encryption_key_source": (2, b"none")})
    same = {"stream": stream.id, "stream_op": record.op, "name": "store"}
    admin.update_stream("shop", "store")
    admin.create_topic("store", "orders")
    tail.expect((1, made(Kind.STREAM_UPDATED, **same)), (1, made(Kind.TOPIC_CREATED)))
    admin.delete_stream("store")
    tail.expect((1, made(Kind.STREAM_DELETED, requested_op=None, **same)))
    admin.create_stream("store")
    (again,) = tail.expect((1, made(Kind.STREAM_CREATED, stream=stream.id)))
    assert again.stream_op > record.op


def test_topics_partitions_and_groups(admin, tail):
    admin.create_stream("shop")
    tail.take()
    info = admin.create_topic("shop", "events", 3, message_expiry=10**9, durability="persisted")
    defaulted = info.defaulted | {"partition_resize_policy": (2, b"mutable")}  # as in Iggy 0.10
    options = info.explicit, defaulted
    (record,) = tail.expect((1, made(Kind.TOPIC_CREATED, partitions_count=3, options=options)))
    assert (record.topic_op, record.created) == (record.op, info.created)

    topic = TopicPath("shop", info.id)
    admin.update_topic(topic, "events", message_expiry=10**10)
    options = admin.topic(topic).explicit, defaulted
    admin.create_partitions(topic, 2)
    admin.delete_partitions(topic, 3)
    admin.create_group(topic, "first")
    admin.create_group(topic, "second")
    admin.delete_group(topic, "first")
    admin.delete_topic(topic)
    records = tail.expect(
        (1, made(Kind.TOPIC_UPDATED, partitions_count=3, options=options)),
        (1, made(Kind.PARTITIONS_CHANGED, partitions_count=5, ids=[])),
        (1, made(Kind.PARTITIONS_CHANGED, partitions_count=2, ids=[2, 3, 4])),
        (1, made(Kind.GROUP_CREATED, group_id=0, name="first", groups_count=1)),
        (1, made(Kind.GROUP_CREATED, group_id=1, name="second", groups_count=2)),
        (1, made(Kind.GROUP_DELETED, group_id=0, name="first", groups_count=1)),
        (1, made(Kind.TOPIC_DELETED, name="events", created=info.created)),
    )
    assert {(r.stream_op, r.topic_op) for r in records} == {(record.stream_op, record.op)}


def test_members(server, client, admin, tail):
    topic = client.make_topic(partitions=2)
    client.create_group(topic, "g")
    tail.take()
    admin.join(topic, "g")
    joined = made(Kind.MEMBER_JOINED, member=0, client=admin.client_id, members_count=1, ids=[])
    first, handover, _ = tail.expect((1, joined), handovers({0: 0, 1: 0}))
    assert (handover.op, handover.time) == (first.op + 1, first.time)

    client.join(topic, "g")
    (moved,) = client.sync(topic, "g").partitions
    tail.expect((ROOT, made(Kind.MEMBER_JOINED, member=1, members_count=2)), handovers({moved: 1}))
    admin.leave(topic, "g")
    left = made(Kind.MEMBER_LEFT, member=0, client=admin.client_id, members_count=1, reason=0)
    tail.expect((1, left), handovers({1 - moved: 1}))
    admin.create_partitions(topic, 1)
    tail.expect((1, made(Kind.PARTITIONS_CHANGED)), handovers({2: 1}))
    admin.delete_group(topic, "g")
    tail.expect((1, made(Kind.GROUP_DELETED)))


def test_users_and_tokens(server, admin, tail):
    rights = permissions("poll", topics={(3, 1): ["send"]})
    user = admin.create_user("ann", "secret", rights)
    ann = server.login("ann", "secret")
    ann.create_token("laptop", 10**12)
    expiry = ann.tokens()["laptop"]
    ann.create_token("phone")
    ann.delete_token("laptop")
    ann.change_password("ann", "secret", "another")
    admin.update_user("ann", "anna")
    admin.update_permissions("anna", None)
    ann.logout()
    admin.delete_user("anna")
    records = tail.expect(
        (1, made(Kind.USER_CREATED, name="ann", status=1, permissions=rights)),
        (2, made(Kind.SESSION_REGISTERED)),
        (2, made(Kind.TOKEN_CREATED, name="laptop", expiry=expiry)),
        (2, made(Kind.TOKEN_CREATED, name="phone", expiry=0)),
        (2, made(Kind.TOKEN_DELETED, name="laptop", reason=0)),
        (2, made(Kind.PASSWORD_CHANGED, name="ann")),
        (1, made(Kind.USER_UPDATED, name="anna", permissions=rights)),
        (1, made(Kind.PERMISSIONS_UPDATED, name="anna", permissions=None, reason=0)),
        (2, made(Kind.SESSION_CLOSED, reason=LOGOUT)),
        (1, made(Kind.USER_DELETED, name="anna")),
    )
    assert {(record.user, record.user_time) for record in records} == {(user.id, user.created)}


def test_a_token_that_expires_is_nobodys_doing(client, tail):
    client.create_token("brief", 1)
    wait_until(lambda: len(read_log(client, tail.cursor)) == 2, "the sweep")
    tail.expect((ROOT, made(Kind.TOKEN_CREATED)), (None, made(Kind.TOKEN_DELETED, reason=1)))


def test_a_delete_tells_of_each_user_that_lost_a_grant(client, topic, tail):
    client.create_user("one", "secret", permissions(streams={0: ["poll"]}))
    client.create_user("two", "secret", permissions("send", topics={(0, 0): ["poll"]}))
    client.create_user("three", "secret", permissions(streams={1: ["poll"]}))
    tail.take()

    def lost(user):
        left = client.user(user).permissions
        return made(Kind.PERMISSIONS_UPDATED, user=user, permissions=left, reason=1)

    client.delete_topic(topic)
    tail.expect((ROOT, made(Kind.TOPIC_DELETED), lost(2)))
    client.update_permissions(2, permissions(streams={0: ["send"]}))
    tail.take()
    client.delete_stream("shop")
    tail.expect((ROOT, made(Kind.STREAM_DELETED), lost(1), lost(2)))


@pytest.mark.parametrize("deletes", [False, True])
def test_revoking_a_user_closes_its_sessions_and_then_its_memberships(server, client, deletes):
    topics = [client.make_topic("t", 0, stream=name) for name in ("a", "b")]
    client.create_user("ann", "secret", permissions("read_streams"))
    for topic in topics:
        client.create_group(topic, "g")
    client.join(topics[0], "g")
    for client_id in (1 << 64, 9):
        ann = server.connect()
        ann.client_id = client_id
        ann.login("ann", "secret")
        for topic in reversed(topics):
            ann.join(topic, "g")
    tail = Tail(client)
    if deletes:
        client.delete_user("ann")
    else:
        client.update_user("ann", status=UserStatus.INACTIVE)
    closed = [made(Kind.SESSION_CLOSED, client=c, reason=REVOKED) for c in (9, 1 << 64)]
    left = [
        made(Kind.MEMBER_LEFT, stream=stream, member=member, members_count=count, reason=1)
        for stream, member, count in ((0, 1, 1), (0, 2, 1), (1, 0, 0), (1, 1, 0))
    ]
    first = made(Kind.USER_DELETED) if deletes else made(Kind.USER_UPDATED, status=2)
    tail.expect((ROOT, first, *closed, *left))


@pytest.mark.parametrize("end", ["logout", "close", "kill"])
def test_the_end_of_a_session(server, client, admin, topic, end):
    client.create_group(topic, "g")
    admin.join(topic, "g")
    tail = Tail(client)
    left = made(Kind.MEMBER_LEFT, client=admin.client_id, reason=1)
    closed = made(Kind.SESSION_CLOSED, session=admin.session, reason=int(end != "logout"))
    if end == "kill":
        server.restart(kill=True)
        tail.client = server.login()
        both = [made(Kind.SESSION_CLOSED, reason=EXPIRED)] * 2
        tail.expect((None, *both, left), (ROOT, made(Kind.SESSION_REGISTERED)))
        return
    getattr(admin, end)()
    wait_until(lambda: read_log(client, tail.cursor), "the session to end")
    tail.expect((1 if end == "logout" else None, closed, left))


def test_what_changes_nothing_or_is_refused_writes_nothing(server, client, topic):
    rights = permissions("poll")
    client.create_user("ann", "secret", rights)
    ann = server.login("ann", "secret")
    client.create_group(topic, "g")
    client.join(topic, "g")
    client.update_topic(topic, "events", message_expiry=10**9)
    tail = Tail(client)
    client.update_stream("shop", "shop")
    client.update_topic(topic, "events", message_expiry=10**9)
    client.update_user("ann", "ann", UserStatus.ACTIVE)
    client.update_permissions("ann", rights)
    client.join(topic, "g")
    client.send(topic, [b"message"])
    client.store_offset(topic, 1, 0)
    client.purge_topic(topic)
    client.purge_stream("shop")
    for attempt in (
        lambda: client.create_stream("shop"),
        lambda: client.create_topic("shop", "large", 1001),
        lambda: client.delete_partitions(topic, 2),
        lambda: ann.create_stream("denied"),
        lambda: ann.change_password("ann", "wrong", "another"),
    ):
        with refused():
            attempt()
    page = changes(client, tail.cursor)
    assert (page.records, page.next) == ([], tail.cursor)
    assert page.head_op == tail.cursor.op + 2, "each purge is an operation"


@pytest.mark.settings({"encryption.key": keys.text(keys.key(0))})
def test_no_body_holds_a_secret(server, client):
    client.create_user("ann", "first password")
    client.change_password("ann", "first password", "second password")
    token = client.create_token("laptop")
    client.create_stream("shop", encryption_key=keys.raw(keys.key(1)))
    replies = b"".join(
        client.exchange(client.request(Command.GET_CHANGES, query(start)))
        for start in (EARLIEST, CURRENT)
    )
    server.stop()
    catalog = read_catalog(server)
    (token_hash,) = [body[-32:] for key, body in catalog.items() if key[0] == 3]
    wrap = catalog[5, 0, 0, 0][-78:]
    assert replies.count(keys.fingerprint(keys.key(1)).encode()) == 2
    hidden = [b" password", b"argon2", token.encode(), token_hash, wrap[10:22], wrap[22:54]]
    for secret in hidden + keys.spellings(keys.key(0)) + keys.spellings(keys.key(1)):
        assert secret not in replies


def random_operation(dice: random.Random, root, others):
    stream, user, count = dice.randrange(2), dice.randrange(1, 3), dice.randrange(1, 4)
    topic, group = TopicPath(stream, dice.randrange(2)), dice.choice("gh")
    name, other = dice.choice(["abc", "ab\u00e9", "abcd", "Zed"]), dice.choice(others)
    return dice.choices(
        *zip(
            (lambda: root.create_stream(name), 2),
            (lambda: root.update_stream(stream, name), 1),
            (lambda: root.delete_stream(stream), 0.3),
            (lambda: root.create_topic(stream, name, count - 1), 3),
            (lambda: root.update_topic(topic, name, message_expiry=count * 10**9), 1),
            (lambda: root.delete_topic(topic), 0.5),
            (lambda: root.create_partitions(topic, count), 2),
            (lambda: root.delete_partitions(topic, count), 2),
            (lambda: root.create_group(topic, group), 4),
            (lambda: root.delete_group(topic, group), 1),
            (lambda: other.join(topic, group), 10),
            (lambda: other.leave(topic, group), 4),
            (lambda: root.create_user(name, "secret"), 0.5),
            (lambda: root.update_user(user, name, 1 + count // 3), 1),
            (lambda: root.update_permissions(user, permissions(topics={topic: ["poll"]})), 1),
            (lambda: root.change_password(user, "secret", "secret"), 0.3),
            (lambda: root.delete_user(user), 0.3),
            (lambda: other.create_token(name), 1),
            (lambda: other.delete_token(name), 1),
            (lambda: (other.logout(), other.login("iggy", "iggy")), 0.5),
            strict=True,
        )
    )[0]


def test_replaying_the_whole_log_gives_the_bodies_of_the_present_state(server, client):
    dice = random.Random(1)
    groups = set()
    for number in range(12):
        if number % 4 == 0:
            server.restart(kill=True)
            client, *others = (server.login() for _ in range(4))
        for _ in range(60):
            with suppress(RefusedError, EvictedError):
                random_operation(dice, client, others)()
        records, items = read_log(client, limit=97), read_state(client, limit=11)
        assert replay(records) == [(item.group, item.body) for item in items]
        groups |= {item.group for item in items if item.group != MEMBERS or item.ids}
    assert {record.kind for record in records} == set(Kind)
    assert groups == set(range(1, SESSIONS + 1))
    times = [record.time for record in records]
    assert times == sorted(times)
