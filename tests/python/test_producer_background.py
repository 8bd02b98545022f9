"""The background producer's triggers, shards and limits, and how its failures are reported."""

import asyncio
import gc
import resource
import time
import weakref
from datetime import timedelta

import pytest

from harness import KIB, MIB
from harness.batch import numbered
from harness.freezing import frozen
from harness.package import held_back, messages, payloads_of, until
from headrace import (
    BackgroundProducerConfig,
    BackpressureMode,
    IggyError,
    Partitioning,
    ProducerSendError,
    ProducerSharding,
    SendMessage,
)

AT_ONCE = timedelta(0)
BALANCED = ProducerSharding.BALANCED
SIZE = 100
COST = (2 + len("shop")) + (2 + len("events")) + 64 + SIZE  # of sending one such message


def sized(count: int, start: int = 0) -> list[bytes]:
    return numbered(count, start=start, size=SIZE)


async def send_each(producer, payloads) -> None:
    for message in messages(payloads):
        await producer.send_one(message)


async def a_moment() -> None:
    """Time for what should not happen to happen."""
    await asyncio.sleep(0.1)


def send_astray(producer, payload: str = "lost", topic: str = "missing"):
    return producer.send_to("shop", topic, [SendMessage(payload)])


# Flushing


@pytest.mark.parametrize("method", ["flush", "shutdown"])
async def test_success_means_queued_until_a_flush(proxied, proxy, client, topic, method):
    producer = await proxied.producer(*topic, mode=held_back())
    await send_each(producer, numbered(1500))
    await a_moment()
    assert proxy.attempts == []
    await getattr(producer, method)()
    assert client.payloads(topic) == numbered(1500)
    assert proxy.counts == [1500]


async def test_a_flush_waits_for_the_answer_and_leaves_the_producer_open(proxied, proxy, topic):
    producer = await proxied.producer(*topic, mode=held_back())
    await producer.send_one(SendMessage("before"))
    with proxy.holding():
        flushing = asyncio.ensure_future(producer.flush())
        await until(lambda: proxy.attempts)
        await send_each(producer, numbered(2))
        await a_moment()
        assert not flushing.done()
    await flushing
    assert proxy.counts == [1]
    await producer.shutdown()
    assert proxy.counts == [1, 2]


async def test_batch_length_counts_calls(proxied, proxy, topic):
    async with await proxied.producer(*topic, mode=held_back(batch_length=3)) as producer:
        for _ in range(2):
            await producer.send(messages(numbered(5)))
        await a_moment()
        assert proxy.attempts == []
        await producer.send_one(SendMessage("third"))
        await until(lambda: proxy.attempts)
    assert proxy.counts == [11]


@pytest.mark.parametrize(("batch_size", "calls"), [(3 * COST, 3), (3 * COST + 1, 4)])
async def test_batch_size_counts_the_cost(proxied, proxy, topic, batch_size, calls):
    async with await proxied.producer(*topic, mode=held_back(batch_size=batch_size)) as producer:
        await send_each(producer, sized(calls - 1))
        await a_moment()
        assert proxy.attempts == []
        await send_each(producer, sized(1))
        await until(lambda: proxy.attempts)
    assert proxy.counts == [calls]


@pytest.mark.parametrize("seconds", [0, 0.2])
async def test_linger_runs_from_the_first_send(proxied, proxy, topic, seconds):
    mode = held_back(linger_time=timedelta(seconds=seconds))
    async with await proxied.producer(*topic, mode=mode) as producer:
        await a_moment()
        began = time.monotonic()
        async with asyncio.timeout(60):
            while not proxy.attempts:  # later sends must not put it off
                await producer.send_one(SendMessage("x"))
                await asyncio.sleep(0.005)
    assert proxy.attempts[0].time - began >= seconds * 0.95


# Shards


async def test_ordered_keeps_each_topics_order(iggy, client, topic):
    topics = [topic, *(client.make_topic(f"other {n}") for n in range(5))]
    mode = BackgroundProducerConfig(num_shards=4, max_in_flight=4, batch_length=7)
    async with await iggy.producer(*topic, mode=mode) as producer:
        for message in messages(numbered(500)):
            for each in topics:
                await producer.send_to(*each, [message])
    assert [client.payloads(each) for each in topics] == [numbered(500)] * len(topics)


@pytest.mark.parametrize(
    ("sharding", "counts"), [(ProducerSharding.ORDERED, [12]), (BALANCED, [3, 3, 3, 3])]
)
async def test_only_balanced_uses_every_shard(proxied, proxy, client, topic, sharding, counts):
    mode = held_back(num_shards=4, sharding=sharding)
    async with await proxied.producer(*topic, mode=mode) as producer:
        await send_each(producer, numbered(12))
    assert proxy.counts == counts
    assert sorted(client.payloads(topic)) == sorted(numbered(12))


@pytest.mark.parametrize(("shards", "limit", "most"), [(6, 1, 1), (6, 4, 4), (6, 0, 6), (2, 4, 2)])
async def test_max_in_flight_and_the_shards_bound_the_requests(
    proxied, proxy, client, topic, shards, limit, most
):
    mode = held_back(num_shards=shards, max_in_flight=limit, sharding=BALANCED, batch_length=1)
    async with await proxied.producer(*topic, Partitioning.partition_id(0), mode) as producer:
        with proxy.holding():
            await send_each(producer, numbered(30))
            await until(lambda: len(proxy.attempts) >= most)
            await a_moment()
            assert len(proxy.attempts) == most
    assert sorted(client.payloads(topic)) == sorted(numbered(30))


# Back-pressure


def room_for(count: int, failure_mode: BackpressureMode, **config) -> BackgroundProducerConfig:
    return held_back(max_buffer_size=count * COST, failure_mode=failure_mode, **config)


@pytest.mark.parametrize(
    ("failure_mode", "code"),
    [
        (BackpressureMode.fail_immediately(), 4055),
        (BackpressureMode.block_with_timeout(AT_ONCE), 4052),
        (BackpressureMode.block_with_timeout(timedelta(milliseconds=100)), 4052),
    ],
    ids=["fail", "no time", "timeout"],
)
async def test_a_full_buffer_refuses_a_send(proxied, proxy, client, topic, failure_mode, code):
    mode = room_for(3, failure_mode, linger_time=AT_ONCE)
    async with await proxied.producer(*topic, mode=mode) as producer:
        with proxy.holding():  # what is on the wire still counts
            await send_each(producer, sized(3))
            began = time.monotonic()
            with pytest.raises(IggyError) as raised:
                await producer.send_one(SendMessage("refused"))
        assert raised.value.code == code
        assert time.monotonic() - began >= (failure_mode.timeout or AT_ONCE).total_seconds() * 0.95
        await producer.flush()
        await send_each(producer, sized(3, start=3))
    assert client.payloads(topic) == sized(6)


@pytest.mark.parametrize(
    "failure_mode", [BackpressureMode.block(), BackpressureMode.block_with_timeout(timedelta(1))]
)
async def test_blocked_sends_go_in_turn_and_a_shutdown_takes_them(
    iggy, client, topic, failure_mode
):
    producer = await iggy.producer(*topic, mode=room_for(3, failure_mode))
    await send_each(producer, sized(2))
    # The second would fit, but came later.
    batches = sized(2, start=2), sized(1, start=4), sized(3, start=5)
    blocked = [asyncio.ensure_future(producer.send(messages(batch))) for batch in batches]
    await a_moment()
    assert not any(each.done() for each in blocked)
    await producer.shutdown()
    assert client.payloads(topic) == sized(8)
    await asyncio.gather(*blocked)


async def test_a_send_larger_than_the_buffer_fails_instead_of_blocking(iggy, client, topic):
    async with await iggy.producer(*topic, mode=room_for(1, BackpressureMode.block())) as producer:
        with pytest.raises(IggyError) as raised:
            await producer.send_one(SendMessage(bytes(SIZE + 1)))
        await send_each(producer, sized(1))
    assert (raised.value.code, client.payloads(topic)) == (4055, sized(1))


async def test_the_cap_holds_under_a_stalled_server_and_waiting_costs_nothing(
    server, iggy, client, topic
):
    payloads, accepted = numbered(400, size=10 * KIB), []
    fitting = MIB // (COST - SIZE + 10 * KIB)
    producer = await iggy.producer(*topic, mode=BackgroundProducerConfig(max_buffer_size=MIB))

    async def send_all():
        for message in messages(payloads):
            accepted.append(await producer.send_one(message))

    async def assert_at_rest():
        # A thread that spins or polls each millisecond would switch or compute without end.
        def work() -> tuple[int, float]:
            return resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw, time.process_time()

        await a_moment()
        switches, seconds = work()
        await asyncio.sleep(0.5)
        assert work()[0] - switches < 50 and work()[1] - seconds < 0.1

    with frozen(server.pid):
        sending = asyncio.create_task(send_all())
        await until(lambda: len(accepted) >= fitting)
        await assert_at_rest()
        assert len(accepted) == fitting
    await sending
    await producer.flush()
    await assert_at_rest()
    assert client.payloads(topic) == payloads


# Failures


@pytest.mark.parametrize("method", ["flush", "shutdown"])
async def test_each_message_is_stored_or_reported_once(iggy, client, topic, method, caplog):
    producer = await iggy.producer(*topic, mode=held_back(), send_retries=0)
    await producer.send_one(SendMessage("before"))
    await send_astray(producer, "a")
    await send_astray(producer, "b", "absent")
    await producer.send_one(SendMessage("after"))
    with pytest.raises(ProducerSendError) as raised:
        await getattr(producer, method)()
    error = raised.value
    assert (payloads_of(error.failed), error.failed_count, error.uncertain) == ([b"a", b"b"], 2, 0)
    assert [each.topic for each in error.failures] == ["missing", "absent"]
    assert "1 message(s) for shop/absent failed" in caplog.text
    assert client.payloads(topic) == [b"before", b"after"]
    await producer.shutdown()


async def test_an_old_failure_fails_no_send_and_only_the_first_shutdown(iggy, topic, caplog):
    mode = room_for(1, BackpressureMode.block(), linger_time=AT_ONCE)
    producer = await iggy.producer(*topic, mode=mode, send_retries=0)
    await send_astray(producer)
    await until(lambda: "failed" in caplog.text)
    await send_each(producer, sized(1))  # in the room that the failure gave back
    first, second = await asyncio.gather(
        producer.shutdown(), producer.shutdown(), return_exceptions=True
    )
    assert (payloads_of(first.failed), second) == ([b"lost"], None)


async def test_failures_too_many_to_keep_are_still_counted(iggy, topic):
    producer = await iggy.producer(*topic, mode=BackgroundProducerConfig(), send_retries=0)
    batch = [SendMessage(bytes(MIB))]
    for _ in range(80):
        await producer.send_to("shop", "missing", batch)
    with pytest.raises(ProducerSendError) as raised:
        await producer.shutdown()
    assert (len(raised.value.failed), raised.value.failed_count) == (64, 80)


async def test_async_with_raises_a_failure_but_never_in_place_of_its_bodys(iggy, client, topic):
    with pytest.raises(ProducerSendError):
        async with await iggy.producer(*topic, mode=held_back(), send_retries=0) as producer:
            await send_astray(producer)

    for own in LookupError(), asyncio.CancelledError():
        with pytest.raises(type(own)) as raised:
            async with await iggy.producer(*topic, mode=held_back(), send_retries=0) as producer:
                await send_astray(producer)
                await producer.send_one(SendMessage("kept"))
                raise own
        assert raised.value is own
        assert "Producer send failed" in own.__notes__[0]
    assert client.payloads(topic) == [b"kept"] * 2


async def test_on_error_hears_without_a_flush_and_may_send_again(iggy, client, topic):
    heard = []

    def send_home(error: ProducerSendError) -> None:
        heard.append((error.stream, error.topic, asyncio.get_running_loop()))
        producer.send(error.failed)

    options = {"mode": BackgroundProducerConfig(), "send_retries": 0, "on_error": send_home}
    async with await iggy.producer(*topic, **options) as producer:
        await send_astray(producer)
        await until(lambda: heard)
    assert heard == [("shop", "missing", asyncio.get_running_loop())]
    assert client.payloads(topic) == [b"lost"]


async def test_on_error_may_drop_the_last_reference_to_its_producer(iggy, topic):
    held = []

    def drop(_) -> None:
        held.clear()
        time.sleep(0.2)  # for a disposal, if one has begun, to end

    options = {"mode": BackgroundProducerConfig(), "send_retries": 0, "on_error": drop}
    held.append(await iggy.producer(*topic, **options))
    producer = weakref.ref(held[0])
    await send_astray(held[0])
    await until(lambda: not held)
    assert producer() is None


async def test_a_shutdown_lets_go_of_on_error(iggy, topic):
    class Owner:
        def on_error(self, error): ...

    owner = Owner()
    owner.producer = await iggy.producer(*topic, mode=held_back(), on_error=owner.on_error)
    await owner.producer.shutdown()
    owner = weakref.ref(owner)
    await asyncio.sleep(0)
    gc.collect()
    assert owner() is None
