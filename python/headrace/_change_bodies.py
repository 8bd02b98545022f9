"""What a change record or an item of the present state says: the values after the operation.

Ids are used again. A stream or topic is its id together with its `*_created_op`, and a user its id
together with `user_created_at`. Times are microseconds since 1970.
"""

import re
from dataclasses import dataclass, field
from enum import Enum
from typing import Self

from headrace._headers import UserHeaders, decode_options
from headrace._info import Row, UserStatus, _Info, _read_by
from headrace._permissions import Permissions, decode_permissions

Halves = tuple[int, int]  # struct hr_u128


def join_halves(halves: Halves) -> int:
    return halves[0] | halves[1] << 64


class Coded(Enum):
    """Its value is its code on the wire, and str() is the server's name for it."""

    def __str__(self) -> str:
        return re.sub(r"(?<=.)(?=[A-Z])", "_", self.name).lower()

    def __repr__(self) -> str:
        return f"{type(self).__name__}.{self.name}"


class MetadataMemberLeftReason(Coded):
    Left = 0
    SessionEnded = 1


class MetadataPermissionsUpdatedReason(Coded):
    Updated = 0
    ResourceDeleted = 1


class MetadataTokenDeletedReason(Coded):
    Deleted = 0
    Expired = 1


class MetadataSessionClosedReason(Coded):
    Logout = 0
    Expired = 1
    Revoked = 2


_PERMISSIONS = _read_by(lambda encoded: encoded and decode_permissions(*encoded))


@dataclass(frozen=True)
class _WithOptions(_Info):
    options: UserHeaders | None = field(metadata=_read_by(decode_options))
    derived_options: UserHeaders | None = field(metadata=_read_by(decode_options))
    options_unreadable: bool

    @classmethod
    def _from(cls, row: Row) -> Self:
        body = super()._from(row)
        if body.options_unreadable:
            vars(body).update(options=None, derived_options=None)
        return body


# Streams, topics and partitions


@dataclass(frozen=True)
class _OfStream(_Info):
    stream_id: int
    stream_created_op: int


@dataclass(frozen=True)
class _OfTopic(_OfStream):
    topic_id: int
    topic_created_op: int


@dataclass(frozen=True)
class _Named(_Info):
    name: str
    created_at: int


@dataclass(frozen=True)
class MetadataStreamChange(_WithOptions, _Named, _OfStream):
    """A stream. Its options are None if the server cannot read them: keep the earlier ones."""


@dataclass(frozen=True)
class MetadataStreamDeleted(_Named, _OfStream):
    requested_op: int | None


@dataclass(frozen=True)
class MetadataTopicItem(_WithOptions, _Named, _OfTopic):
    """A topic of the present state. A MetadataPartitionsItem has its number of partitions."""


@dataclass(frozen=True)
class MetadataTopicChange(_WithOptions, _Named, _OfTopic):
    partitions_count: int


@dataclass(frozen=True)
class MetadataTopicDeleted(_Named, _OfTopic):
    requested_op: int | None


@dataclass(frozen=True)
class MetadataPartitionsItem(_OfTopic):
    partitions_count: int


@dataclass(frozen=True)
class MetadataPartitionsChanged(_OfTopic):
    partitions_count: int
    removed_partition_ids: list[int] = field(metadata={"key": "partition_ids"})
    requested_op: int | None


# Consumer groups and their members


@dataclass(frozen=True)
class _OfGroup(_OfTopic):
    group_id: int


@dataclass(frozen=True)
class _OfMember(_OfGroup):
    member_id: int
    client_id: int = field(metadata=_read_by(join_halves))


@dataclass(frozen=True)
class MetadataConsumerGroupItem(_OfGroup):
    name: str


@dataclass(frozen=True)
class MetadataConsumerGroupCreated(_OfGroup):
    name: str
    consumer_groups_count: int


@dataclass(frozen=True)
class MetadataConsumerGroupDeleted(_OfGroup):
    name: str
    consumer_groups_count: int
    requested_op: int | None


@dataclass(frozen=True)
class MetadataMemberItem(_OfMember):
    """`client_id` is that of its session, and not the one that get_clients() shows."""

    partition_ids: list[int]


@dataclass(frozen=True)
class MetadataMemberJoined(_OfMember):
    members_count: int
    partition_ids: list[int]


@dataclass(frozen=True)
class MetadataMemberLeft(_OfMember):
    members_count: int
    reason: MetadataMemberLeftReason = field(metadata=_read_by(MetadataMemberLeftReason))


@dataclass(frozen=True)
class MetadataPartitionHandedOver(_OfGroup):
    """Without a `member_id`, the partition has no owner."""

    partition_id: int
    member_id: int | None


# Users, tokens and sessions


@dataclass(frozen=True)
class _OfUser(_Info):
    user_id: int
    user_created_at: int


@dataclass(frozen=True)
class _User(_OfUser):
    username: str = field(metadata={"key": "name"})


@dataclass(frozen=True)
class MetadataUserIdentity(_User):
    """A user that was deleted, or whose password was changed."""


@dataclass(frozen=True)
class MetadataUserChange(_WithOptions, _User):
    status: UserStatus = field(metadata=_read_by(UserStatus))
    permissions: Permissions | None = field(metadata=_PERMISSIONS)


@dataclass(frozen=True)
class MetadataUserPermissionsUpdated(_User):
    permissions: Permissions | None = field(metadata=_PERMISSIONS)
    reason: MetadataPermissionsUpdatedReason = field(
        metadata=_read_by(MetadataPermissionsUpdatedReason)
    )


@dataclass(frozen=True)
class MetadataTokenChange(_OfUser):
    name: str
    expiry: int | None


@dataclass(frozen=True)
class MetadataTokenDeleted(_OfUser):
    name: str
    reason: MetadataTokenDeletedReason = field(metadata=_read_by(MetadataTokenDeletedReason))


@dataclass(frozen=True)
class _OfSession(_OfUser):
    client_id: int = field(metadata=_read_by(join_halves))
    session: int


@dataclass(frozen=True)
class MetadataSession(_OfSession):
    """`session` is the operation that registered it."""


@dataclass(frozen=True)
class MetadataSessionClosed(_OfSession):
    reason: MetadataSessionClosedReason = field(metadata=_read_by(MetadataSessionClosedReason))


# What a later server may send


@dataclass(frozen=True)
class MetadataUnknownChange(_Info):
    """It may have changed the state, so whoever keeps a copy must stop here."""

    group: int
    kind: int
    body: bytes


@dataclass(frozen=True)
class MetadataUnknownItem(_Info):
    group: int
    body: bytes


Change = (
    MetadataStreamChange
    | MetadataStreamDeleted
    | MetadataTopicChange
    | MetadataTopicDeleted
    | MetadataPartitionsChanged
    | MetadataConsumerGroupCreated
    | MetadataConsumerGroupDeleted
    | MetadataMemberJoined
    | MetadataMemberLeft
    | MetadataPartitionHandedOver
    | MetadataUserChange
    | MetadataUserIdentity
    | MetadataUserPermissionsUpdated
    | MetadataTokenChange
    | MetadataTokenDeleted
    | MetadataSession
    | MetadataSessionClosed
    | MetadataUnknownChange
)
Item = (
    MetadataStreamChange
    | MetadataTopicItem
    | MetadataPartitionsItem
    | MetadataConsumerGroupItem
    | MetadataMemberItem
    | MetadataUserChange
    | MetadataTokenChange
    | MetadataSession
    | MetadataUnknownItem
)
