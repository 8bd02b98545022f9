"""What both kinds of producer share: creation, settings, routing, retries and shutdown."""

import asyncio
import inspect
from datetime import timedelta

import pytest

from harness import GIB
from harness.batch import numbered
from harness.package import FOR_EVER, MODES, messages, payloads_of, until
from harness.wire import TopicPath
from headrace import (
    BackgroundProducerConfig,
    BackpressureMode,
    DirectProducerConfig,
    Durability,
    IggyClient,
    IggyError,
    IggyExpiry,
    IggyProducer,
    MaxTopicSize,
    Partitioning,
    ProducerSendError,
    ProducerSharding,
    SendMessage,
    SendMessagesResponse,
)

both_modes = pytest.mark.parametrize("mode", MODES.values(), ids=MODES)
FIRST = Partitioning.partition_id(0)
MICROSECOND = timedelta(microseconds=1)


def every_send(producer, topic, payloads) -> list:
    """The four kinds of send, not yet called, for one message each."""
    a, b, c, d = messages(payloads)
    return [
        lambda: producer.send([a]),
        lambda: producer.send_one(b),
        lambda: producer.send_with_partitioning([c], FIRST),
        lambda: producer.send_to(*topic, [d]),
    ]


async def deliver(producer, sending) -> None:
    """Raises for a failure in either mode."""
    await sending
    await producer.flush()


# Settings


def test_the_defaults():
    assert vars(DirectProducerConfig()) == {"batch_length": 1000, "linger_time": timedelta(0)}
    assert vars(BackgroundProducerConfig()) == {
        "num_shards": 1,
        "linger_time": timedelta(milliseconds=1),
        "batch_size": 1_048_576,
        "batch_length": 1000,
        "max_buffer_size": 33_554_432,
        "failure_mode": BackpressureMode.block(),
        "max_in_flight": 1,
        "sharding": ProducerSharding.ORDERED,
    }
    parameters = list(inspect.signature(IggyClient.producer).parameters.values())
    assert [(each.name, each.default) for each in parameters[3:]] == [
        ("partitioning", None),
        ("mode", None),
        ("create_stream_if_not_exists", True),
        ("create_topic_if_not_exists", True),
        ("topic_partitions_count", 1),
        ("topic_message_expiry", None),
        ("topic_max_size", None),
        ("send_retries", 3),
        ("send_retry_interval", timedelta(seconds=1)),
        ("topic_durability", None),
        ("on_error", None),
    ]


@pytest.mark.parametrize("field", ["num_shards", "batch_size", "batch_length", "max_buffer_size"])
def test_a_background_number_has_64_bits(field):
    for good in 0, 2**64 - 1:
        assert getattr(BackgroundProducerConfig(**{field: good}), field) == good
    for bad, error in (-1, ValueError), (2**64, ValueError), (2**127, OverflowError):
        with pytest.raises(error, match=field):
            BackgroundProducerConfig(**{field: bad})


@pytest.mark.parametrize(
    ("make", "error", "text"),
    [
        (lambda: DirectProducerConfig(5), TypeError, "positional"),
        (lambda: DirectProducerConfig(batch_length=-1), ValueError, "batch_length"),
        (lambda: DirectProducerConfig(batch_length=1.0), TypeError, "batch_length"),
        (lambda: DirectProducerConfig(linger_time=1), TypeError, "linger_time"),
        (lambda: DirectProducerConfig(linger_time=-MICROSECOND), ValueError, "negative"),
        (lambda: DirectProducerConfig(linger_time=2**64 * MICROSECOND), ValueError, "exceed"),
        (lambda: BackgroundProducerConfig(linger_time=-MICROSECOND), ValueError, "negative"),
        (lambda: BackgroundProducerConfig(max_in_flight=-1), ValueError, "max_in_flight"),
        (lambda: BackgroundProducerConfig(sharding=0), TypeError, "sharding"),
        (lambda: BackgroundProducerConfig(failure_mode="block"), TypeError, "failure_mode"),
        (lambda: BackpressureMode.block_with_timeout(-MICROSECOND), ValueError, "negative"),
    ],
)
def test_a_bad_setting_is_refused(make, error, text):
    with pytest.raises(error, match=text):
        make()


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ({"stream": 1}, TypeError),
        ({"topic": ""}, ValueError),
        ({"topic": "é" * 128}, ValueError),
        ({"partitioning": 0}, TypeError),
        ({"mode": "direct"}, TypeError),
        ({"mode": BackgroundProducerConfig(max_buffer_size=2**61)}, ValueError),
        ({"mode": BackgroundProducerConfig(max_in_flight=2**61)}, ValueError),
        ({"create_topic_if_not_exists": 1}, TypeError),
        ({"topic_partitions_count": -1}, ValueError),
        ({"topic_partitions_count": 2**32}, ValueError),
        ({"topic_partitions_count": 2**63}, OverflowError),
        ({"topic_message_expiry": FOR_EVER}, TypeError),
        ({"topic_max_size": GIB}, TypeError),
        ({"send_retries": -1}, ValueError),
        ({"send_retries": 2**63}, OverflowError),
        ({"send_retry_interval": timedelta(0)}, ValueError),
        ({"send_retry_interval": -MICROSECOND}, ValueError),
        ({"send_retry_interval": 1}, TypeError),
    ],
    ids=lambda value: next(iter(value)) if isinstance(value, dict) else value.__name__,
)
async def test_a_bad_argument_is_refused_without_a_connection(arguments, error):
    with pytest.raises(error):
        IggyClient().producer(**{"stream": "shop", "topic": "events"} | arguments)


@both_modes
async def test_a_bad_send_is_refused_by_the_call_and_sends_nothing(proxied, proxy, topic, mode):
    good = SendMessage("good")
    async with await proxied.producer(*topic, mode=mode) as producer:
        for error, call in (
            (TypeError, lambda: producer.send((good,))),
            (TypeError, lambda: producer.send("text")),
            (TypeError, lambda: producer.send([good, "text"])),
            (TypeError, lambda: producer.send_one([good])),
            (TypeError, lambda: producer.send_with_partitioning([good], 0)),
            (TypeError, lambda: producer.send_to(None, "events", [good])),
            (OverflowError, lambda: producer.send_to("shop", 2**32, [good])),
            (OverflowError, lambda: producer.send_to(-1, "events", [good])),
            (ValueError, lambda: producer.send_to("shop", "", [good])),
        ):
            with pytest.raises(error):
                call()
    assert proxy.attempts == []


@pytest.mark.parametrize(
    "mode",
    [
        DirectProducerConfig(batch_length=2**32 - 1, linger_time=(2**64 - 1) * MICROSECOND),
        BackgroundProducerConfig(
            **dict.fromkeys(("num_shards", "batch_size", "batch_length"), 2**64 - 1),
            **dict.fromkeys(("max_buffer_size", "max_in_flight"), 2**61 - 1),
            linger_time=timedelta.max,
            failure_mode=BackpressureMode.block_with_timeout(timedelta.max),
        ),
        BackgroundProducerConfig(
            num_shards=0, batch_size=0, batch_length=0, max_buffer_size=0, max_in_flight=0
        ),
    ],
    ids=["largest direct", "largest background", "zeros"],
)
async def test_extreme_settings_work(iggy, client, topic, mode):
    retries = {"send_retries": 2**32 - 1, "send_retry_interval": timedelta.max}
    async with await iggy.producer(*topic, mode=mode, **retries) as producer:
        await producer.send(messages(numbered(3)))
    assert client.payloads(topic) == numbered(3)


# Creation


@both_modes
async def test_a_missing_stream_and_topic_are_created_as_asked(iggy, client, mode):
    expiry, size = IggyExpiry.ExpireDuration(timedelta(hours=1)), MaxTopicSize.Custom(5 * GIB)
    options = {"topic_message_expiry": expiry, "topic_max_size": size}
    options |= {"topic_partitions_count": 3, "topic_durability": Durability.PERSISTED}
    assert isinstance(await iggy.producer("new", "made", mode=mode, **options), IggyProducer)
    made = client.topic(TopicPath("new", "made"))
    assert (made.partition_count, made.expiry, made.max_size) == (3, 3_600_000_000, 5 * GIB)
    assert made.explicit["durability"].value == b"persisted"

    await iggy.producer("new", "made", mode=mode, topic_partitions_count=7)
    assert client.topic(TopicPath("new", "made")) == made


async def test_with_creation_off_what_is_missing_is_an_error(iggy, client):
    with pytest.raises(IggyError) as raised:
        await iggy.producer("new", "made", create_stream_if_not_exists=False)
    assert (raised.value.code, client.streams()) == (1010, [])

    with pytest.raises(IggyError) as raised:
        await iggy.producer("new", "made", create_topic_if_not_exists=False)
    assert (raised.value.code, client.topics("new")) == (2011, [])

    await iggy.producer("new", "made", create_stream_if_not_exists=False)
    await iggy.producer("new", "made", None, None, False, False)
    assert [each.name for each in client.topics("new")] == ["made"]


async def test_a_topic_that_the_server_refuses_gives_no_producer(iggy, client):
    with pytest.raises(IggyError) as raised:
        await iggy.producer("new", "made", topic_partitions_count=2**32 - 1)
    assert (raised.value.status, client.topics("new")) == ("too_many_partitions", [])


async def test_digits_are_an_id(iggy, client, topic):
    ids = str(client.stream("shop").id), str(client.topic(topic).id)
    producer = await iggy.producer(*ids)
    await producer.send_one(SendMessage("bound"))
    await producer.send_to(*map(int, ids), [SendMessage("named")])
    assert client.payloads(topic) == [b"bound", b"named"]


# Sending


@both_modes
async def test_each_of_the_four_sends_gives_a_response(iggy, client, topic, mode):
    async with await iggy.producer(*topic, mode=mode) as producer:
        responses = [await send() for send in every_send(producer, topic, numbered(4))]
    assert {type(response) for response in responses} == {SendMessagesResponse}
    offsets = [[each.base_offset for each in response.confirmations] for response in responses]
    assert offsets == ([[]] * 4 if mode else [[0], [1], [2], [3]])
    assert client.payloads(topic) == numbered(4)


@both_modes
async def test_a_calls_partitioning_comes_before_the_producers(iggy, client, mode):
    topic, other = client.make_topic(partitions=3), client.make_topic("other", partitions=3)
    async with await iggy.producer(*topic, Partitioning.partition_id(1), mode) as producer:
        for own in None, Partitioning.partition_id(2), None:
            batch = [SendMessage("own" if own else "bound")]
            await producer.send_with_partitioning(batch, own)
            await producer.send_to(*other, batch, own)
    for each in topic, other:
        assert [client.payloads(each, n) for n in range(3)] == [[], [b"bound"] * 2, [b"own"]]


@both_modes
async def test_a_key_goes_where_the_server_would_put_it(iggy, client, mode):
    topic, keys = client.make_topic(partitions=5), numbered(30)
    async with await iggy.producer(*topic, mode=mode) as producer:
        for key in keys:
            await producer.send_with_partitioning(messages([key]), Partitioning.messages_key(key))
    for key in keys:
        await iggy.send_messages(*topic, Partitioning.messages_key(key), messages([key]))
    shares = [client.payloads(topic, n) for n in range(5)]
    assert sum(map(len, shares)) == 60
    assert all(share == share[: len(share) // 2] * 2 for share in shares)


@both_modes
async def test_by_default_requests_take_the_partitions_in_turn(iggy, client, mode):
    topic = client.make_topic(partitions=3)
    producer = await iggy.producer(*topic, mode=mode)
    for message in messages(numbered(6)):
        await deliver(producer, producer.send_one(message))
    assert [each.messages for each in client.topic(topic).partitions] == [2, 2, 2]


@both_modes
async def test_the_list_is_copied_at_the_call(iggy, client, topic, mode):
    async with await iggy.producer(*topic, mode=mode) as producer:
        sending = producer.send(batch := messages(numbered(2)))
        batch.clear()
        await sending
    assert client.payloads(topic) == numbered(2)


@pytest.mark.parametrize(
    "mode",
    [DirectProducerConfig(linger_time=FOR_EVER), BackgroundProducerConfig(max_buffer_size=100)],
    ids=MODES,
)
async def test_an_empty_send_needs_no_server_linger_room_or_topic(proxied, proxy, topic, mode):
    producer = await proxied.producer(*topic, mode=mode)
    await deliver(producer, producer.send_one(SendMessage("starts the linger")))
    await proxied.disconnect()
    for empty in producer.send([]), producer.send_to("no", "such" * 50, []):
        assert (await empty).confirmations == []
    await producer.shutdown()
    assert proxy.counts == [1]
    with pytest.raises(RuntimeError, match="shut down"):
        await producer.send([])


@both_modes
async def test_send_messages_is_one_request_whatever_the_producers_do(iggy, client, topic, mode):
    await (await iggy.producer(*topic, mode=mode)).shutdown()
    (stored,) = (await iggy.send_messages(*topic, 0, messages(numbered(2500)))).confirmations
    assert (stored.base_offset, client.payloads(topic)) == (0, numbered(2500))
    with pytest.raises(IggyError) as raised:
        await iggy.send_messages("shop", "missing", 0, messages([b"x"]))
    assert type(raised.value) is IggyError


# Retries


@both_modes
@pytest.mark.parametrize(
    ("options", "attempts", "seconds"),
    [
        ({}, 4, 2),
        ({"send_retries": 5, "send_retry_interval": timedelta(milliseconds=50)}, 6, 0.2),
        ({"send_retries": 1, "send_retry_interval": FOR_EVER}, 2, 0),
        ({"send_retries": 200, "send_retry_interval": None}, 201, 0),
        ({"send_retries": 0}, 1, 0),
        ({"send_retries": None}, 1, 0),
    ],
    ids=["default", "customised", "the first is at once", "no pause", "zero", "none"],
)
async def test_retries(proxied, proxy, client, topic, mode, options, attempts, seconds):
    producer = await proxied.producer(*topic, mode=mode, **options)
    began = asyncio.get_running_loop().time()
    with pytest.raises(ProducerSendError) as raised:
        await deliver(producer, producer.send_to("shop", "missing", messages([b"x"]), FIRST))
    assert (payloads_of(raised.value.failed), raised.value.uncertain) == ([b"x"], 0)
    assert raised.value.__cause__.status.endswith("not_found")
    assert len(proxy.attempts) == attempts
    assert proxy.attempts[-1].time - began >= seconds * 0.95
    assert [each.name for each in client.topics("shop")] == ["events"]


@both_modes
async def test_a_retry_finds_a_topic_that_appears_late(proxied, proxy, client, topic, mode):
    patient = {"send_retries": 10_000, "send_retry_interval": timedelta(milliseconds=10)}
    producer = await proxied.producer(*topic, mode=mode, **patient)
    sending = producer.send_to("shop", "late", messages([b"x"]), FIRST)
    await until(lambda: len(proxy.attempts) > 2)
    late = client.make_topic("late")
    await deliver(producer, sending)
    assert client.payloads(late) == [b"x"]


# Shutdown


@both_modes
async def test_every_shutdown_waits_for_the_sends_under_way(proxied, proxy, client, topic, mode):
    producer = await proxied.producer(*topic, mode=mode)
    with proxy.holding():
        sending = producer.send(messages(numbered(3)))
        endings = [asyncio.ensure_future(producer.shutdown()) for _ in range(3)]
        await until(lambda: proxy.attempts)
        endings[0].cancel()
        with pytest.raises(RuntimeError, match="shut down"):
            await producer.send_one(SendMessage("late"))
        done, _ = await asyncio.wait(endings[1:], timeout=0.1)
        assert not done
    assert await asyncio.gather(*endings[1:]) == [None, None]
    await sending
    assert client.payloads(topic) == numbered(3)


@both_modes
async def test_after_a_shutdown_only_sends_fail(iggy, client, topic, mode):
    producer = await iggy.producer(*topic, mode=mode)
    assert await producer.shutdown() is None
    for send in every_send(producer, topic, numbered(4)):
        with pytest.raises(RuntimeError, match=r"^producer has been shut down$") as raised:
            await send()
        assert type(raised.value) is RuntimeError
    await producer.flush()
    await producer.shutdown()
    await iggy.ping()
    assert client.payloads(topic) == []


@pytest.mark.parametrize(
    "mode", [None, BackgroundProducerConfig(max_buffer_size=500, num_shards=2)], ids=MODES
)
async def test_sends_that_race_a_shutdown_are_stored_or_refused(iggy, client, topic, mode):
    accepted = []

    async def send_until_refused(producer, name: str) -> None:
        with pytest.raises(RuntimeError, match="shut down"):
            for number in range(1_000_000):
                await producer.send_one(SendMessage(payload := f"{name} {number}".encode()))
                accepted.append(payload)

    for turn in range(10):
        producer = await iggy.producer(*topic, mode=mode)
        senders = [send_until_refused(producer, f"{turn} {n}") for n in range(6)]
        threads = [asyncio.to_thread(asyncio.run, sender) for sender in senders[:2]]
        sending = asyncio.gather(*threads, *senders[2:])
        goal = len(accepted) + turn * 10
        await until(lambda goal=goal: len(accepted) >= goal)
        await asyncio.gather(producer.shutdown(), producer.shutdown())
        stored = client.payloads(topic)
        await sending
        assert sorted(stored) == sorted(accepted)


@both_modes
async def test_async_with_shuts_down_however_it_ends(iggy, client, topic, mode):
    calm, troubled = [await iggy.producer(*topic, mode=mode) for _ in range(2)]
    async with calm as entered:
        assert entered is calm
        calm.send_one(SendMessage("calm"))
    with pytest.raises(LookupError):
        async with troubled:
            troubled.send_one(SendMessage("troubled"))
            raise LookupError
    assert client.payloads(topic) == [b"calm", b"troubled"]
    for producer in calm, troubled:
        with pytest.raises(RuntimeError, match="shut down"):
            await producer.send([])
