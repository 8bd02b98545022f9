"""What the tests of the source `fluss` share: its config, and reading what it has published."""

import json
from typing import Any

from harness.batch import Message
from harness.client import Client
from harness.protocol import Strategy
from harness.waiting import wait_until
from harness.wire import TopicPath

TOPIC = TopicPath("lake", "rows")


def source(bootstrap: str, table: str, *, name: str = TOPIC.topic, **config: object) -> dict:
    """A connector that writes to the topic of its own name."""
    config = {"bootstrap_servers": bootstrap, "database": "fluss", "table": table, **config}
    return {"name": name, "source": "fluss", "topic": f"{TOPIC.stream}/{name}", "config": config}


def messages_in(client: Client, partition: int = 0, topic: TopicPath = TOPIC) -> list[Message]:
    """A position that is stored without a message leaves a hole in the offsets."""
    found: list[Message] = []
    start = 0
    while page := client.poll(topic, Strategy.OFFSET, start, partition=partition).messages:
        found += page
        start = page[-1].offset + 1
    return found


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")


def rows_in(client: Client, topic: TopicPath = TOPIC) -> list[dict[str, Any]]:
    """Partition by partition."""
    if client.stream(topic.stream) is None or (details := client.topic(topic)) is None:
        return []
    return [
        json.loads(message.payload, parse_constant=_refuse)
        for partition in range(len(details.partitions))
        for message in messages_in(client, partition, topic)
    ]


def wait_for_rows(client: Client, count: int, topic: TopicPath = TOPIC) -> list[dict[str, Any]]:
    """Returns all that there are once there are at least so many."""

    def enough() -> list[dict[str, Any]] | None:
        rows = rows_in(client, topic)
        return rows if len(rows) >= count else None

    return wait_until(enough, f"{count} rows in {topic.topic}")
