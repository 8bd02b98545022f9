"""Mirrors follow thousands of random operations, and must end equal to the server's state.

A picture of the state maps a key, which is a group and its ids, to the values that matter there.
"""

import asyncio
import base64
import collections
import contextlib
import functools
import os
import random
import shutil

import pytest

from harness import FULL
from harness.package import FOR_EVER, new_client
from harness.waiting import DEADLINE_SECONDS
from headrace import (
    AutoLogin,
    GlobalPermissions,
    IggyClient,
    IggyError,
    IggyExpiry,
    MaxTopicSize,
    MetadataMirror,
    Permissions,
    StreamOptions,
    StreamPermissions,
    TopicPermissions,
    UserStatus,
)
from headrace import MetadataChangeGroup as Group
from headrace import MetadataChangeKind as Kind
from headrace import MetadataChangeStart as Start
from headrace import MetadataChangeStatus as Status

SEED = os.environ.get("HEADRACE_TEST_SEED")
SEEDS = [int(SEED)] if SEED else range(8 if FULL else 1)
ROUNDS, OPERATIONS_PER_ROUND = 12, 250
PASSWORD = "secret"
LOST = "disconnected", "not_connected"

STREAM, USER = ("stream_id",), ("user_id",)
TOPIC = (*STREAM, "topic_id")
OPTIONS = "options", "derived_options"
# For each group: its parent, and the attributes of its key, of its identity and of its values.
SHAPES = {
    Group.Streams: (None, STREAM, "stream_created_op", ("name", "created_at", *OPTIONS)),
    Group.Topics: (Group.Streams, TOPIC, "topic_created_op", ("name", "created_at", *OPTIONS)),
    Group.Partitions: (Group.Topics, TOPIC, "topic_created_op", ("partitions_count",)),
    Group.ConsumerGroups: (Group.Topics, (*TOPIC, "group_id"), "topic_created_op", ("name",)),
    Group.ConsumerGroupMembers: (
        Group.ConsumerGroups,
        (*TOPIC, "group_id", "member_id"),
        "client_id",
        ("partition_ids",),
    ),
    Group.Users: (
        None,
        USER,
        "user_created_at",
        ("username", "user_created_at", "status", "permissions"),
    ),
    Group.PersonalAccessTokens: (Group.Users, (*USER, "name"), "user_created_at", ("expiry",)),
    Group.Sessions: (None, ("session",), "client_id", USER),
}
REMOVALS = {
    Kind.StreamDeleted,
    Kind.TopicDeleted,
    Kind.ConsumerGroupDeleted,
    Kind.ConsumerGroupMemberLeft,
    Kind.UserDeleted,
    Kind.PersonalAccessTokenDeleted,
    Kind.SessionClosed,
}


def key_of(group: Group, body) -> tuple:
    return group, *(getattr(body, name) for name in SHAPES[group][1])


def values_of(group: Group, body) -> list:
    return [getattr(body, name) for name in SHAPES[group][3]]


class PlainCopy:
    """The state, kept up by applying items and records."""

    def __init__(self):
        self.picture, self.identities = {}, {}

    def holds(self, group: Group, body) -> bool:
        """Whether the body is about what has its ids now, and not an earlier or later holder."""
        return self.identities.get(key_of(group, body)) == getattr(body, SHAPES[group][2])

    def drop(self, key: tuple) -> None:
        if self.picture.pop(key, None) is not None:
            del self.identities[key]
            for child in [each for each in self.picture if SHAPES[each[0]][0] == key[0]]:
                if child[1 : len(key)] == key[1:]:
                    self.drop(child)

    def put(self, group: Group, body) -> None:
        parent, _, identity, _ = SHAPES[group]
        if parent is None or self.holds(parent, body):
            key = key_of(group, body)
            if not self.holds(group, body):
                self.drop(key)
            self.picture[key] = values_of(group, body)
            self.identities[key] = getattr(body, identity)

    def move(self, under: tuple, partitions: list[int], owner: int | None) -> None:
        for key, values in self.picture.items():
            if key[0] == Group.ConsumerGroupMembers and key[1 : len(under)] == under[1:]:
                kept = set(values[0]) - set(partitions)
                values[0] = sorted(kept | set(partitions) if key[-1] == owner else kept)

    def apply(self, record) -> None:
        body, group = record.change, record.group
        match record.kind:
            case None:
                raise LookupError(f"an unknown change: {body}")
            case Kind.TopicCreated | Kind.TopicUpdated:
                self.put(Group.Topics, body)
                self.put(Group.Partitions, body)
            case Kind.PartitionsChanged:
                if self.holds(Group.Topics, body):
                    self.put(group, body)
                    self.move(key_of(group, body), body.removed_partition_ids, None)
            case Kind.ConsumerGroupPartitionHandedOver:
                if self.holds(Group.ConsumerGroups, body):
                    under = key_of(Group.ConsumerGroups, body)
                    self.move(under, [body.partition_id], body.member_id)
            case Kind.UserPermissionsUpdated:
                if self.holds(group, body):
                    self.picture[key_of(group, body)][-1] = body.permissions
            case kind if kind in REMOVALS:
                if self.holds(group, body):
                    self.drop(key_of(group, body))
            case kind if kind != Kind.UserPasswordChanged:
                self.put(group, body)


class PlainFollower:
    """The loop that a program writes with get_metadata_changes() alone. Its pages are short, so
    that its rebuilds are overtaken by changes."""

    def __init__(self, iggy: IggyClient, limit: int):
        self.iggy, self.limit = iggy, limit
        self.picture = {}
        self.statuses, self.kinds = set(), set()
        self.may_ask = asyncio.Event()
        self.may_ask.set()

    async def ask(self, start: Start):
        """None if it must rebuild."""
        while True:
            await self.may_ask.wait()
            with tolerating(*LOST):
                page = await self.iggy.get_metadata_changes(start, limit=self.limit)
                self.statuses.add(page.status)
                if page.status != Status.Behind:
                    return page if page.status == Status.Ok else None
            await asyncio.sleep(0.005)

    async def rebuild_and_follow(self) -> None:
        copy, token = PlainCopy(), None
        while True:
            if (page := await self.ask(Start.Current(token))) is None:
                return
            for item in page.items:
                copy.put(item.group, item.body)
            if (token := page.current_page_token) is None:
                break
        required_head = page.head_op
        while page := await self.ask(Start.After(page.next)):
            for record in page.records:
                copy.apply(record)
                self.kinds.add(record.kind)
            if not page.has_more and page.head_op >= required_head:
                self.picture = copy.picture
                await asyncio.sleep(0.005)

    async def run(self) -> None:
        while True:
            await self.rebuild_and_follow()


@contextlib.contextmanager
def tolerating(*statuses: str):
    try:
        yield
    except IggyError as error:
        if error.status not in statuses:
            raise


def picture_of_mirror(mirror: MetadataMirror) -> dict:
    """Walks down by names, and so checks that they lead to the same things as the ids."""
    picture = {}

    def note(group: Group, bodies: list) -> list:
        picture.update({key_of(group, body): values_of(group, body) for body in bodies})
        return bodies

    for stream in note(Group.Streams, mirror.streams()):
        assert mirror.stream(stream.name) == mirror.stream(stream.stream_id) == stream
        for topic in note(Group.Topics, mirror.topics(stream.name)):
            path = stream.name, topic.name
            assert mirror.topic(*path) == mirror.topic(stream.stream_id, topic.topic_id) == topic
            picture[key_of(Group.Partitions, topic)] = [mirror.partitions_count(*path)]
            for group in note(Group.ConsumerGroups, mirror.consumer_groups(*path)):
                assert mirror.consumer_group(*path, group.name) == group
                note(Group.ConsumerGroupMembers, mirror.members(*path, group.name))
    for user in note(Group.Users, mirror.users()):
        assert mirror.user(user.username) == mirror.user(user.user_id) == user
        note(Group.PersonalAccessTokens, mirror.personal_access_tokens(user.username))
    note(Group.Sessions, mirror.sessions())
    return picture


async def picture_of_server(iggy: IggyClient) -> dict:
    """All but the tokens, by the ordinary calls."""
    picture = {}
    for s in await iggy.get_streams():
        picture[Group.Streams, s.id] = [s.name, s.created_at, s.options, s.derived_options]
        for t in await iggy.get_topics(s.id):
            ids = s.id, t.id
            picture[Group.Topics, *ids] = [t.name, t.created_at, t.options, t.derived_options]
            picture[Group.Partitions, *ids] = [t.partitions_count]
            for g in await iggy.get_consumer_groups(*ids):
                picture[Group.ConsumerGroups, *ids, g.id] = [g.name]
                for m in (await iggy.get_consumer_group(*ids, g.id)).members:
                    picture[Group.ConsumerGroupMembers, *ids, g.id, m.id] = [sorted(m.partitions)]
    for listed in await iggy.get_users():
        u = await iggy.get_user(listed.id)
        picture[Group.Users, u.id] = [u.username, u.created_at, u.status, u.permissions]
    users = [each.user_id for each in await iggy.get_clients() if each.user_id is not None]
    return picture | {(Group.Sessions,): sorted(users)}


async def tokens_of_server(iggy: IggyClient, address: str) -> dict:
    """Only its own user sees a token, so each is made active and logs in."""
    picture = {}
    for user in await iggy.get_users():
        await iggy.update_user(user.id, status=UserStatus.Active)
        login = AutoLogin.username_password(user.username, PASSWORD if user.id else "iggy")
        async with new_client(address, auto_login=login) as own:
            for token in await own.get_personal_access_tokens():
                picture[Group.PersonalAccessTokens, user.id, token.name] = [token.expiry_at]
    return picture


def as_the_server_shows(picture: dict) -> dict:
    """The ordinary calls show a session only as a connection's user."""
    users = sorted(values[0] for key, values in picture.items() if key[0] == Group.Sessions)
    return {k: v for k, v in picture.items() if k[0] != Group.Sessions} | {(Group.Sessions,): users}


class Load:
    """Few names, so that ids and names are used again and again. Many attempts are refused."""

    def __init__(self, dice: random.Random, root: IggyClient, guests: list[IggyClient]):
        self.dice, self.root, self.guests = dice, root, guests

    def name(self, prefix: str, count: int = 3) -> str:
        return f"{prefix}-{self.dice.randrange(count)}"

    def permissions(self) -> Permissions:
        pick = self.dice.randrange
        grant = StreamPermissions(topics={pick(3): TopicPermissions(read_topic=True)})
        rights = GlobalPermissions(manage_streams=True, read_servers=bool(pick(2)))
        return Permissions(rights, {pick(3): grant})

    def attempt(self, guest: IggyClient):
        dice, root, name = self.dice, self.root, self.name
        user, token = name("user"), name("token")
        stream = name("stream")
        topic = stream, name("topic")
        group = *topic, name("group", 2)
        key = StreamOptions(dice.choice([None, dice.randbytes(32)]))
        size = MaxTopicSize.Custom(dice.randrange(2, 9) << 30)
        expiry = dice.choice([None, IggyExpiry.ExpireDuration(FOR_EVER)])
        status = dice.choice([UserStatus.Active] * 2 + [UserStatus.Inactive])
        weights, calls = zip(
            (6, lambda: root.create_stream(stream, key)),
            (3, lambda: root.update_stream(stream, name("stream", 4))),
            (1, lambda: root.delete_stream(name("stream", 4))),
            (14, lambda: root.create_topic(*topic, dice.randrange(4))),
            (4, lambda: root.update_topic(*topic, name("topic", 4), max_topic_size=size)),
            (3, lambda: root.delete_topic(stream, name("topic", 4))),
            (5, lambda: root.create_partitions(*topic, dice.randint(1, 2))),
            (5, lambda: root.delete_partitions(*topic, dice.randint(1, 2))),
            (14, lambda: root.create_consumer_group(*group)),
            (3, lambda: root.delete_consumer_group(*group)),
            (30, lambda: guest.join_consumer_group(*group)),
            (14, lambda: guest.leave_consumer_group(*group)),
            (1, lambda: root.create_user(user, PASSWORD, permissions=self.permissions())),
            (1, lambda: root.update_user(user, dice.choice([None, name("user")]), status)),
            (0.4, lambda: root.delete_user(user)),
            (0.3, lambda: root.change_password(user, PASSWORD, PASSWORD)),
            (3, lambda: root.update_permissions(user, dice.choice([None, self.permissions()]))),
            (3, lambda: guest.create_personal_access_token(token, expiry)),
            (2, lambda: guest.delete_personal_access_token(token)),
            (1.5, lambda: guest.login_user(*dice.choice([(user, PASSWORD), ("iggy", "iggy")]))),
            (0.2, guest.logout_user),
            (0.2, guest.disconnect),
            strict=True,
        )
        return dice.choices(calls, weights)[0]()

    async def succeed(self, count: int) -> None:
        while count > 0:
            guest = self.dice.choice(self.guests)
            try:
                await self.attempt(guest)
                count -= 1
            except IggyError as error:
                if error.status in ("malformed", "timeout", "server_error"):
                    raise
                if error.status == "bad_credentials":  # or each later call waits out a back-off
                    with tolerating(*LOST):
                        await guest.login_user("iggy", "iggy")


class Mirrors:
    """One follows all the time. The other is saved, and resumed only when it is compared."""

    def __init__(self, iggy: IggyClient, eager: MetadataMirror, state_file):
        self.iggy, self.eager, self.state_file = iggy, eager, state_file
        self.kinds = set()
        self.rebuilds = collections.Counter()
        self.holders = collections.defaultdict(set)

    async def follow(self, mirror: MetadataMirror) -> None:
        while True:
            with tolerating(*LOST):
                async for event in mirror:
                    self.rebuilds[mirror is self.eager] += event.is_rebuilt
                    for record in event.records:
                        self.kinds.add(record.kind)
                        if record.kind in (Kind.StreamCreated, Kind.TopicCreated, Kind.UserCreated):
                            place = record.checksum, record.op
                            self.holders[key_of(record.group, record.change)].add(place)
                return

    @contextlib.asynccontextmanager
    async def resumed(self):
        async with await self.iggy.metadata_mirror(state_file=self.state_file) as mirror:
            following = asyncio.create_task(self.follow(mirror))
            yield mirror
            await mirror.save_to_file(self.state_file)
        await following


async def assert_all_come_to_equal(iggy: IggyClient, tokens: dict, pictures: list) -> None:
    deadline = asyncio.get_running_loop().time() + DEADLINE_SECONDS
    found = []
    while True:
        expected = [await picture_of_server(iggy) | tokens] * len(pictures)
        with tolerating("not_found"):  # until a new mirror has a view
            found = [as_the_server_shows(picture()) for picture in pictures]
        if found == expected or asyncio.get_running_loop().time() > deadline:
            break
        await asyncio.sleep(0.02)
    assert found == expected


def crash(server, *, loses_data: bool) -> None:
    server.kill()
    if loses_data:
        shutil.rmtree(server.data_dir)
    server.start()


@pytest.mark.settings(
    {
        "change_log.resource_capacity": 48,
        "change_log.activity_capacity": 48,
        "encryption.key": base64.b64encode(bytes(range(32))).decode(),
    }
)
@pytest.mark.parametrize("seed", SEEDS)
async def test_every_mirror_ends_equal_to_the_server(server, iggy, connect, tmp_path, seed):
    dice = random.Random(seed)
    load = Load(dice, iggy, [await connect(server.address) for _ in range(3)])
    watcher = await connect(server.address)
    plain = PlainFollower(watcher, limit=7)
    mirrors = Mirrors(watcher, await watcher.metadata_mirror(), tmp_path / "state")

    async def play_round(number: int) -> None:
        before = dice.randrange(1, OPERATIONS_PER_ROUND // 2)
        if number % 2:
            plain.may_ask.clear()
        await load.succeed(OPERATIONS_PER_ROUND - before)
        loses_data = number == 5
        if not loses_data:  # else it keeps its cursor until the directory is another
            plain.may_ask.set()
        ending = functools.partial(crash, server, loses_data=loses_data)
        crashes = [asyncio.to_thread(ending)] if number % 3 == 2 else []
        await asyncio.gather(load.succeed(before), *crashes)
        plain.may_ask.set()
        with tolerating(*LOST):
            await iggy.ping()

        tokens = await tokens_of_server(iggy, server.address)
        async with mirrors.resumed() as lagging:
            pictures = [functools.partial(picture_of_mirror, m) for m in (mirrors.eager, lagging)]
            await assert_all_come_to_equal(iggy, tokens, [*pictures, lambda: plain.picture])

    async with asyncio.TaskGroup() as tasks, mirrors.eager:
        following = tasks.create_task(plain.run())
        tasks.create_task(mirrors.follow(mirrors.eager))
        for number in range(ROUNDS):
            await play_round(number)
        following.cancel()

    assert mirrors.kinds == plain.kinds == set(Kind)
    assert plain.statuses >= {Status.Expired, Status.Reset}
    assert min(mirrors.rebuilds[True], mirrors.rebuilds[False]) > 1
    reused = {key[0] for key, holders in mirrors.holders.items() if len(holders) > 2}
    assert reused == {Group.Streams, Group.Topics, Group.Users}
