"""What a user may do. Rights only add up."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self, TypeVar

from headrace import _checks as checks

T = TypeVar("T")
Grant = tuple[int, int, int]  # struct hr_grant
Encoded = tuple[int, tuple[Grant, ...]]  # struct hr_permissions

_WHOLE_STREAM = checks.U32_MAX


def _by_id(given: Mapping[int, T] | None, name: str, kind: type[T]) -> dict[int, T] | None:
    """A sorted copy, or None for an empty one."""
    if given is None:
        return None
    items = checks.instance(given, name, dict).items()
    checked = {checks.u32(key, name): checks.instance(value, name, kind) for key, value in items}
    return dict(sorted(checked.items())) or None


@dataclass(frozen=True)
class _Rights:
    """The flags of a subclass are, in order, the bits of enum hr_right from `_FIRST_BIT` up."""

    _FIRST_BIT: ClassVar[int]

    @classmethod
    def _bits(cls) -> dict[str, int]:
        flags = [field.name for field in fields(cls) if field.type is bool]
        return {name: 1 << bit for bit, name in enumerate(flags, cls._FIRST_BIT)}

    def __post_init__(self) -> None:
        for name in self._bits():
            checks.flag(getattr(self, name), name)

    def _encode(self) -> int:
        return sum(bit for name, bit in self._bits().items() if getattr(self, name))

    @classmethod
    def _decode(cls, rights: int, **rest: Any) -> Self:
        return cls(**{name: bool(rights & bit) for name, bit in cls._bits().items()} | rest)


@dataclass(frozen=True, kw_only=True)
class GlobalPermissions(_Rights):
    _FIRST_BIT = 0
    manage_servers: bool = False
    read_servers: bool = False
    manage_users: bool = False
    read_users: bool = False
    manage_streams: bool = False
    read_streams: bool = False
    manage_topics: bool = False
    read_topics: bool = False
    poll_messages: bool = False
    send_messages: bool = False


@dataclass(frozen=True, kw_only=True)
class TopicPermissions(_Rights):
    _FIRST_BIT = 6
    manage_topic: bool = False
    read_topic: bool = False
    poll_messages: bool = False
    send_messages: bool = False


@dataclass(frozen=True, kw_only=True)
class StreamPermissions(_Rights):
    _FIRST_BIT = 4
    manage_stream: bool = False
    read_stream: bool = False
    manage_topics: bool = False
    read_topics: bool = False
    poll_messages: bool = False
    send_messages: bool = False
    topics: dict[int, TopicPermissions] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "topics", _by_id(self.topics, "topics", TopicPermissions))


@dataclass(frozen=True, init=False)
class Permissions:
    global_permissions: GlobalPermissions
    streams: dict[int, StreamPermissions] | None

    def __init__(
        self,
        global_permissions: GlobalPermissions | None = None,
        streams: dict[int, StreamPermissions] | None = None,
    ) -> None:
        rights = GlobalPermissions() if global_permissions is None else global_permissions
        checks.instance(rights, "global_permissions", GlobalPermissions)
        object.__setattr__(self, "global_permissions", rights)
        object.__setattr__(self, "streams", _by_id(streams, "streams", StreamPermissions))


def encode_permissions(permissions: Permissions | None) -> Encoded | None:
    if permissions is None:
        return None
    checks.instance(permissions, "permissions", Permissions)
    grants = []
    for stream_id, stream in (permissions.streams or {}).items():
        grants.append((stream_id, _WHOLE_STREAM, stream._encode()))
        for topic_id, topic in (stream.topics or {}).items():
            if topic_id == _WHOLE_STREAM:
                raise ValueError(f"no topic can have the id {topic_id}")
            grants.append((stream_id, topic_id, topic._encode()))
    return permissions.global_permissions._encode(), tuple(grants)


def decode_permissions(global_rights: int, grants: Iterable[Grant]) -> Permissions:
    by_stream: dict[int, dict[int, int]] = {}
    for stream_id, topic_id, rights in grants:
        by_stream.setdefault(stream_id, {})[topic_id] = rights
    streams = {}
    for stream_id, by_topic in by_stream.items():
        own = by_topic.pop(_WHOLE_STREAM, 0)
        topics = {key: TopicPermissions._decode(rights) for key, rights in by_topic.items()}
        streams[stream_id] = StreamPermissions._decode(own, topics=topics)
    return Permissions(GlobalPermissions._decode(global_rights), streams)
