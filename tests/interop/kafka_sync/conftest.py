"""A module shares one real cluster. Each test has a server, syncs and topics of its own."""

import itertools
import shutil
from collections.abc import Iterator

import pytest

from harness.kafka_client import WITH_KAFKA
from harness.kafka_cluster import KafkaCluster
from harness.kafka_copy import Copy


@pytest.fixture
def new_server(new_server):
    """Unless a test asks for it, the server leaves what it is given as it is."""
    common = WITH_KAFKA | {"retention.interval": "1h"}
    return lambda settings=None, **options: new_server(common | (settings or {}), **options)


@pytest.fixture(scope="module")
def cluster(request, tmp_path_factory) -> Iterator[KafkaCluster]:
    """Of three brokers, or of the module's `BROKERS`."""
    directory = tmp_path_factory.mktemp("kafka")
    with KafkaCluster(directory, getattr(request.module, "BROKERS", 3)) as cluster:
        yield cluster
    for broker in cluster.brokers.values():
        shutil.rmtree(broker.data_dir)


@pytest.fixture(scope="session")
def prefixes() -> Iterator[str]:
    return (f"test{number}" for number in itertools.count())


@pytest.fixture
def copy(cluster, server, new_connect, tmp_path, prefixes) -> Copy:
    return Copy(cluster, server, new_connect, tmp_path, next(prefixes))
