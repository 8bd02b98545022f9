"""Pages of the change log, and the mirror as an asyncio program meets it."""

import asyncio
import contextlib
import gc
import itertools
import random
from datetime import timedelta

import pytest

from harness.freezing import frozen
from harness.package import BRIEFLY, FOR_EVER, new_client, take, until
from harness.protocol import HEADER_BYTES
from headrace import (
    AutoLogin,
    IggyClient,
    IggyError,
    MetadataChangeCursor,
    MetadataChangeStatus,
    MetadataCurrentPageToken,
)
from headrace import MetadataChangeGroup as Group
from headrace import MetadataChangeKind as Kind
from headrace import MetadataChangeStart as Start


@pytest.fixture
async def mirror(iggy, topic):
    """Of streams and topics, after its first event."""
    async with await iggy.metadata_mirror(groups=[Group.Topics]) as mirror:
        (event,) = await take(mirror, 1)
        assert (event.is_rebuilt, event.records) == (True, [])
        yield mirror


def names(found) -> list[str]:
    return [each.name for each in found]


def names_in(event) -> list[str]:
    return names(record.change for record in event.records)


# Pages


@pytest.mark.parametrize(
    ("start", "arguments"),
    [
        (Start.Earliest(), {"limit": 0}),
        (Start.Latest(), {"limit": 1001}),
        (Start.Earliest(), {"since": 1, "until": 0}),
        (Start.Latest(), {"since": 0}),
        (Start.Current(), {"groups": [Group.Topics]}),
        (Start.After(MetadataChangeCursor(1, 0, 1, 0)), {}),
    ],
)
async def test_a_bad_query_is_refused_by_the_call_itself(start, arguments):
    with pytest.raises(IggyError, match="Invalid command") as raised:
        IggyClient().get_metadata_changes(start, **arguments)
    assert raised.value.code == 3


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda c: c.get_metadata_changes("earliest"), TypeError),
        (lambda c: c.get_metadata_changes(Start.Latest(), groups=["streams"]), TypeError),
        (lambda c: c.get_metadata_changes(Start.Earliest(), since=-1), OverflowError),
        (lambda c: c.get_metadata_changes(Start.Earliest(), wait=1), TypeError),
        (lambda c: c.metadata_mirror(state="text"), TypeError),
        (lambda c: c.metadata_mirror(state=b"", state_file="f"), ValueError),
        (lambda c: c.metadata_mirror(state_file="a\0b"), ValueError),
        (lambda _: Start.After("mc1_"), TypeError),
        (lambda _: MetadataChangeCursor(2**128, 1, 1, 0), OverflowError),
        (lambda _: MetadataCurrentPageToken(), TypeError),
    ],
)
async def test_so_is_a_bad_argument(call, error):
    with pytest.raises(error):
        call(IggyClient())


async def test_pages_that_wait_hold_up_no_other_call(iggy):
    start = Start.After((await iggy.get_metadata_changes(Start.Latest())).next)
    idle = await iggy.get_metadata_changes(start, wait=BRIEFLY)
    assert (idle.status, idle.records) == (MetadataChangeStatus.Ok, [])
    waits = [iggy.get_metadata_changes(start, wait=FOR_EVER) for _ in range(6)]
    created = await iggy.create_stream("shop")
    for page in await asyncio.gather(*waits):
        (record,) = page.records
        assert (record.kind, record.actor_user_id) == (Kind.StreamCreated, 0)
        assert (record.change.stream_id, record.op) == (created.id, page.next.op)


async def test_both_need_the_right_to_manage_servers(server, iggy, connect):
    await iggy.create_user("ann", "secret")
    ann = await connect(server.address, auto_login=AutoLogin.username_password("ann", "secret"))
    for asking in ann.get_metadata_changes(Start.Latest()), anext(await ann.metadata_mirror()):
        with pytest.raises(IggyError, match="Unauthorized"):
            await asking


# The mirror


async def test_things_are_found_by_name_and_by_id(iggy, topic):
    await iggy.create_consumer_group(*topic, "billing")
    await iggy.create_personal_access_token("ci")
    mirror = await iggy.metadata_mirror()
    with pytest.raises(IggyError, match="no view"):
        mirror.stream("shop")
    await take(mirror, 1)
    assert [mirror.stream("shop")] == [mirror.stream(0)] == mirror.streams()
    assert [mirror.topic(*topic)] == [mirror.topic(0, 0)] == mirror.topics("shop")
    assert [mirror.consumer_group(0, 0, "billing")] == mirror.consumer_groups(*topic)
    assert [mirror.user("iggy")] == [mirror.user(0)] == mirror.users()
    assert (mirror.partitions_count(*topic), mirror.members(*topic, "billing")) == (1, [])
    assert names(mirror.personal_access_tokens("iggy")) == ["ci"]
    assert mirror.stream(1) is mirror.topic("none", 0) is mirror.partitions_count(0, "none") is None
    assert mirror.topics("none") == mirror.members(0, "none", 0) == []

    await iggy.update_stream("shop", "store")
    await take(mirror, 1)
    assert (mirror.topic(*topic), mirror.topic("store", "events").name) == (None, "events")


async def test_a_group_that_is_not_followed_is_not_taken_for_empty(mirror):
    with pytest.raises(IggyError, match="does not follow users"):
        mirror.users()


async def test_the_view_stays_and_no_event_is_lost_however_waits_are_cancelled(iggy, mirror):
    dice, seen, cancelled = random.Random(1), ["shop"], 0
    wanted = [f"s{number}" for number in range(300)]
    for name in wanted:
        creating = iggy.create_stream(name)
        with contextlib.suppress(TimeoutError):
            cancelled += 1
            async with asyncio.timeout(dice.choice([0, 0.001, 0.002, 0.005])):
                seen += names_in(await anext(mirror))
            cancelled -= 1
        await creating
        resumed = await iggy.metadata_mirror(groups=[Group.Topics], state=await mirror.save())
        assert mirror.stream(seen[-1]) == resumed.stream(len(seen) - 1) is not None
        assert mirror.stream(len(seen)) is resumed.stream(len(seen)) is None
    while len(seen) <= len(wanted):
        seen += names_in(*await take(mirror, 1))
    assert seen[1:] == wanted
    assert cancelled > 0


@pytest.mark.settings({"change_log.resource_capacity": 2})
async def test_the_same_holds_for_a_rebuild(iggy, mirror):
    await iggy.create_stream("early")
    await take(mirror, 1)
    state = await mirror.save()
    for number in range(5):
        await iggy.create_stream(f"s{number}")
    resumed = await iggy.metadata_mirror(groups=[Group.Topics], state=state)
    for attempt in itertools.count():
        assert names(resumed.streams()) == ["shop", "early"]
        assert await resumed.save() == state
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(attempt / 10_000):
                event = await anext(resumed)
            break
    assert (event.is_rebuilt, len(resumed.streams())) == (True, 7)


async def test_a_save_is_of_the_view_at_its_call(iggy, mirror):
    await iggy.create_stream("later")
    savings = [mirror.save() for _ in range(200)]
    await take(mirror, 1)
    (state,) = set(await asyncio.gather(*savings))
    resumed = await iggy.metadata_mirror(groups=[Group.Topics], state=state)
    assert names(resumed.streams()) == ["shop"]
    assert names_in(*await take(resumed, 1)) == ["later"]


async def test_a_file_may_be_missing_or_of_other_groups_but_not_damaged(iggy, mirror, tmp_path):
    path = tmp_path / "state"
    assert (await anext(await iggy.metadata_mirror(state_file=path))).is_rebuilt
    await mirror.save_to_file(path)
    assert path.read_bytes() == await mirror.save()
    assert (await anext(await iggy.metadata_mirror(state_file=path))).is_rebuilt
    path.write_bytes(path.read_bytes()[:-1])
    for source in {"state_file": path}, {"state": b""}:
        with pytest.raises(IggyError, match="damaged"):
            await iggy.metadata_mirror(groups=[Group.Topics], **source)
    with pytest.raises(IggyError, match="No such file"):
        await mirror.save_to_file(tmp_path / "none" / "state")


async def test_the_loop_and_the_view_work_while_the_server_is_stuck(server, iggy, mirror):
    with frozen(server.pid):
        reading = asyncio.ensure_future(anext(mirror))
        await asyncio.sleep(BRIEFLY.total_seconds())
        with pytest.raises(RuntimeError, match="another task"):
            await anext(mirror)
        assert names(mirror.streams()) == ["shop"]
        assert await mirror.save()
        await mirror.shutdown()
        with pytest.raises(StopAsyncIteration):
            await reading
    assert names(mirror.streams()) == ["shop"]


async def test_closing_the_client_ends_the_iteration(iggy, mirror):
    async def rest():
        return [event async for event in mirror]

    reading = asyncio.create_task(rest())
    await asyncio.sleep(0)
    await iggy.close()
    assert await reading == []


async def test_it_goes_on_after_the_server_was_away_for_too_long(server, topic, connect):
    iggy = await connect(server.address, request_timeout=timedelta(seconds=1))
    mirror = await iggy.metadata_mirror(groups=[Group.Streams])
    await take(mirror, 1)
    server.kill()
    with pytest.raises(IggyError, match="not connected"):
        await take(mirror, 1)
    server.start()
    server.login().create_stream("later")
    assert names_in(*await take(mirror, 1)) == ["later"]


async def test_it_stops_at_an_unknown_kind(client, proxy, proxied):
    mirror = await proxied.metadata_mirror(groups=[Group.Streams])
    await take(mirror, 1)
    client.create_stream("shop")

    def rename_kind(frame: bytearray) -> bytes:
        # The group and the kind are followed by the body's length, its key, time and name.
        if (name_at := frame.find(b"\x04shop", HEADER_BYTES)) > 0:
            frame[name_at - 8 - 12 - 4 - 1] = 9
        return frame

    proxy.change = rename_kind
    for _ in range(2):
        with pytest.raises(IggyError, match="kind 9 in group 1"):
            await take(mirror, 1)
    assert mirror.streams() == []


async def test_a_dropped_mirror_lets_go_of_its_connection(server, client):
    iggy = new_client(server.address)
    await iggy.connect()
    mirror = await iggy.metadata_mirror()
    await take(mirror, 1)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(anext(mirror), BRIEFLY.total_seconds())
    assert len(client.clients()) == 2
    del iggy, mirror
    await until(lambda: gc.collect() >= 0 and len(client.clients()) == 1)


def test_another_loop_takes_over_from_one_that_closed_while_it_waited(server, client):
    async def begin():
        iggy = new_client(server.address)
        await iggy.connect()
        mirror = await iggy.metadata_mirror(groups=[Group.Streams])
        await take(mirror, 1)
        reading = asyncio.ensure_future(anext(mirror))
        await asyncio.sleep(BRIEFLY.total_seconds())
        return iggy, mirror, reading

    loop = asyncio.new_event_loop()
    loop.set_exception_handler(lambda *_: None)  # of the task that never ends
    _iggy, mirror, _reading = loop.run_until_complete(begin())
    loop.close()
    client.create_stream("shop")
    assert names_in(*asyncio.run(take(mirror, 1))) == ["shop"]
