"""The official Python SDK sending and polling, over TCP and TLS and across restarts."""

import pytest
from apache_iggy import Consumer, Partitioning, PollingStrategy, SendMessage

from harness import MIB
from harness.batch import numbered
from harness.sdk import connect, messages, poll
from harness.waiting import now_us


async def offsets(sdk, topic, strategy, **how) -> list[int]:
    return [message.offset() for message in await poll(sdk, topic, strategy, **how)]


async def test_a_message_keeps_its_id_headers_and_times(sdk, topic):
    headers = {"text": "é", "flag": True, "number": -7, "fraction": 0.5, "raw": b"\0\xff"}
    before = now_us()

    reply = await sdk.send_messages(
        *topic, 0, [SendMessage("plain"), SendMessage(b"\0", headers, 42)]
    )

    plain, rich = await poll(sdk, topic)
    assert [(c.partition_id, c.base_offset) for c in reply.confirmations] == [(0, 0)]
    assert (plain.payload(), plain.user_headers()) == (b"plain", None)
    assert (rich.offset(), rich.id(), rich.payload()) == (1, 42, b"\0")
    assert rich.user_headers().to_scalar_dict() == headers
    assert before <= rich.origin_timestamp() <= rich.timestamp() <= now_us()


async def test_the_sdk_and_the_server_partition_alike(sdk, client):
    topic = client.make_topic(partitions=5)

    async def destination(partitioning) -> int:
        reply = await sdk.send_messages(*topic, partitioning, messages([b"x"]))
        return reply.confirmations[0].partition_id

    assert await destination(Partitioning.partition_id(3)) == 3
    assert sorted([await destination(Partitioning.balanced()) for _ in range(5)]) == [0, 1, 2, 3, 4]
    for key in numbered(10):
        by_server = client.send(topic, [b"x"], key).partition
        assert await destination(Partitioning.messages_key(key)) == by_server


async def test_every_polling_strategy(sdk, topic):
    for start in 0, 5:
        await sdk.send_messages(*topic, 0, messages(numbered(5, start=start)))
    second_batch = (await poll(sdk, topic))[5].timestamp()
    committing = {"consumer": Consumer.Single("reader"), "auto_commit": True, "count": 6}

    assert await offsets(sdk, topic, PollingStrategy.First(), count=2) == [0, 1]
    assert await offsets(sdk, topic, PollingStrategy.Last(), count=2) == [8, 9]
    assert await offsets(sdk, topic, PollingStrategy.Offset(3), count=4) == [3, 4, 5, 6]
    assert await offsets(sdk, topic, PollingStrategy.Timestamp(second_batch), count=1) == [5]
    for expected in [0, 1, 2, 3, 4, 5], [6, 7, 8, 9], []:
        assert await offsets(sdk, topic, PollingStrategy.Next(), **committing) == expected


async def test_a_group_poll_visits_each_owned_partition(sdk, client):
    topic = client.make_topic(partitions=3)
    for partition in range(3):
        client.send(topic, [b"x"], partition)
    await sdk.create_consumer_group(*topic, "readers")
    await sdk.join_consumer_group(*topic, "readers")
    as_member = {"consumer": Consumer.Group("readers"), "partition_id": None, "auto_commit": True}

    polls = [await poll(sdk, topic, PollingStrategy.Next(), **as_member) for _ in range(6)]

    assert sorted(message.partition_id() for polled in polls for message in polled) == [0, 1, 2]


async def test_tls(tls_server, certificates):
    sdk = await connect(
        tls_server,
        tls_enabled=True,
        tls_domain="localhost",
        tls_ca_file=str(certificates.authority),
        tls_validate_certificate=True,
    )
    await sdk.create_stream("shop")
    await sdk.create_topic("shop", "events", 1)
    payloads = [b"small", *numbered(3, size=2 * MIB)]

    await sdk.send_messages("shop", "events", 0, messages(payloads))

    assert [message.payload() for message in await poll(sdk, ("shop", "events"))] == payloads


@pytest.mark.parametrize("kill", [False, True], ids=["SIGTERM", "SIGKILL"])
async def test_one_client_carries_on_across_a_restart(server, sdk, topic, kill):
    committing = {"consumer": Consumer.Single("reader"), "auto_commit": True}
    await sdk.send_messages(*topic, 0, messages(numbered(5)))
    assert await offsets(sdk, topic, PollingStrategy.Next(), count=3, **committing) == [0, 1, 2]

    server.restart(kill=kill)

    # The SDK repeats a read on a new connection by itself, but not a write.
    assert (await sdk.get_topic(*topic)).messages_count == 5
    await sdk.send_messages(*topic, 0, messages(numbered(2, start=5)))
    assert await offsets(sdk, topic, PollingStrategy.Next(), **committing) == [3, 4, 5, 6]
