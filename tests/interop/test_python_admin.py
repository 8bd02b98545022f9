"""The official Python SDK managing streams, topics, groups and users."""

from datetime import timedelta

import pytest
from apache_iggy import (
    AutoLogin,
    Durability,
    GlobalPermissions,
    IggyClient,
    IggyExpiry,
    MaxTopicSize,
    Permissions,
    StreamPermissions,
    TopicPermissions,
    UserStatus,
)

from harness import MIB
from harness.batch import numbered
from harness.protocol import Command
from harness.sdk import connect, messages, poll
from harness.server import ROOT
from harness.wire import Reader, decode, s8, u64


async def test_login_and_logout(server):
    sdk = IggyClient(server.address)
    await sdk.connect()
    await sdk.ping()
    with pytest.raises(RuntimeError, match="Invalid credentials"):
        await sdk.login_user("iggy", "wrong")

    sdk = IggyClient(server.address)
    await sdk.connect()
    await sdk.login_user(*ROOT)
    await sdk.logout_user()
    with pytest.raises(RuntimeError):
        await sdk.get_streams()
    await sdk.login_user(*ROOT)

    assert await sdk.get_streams() == []


async def test_a_connection_string(server):
    sdk = IggyClient.from_connection_string(server.url)
    await sdk.connect()

    assert [user.username for user in await sdk.get_users()] == ["iggy"]


async def test_stats_and_the_option_catalog(server, sdk, topic):
    await sdk.send_messages(*topic, 0, messages(numbered(3)))

    stats = await sdk.get_stats()
    options = {spec.key: spec for spec in await sdk.describe_options("topic")}

    assert (stats.process_id, stats.topics_count, stats.messages_count) == (server.pid, 1, 3)
    assert 0 < stats.free_disk_space < stats.total_disk_space
    assert options["durability"].default_value.value == "replicated"
    assert await sdk.describe_options("stream") == await sdk.describe_options("user") == []


async def test_streams(sdk):
    await sdk.create_stream("shop")
    with pytest.raises(RuntimeError, match="already exists"):
        await sdk.create_stream("shop")
    await sdk.create_topic("shop", "events", 1)
    await sdk.send_messages("shop", "events", 0, messages(numbered(3)))

    await sdk.update_stream("shop", "market")

    stream = await sdk.get_stream("market")
    assert (stream.id, stream.messages_count) == (0, 3)
    assert [topic.name for topic in stream.topics] == ["events"]
    await sdk.purge_stream(0)
    assert [(s.name, s.messages_count) for s in await sdk.get_streams()] == [("market", 0)]
    await sdk.delete_stream("market")
    assert await sdk.get_stream(0) is None


async def test_topics_and_partitions(sdk):
    await sdk.create_stream("shop")
    await sdk.create_topic("shop", "events", 2)
    await sdk.create_partitions("shop", "events", 3)
    await sdk.delete_partitions("shop", "events", 1)
    await sdk.send_messages("shop", "events", 3, messages(numbered(3)))

    await sdk.update_topic("shop", "events", "orders")

    topic = await sdk.get_topic("shop", "orders")
    assert [partition.messages_count for partition in topic.partitions] == [0, 0, 0, 3]
    await sdk.purge_topic("shop", "orders")
    assert [(t.name, t.messages_count) for t in await sdk.get_topics("shop")] == [("orders", 0)]
    await sdk.delete_topic("shop", topic.id)
    assert await sdk.get_topic("shop", "orders") is None


async def test_topic_options(sdk):
    await sdk.create_stream("shop")
    await sdk.create_topic(
        "shop",
        "events",
        1,
        compression_algorithm="gzip",
        message_expiry=IggyExpiry.ExpireDuration(timedelta(days=7)),
        max_topic_size=MaxTopicSize.Custom(64 * MIB),
        durability=Durability.PERSISTED,
        consumer_offset_durability=Durability.PERSISTED,
        messages_required_to_save=10,
        size_of_messages_required_to_save=4096,
        options={"segment_size": "2MiB"},
    )

    await sdk.update_topic("shop", "events", "events", message_expiry=IggyExpiry.NeverExpire())

    topic = await sdk.get_topic("shop", "events")
    assert isinstance(topic.message_expiry, IggyExpiry.NeverExpire)
    assert (topic.compression_algorithm, topic.max_topic_size.bytes) == ("gzip", 64 * MIB)
    chosen = topic.options.to_scalar_dict()
    assert (chosen["segment_size"], chosen["durability"]) == (2 * MIB, "persisted")
    assert topic.derived_options.to_scalar_dict() == {"preallocate_segments": False}
    with pytest.raises(RuntimeError, match="Unsupported option key"):
        await sdk.create_topic("shop", "other", 1, options={"colour": "red"})


async def test_groups(sdk, client):
    topic = client.make_topic(partitions=3)
    await sdk.create_consumer_group(*topic, "readers")

    await sdk.join_consumer_group(*topic, "readers")

    (member,) = (await sdk.get_consumer_group(*topic, "readers")).members
    assert sorted(member.partitions) == [0, 1, 2]
    await sdk.leave_consumer_group(*topic, "readers")
    groups = await sdk.get_consumer_groups(*topic)
    assert [(group.name, group.members_count) for group in groups] == [("readers", 0)]
    await sdk.delete_consumer_group(*topic, "readers")
    assert await sdk.get_consumer_group(*topic, "readers") is None


async def test_users_and_permissions(server, sdk, topic):
    may_send = Permissions(
        GlobalPermissions(read_users=True),
        {0: StreamPermissions(topics={0: TopicPermissions(send_messages=True)})},
    )
    created = await sdk.create_user("alice", "old secret", UserStatus.Active, may_send)
    await sdk.change_password("alice", "old secret", "new secret")
    await sdk.update_user(created.id, username="alicia")

    alicia = await connect(server, AutoLogin.username_password("alicia", "new secret"))

    assert created.permissions == (await alicia.get_user("alicia")).permissions == may_send
    await alicia.send_messages(*topic, 0, messages([b"allowed"]))
    with pytest.raises(RuntimeError, match="Unauthorized"):
        await poll(alicia, topic)
    await sdk.update_permissions("alicia", Permissions(GlobalPermissions(poll_messages=True)))
    assert len(await poll(alicia, topic)) == 1

    await sdk.update_permissions("alicia", None)
    await sdk.update_user("alicia", status=UserStatus.Inactive)
    user = await sdk.get_user(created.id)
    assert (user.permissions, user.status) == (None, UserStatus.Inactive)
    await sdk.delete_user("alicia")
    assert await sdk.get_user("alicia") is None


async def test_tokens(server, sdk):
    # The SDK logs in with tokens, but manages them only through raw commands.
    reply = await sdk.send_binary_request(Command.CREATE_TOKEN.code, s8("laptop") + u64(0))
    login = AutoLogin.personal_access_token(decode(reply, Reader.s8))

    holder = await connect(server, login)

    assert await holder.send_binary_request(Command.GET_TOKENS.code, b"") == s8("laptop") + u64(0)
    await sdk.send_binary_request(Command.DELETE_TOKEN.code, s8("laptop"))
    with pytest.raises(RuntimeError, match="Invalid personal access token"):
        await connect(server, login)
