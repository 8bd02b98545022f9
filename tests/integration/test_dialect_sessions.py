"""Iggy 0.10's sessions, retries, routes, producers and updates."""

import pytest

from harness import MIB
from harness.batch import encode_batch, with_producer
from harness.client import evicted, refused, send_body
from harness.protocol import VERSION_OF_PREVIEWS, Command, Reason, Status, UserStatus
from harness.session_client import Context, SessionClient
from harness.storage import fill
from harness.waiting import wait_until
from harness.wire import Group, identifiers, pairs, permissions, s8, target, u8, u32, u64

TOPIC, STREAM, USER = 1, 2, 3


@pytest.fixture
def new(server) -> SessionClient:
    return SessionClient(server).login()


def disturb(server, new: SessionClient, how: str) -> None:
    if how == "kill":
        server.restart(kill=True)
    if how != "nothing":
        new.rebind()


disturbances = pytest.mark.parametrize("how", ["nothing", "reconnection", "kill"])


# Sessions.


@disturbances
def test_a_session_keeps_its_place_in_a_group(server, client, topic, new, how):
    client.create_group(topic, "billing")
    new.call(Command.JOIN_GROUP, identifiers(*topic, "billing"))
    before = new.call(Command.SYNC_GROUP, identifiers(*topic, "billing"))
    disturb(server, new, how)
    assert new.call(Command.SYNC_GROUP, identifiers(*topic, "billing")) == before != b""


@pytest.mark.settings({"sessions.timeout": "100ms"})
def test_a_session_ends_some_time_after_its_last_connection(server, client, topic, new):
    client.create_group(topic, "billing")
    stays = SessionClient(server).login()
    for member in stays, new:
        member.call(Command.JOIN_GROUP, identifiers(*topic, "billing"))
    new.connection.close()
    wait_until(lambda: len(client.group(topic, "billing").members) == 1, "the session to end")
    with refused(Status.UNAUTHENTICATED):
        new.rebind()
    stays.call(Command.GET_ME)


@pytest.mark.settings({"groups.heartbeat_timeout": "300ms"})
def test_a_dead_connection_does_not_end_a_session_that_has_moved_on(server, client, topic, new):
    client.create_group(topic, "billing")
    new.call(Command.JOIN_GROUP, identifiers(*topic, "billing"))
    silent, new.connection = new.connection, server.connect()
    new.call(Command.BIND, new.bind_body())
    assert silent.receive().reason == Reason.MISSED_HEARTBEATS
    new.rebind()
    assert len(client.group(topic, "billing").members) == 1


@pytest.mark.parametrize("wrong", ["secret", "client_id", "session"])
def test_a_wrong_binding_changes_nothing(server, client, new, wrong):
    thief = SessionClient(server)
    thief.secret, thief.client_id, thief.session = new.secret, new.client_id, new.session
    setattr(thief, wrong, {"secret": bytes(32), "client_id": 7, "session": client.session}[wrong])
    with refused(Status.UNAUTHENTICATED):
        thief.call(Command.BIND, thief.bind_body())
    with refused(Status.UNAUTHENTICATED):
        thief.call(Command.GET_ME)
    with refused(Status.UNAUTHENTICATED):
        new.call(Command.BIND, thief.bind_body())
    new.call(Command.GET_ME)


def test_a_session_of_0_9_cannot_be_bound(server, client):
    thief = SessionClient(server)
    thief.client_id, thief.session, thief.secret = client.client_id, client.session, bytes(32)
    with refused(Status.UNAUTHENTICATED):
        thief.call(Command.BIND, thief.bind_body())


def test_a_binding_that_is_cut_short_is_refused(server, new):
    other = SessionClient(server)
    for size in range(4, len(new.bind_body())):
        with refused(Status.INVALID_COMMAND):
            other.call(Command.BIND, new.bind_body()[:size])


def test_a_repeated_login_gets_the_same_session_and_a_stranger_none(server, new):
    first = new.session
    new.connection = server.connect()
    assert new.login().session == first
    stranger = SessionClient(server)
    stranger.client_id = new.client_id
    with evicted(Reason.BAD_CREDENTIALS):
        stranger.login()


@pytest.mark.parametrize("ended_by", ["logout", "deactivation", "new password"])
def test_a_session_that_has_ended_cannot_be_bound(server, client, ended_by):
    client.create_user("alice", "secret")
    alice = SessionClient(server).login("alice", "secret")
    if ended_by == "logout":
        alice.call(Command.LOGOUT)
    elif ended_by == "deactivation":
        client.update_user("alice", status=UserStatus.INACTIVE)
    else:
        client.change_password("alice", "secret", "another")
    with refused(Status.UNAUTHENTICATED):
        alice.call(Command.CREATE_TOKEN, s8("token") + u64(0))
    with refused(Status.UNAUTHENTICATED):
        alice.rebind()


def test_root_ends_its_other_sessions_with_a_new_password(server, client, new):
    holder = SessionClient(server).login(client.create_token("leaked"))
    new.call(Command.CHANGE_PASSWORD, identifiers("iggy") + s8("iggy") + s8("another"))
    new.rebind()
    with refused(Status.UNAUTHENTICATED):
        holder.rebind()


@pytest.mark.settings({"sessions.max": 16})
def test_others_cannot_take_every_session_from_root(server, client):
    client.create_user("alice", "secret")
    for _ in range(15):
        SessionClient(server).login("alice", "secret")
    with refused(Status.NOT_ADMITTED):
        SessionClient(server).login("alice", "secret")
    SessionClient(server).login()


@pytest.mark.settings({"sessions.max": 1})
def test_sessions_have_a_bound(server, new):
    with refused(Status.NOT_ADMITTED):
        SessionClient(server).login()
    new.call(Command.LOGOUT)
    SessionClient(server).login()


def test_the_secret_is_not_stored(server, new):
    server.stop()
    stored = b"".join(path.read_bytes() for path in server.data_dir.glob("catalog*"))
    assert new.client_id.to_bytes(16, "little") in stored
    assert new.secret not in stored


def test_each_dialect_has_only_its_own_commands(client, topic, new):
    """Each is also sent in its own dialect, since 0.10 gives a malformed body the same status."""
    for command, rest, own, other in [
        (Command.PURGE_TOPIC, b"", client, new),
        (Command.FLUSH, u32(0) + u8(1), client, new),
        (Command.ROUTE, b"", client, new),
        (Command.GET_ROUTE, u32(0), new, client),
    ]:
        body = identifiers(*topic) + rest
        own.exchange(own.request(command, body))
        with refused(Status.INVALID_COMMAND):
            other.call(command, body)


# Retries.


@disturbances
def test_a_retried_send_gets_its_first_offset(server, topic, new, how):
    first, second = new.send_request(topic, [b"a", b"b"]), new.send_request(topic, [b"c"])
    assert [new.offset_of(first), new.offset_of(second)] == [0, 2]
    disturb(server, new, how)
    assert new.offset_of(second) == 2
    with refused(Status.REQUEST_TOO_OLD):
        new.exchange(first)
    assert server.login().payloads(topic) == [b"a", b"b", b"c"]


def test_request_numbers_may_pass_32_bits_and_arrive_out_of_order(client, new):
    topic = client.make_topic(partitions=2)
    new.number = 2**32 - 4
    sends = [new.send_request(topic, [b"x"], to) for to in (0, 1, 0, 0)]
    assert [new.offset_of(sends[i]) for i in (0, 2, 3, 1, 3)] == [0, 1, 2, 0, 2]


@disturbances
def test_a_retried_change_gets_its_first_result(server, client, topic, new, how):
    client.create_user("alice", "secret")
    changes = [
        (Command.CREATE_STREAM, s8("new")),
        (Command.CREATE_TOPIC, identifiers("new") + u32(2) + s8("t")),
        (Command.CREATE_PARTITIONS, identifiers(*topic) + u32(1)),
        (Command.CREATE_GROUP, identifiers(*topic) + s8("billing")),
        (Command.CHANGE_PASSWORD, identifiers("alice") + s8("secret") + s8("another")),
        (Command.DELETE_STREAM, identifiers("new")),
    ]
    requests = [new.request(*change) for change in changes]
    for request in requests:
        first = new.exchange(request)
        disturb(server, new, how)
        assert new.exchange(request) == first
    with refused(Status.REQUEST_TOO_OLD):
        new.exchange(requests[0])
    root = server.login()
    assert (root.stream("new"), len(root.topic(topic).partitions)) == (None, 2)


@disturbances
def test_a_retried_creation_is_told_of_its_own_work_only(server, client, topic, new, how):
    creation = new.request(Command.CREATE_STREAM, s8("a"))
    first = new.exchange(creation)
    client.update_stream("a", "b")
    client.create_stream("a")
    disturb(server, new, how)
    assert new.exchange(creation) == first.replace(s8("a"), s8("b"), 1)

    client = server.login()
    creation = new.request(Command.CREATE_GROUP, identifiers(*topic) + s8("billing"))
    new.exchange(creation)
    client.delete_group(topic, "billing")
    client.create_group(topic, "billing")
    assert new.final_refusal(creation) == Status.REQUEST_TOO_OLD


def test_a_number_that_is_used_again_opens_nothing_else(server, client, topic):
    client.create_group(topic, "billing")
    client.create_user("nobody", "secret")
    nobody = SessionClient(server).login("nobody", "secret")
    nobody.call(Command.CREATE_TOKEN, s8("token") + u64(0))
    for command, rest in (Command.CREATE_GROUP, s8("billing")), (Command.DELETE_TOPIC, b""):
        nobody.number -= 1
        with refused(Status.REQUEST_TOO_OLD):
            nobody.call(command, identifiers(*topic) + rest)


def test_a_refusal_is_final_and_a_retry_gets_it_again(client, topic, new):
    client.create_user("alice", "secret")
    update = u8(TOPIC) + identifiers(*topic) + u8(0) + pairs({"colour": "red"})
    password = identifiers("alice") + s8("wrong") + s8("another")
    segments = identifiers(*topic) + u32(1) + u32(1)
    for command, body, status, remove_cause in [
        (Command.DELETE_STREAM, identifiers("late"), Status.STREAM_NOT_FOUND,
         lambda: client.create_stream("late")),
        (Command.CHANGE_PASSWORD, password, Status.INVALID_CREDENTIALS,
         lambda: client.change_password("alice", "secret", "wrong")),
        (Command.DELETE_SEGMENTS, segments, Status.PARTITION_NOT_FOUND,
         lambda: client.create_partitions(topic, 1)),
        (Command.UPDATE_RESOURCE, update, Status.UNKNOWN_OPTION, lambda: None),
    ]:  # fmt: skip
        request = new.request(command, body)
        assert new.final_refusal(request) == status
        remove_cause()
        assert new.final_refusal(request) == status
    assert client.stream("late") is not None


def test_a_retried_balanced_send_goes_where_the_first_went(client, new):
    topic = client.make_topic(partitions=2)
    for _ in range(40):
        send = new.request(Command.SEND, send_body(topic, encode_batch([b"x"]), 1, None))
        assert new.exchange(send) == new.exchange(send)
    counts = [len(client.payloads(topic, partition)) for partition in (0, 1)]
    assert sum(counts) == 40
    assert min(counts) > 0


def test_a_retry_makes_no_second_token_and_deletes_no_more_segments(client, new):
    token = new.request(Command.CREATE_TOKEN, s8("token") + u64(0))
    new.exchange(token)
    with refused(Status.TOKEN_EXISTS):
        new.exchange(token)

    topic = client.make_topic(segment_size=MIB)
    fill(client, topic, mebibytes=4)
    before = client.partition(topic).segments
    deletion = new.request(Command.DELETE_SEGMENTS, identifiers(*topic) + u32(0) + u32(1))
    new.exchange(deletion)
    new.exchange(deletion)
    assert client.partition(topic).segments == before - 1


def test_a_retried_deletion_of_an_offset_succeeds_and_deletes_no_newer_one(client, topic, new):
    client.send(topic, [b"a", b"b"])
    client.store_offset(topic, 7, 0)
    body, route = target(topic, 0, 7) + u8(1), new.route(topic)
    deletion = new.request(Command.DELETE_OFFSET, body, route)
    new.exchange(deletion)
    new.exchange(deletion)
    client.store_offset(topic, 7, 1)
    new.exchange(deletion)
    new.call(Command.DELETE_OFFSET, body, route)
    with refused(Status.OFFSET_NOT_FOUND):
        new.call(Command.DELETE_OFFSET, body, route)


def test_a_late_copy_of_a_commit_does_not_move_the_offset_back(client, topic, new):
    client.send(topic, [b"a", b"b"])
    route = new.route(topic)
    old, newer = (
        new.request(Command.STORE_OFFSET, target(topic, 0, 7) + u64(n) + u8(1), route)
        for n in (0, 1)
    )
    new.exchange(old)
    new.exchange(newer)
    with refused(Status.REQUEST_TOO_OLD):
        new.exchange(old)
    assert client.offset(topic, 7).stored == 1


def test_the_commit_that_handed_a_partition_over_succeeds_again(client, new):
    topic = client.make_topic(partitions=2)
    client.create_group(topic, "g")
    new.call(Command.JOIN_GROUP, identifiers(*topic, "g"))
    contexts = []
    for partition in 0, 1:
        client.send(topic, [b"a"], partition)
        contexts.append(new.poll(topic, consumer=Group("g"), partition=partition).context)
    client.join(topic, "g")
    for partition, context in enumerate(contexts):
        body = target(topic, partition, Group("g")) + u64(0) + u8(1)
        commit = new.request(Command.STORE_OFFSET, body, context)
        new.exchange(commit)
        new.exchange(commit)
    assert [len(owned) for owned in client.group(topic, "g").members.values()] == [1, 1]


# Routes.


@pytest.mark.parametrize("replaced_by", ["a purge", "a new topic", "a new partition"])
def test_a_position_in_a_replaced_partition_is_refused(client, topic, new, replaced_by):
    old = new.route(topic)
    send = new.send_request(topic, [b"late"])
    if replaced_by == "a purge":
        client.purge_topic(topic)
    elif replaced_by == "a new topic":
        client.delete_topic(topic)
        client.make_topic()
    else:
        client.delete_partitions(topic, 1)
        client.create_partitions(topic, 1)
    client.send(topic, [b"new"])
    with refused(Status.PARTITION_REPLACED):
        new.exchange(send)
    for stale in old, Context(0):
        with refused(Status.PARTITION_REPLACED):
            new.poll(topic, context=stale)
        with refused(Status.PARTITION_REPLACED):
            new.call(Command.STORE_OFFSET, target(topic, 0, 7) + u64(0) + u8(1), stale)
    assert new.poll(topic).payloads == [b"new"]


def test_a_route_names_what_is_missing_and_needs_a_right(server, client, topic, new):
    for place, partition, status in (
        (("nope", "events"), 0, Status.STREAM_NOT_FOUND),
        (("shop", "nope"), 0, Status.TOPIC_NOT_FOUND),
        (topic, 1, Status.PARTITION_NOT_FOUND),
    ):
        with refused(status):
            new.route(place, partition)
    client.create_user("sender", "secret", permissions("send"))
    client.create_user("nobody", "secret")
    assert SessionClient(server).login("sender", "secret").route(topic)[0] == new.route(topic)[0]
    with refused(Status.UNAUTHORIZED):
        SessionClient(server).login("nobody", "secret").route(topic)


def test_a_commit_from_an_earlier_ownership_is_refused(client, topic, new):
    client.create_group(topic, "billing")
    client.send(topic, [b"a"])
    group = identifiers(*topic, "billing")
    new.call(Command.JOIN_GROUP, group)
    earlier = new.poll(topic, consumer=Group("billing")).context
    new.call(Command.LEAVE_GROUP, group)
    new.call(Command.JOIN_GROUP, group)
    commit = target(topic, 0, Group("billing")) + u64(0) + u8(1)
    with refused(Status.PARTITION_NOT_OWNED):
        new.call(Command.STORE_OFFSET, commit, earlier)
    new.call(Command.STORE_OFFSET, commit, new.poll(topic, consumer=Group("billing")).context)


# Idempotent producers.


def produce(new, topic, sequence, *, epoch=0, count=2) -> int:
    batch = with_producer([b"%d" % sequence] * count, 2**32 + 5, epoch, sequence)
    return new.offset_of(new.send_request(topic, batch))


def test_a_producer_is_known_in_another_session_after_a_kill(server, topic, new):
    assert [produce(new, topic, sequence) for sequence in range(0, 12, 2)] == [0, 2, 4, 6, 8, 10]
    server.restart(kill=True)
    other = SessionClient(server).login()
    assert [produce(other, topic, sequence) for sequence in (2, 10, 12)] == [2, 10, 12]
    assert len(server.login().payloads(topic)) == 14  # with checksums that a 0.9 client accepts


def test_a_producer_that_breaks_the_order_is_told_how(client, topic, new):
    with refused(Status.PRODUCER_UNKNOWN):
        produce(new, topic, 2)
    produce(new, topic, 0, epoch=1)
    with refused(Status.PRODUCER_OUT_OF_ORDER):
        produce(new, topic, 3, epoch=1)
    with refused(Status.PRODUCER_FENCED):
        produce(new, topic, 2, epoch=0)
    batch = with_producer([b"x"], 9, 0, 0)
    with refused(Status.PARTITION_REQUIRED):
        new.call(Command.SEND, send_body(topic, batch, 1, None))
    with refused(Status.BATCH_CHECKSUM):
        new.exchange(new.send_request(topic, batch[:56] + u64(10) + batch[64:]))
    with refused(Status.INVALID_FORMAT):
        client.call(Command.SEND, send_body(topic, batch, 1))
    assert len(client.payloads(topic)) == 2


# Options.


def update(new, scope, where, resets=(), **values) -> None:
    names = u8(len(resets)) + b"".join(map(s8, resets))
    new.call(Command.UPDATE_RESOURCE, u8(scope) + identifiers(*where) + names + pairs(values))


def test_an_update_sets_and_resets_only_the_keys_that_it_names(client, new):
    topic = client.make_topic(message_expiry="1h", max_topic_size="2GiB", kafka_name="other")
    update(
        new,
        TOPIC,
        topic,
        ["max_topic_size", "kafka_name"],
        name="renamed",
        cleanup_policy="compact",
    )
    assert set(client.topic(("shop", "renamed")).explicit) == {"message_expiry", "cleanup_policy"}
    update(new, STREAM, ["shop"], name="store")
    client.create_user("alice", "secret")
    update(new, USER, ["alice"], status="Inactive")
    assert client.stream("store")
    assert client.user("alice").status == UserStatus.INACTIVE


@pytest.mark.parametrize(
    ("resets", "values", "status"),
    [
        ([], {}, Status.INVALID_COMMAND),
        (["message_expiry"], {"message_expiry": 5}, Status.INVALID_COMMAND),
        (["segment_size"], {"colour": "red"}, Status.UNKNOWN_OPTION),
        (["critical_keys"], {"segment_size": MIB}, Status.READ_ONLY_OPTION),
        (["name"], {"compression_algorithm": "gzip"}, Status.OPTION_NOT_UPDATABLE),
        (["name"], {}, Status.OPTION_NOT_RESETTABLE),
        ([], {"name": "x", "message_expiry": "soon"}, Status.INVALID_OPTION),
    ],
)
def test_a_wrong_update_changes_nothing(client, topic, new, resets, values, status):
    before = client.topic(topic)
    with refused(status):
        update(new, TOPIC, topic, resets, **values)
    assert client.topic(topic) == before


def test_a_fixed_topic_is_not_resized_in_either_dialect(client, new):
    topic = client.make_topic(partition_resize_policy="fixed", replication_factor="1")
    with refused(Status.PARTITIONS_FIXED):
        new.call(Command.CREATE_PARTITIONS, identifiers(*topic) + u32(1))
    with refused(Status.PARTITIONS_FIXED):
        client.delete_partitions(topic, 1)
    with refused(Status.INVALID_REPLICATION):
        client.make_topic("three", replication_factor="3")


def test_only_the_release_gets_each_partitions_nodes(server, topic, new):
    preview = SessionClient(server, VERSION_OF_PREVIEWS).login()
    records = [c.call(Command.GET_TOPIC, identifiers(*topic)) for c in (preview, new)]
    assert records[1] == records[0] + bytes([1, 0, 1, 0])
