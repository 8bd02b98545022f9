"""Encrypted streams: their options, what reaches the disk, and what is refused when read back."""

import random
import shutil

import pytest

from harness import KIB, MIB, keys, records
from harness.batch import Outgoing, encode_batch, encode_message, numbered
from harness.changes import CURRENT, STREAMS, changes
from harness.client import refused, send_body
from harness.layout import encode_batch as stored_batch
from harness.layout import read_batches, read_catalog, read_header
from harness.protocol import Command, Status, Strategy
from harness.state import unchanged
from harness.storage import fill, segment_files
from harness.waiting import wait_until
from harness.wire import TopicPath, flipped, pairs, u32, u64

SERVER_KEY, STREAM_KEY = keys.key(0), keys.key(1)
SEAL = 0x8003
STREAM_SCOPE = 2

pytestmark = pytest.mark.settings({"encryption.key": keys.text(SERVER_KEY), "log.level": "debug"})


def reported(stream) -> dict[str, str]:
    return {key.removeprefix("encryption_"): v.value.decode() for key, v in stream.options.items()}


@pytest.fixture
def topic(client) -> TopicPath:
    client.create_stream("shop", encryption_key=keys.raw(STREAM_KEY))
    return client.make_topic(partitions=2, segment_size=MIB)


def test_iggys_fingerprints_are_reported(new_server):
    server = new_server(
        {
            "encryption.key": "AQIDBAUGBwgJCgsMDQ4PEBESExQVFhcYGRobHB0eHyA=",
            "encryption.previous_keys": "/rvT1xP4V8u1EAhk4xDdqzqM2UOPXyy9XYkl4uRShgE=",
        }
    )
    server.start()
    client = server.login()
    for name, key, fingerprint in (
        ("raw", keys.raw(bytes(range(32))), "8441e38538cbfa57"),
        ("text", keys.text(bytes(range(32, 64))), "0ecaff1ba291fe0d"),
    ):
        stream = client.create_stream(name, encryption_key=key)
        assert list(reported(stream).items()) == [
            ("kek_fingerprint", "39e4f0f95c3693c7,d55d479829bc2936"),
            ("key_fingerprint", fingerprint),
            ("key_source", "stream"),
        ]
        assert client.stream(name).options == client.streams()[-1].options == stream.options
        assert changes(client, CURRENT, [STREAMS]).items[-1].options == ({}, stream.options)


def test_a_stream_keeps_what_it_was_given_at_its_creation(server, client):
    assert client.create_stream("plain").options == {}
    server.settings["encryption.enabled"] = "true"
    server.restart()
    client = server.login()
    first, second = (reported(client.create_stream(name)) for name in ("a", "b"))
    assert first["key_source"] == second["key_source"] == "server"
    assert first["key_fingerprint"] != second["key_fingerprint"]
    own = client.create_stream("own", encryption_key=keys.raw(STREAM_KEY))
    assert reported(own)["key_fingerprint"] == keys.fingerprint(STREAM_KEY)
    client.send(client.make_topic(stream="a"), [b"kept"])
    client.update_stream("a", "renamed")

    del server.settings["encryption.enabled"]
    server.restart()
    client = server.login()
    assert [reported(stream) for stream in client.streams()] == [{}, first, second, reported(own)]
    assert client.payloads(TopicPath("renamed", "events")) == [b"kept"]


def test_a_server_without_a_key_refuses_a_streams(new_server):
    server = new_server()
    server.start()
    client = server.login()
    with unchanged(client), refused(Status.ENCRYPTION_UNAVAILABLE):
        client.create_stream("shop", encryption_key=keys.raw(STREAM_KEY))
    assert client.describe_options(STREAM_SCOPE) == []


def test_bad_options_are_refused(client, topic):
    good = keys.text(bytes([0xFB] * 31 + [0x1F]))
    spoiled = good + "\n", good[:-1], good.replace("+", "-"), good[:-2] + "9=", keys.text(bytes(31))
    computed = [option.key for option in client.describe_options(STREAM_SCOPE)]
    assert computed.pop(0) == "encryption_key"
    assert sorted(computed) == list(client.stream("shop").options)
    with unchanged(client):
        for key in (*spoiled, keys.raw(bytes(31)), keys.raw(bytes(33)), "x" * 32, 7):
            with refused(Status.INVALID_ENCRYPTION_KEY):
                client.create_stream("new", encryption_key=key)
        for option in (*computed, "encryption_key_wrapped", "critical_keys"):
            with refused(Status.READ_ONLY_OPTION):
                client.create_stream("new", **{option: "x"})
            with refused(Status.READ_ONLY_OPTION):
                client.update_stream("shop", "new", **{option: "x"})
        with refused(Status.OPTION_NOT_UPDATABLE):
            client.update_stream("shop", "new", encryption_key=good)
        with refused(Status.UNKNOWN_OPTION):
            client.create_stream("new", encryption_key=good, colour="red")


def everything_written(server) -> bytes:
    files = [path for path in server.data_dir.rglob("*") if path.name != "reserve"]
    return b"".join(p.read_bytes() for p in files if p.is_file()) + server.whole_log.encode()


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_no_plaintext_and_no_key_is_written(server, client, topic, end):
    def send(topic, word: bytes):
        headers = pairs({f"{word.decode()}-name": f"{word.decode()}-value"})
        message_id = int.from_bytes((word + b"-id").ljust(16, b"."), "little")
        for size in (1, 20_000):
            client.send(topic, [Outgoing((word + b"-payload") * size, headers, message_id)] * 2)

    send(topic, b"hidden")
    send(client.make_topic("journaled", durability="persisted"), b"hidden")
    send(client.make_topic(stream="plain"), b"shown")
    assert len(client.read_all(topic)) == 4
    for key in (keys.raw(STREAM_KEY), keys.text(STREAM_KEY), keys.text(STREAM_KEY) + "\n"):
        with refused():
            client.create_stream("shop", encryption_key=key)
        with refused():
            client.update_stream("shop", "shop", encryption_key=key)
    getattr(server, end)()

    written = everything_written(server)
    assert all(b"shown-" + part in written for part in (b"payload", b"name", b"value", b"id"))
    assert b"hidden" not in written
    segment = segment_files(server)[0].read_bytes()
    salt = read_batches(segment)[0][1][SEAL][:16]
    subkey = keys.derive(STREAM_KEY, b"headrace/batch-key/v1", salt)
    for secret in (SERVER_KEY, keys.kek(SERVER_KEY), STREAM_KEY, subkey):
        assert not any(spelling in written for spelling in keys.spellings(secret))


def test_the_stream_row_and_the_seal_are_as_documented(server, client, topic):
    client.send(topic, numbered(2))
    client.send(topic, numbered(40, size=4 * KIB))
    server.stop()
    row = read_catalog(server)[5, 0, 0, 0]
    assert row[-82:-76] == u32(78) + b"\1\1"
    assert row[-76:-68].hex() == keys.kek_fingerprints(SERVER_KEY)
    assert row[-8:].hex() == keys.fingerprint(STREAM_KEY)
    (first, small, _), (_, large, _) = read_batches(segment_files(server)[0].read_bytes())
    assert first.body_size == len(b"".join(map(encode_message, range(2), numbered(2))))
    assert (list(small), list(large), len(small[SEAL])) == ([SEAL], [SEAL], 40)
    assert (small[SEAL][16:24], large[SEAL][:24]) == (u64(0), small[SEAL][:16] + u64(1))


def test_batches_of_any_size_are_read_whole_and_in_part(server, client, topic):
    dice = random.Random(1)
    sent = []
    for count, size in (1, 0), (3, 1), (1, 15), (500, 100), (40, 4 * KIB), (7, 500 * KIB), (2, 16):
        batch = [Outgoing(dice.randbytes(size), pairs({"n": n}), n) for n in range(count)]
        client.send(topic, batch)
        sent += [message[:3] for message in batch]
    for _ in range(2):
        assert [message[1:4] for message in client.read_all(topic)] == sent
        for offset in [0, 2, 504, 546, len(sent) - 1, *dice.sample(range(len(sent)), 15)]:
            count = dice.choice([1, 2, 45])
            polled = client.poll(topic, Strategy.OFFSET, offset, count=count).messages
            assert [message[1:4] for message in polled] == sent[offset : offset + count]
        server.restart(kill=True)
        client = server.login()


@pytest.mark.parametrize("shift", range(4))
def test_a_plain_payload_that_looks_like_a_seal_is_only_a_payload(client, shift):
    topic = client.make_topic(stream="plain")
    payloads = [bytes(shift) + b"\x03\x80\x04\x00" * 10 * KIB] * 8
    client.send(topic, payloads)
    for _ in range(3):
        assert client.poll(topic, Strategy.OFFSET, 3, count=1).payloads == payloads[:1]


def test_a_retry_is_stored_once(server, client, topic):
    def produce(sequence: int) -> int:
        batch = send_body(topic, encode_batch([b"%d" % sequence]), 1)
        body = u64(1 << 63) + u32(sequence) + u64(0) + batch
        reply = client.call(
            Command.PRODUCE, body, lambda r: (records.Confirmation.read(r), r.u32())
        )
        return reply[0].offset

    assert [produce(1), produce(1), produce(2)] == [0, 0, 1]
    server.restart(kill=True)
    client = server.login()
    assert [produce(2), produce(3)] == [1, 2]
    assert client.payloads(topic) == [b"1", b"2", b"3"]


@pytest.mark.settings({"retention.interval": "10ms"})
def test_retention_and_a_purge_leave_it_readable(server, client, topic):
    payloads = fill(client, topic, mebibytes=4)
    client.update_topic(topic, "events", max_topic_size=2 * MIB)
    wait_until(lambda: client.topic(topic).size <= 2 * MIB, "retention")
    server.restart()
    client = server.login()
    kept = client.payloads(topic)
    assert kept == payloads[-len(kept) :] != payloads
    client.purge_topic(topic)
    client.send(topic, [b"anew"])
    assert client.payloads(topic) == [b"anew"]


def test_no_nonce_repeats_through_kills_and_a_restored_copy(server, client, topic, tmp_path):
    seals = {}
    for run in range(6):
        for number in range(6):
            client.send(topic, [b"%d.%d" % (run, number)], number % 2)
        server.kill()
        for path in segment_files(server):
            for _, extensions, body in read_batches(path.read_bytes()):
                assert seals.setdefault(extensions[SEAL][:24], body) == body
        if run == 1:
            shutil.copytree(server.data_dir, tmp_path / "backup")
        elif run == 3:
            shutil.rmtree(server.data_dir)
            shutil.copytree(tmp_path / "backup", server.data_dir)
        server.start()
        client = server.login()
    assert len(seals) == 36
    assert len({seal[:16] for seal in seals}) == 12


def in_the_clear(envelope, _extensions, body):
    """Of the same size, with an extension that no reader minds in place of the seal."""
    return envelope, {99: bytes(40)}, encode_message(0, b"F" * (len(body) - 48))


def with_field(**fields):
    return lambda envelope, extensions, body: (envelope._replace(**fields), extensions, body)


def with_seal_changed(at):
    return lambda envelope, extensions, body: (
        envelope,
        {SEAL: flipped(extensions[SEAL], at)},
        body,
    )


CHANGES = {
    "body": lambda envelope, extensions, body: (envelope, extensions, flipped(body, len(body) - 1)),
    "salt": with_seal_changed(0),
    "nonce": with_seal_changed(16),
    "tag": with_seal_changed(39),
    "plaintext": in_the_clear,
    "plaintext under a seal": lambda e, seal, body: (e, seal, in_the_clear(e, seal, body)[2]),
    "origin time": with_field(base_record_time=5),
    "producer": with_field(producer=5),
    "no records": with_field(records=0),
}
# The log and the offset that the batch comes from. The third log is of another stream.
MOVES = {"offset": (0, 2), "partition": (1, 1), "stream": (2, 1)}


@pytest.mark.parametrize("size", [20, 64 * KIB])
@pytest.mark.parametrize("forgery", [None, *CHANGES, *MOVES])
def test_a_changed_or_moved_batch_is_refused_despite_right_checksums(
    server, client, topic, forgery, size
):
    client.create_stream("twin", encryption_key=keys.raw(STREAM_KEY))
    payloads = numbered(3, size=size)
    places = (topic, 0), (topic, 1), (client.make_topic(stream="twin"), 0)
    for payload in payloads:
        for place, partition in places:
            client.send(place, [payload], partition)
    server.stop()

    paths = segment_files(server)
    segment = paths[0].read_bytes()
    logs = [read_batches(path.read_bytes()) for path in paths]
    batches = list(logs[0])
    if forgery in CHANGES:
        batches[1] = CHANGES[forgery](*batches[1])
    elif forgery:
        log, offset = MOVES[forgery]
        batches[1] = with_field(base=1)(*logs[log][offset])
    forged = segment[:8192] + b"".join(stored_batch(read_header(segment), *b) for b in batches)
    assert (len(forged), forged == segment) == (len(segment), forgery is None)
    paths[0].write_bytes(forged)

    server.start()
    client = server.login()
    assert client.poll(topic).payloads == (payloads[:1] if forgery else payloads)
    if forgery:
        with refused(Status.CANNOT_DECRYPT):
            client.poll(topic, Strategy.OFFSET, 1)
        assert "fails its authentication; offsets 1 to 1 cannot be read" in server.log
        assert client.poll(topic, Strategy.OFFSET, 2).payloads == payloads[2:]
