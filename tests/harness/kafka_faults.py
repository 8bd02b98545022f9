"""Batches that a server must refuse, each wrong in one way."""

from harness.kafka_batch import (
    CODECS,
    CONTROL,
    HEADER_BYTES,
    LOG_APPEND_TIME,
    TRANSACTIONAL,
    Record,
    Sequenced,
    encode_batch,
    encode_record,
    seal,
    sized,
    varint,
)
from harness.kafka_client import Code

_VALUES = [b"one", b"two", b"three"]
_GOOD = encode_batch(_VALUES)
_BODY = _GOOD[HEADER_BYTES:]
_HUGE = 2**31 - 1
_KEYLESS = b"\0" + varint(0) + varint(0) + sized(None)  # a first record, up to its value


def _compressed(codec: str, change) -> bytes:
    number, compress = CODECS[codec]
    return seal(change(compress(_BODY)), len(_VALUES), attributes=number)


def _record(rest: bytes) -> bytes:
    return seal(sized(_KEYLESS + rest), 1)


_INVALID = {
    "null": None,
    "nothing": b"",
    "half-a-header": _GOOD[:30],
    "cut-short": _GOOD[:-1],
    "length-too-small": _GOOD[:8] + bytes(4) + _GOOD[12:],
    "length-too-large": encode_batch(_VALUES, excess=1),
    "two-batches": _GOOD + _GOOD,
    "magic-1": encode_batch(_VALUES, magic=1),
    "control": encode_batch(_VALUES, attributes=CONTROL),
    "no-records": seal(b"", 0),
    "count-negative": seal(_BODY, -1),
    "count-too-small": seal(_BODY, 2),
    "count-too-large": seal(_BODY, 4),
    "count-huge": seal(_BODY, _HUGE),
    "last-offset-wrong": encode_batch(_VALUES, last_delta=7),
    "sequence-negative": encode_batch(_VALUES, producer=Sequenced(7, 0, -1)),
    "record-offsets-skip": seal(b"".join(encode_record(n, Record(b"v")) for n in (0, 2)), 2),
    "record-too-long": seal(varint(1000) + _KEYLESS, 1),
    "record-with-bytes-left": _record(sized(b"v") + varint(0) + b"left"),
    "record-value-too-long": _record(varint(1000) + b"v" + varint(0)),
    "record-header-count-huge": _record(sized(b"v") + varint(_HUGE)),
    "record-header-count-negative": _record(sized(b"v") + varint(-1)),
    "record-header-name-null": _record(sized(b"v") + varint(1) + sized(None) + sized(b"v")),
    "codec-unknown": seal(_BODY, len(_VALUES), attributes=5),
}
for _codec in list(CODECS)[1:]:
    _INVALID[f"{_codec}-count-too-large"] = encode_batch(_VALUES, _codec, count=4)
    _INVALID[f"codec-{_codec}-cut-short"] = _compressed(_codec, lambda data: data[:-9])
    _INVALID[f"codec-{_codec}-noise"] = _compressed(_codec, lambda data: data[:16] + b"\x7f" * 40)

# By name, with the error that Headrace gives.
BAD_BATCHES: dict[str, tuple[bytes | None, Code]] = {
    "wrong-crc": (_GOOD[:-1] + b"\xff", Code.CORRUPT_MESSAGE),
    **{name: (batch, Code.INVALID_RECORD) for name, batch in _INVALID.items()},
    "log-append-time": (encode_batch(_VALUES, attributes=LOG_APPEND_TIME), Code.INVALID_TIMESTAMP),
    "transactional": (
        encode_batch(_VALUES, attributes=TRANSACTIONAL, producer=Sequenced(7, 0, 0)),
        Code.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
    ),
}
