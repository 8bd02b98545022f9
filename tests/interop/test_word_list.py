"""A real text file through the official Python SDK, a crash, and a group of two."""

from collections import Counter
from pathlib import Path

import pytest
from apache_iggy import AutoCommit, AutoCommitWhen, Partitioning, PollingStrategy

from harness.sdk import connect, messages, read_together
from harness.wire import Group, TopicPath

WORD_LIST = Path("/usr/share/dict/american-english")
TOPIC = TopicPath("dictionary", "words")
PARTITIONS = 4
BATCH = 1000


async def test_every_line_is_read_exactly_once_after_a_crash(server, sdk):
    if not WORD_LIST.exists():
        pytest.skip(f"no word list at {WORD_LIST}: install Debian's wamerican")
    lines = WORD_LIST.read_bytes().splitlines()
    assert len(lines) >= 100_000
    producer = await sdk.producer(
        *TOPIC, Partitioning.balanced(), topic_partitions_count=PARTITIONS
    )
    for start in range(0, len(lines), BATCH):
        await producer.send(messages(lines[start : start + BATCH]))

    server.restart(kill=True)

    consumers = [
        await (await connect(server)).consumer_group(
            "readers",
            *TOPIC,
            polling_strategy=PollingStrategy.Next(),
            batch_length=BATCH,
            auto_commit=AutoCommit.When(AutoCommitWhen.PollingMessages()),
        )
        for _ in range(2)
    ]
    shares = await read_together(consumers, len(lines))

    read = Counter(message.payload() for share in shares for message in share)
    assert (read - Counter(lines), Counter(lines) - read) == ({}, {})
    assert [len({message.partition_id() for message in share}) for share in shares] == [2, 2]
    client = server.login()
    assert client.topic(TOPIC).messages == len(lines)
    for partition in range(PARTITIONS):
        offset = client.offset(TOPIC, Group("readers"), partition)
        assert offset.stored == offset.current
