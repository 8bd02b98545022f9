"""A request for every operation of every front end, with the right that the manual says it needs.

Each list is in an order in which all its requests succeed for root, in a newly arranged `World`.
"""

from contextlib import suppress
from typing import Any, NamedTuple

from harness import changes
from harness.api import Api, encoded
from harness.barriers import Barrier
from harness.batch import encode_batch
from harness.checkpoints import Claim, extents
from harness.client import RefusedError, login_body, poll_body, send_body
from harness.kafka_batch import encode_batch as kafka_batch
from harness.protocol import READ_OPERATION, Command, Reason, Status, Strategy
from harness.server import ROOT, Server
from harness.session_client import SECOND_US, SessionClient
from harness.state import visible_state
from harness.wire import (
    TopicPath,
    identifiers,
    optional,
    pairs,
    permissions,
    s8,
    s32,
    target,
    u8,
    u32,
    u64,
)

# What the requests aim at. The ids differ, so that a mix-up shows.
STREAM, TOPIC, NAME = 1, 2, "events"
PATH = TopicPath(STREAM, TOPIC)
IN_STREAM, IN_TOPIC = identifiers(STREAM), identifiers(*PATH)
IN_GROUP = identifiers(*PATH, "readers")

ANYONE = "nothing"
ONCE_LOGGED_IN = "a login, even one that has been revoked"
LOGIN = "a login"


class Case(NamedTuple):
    right: str
    operation: Any
    request: Any = None  # or a function of the world that gives it
    answer: Any = None  # for one who may, unless that is a success
    lists: str | None = None  # what the reply leaves out, in place of a refusal


class World:
    """Two streams of three topics. Kafka's clients create topics only in the stream `kafka`, which
    cannot be deleted while it has the cuts of a barrier group."""

    def __init__(self, server: Server, *, aims_at_kafka: bool = False):
        self.server, self.root = server, server.login()
        self._other, self._stream = ("shop", "kafka") if aims_at_kafka else ("kafka", "shop")
        self._session = SessionClient(server).login()
        self.member_id = ""
        for topic in "a", "b", "c":
            self.root.make_topic(topic, stream=self._other)
        self.root.create_user("alice", "secret")
        self.arrange()

    def arrange(self) -> None:
        """Undoes whatever the cases have done."""
        root = self.root
        for command, body in [
            (Command.DELETE_STREAM, IN_STREAM),
            (Command.DELETE_STREAM, identifiers("new")),
            (Command.DELETE_USER, identifiers("carol")),
            (Command.DELETE_KAFKA_GROUP, s8("new")),
        ]:
            with suppress(RefusedError):
                root.call(command, body)
        if root.user("bob") is None:
            root.create_user("bob", "secret")
        for topic in "a", "b", NAME:
            root.make_topic(topic, stream=self._stream)
        root.send(PATH, [b"first", b"second"])
        root.store_offset(PATH, 0, 0)
        root.create_group(PATH, "readers")
        root.call(Command.COMMIT_KAFKA_OFFSETS, s8("resting") + IN_TOPIC + u32(0) + u64(1))
        if self._stream != "kafka":
            Barrier(root).define(PATH, retained=1).trigger()
        self.ticket = Claim(root, PATH).ticket
        self.context = self._session.route(PATH)

    def state(self) -> dict:
        """All that a request could change, but for sessions."""
        root = self.root
        lasting = range(changes.STREAMS, changes.SESSIONS)
        newest = changes.changes(root, changes.LATEST, [changes.USERS]).next
        return visible_state(root) | {
            "catalog": (newest, changes.read_state(root, groups=lasting)),
            "extents": [(extent.start, extent.end) for extent in extents(root, PATH)],
            "offset": root.offset(PATH, 0),
            "claim": Claim(root, PATH, claims=False).epoch,
            "Kafka groups": root.exchange(root.request(Command.GET_KAFKA_GROUPS, u8(0))),
            "barriers": Barrier(root, "").describe(),
        }


def request_of(case: Case, world: World) -> Any:
    return case.request(world) if callable(case.request) else case.request


# Iggy. A request is its body.


class _OldLogin(NamedTuple):
    code: int
    operation: int = READ_OPERATION


def _append(world: World) -> bytes:
    turn = s8("source") + u64(world.ticket) + u64(0)
    return IN_TOPIC + u32(0) + turn + s32(b"at") + bytes(10) + encode_batch([b"appended"])


def _claim(claims: bool) -> bytes:
    return IN_TOPIC + u32(0) + s8("source") + u8(claims) + u64(0) + u64(0)


def _grouped_fetch(world: World) -> bytes:
    limits = u32(1) + u32(1) + u32(2**20) + u8(1)
    fence = u64(world.context.incarnation) + u64(0)
    return _WAITER + limits + _FROM_NEXT + u32(2**20) + fence


def _update(scope: int, where: bytes, **options: str) -> bytes:
    return u8(scope) + where + u8(0) + pairs(options)


_SEND = send_body(PATH, encode_batch([b"sent"]), 1)
_POLL = poll_body(PATH, commit=True)
_CONSUMER = target(PATH, 0, 0)
_WAITER = u8(1) + identifiers(0, *PATH) + u64(0) + u64(SECOND_US)
_FROM_NEXT = u32(1) + u32(0) + u8(Strategy.NEXT) + u64(0)
_SALES, _BOB = s8("sales"), identifiers("bob")
_KAFKA_OFFSET = u32(0) + u64(2)

# A dialect runs those that its tables have.
IGGY = [
    Case(ANYONE, Command.PING, b""),
    Case(ANYONE, Command.LOGOUT, b""),
    Case(ANYONE, Command.LOGIN, login_body(*ROOT)),
    Case(ANYONE, Command.BIND, lambda w: SessionClient(w.server).login().bind_body()),
    Case(ANYONE, _OldLogin(38), s8("iggy") * 2, Reason.MALFORMED_LOGIN),
    Case(ANYONE, _OldLogin(44), s8("token"), Reason.MALFORMED_LOGIN),
    Case(ONCE_LOGGED_IN, Command.CANCEL, u64(0)),
    Case(ONCE_LOGGED_IN, Command.CANCEL_POLL, b""),
    Case(LOGIN, Command.CLUSTER_METADATA, b""),
    Case(LOGIN, Command.DESCRIBE_OPTIONS, u8(1)),
    Case(LOGIN, Command.GET_ME, b""),
    Case(LOGIN, Command.GET_USER, identifiers("alice")),
    Case(LOGIN, Command.CREATE_TOKEN, s8("laptop") + u64(0)),
    Case(LOGIN, Command.GET_TOKENS, b""),
    Case(LOGIN, Command.DELETE_TOKEN, s8("laptop")),
    Case("root", Command.BEGIN_BACKUP, s8("")),
    Case("root", Command.READ_BACKUP, u64(0) + u64(0)),
    Case(LOGIN, Command.END_BACKUP, b""),
    Case("read server", Command.STATS, b""),
    Case("read server", Command.GET_CLIENT, u32(1)),
    Case("read server", Command.GET_CLIENTS, b""),
    Case("read server", Command.SNAPSHOT, bytes([1, 1, 1]), Status.UNAVAILABLE),
    Case("read users", Command.GET_USERS, b""),
    Case("read users", Command.GET_USER, _BOB),
    Case("manage users", Command.CREATE_USER, s8("carol") + s8("secret") + u8(1) + u8(0)),
    Case("manage users", Command.UPDATE_USER, _BOB + u8(0) + optional(u8(2))),
    Case("manage users", Command.UPDATE_RESOURCE, _update(3, _BOB, status="inactive")),
    Case("manage users", Command.UPDATE_PERMISSIONS, _BOB + optional(s32(permissions("poll")))),
    Case("manage users", Command.CHANGE_PASSWORD, _BOB + s8("secret") + s8("changed")),
    Case("manage users", Command.DELETE_USER, _BOB),
    Case("list streams", Command.GET_STREAMS, b""),
    Case("create streams", Command.CREATE_STREAM, s8("new")),
    Case("read stream", Command.GET_STREAM, IN_STREAM),
    Case("list topics", Command.GET_TOPICS, IN_STREAM),
    Case("create topics", Command.CREATE_TOPIC, IN_STREAM + u32(1) + s8("new")),
    Case("see", Command.GET_KAFKA_NAME, IN_TOPIC),
    Case("see", Command.GET_EXTENTS, IN_TOPIC),
    Case("see", Command.GET_ROUTE, IN_TOPIC + u32(0)),
    Case("see", Command.CLAIM, _claim(False)),
    Case("read topic", Command.GET_TOPIC, IN_TOPIC),
    Case("read topic", Command.GET_GROUPS, IN_TOPIC),
    Case("read topic", Command.GET_GROUP, IN_GROUP),
    Case("read topic", Command.CREATE_GROUP, IN_TOPIC + s8("new")),
    Case("read topic", Command.JOIN_GROUP, IN_GROUP),
    Case("read topic", Command.SYNC_GROUP, IN_GROUP),
    Case("read topic", Command.LEAVE_GROUP, IN_GROUP),
    Case("read topic", Command.DELETE_GROUP, IN_GROUP),
    Case("use groups", Command.GET_KAFKA_GROUPS, u8(0)),
    Case("use groups", Command.GET_KAFKA_GROUP, s8("resting") + u8(0)),
    Case("poll", Command.GET_KAFKA_GROUPS, optional(IN_TOPIC)),
    Case("poll", Command.GET_KAFKA_GROUP, s8("resting") + optional(IN_TOPIC)),
    Case("poll", Command.COMMIT_KAFKA_OFFSETS, s8("resting") + IN_TOPIC + _KAFKA_OFFSET),
    Case("poll", Command.COMMIT_KAFKA_OFFSETS, s8("new") + IN_TOPIC + _KAFKA_OFFSET),
    Case(
        "poll",
        Command.COPY_KAFKA_OFFSETS,
        s8("copied") + IN_TOPIC + u32(1) + _KAFKA_OFFSET + s32(b""),
        Status.AGAINST_POLICY,
    ),
    Case("poll", Command.DELETE_KAFKA_GROUP, s8("resting")),
    Case("poll", Command.POLL, _POLL),
    Case("poll", Command.FETCH, u8(1) + identifiers(0, *PATH) + u64(0) + u64(0) + u32(1)),
    Case("poll", Command.DEFERRED_POLL, _POLL + u64(0) + u32(1) + u32(2**20) + u64(SECOND_US)),
    Case("poll", Command.GROUPED_FETCH, _grouped_fetch),
    Case("poll", Command.AWAIT_MESSAGES, _WAITER + _FROM_NEXT),
    Case("poll", Command.GET_OFFSET, _CONSUMER),
    Case("poll", Command.STORE_OFFSET, _CONSUMER + u64(1) + u8(1)),
    Case("poll", Command.DELETE_OFFSET, _CONSUMER + u8(1)),
    Case("poll", Command.LOCATE_CUT, _SALES + u64(0) + IN_TOPIC),
    Case("manage server", Command.GET_CHANGES, changes.query(changes.LATEST)),
    Case("manage server", Command.AWAIT_CHANGES, u64(0) + changes.query(changes.LATEST)),
    Case(
        "manage server",
        Command.DEFINE_BARRIER,
        _SALES + u64(0) + u32(2) + u8(0) + u32(1) + IN_TOPIC,
    ),
    Case("manage server", Command.TRIGGER_BARRIER, _SALES),
    Case("manage server", Command.DESCRIBE_BARRIERS, s8("")),
    Case("manage server", Command.LIST_CUTS, _SALES + u64(0) + u32(1) + u8(1)),
    Case("manage server", Command.DELETE_BARRIER, _SALES),
    Case("send", Command.ROUTE, IN_TOPIC),
    Case("send", Command.SEND, _SEND),
    Case("send", Command.PRODUCE, u64(1 << 63) + u32(0) + u64(0) + _SEND),
    Case("send", Command.APPEND, _append),
    Case("send", Command.CLAIM, _claim(True)),
    Case("send", Command.FLUSH, IN_TOPIC + u32(0) + u8(1)),
    Case("manage topic", Command.UPDATE_TOPIC, IN_TOPIC + s8("renamed")),
    Case("manage topic", Command.UPDATE_RESOURCE, _update(1, IN_TOPIC, name="renamed")),
    Case("manage topic", Command.CREATE_PARTITIONS, IN_TOPIC + u32(1)),
    Case("manage topic", Command.GROW, IN_TOPIC + u32(3)),
    Case("manage topic", Command.DELETE_PARTITIONS, IN_TOPIC + u32(1)),
    Case("manage topic", Command.DELETE_SEGMENTS, IN_TOPIC + u32(0) + u32(1)),
    Case("manage topic", Command.TRIM, IN_TOPIC + u32(0) + u64(1)),
    Case("manage topic", Command.PURGE_TOPIC, IN_TOPIC),
    Case("manage topic", Command.DELETE_TOPIC, IN_TOPIC),
    Case("manage stream", Command.UPDATE_STREAM, IN_STREAM + s8("renamed")),
    Case("manage stream", Command.UPDATE_RESOURCE, _update(2, IN_STREAM, name="renamed")),
    Case("manage stream", Command.PURGE_STREAM, IN_STREAM),
    Case("manage stream", Command.DELETE_STREAM, IN_STREAM),
]


# Kafka. A request is its fields.

_TOPIC_RESOURCE, _BROKER_RESOURCE = 2, 4
RECORDS = [{"index": 0, "records": kafka_batch([b"sent"])}]


def of_topic(key: str = "name", **partition) -> list[dict]:
    return [{key: NAME, "partitions": [partition]}]


def commit(group: str, offset: int = 1, topics: tuple[str, ...] = (NAME,)) -> dict:
    partitions = [{"partition_index": 0, "committed_offset": offset}]
    return {"group_id": group, "topics": [{"name": n, "partitions": partitions} for n in topics]}


def join(group: str, instance: str) -> dict:
    """As a static member, which needs no second try."""
    return {
        "group_id": group,
        "group_instance_id": instance,
        "session_timeout_ms": 600_000,
        "rebalance_timeout_ms": 600_000,
        "protocol_type": "consumer",
        "protocols": [{"name": "range", "metadata": bytes(6)}],
    }


def _configs(kind: int, name: str, **fields) -> dict:
    return {"resources": [{"resource_type": kind, "resource_name": name, **fields}]}


def _as_member(world: World) -> dict:
    return {"group_id": "own", "member_id": world.member_id, "generation_id": 1}


_RETENTION = _configs(_TOPIC_RESOURCE, NAME, configs=[{"name": "retention.ms", "value": "9000000"}])
_ASKED = [{"name": NAME, "partition_indexes": [0]}]
_NEW = {"name": "new", "num_partitions": 1, "replication_factor": 1}
_GROWN = {"name": NAME, "count": 2, "assignments": None}

KAFKA = [
    Case(ANYONE, "ApiVersions", {}),
    Case(ANYONE, "SaslHandshake", {"mechanism": "PLAIN"}),
    Case(ANYONE, "SaslAuthenticate", {"auth_bytes": "\0".join(("", *ROOT)).encode()}),
    Case(LOGIN, "Metadata", {"topics": []}),
    Case(LOGIN, "DescribeCluster", {}),
    Case(LOGIN, "InitProducerId", {"transactional_id": None}),
    Case("read server", "DescribeConfigs", _configs(_BROKER_RESOURCE, "1")),
    Case("see", "Metadata", {"topics": [{"name": NAME}]}),
    Case("see", "Metadata", {"topics": None}, lists=NAME),
    Case("read topic", "DescribeConfigs", _configs(_TOPIC_RESOURCE, NAME)),
    Case(
        "send", "Produce", {"acks": -1, "topic_data": [{"name": NAME, "partition_data": RECORDS}]}
    ),
    Case("use groups", "ListGroups", {}, lists="resting"),
    Case("use groups", "FindCoordinator", {"coordinator_keys": ["own"]}),
    Case("use groups", "JoinGroup", join("own", "first")),
    Case("use groups", "SyncGroup", _as_member),
    Case("use groups", "Heartbeat", _as_member),
    Case("use groups", "DescribeGroups", {"groups": ["own"]}),
    Case(
        "use groups", "LeaveGroup", {"group_id": "own", "members": [{"group_instance_id": "first"}]}
    ),
    Case("use groups", "DeleteGroups", {"groups_names": ["own"]}),
    Case("poll", "Fetch", {"topics": of_topic("topic", partition_max_bytes=1)}),
    Case("poll", "ListOffsets", {"topics": of_topic(timestamp=-1)}),
    Case("poll", "OffsetForLeaderEpoch", {"topics": of_topic("topic", leader_epoch=1)}),
    Case("poll", "OffsetFetch", {"groups": [{"group_id": "resting", "topics": _ASKED}]}),
    Case("poll", "OffsetFetch", {"groups": [{"group_id": "resting", "topics": None}]}, lists=NAME),
    Case("poll", "OffsetCommit", commit("resting", 2)),
    Case("poll", "OffsetCommit", commit("new")),
    Case("poll", "OffsetDelete", {"group_id": "resting", "topics": of_topic()}),
    Case("poll", "DeleteGroups", {"groups_names": ["resting"]}),
    Case("create topics", "CreateTopics", {"topics": [_NEW]}),
    Case("manage topic", "AlterConfigs", _RETENTION),
    Case("manage topic", "IncrementalAlterConfigs", _RETENTION),
    Case("manage topic", "CreatePartitions", {"topics": [_GROWN]}),
    Case("manage topic", "DeleteRecords", {"topics": of_topic(offset=1)}),
    Case("manage topic", "DeleteTopics", {"topic_names": [NAME]}),
]


# HTTP. A request is the body, or the query of an operation that has none.

HTTP_PARAMETERS = {"stream_id": STREAM, "topic_id": TOPIC, "group_id": "readers", "user_id": "bob"}
HTTP_PARAMETERS |= {"partition_id": 0, "consumer_id": 0, "client_id": 1, "fsync": "fsync=true"}
HTTP_PARAMETERS |= {"name": "laptop", "group": "sales", "scope": "topic"}

_COMMITTING = {"auto_commit": True}

HTTP = [
    Case(ANYONE, "ping"),
    Case(ANYONE, "get_health"),
    Case(ANYONE, "get_openapi"),
    Case(ANYONE, "login_user", {"username": ROOT[0], "password": ROOT[1]}),
    Case(ANYONE, "login_with_personal_access_token", lambda w: {"token": w.root.create_token("t")}),
    Case(ANYONE, "refresh_access_token", lambda w: {"token": Api(w.server).login().token}),
    Case(LOGIN, "get_cluster_metadata"),
    Case(LOGIN, "describe_options"),
    Case(LOGIN, "create_personal_access_token", {"name": "laptop"}),
    Case(LOGIN, "get_personal_access_tokens"),
    Case(LOGIN, "delete_personal_access_token"),
    Case("read server", "get_stats"),
    Case("read server", "get_metrics"),
    Case("use groups", "get_consumer_lags"),
    Case("read server", "get_clients"),
    Case("read server", "get_client"),
    Case("read server", "get_snapshot", None, (400, "feature_unavailable")),
    Case("read users", "get_users"),
    Case("read users", "get_user"),
    Case("manage users", "create_user", {"username": "carol", "password": "secret"}),
    Case("manage users", "update_user", {"status": "inactive"}),
    Case(
        "manage users", "update_permissions", {"permissions": {"global": {"poll_messages": True}}}
    ),
    Case("manage users", "change_password", {"current_password": "secret", "new_password": "new"}),
    Case("manage users", "delete_user"),
    Case("list streams", "get_streams"),
    Case("create streams", "create_stream", {"name": "new"}),
    Case("read stream", "get_stream"),
    Case("list topics", "get_topics"),
    Case("create topics", "create_topic", {"name": "new"}),
    Case("read topic", "get_topic"),
    Case("read topic", "get_consumer_groups"),
    Case("read topic", "get_consumer_group"),
    Case("read topic", "create_consumer_group", {"name": "new"}),
    Case("read topic", "delete_consumer_group"),
    Case("poll", "poll_messages", _COMMITTING),
    Case("poll", "poll_deferred", _COMMITTING | {"wait_us": 0}),
    Case("poll", "poll_deferred_once", _COMMITTING | {"wait_us": 0}),
    Case("poll", "get_consumer_offset"),
    Case("poll", "store_consumer_offset", {"offset": 1}),
    Case("poll", "delete_consumer_offset"),
    Case("poll", "locate_cut"),
    Case("manage server", "get_metadata_changes", {"from": "latest"}),
    Case("manage server", "define_barrier", {"topics": [{"stream": "shop", "topic": NAME}]}),
    Case("manage server", "trigger_barrier"),
    Case("manage server", "get_barriers"),
    Case("manage server", "get_barrier"),
    Case("manage server", "get_cuts"),
    Case("manage server", "delete_barrier"),
    Case("send", "send_messages", {"messages": [{"payload": encoded(b"sent")}]}),
    Case("send", "flush_partition"),
    Case("manage topic", "update_topic", {"name": "renamed"}),
    Case("manage topic", "create_partitions", {"partitions_count": 1}),
    Case("manage topic", "delete_partitions", {"partitions_count": 1}),
    Case("manage topic", "delete_segments", {"segments_count": 1}),
    Case("manage topic", "purge_topic"),
    Case("manage topic", "delete_topic"),
    Case("manage stream", "update_stream", {"name": "renamed"}),
    Case("manage stream", "purge_stream"),
    Case("manage stream", "delete_stream"),
    Case(LOGIN, "logout_user"),
]
