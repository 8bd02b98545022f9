"""The official Python SDK's producer and its consumer for groups."""

import asyncio
from datetime import timedelta

import pytest
from apache_iggy import (
    AutoCommit,
    AutoCommitAfter,
    AutoCommitWhen,
    BackgroundProducerConfig,
    DirectProducerConfig,
    Partitioning,
    PollingStrategy,
    ProducerSendError,
    SendMessage,
)

from harness.batch import numbered
from harness.sdk import PROMPTLY, connect, messages, read_together
from harness.waiting import DEADLINE_SECONDS, wait_until
from harness.wire import Group, TopicPath

TOPIC = TopicPath("shop", "events")
ON_POLL = AutoCommit.When(AutoCommitWhen.PollingMessages())


async def join(sdk, topic, auto_commit=ON_POLL):
    return await sdk.consumer_group(
        "readers",
        *topic,
        polling_strategy=PollingStrategy.Next(),
        batch_length=10,
        auto_commit=auto_commit,
        poll_interval=timedelta(milliseconds=1),
        polling_retry_interval=PROMPTLY,
    )


async def test_a_direct_producer_creates_its_topic_and_sends_in_every_way(sdk, client):
    other = client.make_topic(stream="other")
    producer = await sdk.producer(
        *TOPIC,
        partitioning=Partitioning.partition_id(0),
        mode=DirectProducerConfig(batch_length=4),
        topic_partitions_count=2,
    )

    async with producer:
        reply = await producer.send(messages(numbered(10)))
        await producer.send_one(SendMessage("one"))
        await producer.send_with_partitioning(messages([b"aside"]), Partitioning.partition_id(1))
        await producer.send_to(*other, messages([b"elsewhere"]))

    assert [confirmation.base_offset for confirmation in reply.confirmations] == [0, 4, 8]
    assert client.payloads(TOPIC, 0) == [*numbered(10), b"one"]
    assert client.payloads(TOPIC, 1) == [b"aside"]
    assert client.payloads(other) == [b"elsewhere"]


async def test_a_background_producer_delivers_everything_by_shutdown(sdk, client):
    mode = BackgroundProducerConfig(linger_time=timedelta(hours=1), batch_length=64)
    producer = await sdk.producer(*TOPIC, mode=mode)

    for payload in numbered(1000):
        await producer.send_one(SendMessage(payload))
    await producer.shutdown()

    assert client.payloads(TOPIC) == numbered(1000)


async def test_a_producer_reports_what_the_server_refused(sdk, client):
    producer = await sdk.producer(*TOPIC, Partitioning.partition_id(0), send_retries=None)
    client.delete_topic(TOPIC)

    with pytest.raises(ProducerSendError) as caught:
        await producer.send(messages(numbered(3)))

    assert (len(caught.value.failed), caught.value.committed) == (3, [])


async def test_a_consumer_stores_and_deletes_offsets_by_hand(sdk, client, topic):
    client.send(topic, numbered(5))
    consumer = await join(sdk, topic, AutoCommit.Disabled())

    (received,) = await read_together([consumer], 5)

    assert [message.payload() for message in received] == numbered(5)
    assert consumer.get_last_consumed_offset(0) == 4
    assert client.offset(topic, Group("readers")) is None
    await consumer.store_offset(3, 0)
    assert client.offset(topic, Group("readers")).stored == consumer.get_last_stored_offset(0) == 3
    await consumer.delete_offset(0)
    assert client.offset(topic, Group("readers")) is None


async def test_a_callback_consumer_commits_what_it_has_handled(sdk, client, topic):
    client.send(topic, numbered(25))
    consumer = await join(sdk, topic, AutoCommit.After(AutoCommitAfter.ConsumingEachMessage()))
    handled, finished = [], asyncio.Event()

    async def handle(message) -> None:
        handled.append(message.payload())
        if len(handled) == 25:
            finished.set()

    await asyncio.wait_for(consumer.consume_messages(handle, finished), DEADLINE_SECONDS)

    assert handled == numbered(25)
    wait_until(lambda: client.offset(topic, Group("readers")).stored == 24, "the last commit")


async def test_a_second_consumer_takes_over_half_without_gaps_or_repeats(server, sdk, client):
    topic = client.make_topic(partitions=4)

    async def send_and_read(consumers, start: int) -> list[int]:
        for partition in range(4):
            client.send(topic, numbered(20, start=start + 20 * partition), partition)
        received = await read_together(consumers, 80)
        payloads = [message.payload() for share in received for message in share]
        assert sorted(payloads) == sorted(numbered(80, start=start))
        return list(map(len, received))

    first = await join(sdk, topic)
    assert await send_and_read([first], start=0) == [80]
    second = await join(await connect(server), topic)
    assert await send_and_read([first, second], start=80) == [40, 40]


async def test_a_consumer_rejoins_its_group_after_a_crash(server, sdk, client, topic):
    client.send(topic, numbered(10))
    consumer = await join(sdk, topic)
    await read_together([consumer], 10)

    server.restart(kill=True)
    server.login().send(topic, numbered(10, start=10))

    (received,) = await read_together([consumer], 10)
    assert [message.payload() for message in received] == numbered(10, start=10)
