"""Consumers: where they begin, when they store offsets, and how they end."""

import asyncio
import gc
from contextlib import nullcontext
from datetime import timedelta

import pytest

from harness.batch import numbered
from harness.package import FOR_EVER, take, until
from harness.wire import Group
from headrace import (
    AutoCommit,
    AutoCommitAfter,
    AutoCommitWhen,
    Consumer,
    IggyError,
    PollingStrategy,
)

AFTER_EACH = AutoCommit.After(AutoCommitAfter.ConsumingEachMessage())


def offsets(found) -> list[int]:
    return [message.offset() for message in found]


@pytest.fixture
def filled(client, topic):
    """A topic with ten messages."""
    client.send(topic, numbered(10))
    return topic


@pytest.fixture
def stored(iggy, topic):
    return lambda: iggy.get_consumer_offset(Consumer.Single("reader"), *topic, 0)


async def test_a_waiting_consumer_gets_each_new_message(iggy, client, topic):
    consumer = await iggy.consumer_group("billing", *topic)
    assert (consumer.name(), consumer.stream(), consumer.topic()) == ("billing", *topic)
    for payload in numbered(3):
        waiting = asyncio.ensure_future(anext(consumer.iter_messages()))
        await iggy.ping()
        assert not waiting.done()
        client.send(topic, [payload])
        assert (await waiting).payload() == payload
    assert consumer.get_last_consumed_offset(0) == 2


async def test_a_members_partition_id_lasts_only_until_its_first_message(iggy, filled):
    consumer = await iggy.consumer_group("billing", *filled, partition_id=1)
    assert consumer.partition_id() == 1
    assert offsets(await take(consumer, 1)) == [0]
    assert consumer.partition_id() == 0


@pytest.mark.parametrize(
    ("strategy", "first"),
    [
        (None, 5),
        (PollingStrategy.Next(), 5),
        (PollingStrategy.First(), 0),
        (PollingStrategy.Offset(2), 2),
        (PollingStrategy.Timestamp(1), 0),
        (PollingStrategy.Last(), 7),
    ],
)
async def test_only_next_begins_after_the_stored_offset(iggy, client, filled, strategy, first):
    client.store_offset(filled, "reader", 4)
    consumer = await iggy.consumer("reader", *filled, polling_strategy=strategy, batch_length=3)
    assert offsets(await take(consumer, 10 - first)) == list(range(first, 10))


@pytest.mark.parametrize(
    ("auto_commit", "expected"),
    [
        (None, 3),
        (AutoCommit.When(AutoCommitWhen.PollingMessages()), 3),  # it gives back the unread
        (AutoCommit.When(AutoCommitWhen.ConsumingEachMessage()), 3),
        (AFTER_EACH, 2),
        (AutoCommit.Interval(FOR_EVER), 2),
        (AutoCommit.Disabled(), None),
    ],
)
async def test_a_shutdown_stores_what_the_policy_made_due(
    iggy, filled, stored, auto_commit, expected
):
    consumer = await iggy.consumer("reader", *filled, auto_commit=auto_commit)
    await take(consumer, 4)
    assert await asyncio.gather(consumer.shutdown(), consumer.shutdown()) == [None, None]
    assert await stored() == expected


@pytest.mark.parametrize(
    ("auto_commit", "count", "expected"),
    [
        (None, 1, 9),
        (AutoCommit.When(AutoCommitWhen.ConsumingEveryNthMessage(3)), 3, 2),
        (AutoCommit.When(AutoCommitWhen.ConsumingAllMessages()), 10, 9),
        (AutoCommit.IntervalOrAfter(FOR_EVER, AutoCommitAfter.ConsumingEachMessage()), 3, 1),
        (AutoCommit.Interval(timedelta(milliseconds=10)), 3, 1),
    ],
)
async def test_offsets_are_stored_in_the_background(
    iggy, filled, stored, auto_commit, count, expected
):
    consumer = await iggy.consumer("reader", *filled, auto_commit=auto_commit)
    await take(consumer, count)
    await until(lambda: consumer.get_last_stored_offset(0) == expected)
    assert await stored() == expected


@pytest.mark.parametrize(("fails", "expected"), [(False, 1), (True, 0)])
async def test_a_block_that_ends_well_has_processed_its_last(iggy, filled, stored, fails, expected):
    with pytest.raises(LookupError) if fails else nullcontext():
        async with await iggy.consumer("reader", *filled, auto_commit=AFTER_EACH) as consumer:
            await take(consumer, 2)
            if fails:
                raise LookupError
    assert await stored() == expected


async def test_a_message_whose_callback_raised_comes_again(iggy, filled, stored):
    consumer = await iggy.consumer("reader", *filled, auto_commit=AFTER_EACH)
    seen, stop = [], asyncio.Event()

    async def handle(message):
        seen.append(message.offset())
        if seen == [0, 1, 2]:
            raise LookupError
        if message.offset() == 3:
            stop.set()

    with pytest.raises(LookupError):
        await consumer.consume_messages(handle, stop)
    await consumer.consume_messages(handle, stop)
    await consumer.shutdown()
    assert (seen, await stored()) == ([0, 1, 2, 2, 3], 3)


@pytest.mark.parametrize("policy", [AFTER_EACH, AutoCommit.Interval(FOR_EVER)])
async def test_a_message_whose_callback_raised_is_not_stored_by_asking_on(
    iggy, filled, stored, policy
):
    async def fail_at_two(message):
        if message.offset() == 2:
            raise LookupError

    consumer = await iggy.consumer("reader", *filled, auto_commit=policy)
    for _ in range(2):
        with pytest.raises(LookupError):
            await consumer.consume_messages(fail_at_two)
    await consumer.shutdown()
    assert await stored() == 1


async def test_the_event_or_a_shutdown_ends_an_idle_wait(iggy, client, topic):
    consumer = await iggy.consumer_group("billing", *topic)
    stop = asyncio.Event()
    until_event = consumer.consume_messages(pytest.fail, stop)
    until_shutdown = consumer.consume_messages(pytest.fail, None)
    iterating = asyncio.ensure_future(anext(consumer, "ended"))
    await iggy.ping()
    stop.set()
    await until_event
    assert not until_shutdown.done()
    await consumer.shutdown()
    assert await asyncio.gather(until_shutdown, iterating) == [None, "ended"]
    assert client.group(topic, "billing").members == {}
    with pytest.raises(RuntimeError, match="shut down"):
        await consumer.store_offset(0, 0)


@pytest.mark.parametrize(("allow_replay", "kept", "following"), [(False, 5, 6), (True, 1, 2)])
async def test_going_back_needs_allow_replay(iggy, filled, stored, allow_replay, kept, following):
    consumer = await iggy.consumer(
        "reader", *filled, auto_commit=AutoCommit.Disabled(), allow_replay=allow_replay
    )
    await take(consumer, 6)
    await consumer.commit()
    await consumer.store_offset(1, None)
    assert await stored() == consumer.get_last_stored_offset(0) == kept
    assert offsets(await take(consumer, 1)) == [following]


async def test_any_offset_can_be_stored_after_a_deletion(iggy, filled, stored):
    consumer = await iggy.consumer("reader", *filled, auto_commit=AutoCommit.Disabled())
    await consumer.store_offset(8, 0)
    await consumer.delete_offset(0)
    assert (await stored(), consumer.get_last_stored_offset(0)) == (None, None)
    await consumer.store_offset(3, 0)
    assert await stored() == 3


async def test_one_partition_can_be_read_alone_and_sought_in(iggy, client):
    topic = client.make_topic(partitions=2)
    for partition in (0, 1):
        client.send(topic, numbered(3), to=partition)
    consumer = await iggy.consumer("reader", *topic, 1)
    assert [m.partition_id() for m in await take(consumer, 3)] == [1, 1, 1]
    consumer.seek(1, 1)
    assert offsets(await take(consumer, 2)) == [1, 2]


async def test_members_share_a_topic(server, connect, client):
    topic = client.make_topic(partitions=2)
    members = [await (await connect(server.address)).consumer_group("g", *topic) for _ in "ab"]
    readers = [asyncio.ensure_future(take(member, 5)) for member in members]
    await until(lambda: sorted(client.group(topic, "g").members.values()) == [[0], [1]])
    for partition in (0, 1):
        client.send(topic, numbered(5), to=partition)
    shares = [{m.partition_id() for m in found} for found in await asyncio.gather(*readers)]
    assert sorted(map(sorted, shares)) == [[0], [1]]
    assert {member.partition_id() for member in members} == {0, 1}


async def test_a_dropped_consumer_stores_its_offset_and_leaves(iggy, client, filled):
    consumer = await iggy.consumer_group("g", *filled, auto_commit=AutoCommit.Interval(FOR_EVER))
    await take(consumer, 3)
    del consumer
    gc.collect()
    await until(lambda: client.group(filled, "g").members == {})
    assert client.offset(filled, Group("g")).stored == 1


async def test_creation_can_wait_for_the_topic(iggy, client):
    with pytest.raises(IggyError, match="Stream with name"):
        await iggy.consumer_group("g", "shop", "events")
    patience = {"init_retries": 10_000, "init_retry_interval": timedelta(milliseconds=10)}
    creating = iggy.consumer_group("g", "shop", "events", **patience)
    assert not (await asyncio.wait([creating], timeout=0.05))[0]
    client.send(client.make_topic(), [b"a"])
    assert offsets(await take(await creating, 1)) == [0]


async def test_a_consumer_carries_on_through_a_restart(server, iggy, filled):
    consumer = await iggy.consumer_group("g", *filled, auto_commit=AFTER_EACH)
    await take(consumer, 10)
    await consumer.commit()
    waiting = asyncio.ensure_future(take(consumer, 1))
    await asyncio.to_thread(server.restart, kill=True)
    server.login().send(filled, [b"later"])
    assert [message.payload() for message in await waiting] == [b"later"]


async def test_what_is_missing_has_iggys_number_for_a_name_or_an_id(iggy, topic):
    for names, code in (
        (("g", "missing", "events"), 1010),
        (("g", "99", "events"), 1009),
        (("g", "shop", "missing"), 2011),
        (("g", "shop", "99"), 2010),
        (("g", *topic), 5003),
    ):
        with pytest.raises(IggyError) as raised:
            await iggy.consumer_group(*names, create_consumer_group_if_not_exists=False)
        assert raised.value.code == code
