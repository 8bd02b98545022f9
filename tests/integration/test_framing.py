"""Malformed frames get an answer at once, change nothing and disturb no other client."""

import random
import socket

import pytest
from xxhash import xxh3_64_intdigest

from harness.batch import encode_batch
from harness.client import RefusedError, poll_body, refused, send_body
from harness.protocol import FRAME_BYTES_MAX, HEADER_BYTES, U32_MAX, Command, Kind, Status
from harness.state import unchanged
from harness.wire import (
    TopicPath,
    identifiers,
    optional,
    permissions,
    s8,
    s32,
    target,
    u8,
    u32,
    u64,
)

TOPIC = TopicPath("shop", "events")
IN_TOPIC = identifiers(*TOPIC)
IN_GROUP = identifiers(*TOPIC, "readers")
CONSUMER = target(TOPIC, 0, "reader")
GRANTS = optional(s32(permissions("poll", topics={(0, 0): ["send"]})))

# A well-formed body for each of Iggy 0.9's commands that has one, but for the login, the snapshot
# and the change log.
BODIES = {
    Command.DESCRIBE_OPTIONS: u8(1),
    Command.GET_CLIENT: u32(1),
    Command.GET_USER: identifiers("alice"),
    Command.CREATE_USER: s8("bob") + s8("secret") + u8(1) + GRANTS,
    Command.UPDATE_USER: identifiers("alice") + optional(s8("alicia")) + optional(u8(2)),
    Command.UPDATE_PERMISSIONS: identifiers(1) + GRANTS,
    Command.CHANGE_PASSWORD: identifiers(1) + s8("secret") + s8("changed"),
    Command.DELETE_USER: identifiers(1),
    Command.CREATE_TOKEN: s8("laptop") + u64(0),
    Command.DELETE_TOKEN: s8("laptop"),
    Command.SEND: send_body(TOPIC, encode_batch([b"payload"]), 1),
    Command.POLL: poll_body(TOPIC),
    Command.FLUSH: IN_TOPIC + u32(0) + u8(1),
    Command.STORE_OFFSET: CONSUMER + u64(0) + u8(1),
    Command.GET_OFFSET: CONSUMER,
    Command.DELETE_OFFSET: CONSUMER + u8(1),
    Command.CREATE_GROUP: IN_TOPIC + s8("readers"),
    Command.GET_GROUP: IN_GROUP,
    Command.GET_GROUPS: IN_TOPIC,
    Command.JOIN_GROUP: IN_GROUP,
    Command.SYNC_GROUP: IN_GROUP,
    Command.LEAVE_GROUP: IN_GROUP,
    Command.DELETE_GROUP: IN_GROUP,
    Command.CREATE_PARTITIONS: IN_TOPIC + u32(1),
    Command.DELETE_PARTITIONS: IN_TOPIC + u32(1),
    Command.DELETE_SEGMENTS: IN_TOPIC + u32(0) + u32(1),
    Command.CREATE_TOPIC: identifiers(0) + u32(1) + s8("new"),
    Command.GET_TOPIC: IN_TOPIC,
    Command.GET_TOPICS: identifiers(0),
    Command.PURGE_TOPIC: IN_TOPIC,
    Command.UPDATE_TOPIC: IN_TOPIC + s8("renamed"),
    Command.DELETE_TOPIC: identifiers(0, 0),
    Command.CREATE_STREAM: s8("new"),
    Command.GET_STREAM: identifiers("shop"),
    Command.UPDATE_STREAM: identifiers("shop") + s8("renamed"),
    Command.PURGE_STREAM: identifiers(0),
    Command.DELETE_STREAM: identifiers(0),
}


@pytest.fixture
def _populated(client, topic):
    client.send(topic, [b"stored"])
    client.create_user("alice", "secret")


@pytest.mark.usefixtures("_populated")
def test_each_body_is_refused_when_cut_short_or_overlong_and_works_when_whole(client):
    for command, body in BODIES.items():
        with unchanged(client):
            for malformed in *(body[:size] for size in range(len(body))), body + b"\0":
                with refused(*([] if command is Command.SEND else [Status.INVALID_FORMAT])):
                    client.exchange(client.request(command, malformed))
                    pytest.fail(f"{command.name} accepted {malformed!r}")

        reply = client.exchange(client.request(command, body))

        assert not command.has_result_section or reply[:4] == bytes(4)


@pytest.mark.usefixtures("_populated")
def test_every_randomly_spoiled_body_is_answered(client):
    dice = random.Random(1)
    refusals = 0
    # A spoiled update could deactivate root, and so end this session.
    commands = [command for command in BODIES if command is not Command.UPDATE_USER]

    for command in commands:
        for _ in range(40):
            body = bytearray(BODIES[command])
            body[dice.randrange(len(body))] = dice.choice([0, 1, 2, 0x7F, 0x80, 0xFF])
            try:
                client.exchange(client.request(command, bytes(body)))
            except RefusedError:
                refusals += 1

    assert refusals > len(commands)
    assert client.me().user_id == 0


def test_malformed_identifiers_are_refused(client):
    for identifier in b"\0\4" + u32(0), b"\3\4" + u32(0), b"\1\3abc", b"\1\5abcde", b"\2\0":
        with refused(Status.INVALID_FORMAT):
            client.call(Command.GET_STREAM, identifier)


def test_an_unknown_code_is_an_invalid_command(client):
    for code in 0, 2, 999, 60000, U32_MAX:
        request = client.request(Command.PING, b"anything")
        request.code = code
        with refused(Status.INVALID_COMMAND):
            client.exchange(request)


def test_an_unknown_or_internal_operation_is_an_invalid_command(client):
    for operation in 0, 64, 65, 150, 255:
        request = client.request(Command.CREATE_STREAM, s8("shop"))
        request.operation = operation
        with refused(Status.INVALID_COMMAND, Status.INVALID_FORMAT):
            client.exchange(request)
    assert client.streams() == []


def test_a_write_cannot_pose_as_a_read(client):
    request = client.request(Command.PING, s8("shop"))
    request.code = Command.CREATE_STREAM.code

    with refused(Status.INVALID_COMMAND):
        client.exchange(request)
    assert client.streams() == []


def test_a_request_checksum_is_verified_and_echoed(client):
    request = client.request(Command.CREATE_STREAM, s8("shop"))
    right = xxh3_64_intdigest(request.body)

    for request.checksum in right ^ 1, right | 1 << 64:
        with refused(Status.INVALID_FORMAT):
            client.exchange(request)
    assert client.streams() == []

    request.checksum = right
    client.exchange(request)
    assert client.stream("shop")


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("size", 0),
        ("size", HEADER_BYTES - 1),
        ("size", FRAME_BYTES_MAX + 1),
        ("size", U32_MAX),
        ("kind", 0),
        ("kind", Kind.REPLY),
    ],
)
def test_an_unusable_header_is_answered_and_ends_its_connection(server, client, field, value):
    offender = server.login()
    request = offender.request(Command.PING)
    setattr(request, field, value)

    offender.write(request, offender.request(Command.CREATE_STREAM, s8("unreached")))

    (answer,) = offender.read_to_end()
    assert answer.kind == Kind.EVICTION or answer.status == Status.INVALID_FORMAT
    assert client.streams() == []


def test_a_request_may_arrive_a_byte_at_a_time_while_others_are_served(server, client, topic):
    dripping = server.login()
    request = dripping.send_request(topic, [b"patience"])

    for byte in bytes(request):
        assert client.payloads(topic) == []
        dripping.write(bytes([byte]))

    dripping.reply_to(request)
    assert client.payloads(topic) == [b"patience"]


def test_a_frame_cut_off_by_a_disconnection_stores_nothing(server, client, topic):
    for size in 100, 1_000_000:
        quitter = server.login()
        quitter.write(bytes(quitter.send_request(topic, [bytes(size)]))[:-1])
        quitter.socket.shutdown(socket.SHUT_WR)
        assert quitter.read_to_end() == []

    assert client.send(topic, [b"first"]).offset == 0
