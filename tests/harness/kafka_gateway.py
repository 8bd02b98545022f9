"""What a Kafka record is to an Iggy reader, by the conventions of Iggy's Kafka gateway."""

import struct
from typing import NamedTuple

from harness.batch import Message
from harness.kafka_batch import Record
from harness.protocol import ValueKind
from harness.wire import Reader, Typed, s32, u8, u32

HEADERS_BYTES_MAX = 100_000


class Presented(NamedTuple):
    payload: bytes
    headers: dict[bytes, bytes]


def envelope(record: Record) -> bytes:
    flags = (record.key is not None) | (record.value is not None) << 1
    parts = [u8(flags), s32(record.key or b""), s32(record.value or b""), u32(len(record.headers))]
    parts += [s32(k) + u8(v is not None) + s32(v or b"") for k, v in record.headers]
    return b"".join(parts)


def present(record: Record) -> Presented:
    """But for its time."""
    marker = {b"kafka.v": b"\x01"}
    headers = marker | {b"kafka.h." + name: value for name, value in record.headers}
    fits = len(headers) == 1 + len(record.headers)
    if record.key is not None:
        headers[b"kafka.key"] = record.key
    if not record.value:
        headers[b"kafka.value"] = b"null" if record.value is None else b"empty"
    parts = [part or b"" for pair in headers.items() for part in pair]
    fits &= all(1 <= len(part) <= 255 for part in parts)
    if fits and sum(5 + len(part) for part in parts) <= HEADERS_BYTES_MAX:
        return Presented(record.value or b"\0", headers)
    return Presented(envelope(record), marker | {b"kafka.envelope": b"\x01"})


def read_presented(message: Message) -> tuple[Presented, int]:
    """With the record's time in milliseconds, which is -1 if it has none."""
    fields = Reader(message.headers).rest(lambda r: Typed(r.u8(), r.s32()))
    assert all(name.kind == ValueKind.STRING for name in fields[::2])
    headers = dict(zip((name.value for name in fields[::2]), fields[1::2], strict=True))
    assert 2 * len(headers) == len(fields), "a name is repeated"
    time_ms = message.origin_timestamp // 1000 or -1
    if stated := headers.pop(b"kafka.ts", None):
        assert stated.kind == ValueKind.I64
        (time_ms,) = struct.unpack("<q", stated.value)
    assert all(value.kind == ValueKind.RAW for value in headers.values())
    return Presented(message.payload, {k: v.value for k, v in headers.items()}), time_ms
