"""Headrace's own commands, as docs/protocol-extensions.md gives them."""

from typing import NamedTuple

import pytest

from harness import records, wire
from harness.batch import Polled, encode_batch
from harness.client import login_body, refused, send_body
from harness.protocol import Command, Status
from harness.server import ROOT
from harness.wire import Group, identifiers, permissions, s32, u8, u32, u64

PRODUCER = 1 << 63 | 7
FOR_EVER = 3600 * 10**6


def produce(client, topic, sequence, *, producer=PRODUCER, to=0, is_retry=False) -> int:
    batch = send_body(topic, encode_batch([b"%d" % sequence]), 1, to)
    body = u64(producer) + u32(sequence) + u64(is_retry) + batch
    confirmation, _ = client.call(
        Command.PRODUCE, body, lambda r: (records.Confirmation.read(r), r.u32())
    )
    return confirmation.offset


class Fetched(NamedTuple):
    version: int
    partition_count: int
    polled: Polled


def begin_fetch(client, topic, version, offsets, *, wait_us=FOR_EVER, consumer=0):
    who = u8(2) + identifiers(consumer.id) if consumer else u8(1) + identifiers(0)
    entries = b"".join(u32(partition) + u64(offset) for partition, offset in offsets.items())
    body = who + identifiers(*topic) + u64(version) + u64(wait_us) + u32(100) + entries
    client.write(request := client.request(Command.FETCH, body))
    return request


def end_fetch(client, request) -> Fetched:
    return wire.decode(
        client.reply_to(request), lambda r: Fetched(r.u64(), r.u32(), Polled.read(r))
    )


def park(client, topic, offsets, **how):
    """Returns a fetch that is known to wait: a later request has been answered."""
    version = end_fetch(client, begin_fetch(client, topic, 0, offsets, **how)).version
    request = begin_fetch(client, topic, version, offsets, **how)
    client.ping()
    return request, version


def test_only_a_login_that_asks_gets_features_and_explanations(server):
    client = server.connect()
    body = login_body(*ROOT).removesuffix(s32(b"")) + s32(b"headrace")
    login, features = client.call(Command.LOGIN, body, lambda r: (records.Login.read(r), r.u64()))
    client.session = login.session
    assert features & 0b111 == 0b111

    client.write(client.request(Command.DELETE_STREAM, identifiers("absent")))
    frame = client.receive()
    assert (frame.status, frame.body) == (Status.STREAM_NOT_FOUND, b"there is no stream 'absent'")


def test_route_needs_only_the_right_to_send(server, client):
    topic = client.make_topic(partitions=3)
    client.create_user("sender", "secret", permissions=permissions("send"))
    client.create_user("nobody", "secret")
    ask = Command.ROUTE, identifiers(*topic), wire.Reader.u32
    assert server.login("sender", "secret").call(*ask) == 3
    with refused(Status.UNAUTHORIZED):
        server.login("nobody", "secret").call(*ask)


def test_a_retry_is_stored_once_across_connections_and_a_kill(server, client, topic):
    assert produce(client, topic, 1) == 0
    assert produce(client, topic, 5) == 1
    assert produce(server.login(), topic, 5, is_retry=True) == 1
    server.restart(kill=True)
    client = server.login()
    assert produce(client, topic, 5, is_retry=True) == 1
    with refused(Status.OUT_OF_SEQUENCE):
        produce(client, topic, 1, is_retry=True)
    assert produce(client, topic, 1, producer=PRODUCER + 1) == 2
    assert client.payloads(topic) == [b"1", b"5", b"1"]


@pytest.mark.parametrize("how", [{"producer": 7}, {"to": None}, {"to": b"key"}])
def test_a_produce_needs_a_chosen_id_and_a_fixed_partition(client, topic, how):
    with refused(Status.INVALID_FORMAT):
        produce(client, topic, 1, **how)
    assert client.payloads(topic) == []


def test_a_fetch_waits_for_any_of_its_partitions(server, client):
    topic = client.make_topic(partitions=3)
    request, version = park(client, topic, {0: 0, 2: 0})
    sender = server.login()
    sender.send(topic, [b"not asked for"], 1)
    client.ping()
    sender.send(topic, [b"wanted"], 2)
    fetched = end_fetch(client, request)
    assert (fetched.version, fetched.partition_count) == (version, 3)
    assert (fetched.polled.partition, fetched.polled.payloads) == (2, [b"wanted"])


def test_a_fetch_ends_with_its_time_or_when_cancelled(client, topic):
    request, version = park(client, topic, {0: 0})
    client.call(Command.CANCEL, u64(request.number))
    assert end_fetch(client, request).polled.payloads == []
    brief = begin_fetch(client, topic, version, {0: 0}, wait_us=1000)
    assert end_fetch(client, brief).polled.payloads == []


@pytest.mark.parametrize("change", ["purge", "grow", "join"])
def test_a_change_ends_a_fetch_with_a_new_version(server, client, topic, change):
    client.create_group(topic, "readers")
    client.join(topic, "readers")
    request, version = park(client, topic, {0: 0}, consumer=Group("readers"))
    other = server.login()
    {
        "purge": lambda: other.purge_topic(topic),
        "grow": lambda: other.create_partitions(topic, 1),
        "join": lambda: other.join(topic, "readers"),
    }[change]()
    assert end_fetch(client, request).version != version


def test_deleting_the_topic_fails_a_fetch(server, client, topic):
    request, _ = park(client, topic, {0: 0})
    server.login().delete_topic(topic)
    with refused(Status.TOPIC_NOT_FOUND):
        end_fetch(client, request)


def test_waiting_fetches_are_bounded_and_do_not_hold_up_a_stop(server, client, topic):
    _, version = park(client, topic, {0: 0})
    for _ in range(1023):
        begin_fetch(client, topic, version, {0: 0})
    with refused(Status.INVALID_FORMAT):
        end_fetch(client, begin_fetch(client, topic, version, {0: 0}))
    server.stop()
    assert len(client.read_to_end()) == 1024
