"""One server on loopback that answers as Fluss does, for one table, and can be made to lie. Its
batches are written by pyarrow."""

import json
import socket
import struct
import threading
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import pyarrow as pa
from crc32c import crc32c

from harness.connection import LOOPBACK

VERSIONS, TABLE, PARTITIONS, SCHEMA = 1000, 1007, 1009, 1011
METADATA, FETCH, OFFSETS = 1012, 1015, 1021
NO_TABLE, OUT_OF_RANGE, DENIED = 7, 19, 48
TABLE_ID = 7
TIME_MS = 1_700_000_000_000

COLUMNS = {"n": {"type": "BIGINT"}, "text": {"type": "STRING"}}
_ARROW_SCHEMA = pa.schema([("n", pa.int64()), ("text", pa.string())])


def _varint(value: int) -> bytes:
    value %= 2**64
    out = bytearray()
    while value >= 0x80:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*out, value])


def message(*fields: tuple[int, int | str | bytes]) -> bytes:
    """Protobuf, from pairs of a field's number and its value."""
    out = b""
    for number, value in fields:
        if isinstance(value, int):
            out += _varint(number << 3) + _varint(value)
        else:
            data = value.encode() if isinstance(value, str) else value
            out += _varint(number << 3 | 2) + _varint(len(data)) + data
    return out


def _fields(data: bytes) -> dict[int, list]:
    at = 0

    def varint() -> int:
        nonlocal at
        value = shift = 0
        while True:
            value |= (data[at] & 0x7F) << shift
            at, shift = at + 1, shift + 7
            if data[at - 1] < 0x80:
                return value

    found = defaultdict(list)
    while at < len(data):
        tag, value = varint(), varint()
        if tag & 7 == 2:
            value, at = data[at : at + value], at + value
        found[tag >> 3].append(value)
    return found


def arrow(batch: pa.RecordBatch, codec: str | None = None) -> bytes:
    sink = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression=codec)
    with pa.ipc.new_stream(sink, batch.schema, options=options) as stream:
        stream.write_batch(batch)
    _, records = pa.ipc.MessageReader.open_stream(sink.getvalue())
    return records.serialize().to_pybytes()


def rows(numbers: Sequence[int]) -> list[dict]:
    return [{"n": n, "text": f"row {n}"} for n in numbers]


def arrow_of(values: Sequence[Mapping], codec: str | None = "zstd") -> bytes:
    return arrow(pa.RecordBatch.from_pylist(values, _ARROW_SCHEMA), codec)


def seal(
    base: int, count: int, records: bytes, *, version: int = 0, time_ms: int = TIME_MS
) -> bytes:
    """A record batch of the first schema, with a checksum that is right."""
    checked = struct.pack("<hBiqii", 1, 1, count - 1, -1, -1, count)
    checked += (struct.pack("<i", 5) + b"stats" if version > 0 else b"") + records
    rest = struct.pack("<Bq", version, time_ms) + (struct.pack("<i", 3) if version == 2 else b"")
    rest += struct.pack("<I", crc32c(checked)) + checked
    return struct.pack("<qi", base, len(rest)) + rest


def batch(numbers: range, codec: str | None = "zstd", *, version: int = 0) -> bytes:
    """Each row has its offset as its `n`."""
    return seal(numbers.start, len(numbers), arrow_of(rows(numbers), codec), version=version)


def tiered(directory: str, *segments: tuple[str, int, int]) -> bytes:
    """A part of a bucket's answer. Each segment is its id, its first offset and its end."""
    listed = [(3, message((1, name), (2, first), (3, end))) for name, first, end in segments]
    return message((7, message((1, directory), *listed)))


@dataclass
class Bucket:
    batches: list[tuple[range, bytes]] = field(default_factory=list)
    earliest: int = 0
    instead: bytes | None = None  # the fields of its answer, in place of its records

    @property
    def end(self) -> int:
        return self.batches[-1][0].stop if self.batches else 0

    def append(self, count: int, codec: str | None = "zstd", *, version: int = 0) -> None:
        numbers = range(self.end, self.end + count)
        self.batches.append((numbers, batch(numbers, codec, version=version)))

    def first_since(self, time_ms: int) -> int:
        for numbers, data in self.batches:
            if int.from_bytes(data[13:21], "little") >= time_ms:
                return numbers.start
        return self.end


class FakeFluss:
    """As a context manager it starts and ends itself. Change its members at any time."""

    def __init__(self, buckets: int = 1):
        self.buckets = [Bucket() for _ in range(buckets)]
        self.columns = dict(COLUMNS)
        self.properties: dict[str, str] = {}
        self.remote_directory: str | None = None
        self.has_leader = True
        self.has_table = True
        # The names by their ids, if it is partitioned. Each has the rows of `buckets`.
        self.partitions: dict[int, str] | None = None
        self.next_listings: list[dict[int, str]] = []  # each is given once, in their place
        self._listed: dict[int, str] = {}
        # Changes each reply to a fetch, length included. The connection is closed after one that
        # it has changed, unless it has returned nothing.
        self.tamper: Callable[[bytes], bytes] | None = None
        self.calls: list[int] = []
        self.projections: list[list[int] | None] = []
        self._listener = socket.create_server((LOOPBACK, 0))
        self.port = self._listener.getsockname()[1]
        self.bootstrap = f"{LOOPBACK}:{self.port}"
        self._closed = threading.Event()
        self._accepting = threading.Lock()
        self._peers: list[socket.socket] = []

    def __enter__(self) -> "FakeFluss":
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def crash(self, bucket: int, batches: list[tuple[range, bytes]]) -> None:
        """Ends every connection, and comes back with this log."""
        with self._accepting:
            for peer in self._peers:
                with suppress(OSError):
                    peer.shutdown(socket.SHUT_RDWR)
            self.buckets[bucket].batches = batches

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                peer, _ = self._listener.accept()
                with self._accepting:
                    self._peers.append(peer)
                threading.Thread(target=self._serve, args=[peer], daemon=True).start()

    def _serve(self, peer: socket.socket) -> None:
        with peer, peer.makefile("rb") as incoming, suppress(OSError):
            while len(length := incoming.read(4)) == 4 and not self._closed.is_set():
                request = incoming.read(int.from_bytes(length, "big"))
                call, _, number = struct.unpack_from(">hhi", request)
                self.calls.append(call)
                is_refused = call != VERSIONS and not self.has_table
                refusal = message((1, NO_TABLE))
                body = refusal if is_refused else self._answer(call, _fields(request[8:]))
                reply = struct.pack(">iBi", len(body) + 5, is_refused, number) + body
                tamper = self.tamper
                sent = tamper(reply) if tamper and call == FETCH else reply
                peer.sendall(sent)
                if sent not in (reply, b""):
                    return

    def _answer(self, call: int, request: dict[int, list]) -> bytes:
        if call == TABLE:
            columns = [{"name": name, "data_type": of} for name, of in self.columns.items()]
            table = {"schema": {"columns": columns}, "bucket_count": len(self.buckets)}
            table["partition_key"] = [] if self.partitions is None else ["text"]
            text = json.dumps(table | {"properties": self.properties})
            remote = [(6, self.remote_directory)] if self.remote_directory else []
            return message((1, TABLE_ID), (2, 1), (3, text), (4, TIME_MS), *remote)
        if call == PARTITIONS:
            self._listed = self.next_listings.pop(0) if self.next_listings else self.partitions
            return message(*((1, message((1, number))) for number in self._listed))
        if call == METADATA:
            leader = [(2, 0)] if self.has_leader else []
            leaders = [message((1, n), *leader) for n in range(len(self.buckets))]
            server = message((1, 0), (2, LOOPBACK), (3, self.port))
            table = message((2, TABLE_ID), *((5, each) for each in leaders))
            partitions = [
                (4, message((1, TABLE_ID), (2, name), (3, number), *((4, it) for it in leaders)))
                for number, name in self._listed.items()
            ]
            return message((2, server), (3, table), *partitions)
        if call == OFFSETS:
            (edge,), (time_ms,) = request[2], request[6] or [0]
            edges = [(b.earliest, b.end, b.first_since(time_ms))[edge] for b in self.buckets]
            return message(*((1, message((1, n), (4, edges[n]))) for n in request[5][0]))
        return self._fetch(request) if call == FETCH else b""

    def _fetch(self, request: dict[int, list]) -> bytes:
        table = _fields(request[3][0])
        self.projections.append(list(table[3][0]) if table[2] == [1] else None)
        answers, room, is_first = [], request[2][0], True
        for wanted in map(_fields, table[4]):
            (number,), (offset,), (limit,) = wanted[2], wanted[3], wanted[4]
            bucket = self.buckets[number]
            answer = message(*((1, each) for each in wanted[1]), (2, number), (5, bucket.end))
            batches = [data for numbers, data in bucket.batches if numbers.stop > offset]
            if (instead := bucket.instead) is not None:
                answer += instead
            elif not bucket.earliest <= offset <= bucket.end:
                answer += message((3, OUT_OF_RANGE))
            elif batches:
                size = max(min(limit, room), len(batches[0]) if is_first else 0)
                records = b"".join(batches)[:size]
                room, is_first = max(room - len(records), 0), False
                answer += message((8, records))
            answers.append((2, answer))
        if is_first:
            self._closed.wait(min(request[4][0] / 1000, 0.02))
        return message((1, message((1, TABLE_ID), *answers)))
