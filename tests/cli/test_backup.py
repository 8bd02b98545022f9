"""`headrace backup` and `restore`: what comes back, what is copied, and what is refused."""

import itertools
import random
import shutil
import signal
import struct
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import pytest
from xxhash import xxh3_64_intdigest

from harness import KIB, MIB, changes, keys
from harness.barriers import STATE_NAME, Barrier
from harness.batch import BATCH_HEADER_BYTES, MESSAGE_HEADER_BYTES, encode_batch
from harness.client import send_body
from harness.command import Headrace, finish
from harness.kafka_batch import Record
from harness.kafka_batch import encode_batch as kafka_batch
from harness.kafka_client import EARLIEST, WITH_KAFKA, Code, KafkaClient
from harness.kafka_groups import Member
from harness.protocol import HEADER_BYTES, Command
from harness.proxy import Proxy
from harness.server import Server, ServerError
from harness.state import visible_state
from harness.storage import fill, flip_byte, locate
from harness.threads import repeating
from harness.waiting import DEADLINE_SECONDS, wait_until
from harness.wire import Group, permissions, u64

SERVER_KEY = keys.key(0)
SETTINGS = WITH_KAFKA | {"retention.interval": "20ms", "encryption.key": keys.text(SERVER_KEY)}
NAME = "shop.events"

pytestmark = pytest.mark.settings(SETTINGS)


@pytest.fixture
def kafka_of() -> Iterator[Callable[[Server], KafkaClient]]:
    with ExitStack() as stack:
        yield lambda server: stack.enter_context(closing(KafkaClient(server.kafka_port)))


@pytest.fixture
def saved(tmp_path: Path) -> Path:
    return tmp_path / "saved"


@pytest.fixture
def restored(headrace, new_server) -> Callable[[], Server]:
    """Starts a server on a restore of `saved`."""

    def start() -> Server:
        server = new_server(SETTINGS)
        headrace("restore saved --data-dir", server.data_dir)
        server.start()
        return server

    return start


def files_in(directory: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in sorted(directory.iterdir())}


def batch_files(directory: Path) -> list[Path]:
    return sorted(directory.glob("*.batches"))


def offsets_of(report: dict) -> dict[tuple[str, int], int]:
    return {(p["topic"], p["partition"]): p["end_offset"] for p in report["partitions"]}


def catalog_of(client) -> dict:
    """What root sees, but for the figures that depend on the messages."""
    state = visible_state(client)
    return state | {
        "streams": [(s.id, s.name, s.created) for s in state["streams"]],
        "topics": [
            (t.id, t.name, t.created, t.explicit, t.defaulted, [p.created for p in t.partitions])
            for t in state["topics"]
        ],
    }


@contextmanager
def stalled_backup(headrace: Headrace, server: Server, reads: int):
    """A backup that waits, after that many reads of batches, until the event is set."""
    reached, go_on, count = threading.Event(), threading.Event(), itertools.count()

    def stall(frame: bytes) -> None:
        (code,) = struct.unpack_from("<I", frame, 196)
        is_read = code == Command.READ_BACKUP.code and frame[HEADER_BYTES:][:8] != u64(0)
        if is_read and next(count) == reads:
            reached.set()
            go_on.wait(DEADLINE_SECONDS)

    with closing(Proxy(server)) as proxy:
        proxy.on_request = stall
        try:
            with headrace.start(f"backup saved --url iggy://iggy:iggy@{proxy.address}") as process:
                assert reached.wait(DEADLINE_SECONDS)
                yield process, go_on
        finally:
            go_on.set()


# What comes back.


def test_a_backup_under_load_restores_to_exactly_its_cut(
    headrace, server, client, kafka_of, restored
):
    topic = client.make_topic(partitions=4, segment_size=MIB)
    client.create_group(topic, "mailers")
    iggy, kafka, rng = server.login(), kafka_of(server), random.Random(1)
    member, other = Member(kafka, "billing"), server.login()
    iggy.join(topic, "mailers")

    def chain() -> None:
        """Each write follows from the one before, so a cut holds a prefix of them."""
        offset = iggy.send(topic, [rng.randbytes(rng.choice([9, 40 * KIB]))], 0).offset
        kafka.append(NAME, kafka_batch([Record(rng.randbytes(99), b"key")], "zstd"), 1)
        iggy.store_offset(topic, "reader", offset)
        iggy.store_offset(topic, Group("mailers"), offset)
        assert member.commit(NAME, offset + 1, 1, metadata="note") == Code.NONE

    with repeating(chain, lambda: other.send(topic, [b"other"] * 20, 2)):
        reports = []
        for _ in range(4):
            wanted = client.partition(topic).messages + 30
            wait_until(lambda n=wanted: client.partition(topic).messages > n, "more messages")
            reports.append(headrace.json("backup saved"))
        cut = offsets_of(reports[-1])
        wait_until(lambda: client.partition(topic).messages > cut["events", 0], "a later message")

    copy = restored()
    root, theirs = copy.login(), kafka_of(copy)
    for partition in range(4):
        end = cut["events", partition]
        assert root.read_all(topic, partition) == client.read_all(topic, partition)[:end]
        assert theirs.list_offset(NAME, partition=partition).offset == end
    batches = [batch.data for batch in theirs.batches(NAME, partition=1)]
    assert batches == [batch.data for batch in kafka.batches(NAME, partition=1)][: cut["events", 1]]
    committed = Member(theirs, "billing").committed(NAME, 1)
    assert committed.metadata == "note"
    steps = [cut["events", 0], cut["events", 1]]
    steps += [root.offset(topic, who).stored + 1 for who in ("reader", Group("mailers"))]
    steps += [committed.committed_offset]
    assert steps == sorted(steps, reverse=True) and steps[0] - steps[-1] <= 1
    assert root.send(topic, [b"new"]).offset == cut["events", 0]


def test_the_catalog_comes_back_under_a_new_change_log(headrace, client, kafka_of, saved, restored):
    client.delete_topic(client.make_topic("gone"))
    topic = client.make_topic(partitions=2, kafka_name="alias", durability="persisted")
    client.create_stream("empty")
    client.create_group(topic, "mailers")
    client.create_user("alice", "secret", permissions(topics={(0, 0): ["poll"]}))
    token = client.create_token("laptop")
    client.send(topic, [b"a", b"b"])
    barrier = Barrier(client).define(topic, pins=True)
    cut = barrier.trigger()
    report = headrace.json("backup --to saved")
    assert (report["group"], report["epoch"], report["encrypted"]) == (None, None, False)
    assert {path.stat().st_mode & 0o777 for path in saved.iterdir()} == {0o600}
    assert saved.stat().st_mode & 0o777 == 0o700

    copy = restored()
    root = copy.login(token)
    assert catalog_of(root) == catalog_of(client)
    assert copy.login("alice", "secret").payloads(topic) == [b"a", b"b"]
    assert kafka_of(copy).values("alias") == [b"a", b"b"]
    assert Barrier(root).cuts() == [cut]
    assert Barrier(root).trigger().epoch == 2
    before = changes.changes(client, changes.LATEST)
    assert changes.changes(root, changes.LATEST).log_id != before.log_id
    assert changes.changes(root, before.next).status == changes.RESET
    assert len(changes.read_state(root, groups=[changes.USERS])) == 2
    assert "another server" in headrace.refusal("backup saved --url", copy.url)
    copy.restart(kill=True)
    assert copy.login().payloads(topic) == [b"a", b"b"]


def test_a_group_brings_only_its_topics(headrace, client, restored):
    inside, beside = client.make_topic(), client.make_topic("beside")
    elsewhere = client.make_topic(stream="other")
    grants = permissions(streams={1: ["poll"]}, topics={(0, 0): ["poll"], (0, 1): ["send"]})
    client.create_user("alice", "secret", grants)
    for topic in inside, beside, elsewhere:
        client.send(topic, [b"of " + topic.topic.encode()] * 3)
        client.store_offset(topic, "reader", 1)
    Barrier(client, "rest").define(elsewhere).trigger()
    Barrier(client).define(inside).trigger()
    report = headrace.json("backup saved --group sales")
    assert (report["group"], report["epoch"]) == ("sales", 2)
    assert "cut 3 of sales" in headrace("backup saved --barrier sales").text
    assert "the barrier group sales" in headrace.refusal("backup saved")
    assert "barrier group" in headrace.refusal("backup more --group salse")

    root = restored().login()
    topics = {(s.name, t.name) for s in root.streams() for t in root.topics(s.id)}
    assert topics == {("shop", "events"), ("kafka", STATE_NAME)}
    assert root.user("alice").permissions == permissions(topics={(0, 0): ["poll"]})
    assert root.offset(inside, "reader").stored == 1
    assert [group.name for group in Barrier(root, "").describe()] == ["sales"]
    assert Barrier(root).locate(inside) == (3, [3])
    assert Barrier(root, "rest").define(inside).cuts() == []
    assert Barrier(root, "rest").trigger().epoch == 2


def test_an_encrypted_stream_stays_encrypted(headrace, client, new_server, saved, restored):
    client.create_stream("shop", encryption_key=keys.raw(keys.key(1)))
    topic, emptied = client.make_topic(), client.make_topic("emptied", message_expiry="1ms")
    payloads = [b"top secret", b"top secret" * 9000]
    for payload in payloads:
        client.send(topic, [payload])
    client.send(emptied, [b"top secret"] * 3)
    wait_until(lambda: client.partition(emptied).messages == 0, "the messages to expire")
    assert "encryption.key" in headrace("backup saved").text
    stored = b"".join(files_in(saved).values())
    for secret in b"top secret", *keys.spellings(keys.key(1)), *keys.spellings(SERVER_KEY):
        assert secret not in stored

    root = restored().login()
    root.send(topic, [b"new"])
    assert root.payloads(topic) == [*payloads, b"new"]
    assert root.payloads(emptied) == []
    assert root.send(emptied, [b"new"]).offset == 3
    keyless = new_server()
    assert "encryption.key" in headrace("restore saved --data-dir", keyless.data_dir).text
    with pytest.raises(ServerError, match=r"encryption\.key"):
        keyless.start()


def test_the_largest_batch_is_copied(headrace, client, topic, saved, restored):
    count = 256
    room = 64 * MIB - HEADER_BYTES - len(send_body(topic, b"", count)) - BATCH_HEADER_BYTES
    size, rest = divmod(room - count * MESSAGE_HEADER_BYTES, count)
    payloads = [bytes([i]) * (size + (i < rest)) for i in range(count)]
    assert len(send_body(topic, encode_batch(payloads), count)) == 64 * MIB - HEADER_BYTES
    for batch in [b"before"], payloads, [b"after"]:
        client.send(topic, batch)
    headrace("backup saved")
    assert [path.stat().st_size > 64 * MIB for path in batch_files(saved)] == [False, True, False]
    assert restored().login().payloads(topic) == [b"before", *payloads, b"after"]
    shutil.rmtree(saved)


# Backing up again.


def test_only_what_is_new_is_copied(headrace, client, topic, saved, restored):
    payloads = fill(client, topic, mebibytes=2)
    assert headrace.json("backup saved")["copied_bytes"] > 2 * MIB
    assert headrace.json("backup saved")["copied_bytes"] < KIB
    client.send(topic, [b"x" * 5000])
    report = headrace.json("backup saved")
    assert 5000 < report["copied_bytes"] < 5000 + KIB
    stored = files_in(saved)
    assert report["bytes"] == sum(map(len, stored.values())) - len(stored["manifest"])

    for spoil in Path.unlink, lambda path: path.write_bytes(b"short"):
        spoil(batch_files(saved)[0])
        assert headrace.json("backup saved")["copied_bytes"] > 2 * MIB
    assert restored().login().payloads(topic) == [*payloads, b"x" * 5000]


def test_what_the_server_has_removed_goes(headrace, server, client, kafka_of, saved, restored):
    topic, purged, deleted = (client.make_topic(name) for name in ("events", "purged", "deleted"))
    for marker in b"first", b"second":
        for each in topic, purged, deleted:
            client.send(each, [marker + b" of " + each.topic.encode()] * 10)
        headrace("backup saved")
    assert kafka_of(server).delete_records(NAME, 13).error_code == Code.NONE
    client.purge_topic(purged)
    client.send(purged, [b"fresh"])
    client.delete_topic(deleted)
    assert headrace.json("backup saved")["copied_bytes"] < KIB
    assert len(batch_files(saved)) == 2
    assert b"first" not in b"".join(files_in(saved).values())

    copy = restored()
    root = copy.login()
    assert kafka_of(copy).list_offset(NAME, EARLIEST).offset == 13
    assert root.read_all(topic) == client.read_all(topic)
    assert root.partition(topic).messages == 7
    assert root.payloads(purged) == [b"fresh"]
    assert root.topic(deleted) is None


def test_an_expired_tombstone_does_not_bring_its_key_back(
    headrace, server, client, kafka_of, restored
):
    options = {"compaction_dirty_percent": "0", "tombstone_retention": "1ms"}
    client.make_topic(cleanup_policy="compact", **options)
    kafka = kafka_of(server)
    kafka.append(NAME, kafka_batch([Record(b"old", b"gone"), Record(b"stays", b"kept")]))
    headrace("backup saved")
    kafka.append(NAME, kafka_batch([Record(None, b"gone")]))
    wait_until(lambda: list(kafka.records(NAME)) == [1], "the tombstone to expire")
    headrace("backup saved")
    theirs = kafka_of(restored())
    assert theirs.records(NAME) == kafka.records(NAME)
    assert theirs.append(NAME, kafka_batch([Record(b"new", b"key")])) == 3


def test_retention_waits_for_a_backup(headrace, server, client, kafka_of, restored):
    topic, witness = client.make_topic(), client.make_topic("witness")
    client.send(topic, [b"a", b"b"])
    with stalled_backup(headrace, server, reads=0) as (process, go_on):
        assert "in use" in headrace.refusal("backup saved")
        assert "in use" in headrace.refusal("restore saved --check")
        assert kafka_of(server).delete_records(NAME, 1).error_code == Code.POLICY_VIOLATION
        client.update_topic(topic, "events", message_expiry="1ms")
        client.delete_topic(witness)
        client.make_topic("witness", message_expiry="1ms")
        for _ in range(2):
            client.send(witness, [b"x"])
            wait_until(lambda: client.partition(witness).messages == 0, "a pass of retention")
        assert client.payloads(topic) == [b"a", b"b"]
        go_on.set()
        finish(process)
    wait_until(lambda: client.payloads(topic) == [], "retention to go on")
    assert restored().login().payloads(topic) == [b"a", b"b"]


# Failures.


@pytest.mark.parametrize("victim", ["backup", "server", "connection"])
@pytest.mark.parametrize("reads", [0, 2])
def test_a_broken_run_leaves_the_last_backup_whole(
    headrace, server, client, kafka_of, saved, restored, victim, reads
):
    topic = client.make_topic(partitions=3)
    client.send(topic, [b"old"])
    headrace("backup saved")
    before = files_in(saved)
    for partition in range(3):
        client.send(topic, [b"new"], partition)
    with stalled_backup(headrace, server, reads) as (process, go_on):
        if victim == "backup":
            process.kill()
            finish(process, -signal.SIGKILL)
            assert files_in(saved).items() > before.items()
        else:
            server.kill()
            if victim == "connection":
                server.start()  # so that a new one would succeed
            go_on.set()
            assert f"partition {reads}: read the backup" in finish(process, 1).errors
            assert files_in(saved) == before
    if victim == "server":
        server.start()
    root = restored().login()
    assert [root.payloads(topic, partition) for partition in range(3)] == [[b"old"], [], []]

    kafka = kafka_of(server)
    wait_until(lambda: kafka.delete_records(NAME, 1).error_code == Code.NONE, "the pin to go")
    headrace("backup saved")
    assert len(batch_files(saved)) == 3
    root = restored().login()
    assert [root.payloads(topic, partition) for partition in range(3)] == [[b"new"]] * 3


def test_damage_on_the_server_fails_the_backup(headrace, server, client, topic, saved):
    client.send(topic, [b"precious"])
    server.stop()
    flip_byte(*locate(server, b"precious"))
    server.start()
    assert "shop/events, partition 0" in headrace.refusal("backup saved")
    assert "manifest is missing" in headrace.refusal("restore saved --check")
    assert list(files_in(saved)) == ["lock"]


def test_each_spoilt_file_is_named_and_nothing_is_written(headrace, client, saved, tmp_path):
    topic = client.make_topic(partitions=2)
    for partition in 0, 1, 0:
        client.send(topic, [b"payload"], partition)
        client.store_offset(topic, "reader", 0)
        headrace("backup saved")
    (saved / "lock").unlink()
    originals = files_in(saved)
    assert len(originals) == 6
    for name, data in originals.items():
        places = 0, len(data) // 2, len(data) - 1
        flipped = [data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :] for at in places]
        for spoilt in *flipped, data[:-1], b"", data + b"\0", None:
            if spoilt is None:
                (saved / name).unlink()
            else:
                (saved / name).write_bytes(spoilt)
            assert name in headrace.refusal("restore saved --data-dir target")
            assert not (tmp_path / "target").exists()
        assert name in headrace.refusal("restore saved --check")
        (saved / name).write_bytes(data)
    headrace("restore saved --check --data-dir target")
    assert not (tmp_path / "target").exists()
    assert files_in(saved) == originals


def test_sound_checksums_do_not_hide_a_newer_format_or_a_bad_batch(headrace, client, topic, saved):
    def store(rest: bytes) -> None:
        (saved / "manifest").write_bytes(u64(xxh3_64_intdigest(rest)) + rest)

    client.send(topic, [b"payload"])
    headrace("backup saved")
    rest = (saved / "manifest").read_bytes()[8:]
    store(rest.replace(b"HRBACKUP\1", b"HRBACKUP\2"))
    for words in "restore saved --check", "backup saved":
        assert "manifest has format 2" in headrace.refusal(words)

    (path,) = batch_files(saved)
    assert rest.endswith(u64(xxh3_64_intdigest(path.read_bytes())))
    path.write_bytes(path.read_bytes().replace(b"payload", b"PAYLOAD"))
    store(rest[:-8] + u64(xxh3_64_intdigest(path.read_bytes())))
    assert f"{path.name}: the batch at offset 0" in headrace.refusal("restore saved --check")


def test_no_directory_is_written_over(headrace, server, tmp_path):
    headrace("backup saved")
    (tmp_path / "home").mkdir()
    headrace.file("home/notes.txt", b"mine")
    for words in "backup", "restore saved --data-dir":
        assert "holds notes.txt" in headrace.refusal(words, "home")
        assert "Not a directory" in headrace.refusal(words, "home/notes.txt")
        assert "in use" in headrace.refusal(words, server.data_dir)
    assert "already" in headrace.refusal("restore saved --data-dir saved")
    assert "No such file" in headrace.refusal("restore nowhere --data-dir target")
    assert files_in(tmp_path / "home") == {"notes.txt": b"mine"}
    assert sorted(path.name for path in tmp_path.iterdir()) == ["home", "saved"]
    headrace("restore saved --data-dir target")
    assert "already" in headrace.refusal("restore saved --data-dir target")


def test_a_failed_write_is_cleaned_up_after(headrace, client, topic, saved, tmp_path):
    fill(client, topic, mebibytes=2)
    limited = "ulimit -f 1024; ! headrace "
    assert "too large" in headrace.shell(limited + "backup saved")
    assert list(files_in(saved)) == ["lock"]
    headrace("backup saved")
    assert "too large" in headrace.shell(limited + "restore saved --data-dir target")
    assert list(files_in(tmp_path / "target")) == ["lock"]
    headrace("restore saved --data-dir target")


def test_no_server_starts_on_a_restore_that_lacks_its_catalog(headrace, new_server):
    headrace("backup saved")
    server = new_server()
    headrace("restore saved --data-dir", server.data_dir)
    for path in server.data_dir.glob("catalog.*"):
        path.unlink()
    with pytest.raises(ServerError, match=r"catalog\.db"):
        server.start()


def test_only_root_may(headrace, server, client, saved):
    client.create_user("alice", "secret", permissions("manage_servers", "manage_streams"))
    url = f"iggy://alice:secret@{server.address}"
    assert "only root" in headrace.refusal("backup saved --url", url)
    assert list(files_in(saved)) == ["lock"]


@pytest.mark.parametrize(
    ("words", "hint"),
    [
        ("backup", "name the backup's directory"),
        ("backup a --to b", "once"),
        ("backup a -g x --barrier y", "not both"),
        ("restore a", "--data-dir"),
        ("restore a --to b", "--data-dir"),
        ("restore --check", "name the backup's directory"),
    ],
)
def test_bad_usage_is_explained(offline, words, hint):
    assert hint in offline.refusal(words, code=2)


def test_the_examples_in_the_help_work_and_a_terminal_sees_progress(headrace, client, terminal):
    topic = client.make_topic()
    client.send(topic, [b"a", b"b"])
    Barrier(client).define(topic)
    for name in "backup", "restore":
        text = headrace(name, "--help").text
        for example in text.split("Examples:\n")[1].split("\n\n")[0].splitlines():
            headrace.shell(example)
    for words in "backup saved", "restore saved --check":
        terminal.shown = ""
        with headrace.start(words, stderr=terminal.device) as process:
            finish(process)
        terminal.wait_for(r"\[#* *\] +\d+%  2 messages.*\r\x1b\[K")
