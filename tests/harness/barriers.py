"""The commands for barrier groups, and a decoder of the state topic, written from the manual."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from harness.client import Client
from harness.protocol import Command
from harness.wire import Reader, TopicPath, identifiers, s8, u8, u32, u64

STATE_NAME = "__barrier_state"
STATE_TOPIC = TopicPath("kafka", STATE_NAME)
GROUP, START, CUT, DETAILS = 0, 1, 2, 1000


class _BigEndian:
    def __init__(self, data: bytes):
        self.reader = Reader(data)
        assert self.int(2) == 0, "an unknown version"

    def int(self, size: int):
        return int.from_bytes(self.reader.take(size), "big", signed=True)

    def text(self) -> str:
        return self.reader.take(self.int(2)).decode()

    def items(self, read: Callable[[], Any]) -> list:
        return [read() for _ in range(self.int(4))]

    def finish(self, result):
        assert self.reader.left == 0, "a record has bytes after its end"
        return result


class Key(NamedTuple):
    kind: int
    group: str
    epoch: int


class Definition(NamedTuple):
    topics: list[str]
    interval_ms: int
    retained: int
    last_epoch: int


class Start(NamedTuple):
    leader_epoch: int
    triggered: int
    targets: list[tuple[str, int]]


class Consumer(NamedTuple):
    topic: int  # its position in the cut
    partition: int
    kind: int
    id: int
    name: str
    next: int
    leader_epoch: int
    metadata: str


class Cut(NamedTuple):
    epoch: int
    triggered: int
    completed: int
    is_partial: bool
    topics: list[str]
    offsets: dict[tuple[str, int], int]
    missing: list[tuple[str, int]]
    consumers: tuple[Consumer, ...] = ()


def decode_key(data: bytes) -> Key:
    r = _BigEndian(data)
    return r.finish(Key(r.int(2), r.text(), r.int(8)))


def _decode_cut(r: _BigEndian, epoch: int) -> Cut:
    triggered, completed, status = r.int(8), r.int(8), r.int(1)
    topics = r.items(lambda: (r.text(), r.items(lambda: (r.int(4), r.int(8)))))
    offsets = {(name, number): offset for name, pairs in topics for number, offset in pairs}
    missing = r.items(lambda: (r.text(), r.int(4)))
    assert status == bool(missing) and triggered <= completed
    return Cut(epoch, triggered, completed, bool(status), [t[0] for t in topics], offsets, missing)


def _decode_consumers(r: _BigEndian) -> tuple[Consumer, ...]:
    def consumer() -> Consumer:
        where = r.int(4), r.int(4)
        return Consumer(*where, r.int(1), r.int(4), r.text(), r.int(8), r.int(4), r.text())

    r.items(lambda: (r.int(4), r.int(4), r.int(8), r.items(lambda: r.int(8))))
    return tuple(r.items(consumer))


def decode_value(key: Key, data: bytes | None):
    """None for a tombstone. Of a cut's details, only the consumers."""
    if data is None:
        return None
    r = _BigEndian(data)
    if key.kind == GROUP:
        return r.finish(Definition(r.items(r.text), r.int(8), r.int(4), r.int(8)))
    if key.kind == START:
        return r.finish(Start(r.int(4), r.int(8), r.items(lambda: (r.text(), r.int(4)))))
    return r.finish(_decode_cut(r, key.epoch) if key.kind == CUT else _decode_consumers(r))


def decode_records(records: Iterable[tuple[bytes, bytes | None]]) -> list[tuple[Key, Any]]:
    return [(key := decode_key(raw), decode_value(key, value)) for raw, value in records]


class Described(NamedTuple):
    name: str
    interval_us: int
    retained: int
    pins: int
    last_epoch: int
    last_complete_epoch: int
    cut_count: int
    topics: list[tuple[str, str, str]]


def _listed(read: Callable[[Reader], Any]) -> Callable[[Reader], list]:
    return lambda reply: reply.counted(lambda r: read(Reader(r.s32())))


def _read_described(r: Reader) -> Described:
    head = r.s8(), *r.unpack("QIBQQI")
    return Described(*head, r.counted(lambda r: (r.s8(), r.s8(), r.s32().decode())))


def _read_cut(r: Reader) -> Cut:
    epoch = r.u64()
    cut = decode_value(Key(CUT, "", epoch), r.s32())
    return cut._replace(consumers=decode_value(Key(DETAILS, "", epoch), r.s32()))


class Barrier:
    """One group, through a client."""

    def __init__(self, client: Client, name: str | bytes = "sales"):
        self.client, self.name = client, name

    def _call(self, command: Command, body: bytes, read: Callable[[Reader], Any]):
        return self.client.call(command, s8(self.name) + body, read)

    def define(self, *topics: TopicPath, interval_us=0, retained=100, pins=False) -> "Barrier":
        body = u64(interval_us) + u32(retained) + u8(pins) + u32(len(topics))
        body += b"".join(identifiers(*topic) for topic in topics)
        self._call(Command.DEFINE_BARRIER, body, _listed(_read_described))
        return self

    def delete(self) -> None:
        assert self._call(Command.DELETE_BARRIER, b"", Reader.u32) == 0

    def describe(self) -> list[Described]:
        """Without a name, all groups."""
        return self._call(Command.DESCRIBE_BARRIERS, b"", _listed(_read_described))

    def trigger(self) -> Cut:
        (cut,) = self._call(Command.TRIGGER_BARRIER, b"", _listed(_read_cut))
        return cut

    def cuts(self, first: int = 0, count: int = 1000, *, with_consumers=False) -> list[Cut]:
        body = u64(first) + u32(count) + u8(with_consumers)
        return self._call(Command.LIST_CUTS, body, _listed(_read_cut))

    def epochs(self) -> list[int]:
        return [cut.epoch for cut in self.cuts()]

    def locate(self, topic: TopicPath, epoch: int = 0) -> tuple[int, list[int]]:
        """The cut's epoch, and the topic's offsets in it."""
        body = u64(epoch) + identifiers(*topic)
        return self._call(Command.LOCATE_CUT, body, lambda r: (r.u64(), _listed(Reader.u64)(r)))
