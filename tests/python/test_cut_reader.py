"""CutReader: over records that a test makes up, over a client, and over a stock Kafka consumer."""

import asyncio
import re
import struct

import pytest

from harness import CHECKOUT
from harness.barriers import CUT, DETAILS, GROUP, START, STATE_NAME, STATE_TOPIC, Barrier
from harness.kafka_client import WITH_KAFKA
from harness.wire import permissions
from headrace import AutoLogin, BarrierCut, BarrierFormatError, CutReader, IggyError

TRIGGERED_MS = 1724500000000


def key(epoch: int, group: bytes = b"g", kind: int = CUT) -> bytes:
    return struct.pack(f">hhh{len(group)}sq", 0, kind, len(group), group, epoch)


def value(*offsets: int, status: int = 0) -> bytes:
    """A cut of the one topic `orders`."""
    head = struct.pack(">hqqbih6s", 0, TRIGGERED_MS, TRIGGERED_MS + 42, status, 1, 6, b"orders")
    partitions = b"".join(struct.pack(">iq", *pair) for pair in enumerate(offsets))
    return head + struct.pack(">i", len(offsets)) + partitions + struct.pack(">i", 0)


class Fetcher:
    """Each partition is a list of (key, value). Offsets have gaps, and a fetch gives two."""

    def __init__(self, *logs: list):
        self.logs, self.asked, self.error = logs, [], None

    def partitions(self, topic):
        return range(len(self.logs))

    def fetch(self, topic, partition, offset):
        self.asked.append((topic, partition, offset))
        if self.error and offset > 0:
            raise self.error
        records = [(3 * n, *record) for n, record in enumerate(self.logs[partition])]
        return [record for record in records if record[0] >= offset][:2]


class AsyncFetcher(Fetcher):
    async def partitions(self, topic):
        return super().partitions(topic)

    async def fetch(self, topic, partition, offset):
        await asyncio.sleep(0)
        return super().fetch(topic, partition, offset)


async def epochs(reader: CutReader, after: int = -1, group: str = "g") -> list[int]:
    return [cut.epoch for cut in await reader.complete_cuts_after(group, after)]


@pytest.mark.parametrize("kind", [Fetcher, AsyncFetcher])
async def test_only_complete_cuts_that_still_exist_are_given(kind):
    first = [(key(7), value(1024, 2048)), (key(2), value(1)), (key(8), value(5, status=1))]
    first += [(key(9, kind=other), b"?") for other in (GROUP, START, DETAILS)] + [(None, b"?")]
    second = [(key(3), value(2)), (key(4), value(3)), (key(3), None), (key(9, b"h"), value())]
    reader = CutReader(kind(first, [], second))

    offsets = {("orders", 0): 1024, ("orders", 1): 2048}
    times = TRIGGERED_MS * 1000, (TRIGGERED_MS + 42) * 1000
    assert await reader.latest_complete_cut("g") == BarrierCut(
        "g", 7, offsets, *times, True, [], []
    )
    assert await epochs(reader) == [2, 4, 7]
    assert await epochs(reader, 2) == [4, 7]
    assert await epochs(reader, 7) == await epochs(reader, group="other") == []
    assert await epochs(reader, group="h") == [9]
    assert (await reader.complete_cut_at("g", 4)).offsets == {("orders", 0): 3}
    for epoch in (-1, 0, 3, 8):
        assert await reader.complete_cut_at("g", epoch) is None
    assert await reader.latest_complete_cut("other") is None


async def test_it_starts_at_zero_and_goes_on_where_it_stopped():
    fetcher = Fetcher(log := [(key(n), value(n)) for n in (1, 2, 3)])
    reader = CutReader(fetcher)
    assert fetcher.asked == []
    assert await epochs(reader) == [1, 2, 3]
    log += [(key(1), None)]
    assert await epochs(reader) == [2, 3]
    assert fetcher.asked == [(STATE_NAME, 0, offset) for offset in (0, 4, 7, 7, 10)]

    assert await epochs(CutReader.with_topic(fetcher, "copy")) == [2, 3]
    assert fetcher.asked[5] == ("copy", 0, 0)


@pytest.mark.parametrize("kind", [Fetcher, AsyncFetcher])
async def test_a_fetchers_error_passes_unchanged_and_loses_nothing(kind):
    fetcher = kind([(key(n), value(n)) for n in (1, 2, 3)])
    reader = CutReader(fetcher)
    fetcher.error = ConnectionError("gone")
    with pytest.raises(ConnectionError) as raised:
        await reader.latest_complete_cut("g")
    assert raised.value is fetcher.error
    fetcher.error = None
    assert await epochs(reader) == [1, 2, 3]


async def test_tasks_may_share_a_reader_and_be_cancelled():
    log = [record for n in range(1, 40) for record in [(key(n), value(n)), (key(n - 2), None)]]
    reader = CutReader(AsyncFetcher(log))
    tasks = []
    for _ in range(6):
        tasks.append(asyncio.create_task(epochs(reader)))
        await asyncio.sleep(0)
    assert tasks.pop(0).cancel()
    assert await asyncio.gather(*tasks) == [[38, 39]] * 5


@pytest.mark.parametrize(
    "record",
    [
        (key(2) + b"\0", value(1)),
        (key(2)[:-1], value(1)),
        (key(2), value(1) + b"\0"),
        (key(2), value(1)[:-1]),
        (key(2), value(1, status=2)),
        (key(2), b"\0\1" + value(1)[2:]),
    ],
    ids=["long key", "short key", "long value", "short value", "status", "version"],
)
async def test_a_record_that_breaks_the_layout_fails_every_call(record):
    reader = CutReader(Fetcher([(key(1), value(1)), record, (key(3), value(1))]))
    for group in ("g", "other"):
        with pytest.raises(BarrierFormatError, match="offset 3"):
            await reader.latest_complete_cut(group)


async def test_what_is_no_fetcher_or_no_record_is_refused():
    with pytest.raises(TypeError, match="partitions"):
        CutReader("127.0.0.1:8090")
    with pytest.raises(TypeError, match="bytes-like"):
        await CutReader(Fetcher([("text", None)])).latest_complete_cut("g")
    with pytest.raises(OverflowError, match="epoch"):
        CutReader(Fetcher()).complete_cut_at("g", 2**63)


async def test_a_client_with_only_the_right_to_poll_is_a_fetcher(server, client, topic, connect):
    client.create_user("reader", "secret", permissions("poll"))
    iggy = await connect(server.address, auto_login=AutoLogin.username_password("reader", "secret"))
    reader = CutReader(iggy)
    with pytest.raises(IggyError, match="not found"):
        await reader.latest_complete_cut("g")

    barrier = Barrier(client, "g").define(topic, retained=2)
    assert await reader.latest_complete_cut("g") is None
    for epoch in (1, 2, 3):
        client.send(topic, [b"a"])
        offsets = barrier.trigger().offsets
        cut = await reader.latest_complete_cut("g")
        assert (cut.epoch, cut.offsets) == (epoch, offsets)
    for name in (STATE_NAME, "/".join(STATE_TOPIC)):
        assert await epochs(CutReader.with_topic(iggy, name)) == await epochs(reader) == [2, 3]
    assert await epochs(CutReader.with_topic(iggy, "/".join(topic))) == []
    barrier.delete()
    assert await epochs(reader) == []


@pytest.mark.settings(WITH_KAFKA)
async def test_the_manuals_fetcher_reads_through_a_kafka_consumer(server, client, topic, iggy):
    (source,) = re.findall(r"```py\n(.*?)```", (CHECKOUT / "docs/python.md").read_text(), re.S)
    exec(source, names := {})
    barrier = Barrier(client, "g").define(topic, retained=2)
    fetcher = names["KafkaFetcher"](server.bootstrap)
    try:
        for _ in range(3):
            client.send(topic, [b"a"])
            barrier.trigger()
        cuts = await CutReader(fetcher).complete_cuts_after("g", -1)
        assert [cut.epoch for cut in cuts] == [2, 3]
        assert cuts == await iggy.get_cuts("g")
    finally:
        fetcher.consumer.close()
