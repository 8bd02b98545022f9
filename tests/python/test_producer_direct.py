"""The direct producer's chunks and pacing, and what its error tells."""

import asyncio
from datetime import timedelta

import pytest

from harness.batch import numbered
from harness.package import FOR_EVER, messages, payloads_of, until
from harness.proxy import Fate
from headrace import DirectProducerConfig, IggyError, Partitioning, ProducerSendError, SendMessage

IN_THREES = DirectProducerConfig(batch_length=3)


async def test_a_confirmation_says_where_the_messages_are_already(iggy, client):
    client.make_topic("first")
    topic = client.make_topic(partitions=3)
    client.send(topic, numbered(2), to=2)
    producer = await iggy.producer(*topic, Partitioning.partition_id(2))
    (stored,) = (await producer.send_one(SendMessage("x"))).confirmations
    assert (stored.stream_id, stored.topic_id) == (client.stream("shop").id, client.topic(topic).id)
    assert client.payloads(topic, stored.partition_id, stored.base_offset) == [b"x"]


@pytest.mark.parametrize(
    ("mode", "total", "chunks"),
    [
        (IN_THREES, 7, [3, 3, 1]),
        (IN_THREES, 6, [3, 3]),
        (None, 2001, [1000, 1000, 1]),
        (DirectProducerConfig(batch_length=0), 2001, [2001]),
    ],
)
async def test_batch_length_cuts_a_send(proxied, proxy, client, topic, mode, total, chunks):
    producer = await proxied.producer(*topic, mode=mode)
    response = await producer.send(messages(numbered(total)))
    assert proxy.counts == chunks
    offsets = [each.base_offset for each in response.confirmations]
    assert offsets == list(range(0, total, chunks[0]))
    assert client.payloads(topic) == numbered(total)


async def test_linger_spaces_sends_and_does_not_merge_them(proxied, proxy, topic):
    mode = DirectProducerConfig(linger_time=timedelta(milliseconds=200))
    producer = await proxied.producer(*topic, mode=mode)
    await producer.send_one(SendMessage("first"))
    await asyncio.gather(*map(producer.send_one, messages(numbered(2))))
    assert proxy.counts == [1, 1, 1]
    assert proxy.attempts[1].time - proxy.attempts[0].time >= 0.19


async def test_linger_delays_neither_the_first_send_nor_its_chunks(proxied, proxy, topic):
    mode = DirectProducerConfig(batch_length=1, linger_time=FOR_EVER)
    producer = await proxied.producer(*topic, mode=mode)
    await producer.send(messages(numbered(3)))
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(producer.send_one(SendMessage("lingers")), 0.1)
    await producer.shutdown()
    assert proxy.counts == [1, 1, 1]


async def test_a_refused_chunk_ends_the_send(proxied, proxy, client, topic):
    def delete_the_topic_before_the_third(_):
        if len(proxy.attempts) == 3:
            client.delete_topic(topic)
        return Fate.DELIVERED

    proxy.fate_of = delete_the_topic_before_the_third
    producer = await proxied.producer(*topic, mode=IN_THREES, send_retries=0)
    with pytest.raises(ProducerSendError) as raised:
        await producer.send(messages(numbered(11)))
    error = raised.value
    assert [each.base_offset for each in error.committed] == [0, 3]
    assert (payloads_of(error.failed), error.uncertain) == (numbered(5, start=6), 0)
    assert isinstance(error.__cause__, IggyError)
    assert (error.code, error.cause) == (4056, str(error.__cause__))
    assert str(error) == f"Producer send failed: {error.cause}"
    assert proxy.counts == [3, 3, 3]
    await producer.shutdown()  # has nothing to add


async def test_a_chunk_without_an_answer_is_uncertain(proxied, proxy, client, topic):
    proxy.fate_of = lambda _: Fate.REPLY_CUT if len(proxy.attempts) == 2 else Fate.DELIVERED
    producer = await proxied.producer(*topic, mode=IN_THREES, send_retries=0)
    with pytest.raises(ProducerSendError) as raised:
        await producer.send(messages(numbered(8)))
    assert len(raised.value.committed) == 1
    assert (payloads_of(raised.value.failed), raised.value.uncertain) == (numbered(5, start=3), 3)
    assert client.payloads(topic) == numbered(6)


async def test_a_cancelled_send_makes_no_further_request(proxied, proxy, client, topic):
    producer = await proxied.producer(*topic, mode=IN_THREES)
    with proxy.holding():
        sending = asyncio.ensure_future(producer.send(messages(numbered(9))))
        await until(lambda: client.payloads(topic))
        sending.cancel()
    await producer.send_one(SendMessage("next"))
    await producer.shutdown()
    assert client.payloads(topic) == [*numbered(3), b"next"]
