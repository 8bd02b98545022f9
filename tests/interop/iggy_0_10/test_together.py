"""Clients of Iggy 0.9, of the newer protocols and of Kafka on the same topics."""

import asyncio

import confluent_kafka
import pytest
from apache_iggy import PollingStrategy

from harness import sdk as old_sdk
from harness.batch import numbered
from harness.kafka_client import WITH_KAFKA
from harness.newer_sdks import RUST, Received, read_until
from harness.waiting import DEADLINE_SECONDS
from harness.wire import Group

# The first test waits for the build.
pytestmark = [pytest.mark.peer, pytest.mark.timeout(1800)]

KAFKA_NAME = "shop.events"


def old_received(message) -> Received:
    return Received(message.partition_id(), message.offset(), message.payload())


def read_as_kafka(server, count: int) -> list[Received]:
    settings = {"group.id": "kafka", "auto.offset.reset": "earliest", "check.crcs": True}
    with confluent_kafka.Consumer({"bootstrap.servers": server.bootstrap} | settings) as consumer:
        consumer.assign([confluent_kafka.TopicPartition(KAFKA_NAME, n, 0) for n in range(4)])
        messages = consumer.consume(count, DEADLINE_SECONDS)
    return [Received(each.partition(), each.offset(), each.value()) for each in messages]


@pytest.mark.settings(WITH_KAFKA)
async def test_three_protocols_share_a_topic_and_two_a_group(server, client, sdk, sdk_name):
    topic, old = client.make_topic(partitions=4), await old_sdk.connect(server)
    old_member = await old.consumer_group(
        "billing", *topic, polling_strategy=PollingStrategy.Next(), poll_interval=old_sdk.PROMPTLY
    )
    by_old: list[Received] = []

    async def read_as_old_member() -> None:
        async for message in old_member.iter_messages():
            by_old.append(old_received(message))

    def shares() -> list[int]:
        return [len(share) for share in client.group(topic, "billing").members.values()]

    reading = asyncio.create_task(read_as_old_member())
    sdk.join(topic, "billing")
    await asyncio.to_thread(read_until, [sdk], lambda: shares() == [2, 2])

    # A 0.9 client refuses a batch that shows its idempotent producer, as Iggy 0.10 would serve it.
    sdk.call("open_producer", topic, **({"idempotent": True} if sdk_name == RUST else {}))
    kafka = confluent_kafka.Producer(
        {"bootstrap.servers": server.bootstrap, "enable.idempotence": True}
    )
    payloads = numbered(60)
    for partition in range(4):
        ours = payloads[15 * partition :]
        await old.send_messages(*topic, partition, old_sdk.messages(ours[:5]))
        sdk.send(ours[5:10])
        for payload in ours[10:15]:
            kafka.produce(KAFKA_NAME, payload, partition=partition)
        assert kafka.flush(DEADLINE_SECONDS) == 0

    polled = [await old_sdk.poll(old, topic, partition_id=n) for n in range(4)]
    stored = [old_received(message) for page in polled for message in page]
    assert sorted(message.payload for message in stored) == sorted(payloads)
    assert sorted(read_as_kafka(server, len(payloads))) == stored

    await asyncio.to_thread(read_until, [sdk], lambda: len(by_old + sdk.received) >= len(stored))
    reading.cancel()
    assert sorted(by_old + sdk.received) == stored
    assert [len({each.partition for each in share}) for share in (by_old, sdk.take(0))] == [2, 2]

    # The newer member takes over where the older one stopped.
    ends = [page[-1].offset() for page in polled]
    assert [client.offset(topic, Group("billing"), n).stored for n in range(4)] == ends
    await old.leave_consumer_group(*topic, "billing")
    for partition in range(4):
        await old.send_messages(*topic, partition, old_sdk.messages([b"last"]))
    assert sorted(sdk.take(4)) == [(n, end + 1, b"last") for n, end in enumerate(ends)]
