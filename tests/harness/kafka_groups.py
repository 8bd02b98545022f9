"""Members of a classic Kafka group, driven one call at a time, and the offsets that they commit."""

import struct
from collections.abc import Mapping, Sequence

from harness.kafka_client import Code, KafkaClient, Reply, only
from harness.waiting import wait_until

GROUP = "billing"
SHORTEST_SESSION_MS = 6000


def subscription(*topics: str) -> bytes:
    """What a consumer tells its group, in version 0."""
    names = b"".join(struct.pack(">h", len(topic)) + topic.encode() for topic in topics)
    return struct.pack(">hi", 0, len(topics)) + names + struct.pack(">i", -1)


class Member:
    """Its calls make the claims that it last learnt. Their `fields` override those."""

    def __init__(
        self,
        kafka: KafkaClient,
        group: str = GROUP,
        *,
        instance: str | None = None,
        protocols: Mapping[str, bytes] | None = None,
        session_ms: int = 300_000,
    ):
        self.kafka, self.group, self.instance = kafka, group, instance
        self.protocols = {"range": subscription("events")} if protocols is None else protocols
        self.session_ms = session_ms
        self.id, self.generation = "", -1

    @property
    def _names(self) -> dict[str, str | None]:
        return {"group_id": self.group, "member_id": self.id, "group_instance_id": self.instance}

    def send_join(self, version: int | None = None, **fields) -> None:
        usual = self._names | {
            "session_timeout_ms": self.session_ms,
            "rebalance_timeout_ms": 300_000,
            "protocol_type": "consumer",
            "protocols": [{"name": k, "metadata": v} for k, v in self.protocols.items()],
        }
        self.kafka.send("JoinGroup", version, **usual | fields)

    def receive_joined(self) -> Reply:
        joined = self.kafka.receive()
        if joined.error_code in (Code.NONE, Code.MEMBER_ID_REQUIRED):
            self.id, self.generation = joined.member_id, joined.generation_id
        return joined

    def join(self, version: int | None = None, **fields) -> Reply:
        """One request, so a new member may only learn its id."""
        self.send_join(version, **fields)
        return self.receive_joined()

    def begin_join(self) -> None:
        """Learns an id if it needs one, and sends the join that counts."""
        if not self.id and self.instance is None:
            assert self.join().error_code == Code.MEMBER_ID_REQUIRED
        self.send_join()

    def send_sync(
        self,
        assignments: Mapping["Member", bytes] | None = None,
        version: int | None = None,
        **fields,
    ) -> None:
        usual = self._names | {
            "generation_id": self.generation,
            "protocol_type": "consumer",
            "protocol_name": next(iter(self.protocols)),
            "assignments": [
                {"member_id": member.id, "assignment": share}
                for member, share in (assignments or {}).items()
            ],
        }
        self.kafka.send("SyncGroup", version, **usual | fields)

    def sync(self, *arguments, **fields) -> Reply:
        self.send_sync(*arguments, **fields)
        return self.kafka.receive()

    def heartbeat(self, version: int | None = None, **fields) -> int:
        claims = self._names | {"generation_id": self.generation} | fields
        return self.kafka.call("Heartbeat", version, **claims).error_code

    def wait_for_rebalance(self) -> None:
        wait_until(lambda: self.heartbeat() == Code.REBALANCE_IN_PROGRESS, "a rebalance")

    def leave(self, version: int | None = None) -> Reply:
        members = [{"member_id": self.id, "group_instance_id": self.instance}]
        return self.kafka.call(
            "LeaveGroup", version, group_id=self.group, member_id=self.id, members=members
        )

    def commit(
        self,
        topic: str,
        offset: int,
        partition: int = 0,
        *,
        metadata: str | None = "",
        leader_epoch: int = -1,
        version: int | None = None,
        **fields,
    ) -> int:
        """One that has not joined commits as a tool does."""
        entry = {
            "partition_index": partition,
            "committed_offset": offset,
            "committed_metadata": metadata,
            "committed_leader_epoch": leader_epoch,
        }
        claims = self._names | {"generation_id_or_member_epoch": self.generation} | fields
        topics = [{"name": topic, "partitions": [entry]}]
        reply = self.kafka.call("OffsetCommit", version, topics=topics, **claims)
        return only(only(reply.topics).partitions).error_code

    def fetch_offsets(
        self, topics: Mapping[str, Sequence[int]] | None, version: int | None = None
    ) -> Reply:
        """The group's part of the reply. None asks for all that it has."""
        wanted = topics and [{"name": k, "partition_indexes": v} for k, v in topics.items()]
        query = {"group_id": self.group, "topics": wanted}
        reply = self.kafka.call("OffsetFetch", version, groups=[query], **query)
        return only(reply.groups) if "groups" in reply else reply

    def committed(self, topic: str, partition: int = 0, version: int | None = None) -> Reply:
        return only(only(self.fetch_offsets({topic: [partition]}, version).topics).partitions)

    def delete_offset(self, topic: str, partition: int = 0) -> Reply:
        topics = [{"name": topic, "partitions": [{"partition_index": partition}]}]
        return self.kafka.call("OffsetDelete", group_id=self.group, topics=topics)


def describe_group(kafka: KafkaClient, group: str = GROUP, version: int | None = None) -> Reply:
    return only(kafka.call("DescribeGroups", version, groups=[group]).groups)


def delete_group(kafka: KafkaClient, group: str = GROUP, version: int | None = None) -> int:
    return only(kafka.call("DeleteGroups", version, groups_names=[group]).results).error_code


def share_of(index: int) -> bytes:
    """An assignment as consumers write it: this one partition of `events`."""
    return struct.pack(">hih6siii", 0, 1, 6, b"events", 1, index, -1)


def assemble(*members: Member) -> None:
    """Makes a stable group of new members. The first leads, and each has `share_of` its place."""
    for count, newcomer in enumerate(members, 1):
        newcomer.begin_join()
        for member in members[: count - 1]:
            member.wait_for_rebalance()
            member.send_join()
        for member in members[:count]:
            assert member.receive_joined().error_code == Code.NONE
        shares = {member: share_of(index) for index, member in enumerate(members[:count])}
        for member, share in shares.items():
            assert member.sync(shares if member is members[0] else None).assignment == share
