from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing

import pytest

from harness.kafka_client import WITH_KAFKA, KafkaClient


@pytest.fixture
def new_server(new_server):
    """Here every server listens for Kafka clients, on a free port."""
    return lambda settings=None, **options: new_server(WITH_KAFKA | (settings or {}), **options)


@pytest.fixture
def connect(server) -> Iterator[Callable[..., KafkaClient]]:
    """Opens Kafka connections to `server`, which last until the test ends."""
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(
            closing(KafkaClient(server.kafka_port, server.tls, **options))
        )


@pytest.fixture
def kafka(connect) -> KafkaClient:
    return connect()


@pytest.fixture
def events(kafka) -> str:
    """The Kafka name of an empty topic in the stream `kafka`."""
    return kafka.make_topic()
