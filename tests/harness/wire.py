"""Encodings that several commands share, and a reader that insists on exact lengths."""

import struct
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple, TypeVar

from harness.protocol import GLOBAL_FLAGS, STREAM_FLAGS, TOPIC_FLAGS, ValueKind

T = TypeVar("T")

Identifier = int | str


class TopicPath(NamedTuple):
    stream: Identifier
    topic: Identifier


class Group(NamedTuple):
    """Marks a consumer as a group. A bare identifier is a single consumer."""

    id: Identifier


class Typed(NamedTuple):
    """An option or header value with its kind spelled out."""

    kind: int
    value: bytes


Consumer = Identifier | Group
Value = str | bool | int | Typed


def u8(value: int) -> bytes:
    return struct.pack("<B", value)


def u32(value: int) -> bytes:
    return struct.pack("<I", value)


def u64(value: int) -> bytes:
    return struct.pack("<Q", value)


def s8(text: str | bytes) -> bytes:
    data = text.encode() if isinstance(text, str) else text
    return u8(len(data)) + data


def s32(data: bytes) -> bytes:
    return u32(len(data)) + data


def identifiers(*values: Identifier) -> bytes:
    return b"".join(
        u8(1) + s8(u32(value)) if isinstance(value, int) else u8(2) + s8(value) for value in values
    )


def target(topic: TopicPath, partition: int | None, consumer: Consumer) -> bytes:
    kind, name = (2, consumer.id) if isinstance(consumer, Group) else (1, consumer)
    return u8(kind) + identifiers(name, *topic) + u8(partition is not None) + u32(partition or 0)


def partitioning(choice: int | bytes | None) -> bytes:
    """A partition's number, a key, or None to leave the choice to the server."""
    if choice is None:
        return u8(1) + s8(b"")
    return u8(2) + s8(u32(choice)) if isinstance(choice, int) else u8(3) + s8(choice)


def typed(value: Value) -> Typed:
    if isinstance(value, Typed):
        return value
    if isinstance(value, str):
        return Typed(ValueKind.STRING, value.encode())
    if isinstance(value, bool):
        return Typed(ValueKind.BOOL, u8(value))
    return Typed(ValueKind.U64, u64(value))


def pairs(values: Mapping[str, Value]) -> bytes:
    """Options, or a message's user headers."""
    fields = (typed(field) for pair in values.items() for field in pair)
    return b"".join(u8(kind) + s32(value) for kind, value in fields)


def _flags(order: tuple[str, ...], granted: Iterable[str]) -> bytes:
    granted = set(granted)
    assert granted <= set(order)
    return bytes(flag in granted for flag in order)


def permissions(
    *everywhere: str,
    streams: Mapping[int, Iterable[str]] | None = None,
    topics: Mapping[tuple[int, int], Iterable[str]] | None = None,
) -> bytes:
    """Global flags, flags by stream id, and flags by (stream id, topic id)."""
    streams, topics = streams or {}, topics or {}
    data = _flags(GLOBAL_FLAGS, everywhere)
    for stream in sorted({*streams, *(stream for stream, _ in topics)}):
        data += u8(1) + u32(stream) + _flags(STREAM_FLAGS, streams.get(stream, ()))
        for topic in sorted(topic for parent, topic in topics if parent == stream):
            data += u8(1) + u32(topic) + _flags(TOPIC_FLAGS, topics[stream, topic])
        data += u8(0)
    return data + u8(0)


def optional(data: bytes | None) -> bytes:
    return u8(0) if data is None else u8(1) + data


def flipped(data: bytes, position: int) -> bytes:
    """With one bit changed, in that byte."""
    return data[:position] + bytes([data[position] ^ 1]) + data[position + 1 :]


class Reader:
    def __init__(self, data: bytes):
        self._data = data
        self._position = 0

    @property
    def left(self) -> int:
        return len(self._data) - self._position

    def take(self, size: int) -> bytes:
        assert size <= self.left, "the reply ends early"
        self._position += size
        return self._data[self._position - size : self._position]

    def unpack(self, layout: str) -> tuple:
        return struct.unpack("<" + layout, self.take(struct.calcsize("<" + layout)))

    def u8(self) -> int:
        return self.unpack("B")[0]

    def u32(self) -> int:
        return self.unpack("I")[0]

    def u64(self) -> int:
        return self.unpack("Q")[0]

    def s8(self) -> str:
        return self.take(self.u8()).decode()

    def s32(self) -> bytes:
        return self.take(self.u32())

    def counted(self, read: Callable[["Reader"], T]) -> list[T]:
        return [read(self) for _ in range(self.u32())]

    def rest(self, read: Callable[["Reader"], T]) -> list[T]:
        items = []
        while self.left:
            items.append(read(self))
        return items

    def options(self) -> dict[str, Typed]:
        fields = Reader(self.s32()).rest(lambda block: Typed(block.u8(), block.s32()))
        keys, values = fields[::2], fields[1::2]
        assert all(key.kind == ValueKind.STRING for key in keys)
        assert len(set(keys)) == len(keys)
        return {key.value.decode(): value for key, value in zip(keys, values, strict=True)}


def decode(data: bytes, read: Callable[[Reader], T]) -> T:
    reader = Reader(data)
    result = read(reader)
    assert reader.left == 0, "the reply has bytes left over"
    return result
