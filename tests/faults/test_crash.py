"""What a restart finds after `kill -9`, and after a disk has filled."""

import time

import pytest

from harness import MIB
from harness.batch import numbered
from harness.client import refused
from harness.protocol import Command, Strategy
from harness.storage import fill, partition_directories
from harness.waiting import wait_until
from harness.wire import Group, identifiers

both_durabilities = pytest.mark.parametrize("durability", ["replicated", "persisted"])

# Nothing is synced unless it has to be, so that start-up has something to recover.
pytestmark = pytest.mark.settings({"storage.sync_interval": "1s"})


@both_durabilities
def test_offsets_carry_on_after_each_crash(server, client, durability):
    topic = client.make_topic(durability=durability)

    for start in 0, 5, 10:
        offsets = [client.send(topic, [payload]).offset for payload in numbered(5, start=start)]
        assert offsets == list(range(start, start + 5))
        server.restart(kill=True)
        client = server.login()

    assert client.payloads(topic) == numbered(15)


@both_durabilities
def test_neither_messages_nor_offsets_come_back_after_a_purge(server, client, durability):
    topic = client.make_topic(durability=durability, consumer_offset_durability=durability)
    client.send(topic, numbered(10))
    client.store_offset(topic, "reader", 2)
    client.purge_topic(topic)
    client.send(topic, numbered(5, start=10))

    server.restart(kill=True)

    client = server.login()
    assert client.offset(topic, "reader") is None
    assert client.poll(topic, Strategy.NEXT, consumer="reader").payloads == numbered(5, start=10)


def test_a_topic_killed_in_deletion_is_whole_or_gone_without_a_trace(server, client):
    partitions = range(30)
    for pause_ms in 0, 0.5, 1, 2, 4, 8, None:
        topic = client.make_topic(partitions=len(partitions))
        for partition in partitions:
            client.send(topic, [b"doomed"], partition)
        deletion = client.request(Command.DELETE_TOPIC, identifiers(*topic))

        client.write(deletion)
        if pause_ms is None:
            client.reply_to(deletion)
        else:
            time.sleep(pause_ms / 1000)
        server.restart(kill=True)

        client = server.login()
        if client.topic(topic):
            assert pause_ms is not None, "an acknowledged deletion was undone"
            assert all(client.payloads(topic, partition) == [b"doomed"] for partition in partitions)
            client.delete_topic(topic)
        wait_until(lambda: not partition_directories(server), "every file to go")


def test_what_was_deleted_stays_deleted(server, client, topic):
    client.send(topic, numbered(5))
    client.create_group(topic, "readers")
    client.join(topic, "readers")
    client.store_offset(topic, Group("readers"), 3)
    client.create_user("alice", "secret")
    client.create_token("laptop")

    client.delete_group(topic, "readers")
    client.delete_user("alice")
    client.delete_token("laptop")
    server.restart(kill=True)

    client = server.login()
    assert (client.groups(topic), client.user("alice"), client.tokens()) == ([], None, {})
    client.create_group(topic, "readers")
    assert client.offset(topic, Group("readers")) is None


def test_a_first_start_may_be_killed_at_any_moment(new_server):
    for pause_ms in 1, 2, 4, 8, 16, 32, 64:
        server = new_server()
        server.launch()
        time.sleep(pause_ms / 1000)

        server.restart(kill=True)

        client = server.login()
        assert client.send(client.make_topic(), [b"first"]).offset == 0
        server.close()


def test_below_the_floor_of_free_space_only_sends_fail(server, client):
    topic, expendable = client.make_topic(segment_size=MIB), client.make_topic("expendable")
    payloads = fill(client, topic, mebibytes=2)
    client.send(expendable, [b"expendable"])
    server.settings["storage.min_free"] = 2**60

    server.restart(kill=True)

    client = server.login()
    with refused():
        client.send(topic, [b"no room"])
    assert client.payloads(topic) == payloads
    client.store_offset(topic, "reader", 7)
    client.delete_topic(expendable)

    del server.settings["storage.min_free"]
    server.restart()

    client = server.login()
    assert client.send(topic, [b"room again"]).offset == len(payloads)
    assert client.offset(topic, "reader").stored == 7
