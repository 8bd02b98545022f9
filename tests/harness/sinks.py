"""What the tests of sinks share."""

import base64
from collections.abc import Iterable, Mapping
from contextlib import closing
from typing import Any

from harness.client import Client
from harness.kafka_batch import Record, encode_batch
from harness.kafka_client import WITH_KAFKA, KafkaClient
from harness.manual import blocks
from harness.server import Server
from harness.wire import Reader, TopicPath

# A sink sees only what is on disk.
SERVER_SETTINGS = {"storage.sync_interval": "10ms", **WITH_KAFKA}

DEAD_LETTER = "shop/dead"
KAFKA_TOPIC = "kafka/events"


def sink(kind: str, config: Mapping[str, Any], **keys: object) -> dict[str, Any]:
    """A connector that reads the fixture `topic`, and retries quickly."""
    usual = {"name": "out", "topic": "shop/events", "backoff_min": "10ms", "backoff_max": "100ms"}
    return usual | {"sink": kind, "config": dict(config)} | keys


def produce(server: Server, records: Iterable[Record]) -> None:
    """To KAFKA_TOPIC, as a Kafka client."""
    with closing(KafkaClient(server.kafka_port)) as kafka:
        kafka.append(kafka.make_topic(), encode_batch(records))


def dead_letters(client: Client) -> list[tuple[bytes, str]]:
    """The payload and the reason of each."""

    def reason(block: bytes) -> str:
        fields = Reader(block).rest(lambda r: (r.u8(), r.take(r.u32()))[1])
        return fields[fields.index(b"dead_letter.reason") + 1].decode()

    letters = client.read_all(TopicPath(*DEAD_LETTER.split("/")))
    return [(letter.payload, reason(letter.headers)) for letter in letters]


def decoded(holder: Mapping[str, Any], name: str) -> Any:
    """A member of the shared JSON form: as bytes, unless it is embedded JSON or null."""
    encoding = holder["key_encoding" if name == "key" else "encoding"]
    decode = {"utf-8": str.encode, "base64": base64.b64decode, "json": None, None: None}[encoding]
    return decode(holder[name]) if decode else holder[name]


def manual_example(language: str, containing: str) -> str:
    (block,) = [block for block in blocks("sinks.md", language) if containing in block]
    return block
