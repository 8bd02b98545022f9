"""What the server says about things. Times are microseconds since 1970, and sizes are bytes."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, fields
from datetime import timedelta
from typing import Any, Self

from headrace import _checks as checks
from headrace._headers import KINDS, HeaderValue, UserHeaders, decode, decode_options
from headrace._permissions import Permissions, decode_permissions
from headrace._settings import Choice
from headrace._variants import IggyExpiry, MaxTopicSize

Receipt = tuple[int, int, int, int]
Row = dict[str, Any]


def _read_by(convert: Callable[[Any], object]) -> dict[str, object]:
    return {"convert": convert}


@functools.cache
def _layout(cls: type) -> list[tuple[str, Callable[[Any], object] | None]]:
    """For each field, its key in a row and what converts it."""
    return [(f.metadata.get("key", f.name), f.metadata.get("convert")) for f in fields(cls)]


@dataclass(frozen=True)
class _Info:
    @classmethod
    def _from(cls, row: Row) -> Self:
        """Takes the class's own fields from a dict that the extension made."""
        kind: type = cls
        layout = _layout(kind)
        return cls(*[convert(row[key]) if convert else row[key] for key, convert in layout])

    @classmethod
    def _from_all(cls, rows: Iterable[Row]) -> list[Self]:
        return [cls._from(row) for row in rows]


@dataclass(frozen=True, slots=True)
class SendMessagesConfirmation:
    """Where one request's messages went. `base_offset` is that of the first."""

    stream_id: int
    topic_id: int
    partition_id: int
    base_offset: int


class SendMessagesResponse:
    __slots__ = ("_receipts",)

    def __init__(self, receipts: Iterable[Receipt] = ()) -> None:
        self._receipts = receipts

    @property
    def confirmations(self) -> list[SendMessagesConfirmation]:
        """One for each request, in order. A background send has none."""
        return [SendMessagesConfirmation(*receipt) for receipt in self._receipts]

    def __repr__(self) -> str:
        return f"SendMessagesResponse(confirmations={self.confirmations})"


def _expiry(microseconds: int) -> IggyExpiry:
    if microseconds == checks.UNLIMITED:
        return IggyExpiry.NeverExpire()
    if microseconds == 0:
        return IggyExpiry.ServerDefault()
    return IggyExpiry.ExpireDuration(timedelta(microseconds=microseconds))


def _max_size(size: int) -> MaxTopicSize:
    if size == checks.UNLIMITED:
        return MaxTopicSize.Unlimited()
    return MaxTopicSize.Custom(size) if size else MaxTopicSize.ServerDefault()


@dataclass(frozen=True)
class Partition(_Info):
    id: int
    created_at: int
    segments_count: int
    current_offset: int
    size: int
    messages_count: int


@dataclass(frozen=True)
class Topic(_Info):
    """`options` are those that were set, and `derived_options` the rest."""

    id: int
    name: str
    messages_count: int
    partitions_count: int
    created_at: int
    size: int
    compression_algorithm: str
    message_expiry: IggyExpiry = field(metadata=_read_by(_expiry))
    max_topic_size: MaxTopicSize = field(metadata=_read_by(_max_size))
    options: UserHeaders = field(metadata=_read_by(decode_options))
    derived_options: UserHeaders = field(metadata=_read_by(decode_options))


@dataclass(frozen=True)
class TopicDetails(Topic):
    partitions: list[Partition] = field(metadata=_read_by(Partition._from_all))


@dataclass(frozen=True)
class Stream(_Info):
    """`encryption_key_source` is "none", "stream" for the client's key, or "server"."""

    id: int
    created_at: int
    name: str
    size: int
    messages_count: int
    topics_count: int
    options: UserHeaders = field(metadata=_read_by(decode_options), hash=False)
    derived_options: UserHeaders = field(metadata=_read_by(decode_options), hash=False)
    encryption_key_source: str
    encryption_key_fingerprint: str | None
    encryption_kek_fingerprints: list[str] = field(
        metadata=_read_by(lambda joined: joined.split(",") if joined else []), hash=False
    )


@dataclass(frozen=True)
class StreamDetails(Stream):
    topics: list[Topic] = field(metadata=_read_by(Topic._from_all))


@dataclass(frozen=True)
class ConsumerGroupMember(_Info):
    id: int
    partitions_count: int
    partitions: list[int]


@dataclass(frozen=True)
class ConsumerGroup(_Info):
    id: int
    name: str
    partitions_count: int
    members_count: int


@dataclass(frozen=True)
class ConsumerGroupDetails(ConsumerGroup):
    members: list[ConsumerGroupMember] = field(metadata=_read_by(ConsumerGroupMember._from_all))


class UserStatus(Choice):
    Active = 1
    Inactive = 2


@dataclass(frozen=True)
class UserInfo(_Info):
    id: int
    created_at: int
    username: str
    status: UserStatus = field(metadata=_read_by(UserStatus))


@dataclass(frozen=True)
class UserInfoDetails(UserInfo):
    permissions: Permissions | None = field(
        metadata=_read_by(lambda encoded: encoded and decode_permissions(*encoded))
    )


@dataclass(frozen=True)
class PersonalAccessTokenInfo(_Info):
    name: str
    expiry_at: int | None = field(
        metadata=_read_by(lambda time: None if time == checks.UNLIMITED else time)
    )


@dataclass(frozen=True)
class RawPersonalAccessToken:
    token: str = field(repr=False)


@dataclass(frozen=True)
class ConsumerGroupInfo(_Info):
    stream_id: int
    topic_id: int
    group_id: int


@dataclass(frozen=True)
class ClientInfo(_Info):
    """A connection to the server. It has no `user_id` until it has logged in."""

    client_id: int
    user_id: int | None
    address: str
    transport: str
    consumer_groups_count: int


@dataclass(frozen=True)
class ClientInfoDetails(ClientInfo):
    consumer_groups: list[ConsumerGroupInfo] = field(metadata=_read_by(ConsumerGroupInfo._from_all))


@dataclass(frozen=True)
class OptionSpec:
    """An option that the server accepts."""

    key: str
    kind: str
    default_value: HeaderValue | None = field(repr=False)
    description: str = field(repr=False)

    @classmethod
    def _from(cls, key: str, code: int, default: bytes, description: str) -> Self:
        word = KINDS[code].word if code in KINDS else "unknown"
        return cls(key, word, decode(HeaderValue, code, default) if default else None, description)


@dataclass(frozen=True)
class CacheMetricsKey:
    stream_id: int
    topic_id: int
    partition_id: int

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            checks.u32(value, name)


@dataclass(frozen=True)
class CacheMetrics:
    hits: int
    misses: int
    hit_ratio: float


def _caches(rows: Iterable[Any]) -> dict[CacheMetricsKey, CacheMetrics]:
    return {CacheMetricsKey(*key): CacheMetrics(*metrics) for key, metrics in rows}


@dataclass(frozen=True, repr=False)
class Stats(_Info):
    """The server and its machine. Only Iggy's own server has `cache_metrics`."""

    hostname: str
    iggy_server_version: str
    streams_count: int
    topics_count: int
    partitions_count: int
    messages_count: int
    clients_count: int
    segments_count: int
    consumer_groups_count: int
    messages_size_bytes: int
    process_id: int
    threads_count: int
    cpu_usage: float
    total_cpu_usage: float
    memory_usage: int
    total_memory: int
    available_memory: int
    start_time: int
    read_bytes: int
    written_bytes: int
    free_disk_space: int
    total_disk_space: int
    os_name: str
    os_version: str
    kernel_version: str
    run_time: timedelta = field(metadata=_read_by(lambda us: timedelta(microseconds=us)))
    iggy_server_semver: int | None = field(metadata=_read_by(lambda number: number or None))
    cache_metrics: dict[CacheMetricsKey, CacheMetrics] = field(metadata=_read_by(_caches))

    def __repr__(self) -> str:
        shown = self.__match_args__[: self.__match_args__.index("segments_count")]
        return f"Stats({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"
