"""Awaitables, cancellation, and clients that meet several loops and threads."""

import asyncio
import gc
import os
import sys
import threading
import weakref

import pytest

from harness.batch import numbered
from harness.freezing import frozen
from harness.package import held_back, messages, new_client, payloads_of, take, until
from harness.threads import together
from harness.waiting import wait_until
from headrace import (
    AutoCommit,
    BackgroundProducerConfig,
    ProducerSendError,
    SendMessage,
)


def event_descriptors() -> int:
    with os.scandir("/proc/self/fd") as entries:
        return sum(os.readlink(entry) == "anon_inode:[eventfd]" for entry in entries)


def run(call):
    """Makes the call in a loop of its own."""

    async def main():
        return await call()

    return asyncio.run(main())


async def failing_producer(iggy, topic, **options):
    """Its flush will fail for one message."""
    producer = await iggy.producer(*topic, mode=held_back(), send_retries=0, **options)
    await producer.send_to("shop", "missing", [SendMessage("lost", {"k": 1}, id=9)])
    return producer


@pytest.mark.parametrize("mode", [None, BackgroundProducerConfig()], ids=["direct", "background"])
async def test_a_send_can_be_awaited_in_every_way_or_not_at_all(iggy, client, topic, mode):
    async with await iggy.producer(*topic, mode=mode) as producer:
        sends = [producer.send_one(message) for message in messages(numbered(6))]
        responses = [
            await sends[0],
            await asyncio.wait_for(sends[1], 60),
            await asyncio.ensure_future(sends[2]),
            *await asyncio.gather(*sends[3:5]),
        ]
    assert [len(response.confirmations) for response in responses] == [0 if mode else 1] * 5
    assert sorted(client.payloads(topic)) == numbered(6)


async def test_a_tight_loop_of_queued_sends_lets_a_timeout_fire(iggy, topic):
    producer = await iggy.producer(*topic, mode=held_back())
    with pytest.raises(TimeoutError):
        async with asyncio.timeout(0):
            for _ in range(10_000_000):
                await producer.send([])


async def test_so_does_a_tight_loop_over_one_batch(iggy, client, topic):
    client.send(topic, numbered(1000))
    consumer = await iggy.consumer("reader", *topic)
    await take(consumer, 1)
    with pytest.raises(TimeoutError):
        async with asyncio.timeout(0):
            async for message in consumer:
                assert message.offset() < 999
                threading.Event().wait(0.001)


async def test_a_cancelled_read_loses_no_message(iggy, client, topic):
    consumer = await iggy.consumer("reader", *topic, batch_length=3)
    found = []
    for turns, payload in enumerate(numbered(200)):
        reading = asyncio.ensure_future(anext(consumer))
        client.send(topic, [payload])
        for _ in range(turns % 8):
            await asyncio.sleep(0)
        if not reading.cancel():
            found.append(reading.result())
    assert len(found) < 200
    found += await take(consumer, 200 - len(found))
    assert payloads_of(found) == numbered(200)


async def test_a_send_cancelled_while_it_waits_for_room_queues_nothing(server, iggy, client, topic):
    producer = await iggy.producer(*topic, mode=held_back(max_buffer_size=100))
    with frozen(server.pid):
        await producer.send_one(SendMessage("first"))
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(producer.send_one(SendMessage("second")), 0.05)
        await until(lambda: not producer._is_send_active())
    await producer.shutdown()
    assert client.payloads(topic) == [b"first"]


@pytest.mark.parametrize("method", ["flush", "shutdown"])
@pytest.mark.parametrize("is_late", [False, True], ids=["while waiting", "once it has its answer"])
async def test_a_cancelled_flush_leaves_its_failure_to_the_next(
    server, iggy, topic, method, is_late
):
    producer = await failing_producer(iggy, topic)
    with frozen(server.pid):
        flushing = asyncio.ensure_future(getattr(producer, method)())
        await asyncio.sleep(0)
        if not is_late:
            flushing.cancel()
    if is_late:
        # This loop stands still until the answer is there, and takes it in the turn that cancels.
        for _ in range(3):
            together(lambda: run(iggy.ping))
        asyncio.get_running_loop().call_later(0, flushing.cancel)
    with pytest.raises(asyncio.CancelledError):
        await flushing
    with pytest.raises(ProducerSendError) as raised:
        await producer.shutdown()
    (lost,) = raised.value.failed
    assert (lost.payload(), lost.id(), lost.user_headers().to_scalar_dict()) == (
        b"lost",
        9,
        {"k": 1},
    )
    assert (raised.value.code, raised.value.topic, raised.value.uncertain) == (4056, "missing", 0)
    await producer.shutdown()


async def test_a_failure_is_kept_only_if_the_callback_raises(iggy, topic, caplog):
    heard = []
    await (await failing_producer(iggy, topic, on_error=heard.append)).shutdown()
    assert [payloads_of(error.failed) for error in heard] == [[b"lost"]]

    producer = await failing_producer(iggy, topic, on_error=lambda error: 1 / 0)
    with pytest.raises(ProducerSendError):
        await producer.shutdown()
    assert "ZeroDivisionError" in caplog.text


async def answered_together(iggy, topic, on_error) -> list[asyncio.Future]:
    """Sends whose results reach the loop in one turn, behind a failure for `on_error`."""
    producer = await failing_producer(iggy, topic, on_error=on_error)
    flushing = asyncio.ensure_future(producer.flush())
    for _ in range(3):  # this loop stands still meanwhile
        together(lambda: run(iggy.ping))
    sends = [iggy.send_messages(*topic, 0, messages([payload])) for payload in numbered(50)]
    together(lambda: run(iggy.ping))
    return [flushing, *sends]


async def test_calls_begun_by_on_error_take_no_other_calls_result(iggy, topic):
    later = []

    def send_more(_) -> None:
        later.extend(iggy.send_messages(*topic, 0, messages([b"later"])) for _ in range(50))

    _, *earlier = await answered_together(iggy, topic, send_more)
    await until(lambda: later)
    responses = await asyncio.wait_for(asyncio.gather(*earlier, *later), 60)
    assert [each.confirmations[0].base_offset for each in responses] == list(range(100))


def test_an_exit_from_on_error_loses_no_other_calls_result(server, topic):
    iggy = new_client(server.address)
    run(iggy.connect)
    calls = []

    async def begin():
        calls.extend(await answered_together(iggy, topic, sys.exit))
        await asyncio.sleep(60)

    async def finish():
        return await asyncio.wait_for(asyncio.gather(*calls, return_exceptions=True), 60)

    with asyncio.Runner() as runner:
        with pytest.raises(SystemExit):
            runner.run(begin())
        flushed, *responses = runner.run(finish())
    assert payloads_of(flushed.failed) == [b"lost"]
    assert [each.confirmations[0].base_offset for each in responses] == list(range(50))


async def test_closing_a_client_flushes_and_hides_no_exception(server, client, topic):
    with pytest.raises(LookupError) as raised:
        async with new_client(server.address) as iggy:
            producer = await failing_producer(iggy, topic)
            await producer.send_one(SendMessage("kept"))
            raise LookupError
    assert "Producer send failed" in raised.value.__notes__[0]
    assert client.payloads(topic) == [b"kept"]


async def test_a_dropped_producer_says_what_it_may_have_lost(iggy, topic, caplog):
    producer = await iggy.producer(*topic, mode=held_back())
    await producer.send(messages(numbered(5)))
    await producer.flush()
    await producer.send(messages(numbered(2)))
    del producer
    await until(lambda: "up to 2 message(s)" in caplog.text)


async def test_a_dropped_client_finishes_its_calls_and_then_disconnects(server, client, topic):
    iggy = new_client(server.address)
    await iggy.connect()
    with frozen(server.pid):
        sending = iggy.send_messages(*topic, 0, messages([b"a"]))
        del iggy
        gc.collect()
    assert len((await sending).confirmations) == 1
    await until(lambda: len(client.clients()) == 1)


def test_objects_outlive_their_loops_and_leave_nothing_of_them(server, client, topic):
    iggy = new_client(server.address)
    run(iggy.connect)
    producer = run(lambda: iggy.producer(*topic, mode=BackgroundProducerConfig()))
    consumer = run(lambda: iggy.consumer("reader", *topic))
    loops = []

    async def step(payload):
        loops.append(weakref.ref(asyncio.get_running_loop()))
        await producer.send_one(SendMessage(payload))
        await producer.flush()
        assert payloads_of(await take(consumer, 1)) == [payload]
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(anext(consumer), 0.001)

    before = event_descriptors()
    for payload in numbered(20):
        asyncio.run(step(payload))
    assert event_descriptors() <= before
    run(iggy.close)
    gc.collect()
    assert not any(loop() for loop in loops)


def test_a_closed_loop_cancels_its_waits_and_drops_late_results(server, client, topic):
    iggy = new_client(server.address)
    run(iggy.connect)
    producer = run(lambda: iggy.producer(*topic, mode=held_back(max_buffer_size=100)))

    async def leave_calls_behind():
        await producer.send_one(SendMessage("queued"))
        producer.send_one(SendMessage("waits for room"))
        iggy.send_messages(*topic, 0, messages([b"on the wire"]))
        iggy.create_stream("late")

    with frozen(server.pid):
        asyncio.run(leave_calls_behind())
    wait_until(lambda: client.stream("late"), "the stream")
    run(producer.shutdown)
    assert sorted(client.payloads(topic)) == [b"on the wire", b"queued"]


def test_a_failure_outlasts_the_loop_that_was_to_hear_of_it(server, topic):
    iggy, heard = new_client(server.address), []
    run(iggy.connect)
    producer = run(lambda: failing_producer(iggy, topic, on_error=heard.append))
    run(producer.shutdown)
    assert [payloads_of(error.failed) for error in heard] == [[b"lost"]]


def test_threads_share_a_client_a_producer_and_a_consumer(server, topic):
    iggy = new_client(server.address)
    run(iggy.connect)
    producer = run(
        lambda: iggy.producer(*topic, mode=BackgroundProducerConfig(max_buffer_size=999))
    )
    consumer = run(lambda: iggy.consumer("reader", *topic, auto_commit=AutoCommit.Disabled()))

    async def work(start):
        for message in messages(numbered(300, start=start)):
            await producer.send_one(message)
        await asyncio.gather(producer.flush(), iggy.get_stream("shop"))
        return payloads_of(await take(consumer, 300))

    shares = together(*(lambda n=n: asyncio.run(work(300 * n)) for n in range(4)))
    assert sorted(payload for share in shares for payload in share) == sorted(numbered(1200))
