"""Lost replies and killed servers leave one copy of each message, in order, in both modes."""

import asyncio
import itertools
from datetime import timedelta

import pytest

from harness.batch import numbered
from harness.package import BRIEFLY, MODES, held_back, messages, payloads_of, until
from harness.proxy import Fate
from headrace import (
    BackgroundProducerConfig,
    DirectProducerConfig,
    Durability,
    Partitioning,
    ProducerSendError,
    SendMessage,
)

# A small buffer keeps a background producer from catching up in one request.
SMALL = DirectProducerConfig(batch_length=4), BackgroundProducerConfig(max_buffer_size=1000)
both_modes = pytest.mark.parametrize("mode", SMALL, ids=MODES)
PATIENT = {"send_retries": 100, "send_retry_interval": timedelta(milliseconds=5)}


async def send_in_tens(producer, payloads) -> None:
    for start in range(0, len(payloads), 10):
        await producer.send(messages(payloads[start : start + 10]))


@both_modes
async def test_cut_connections(proxied, proxy, client, topic, mode):
    fates = itertools.cycle([Fate.REPLY_CUT, Fate.REQUEST_CUT, Fate.REPLY_CUT, Fate.DELIVERED])
    proxy.fate_of = lambda _: next(fates)
    async with await proxied.producer(*topic, mode=mode, **PATIENT) as producer:
        await send_in_tens(producer, numbered(50))
    assert client.payloads(topic) == numbered(50)
    assert sum(proxy.counts) == 4 * 50


@both_modes
async def test_replies_that_never_come(connect, proxy, client, topic, mode):
    proxy.fate_of = lambda _: Fate.REPLY_DROPPED if len(proxy.attempts) == 2 else Fate.DELIVERED
    iggy = await connect(proxy.address, request_timeout=timedelta(seconds=2))
    async with await iggy.producer(*topic, mode=mode, **PATIENT) as producer:
        await send_in_tens(producer, numbered(30))
    assert client.payloads(topic) == numbered(30)
    assert proxy.attempts[1].identity == proxy.attempts[2].identity


async def test_a_retry_keeps_its_partition_and_is_told_the_first_offset(proxied, proxy, client):
    topic = client.make_topic(partitions=3)
    proxy.fate_of = lambda _: Fate.REPLY_CUT if len(proxy.attempts) % 2 else Fate.DELIVERED
    producer = await proxied.producer(*topic, mode=DirectProducerConfig(batch_length=1))
    stored = (await producer.send(messages(numbered(6)))).confirmations
    assert [client.payloads(topic, at.partition_id)[at.base_offset] for at in stored] == numbered(6)
    assert [each.messages for each in client.topic(topic).partitions] == [2, 2, 2]
    assert len(proxy.attempts) == 12


@both_modes
@pytest.mark.parametrize("durability", Durability, ids=lambda each: each.name.lower())
async def test_a_kill_between_storing_and_answering(server, proxied, proxy, mode, durability):
    doomed = {1, 2, 5}  # the second is the retry of the first
    proxy.fate_of = lambda _: Fate.REPLY_CUT if len(proxy.attempts) in doomed else Fate.DELIVERED
    proxy.on_answer = lambda attempt: attempt.fate is Fate.REPLY_CUT and server.restart(kill=True)
    producer = await proxied.producer("shop", "events", mode=mode, topic_durability=durability)
    async with producer:
        await send_in_tens(producer, numbered(60))
    assert server.whole_log.count("listening for Iggy clients") == 1 + len(doomed)
    assert server.login().payloads(("shop", "events")) == numbered(60)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("fault", ["cut replies", "kill -9"])
async def test_five_in_flight_under_load(server, proxied, proxy, client, topic, mode, fault):
    topics = [client.make_topic(f"topic {n}") for n in range(20 if mode == "background" else 5)]
    config = BackgroundProducerConfig(num_shards=16, max_in_flight=5, max_buffer_size=20_000)
    options = {"mode": config if mode == "background" else None} | PATIENT
    producer = await proxied.producer(*topic, Partitioning.partition_id(0), **options)
    is_over = False

    async def load(destination) -> int:
        sent = 0
        while not is_over:
            await producer.send_to(*destination, messages(numbered(3, start=sent)))
            sent += 3
            await asyncio.sleep(0)
        return sent

    loads = asyncio.gather(*map(load, topics))
    answered = []
    proxy.on_answer = answered.append
    for turn in range(4):
        goal = len(answered) + 40
        await until(lambda goal=goal: len(answered) >= goal or loads.done())
        if fault == "kill -9" and turn % 2:  # at any point of a request
            await asyncio.to_thread(server.restart, kill=True)
            continue
        with proxy.holding():
            await until(lambda: not any(each in answered for each in proxy.attempts[-5:]))
            for attempt in proxy.attempts[-5:]:
                attempt.fate = Fate.REPLY_CUT
            if fault == "kill -9":
                server.restart(kill=True)
    is_over = True
    totals = await loads
    await producer.shutdown()
    reader = server.login()
    assert [reader.payloads(each) for each in topics] == [*map(numbered, totals)]
    retried = len(proxy.attempts) - len({each.identity for each in proxy.attempts})
    assert retried >= 5


@both_modes
async def test_waiting_for_a_restart_takes_no_retry(server, iggy, topic, mode):
    producer = await iggy.producer(*topic, mode=mode, send_retries=1, send_retry_interval=None)
    await producer.send_one(SendMessage("before"))
    await producer.flush()
    server.stop()
    sending = producer.send_one(SendMessage("meanwhile"))
    await asyncio.sleep(0.3)
    server.start()
    await sending
    await producer.shutdown()
    assert server.login().payloads(topic) == [b"before", b"meanwhile"]


@pytest.mark.parametrize("mode", [None, held_back()], ids=MODES)
async def test_a_server_that_stays_away_fails_what_was_sent(server, connect, topic, mode):
    iggy = await connect(server.address, request_timeout=BRIEFLY * 5)
    producer = await iggy.producer(*topic, mode=mode, **PATIENT)
    server.kill()
    with pytest.raises(ProducerSendError) as raised:
        await producer.send(messages(numbered(3)))
        await producer.shutdown()
    assert payloads_of(raised.value.failed) == numbered(3)
    assert (raised.value.__cause__.status, raised.value.__cause__.code) == ("not_connected", 4050)


async def test_a_background_request_without_an_answer_is_uncertain(proxied, proxy, client, topic):
    proxy.fate_of = lambda _: Fate.REPLY_CUT
    producer = await proxied.producer(*topic, mode=held_back(), send_retries=1)
    await producer.send(messages(numbered(3)))
    with pytest.raises(ProducerSendError) as raised:
        await producer.shutdown()
    assert (raised.value.uncertain, proxy.counts) == (3, [3, 3])
    assert client.payloads(topic) == numbered(3)
