"""Managing things, checked through the official SDK or the harness's own client."""

import dataclasses
import pickle
from datetime import timedelta

import pytest

from harness import MIB, sdk
from harness.package import messages, new_client
from headrace import (
    AutoLogin,
    Consumer,
    Durability,
    GlobalPermissions,
    IggyClient,
    IggyError,
    IggyExpiry,
    MaxTopicSize,
    Permissions,
    Stream,
    StreamPermissions,
    TopicPermissions,
    UserHeaders,
    UserStatus,
)

PERMISSIONS = Permissions(
    GlobalPermissions(read_servers=True, manage_topics=True, send_messages=True),
    {
        3: StreamPermissions(manage_stream=True, poll_messages=True),
        1: StreamPermissions(topics={7: TopicPermissions(read_topic=True, send_messages=True)}),
    },
)
LATER_STREAM_FIELDS = "options", "derived_options", "encryption_"  # than the SDK's release 0.9.0


def assert_same(ours, theirs) -> None:
    if isinstance(ours, UserHeaders):
        later = {"partition_resize_policy": "mutable"}  # a default that 0.9 does not have
        assert later | ours.to_scalar_dict() == later | theirs.to_scalar_dict()
    elif dataclasses.is_dataclass(ours):
        assert type(ours).__name__ == type(theirs).__name__
        for field in dataclasses.fields(ours):
            if not (isinstance(ours, Stream) and field.name.startswith(LATER_STREAM_FIELDS)):
                assert_same(getattr(ours, field.name), getattr(theirs, field.name))
    elif isinstance(ours, list):
        for mine, other in zip(ours, theirs, strict=True):
            assert_same(mine, other)
    elif isinstance(ours, dict):
        assert_same([*ours, *ours.values()], [*theirs, *theirs.values()])
    else:
        assert repr(ours) == repr(theirs)


async def test_every_description_is_the_one_that_the_official_sdk_gives(server, iggy):
    await iggy.create_stream("shop")
    await iggy.create_topic("shop", "plain", 0)
    await iggy.create_topic(
        "shop",
        "orders",
        2,
        "gzip",
        IggyExpiry.ExpireDuration(timedelta(hours=1)),
        MaxTopicSize.Custom(64 * MIB),
        segment_size=MIB,
        durability=Durability.PERSISTED,
    )
    await iggy.send_messages("shop", "orders", 1, messages([b"a", b"b"]))
    await iggy.create_consumer_group("shop", "orders", "billing")
    await iggy.join_consumer_group("shop", "orders", "billing")
    await iggy.create_user("ann", "secret", UserStatus.Inactive, PERMISSIONS)

    official = await sdk.connect(server)
    for method, *arguments in [
        ("get_streams",),
        ("get_stream", "shop"),
        ("get_topics", "shop"),
        ("get_topic", "shop", "orders"),
        ("get_consumer_groups", "shop", "orders"),
        ("get_consumer_group", "shop", "orders", "billing"),
        ("get_users",),
        ("get_user", "ann"),
    ]:
        ours = await getattr(iggy, method)(*arguments)
        assert ours
        assert_same(ours, await getattr(official, method)(*arguments))
    assert_same(await iggy.get_stream(99), await official.get_stream(99))
    for ours, theirs in zip(
        await iggy.describe_options("topic"), await official.describe_options("topic"), strict=True
    ):
        assert (repr(ours), ours.description) == (repr(theirs), theirs.description)
    assert repr(await iggy.get_stats()) == repr(await official.get_stats())

    topic = await iggy.get_topic("shop", "orders")
    assert topic.message_expiry == IggyExpiry.ExpireDuration(timedelta(hours=1))
    assert topic.options.to_scalar_dict()["durability"] == "persisted"
    assert (await iggy.get_topic("shop", "plain")).partitions == []
    assert (await iggy.get_user("ann")).permissions == PERMISSIONS


async def test_streams_topics_and_partitions_can_be_changed_and_removed(iggy, client, topic):
    await iggy.update_stream("shop", "store")
    await iggy.update_topic("store", "events", "sales", options={"message_expiry": "2 days"})
    await iggy.create_partitions("store", "sales", 3)
    await iggy.delete_partitions("store", "sales", 1)
    found = await iggy.get_topic("0", "0")
    assert (found.name, found.partitions_count) == ("sales", 3)
    assert found.message_expiry == IggyExpiry.ExpireDuration(timedelta(days=2))

    for purge in (lambda: iggy.purge_topic(0, 0), lambda: iggy.purge_stream(0)):
        await iggy.send_messages(0, 0, 2, messages([b"a"]))
        await iggy.flush_unsaved_buffer(0, 0, 2)
        await iggy.delete_segments(0, 0, 2, 1)
        assert client.payloads((0, 0), 2) == [b"a"]
        await purge()
        assert client.payloads((0, 0), 2) == []

    await iggy.delete_topic("store", "sales")
    assert client.topics("store") == []
    await iggy.delete_stream("store")
    assert client.streams() == []


async def test_groups_and_offsets(iggy, client, topic):
    client.send(topic, [b"a", b"b"])
    reader = Consumer.Single("reader")
    assert await iggy.get_consumer_offset(reader, *topic, 0) is None
    await iggy.store_consumer_offset(reader, *topic, 0, 1)
    assert await iggy.get_consumer_offset(reader, *topic, 0) == 1
    await iggy.delete_consumer_offset(reader, *topic, 0)
    assert client.offset(topic, "reader") is None

    await iggy.create_consumer_group(*topic, "billing")
    await iggy.join_consumer_group(*topic, "billing")
    me = await iggy.get_me()
    assert (me.user_id, len(me.consumer_groups)) == (0, 1)
    assert await iggy.get_client(me.client_id) == me
    assert me.client_id in [each.client_id for each in await iggy.get_clients()]
    await iggy.leave_consumer_group(*topic, "billing")
    assert (await iggy.get_me()).consumer_groups == []
    await iggy.delete_consumer_group(*topic, "billing")
    assert client.groups(topic) == []


async def test_users_log_in_and_out_with_passwords_and_tokens(server, iggy, connect):
    await iggy.create_user("ann", "first")
    await iggy.update_user("ann", username="anna")
    await iggy.change_password("anna", "first", "second")
    anna = IggyClient(server.address)
    await anna.login_user("anna", "second")
    with pytest.raises(IggyError, match="Unauthorized"):
        await anna.get_streams()
    await iggy.update_permissions("anna", Permissions(GlobalPermissions(read_streams=True)))
    assert await anna.get_streams() == []

    token = (await anna.create_personal_access_token("ci")).token
    assert [(t.name, t.expiry_at) for t in await anna.get_personal_access_tokens()] == [
        ("ci", None)
    ]
    await anna.logout_user()
    with pytest.raises(IggyError, match="Unauthenticated"):
        await anna.get_streams()
    await anna.login_with_personal_access_token(token)
    robot = await connect(server.address, auto_login=AutoLogin.personal_access_token(token))
    await robot.delete_personal_access_token("ci")
    assert await robot.get_personal_access_tokens() == []

    await iggy.delete_user("anna")
    assert await iggy.get_user("anna") is None


async def test_an_error_has_iggys_code_and_words_and_the_librarys_explanation(iggy, topic):
    with pytest.raises(IggyError, match="already exists") as raised:
        await iggy.create_stream("shop")
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.code, error.status) == (1012, "stream_exists")
    assert error.explanation
    assert str(error).startswith(error.explanation)


async def test_a_raw_command_gives_its_reply(iggy):
    assert await iggy.send_binary_request(1, b"") == b""
    assert (await iggy.get_stats()).hostname.encode() in await iggy.send_binary_request(10, b"")


async def test_disconnecting_can_be_undone_and_closing_cannot(server):
    async with new_client(server.address) as iggy:
        await iggy.disconnect()
        with pytest.raises(IggyError, match="Not connected"):
            await iggy.ping()
        await iggy.connect()
        await iggy.ping()
    await iggy.close()
    for call in (iggy.connect, iggy.ping, lambda: iggy.send_messages(0, 0, 0, messages([b"a"]))):
        with pytest.raises(IggyError, match="closed"):
            await call()
