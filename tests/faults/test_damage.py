"""Files edited while the server is stopped: a torn tail is set aside, and damage is reported."""

import json
import random
import shutil

import pytest

from harness import KIB, MIB
from harness.batch import MESSAGE_HEADER_BYTES, numbered
from harness.client import refused
from harness.command import Headrace
from harness.protocol import Status, Strategy
from harness.server import ServerError
from harness.storage import fill, flip_byte, locate, segment_files

JUNK = {
    "one byte": b"\x01",
    "zeros": bytes(8 * KIB),
    "noise": random.Random(1).randbytes(100 * KIB),
}


def append(path, data: bytes) -> None:
    with path.open("ab") as file:
        file.write(data)


def check_sends_and_restarts_work(server, topic, payloads) -> None:
    server.start()
    client = server.login()
    assert client.payloads(topic) == payloads
    assert client.send(topic, [b"appended"]).offset == len(payloads)

    server.restart()

    client = server.login()
    assert client.payloads(topic) == [*payloads, b"appended"]
    for offset in range(0, len(payloads), 13):
        assert client.poll(topic, Strategy.OFFSET, offset, count=1).payloads == [payloads[offset]]


@pytest.mark.parametrize("junk", JUNK)
def test_junk_after_the_log_is_set_aside(server, client, topic, junk):
    client.send(topic, numbered(5))
    server.stop()
    (segment,) = segment_files(server)

    append(segment, JUNK[junk])

    check_sends_and_restarts_work(server, topic, numbered(5))
    if any(JUNK[junk]):
        (torn,) = segment.parent.glob("*.torn")
        assert torn.read_bytes() == JUNK[junk]
        assert segment.stem in server.whole_log


def test_a_stale_copy_of_a_batch_after_the_log_is_not_served(server, client, topic):
    client.send(topic, [b"first"])
    (segment,) = segment_files(server)
    end_of_first = segment.stat().st_size
    client.send(topic, [b"second"])
    server.stop()

    append(segment, segment.read_bytes()[end_of_first:])

    check_sends_and_restarts_work(server, topic, [b"first", b"second"])


def test_junk_after_a_sealed_segment_loses_nothing(server, client):
    topic = client.make_topic(segment_size=MIB)
    payloads = fill(client, topic, mebibytes=3)
    server.stop()

    append(segment_files(server)[0], JUNK["noise"])

    check_sends_and_restarts_work(server, topic, payloads)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda index: append(index, JUNK["noise"]),
        lambda index: index.write_bytes(index.read_bytes()[:-5]),
        lambda index: index.write_bytes(b""),
        lambda index: flip_byte(index, index.stat().st_size // 2),
        lambda index: index.unlink(),
    ],
    ids=["junk appended", "cut short", "emptied", "a byte changed", "deleted"],
)
def test_a_spoiled_index_loses_nothing(server, client, spoil):
    topic = client.make_topic(segment_size=MIB)
    payloads = fill(client, topic, mebibytes=4)
    server.stop()
    indexes = list(segment_files(server)[0].parent.glob("*.index"))
    assert len(indexes) >= 3

    for index in indexes:
        spoil(index)

    check_sends_and_restarts_work(server, topic, payloads)


def test_junk_after_the_offset_log_and_the_journals_loses_nothing(server, client):
    topic = client.make_topic(durability="persisted")
    client.send(topic, numbered(5))
    client.store_offset(topic, "reader", 3)
    server.kill()
    (offset_log,) = server.data_dir.glob("logs/0000000000000001/*.segment")

    for path in offset_log, server.data_dir / "journal-0", server.data_dir / "journal-1":
        append(path, JUNK["noise"])

    check_sends_and_restarts_work(server, topic, numbered(5))
    assert server.login().offset(topic, "reader").stored == 3


@pytest.mark.parametrize("part", ["payload", "message header", "batch header"])
@pytest.mark.parametrize(
    ("size", "batch"),
    [(20, 4), (20, 10), (64 * KIB, 4), (64 * KIB, 10)],
    ids=["small batch", "last small batch", "large batch, sealed", "last large batch"],
)
def test_a_damaged_batch_is_reported_and_the_rest_still_reads(server, client, size, batch, part):
    topic = client.make_topic(partitions=2, segment_size=MIB)
    payloads = numbered(11 * 4, size=size)
    for start in range(0, len(payloads), 4):
        client.send(topic, payloads[start : start + 4])
    client.send(topic, [b"another partition"], 1)
    server.stop()
    first, after = 4 * batch, 4 * batch + 4
    segment, position = locate(server, payloads[first])
    back = {"payload": -3, "message header": 10, "batch header": MESSAGE_HEADER_BYTES + 20}[part]

    flip_byte(segment, position - back)
    damaged = segment.read_bytes()
    server.start()

    client = server.login()
    assert client.poll(topic, Strategy.FIRST).payloads == payloads[:first]
    for offset in first, after - 1:
        with refused():
            client.poll(topic, Strategy.OFFSET, offset, consumer="reader", commit=True)
    server.wait_for_log(rf"(?m)^(?=.*{segment.name})(?=.*offset)")
    assert client.offset(topic, "reader") is None
    assert client.payloads(topic, 1) == [b"another partition"]
    assert client.send(topic, [b"appended"]).offset == len(payloads)
    assert client.payloads(topic, start=after) == [*payloads[after:], b"appended"]
    assert segment.read_bytes().startswith(damaged), "damage is never cut off"


def zero_the_header(path) -> None:
    with path.open("r+b") as file:
        file.write(bytes(12 * KIB))


LOSSES = {
    "zeroed header": zero_the_header,
    "emptied": lambda path: path.write_bytes(b""),
    "cut in its header": lambda path: path.write_bytes(path.read_bytes()[:100]),
    "deleted": lambda path: path.unlink(),
    "folder deleted": lambda path: shutil.rmtree(path.parent),
}


@pytest.mark.parametrize("crashes_later", [False, True])
@pytest.mark.parametrize("loss", LOSSES)
def test_the_loss_of_the_newest_segment_is_damage(server, client, loss, crashes_later):
    topic = client.make_topic(segment_size=MIB, durability="persisted")
    payloads = fill(client, topic, mebibytes=1) + numbered(20, size=KIB)
    for payload in payloads[-20:]:
        client.send(topic, [payload])
    if crashes_later:
        server.restart()
    server.kill() if crashes_later else server.stop()
    newest = segment_files(server)[-1]
    first = 0 if loss == "folder deleted" else int(newest.stem)
    headrace = Headrace(server.url, server.data_dir)

    LOSSES[loss](newest)

    report = json.loads(headrace("check . --json", code=1).data)
    (found,) = (finding for finding in report["findings"] if finding["damage"])
    after = found["last_offset"] + 1
    assert found["first_offset"] == first
    assert after < len(payloads) if loss == "zeroed header" else after == len(payloads)
    for kill in True, False:
        server.start()
        with refused(Status.CANNOT_READ):
            server.login().poll(topic, Strategy.OFFSET, first)
        server.kill() if kill else server.stop()
    headrace("check . --repair")
    server.start()
    client = server.login()
    assert client.send(topic, [b"appended"]).offset == len(payloads)
    assert client.poll(topic).payloads == [*payloads[:first], *payloads[after:], b"appended"]


def test_a_lost_segment_can_be_put_back(server, client, topic):
    client.send(topic, numbered(5))
    server.stop()
    (segment,) = segment_files(server)
    content = segment.read_bytes()
    segment.unlink()
    server.start()
    assert "offsets 0 to 4 are missing" in server.log
    server.login().send(topic, [b"appended"])
    server.stop()

    segment.write_bytes(content)

    server.start()
    assert server.login().payloads(topic) == [*numbered(5), b"appended"]


def test_following_the_advice_for_an_old_catalog_leaves_no_false_damage(server, client, topic):
    client.send(topic, [b"kept"])
    server.stop()
    catalog = server.data_dir / "catalog.db"
    old = catalog.read_bytes()
    server.start()
    client = server.login()
    client.send(client.make_topic("later"), numbered(100))
    server.stop()
    catalog.write_bytes(old)
    (server.data_dir / "catalog.spare").unlink()

    with pytest.raises(ServerError, match=r"delete catalog\.op"):
        server.start()
    (server.data_dir / "catalog.op").unlink()
    with pytest.raises(ServerError, match=r"logs/0+11 is newer .* move it"):
        server.start()
    shutil.rmtree(segment_files(server)[1].parent)
    server.start()

    client = server.login()
    fresh = client.make_topic("fresh")
    client.send(fresh, numbered(3))
    server.restart(kill=True)
    client = server.login()
    assert client.send(fresh, [b"next"]).offset == 3
    assert client.payloads(topic) == [b"kept"]


def test_a_log_cut_below_its_durable_end_does_not_reissue_offsets(server, client, topic):
    for payload in numbered(5):
        client.send(topic, [payload])
    server.stop()
    segment, position = locate(server, numbered(5)[3])

    segment.write_bytes(segment.read_bytes()[:position])
    server.start()

    client = server.login()
    assert client.poll(topic).payloads == numbered(3)
    assert client.send(topic, [b"appended"]).offset == 5
    assert client.payloads(topic, start=5) == [b"appended"]
    server.wait_for_log(segment.name)
