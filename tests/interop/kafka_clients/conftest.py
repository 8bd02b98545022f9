"""Kafka's clients get the bootstrap address, and no setting that a test does not turn on."""

from collections.abc import Callable, Iterator
from contextlib import closing

import pytest

from harness.kafka_batch import SOME_TIME, Record, encode_batch
from harness.kafka_client import WITH_KAFKA, KafkaClient


@pytest.fixture
def new_server(new_server):
    """Here a topic that is made by its first use has two partitions."""
    common = WITH_KAFKA | {"kafka.default_partitions": 2}
    return lambda settings=None, **options: new_server(common | (settings or {}), **options)


@pytest.fixture
def kafka(server) -> Iterator[KafkaClient]:
    """Our own client, to set the scene and to see what is stored. It has made `events`."""
    with closing(KafkaClient(server.kafka_port)) as client:
        client.make_topic("events")
        yield client


@pytest.fixture
def append(kafka) -> Callable[..., int]:
    """Appends values to a partition of `events`, as one batch."""
    return lambda partition, *values: kafka.append(
        "events", encode_batch([Record(value) for value in values]), partition
    )


@pytest.fixture
def timeline(kafka) -> list[int]:
    """The times of the records `0` to `4` in partition 0 of `events`: a second apart, one batch."""
    times = [SOME_TIME + 1000 * number for number in range(5)]
    records = [Record(b"%d" % number, timestamp=time) for number, time in enumerate(times)]
    kafka.append("events", encode_batch(records))
    return times
