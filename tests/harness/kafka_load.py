"""Real producers that keep writing to a Kafka cluster, and remember what they wrote."""

import random
import time
from collections import defaultdict

from confluent_kafka import KafkaException, Producer

from harness.kafka_batch import Record
from harness.waiting import DEADLINE_SECONDS, wait_until

STEP_SECONDS = 0.05


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def varied_record(dice: random.Random, *, keyed: bool = False) -> Record:
    """Null and empty parts, repeated header names, and times that are out of order."""
    keys = [b"key-%d" % dice.randrange(20)] * 4 + ([] if keyed else [None, b""])
    values = [dice.randbytes(8) * dice.randrange(1, 60)] * 8 + [None, b""]
    names, header_values = (b"a", b"b", "größe".encode()), (None, b"", dice.randbytes(4))
    headers = [(dice.choice(names), dice.choice(header_values)) for _ in range(dice.randrange(4))]
    moment = now_ms() - dice.randrange(200)
    return Record(dice.choice(values), dice.choice(keys), tuple(headers), moment)


class Writer:
    """An idempotent producer for one topic. `written` has each partition's records, in order."""

    def __init__(
        self,
        bootstrap: str,
        topic: str,
        seed: int = 0,
        settings: dict[str, object] | None = None,
        *,
        keyed: bool = False,
    ):
        self.topic = topic
        self.written: dict[int, list[Record]] = defaultdict(list)
        self._dice, self._keyed = random.Random(f"{seed} {topic}"), keyed
        self._failures: list[object] = []
        self._producer = Producer(
            {
                "bootstrap.servers": bootstrap,
                "enable.idempotence": True,
                "reconnect.backoff.max.ms": 500,
                "log_level": 2,
                "on_delivery": lambda error, _: error and self._failures.append(error),
                **(settings or {}),
            }
        )
        self.find_partitions()

    def find_partitions(self) -> None:
        metadata = self._producer.list_topics(self.topic, DEADLINE_SECONDS)
        self._partitions = len(metadata.topics[self.topic].partitions)

    def _send(self, into: dict[int, list[Record]]) -> None:
        for partition in range(self._partitions):
            for _ in range(self._dice.randint(1, 3)):
                record = varied_record(self._dice, keyed=self._keyed)
                self._producer.produce(
                    self.topic,
                    record.value,
                    record.key,
                    partition=partition,
                    timestamp=record.timestamp,
                    headers=[(name.decode(), value) for name, value in record.headers],
                )
                into[partition].append(record)

    def write(self) -> None:
        """A few records to every partition."""
        self._send(self.written)
        self._producer.poll(0)

    def flush(self) -> None:
        assert self._producer.flush(DEADLINE_SECONDS) == 0
        assert not self._failures

    def close(self) -> None:
        self._producer.purge()
        self._producer.close()


class TransactionalWriter(Writer):
    """`written` has only what was committed."""

    def __init__(self, bootstrap: str, topic: str, seed: int = 0, name: str = "first"):
        settings = {"transactional.id": f"{topic}-{name}", "transaction.timeout.ms": 600_000}
        super().__init__(bootstrap, topic, seed, settings)
        self.commits = self.aborts = 0
        self._pending: dict[int, list[Record]] = defaultdict(list)
        self._producer.init_transactions(DEADLINE_SECONDS)

    def begin(self) -> None:
        """Returns once every partition's log has records of the open transaction."""
        self._producer.begin_transaction()
        self._send(self._pending)
        self.flush()

    def commit(self) -> None:
        self._end(self._producer.commit_transaction)
        self.commits += 1
        for partition, records in self._pending.items():
            self.written[partition] += records
        self._pending.clear()

    def abort(self) -> None:
        self._end(self._producer.abort_transaction)
        self.aborts += 1
        self._pending.clear()

    @staticmethod
    def _end(end) -> None:
        def has_ended() -> bool:
            try:
                end(DEADLINE_SECONDS)
            except KafkaException as failure:
                if not failure.args[0].retriable():
                    raise
                return False
            return True

        wait_until(has_ended, "a transaction to end")

    def write(self) -> None:
        """One transaction. Every third is aborted."""
        self.begin()
        if (self.commits + self.aborts) % 3 == 1:
            self.abort()
        else:
            self.commit()
