"""Kafka's record batches: building them, right or wrong, and verifying those that are fetched."""

import gzip
import struct
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from crc32c import crc32c
from kafka import codec as codecs

HEADER_BYTES = 61
SOME_TIME = 1_700_000_000_000
LOG_APPEND_TIME, TRANSACTIONAL, CONTROL = 8, 16, 32

# Base offset, length, leader epoch, magic and CRC; then the part that the CRC covers.
_UNCOVERED = struct.Struct(">qiibI")
_COVERED = struct.Struct(">hiqqqhii")

CODECS: dict[str, tuple[int, Callable[[bytes], bytes]]] = {
    "none": (0, bytes),
    "gzip": (1, lambda data: gzip.compress(data, compresslevel=1, mtime=0)),
    "snappy": (2, lambda data: codecs.snappy_encode(data, xerial_compatible=False)),
    "xerial": (2, codecs.snappy_encode),
    "lz4": (3, codecs.lz4_encode),
    "zstd": (4, codecs.zstd_encode),
}
_INFLATE = bytes, codecs.gzip_decode, codecs.snappy_decode, codecs.lz4_decode, codecs.zstd_decode


class Record(NamedTuple):
    value: bytes | None
    key: bytes | None = None
    headers: tuple[tuple[bytes, bytes | None], ...] = ()
    timestamp: int = SOME_TIME


class Sequenced(NamedTuple):
    """What an idempotent producer puts in a batch."""

    id: int = -1
    epoch: int = -1
    sequence: int = -1


NO_PRODUCER = Sequenced()


def varint(number: int) -> bytes:
    rest, out = (number << 1) ^ (number >> 63), bytearray()
    while rest > 0x7F:
        out.append(rest & 0x7F | 0x80)
        rest >>= 7
    return bytes([*out, rest])


def sized(data: bytes | None) -> bytes:
    return varint(-1) if data is None else varint(len(data)) + data


def encode_record(offset_delta: int, record: Record, base_time: int = SOME_TIME) -> bytes:
    fields = [b"\0", varint(record.timestamp - base_time), varint(offset_delta)]
    fields += [sized(record.key), sized(record.value), varint(len(record.headers))]
    fields += [sized(part) for header in record.headers for part in header]
    return sized(b"".join(fields))


def seal(
    body: bytes,
    count: int,
    *,
    attributes: int = 0,
    producer: Sequenced = NO_PRODUCER,
    base_time: int = SOME_TIME,
    max_time: int = SOME_TIME,
    last_delta: int | None = None,
    base_offset: int = 0,
    magic: int = 2,
    excess: int = 0,
) -> bytes:
    """Puts a header with a true CRC before a body. Any other field may lie."""
    last_delta = count - 1 if last_delta is None else last_delta
    covered = _COVERED.pack(attributes, last_delta, base_time, max_time, *producer, count) + body
    length = len(covered) + 9 + excess
    return _UNCOVERED.pack(base_offset, length, -1, magic, crc32c(covered)) + covered


def encode_batch(
    records: Iterable[Record | bytes], codec: str = "none", *, attributes: int = 0, **header
) -> bytes:
    """Bare bytes are a record's value. `header` is for `seal`."""
    records = [Record(record) if isinstance(record, bytes) else record for record in records]
    base_time = records[0].timestamp
    body = b"".join(encode_record(*item, base_time) for item in enumerate(records))
    number, compress = CODECS[codec]
    header = {
        "count": len(records),
        "base_time": base_time,
        "max_time": max(record.timestamp for record in records),
    } | header
    return seal(compress(body), attributes=attributes | number, **header)


class _Reader:
    def __init__(self, data: bytes):
        self.data, self.at = data, 0

    def take(self, size: int) -> bytes:
        self.at += size
        assert size >= 0 and self.at <= len(self.data), "a record runs past its end"
        return self.data[self.at - size : self.at]

    def varint(self) -> int:
        number = shift = 0
        while True:
            (byte,) = self.take(1)
            number |= (byte & 0x7F) << shift
            shift += 7
            if byte < 0x80:
                return (number >> 1) ^ -(number & 1)

    def sized(self) -> bytes | None:
        size = self.varint()
        return None if size == -1 else self.take(size)


@dataclass
class Batch:
    data: bytes
    base_offset: int
    last_offset: int
    leader_epoch: int
    attributes: int
    max_time: int
    producer: Sequenced
    records: dict[int, Record]  # by offset

    @classmethod
    def decode(cls, data: bytes) -> "Batch":
        base_offset, _, leader_epoch, magic, crc = _UNCOVERED.unpack_from(data)
        assert magic == 2
        assert crc == crc32c(data[_UNCOVERED.size :]), f"wrong CRC at offset {base_offset}"
        attributes, last_delta, base_time, max_time, *producer, count = _COVERED.unpack_from(
            data, _UNCOVERED.size
        )
        body, records = _Reader(_INFLATE[attributes & 7](data[HEADER_BYTES:])), {}
        for _ in range(count):
            r = _Reader(body.sized())
            r.take(1)
            timestamp, delta, key, value = base_time + r.varint(), r.varint(), r.sized(), r.sized()
            headers = tuple((r.sized(), r.sized()) for _ in range(r.varint()))
            assert r.at == len(r.data), "a record's fields do not fill it"
            assert 0 <= delta <= last_delta
            timestamp = max_time if attributes & LOG_APPEND_TIME else timestamp
            records[base_offset + delta] = Record(value, key, headers, timestamp)
        assert body.at == len(body.data), "the records do not fill their batch"
        assert len(records) == count and list(records) == sorted(records)
        last_offset, producer = base_offset + last_delta, Sequenced(*producer)
        return cls(
            data, base_offset, last_offset, leader_epoch, attributes, max_time, producer, records
        )


def decode_batches(data: bytes) -> list[Batch]:
    """Drops a last batch that is cut short, as clients do."""
    batches, start = [], 0
    while start + HEADER_BYTES <= len(data):
        end = start + 12 + _UNCOVERED.unpack_from(data, start)[1]
        if end > len(data):
            break
        batches.append(Batch.decode(data[start:end]))
        start = end
    return batches


def records_of(batches: Sequence[Batch], start: int = 0) -> dict[int, Record]:
    """By offset, without those before `start`."""
    pairs = [pair for batch in batches for pair in batch.records.items() if pair[0] >= start]
    offsets = [offset for offset, _ in pairs]
    assert offsets == sorted(set(offsets)), "offsets repeat or fall"
    return dict(pairs)
