"""The metadata change log on the wire, and a replay of it that follows Iggy's rules."""

import struct
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from harness.client import Client
from harness.protocol import Command
from harness.wire import Reader, decode, optional, s8, u8, u32, u64

EARLIEST, LATEST, AFTER, CURRENT = range(4)
OK, BEHIND, EXPIRED, RESET = range(4)
STREAMS, TOPICS, PARTITIONS, GROUPS, MEMBERS, USERS, TOKENS, SESSIONS = range(1, 9)


class Kind(IntEnum):
    STREAM_CREATED = 1
    STREAM_UPDATED = 2
    STREAM_DELETED = 3
    TOPIC_CREATED = 10
    TOPIC_UPDATED = 11
    TOPIC_DELETED = 12
    PARTITIONS_CHANGED = 20
    GROUP_CREATED = 30
    GROUP_DELETED = 31
    MEMBER_JOINED = 40
    MEMBER_LEFT = 41
    HANDED_OVER = 42
    USER_CREATED = 50
    USER_UPDATED = 51
    USER_DELETED = 52
    PASSWORD_CHANGED = 53
    PERMISSIONS_UPDATED = 54
    TOKEN_CREATED = 60
    TOKEN_DELETED = 61
    SESSION_REGISTERED = 70
    SESSION_CLOSED = 71


def _u128(r: Reader) -> int:
    return int.from_bytes(r.take(16), "little")


def _flag(r: Reader) -> bool:
    return {0: False, 1: True}[r.u8()]


def _ids(r: Reader) -> list[int]:
    ids = r.counted(Reader.u32)
    assert ids == sorted(set(ids))
    return ids


def _permissions(r: Reader) -> bytes:
    parts = [r.take(11)]
    while parts[-1][-1]:
        parts.append(r.take(11))
        while parts[-1][-1]:
            parts.append(r.take(9))
        parts.append(r.take(1))
    return b"".join(parts)


def _options(r: Reader) -> tuple[dict, dict]:
    assert r.u8() == 0
    blocks = r.options(), r.options()
    assert all(list(block) == sorted(block) for block in blocks)
    return blocks


def _maybe(read):
    return lambda r: read(r) if _flag(r) else None


_READERS = {
    **dict.fromkeys(("stream", "topic", "group_id", "member", "partition", "user"), Reader.u32),
    **dict.fromkeys(("partitions_count", "groups_count", "members_count"), Reader.u32),
    **dict.fromkeys(("stream_op", "topic_op", "user_time", "created"), Reader.u64),
    **dict.fromkeys(("session", "expiry"), Reader.u64),
    **dict.fromkeys(("status", "reason"), Reader.u8),
    "name": Reader.s8,
    "client": _u128,
    "ids": _ids,
    "owner": _maybe(Reader.u32),
    "requested_op": _maybe(Reader.u64),
    "permissions": _maybe(_permissions),
    "options": _options,
}
_S, _U = "stream stream_op", "user user_time"
_T = f"{_S} topic topic_op"
_ITEM_FIELDS = {
    STREAMS: f"{_S} created name options",
    TOPICS: f"{_T} created name options",
    PARTITIONS: f"{_T} partitions_count",
    GROUPS: f"{_T} group_id name",
    MEMBERS: f"{_T} group_id member client ids",
    USERS: f"{_U} name status permissions options",
    TOKENS: f"{_U} name expiry",
    SESSIONS: f"{_U} client session",
}
_RECORD_FIELDS = {
    **dict.fromkeys((1, 2), _ITEM_FIELDS[STREAMS]),
    3: f"{_S} created name requested_op",
    **dict.fromkeys((10, 11), f"{_T} created name partitions_count options"),
    12: f"{_T} created name requested_op",
    20: f"{_T} partitions_count ids requested_op",
    30: f"{_T} group_id name groups_count",
    31: f"{_T} group_id name groups_count requested_op",
    40: f"{_T} group_id member client members_count ids",
    41: f"{_T} group_id member client members_count reason",
    42: f"{_T} group_id partition owner",
    **dict.fromkeys((50, 51), _ITEM_FIELDS[USERS]),
    **dict.fromkeys((52, 53), f"{_U} name"),
    54: f"{_U} name permissions reason",
    60: _ITEM_FIELDS[TOKENS],
    61: f"{_U} name reason",
    70: _ITEM_FIELDS[SESSIONS],
    71: f"{_U} client session reason",
}
_KEYS = {
    STREAMS: "stream",
    TOPICS: "stream topic",
    PARTITIONS: "stream topic",
    GROUPS: "stream topic group_id",
    MEMBERS: "stream topic group_id member",
    USERS: "user",
    TOKENS: "user name",
    SESSIONS: "session",
}


class Cursor(NamedTuple):
    log_id: int = 0
    op: int = 0
    checksum: int = 0
    ordinal: int = 0

    def __bytes__(self) -> bytes:
        log_id, checksum = (n.to_bytes(16, "little") for n in (self.log_id, self.checksum))
        return log_id + u64(self.op) + checksum + u32(self.ordinal)

    @classmethod
    def read(cls, r: Reader) -> "Cursor":
        return cls(_u128(r), r.u64(), _u128(r), r.u32())


class Token(NamedTuple):
    anchor: Cursor
    required_head: int
    mask: int
    group: int
    key: bytes

    def __bytes__(self) -> bytes:
        fields = struct.pack("<QBBH", self.required_head, self.mask, self.group, len(self.key))
        return bytes(self.anchor) + fields + self.key

    @classmethod
    def read(cls, r: Reader) -> "Token":
        return cls(Cursor.read(r), r.u64(), r.u8(), r.u8(), r.take(*r.unpack("H")))


class Entry:
    """A record or an item. The fields of its body are attributes, and `parts` has their bytes."""

    def _read_body(self, r: Reader, fields: str) -> None:
        self.body = r.s32()
        self.parts = {}
        body = Reader(self.body)
        for name in fields.split():
            begin = len(self.body) - body.left
            setattr(self, name, _READERS[name](body))
            self.parts[name] = self.body[begin : len(self.body) - body.left]
        assert body.left == 0

    def key(self, group: int | None = None) -> tuple:
        group = group or self.group
        return group, *(getattr(self, name) for name in _KEYS[group].split())

    def __eq__(self, other: object) -> bool:
        return vars(self) == vars(other)

    __hash__ = None

    def __repr__(self) -> str:
        return str({k: v for k, v in vars(self).items() if k not in ("body", "parts", "options")})


class Item(Entry):
    def __init__(self, r: Reader):
        self.group = r.u8()
        self._read_body(r, _ITEM_FIELDS[self.group])

    def token_key(self) -> bytes:
        return b"".join(self.parts[name] for name in _KEYS[self.group].split())


class Record(Entry):
    def __init__(self, r: Reader):
        self.op, self.ordinal, self.checksum, self.time = r.u64(), r.u32(), _u128(r), r.u64()
        self.actor = _maybe(Reader.u32)(r)
        self.group, self.kind = r.u8(), Kind(r.u8())
        assert self.group == self.kind // 10 + 1
        self._read_body(r, _RECORD_FIELDS[self.kind])

    def cursor(self, log_id: int) -> Cursor:
        return Cursor(log_id, self.op, self.checksum, self.ordinal)


@dataclass
class Page:
    status: int
    is_current: bool
    log_id: int | None
    oldest_op: int
    retained_since: int
    head_op: int
    next: Cursor | None
    has_more: bool
    records: list[Record]
    items: list[Item]
    token: Token | None

    @classmethod
    def read(cls, r: Reader) -> "Page":
        head = r.u8(), _flag(r), _maybe(_u128)(r), *r.unpack("QQQ"), _maybe(Cursor.read)(r)
        rest = _flag(r), r.counted(Record), r.counted(Item)
        token = r.take(*r.unpack("H"))
        page = cls(*head, *rest, decode(token, Token.read) if token else None)
        assert not (page.records if page.is_current else page.items or page.token)
        assert page.status == OK or not (page.records or page.items or page.has_more)
        assert (page.next is None) == (page.status in (EXPIRED, RESET))
        return page


def query(start: int | Cursor | Token, groups=(), *, since=None, until=None, limit=1000, **spoil):
    """A cursor stands for After, and a token for Current. `spoil` adds either to any start."""
    cursor = start if isinstance(start, Cursor) else spoil.get("cursor", Cursor())
    token = bytes(start if isinstance(start, Token) else spoil.get("token", b""))
    code = {Cursor: AFTER, Token: CURRENT}.get(type(start), start)
    times = b"".join(optional(None if time is None else u64(time)) for time in (since, until))
    rest = u32(limit) + s8(bytes(groups)) + struct.pack("<H", len(token)) + token
    return u8(code) + bytes(cursor) + times + rest


def changes(client: Client, start: int | Cursor | Token, groups=(), **how) -> Page:
    return client.call(Command.GET_CHANGES, query(start, groups, **how), Page.read)


def read_log(client: Client, start: int | Cursor = EARLIEST, groups=(), **how) -> list[Record]:
    records = []
    while True:
        page = changes(client, start, groups, **how)
        assert page.status == OK
        records += page.records
        if not page.has_more:
            return records
        start = page.next


def read_state(client: Client, start: int | Token = CURRENT, groups=(), **how) -> list[Item]:
    items = []
    while start:
        page = changes(client, start, groups, **how)
        assert (page.status, page.has_more) == (OK, page.token is not None)
        items += page.items
        start = page.token
    return items


def replay(records: list[Record]) -> list[tuple[int, bytes]]:
    """The group and body of each item that a whole log leaves, in the order of a listing."""
    state: dict[tuple, dict[str, bytes]] = {}
    owners: dict[tuple, dict[int, int]] = {}

    def drop(key: tuple, *groups: int) -> None:
        assert key in state
        for other in [k for k in state if k[0] in groups and k[1 : len(key)] == key[1:]]:
            del state[other]
            owners.pop(other, None)

    for record in records:
        kind, group = record.kind, record.group
        if kind in (Kind.STREAM_DELETED, Kind.TOPIC_DELETED, Kind.GROUP_DELETED):
            drop(record.key(), *range(group, USERS))
        elif kind == Kind.USER_DELETED:
            drop(record.key(), USERS, TOKENS)
        elif kind in (Kind.MEMBER_LEFT, Kind.TOKEN_DELETED, Kind.SESSION_CLOSED):
            del state[record.key()]
        elif kind == Kind.HANDED_OVER:
            owners.setdefault(record.key(GROUPS), {})[record.partition] = record.owner
        elif kind != Kind.PASSWORD_CHANGED:
            state.setdefault(record.key(), {}).update(record.parts)
        if kind == Kind.TOPIC_CREATED:
            state[record.key(PARTITIONS)] = dict(record.parts)
        for key, shares in owners.items():
            if kind == Kind.MEMBER_LEFT and key == record.key(GROUPS):
                owners[key] = {p: owner for p, owner in shares.items() if owner != record.member}
            elif kind == Kind.PARTITIONS_CHANGED and key[1:3] == record.key()[1:]:
                owners[key] = {p: owner for p, owner in shares.items() if p not in record.ids}

    for key, parts in state.items():
        if key[0] == MEMBERS:
            shares = owners.get((GROUPS, *key[1:4]), {})
            ids = sorted(p for p, owner in shares.items() if owner == key[4])
            parts["ids"] = u32(len(ids)) + b"".join(map(u32, ids))
    return [
        (key[0], b"".join(state[key][name] for name in _ITEM_FIELDS[key[0]].split()))
        for key in sorted(state)
    ]
