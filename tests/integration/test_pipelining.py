"""Many requests in flight on one connection, as the Java SDK sends them."""

import socket

import pytest

from harness import KIB
from harness.batch import Polled, numbered
from harness.client import poll_body, refused
from harness.protocol import Command, Status, Strategy
from harness.records import Confirmation
from harness.threads import together
from harness.wire import TopicPath, decode, identifiers, pairs, s8, u32


@pytest.mark.parametrize("durability", ["replicated", "persisted"])
def test_sends_are_stored_and_confirmed_in_order(client, durability):
    topic = client.make_topic(durability=durability)
    payloads = [numbered(1, start=n, size=200 * KIB if n % 50 == 7 else 0)[0] for n in range(500)]
    requests = [client.send_request(topic, [payload]) for payload in payloads]

    _, replies = together(
        lambda: client.write(*requests), lambda: [client.reply_to(r) for r in requests]
    )

    assert [decode(reply, Confirmation.read).offset for reply in replies] == list(range(500))
    assert client.payloads(topic) == payloads


def test_quick_replies_and_denials_wait_behind_slow_ones(client):
    synced, quick = client.make_topic("synced", durability="persisted"), client.make_topic("quick")
    rounds = [
        (
            client.send_request(synced, [b"waits for the disk"]),
            client.request(Command.PING),
            client.request(Command.CREATE_STREAM, s8(f"waits for the catalog {n}")),
            client.send_request(quick, [b"waits for nothing"]),
            client.request(Command.POLL, poll_body(TopicPath("missing", 0))),
        )
        for n in range(20)
    ]

    client.write(*(request for requests in rounds for request in requests))

    for *accepted, denied in rounds:
        for request in accepted:
            client.reply_to(request)
        with refused(Status.STREAM_NOT_FOUND):
            client.reply_to(denied)


def test_each_request_sees_the_effect_of_those_before_it(client):
    topic = TopicPath("shop", "events")
    options = pairs({"durability": "persisted"})
    requests = [
        client.request(Command.CREATE_STREAM, s8("shop")),
        client.request(Command.CREATE_TOPIC, identifiers("shop") + u32(1) + s8("events") + options),
        client.send_request(topic, [b"purged"]),
        client.request(Command.PURGE_TOPIC, identifiers(*topic)),
        client.send_request(topic, [b"kept"]),
        client.request(Command.POLL, poll_body(topic)),
        client.request(Command.DELETE_STREAM, identifiers("shop")),
    ]

    client.write(*requests)

    replies = [client.reply_to(request) for request in requests]
    assert decode(replies[5], Polled.read).payloads == [b"kept"]


def test_reads_that_share_a_request_number_are_each_answered(client, topic):
    client.send(topic, numbered(3))
    request = client.request(Command.POLL, poll_body(topic, Strategy.NEXT, count=1, commit=True))

    client.write(request, request, request)

    assert [decode(client.reply_to(request), Polled.read).offsets for _ in range(3)] == [
        [0],
        [1],
        [2],
    ]


def test_a_client_that_has_finished_writing_still_gets_its_replies(client):
    topic = client.make_topic(durability="persisted")
    requests = [client.send_request(topic, [payload]) for payload in numbered(20)]

    client.write(*requests)
    client.socket.shutdown(socket.SHUT_WR)

    answers = [(frame.number, frame.status) for frame in client.read_to_end()]
    assert answers == [(request.number, 0) for request in requests]


def test_a_burst_of_costly_requests_is_answered_in_full_over_many_turns(client):
    topic = client.make_topic(partitions=1000)
    for _ in range(9):
        client.create_partitions(topic, 1000)
    requests = [client.request(Command.GET_STREAMS) for _ in range(300)]

    client.write(*requests)

    assert len({client.reply_to(request) for request in requests}) == 1
