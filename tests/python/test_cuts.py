"""The calls for barrier groups, and consumers that seek to, stop at and commit a cut."""

import asyncio
from datetime import timedelta

import pytest

from harness.barriers import Barrier
from harness.package import payloads_of, take
from harness.waiting import DEADLINE_SECONDS
from harness.wire import TopicPath
from headrace import (
    AutoCommit,
    BarrierGroup,
    BarrierTopic,
    Consumer,
    CutConsumer,
    CutLocation,
    IggyConsumer,
    IggyError,
)

ORDERS, PAYMENTS = TopicPath("shop", "orders"), TopicPath("shop", "payments")


@pytest.fixture(autouse=True)
def barrier(client) -> Barrier:
    """Cut 1 is at the start, 2 after `a`, and 3 at the end. Partition 1 of the orders has `x`."""
    client.make_topic("orders", 2)
    client.make_topic("payments")
    barrier = Barrier(client, "g").define(ORDERS, PAYMENTS)
    barrier.trigger()
    client.send(ORDERS, [b"a"])
    barrier.trigger()
    client.send(ORDERS, [b"b", b"c"])
    client.send(ORDERS, [b"x"], to=1)
    barrier.trigger()
    return barrier


async def rest(consumer: IggyConsumer) -> list[bytes]:
    async with asyncio.timeout(DEADLINE_SECONDS):
        return sorted([message.payload() async for message in consumer])


@pytest.fixture(params=["consumer", "consumer_group"])
async def consumer(request, iggy):
    make = getattr(iggy, request.param)
    async with await make("job", *ORDERS, auto_commit=AutoCommit.Disabled()) as consumer:
        yield consumer


async def test_groups_are_defined_described_and_deleted(iggy):
    hour = timedelta(hours=1)
    made = await iggy.define_barrier(
        "a", ["shop/payments", (0, 0)], interval=hour, retained_cuts=3, pin=True
    )
    topics = [BarrierTopic("shop", name, f"shop.{name}") for name in ("payments", "orders")]
    assert made == BarrierGroup("a", topics, hour, 3, True, None, None, 0)
    assert await iggy.get_barrier("a") == made
    assert await iggy.get_barriers() == [
        made,
        BarrierGroup("g", topics[::-1], None, 100, False, 3, 3, 3),
    ]
    await iggy.delete_barrier("a")
    assert await iggy.get_barrier("a") is None


async def test_cuts_are_taken_listed_and_located(iggy, client, barrier):
    client.store_offset(ORDERS, "audit", 1)
    cut = await iggy.trigger_barrier("g")
    assert (cut.group, cut.epoch, cut.is_complete, cut.missing) == ("g", 4, True, [])
    assert cut.offsets == {("shop.orders", 0): 3, ("shop.orders", 1): 1, ("shop.payments", 0): 0}
    theirs = barrier.cuts()[-1]
    assert (cut.triggered_at, cut.completed_at) == (
        theirs.triggered * 1000,
        theirs.completed * 1000,
    )
    assert await iggy.get_cuts("g", from_epoch=4) == [cut]
    assert [each.epoch for each in await iggy.get_cuts("g", count=2)] == [1, 2]
    stored = CutConsumer("shop.orders", 0, "consumer", "audit", 2)
    assert [c.consumers for c in await iggy.get_cuts("g", consumers=True)] == [[], [], [], [stored]]

    client.update_topic(ORDERS, "sales")
    client.delete_topic(PAYMENTS)
    partial = await iggy.trigger_barrier("g")
    assert (partial.is_complete, partial.missing) == (False, [("shop.payments", 0)])
    assert (await iggy.get_barrier("g")).topics[1] == BarrierTopic(None, None, "shop.payments")
    newest = CutLocation(4, {0: 3, 1: 1}, {0: 0, 1: 0})
    assert await iggy.locate_cut("shop", "sales", "g") == newest
    assert await iggy.locate_cut("shop", "sales", cut) == newest
    assert (await iggy.locate_cut("shop", "sales", "g", 2)).offsets == {0: 1, 1: 0}
    with pytest.raises(IggyError, match="partial"):
        await iggy.locate_cut("shop", "sales", partial)


async def test_a_refusal_names_its_cause(iggy):
    consumer = await iggy.consumer("job", *ORDERS)
    for call, status in [
        (lambda: iggy.define_barrier("a", []), "invalid_barrier"),
        (lambda: iggy.define_barrier("a", ["shop/none"]), "topic_not_found"),
        (lambda: iggy.trigger_barrier("none"), "barrier_not_found"),
        (lambda: consumer.stop_at_cut("none"), "barrier_not_found"),
        (lambda: consumer.seek_to_cut("g", 4), "cut_not_found"),
    ]:
        with pytest.raises(IggyError) as raised:
            await call()
        assert raised.value.status == status

    cut = await iggy.trigger_barrier("g")
    for call, text in [
        (lambda: iggy.define_barrier("a", "shop/orders"), "STREAM/TOPIC"),
        (lambda: iggy.define_barrier("a", [ORDERS], retained_cuts=0), "retained_cuts"),
        (lambda: consumer.commit_cut("g", 0), "epoch"),
        (lambda: consumer.commit_cut(cut, 1), "its own"),
    ]:
        with pytest.raises(ValueError, match=text):
            call()


async def test_a_consumer_stops_at_one_cut_after_another(consumer, client):
    client.send(ORDERS, [b"late"])
    for epoch, payloads in [(1, []), (2, [b"a"]), (None, [b"b", b"c", b"x"])]:
        assert await consumer.stop_at_cut("g", epoch) == (epoch or 3)
        assert await rest(consumer) == payloads
        assert await rest(consumer) == []
    consumer.read_on()
    assert payloads_of(await take(consumer, 1)) == [b"late"]


async def test_consume_messages_ends_at_the_cut(consumer):
    seen = []

    async def note(message):
        seen.append(message.payload())

    await consumer.stop_at_cut("g", 2)
    await asyncio.wait_for(consumer.consume_messages(note), DEADLINE_SECONDS)
    assert seen == [b"a"]


async def test_a_consumer_seeks_forwards_and_back(consumer, iggy):
    start, middle, end = await iggy.get_cuts("g")
    await consumer.stop_at_cut(end)
    for cut, payloads in [(middle, b"b c x"), (end, b""), (start, b"a b c x")]:
        assert await consumer.seek_to_cut(cut) == cut.epoch
        assert await rest(consumer) == payloads.split()


@pytest.mark.parametrize("is_group", [False, True])
async def test_a_committed_cut_is_stored_as_the_last_offset_read(iggy, is_group):
    make = iggy.consumer_group if is_group else iggy.consumer
    whose = (Consumer.Group if is_group else Consumer.Single)("job")
    cases = (3, [2, 0], b""), (2, [0, None], b"b c x"), (1, [None, None], b"a b c x")
    for epoch, stored, unread in cases:
        async with await make("job", *ORDERS, auto_commit=AutoCommit.Disabled()) as consumer:
            assert await consumer.commit_cut("g", epoch) == epoch
        assert [await iggy.get_consumer_offset(whose, *ORDERS, n) for n in (0, 1)] == stored
        async with await make("job", *ORDERS, auto_commit=AutoCommit.Disabled()) as successor:
            await successor.stop_at_cut("g")
            assert await rest(successor) == unread.split()
