"""TLS, and servers that are dead, slow or lying."""

import asyncio
import random
import socket
import threading

import pytest

from harness.batch import numbered
from harness.connection import LOOPBACK
from harness.freezing import frozen
from harness.package import BRIEFLY, FOR_EVER, messages, new_client, until
from harness.protocol import HEADER_BYTES
from harness.proxy import SIZE
from headrace import (
    AutoLogin,
    Consumer,
    IggyClient,
    IggyError,
    PollingStrategy,
    TcpReconnectionConfig,
)


def poll(iggy, topic):
    how = {"polling_strategy": PollingStrategy.First(), "count": 10, "auto_commit": False}
    return iggy.poll_messages(*topic, consumer=Consumer.Single(0), **how)


async def test_tls_verifies_the_authority_and_the_name(tls_server, certificates, connect):
    trusting = {"tls_enabled": True, "tls_ca_file": str(certificates.authority)}
    iggy = await connect(tls_server.address, **trusting)
    topic = tls_server.login().make_topic()
    await iggy.send_messages(*topic, 0, messages([b"secret"]))
    assert [message.payload() for message in await poll(iggy, topic)] == [b"secret"]

    for config in ({"tls_enabled": True}, trusting | {"tls_domain": "other.invalid"}):
        with pytest.raises(IggyError) as raised:
            await connect(tls_server.address, connect_timeout=BRIEFLY * 10, **config)
        assert raised.value.status == "tls"
        await connect(tls_server.address, tls_validate_certificate=False, **config)

    url = f"{tls_server.url}?tls=true&tls_ca_file={certificates.authority}"
    async with IggyClient.from_connection_string(url) as iggy:
        assert len(await iggy.get_streams()) == 1


async def test_the_authorities_are_read_by_connecting(tls_server, certificates, tmp_path):
    path = tmp_path / "authority.pem"
    iggy = new_client(tls_server.address, tls_enabled=True, tls_ca_file=str(path))
    with pytest.raises(IggyError, match=r"TLS authorities of .*authority\.pem.*No such file"):
        await iggy.connect()
    path.write_bytes(certificates.authority.read_bytes())
    async with iggy:
        assert await iggy.get_streams() == []


async def test_wrong_credentials_are_refused_and_not_shown(server, connect):
    with pytest.raises(IggyError, match="Invalid credentials") as raised:
        await connect(server.address, auto_login=AutoLogin.username_password("iggy", "sesame"))
    assert "sesame" not in str(raised.value)


@pytest.mark.parametrize(
    "config",
    [
        {"connect_timeout": BRIEFLY},
        {"connect_timeout": FOR_EVER, "reconnection": TcpReconnectionConfig(enabled=False)},
        {"connect_timeout": FOR_EVER, "reconnection": TcpReconnectionConfig(max_retries=0)},
    ],
)
async def test_connecting_to_nothing_fails(connect, config):
    with socket.socket() as deaf:
        deaf.bind((LOOPBACK, 0))
        with pytest.raises(IggyError):
            await connect(f"{LOOPBACK}:{deaf.getsockname()[1]}", **config)


async def test_calls_fail_while_the_server_is_dead_and_work_once_it_is_back(server, topic, connect):
    iggy = await connect(server.address, request_timeout=BRIEFLY * 5)
    server.kill()
    calls = [iggy.ping(), iggy.send_messages(*topic, 0, messages([b"a"])), poll(iggy, topic)]
    for outcome in await asyncio.gather(*calls, return_exceptions=True):
        assert outcome.status in ("disconnected", "not_connected")
    server.start()
    await iggy.connect()
    assert await poll(iggy, topic) == []


async def test_a_silent_server_gives_a_timeout(server, topic, connect):
    iggy = await connect(server.address, request_timeout=BRIEFLY)
    with frozen(server.pid), pytest.raises(IggyError) as raised:
        await iggy.send_messages(*topic, 0, messages([b"a"]))
    assert raised.value.status == "timeout"


async def test_calls_stuck_on_one_server_hold_up_nothing_else(server, new_server, connect):
    (other := new_server()).start()
    stuck = [await connect(server.address, request_timeout=FOR_EVER) for _ in range(3)]
    threads_before = threading.active_count()
    with frozen(server.pid):
        calls = [iggy.get_streams() for iggy in stuck for _ in range(100)]
        assert await (await connect(other.address)).get_streams() == []
        assert threading.active_count() - threads_before < 20
        assert not any(call.done() for call in calls)
        await asyncio.gather(*(iggy.close() for iggy in stuck))
        outcomes = await asyncio.gather(*calls, return_exceptions=True)
    assert {type(outcome) for outcome in outcomes} == {IggyError}
    await until(lambda: all(t.name != "headrace-worker" for t in threading.enumerate()))


async def test_a_call_that_is_cancelled_before_its_turn_is_not_made(server, iggy, client):
    with frozen(server.pid):
        ahead = [iggy.ping() for _ in range(20)]
        iggy.create_stream("cancelled").cancel()
        behind = iggy.create_stream("made")
    await asyncio.gather(*ahead, behind)
    assert [stream.name for stream in client.streams()] == ["made"]


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame[:-1] + bytes([frame[-1] ^ 1]),
        lambda frame: frame[: SIZE.start] + b"\xff" * 4 + frame[SIZE.stop :],
        lambda frame: frame[:-1],
        lambda frame: b"HTTP/1.1 400 Bad Request\r\n" * 20,
    ],
    ids=["a changed payload", "a huge frame", "a short frame", "another protocol"],
)
async def test_a_false_reply_is_an_error(proxy, client, topic, change):
    client.send(topic, numbered(3))
    async with new_client(proxy.address, request_timeout=BRIEFLY * 5) as iggy:
        assert len(await poll(iggy, topic)) == 3
        proxy.change = change
        with pytest.raises(IggyError):
            await poll(iggy, topic)


async def test_garbled_descriptions_give_a_result_or_an_iggy_error(proxy, topic):
    dice, errors = random.Random(1), 0

    def garble_one(frame: bytearray) -> bytes:
        proxy.change = bytes
        frame[dice.randrange(HEADER_BYTES, len(frame))] = dice.choice([0, 1, 0x7F, 0xFF])
        return frame

    async with new_client(proxy.address) as iggy:
        calls = [
            iggy.get_stats,
            iggy.get_users,
            iggy.get_me,
            lambda: iggy.get_stream("shop"),
            lambda: iggy.get_user("iggy"),
            lambda: iggy.describe_options("topic"),
        ]
        for call in calls * 60:
            await iggy.ping()
            proxy.change = garble_one
            try:
                await call()
            except IggyError:
                errors += 1
    assert errors > 0
