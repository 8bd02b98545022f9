"""What librdkafka makes of failures."""

from contextlib import ExitStack, closing

import pytest
from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition

from harness.batch import numbered
from harness.kafka_batch import Sequenced, encode_batch
from harness.kafka_client import Code
from harness.waiting import DEADLINE_SECONDS, wait_until
from harness.wire import TopicPath

PRODUCERS_REMEMBERED = 4096  # by a partition
PROMPT = {"reconnect.backoff.ms": 10, "reconnect.backoff.max.ms": 50, "retry.backoff.ms": 10}


class Sender:
    """An idempotent producer that notes the outcome of each record, and its fatal errors."""

    def __init__(self, server, **settings):
        self.outcomes: list[int | KafkaError] = []
        self.errors: list[KafkaError] = []
        self.producer = Producer(
            {"bootstrap.servers": server.bootstrap, "enable.idempotence": True}
            | {"error_cb": self.errors.append, "on_delivery": self._note}
            | PROMPT
            | settings
        )

    def _note(self, error, message) -> None:
        self.outcomes.append(error or message.offset())

    def send(self, values: list[bytes]) -> None:
        for value in values:
            self.producer.produce("events", value)

    def flush(self) -> None:
        assert self.producer.flush(DEADLINE_SECONDS) == 0
        assert [error for error in self.errors if error.fatal()] == []

    def close(self) -> None:
        self.producer.purge()
        self.producer.close()


@pytest.fixture
def new_sender(server):
    """Left open, one would keep dialling a port that a later test's server may get."""
    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(closing(Sender(server, **settings)))


@pytest.mark.parametrize("durability", ["replicated", "persisted"])
def test_kills_with_batches_in_flight_leave_one_copy_of_each(
    server, client, connect, new_sender, durability
):
    client.make_topic(stream="kafka", durability=durability)
    sender = new_sender(**{"batch.num.messages": 3, "linger.ms": 0})
    values = numbered(6000)
    for start in range(0, len(values), 2000):
        kafka = connect()
        sender.send(values[start : start + 2000])
        wait_until(lambda k=kafka, at=start: k.list_offset("events").offset > at, "some to arrive")
        server.restart(kill=True)
    sender.flush()
    assert sender.outcomes == list(range(len(values)))
    assert connect().values("events") == values


def test_a_producer_that_has_been_forgotten_goes_on(new_sender, kafka, events):
    """Others push it out here. A day of silence ends in the same state."""
    sender = new_sender()
    sender.send([b"before"])
    sender.flush()
    others = [
        {"records": encode_batch([b"v"], producer=Sequenced(1 + n, 0, 0))}
        for n in range(PRODUCERS_REMEMBERED + 1)
    ]
    kafka.call("Produce", acks=1, topic_data=[{"name": events, "partition_data": others}])
    repeated_at = kafka.append(events, others[0]["records"])
    assert repeated_at == 1 + len(others), "even the next oldest has been forgotten"
    sender.send([b"after"])
    sender.flush()
    assert sender.outcomes == [0, repeated_at + 1]


def test_a_producer_goes_on_after_a_purge(new_sender, client, kafka, events):
    sender = new_sender()
    for value in b"before", b"after":
        client.purge_topic(TopicPath("kafka", events))
        sender.send([value])
        sender.flush()
    assert (sender.outcomes, kafka.values(events)) == ([0, 0], [b"after"])


def test_a_consumer_of_an_empty_or_failing_partition(server, client):
    client.make_topic(partitions=2, stream="kafka")
    consumer = Consumer(
        {"bootstrap.servers": server.bootstrap, "group.id": "g"}
        | {"enable.partition.eof": True, "auto.offset.reset": "error", "fetch.wait.max.ms": 10}
    )
    try:
        consumer.assign([TopicPartition("events", 0, 0), TopicPartition("events", 1, 99)])
        events = [consumer.poll(DEADLINE_SECONDS) for _ in range(2)]
    finally:
        consumer.close()
    assert {event.partition(): event.error().code() for event in events} == {
        0: KafkaError._PARTITION_EOF,
        1: KafkaError._AUTO_OFFSET_RESET,
    }


def test_a_transactional_producer_fails_for_good(server):
    producer = Producer({"bootstrap.servers": server.bootstrap, "transactional.id": "t"})
    with pytest.raises(KafkaException) as caught:
        producer.init_transactions(DEADLINE_SECONDS)
    (error,) = caught.value.args
    assert (error.code(), error.fatal()) == (Code.TRANSACTIONAL_ID_AUTHORIZATION_FAILED, True)
