"""The official Python SDK over HTTP. It refuses a reply whose JSON is not Iggy's."""

from datetime import timedelta

import pytest
from apache_iggy import (
    Consumer,
    GlobalPermissions,
    HttpConfig,
    IggyClient,
    IggyExpiry,
    Partitioning,
    Permissions,
    PollingStrategy,
    SendMessage,
    StreamPermissions,
    TopicPermissions,
    UserStatus,
)

from harness.api import WITH_HTTP
from harness.batch import Outgoing, numbered
from harness.connection import LOOPBACK
from harness.sdk import messages, poll
from harness.server import ROOT

pytestmark = pytest.mark.settings(WITH_HTTP)


async def connect(server, *login: str) -> IggyClient:
    client = IggyClient(HttpConfig(api_url=f"http://{LOOPBACK}:{server.http_port}", retries=0))
    await client.connect()
    await client.login_user(*login)
    return client


@pytest.fixture
async def sdk(server, monkeypatch) -> IggyClient:
    monkeypatch.setenv("no_proxy", LOOPBACK)
    return await connect(server, *ROOT)


async def test_the_server(sdk, server):
    await sdk.ping()
    assert (await sdk.get_stats()).process_id == server.pid
    assert "durability" in [spec.key for spec in await sdk.describe_options("topic")]
    await sdk.logout_user()
    with pytest.raises(RuntimeError, match="Unauthenticated"):
        await sdk.get_streams()


async def test_streams_topics_and_groups(sdk, client):
    await sdk.create_stream("shop")
    await sdk.update_stream("shop", "my shop")
    expiry = IggyExpiry.ExpireDuration(timedelta(days=7))
    await sdk.create_topic("my shop", "orders", 3, message_expiry=expiry, segment_size=2**20)
    await sdk.update_topic("my shop", "orders", "sales", compression_algorithm="gzip")
    topic = "my shop", "sales"
    await sdk.create_partitions(*topic, 2)
    await sdk.delete_partitions(*topic, 1)
    await sdk.create_consumer_group(*topic, "billing")
    client.join(topic, "billing")

    details = await sdk.get_topic(*topic)
    assert (details.partitions_count, details.compression_algorithm) == (4, "gzip")
    assert details.message_expiry.duration == timedelta(days=7)
    assert [stream.name for stream in await sdk.get_streams()] == ["my shop"]
    assert (await sdk.get_stream(0)).topics_count == len(await sdk.get_topics(0)) == 1
    assert (await sdk.get_consumer_group(*topic, "billing")).members[0].partitions == [0, 1, 2, 3]
    with pytest.raises(RuntimeError, match="stream_name_already_exists"):
        await sdk.create_stream("my shop")

    await sdk.delete_consumer_group(*topic, "billing")
    assert await sdk.get_consumer_groups(*topic) == []
    for purge in lambda: sdk.purge_topic(*topic), lambda: sdk.purge_stream(0):
        client.send(topic, [b"purged"])
        await purge()
        assert client.payloads(topic) == []
    await sdk.delete_topic(*topic)
    assert await sdk.get_topic(*topic) is None
    await sdk.delete_stream(0)
    assert await sdk.get_stream(0) is None


async def test_messages(sdk, client):
    topic = client.make_topic(partitions=3)
    headers = {"text": "é", "flag": True, "number": -7, "fraction": 0.5, "raw": b"\0\xff"}
    reply = await sdk.send_messages(*topic, 0, [SendMessage("a"), SendMessage(b"\0", headers, 42)])
    client.send(topic, [Outgoing(b"wide", id=2**128 - 1)])

    plain, rich, wide = await poll(sdk, topic)

    assert [(c.partition_id, c.base_offset) for c in reply.confirmations] == [(0, 0)]
    assert (plain.payload(), rich.payload(), rich.id(), wide.id()) == (b"a", b"\0", 42, 2**128 - 1)
    assert rich.user_headers().to_scalar_dict() == headers
    onward = {"consumer": Consumer.Single("reader"), "auto_commit": True, "count": 2}
    for expected in [0, 1], [2], []:
        polled = await poll(sdk, topic, PollingStrategy.Next(), **onward)
        assert [message.offset() for message in polled] == expected
    for key in numbered(5):
        reply = await sdk.send_messages(*topic, Partitioning.messages_key(key), messages([b"x"]))
        assert reply.confirmations[0].partition_id == client.send(topic, [b"x"], key).partition
    balanced = Partitioning.balanced()
    replies = [await sdk.send_messages(*topic, balanced, messages([b"x"])) for _ in range(3)]
    assert {reply.confirmations[0].partition_id for reply in replies} == {0, 1, 2}


async def test_users(sdk, server, topic):
    on_stream = StreamPermissions(topics={0: TopicPermissions(send_messages=True)})
    rights = Permissions(GlobalPermissions(read_users=True), {0: on_stream})
    await sdk.create_user("ann", "secret", UserStatus.Active, rights)
    await sdk.update_user("ann", username="anna")
    await sdk.change_password("anna", "secret", "better")
    assert (await sdk.get_user("anna")).permissions == rights

    anna = await connect(server, "anna", "better")
    assert [user.username for user in await anna.get_users()] == ["iggy", "anna"]
    await anna.send_messages(*topic, 0, messages([b"x"]))
    await sdk.update_permissions("anna", None)
    with pytest.raises(RuntimeError, match="Unauthorized"):
        await anna.send_messages(*topic, 0, messages([b"x"]))
    await sdk.delete_user("anna")
    assert await sdk.get_user("anna") is None
