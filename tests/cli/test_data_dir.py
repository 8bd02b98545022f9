"""`headrace check` and `headrace reset-root`, on the directory of a server that has stopped."""

import os
import re
from contextlib import closing

import pytest

from harness import MIB, changes, keys
from harness.batch import numbered
from harness.client import EvictedError, RefusedError
from harness.command import Headrace, finish
from harness.kafka_batch import Sequenced, encode_batch
from harness.kafka_client import WITH_KAFKA, KafkaClient
from harness.session_client import SessionClient
from harness.state import visible_state
from harness.storage import files_under, fill, flip_byte, locate, segment_files

pytestmark = pytest.mark.settings(WITH_KAFKA | {"encryption.key": keys.text(keys.key(0))})


@pytest.fixture
def headrace(server) -> Headrace:
    """It finds the directory as the server would."""
    headrace = Headrace(server.url, server.data_dir.parent)
    headrace.environment["HEADRACE_DATA_DIR"] = str(server.data_dir)
    return headrace


def send_in_pairs(client, topic, count=10) -> list[bytes]:
    payloads = numbered(count, size=30)
    for start in range(0, count, 2):
        client.send(topic, payloads[start : start + 2])
    return payloads


@pytest.mark.parametrize("kill", [False, True])
def test_a_sound_directory_is_counted_and_left_as_it_is(headrace, server, client, kill):
    send_in_pairs(client, client.make_topic(partitions=3, durability="persisted"))
    assert "in use" in headrace.refusal("check")
    server.kill() if kill else server.stop()
    before = files_under(server.data_dir)

    text = headrace("check").text

    assert re.fullmatch(r"Read 3 partitions, with 10 messages in .*\nNothing is damaged\.\n", text)
    assert headrace.json("check --data-dir", server.data_dir)["message_count"] == 10
    assert "not both" in headrace.refusal("check one --data-dir other", code=2)
    assert files_under(server.data_dir) == before


def test_damage_is_named_then_set_aside_and_readers_step_over_it(headrace, server, client, topic):
    payloads = send_in_pairs(client, topic)
    client.store_offset(topic, "reader", 1)
    server.stop()
    for offset in 2, 9:
        flip_byte(*locate(server, payloads[offset]))
    (segment,) = segment_files(server)
    damaged = segment.read_bytes()

    output = headrace("check", code=1)
    for offsets in "2 to 3", "8 to 9":
        line = rf"shop/events, partition 0: logs/\w+/{segment.name}, bytes \d+ to \d+ are damaged"
        assert re.search(rf"{line}, and held offsets {offsets}\n", output.text)
    assert "2 places are damaged; --repair" in output.errors

    report = headrace.json("check --repair")
    assert [(f["first_offset"], f["last_offset"]) for f in report["findings"]] == [(2, 3), (8, 9)]
    for found in report["findings"]:
        kept = (server.data_dir / found["kept_in"]).read_bytes()
        assert kept == damaged[found["first_byte"] : found["last_byte"] + 1]
    server.start()
    client = server.login()
    left = payloads[:2] + payloads[4:8]
    assert client.offset(topic, "reader").stored == 1
    assert client.send(topic, [b"new"]).offset == 10
    assert client.poll(topic).payloads == [*left, b"new"]
    with closing(KafkaClient(server.kafka_port)) as kafka:
        assert list(kafka.records("shop.events")) == [0, 1, 4, 5, 6, 7, 10]
    headrace("backup saved")
    (listed,) = headrace.json("partition list shop/events")
    assert (listed["start_offset"], listed["end_offset"], listed["message_count"]) == (0, 11, 7)
    assert "damaged" not in server.log


def test_a_sector_that_was_copied_as_zeros_is_repaired_for_producers_and_trims(
    headrace, server, client, topic
):
    def batch(sequence: int) -> bytes:
        return encode_batch([b"%04d" % sequence * 250], producer=Sequenced(producer, 0, sequence))

    with closing(KafkaClient(server.kafka_port)) as kafka:
        producer = kafka.call("InitProducerId", transactional_id=None).producer_id
        for sequence in range(20):
            kafka.append("shop.events", batch(sequence))
    server.stop()
    (segment,) = segment_files(server)
    with segment.open("r+b") as file:
        file.seek(4 * 4096)
        file.write(bytes(4096))

    (found,) = headrace.json("check --repair")["findings"]

    server.start()
    lost = range(found["first_offset"], found["last_offset"] + 1)
    with closing(KafkaClient(server.kafka_port)) as kafka:
        assert [kafka.append("shop.events", batch(sequence)) for sequence in (19, 20)] == [19, 20]
        assert len(lost) <= 5 and set(kafka.records("shop.events")) == set(range(21)) - set(lost)
        assert kafka.delete_records("shop.events", 18).low_watermark == 18


def test_an_encrypted_stream_is_repaired_without_its_key(headrace, server, client):
    client.create_stream("shop", encryption_key=keys.raw(keys.key(1)))
    topic = client.make_topic()
    payloads = send_in_pairs(client, topic)
    server.stop()
    (segment,) = segment_files(server)
    flip_byte(segment, segment.stat().st_size - 1)

    assert "offsets 8 to 9; set aside in" in headrace("check --repair").text

    server.start()
    client = server.login()
    client.send(topic, [b"new"])
    assert client.poll(topic).payloads == [*payloads[:8], b"new"]
    with closing(KafkaClient(server.kafka_port)) as kafka:
        assert kafka.values("shop.events") == [*payloads[:8], b"new"]


def test_indexes_are_rebuilt_as_they_were(headrace, server, client):
    fill(client, client.make_topic(segment_size=MIB), mebibytes=3)
    server.stop()
    first, second, *_ = sorted(server.data_dir.glob("logs/*/*.index"))
    sound = first.read_bytes(), second.read_bytes()
    flip_byte(first, 50)
    second.unlink()

    assert "unsound from byte 48 on" in headrace("check").text
    headrace("check --repair")

    for index, before in zip((first, second), sound, strict=True):
        assert len(index.read_bytes()) >= len(before) - 48 > 0  # the mark at the very end is spare
        assert before.startswith(index.read_bytes())


def test_a_torn_tail_is_foretold_and_is_no_damage(headrace, server, client, topic):
    payloads = send_in_pairs(client, topic)
    server.stop()
    with segment_files(server)[0].open("ab") as segment:
        segment.write(b"half a batch")

    assert "a torn tail of 12 bytes at offset 10" in headrace("check").text
    assert not list(server.data_dir.rglob("*.torn"))
    headrace("check --repair")
    assert [path.read_bytes() for path in server.data_dir.rglob("*.torn")] == [b"half a batch"]
    server.start()
    assert server.login().payloads(topic) == payloads


def test_a_partition_beyond_repair_does_not_stop_the_others(headrace, server, client):
    topic = client.make_topic(partitions=3)
    for partition in range(3):
        client.send(topic, [b"of %d" % partition], partition)
    server.stop()
    first, second, _ = segment_files(server)
    first.write_bytes(second.read_bytes())
    flip_byte(*locate(server, b"of 2"))

    output = headrace("check --repair", code=1)

    assert re.search("partition 0: .* belongs to another log", output.text)
    assert re.search("partition 2: .* held offset 0; set aside", output.text)
    assert "1 place is damaged; remove the cause" in output.errors
    assert first.read_bytes() == second.read_bytes()


@pytest.mark.parametrize("by", ["check --repair", "the server"])
def test_a_damaged_catalog_is_made_anew_from_its_spare(headrace, server, client, topic, by):
    payloads = send_in_pairs(client, topic)
    client.create_user("alice", "secret")
    before = changes.changes(client, changes.LATEST)
    server.stop()
    catalog = server.data_dir / "catalog.db"
    flip_byte(catalog, catalog.read_bytes().rindex(b"$argon2id$"))
    damaged = catalog.read_bytes()

    assert "catalog.db is damaged at the entry" in headrace("check", code=1).text
    said = "" if by == "the server" else headrace(by).text
    server.start()

    assert "made anew from catalog.spare" in said + server.log
    assert [path.read_bytes() for path in server.data_dir.glob("*.damaged")] == [damaged]
    server.login("alice", "secret")
    assert server.login().payloads(topic) == payloads
    assert changes.changes(server.login(), before.next).status == changes.RESET


@pytest.mark.parametrize("words", ["check", "check --repair", "reset-root --generate"])
def test_what_is_no_data_directory_is_refused_without_a_trace(headrace, server, words):
    headrace("backup saved")
    empty = headrace.directory / "empty"
    empty.mkdir()
    assert "empty is no data directory" in headrace.refusal(words, "empty")
    assert "restore --check" in headrace.refusal(words, "saved")
    assert "No such file" in headrace.refusal(words, "missing")
    assert not list(empty.iterdir()) and not (headrace.directory / "missing").exists()
    if words != "check" and os.geteuid() == 0:
        server.stop()
        os.chown(server.data_dir / "lock", 4321, -1)
        assert "run this as that user" in headrace.refusal(words)


def test_root_gets_a_new_password_and_nothing_else_changes(headrace, server, client, topic):
    payloads = send_in_pairs(client, topic)
    token = client.create_token("laptop")
    session = SessionClient(server).login()
    before, state = changes.changes(client, changes.LATEST), visible_state(client)
    assert "in use" in headrace.refusal("reset-root --generate")
    server.kill()

    assert "3 to 100 bytes" in headrace.refusal("reset-root --new-password-file -", stdin=b"x\n")
    text = headrace("reset-root --new-password-file -", stdin=b"hunter2\n").text

    assert "whose name is iggy" in text and "1 access token" in text and "hunter2" not in text
    server.start()
    with pytest.raises((RefusedError, EvictedError)):
        server.login()
    with pytest.raises((RefusedError, EvictedError)):
        session.rebind()
    root = server.login("iggy", "hunter2")
    assert (root.payloads(topic), visible_state(root)) == (payloads, state)
    kinds = [each.kind for each in changes.read_log(server.login(token), before.next)]
    assert changes.Kind.PASSWORD_CHANGED in kinds


def test_the_password_is_made_up_or_asked_for(headrace, server, terminal):
    server.stop()
    password = headrace.json("reset-root --generate")["password"]
    server.start()
    server.login("iggy", password)
    server.stop()

    with headrace.start("reset-root", stdin=terminal.device, stderr=terminal.device) as process:
        for prompt in "New password", "Once more":
            terminal.wait_for(prompt)
            terminal.type(b"hunter2\n")
        finish(process)
    terminal.wait_for(r"Once more: .*\n")
    assert "hunter2" not in terminal.shown
    server.start()
    server.login("iggy", "hunter2")


@pytest.mark.parametrize("name", ["check", "reset-root"])
def test_the_examples_in_the_help_work(headrace, server, name):
    server.stop()
    (headrace.directory / "stopped-data").symlink_to(server.data_dir)
    headrace.file("new-password", b"hunter2\n")
    examples = re.findall(r"^  (headrace .*)", headrace(name, "--help").text, re.MULTILINE)
    assert len(examples) == 2
    for example in examples:
        assert headrace.shell(example)
