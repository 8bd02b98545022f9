from collections.abc import Callable

import pytest

from harness.connect import Connect
from harness.kafka_client import WITH_KAFKA
from harness.kafka_side import QUICK, KafkaSide
from harness.server import Server


@pytest.fixture(autouse=True)
def _needs_librdkafka(librdkafka):
    pass


@pytest.fixture
def new_server(new_server):
    """Here every server listens for Kafka clients, on a free port."""
    return lambda settings=None, **options: new_server(WITH_KAFKA | (settings or {}), **options)


@pytest.fixture
def source(new_server: Callable[..., Server]) -> KafkaSide:
    """A second server, which stands for Kafka."""
    server = new_server()
    server.start()
    return KafkaSide(server)


@pytest.fixture
def copy(server: Server) -> KafkaSide:
    return KafkaSide(server)


@pytest.fixture
def new_sync(source: KafkaSide, new_connect: Callable[..., Connect]) -> Callable[..., Connect]:
    """Makes syncs from `source` to `server`, with these further flags, but does not start them."""
    return lambda *flags: new_connect(
        arguments=["kafka-sync", "--broker", source.address, *QUICK, *flags]
    )
