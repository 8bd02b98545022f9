"""Segments and the catalog, read as docs/storage-format.md describes them."""

import sqlite3
import struct
from collections import namedtuple
from contextlib import closing

from xxhash import xxh3_64_intdigest as checksum

Mark = namedtuple("Mark", "offset records append_time max_record_time position epoch")
Envelope = namedtuple(
    "Envelope",
    "checksum magic version encoding size flags body_checksum body_size records base delta epoch"
    " append_time base_record_time max_record_time producer producer_epoch sequence",
)
Header = namedtuple("Header", "sequence flags cluster salt log base mark")
SLOT = struct.Struct("<Q8sIIQ16sQQQ")
MARK = struct.Struct("<QQQqII")
ENVELOPE = struct.Struct("<Q2sBBHHQIIQIIQqqQII")
FIRST_LOG = 16  # of a partition; those with lower numbers are the server's own


def read_header(segment: bytes) -> Header:
    slots = []
    for slot in (segment[:112], segment[4096 : 4096 + 112]):
        stored, magic, version, flags, sequence, *identity = SLOT.unpack_from(slot)
        if stored == checksum(slot[8:]):
            assert (magic, version) == (b"HRSEGMNT", 1)
            slots.append(Header(sequence, flags, *identity, Mark(*MARK.unpack_from(slot, 72))))
    return max(slots)


def read_batches(segment: bytes) -> list[tuple[Envelope, dict[int, bytes], bytes]]:
    header = read_header(segment)
    batches, position = [], 8192
    while position < len(segment):
        envelope = Envelope(*ENVELOPE.unpack_from(segment, position))
        end = position + envelope.size
        body = segment[end : end + envelope.body_size]
        assert (envelope.magic, envelope.version, envelope.flags) == (b"HB", 1, 0)
        assert envelope.checksum == checksum(
            segment[position + 8 : end], seed=header.salt ^ header.log
        )
        assert envelope.body_checksum == checksum(body)
        extensions, position = {}, position + ENVELOPE.size
        while position < end:
            kind, size = struct.unpack_from("<HH", segment, position)
            extensions[kind] = segment[position + 4 : position + 4 + size]
            position += 4 + size
        batches.append((envelope, extensions, body))
        position += len(body)
    return batches


def read_catalog(server) -> dict[tuple[int, ...], bytes]:
    path = server.data_dir / "catalog.db"
    with closing(sqlite3.connect(f"file:{path}?immutable=1", uri=True)) as db:
        assert db.execute("PRAGMA application_id").fetchone() == (0x48524345,)
        assert db.execute("PRAGMA user_version").fetchone() == (1,)
        total, *rows = db.execute("SELECT * FROM entries ORDER BY kind").fetchall()
    for *key, body, stored in rows:
        assert stored % 2**64 == checksum(body, seed=checksum(struct.pack("<BQQQ", *key)))
    assert (sum(row[-1] for row in rows) - total[-1]) % 2**64 == 0
    return {tuple(row[:4]): row[4] for row in rows}


def encode_batch(header: Header, envelope: Envelope, extensions: dict, body: bytes) -> bytes:
    """With the sizes and checksums that make it sound in the segment of that header."""
    rest = b"".join(struct.pack("<HH", kind, len(data)) + data for kind, data in extensions.items())
    envelope = envelope._replace(
        size=ENVELOPE.size + len(rest), body_size=len(body), body_checksum=checksum(body)
    )
    covered = ENVELOPE.pack(*envelope)[8:] + rest
    return struct.pack("<Q", checksum(covered, seed=header.salt ^ header.log)) + covered + body
