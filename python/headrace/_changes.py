"""The metadata change log: where to read it, and its pages."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import timedelta
from typing import NamedTuple, NoReturn, Self

from headrace import _change_bodies as bodies
from headrace import _checks as checks
from headrace import _native
from headrace._change_bodies import Coded, Halves, join_halves
from headrace._info import Row, _Info, _read_by
from headrace._variants import Family, Variant

CursorFields = tuple[Halves, int, Halves, int]  # struct hr_change_cursor
TokenFields = tuple[str, CursorFields, int, int, int, bytes]  # its text, and struct hr_page_token

_EARLIEST, _LATEST, _AFTER, _CURRENT = range(4)  # enum hr_changes_start
_u128 = checks.fitting(0, 2**128 - 1)


class MetadataChangeGroup(Coded):
    Streams = 1
    Topics = 2
    Partitions = 3
    ConsumerGroups = 4
    ConsumerGroupMembers = 5
    Users = 6
    PersonalAccessTokens = 7
    Sessions = 8


class MetadataChangeKind(Coded):
    StreamCreated = 1
    StreamUpdated = 2
    StreamDeleted = 3
    TopicCreated = 10
    TopicUpdated = 11
    TopicDeleted = 12
    PartitionsChanged = 20
    ConsumerGroupCreated = 30
    ConsumerGroupDeleted = 31
    ConsumerGroupMemberJoined = 40
    ConsumerGroupMemberLeft = 41
    ConsumerGroupPartitionHandedOver = 42
    UserCreated = 50
    UserUpdated = 51
    UserDeleted = 52
    UserPasswordChanged = 53
    UserPermissionsUpdated = 54
    PersonalAccessTokenCreated = 60
    PersonalAccessTokenDeleted = 61
    SessionRegistered = 70
    SessionClosed = 71


class MetadataChangeStatus(Coded):
    """After Behind, ask again later. After Expired or Reset, rebuild from the present state."""

    Ok = 0
    Behind = 1
    Expired = 2
    Reset = 3


class MetadataChangePhase(Coded):
    Changes = 0
    Current = 1


_Group, _Kind = MetadataChangeGroup, MetadataChangeKind

_CHANGES: dict[MetadataChangeKind, type[bodies.Change]] = {
    _Kind.StreamCreated: bodies.MetadataStreamChange,
    _Kind.StreamUpdated: bodies.MetadataStreamChange,
    _Kind.StreamDeleted: bodies.MetadataStreamDeleted,
    _Kind.TopicCreated: bodies.MetadataTopicChange,
    _Kind.TopicUpdated: bodies.MetadataTopicChange,
    _Kind.TopicDeleted: bodies.MetadataTopicDeleted,
    _Kind.PartitionsChanged: bodies.MetadataPartitionsChanged,
    _Kind.ConsumerGroupCreated: bodies.MetadataConsumerGroupCreated,
    _Kind.ConsumerGroupDeleted: bodies.MetadataConsumerGroupDeleted,
    _Kind.ConsumerGroupMemberJoined: bodies.MetadataMemberJoined,
    _Kind.ConsumerGroupMemberLeft: bodies.MetadataMemberLeft,
    _Kind.ConsumerGroupPartitionHandedOver: bodies.MetadataPartitionHandedOver,
    _Kind.UserCreated: bodies.MetadataUserChange,
    _Kind.UserUpdated: bodies.MetadataUserChange,
    _Kind.UserDeleted: bodies.MetadataUserIdentity,
    _Kind.UserPasswordChanged: bodies.MetadataUserIdentity,
    _Kind.UserPermissionsUpdated: bodies.MetadataUserPermissionsUpdated,
    _Kind.PersonalAccessTokenCreated: bodies.MetadataTokenChange,
    _Kind.PersonalAccessTokenDeleted: bodies.MetadataTokenDeleted,
    _Kind.SessionRegistered: bodies.MetadataSession,
    _Kind.SessionClosed: bodies.MetadataSessionClosed,
}
ITEMS: dict[MetadataChangeGroup, type[bodies.Item]] = {
    _Group.Streams: bodies.MetadataStreamChange,
    _Group.Topics: bodies.MetadataTopicItem,
    _Group.Partitions: bodies.MetadataPartitionsItem,
    _Group.ConsumerGroups: bodies.MetadataConsumerGroupItem,
    _Group.ConsumerGroupMembers: bodies.MetadataMemberItem,
    _Group.Users: bodies.MetadataUserChange,
    _Group.PersonalAccessTokens: bodies.MetadataTokenChange,
    _Group.Sessions: bodies.MetadataSession,
}


# Positions


def _halves(number: int) -> Halves:
    return number & checks.U64_MAX, number >> 64


@dataclass(frozen=True, repr=False)
class MetadataChangeCursor:
    """The last record that was read or passed over. str() gives the text that parse() takes."""

    log_id: int
    op: int
    checksum: int
    ordinal: int

    def __post_init__(self) -> None:
        widths = {"log_id": _u128, "op": checks.u64, "checksum": _u128, "ordinal": checks.u32}
        vars(self).update({name: fit(getattr(self, name), name) for name, fit in widths.items()})

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls._from(_native.change_cursor_parse(checks.instance(text, "text", str)))

    @classmethod
    def _from(cls, fields: CursorFields) -> Self:
        log_id, op, checksum, ordinal = fields
        return cls(join_halves(log_id), op, join_halves(checksum), ordinal)

    def _fields(self) -> CursorFields:
        return _halves(self.log_id), self.op, _halves(self.checksum), self.ordinal

    def __str__(self) -> str:
        return _native.change_cursor_format(self._fields())

    def __repr__(self) -> str:
        return f"MetadataChangeCursor.parse('{self}')"


@dataclass(frozen=True, init=False, repr=False)
class MetadataCurrentPageToken:
    """Where a reading of the present state goes on. str() gives the text that parse() takes."""

    _text: str
    anchor: MetadataChangeCursor
    required_head: int
    _mask: int
    last_group: MetadataChangeGroup
    last_key: bytes

    def __init__(self, *arguments: NoReturn) -> None:
        raise TypeError("a MetadataCurrentPageToken comes from a page, or from parse()")

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls._from(_native.page_token_parse(checks.instance(text, "text", str)))

    @classmethod
    def _from(cls, fields: TokenFields) -> Self:
        text, anchor, required_head, mask, last_group, last_key = fields
        token = cls.__new__(cls)
        vars(token).update(
            _text=text,
            anchor=MetadataChangeCursor._from(anchor),
            required_head=required_head,
            _mask=mask,
            last_group=MetadataChangeGroup(last_group),
            last_key=last_key,
        )
        return token

    @property
    def groups(self) -> list[MetadataChangeGroup]:
        return [group for group in MetadataChangeGroup if self._mask >> (group.value - 1) & 1]

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return f"MetadataCurrentPageToken.parse('{self}')"


class MetadataChangeStart(Variant, metaclass=Family):
    """Where a page begins."""

    @dataclass(frozen=True)
    class Earliest(MetadataChangeStart):
        """At the oldest whole operation that is kept."""

    @dataclass(frozen=True)
    class Latest(MetadataChangeStart):
        """No records, and a cursor to follow from."""

    @dataclass(frozen=True)
    class After(MetadataChangeStart):
        cursor: MetadataChangeCursor

        def __post_init__(self) -> None:
            self._check(cursor=checks.of(MetadataChangeCursor))

    @dataclass(frozen=True)
    class Current(MetadataChangeStart):
        """The present state, as items. A group needs its parents, as topics needs streams."""

        page_token: MetadataCurrentPageToken | None = None

        def __post_init__(self) -> None:
            self._check(page_token=checks.optional(checks.of(MetadataCurrentPageToken)))


# Queries


class Query(NamedTuple):
    """struct hr_changes_query"""

    start: int
    after: CursorFields | None
    page_token: str | None
    groups: bytes
    since: tuple[bool, int]
    until: tuple[bool, int]
    limit: int
    wait_us: int


def group_codes(groups: Iterable[MetadataChangeGroup] | None) -> bytes:
    chosen = () if groups is None else groups
    return bytes(checks.instance(group, "groups", MetadataChangeGroup).value for group in chosen)


def _position(start: MetadataChangeStart) -> tuple[int, CursorFields | None, str | None]:
    match checks.instance(start, "start", MetadataChangeStart):
        case MetadataChangeStart.After(cursor):
            return _AFTER, cursor._fields(), None
        case MetadataChangeStart.Current(token):
            return _CURRENT, None, None if token is None else str(token)
        case MetadataChangeStart.Latest():
            return _LATEST, None, None
    return _EARLIEST, None, None


def _time_bound(time: int | None, name: str) -> tuple[bool, int]:
    return (False, 0) if time is None else (True, checks.u64(time, name))


def checked_query(
    start: MetadataChangeStart,
    groups: Iterable[MetadataChangeGroup] | None,
    since: int | None,
    until: int | None,
    limit: int | None,
    wait: timedelta | None,
) -> Query:
    query = Query(
        *_position(start),
        group_codes(groups),
        _time_bound(since, "since"),
        _time_bound(until, "until"),
        0 if limit is None else checks.u32(limit, "limit") or checks.ZERO,
        0 if wait is None else checks.microseconds(checks.duration(wait, "wait")),
    )
    _native.changes_query_check(query)
    return query


# Pages


@dataclass(frozen=True)
class MetadataChangeRecord(_Info):
    """One effect of an operation. `group` and `kind` are None for a MetadataUnknownChange."""

    op: int
    ordinal: int
    checksum: int = field(metadata=_read_by(join_halves))
    timestamp: int
    actor_user_id: int | None
    group: MetadataChangeGroup | None
    kind: MetadataChangeKind | None
    change: bodies.Change

    @classmethod
    def _from(cls, row: Row) -> Self:
        if row["body"] is not None:
            named: Row = {"group": None, "kind": None}
            named["change"] = bodies.MetadataUnknownChange._from(row)
        else:
            named = {"group": _Group(row["group"]), "kind": _Kind(row["kind"])}
            named["change"] = _CHANGES[named["kind"]]._from(row)
        return super()._from(row | named)


@dataclass(frozen=True)
class MetadataCurrentItem(_Info):
    """A part of the present state. `group` is None for a MetadataUnknownItem."""

    group: MetadataChangeGroup | None
    body: bodies.Item

    @classmethod
    def _from(cls, row: Row) -> Self:
        if row["body"] is not None:
            return cls(None, bodies.MetadataUnknownItem._from(row))
        group = _Group(row["group"])
        return cls(group, ITEMS[group]._from(row))


@dataclass(frozen=True)
class MetadataChanges(_Info):
    """One page. Go on with After(next), or with Current(current_page_token) while there is one.

    The history is whole from `oldest_op`, and after the time `retained_since`.
    """

    status: MetadataChangeStatus = field(metadata=_read_by(MetadataChangeStatus))
    phase: MetadataChangePhase = field(metadata=_read_by(MetadataChangePhase))
    log_id: int | None = field(metadata=_read_by(lambda halves: halves and join_halves(halves)))
    oldest_op: int
    retained_since: int
    head_op: int
    next: MetadataChangeCursor | None = field(
        metadata=_read_by(lambda fields: fields and MetadataChangeCursor._from(fields))
    )
    has_more: bool
    records: list[MetadataChangeRecord] = field(metadata=_read_by(MetadataChangeRecord._from_all))
    items: list[MetadataCurrentItem] = field(metadata=_read_by(MetadataCurrentItem._from_all))
    current_page_token: MetadataCurrentPageToken | None = field(
        metadata=_read_by(lambda fields: fields and MetadataCurrentPageToken._from(fields))
    )
