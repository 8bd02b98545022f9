"""Reads a data directory as docs/storage-format.md describes it, with none of the server's code."""

import sqlite3
import struct
from contextlib import closing

import pytest
from xxhash import xxh3_64_intdigest as checksum

from harness import KIB, MIB
from harness.batch import encode_message, numbered
from harness.changes import EARLIEST, Record, changes, read_log
from harness.command import Headrace
from harness.layout import (
    ENVELOPE,
    FIRST_LOG,
    MARK,
    Envelope,
    Mark,
    read_batches,
    read_catalog,
    read_header,
)
from harness.server import ServerError
from harness.storage import files_under, fill, partition_directories
from harness.wire import decode


def test_segments_indexes_and_the_catalog(server, client, topic):
    small, large = numbered(2), numbered(40, size=4 * KIB)
    client.send(topic, small)
    client.send(topic, large)
    server.stop()

    catalog = read_catalog(server)
    assert catalog[6, 0, 0, 0].startswith(bytes([len(topic[1])]) + topic[1].encode())
    assert struct.unpack_from("<Q", catalog[7, 0, 0, 0]) == (FIRST_LOG,)
    assert b"$argon2id$" in catalog[2, 0, 0, 0]
    last_op = catalog[1, 0, 0, 0][24:32]
    assert (server.data_dir / "catalog.op").read_bytes() == struct.pack(
        "<Q", checksum(last_op)
    ) + last_op

    (directory,) = partition_directories(server)
    segment = (directory / f"{0:020}.segment").read_bytes()
    _, flags, cluster, salt, log, base, mark = read_header(segment)
    assert (flags, log, base) == (0, FIRST_LOG, 0)
    assert (cluster, salt) == struct.unpack_from("<16sQ", catalog[1, 0, 0, 0])
    assert (mark.offset, mark.records, mark.position, mark.epoch) == (42, 42, len(segment), 1)

    (first, no_extensions, body), (second, extensions, large_body) = read_batches(segment)
    assert (first.encoding, first.base, first.delta, first.records) == (1, 0, 1, 2)
    assert (second.base, second.delta, second.append_time) == (2, 39, mark.append_time)
    assert (no_extensions, body) == ({}, b"".join(map(encode_message, range(2), small)))
    assert sorted(extensions) == [1, 2]
    for delta, position in struct.iter_unpack("<II", extensions[2]):
        assert large_body[position:].startswith(encode_message(delta, large[delta]))


def test_the_index_and_the_start(server, client):
    topic = client.make_topic(segment_size=MIB)
    fill(client, topic, mebibytes=3)
    client.delete_segments(topic, 1)
    first_kept = client.read_all(topic)[0].offset
    server.stop()

    (directory,) = partition_directories(server)
    start = (directory / "start").read_bytes()
    assert start[:52] == start[52:]
    assert struct.unpack("<Q8sIIQQQI", start[:52]) == (
        checksum(start[8:52], seed=FIRST_LOG),
        *(b"HRLSTART", 1, 0, first_kept, first_kept, 0, 0),
    )
    segment = (directory / f"{first_kept:020}.segment").read_bytes()
    header = read_header(segment)
    assert header.flags == 1
    index = (directory / f"{first_kept:020}.index").read_bytes()
    assert len(index) > 48
    for entry, stored in struct.iter_unpack("<40sQ", index):
        assert stored == checksum(entry, seed=header.salt ^ FIRST_LOG ^ (first_kept << 20))
        mark = Mark(*MARK.unpack(entry))
        if mark.position < len(segment):
            assert Envelope(*ENVELOPE.unpack_from(segment, mark.position)).base == mark.offset


def test_consumer_offsets(server, client, topic):
    client.send(topic, numbered(5))
    client.store_offset(topic, "audit", 3)
    server.stop()

    segment = (server.data_dir / "logs" / f"{1:016x}" / f"{0:020}.segment").read_bytes()
    ((envelope, _, body),) = read_batches(segment)
    assert envelope.encoding == 3
    assert body == struct.pack("<IQBB5sBQ", 24, FIRST_LOG, 2, 5, b"audit", 1, 4)


def test_the_journal(server, client):
    client.send(client.make_topic(durability="persisted"), numbered(1))
    server.kill()

    journal = (server.data_dir / "journal-0").read_bytes()
    stored, magic, version, _, salt = struct.unpack_from("<Q8sIIQ", journal)
    assert (stored, magic, version) == (checksum(journal[8:32]), b"HRJOURNL", 1)
    stored, *place, size = struct.unpack_from("<QQQII", journal, 32)
    assert (stored, place) == (checksum(journal[40 : 64 + size], seed=salt), [FIRST_LOG, 0, 8192])
    (directory,) = partition_directories(server)
    assert journal[64 : 64 + size] == (directory / f"{0:020}.segment").read_bytes()[8192:]


@pytest.mark.settings({"change_log.resource_capacity": 1})
def test_the_change_log(server, client):
    root, _ = read_log(client)
    client.create_stream("shop")
    page = changes(client, EARLIEST)
    server.stop()

    catalog = read_catalog(server)
    floors = struct.pack("<QIQ", 1, 0, root.time) + bytes(20)
    assert catalog[1, 0, 0, 0][56:] == page.log_id.to_bytes(16, "little") + floors
    session, stream = page.records
    assert [key for key in catalog if key[:2] == (9, 0)] == [(9, 0, stream.op, 0)]
    assert decode(catalog[9, 0, stream.op, 0], Record) == stream
    assert decode(catalog[9, 1, session.op, 0], Record) == session


def test_a_newer_format_is_refused_and_left_untouched(server):
    server.stop()
    with closing(sqlite3.connect(server.data_dir / "catalog.db")) as db:
        db.execute("PRAGMA user_version = 2")
    (server.data_dir / "reserve").unlink()
    before = files_under(server.data_dir)

    with pytest.raises(ServerError, match="exited with code 1 "):
        server.start()

    assert "has format 2, and this release knows format 1" in server.log
    for words in "check", "check --repair", "reset-root --generate":
        assert "has format 2" in Headrace(server.url, server.data_dir).refusal(words, ".")
    assert files_under(server.data_dir) == before
