"""A small data directory that holds every stored feature, and all that a server shows of it.

`python -m harness.specimen DIR` writes one to keep. A kept one is never made again: each later
build has to show the same for it.
"""

import json
import sys
import tarfile
import tempfile
from contextlib import closing
from dataclasses import asdict, is_dataclass
from pathlib import Path
from typing import Any

from xxhash import xxh3_64_hexdigest

from harness import KIB, MIB, changes, keys
from harness.barriers import STATE_NAME, STATE_TOPIC, Barrier
from harness.batch import Outgoing, encode_batch, numbered
from harness.checkpoints import Claim
from harness.client import Client
from harness.command import Headrace
from harness.kafka_batch import CODECS, Record, Sequenced
from harness.kafka_batch import encode_batch as kafka_batch
from harness.kafka_client import WITH_KAFKA, Code, KafkaClient
from harness.kafka_groups import Member, assemble
from harness.kafka_sasl import log_in
from harness.server import Server
from harness.session_client import SessionClient
from harness.state import visible_state
from harness.storage import flip_byte, locate
from harness.waiting import wait_until
from harness.wire import Group, TopicPath, pairs, permissions

SETTINGS = WITH_KAFKA | {"encryption.key": keys.text(keys.key(0)), "kafka.scram": True}
ALICE = "alice", "secret"
ORDERS, EVENTS = TopicPath("shop", "orders"), TopicPath("shop", "events")
COPIED = TopicPath("shop", "copied")
ENDINGS = "killed", "stopped"


def _add_a_repaired_topic(server: Server) -> None:
    client = server.login()
    topic = client.make_topic("repaired")
    for payload in b"kept", b"damaged in the middle", b"also kept", b"damaged at the end":
        client.send(topic, [payload])
    server.stop()
    for payload in b"damaged in the middle", b"damaged at the end":
        flip_byte(*locate(server, payload))
    Headrace(server.url, server.data_dir)("check . --repair")
    server.start()


def _add_kafka_topics(server: Server, kafka: KafkaClient) -> None:
    client = server.login()
    client.make_topic(EVENTS.topic, kafka_name="events")
    for number, codec in enumerate(CODECS):
        records = [Record(codec.encode() * 9, b"key", ((b"header", b"value"),)), Record(None)]
        kafka.append("events", kafka_batch(records, codec, producer=Sequenced(7, 0, 2 * number)))
    assert kafka.delete_records("events", 1).error_code == Code.NONE
    member = Member(kafka, "billing")
    assemble(member)
    assert member.commit("events", 4, metadata="note") == Code.NONE

    client.make_topic("state", cleanup_policy="compact", compaction_dirty_percent="0")
    records = [Record(b"old", b"a"), Record(b"old", b"b"), Record(b"new", b"a"), Record(None, b"b")]
    kafka.append("shop.state", kafka_batch(records, "zstd"))
    wait_until(lambda: list(kafka.records("shop.state")) == [2, 3], "the compaction")
    # So that no later build finds the tombstone due.
    client.update_topic(TopicPath("shop", "state"), "state", cleanup_policy="delete")


def furnish(server: Server) -> str:
    """Leaves the server running, and returns one of root's tokens."""
    server.settings |= SETTINGS | {"retention.interval": "20ms"}
    server.start()
    _add_a_repaired_topic(server)
    with closing(KafkaClient(server.kafka_port)) as kafka:
        _add_kafka_topics(server, kafka)
    client = server.login()
    client.delete_topic(client.make_topic("deleted"))
    client.make_topic(ORDERS.topic, 3, segment_size=MIB, durability="persisted")
    client.create_group(ORDERS, "mailers")
    client.send(ORDERS, [b"purged"])
    client.purge_topic(ORDERS)
    for start in range(0, 80, 8):
        client.send(ORDERS, numbered(8, start=start, size=16 * KIB))
    client.send(ORDERS, [Outgoing(b"with headers", pairs({"trace": "abc"}), id=42)], 1)
    client.join(ORDERS, "mailers")
    for consumer, offset in (5, 10), ("reader", 20), (Group("mailers"), 30):
        client.store_offset(ORDERS, consumer, offset)
    client.leave(ORDERS, "mailers")
    session = SessionClient(server).login()
    session.offset_of(session.send_request(ORDERS, [b"of a session"]))
    Claim(client, client.make_topic(COPIED.topic)).append(b"row 17", encode_batch([b"copy"]))
    client.create_stream("vault", encryption_key=keys.raw(keys.key(1)))
    for payloads in [b"top secret"] * 3, [b"sealed again"]:
        client.send(client.make_topic(f"of-{len(payloads)}", stream="vault"), payloads)
    client.create_user(*ALICE, permissions(streams={0: ["poll"]}, topics={(0, 1): ["send"]}))
    Barrier(client).define(ORDERS, EVENTS, pins=True).trigger()
    client.send(ORDERS, [b"after the cut"], 1)
    return client.create_token("laptop")


def plain(value: Any) -> Any:
    """As JSON can hold it."""
    if isinstance(value, bytes):
        is_short = len(value) <= 40 and value.isascii()
        return value.decode() if is_short else f"{len(value)} bytes, {xxh3_64_hexdigest(value)}"
    if is_dataclass(value):
        return plain(asdict(value))
    if isinstance(value, dict):
        return {str(plain(key)): plain(each) for key, each in value.items()}
    return [plain(each) for each in value] if isinstance(value, list | tuple) else value


def messages(server: Server) -> dict[tuple[str, str, int], list]:
    """Of every partition, as an Iggy client reads them; but the state topic changes as it ages."""
    client = server.login()
    paths = [TopicPath(s.name, t.name) for s in client.streams() for t in client.topics(s.id)]
    return {
        (*path, each.id): client.poll(path, partition=each.id).messages
        for path in paths
        if path != STATE_TOPIC
        for each in client.topic(path).partitions
    }


def _catalog(client: Client) -> dict[str, Any]:
    """Without the state topic's sizes, for the same reason."""
    state = visible_state(client)
    state["streams"] = [each for each in state["streams"] if each.name != STATE_TOPIC.stream]
    state["topics"] = [each for each in state["topics"] if each.name != STATE_NAME]
    return state


def observe(server: Server, token: str) -> dict[str, Any]:
    client = server.login(token)
    page = changes.changes(client, changes.EARLIEST, [changes.STREAMS, changes.TOPICS])
    with closing(KafkaClient(server.kafka_port)) as kafka:
        committed = Member(kafka, "billing").committed("events")
        records = {name: kafka.records(name, 1) for name in ("events", "shop.state")}
    with closing(KafkaClient(server.kafka_port)) as kafka:
        log_in(kafka, *ALICE, "SCRAM-SHA-512")
    consumers = 5, "reader", Group("mailers")
    return plain(
        {
            "catalog": _catalog(client),
            "messages": messages(server),
            "Kafka's records": records,
            "offsets": [client.offset(ORDERS, each).stored for each in consumers],
            "Kafka's offset": [committed.committed_offset, committed.metadata],
            "alice reads": server.login(*ALICE).payloads(ORDERS, 1),
            "cuts": Barrier(client).cuts(with_consumers=True),
            "source": Claim(client, COPIED, claims=False).position,
            "changes": [str(page.log_id), *((each.op, each.kind) for each in page.records)],
        }
    )


def keep(out: Path) -> None:
    """One archive has the directory twice: as a kill left it, and after a start and a stop."""

    def without_reserve(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
        return None if member.name.endswith("/reserve") else member

    with (
        tempfile.TemporaryDirectory() as directory,
        closing(Server(Path(directory))) as server,
        tarfile.open(out / "data.tar.xz", "x:xz") as archive,
    ):
        token = furnish(server)
        shown = observe(server, token)
        for ending, end in zip(ENDINGS, (server.kill, server.stop), strict=True):
            end()
            archive.add(server.data_dir, ending, filter=without_reserve)
            server.start()
    lines = (f"{json.dumps(key)}: {json.dumps(each)}" for key, each in shown.items())
    (out / "shown.json").write_text("{\n" + ",\n".join([f'"token": "{token}"', *lines]) + "\n}\n")


def unpack(kept: Path, ending: str, server: Server) -> dict[str, Any]:
    """Gives the server that directory, and returns the token and what it should show."""
    server.data_dir.mkdir(mode=0o700, exist_ok=True)
    with tarfile.open(kept / "data.tar.xz") as archive:
        for member in archive:
            if member.isfile() and member.name.startswith(f"{ending}/"):
                path = server.data_dir / Path(member.name).relative_to(ending)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(archive.extractfile(member).read())
    server.settings |= SETTINGS
    return json.loads((kept / "shown.json").read_text())


if __name__ == "__main__":
    keep(Path(sys.argv[1]))
