"""The bound on open log files."""

from functools import partial

import pytest

from harness import MIB
from harness.batch import numbered
from harness.storage import fill
from harness.threads import together
from harness.waiting import wait_until

OPEN_FILES_MAX = 8

pytestmark = pytest.mark.settings({"storage.max_open_files": OPEN_FILES_MAX})


def open_log_files(server) -> list[str]:
    return [path for path in server.open_files() if ".segment" in path or ".index" in path]


@pytest.mark.parametrize("durability", ["replicated", "persisted"])
def test_many_more_partitions_than_open_files(server, client, durability):
    partitions = range(100)
    topic = client.make_topic(partitions=len(partitions), durability=durability)

    def send_everywhere(sender) -> None:
        for partition in partitions:
            sender.send(topic, [b"%d" % partition], partition)

    def check(reader) -> None:
        for partition in partitions:
            assert reader.payloads(topic, partition) == [b"%d" % partition] * 3
        assert 0 < len(open_log_files(server)) <= OPEN_FILES_MAX

    together(*(partial(send_everywhere, server.login()) for _ in range(3)))
    check(client)
    server.restart(kill=True)
    check(server.login())


def test_one_poll_over_more_segments_than_open_files(server, client):
    topic = client.make_topic(segment_size=MIB)
    payloads = fill(client, topic, mebibytes=3 * OPEN_FILES_MAX)

    assert client.payloads(topic) == payloads
    wait_until(lambda: len(open_log_files(server)) <= OPEN_FILES_MAX, "files to be closed")


def test_a_deleted_topics_files_are_closed(server, client, topic):
    client.send(topic, numbered(5))
    held = set(open_log_files(server))

    client.delete_topic(topic)

    def still_open() -> list[str]:
        return [path for path in open_log_files(server) if "0000000000000010" in path]

    assert any("0000000000000010" in path for path in held)
    wait_until(lambda: not still_open(), "the disk space to be released")
