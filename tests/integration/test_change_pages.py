"""Asking the change log: starts, bounds, cursors, page tokens, refusals, retention and waiting."""

import shutil
from itertools import product

import pytest

from harness import MIB
from harness.changes import (
    BEHIND,
    CURRENT,
    EARLIEST,
    EXPIRED,
    GROUPS,
    LATEST,
    MEMBERS,
    OK,
    PARTITIONS,
    RESET,
    SESSIONS,
    STREAMS,
    TOKENS,
    TOPICS,
    USERS,
    Cursor,
    Kind,
    Page,
    Token,
    changes,
    query,
    read_log,
    read_state,
)
from harness.client import refused, unauthenticated
from harness.protocol import U32_MAX, U64_MAX, Command, Status
from harness.wire import decode, permissions, s8, u32, u64

FOR_EVER = 3600 * 10**6


def capacities(resource: int, activity: int = 1000) -> dict:
    return {"change_log.resource_capacity": resource, "change_log.activity_capacity": activity}


def add_streams(client, *names: str) -> list[Cursor]:
    cursors = []
    for name in names:
        client.create_stream(name)
        cursors.append(changes(client, LATEST).next)
    return cursors


def names(page: Page) -> str:
    return "".join(record.name for record in page.records)


@pytest.fixture
def populated(server, client):
    """Something of every group, with holes among the ids."""
    other = server.login()
    for stream, name in product("abc", "xyz"):
        topic = client.make_topic(name, 3, stream=stream)
        for group in "ghi" if name != "x" else "":
            client.create_group(topic, group)
            client.join(topic, group)
            other.join(topic, group)
    client.delete_stream("b")
    client.delete_topic(("a", "y"))
    client.delete_group(("c", "y"), "h")
    client.create_user("ann", "secret")
    for owner, name in product((client, server.login("ann", "secret")), ["b", "\u00e9", "ab", "a"]):
        owner.create_token(name)


def test_any_limit_and_any_groups_give_each_record_once(client, populated):
    everything = changes(client, EARLIEST).records
    positions = [(record.op, record.ordinal) for record in everything]
    assert positions == sorted(set(positions))
    for limit, groups in product((1, 2, 7), ([], [MEMBERS], [TOKENS, STREAMS, TOKENS], [8, 2])):
        expected = [record for record in everything if not groups or record.group in groups]
        assert read_log(client, EARLIEST, groups, limit=limit) == expected
    assert not changes(client, EARLIEST, limit=len(everything)).has_more
    assert changes(client, EARLIEST, limit=len(everything) - 1).has_more


def test_latest_is_the_newest_record_of_the_selected_rings(server, client):
    (stream,) = add_streams(client, "a")
    session = server.login().session
    for groups, op in ([], session), ([MEMBERS], session), ([USERS], stream.op):
        page = changes(client, LATEST, groups)
        assert (page.status, page.records, page.has_more) == (OK, [], False)
        assert (page.next.op, page.head_op) == (op, session)


def test_a_cursor_passes_over_other_groups_of_its_rings_alone(server, client):
    first, last = add_streams(client, "a", "b")
    server.login()
    page = changes(client, first, [USERS])
    assert (page.records, page.next, page.has_more) == ([], last, False)


def test_time_bounds_are_inclusive(client):
    cursors = add_streams(client, *"abcd")
    _, b, c, d = (record.time for record in changes(client, EARLIEST, [STREAMS]).records)
    for since, until, expected, end in (
        (b, c, "bc", 2),
        (b + 1, d - 1, "c", 2),
        (c, c, "c", 2),
        (c, U64_MAX, "cd", 3),
        (None, b, "ab", 1),
        (d + 1, None, "", 3),
        (0, 0, "", 3),
    ):
        page = changes(client, EARLIEST, [STREAMS], since=since, until=until)
        assert (names(page), page.next, page.has_more) == (expected, cursors[end], False)
    assert names(changes(client, cursors[2], since=b)) == "d"
    assert changes(client, cursors[0], since=d + 1).next == cursors[0]
    assert not changes(client, cursors[0], until=c, limit=2).has_more


@pytest.mark.settings(capacities(3))
def test_each_row_of_the_cursor_check(server, client):
    (a,) = add_streams(client, "a")
    zero = Cursor(a.log_id)
    assert changes(client, zero).records == changes(client, EARLIEST).records
    session = changes(client, LATEST, [SESSIONS]).next
    b, c, d, e = add_streams(client, *"bcde")
    client.purge_stream(client.make_topic(stream="e").stream)
    head = changes(client, LATEST).head_op
    assert head == e.op + 2, "the purge has no record, and the topic pushed out c"

    for cursor, groups, status in (
        (e._replace(log_id=e.log_id ^ 1 << 100), [], RESET),
        (e._replace(log_id=e.log_id ^ 1, op=head + 1), [], RESET),
        (Cursor(), [], RESET),
        (zero, [], EXPIRED),
        (zero, [SESSIONS], OK),
        (e._replace(op=head + 1), [], BEHIND),
        (e._replace(checksum=e.checksum ^ 1 << 100), [], RESET),
        (session._replace(checksum=1), [], RESET),
        (session, [], EXPIRED),
        (session, [STREAMS], EXPIRED),
        (session, [SESSIONS], OK),
        (d, [], OK),
        (d, [SESSIONS], OK),
        (c, [], EXPIRED),
        (b._replace(checksum=1), [SESSIONS], EXPIRED),
        (c._replace(ordinal=1), [], RESET),
        (e._replace(op=head), [], RESET),
    ):
        page = changes(client, cursor, groups)
        assert (page.status, page.log_id, page.head_op) == (status, a.log_id, head), cursor
        assert status != BEHIND or page.next == cursor


@pytest.mark.settings(capacities(2, 2))
def test_the_rings_evict_apart_and_a_partly_evicted_operation_is_left_out(server, client):
    topic = client.make_topic(partitions=3)
    _, created = changes(client, EARLIEST, [STREAMS, TOPICS]).records
    for _ in range(3):
        server.login()
    assert changes(client, EARLIEST, [TOPICS]).records == [created]
    client.create_group(topic, "g")
    client.create_group(topic, "h")
    page = changes(client, EARLIEST, [GROUPS])
    assert (names(page), page.oldest_op) == ("gh", created.op + 1)
    assert page.retained_since == created.time

    client.join(topic, "g")
    page = changes(client, EARLIEST)
    assert (page.status, page.records, page.oldest_op) == (OK, [], page.head_op + 1)
    assert (page.next.op, page.next.ordinal) == (page.head_op, 2)
    (last,) = changes(client, page.next._replace(ordinal=1)).records
    assert (last.partition, last.time) == (2, page.retained_since)


@pytest.mark.settings(capacities(4))
@pytest.mark.parametrize("kill", [False, True])
def test_cursors_outlive_a_restart_and_a_smaller_capacity_trims(server, client, kill):
    a, b, c, d, _ = add_streams(client, *"abcde")
    before = changes(client, EARLIEST, [STREAMS])
    server.restart(kill=kill)
    client = server.login()
    after = changes(client, EARLIEST, [STREAMS])
    after.head_op = before.head_op
    assert after == before
    assert (changes(client, a).status, names(changes(client, b, [STREAMS]))) == (EXPIRED, "cde")

    for capacity in (2, 100):
        server.settings |= capacities(capacity)
        server.restart(kill=kill)
        client = server.login()
        page = changes(client, EARLIEST, [STREAMS])
        assert (names(page), page.oldest_op) == ("de", c.op + 1)
        assert [changes(client, cursor).status for cursor in (c, d)] == [EXPIRED, OK]


def test_another_history_is_never_taken_for_this_one(server, client, tmp_path):
    server.stop()
    shutil.copytree(server.data_dir, tmp_path / "backup")
    server.start()
    (lost,) = add_streams(server.login(), "a")

    server.stop()
    shutil.rmtree(server.data_dir)
    shutil.copytree(tmp_path / "backup", server.data_dir)
    server.start()
    client = server.login()
    assert changes(client, lost).status == BEHIND
    assert add_streams(client, "a")[0].op == lost.op
    assert changes(client, lost).status == RESET

    server.stop()
    shutil.rmtree(server.data_dir)
    server.start()
    page = changes(server.login(), lost)
    assert (page.status, page.log_id == lost.log_id) == (RESET, False)


def many_grants(count: int, flag: str = "poll") -> bytes:
    """Of 12 bytes each."""
    return permissions(streams={stream: [flag] for stream in range(count)})


def test_a_page_holds_a_mebibyte(client):
    for name in ("ann", "bob", "cid"):
        client.create_user(name, "secret", many_grants(35_000))
    first = changes(client, EARLIEST, [USERS])
    assert (names(first), first.has_more) == ("iggyannbob", True)
    assert names(changes(client, first.next, [USERS])) == "cid"
    first = changes(client, CURRENT, [USERS])
    assert ([item.user for item in first.items], first.token.key) == ([0, 1, 2], u32(2))
    assert [item.user for item in read_state(client, first.token, [USERS])] == [3]


@pytest.mark.slow
def test_a_ring_holds_128_mebibytes(client):
    client.create_user("ann", "secret")
    grants = many_grants(65_000, "poll"), many_grants(65_000, "send")
    for number in range(180):
        client.update_permissions("ann", grants[number % 2])
    page = changes(client, EARLIEST, [USERS], limit=1)
    assert page.head_op - page.oldest_op + 1 == 128 * MIB // len(page.records[0].body)


@pytest.mark.settings(capacities(100, 100_000))
def test_a_page_examines_65536_records_and_those_before_since_are_free(client):
    topic = client.make_topic(partitions=1000)
    client.create_group(topic, "g")
    start = changes(client, LATEST).next
    for _ in range(66):
        client.join(topic, "g")
        client.leave(topic, "g")
    client.logout()
    client.login("iggy", "iggy")
    page = changes(client, start, [SESSIONS])
    assert (page.records, page.has_more) == ([], True)
    rounds, rest = divmod(65536, 1002)
    assert (page.next.op, page.next.ordinal) == (start.op + 3 * rounds + 2, rest - 2)
    closed, opened = changes(client, page.next, [SESSIONS]).records
    assert changes(client, start, [SESSIONS], since=closed.time).records == [closed, opened]


# The present state.


def test_the_present_state_pages_from_every_item(client, populated):
    whole = changes(client, CURRENT)
    items = whole.items
    assert (whole.has_more, whole.token, whole.next) == (False, None, changes(client, LATEST).next)
    assert [item.key() for item in items] == sorted({item.key() for item in items})
    assert {item.group for item in items} == set(range(1, 9))
    for count, item in enumerate(items, 1):
        token = Token(whole.next, whole.head_op, 0xFF, item.group, item.token_key())
        page = changes(client, CURRENT, limit=count)
        assert (page.items, page.token) == (items[:count], token if count < len(items) else None)
        rest = changes(client, token)
        assert (rest.items, rest.next, rest.token) == (items[count:], whole.next, None)


def test_a_token_need_not_name_anything(client, populated):
    whole = changes(client, CURRENT)
    ids = 0, 1, 2, U32_MAX
    places = [(SESSIONS, n) for n in (0, client.session + 1, U64_MAX)]
    places += product([TOKENS], ids, ["A", "aa", "z", "\U0001f30a"])
    for group, size in (STREAMS, 1), (TOPICS, 2), (PARTITIONS, 2), (GROUPS, 3), (MEMBERS, 4):
        places += product([group], *[ids] * size)
    for group, *key in [*places, *product([USERS], ids)]:
        number = u64 if group == SESSIONS else u32
        encoded = b"".join(s8(part) if isinstance(part, str) else number(part) for part in key)
        page = changes(client, Token(whole.next, whole.head_op, 0xFF, group, encoded), limit=3)
        assert page.items == [item for item in whole.items if item.key() > (group, *key)][:3]


def test_current_takes_exactly_the_selections_that_have_their_parents(client, populated):
    parents = {2: {1}, 3: {1, 2}, 4: {1, 2}, 5: {1, 2, 3, 4}, 7: {6}, 8: {6}}
    items = read_state(client)
    for mask in range(1, 256):
        groups = [group for group in range(8, 0, -1) if mask >> group - 1 & 1]
        if all(parents.get(group, set()) <= set(groups) for group in groups):
            expected = [item for item in items if item.group in groups]
            assert read_state(client, CURRENT, groups, limit=9) == expected
        else:
            with refused(Status.INVALID_COMMAND):
                changes(client, CURRENT, groups)


@pytest.mark.settings(capacities(2))
def test_a_token_keeps_its_anchor_and_is_judged_by_it(client):
    *_, anchor = add_streams(client, *"abc")
    token = changes(client, CURRENT, limit=1).token
    (d,) = add_streams(client, "d")
    page = changes(client, token, limit=1)
    assert (page.next, page.token.anchor, page.token.required_head) == (anchor, anchor, d.op)

    ahead = token._replace(required_head=d.op + 1)
    page = changes(client, ahead)
    assert (page.status, page.is_current, page.token, page.next) == (BEHIND, True, ahead, anchor)
    add_streams(client, "e")
    for spoiled, status in (
        (token._replace(anchor=anchor._replace(log_id=1), required_head=U64_MAX), RESET),
        (token._replace(anchor=d._replace(checksum=1), required_head=d.op), RESET),
        (token, EXPIRED),
    ):
        page = changes(client, spoiled)
        assert (page.status, page.is_current, page.token) == (status, True, None)


# Refusals.

CURSOR = Cursor(1, 2, 3, 4)
TOKEN = Token(CURSOR, 2, 0xFF, STREAMS, u32(0))
BAD_QUERIES = {
    "left over": query(EARLIEST) + b"\0",
    "start": query(4),
    "flag": query(EARLIEST)[:45] + b"\2" + u64(0) + query(EARLIEST)[46:],
    "cursor without after": query(EARLIEST, cursor=Cursor(log_id=1)),
    "zero cursor with a checksum": query(Cursor(1, 0, 1, 0)),
    "zero cursor with an ordinal": query(Cursor(1, 0, 0, 1)),
    "token without current": query(EARLIEST, token=TOKEN),
    "token's anchor": query(TOKEN._replace(anchor=Cursor(1, 0, 1, 0))),
    "token's head": query(TOKEN._replace(required_head=1)),
    "token's group 0": query(TOKEN._replace(group=0)),
    "token's group 9": query(TOKEN._replace(group=9)),
    "token's group not in its mask": query(TOKEN._replace(mask=1 << 5), [USERS]),
    "token's key": query(TOKEN._replace(key=u64(0))),
    "token's empty name": query(TOKEN._replace(group=TOKENS, key=u32(0) + s8(""))),
    "token's long key": query(TOKEN._replace(group=TOKENS, key=bytes(300))),
    "token left over": query(CURRENT, token=bytes(TOKEN) + b"\0"),
    "token's mask": query(TOKEN, [STREAMS]),
    "group 0": query(EARLIEST, [0]),
    "group 9": query(EARLIEST, [1, 9]),
    "limit 0": query(LATEST, limit=0),
    "limit 1001": query(EARLIEST, limit=1001),
    "since after until": query(EARLIEST, since=2, until=1),
    "time with latest": query(LATEST, since=0),
    "time with current": query(CURRENT, until=0),
    **{f"{size} bytes": query(EARLIEST)[:size] for size in range(54)},
}


@pytest.mark.parametrize("command", [Command.GET_CHANGES, Command.AWAIT_CHANGES])
def test_only_managers_of_servers_may_ask_and_only_they_hear_what_is_wrong(server, client, command):
    def ask(asker, body):
        wait = u64(0) if command is Command.AWAIT_CHANGES else b""
        return asker.call(command, wait + body, Page.read)

    client.create_user("manager", "secret", permissions("manage_servers"))
    others = "read_servers", "manage_users", "manage_streams", "manage_topics"
    client.create_user("other", "secret", permissions(*others))
    manager, other = server.login("manager", "secret"), server.login("other", "secret")
    assert ask(manager, query(EARLIEST)) == ask(client, query(EARLIEST))
    assert ask(manager, query(TOKEN)).status == RESET
    for body in BAD_QUERIES.values():
        with refused(Status.INVALID_COMMAND):
            ask(manager, body)
    for body in [query(CURRENT, [STREAMS]), query(LATEST), *BAD_QUERIES.values()]:
        with refused(Status.UNAUTHORIZED):
            ask(other, body)
    with unauthenticated():
        ask(server.connect(), query(LATEST))
    with refused(Status.INVALID_COMMAND):
        client.call(command, b"abc")


# Waiting.


def begin(client, start, groups=(), *, wait_us=FOR_EVER, **how):
    request = client.request(Command.AWAIT_CHANGES, u64(wait_us) + query(start, groups, **how))
    client.write(request)
    return request


def park(client, start, groups=(), **how):
    """Returns a request that is known to wait: a later one has been answered."""
    request = begin(client, start, groups, **how)
    client.ping()
    return request


def end(client, request) -> Page:
    return decode(client.reply_to(request), Page.read)


def test_a_wait_ends_with_the_next_record_of_its_rings(server, client):
    watchers = [server.login() for _ in range(3)]
    cursor = changes(client, LATEST, [STREAMS]).next
    requests = [
        park(watchers[0], cursor, [STREAMS]),
        park(watchers[1], EARLIEST, [STREAMS], wait_us=U64_MAX),
        park(watchers[2], cursor, [TOPICS]),
    ]
    server.login()
    for watcher in watchers:
        watcher.ping()
    (created,) = add_streams(client, "a")
    pages = list(map(end, watchers, requests))
    assert [(names(page), page.next) for page in pages] == [(n, created) for n in ("a", "a", "")]


def test_what_has_an_answer_does_not_wait(client):
    first, last = add_streams(client, "a", "b")
    for start, how in (
        (first, {}),
        (LATEST, {}),
        (CURRENT, {}),
        (last._replace(log_id=1), {}),
        (last, {"until": 1}),
    ):
        assert end(client, begin(client, start, **how)) == changes(client, start, **how)


def test_a_wait_ends_with_its_time_or_when_cancelled(client):
    idle = changes(client, changes(client, LATEST).next)
    request = park(client, idle.next)
    client.call(Command.CANCEL, u64(request.number))
    assert end(client, request) == idle
    assert end(client, begin(client, idle.next, wait_us=1000)) == idle


def test_a_cursor_ahead_of_the_server_waits_for_it(server, client):
    other = server.login()
    cursor = changes(client, LATEST).next
    request = park(client, cursor._replace(op=cursor.op + 2))
    other.create_stream("a")
    client.ping()
    other.create_stream("b")
    assert end(client, request).status == RESET


def test_a_waiter_that_hangs_up_loses_its_session(server, client):
    leaver = server.login()
    cursor = changes(client, LATEST).next
    park(leaver, cursor)
    request = park(client, cursor)
    leaver.close()
    assert [record.kind for record in end(client, request).records] == [Kind.SESSION_CLOSED]


def test_waits_are_bounded_and_do_not_hold_up_a_stop(server, client):
    cursor = changes(client, LATEST).next
    for _ in range(1024):
        begin(client, cursor)
    with refused(Status.INVALID_FORMAT):
        end(client, begin(client, cursor))
    server.stop()
    assert len(client.read_to_end()) == 1024
