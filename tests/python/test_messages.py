"""Single sends and polls, and messages that pass between our package and the official SDK."""

import asyncio
import itertools

import apache_iggy
import pytest

import headrace
from harness import MIB, sdk
from harness.batch import numbered
from harness.package import messages
from headrace import Consumer, IggyError, Partitioning, PollingStrategy

KINDS = {
    "Raw": b"\x00\xff",
    "String": "grüße\0",
    "Bool": True,
    **{f"Int{bits}": -(2 ** (bits - 1)) for bits in (8, 16, 32, 64, 128)},
    **{f"UnsignedInt{bits}": 2**bits - 1 for bits in (8, 16, 32, 64, 128)},
    "Float32": -1.5,
    "Float64": 0.1,
}
PLAIN = ["text", b"raw", False, 0, 255, 256, -128, -129, 2**64, -(2**127), 0.5, 0.1, 1e300]
IDS = [1, 2**64, 2**128 - 1]


def poll(package, iggy, topic, **how):
    defaults = {
        "consumer": package.Consumer.Single(1),
        "polling_strategy": package.PollingStrategy.First(),
        "count": 1000,
        "auto_commit": False,
    }
    return iggy.poll_messages(*topic, **defaults | how)


def typed_headers(package) -> dict:
    return {
        getattr(package.HeaderKey, kind)(value): getattr(package.HeaderValue, kind)(value)
        for kind, value in KINDS.items()
    }


def described(message) -> tuple:
    names = "payload offset timestamp origin_timestamp id checksum length partition_id"
    headers = {
        (type(key).__name__, key.value): (type(value).__name__, value.value)
        for key, value in (message.user_headers() or {}).items()
    }
    return *(getattr(message, name)() for name in names.split()), headers


@pytest.mark.parametrize(
    ("writer", "reader"), list(itertools.permutations([headrace, apache_iggy]))
)
async def test_what_one_package_writes_the_other_reads_equal(server, iggy, topic, writer, reader):
    clients = {headrace: iggy, apache_iggy: await sdk.connect(server)}
    assert {name for name in dir(writer.HeaderValue) if name[0].isupper()} == set(KINDS)
    written = [writer.SendMessage("é", typed_headers(writer), id=number) for number in IDS]
    await clients[writer].send_messages(*topic, 0, [*written, writer.SendMessage(b"bare")])

    *read, bare = await poll(reader, clients[reader], topic)
    assert [message.id() for message in read] == IDS
    for message in read:
        assert message.payload() == "é".encode()
        assert message.user_headers() == typed_headers(reader)
    assert (bare.payload(), bare.user_headers()) == (b"bare", None)
    assert bare.id() != 0
    own_view = await poll(writer, clients[writer], topic)
    assert [*map(described, own_view)] == [*map(described, [*read, bare])]


async def test_plain_values_get_the_kinds_that_the_official_sdk_gives_them(server, iggy, topic):
    headers = {f"key {index}": value for index, value in enumerate(PLAIN)}
    official = await sdk.connect(server)
    await official.send_messages(*topic, 0, [apache_iggy.SendMessage("x", headers)])
    await iggy.send_messages(*topic, 0, [headrace.SendMessage("x", headers)])
    theirs, ours = await poll(headrace, iggy, topic)
    assert ours.user_headers() == theirs.user_headers()
    assert ours.user_headers().to_scalar_dict() == headers


async def test_sends_begin_when_called_and_keep_the_order_of_the_calls(iggy, client, topic):
    payloads = numbered(3000)
    sends = [iggy.send_messages(*topic, 0, messages([payload])) for payload in payloads]
    await sends[-1]
    assert client.payloads(topic) == payloads
    responses = await asyncio.gather(*sends)
    assert [r.confirmations[0].base_offset for r in responses] == list(range(len(payloads)))


async def test_each_partitioning_and_strategy_reaches_the_server(iggy, client):
    topic = client.make_topic(partitions=3)

    async def partition_for(partitioning) -> int:
        response = await iggy.send_messages(*topic, partitioning, messages([b"x"]))
        return response.confirmations[0].partition_id

    assert {await partition_for(Partitioning.balanced()) for _ in range(3)} == {0, 1, 2}
    assert len({await partition_for(Partitioning.messages_key("k")) for _ in range(3)}) == 1
    assert await partition_for(Partitioning.partition_id(2)) == 2

    topic = client.make_topic("single")
    for payload in numbered(5):
        client.send(topic, [payload])

    async def offsets(strategy, **how) -> list[int]:
        found = await poll(headrace, iggy, topic, polling_strategy=strategy, count=2, **how)
        return [message.offset() for message in found]

    third = (await poll(headrace, iggy, topic))[2].timestamp()
    assert await offsets(PollingStrategy.Timestamp(third)) == [2, 3]
    assert await offsets(PollingStrategy.Offset(1)) == [1, 2]
    assert await offsets(PollingStrategy.Last()) == [3, 4]
    client.create_group(topic, "billing")
    as_member = {"consumer": Consumer.Group("billing"), "auto_commit": True}
    with pytest.raises(IggyError) as raised:
        await offsets(PollingStrategy.Next(), **as_member)
    assert raised.value.code == 5006
    await iggy.join_consumer_group(*topic, "billing")
    assert await offsets(PollingStrategy.Next(), **as_member) == [0, 1]
    assert await offsets(PollingStrategy.Next(), **as_member) == [2, 3]


async def test_a_large_message_arrives_and_an_oversized_batch_is_refused(iggy, topic):
    payload = bytes(range(256)) * (33 * MIB // 256)
    with pytest.raises(IggyError) as raised:
        await iggy.send_messages(*topic, 0, messages([payload, payload]))
    assert raised.value.status == "too_large"
    await iggy.send_messages(*topic, 0, messages([payload]))
    (message,) = await poll(headrace, iggy, topic)
    assert message.payload() == payload


async def test_a_repr_has_the_size_and_the_place_and_not_the_payload(iggy, topic):
    sent = headrace.SendMessage("grüße")
    await iggy.send_messages(*topic, 0, [sent, sent])
    polled = await poll(headrace, iggy, topic, partition_id=0)
    assert repr(sent) == "<SendMessage of 7 bytes>"
    assert repr(polled[1]) == "<ReceiveMessage of 7 bytes at offset 1 of partition 0>"


async def test_a_client_that_was_never_connected_says_so(topic):
    with pytest.raises(IggyError, match="connect the client first"):
        await poll(headrace, headrace.IggyClient(), topic, partition_id=0)
