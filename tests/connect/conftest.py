import socket
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness.client import Client
from harness.command import Headrace
from harness.connection import LOOPBACK
from harness.library import sanitizer_flags
from harness.server import Server
from harness.wire import TopicPath


@pytest.fixture
def headrace(server: Server, tmp_path: Path) -> Headrace:
    return Headrace(server.url, tmp_path)


@pytest.fixture
def refusing() -> Iterator[str]:
    """An address that refuses connections."""
    with socket.socket() as bound:
        bound.bind((LOOPBACK, 0))
        yield f"{LOOPBACK}:{bound.getsockname()[1]}"


@pytest.fixture
def offline(refusing: str, tmp_path: Path) -> Headrace:
    return Headrace(f"iggy://iggy:iggy@{refusing}", tmp_path)


@pytest.fixture
def orders(client: Client) -> TopicPath:
    """The empty topic shop/orders, whose messages a sink gets without waiting for a sync."""
    client.create_stream("shop")
    client.create_topic("shop", "orders", 1, durability="persisted")
    return TopicPath("shop", "orders")


@pytest.fixture
def librdkafka() -> None:
    """For a test in which the connector starts it."""
    if "-fsanitize=thread" in sanitizer_flags():
        pytest.skip("TSan crashes in librdkafka's C11 threads")
