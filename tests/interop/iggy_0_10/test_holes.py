"""Iggy's offsets have no holes, and its SDKs count on that in places. Ours can have them."""

import pytest

from harness import MIB
from harness.batch import Outgoing, encode_batch
from harness.checkpoints import Claim
from harness.kafka_batch import Record, encode_record, seal
from harness.newer_sdks import PYTHON_VERSIONS, RUST, Sdk
from harness.waiting import wait_until
from harness.wire import pairs

pytestmark = [
    pytest.mark.peer,
    pytest.mark.timeout(1800),  # the first test waits for the build
    pytest.mark.parametrize("commit_on_read", [False, True], ids=["manual", "on-read"]),
    pytest.mark.parametrize(
        ("sdk_name", "subscribe"),
        [(RUST, Sdk.open_reader), *((version, Sdk.join) for version in PYTHON_VERSIONS)],
    ),
]

WAITING_READS = 106, 107, 109  # dev3 has none of them, and polls without a pause on any topic
REQUEST_CODE = slice(196, 200)


@pytest.fixture
def sdk(proxy, new_sdk) -> Sdk:
    return new_sdk(proxy.address)


def expect(sdk: Sdk, offsets: list[int]) -> None:
    """Each payload here starts with its offset."""
    found = [(each.offset, int(each.payload.split()[0])) for each in sdk.take(len(offsets))]
    assert found == [(offset, offset) for offset in offsets]


def expect_rest(sdk: Sdk, proxy) -> None:
    """With nothing to read, the SDK waits on the server, and does not ask again and again."""
    codes = []
    proxy.on_request = lambda frame: codes.append(int.from_bytes(frame[REQUEST_CODE], "little"))
    sdk.read(wait_ms=300)
    assert (sdk.received, sdk.read_errors) == ([], [])
    assert sum(code in WAITING_READS for code in codes) <= 4


def copied(*offsets: int, end: int) -> bytes:
    body = b"".join(encode_record(at - offsets[0], Record(b"%d" % at)) for at in offsets)
    return seal(body, len(offsets), base_offset=offsets[0], last_delta=end - offsets[0] - 1)


@pytest.mark.settings({"retention.interval": "20ms"})
def test_a_compacted_topic(client, sdk, proxy, subscribe, commit_on_read):
    topic = client.make_topic(
        segment_size=MIB, cleanup_policy="compact", compaction_dirty_percent="0"
    )
    keys = [f"once {n}" if n % 7 == 3 else "often" for n in range(200)]
    messages = [
        Outgoing((b"%d" % n).ljust(8000), pairs({"kafka.v": "\x01", "kafka.key": key}))
        for n, key in enumerate(keys)
    ]
    for start in range(0, 200, 5):
        client.send(topic, messages[start : start + 5])
    kept = sorted({key: offset for offset, key in enumerate(keys)}.values())
    wait_until(lambda: client.poll(topic).offsets == kept, "compaction")

    subscribe(sdk, topic, "audit", count=4, commit_on_read=commit_on_read)
    expect(sdk, kept)
    expect_rest(sdk, proxy)


def test_a_copy_that_ends_in_a_hole(server, client, sdk, proxy, subscribe, commit_on_read):
    topic = client.make_topic(kafka_sync="on", consumer_offset_durability="persisted")
    claim = Claim(client, topic)
    claim.append(b"a", copied(1000, 1003, 1004, 1010, end=1015), is_copy=True)
    claim.append(b"b", is_copy=True, end=2000)
    subscribe(sdk, topic, "audit", count=3, commit_on_read=commit_on_read)
    expect(sdk, [1000, 1003, 1004, 1010])
    expect_rest(sdk, proxy)

    claim.append(b"c", is_copy=True, end=2**40)
    expect_rest(sdk, proxy)
    claim.append(b"d", copied(2**40 + 7, end=2**40 + 9), is_copy=True)
    expect(sdk, [2**40 + 7])
    expect_rest(sdk, proxy)

    # A read that the kill cuts off makes the SDK look for messages that it has skipped.
    server.restart(kill=True)
    last = [2**41, 2**41 + 5, 2**41 + 6, 2**41 + 20]
    Claim(server.login(), topic).append(b"e", copied(*last, end=2**41 + 30), is_copy=True)
    expect(sdk, last)


def test_appends_that_hold_only_a_position(client, topic, sdk, proxy, subscribe, commit_on_read):
    claim = Claim(client, topic)
    claim.append(b"a")
    subscribe(sdk, topic, "audit", commit_on_read=commit_on_read)
    claim.append(b"b", encode_batch([b"1", b"2"]))
    claim.append(b"c")
    expect(sdk, [1, 2])
    expect_rest(sdk, proxy)

    claim.append(b"d")
    claim.append(b"e", encode_batch([b"5"]))
    expect(sdk, [5])
