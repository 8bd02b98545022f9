"""Building batches to send, and verifying every byte of those that are polled."""

import struct
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from harness.wire import Reader, u32, u64

BATCH_HEADER_BYTES = 256
MESSAGE_HEADER_BYTES = 48

# Partition, base offset, append time, origin time, length; then the checksum and the count.
_BATCH_FIELDS = struct.Struct("<5Q")
# What follows a message's checksum: id, two deltas, two lengths, and a reserved word.
_MESSAGE_FIELDS = struct.Struct("<16s4IQ")
_RESERVED = bytes(BATCH_HEADER_BYTES - _BATCH_FIELDS.size - 12)


class Outgoing(NamedTuple):
    payload: bytes
    headers: bytes = b""
    id: int = 0
    time_delta: int = 0


class Message(NamedTuple):
    offset: int
    payload: bytes
    headers: bytes
    id: int
    timestamp: int
    origin_timestamp: int


def encode_message(index: int, message: bytes | Outgoing) -> bytes:
    payload, headers, message_id, time_delta = (
        Outgoing(message) if isinstance(message, bytes) else message
    )
    fields = _MESSAGE_FIELDS.pack(
        message_id.to_bytes(16, "little"), index, time_delta, len(headers), len(payload), 0
    )
    return with_checksum(fields + payload + headers)


def with_checksum(covered: bytes) -> bytes:
    """A whole message, given everything after its checksum."""
    return u64(xxh3_64_intdigest(covered)) + covered


def seal(
    messages: Sequence[bytes], *, origin: int = 0, count: int | None = None, excess: int = 0
) -> bytes:
    """Puts a header before encoded messages. `count` and `excess` make it lie about them."""
    body = b"".join(messages)
    fields = _BATCH_FIELDS.pack(0, 0, 0, origin, BATCH_HEADER_BYTES + len(body) + excess)
    count_field = u32(len(messages) if count is None else count)
    checksum = xxh3_64_intdigest(fields + count_field + b"".join(m[:8] for m in messages))
    return fields + u64(checksum) + count_field + _RESERVED + body


def encode_batch(messages: Iterable[bytes | Outgoing], *, origin: int = 0) -> bytes:
    return seal([encode_message(*item) for item in enumerate(messages)], origin=origin)


def with_producer(messages: Sequence[bytes], producer: int, epoch: int, sequence: int) -> bytes:
    """A batch of one of Iggy 0.10's idempotent producers."""
    plain = encode_batch(messages)
    sums = b"".join(encode_message(*item)[:8] for item in enumerate(messages))
    covered = plain[:40] + plain[48:52] + struct.pack("<BQHI", 1, producer, epoch, sequence) + sums
    section = struct.pack("<IQII", 1, producer, epoch, sequence)
    return plain[:40] + u64(xxh3_64_intdigest(covered)) + plain[48:52] + section + plain[72:]


def read_batch(r: Reader, partition: int) -> list[Message]:
    fields = r.take(_BATCH_FIELDS.size)
    stated_partition, base_offset, timestamp, origin, length = _BATCH_FIELDS.unpack(fields)
    checksum, count = r.unpack("QI")
    assert r.take(len(_RESERVED)) == _RESERVED
    assert stated_partition == partition
    assert count > 0

    body = r.take(length - BATCH_HEADER_BYTES)
    messages, covered, start = [], [fields, u32(count)], 0
    for _ in range(count):
        message_id, delta, time_delta, headers_size, payload_size, _reserved = (
            _MESSAGE_FIELDS.unpack_from(body, start + 8)
        )
        payload_start = start + MESSAGE_HEADER_BYTES
        headers_start = payload_start + payload_size
        end = headers_start + headers_size
        covered.append(body[start : start + 8])
        intact = covered[-1] == u64(xxh3_64_intdigest(body[start + 8 : end]))
        assert intact, f"wrong message checksum at offset {base_offset + delta}"
        messages.append(
            Message(
                offset=base_offset + delta,
                payload=body[payload_start:headers_start],
                headers=body[headers_start:end],
                id=int.from_bytes(message_id, "little"),
                timestamp=timestamp,
                origin_timestamp=origin + time_delta,
            )
        )
        start = end
    assert start == len(body), "the messages do not fill their batch"
    intact = checksum == xxh3_64_intdigest(b"".join(covered))
    assert intact, f"wrong checksum on the batch at offset {base_offset}"
    return messages


@dataclass
class Polled:
    partition: int
    current_offset: int
    messages: list[Message]

    @classmethod
    def read(cls, r: Reader) -> "Polled":
        partition, current_offset, count = r.unpack("IQI")
        batches = r.rest(lambda r: read_batch(r, partition))
        messages = [message for batch in batches for message in batch]
        assert len(messages) == count
        assert not messages or messages[-1].offset <= current_offset
        return cls(partition, current_offset, messages)

    @property
    def offsets(self) -> list[int]:
        return [message.offset for message in self.messages]

    @property
    def payloads(self) -> list[bytes]:
        return [message.payload for message in self.messages]


def numbered(count: int, *, start: int = 0, size: int = 0) -> list[bytes]:
    """Distinct payloads, padded to `size`, that can be recognised in a reply or a file."""
    return [(b"<message %d>" % n).ljust(size, b".") for n in range(start, start + count)]
