"""Each row of docs/limits.md, on a server whose memory and CPU time are capped."""

import re
import resource
import struct
from contextlib import closing

import pytest

from harness import CHECKOUT, KIB, MIB, wire
from harness.api import WITH_HTTP, Api
from harness.barriers import Barrier
from harness.batch import Outgoing
from harness.client import refused
from harness.kafka_batch import Record, encode_batch
from harness.kafka_client import WITH_KAFKA, Code, KafkaClient, errors_in, framed
from harness.kafka_groups import Member
from harness.protocol import FRAME_BYTES_MAX, HEADER_BYTES, Command, Status

pytestmark = pytest.mark.settings(WITH_HTTP | WITH_KAFKA)

MEMORY_CAP, CPU_SECONDS_CAP = 400 * MIB, 20

# Each row's test. Those of this file add themselves.
TESTS = {
    "Connections": "test_connections_are_limited_and_a_closed_one_frees_its_place",
    "Time to log in": "test_a_connection_that_does_not_log_in_is_closed_whatever_it_does",
    "Time for a half-sent request or an unread reply": "test_a_stalled_reader_or_writer_is_dropped",
    "Password hashes": "test_a_flood_of_logins_holds_up_no_other_host",
    "Unsynced data": "too_many_unsynced_bytes_make_appends_wait",
    "Free space": "a_full_disk_refuses_sends_and_nothing_else",
    "Streams; topics in a stream; users": "the_counts_of_a_million_are_enforced",
    "Partitions in a topic": "the_counts_of_a_million_are_enforced",
    "Producers that a partition remembers": "the_longest_silent_producer_is_forgotten_first",
    "Connectors' positions in a partition": "test_a_source_that_gives_up_its_position_makes_room",
    "A poll's reply": "test_a_huge_poll_returns_fewer_messages_and_commits_only_those",
    "Sends under way on a connection": "test_sends_are_stored_and_confirmed_in_order",
    "Polls that wait on a connection": "test_waiting_fetches_are_bounded_and_do_not_hold_up_a_stop",
    "Sessions of 0.10 clients": "test_sessions_have_a_bound",
    "A Fetch's reply": "test_one_answer_is_bounded_whatever_is_asked",
    "An OffsetFetch": "test_too_many_groups_at_once_are_told_to_ask_again",
    "Requests that wait": "test_waits_are_bounded_and_one_whose_client_leaves_commits_nothing",
    "Bodies and unread replies in memory": "test_unread_replies_take_a_bounded_amount_of_memory",
    "Access tokens": "test_too_many_logins_cost_the_greediest_user_its_stalest_session",
    "Partitions in a reply with lags": "test_a_list_of_too_many_partitions_is_refused",
    "A reply with messages": "test_a_reply_is_bounded_but_always_has_one_message",
}


def row(*names: str):
    def register(test):
        TESTS.update(dict.fromkeys(names, test.__name__))
        return test

    return register


@pytest.fixture
def server(server):
    """A sanitizer's own needs would swamp the caps."""
    bystander = server.login()
    if not server.is_sanitized:
        memory = server.process_status("VmData") + MEMORY_CAP
        resource.prlimit(server.pid, resource.RLIMIT_DATA, (memory, memory))
        resource.prlimit(server.pid, resource.RLIMIT_CPU, (CPU_SECONDS_CAP, CPU_SECONDS_CAP))
    yield server
    bystander.ping()
    assert "out of memory" not in server.log


@pytest.fixture
def kafka(server):
    with closing(KafkaClient(server.kafka_port)) as kafka:
        kafka.make_topic()
        yield kafka


def assert_closes(server, data: bytes) -> None:
    with closing(KafkaClient(server.kafka_port)) as kafka:
        kafka.describe_topic("events")  # which logs it in
        with pytest.raises(ConnectionError):
            kafka.socket.sendall(data)
            kafka.read_frame()


def test_every_row_has_a_test():
    page = (CHECKOUT / "docs" / "limits.md").read_text().partition("\n## ")[0]
    assert set(re.findall(r"^\| ([^*|]+?) \|", page, re.MULTILINE)[1:]) == set(TESTS)
    files = (path for kind in ("c", "py") for path in (CHECKOUT / "tests").glob(f"*/*.{kind}"))
    sources = "".join(path.read_text() for path in files)
    assert [name for name in TESTS.values() if not re.search(rf"(def|void) {name}", sources)] == []


@row("A request before the login", "A frame")
def test_iggys_frames(server):
    for client, limit in (server.connect(), 8 * KIB), (server.login(), FRAME_BYTES_MAX):
        request = client.request(Command.PING)
        request.size = limit + 1
        client.write(bytes(request)[:HEADER_BYTES])
        assert len(client.read_to_end()) == 1


@row("A payload; a message's headers")
def test_iggys_messages(client, topic):
    with refused(4022):
        client.send(topic, [bytes(64_000_001)])
    with refused(4017):
        client.send(topic, [Outgoing(b"one", bytes(100_001))])
    assert client.send(topic, [Outgoing(bytes(64_000_000), bytes(100_000))]).offset == 0
    assert len(client.poll(topic).payloads[0]) == 64_000_000


@row("A name of a stream, topic, group or token", "A user's name; password")
def test_names(server, client, kafka):
    api = Api(server).login()
    for path in "/streams", "/streams/0/topics", "/streams/0/topics/0/consumer-groups":
        assert api.call("POST", path, {"name": "n" * 256}).status == 400
        api.do("POST", path, {"name": "n" * 255})
    assert api.call("POST", "/personal-access-tokens", {"name": "n" * 256}).status == 400
    assert Member(kafka, "n" * 256).commit("events", 0) == Code.INVALID_GROUP_ID
    assert Member(kafka, "n" * 255).commit("events", 0) == Code.NONE
    for name, password, status in ("n" * 51, "ppp", 43), ("nn", "ppp", 43), ("nnn", "p" * 101, 44):
        with refused(status):
            client.create_user(name, password)
    client.create_user("n" * 50, "p" * 100)


@row("A user's tokens", "A user's grants on streams and topics")
def test_tokens_and_grants(client):
    for number in range(100):
        client.create_token(f"token {number}")
    with refused(Status.TOO_MANY_TOKENS):
        client.create_token("one more")
    grants = {stream: ["poll"] for stream in range(65_536)}
    client.create_user("ann", "secret", wire.permissions(streams=grants))
    with refused(Status.INVALID_FORMAT):
        client.update_permissions("ann", wire.permissions(streams=grants | {65_536: ["poll"]}))


@row("Barrier groups; a group's topics; its retained cuts")
def test_barrier_groups(client):
    topics = [client.make_topic(f"t{number}") for number in range(101)]
    for chosen, retained in (topics, 100), (topics[:100], 101):
        with refused(Status.INVALID_BARRIER):
            Barrier(client).define(*chosen, retained=retained)
    for number in range(100):
        Barrier(client, f"b{number}").define(*topics[:100]).trigger()
    with refused(Status.INVALID_BARRIER):
        Barrier(client).define(topics[0])


@row("Partitions added or deleted at once", "Single consumers of a partition")
def test_iggys_partitions(client, topic):
    for change in client.create_partitions, client.delete_partitions:
        with refused(Status.TOO_MANY_PARTITIONS):
            change(topic, 1001)
        change(topic, 1000)
    client.send(topic, [b"one"])
    for consumer in range(4096):
        client.store_offset(topic, consumer, 0)
    with refused(Status.TOO_MANY_OFFSETS):
        client.store_offset(topic, 4096, 0)


@pytest.mark.slow
@row("Groups of a topic")
def test_iggys_groups(client, topic):
    for number in range(65_536):
        client.create_group(topic, f"g{number}")
    with refused(Status.INVALID_FORMAT):
        client.create_group(topic, "one more")


@row("A request", "Topics changed at once; partitions added to each")
def test_kafkas_requests(server, kafka):
    def metadata(count: int) -> bytes:
        return framed(struct.pack(">hhihi", 3, 1, 9, 0, count) + b"\0\6events" * count)

    assert_closes(server, struct.pack(">i", 100 * MIB + 1) + bytes(KIB))
    assert_closes(server, metadata(200_001))
    kafka.socket.sendall(metadata(200_000))
    assert kafka.read_frame()

    head = struct.pack(">hhihhhiih6si", 0, 3, 9, 0, -1, 1, 0, 1, 6, b"events", 32_769)
    assert_closes(server, framed(head + struct.pack(">ii", 0, -1) * 32_769))

    names = [f"t{number}" for number in range(10_001)]
    for first, code in (0, Code.POLICY_VIOLATION), (1, Code.UNKNOWN_TOPIC_OR_PARTITION):
        assert errors_in(kafka.call("DeleteTopics", 4, topic_names=names[first:])) == {code}
    for count, errors in (10_002, {Code.INVALID_PARTITIONS}), (10_001, set()):
        topics = [{"name": "events", "count": count, "assignments": None}]
        assert errors_in(kafka.call("CreatePartitions", topics=topics)) == errors


@row("A batch, as sent and inflated", "All the batches of a request, inflated")
@row("A record's headers")
def test_kafkas_batches(client, kafka):
    for codec in "none", "zstd":
        batch = encode_batch([bytes(32 * MIB)], codec)
        assert kafka.produce("events", batch).error_code == Code.MESSAGE_TOO_LARGE
    for count, code in (65_537, Code.INVALID_RECORD), (65_536, Code.NONE):
        batch = encode_batch([Record(b"one", None, ((b"h", None),) * count)])
        assert kafka.produce("events", batch).error_code == code
    client.make_topic("wide", 9, stream="kafka")
    batch = encode_batch([bytes(30 * MIB)], "zstd")
    data = [{"name": "wide", "partition_data": [{"index": n, "records": batch} for n in range(9)]}]
    (topic,) = kafka.call("Produce", acks=1, timeout_ms=0, topic_data=data).responses
    codes = [each.error_code for each in topic.partition_responses]
    assert codes == [Code.NONE] * 8 + [Code.MESSAGE_TOO_LARGE]


@row("Groups; a group's members")
def test_kafkas_groups(server, kafka):
    def join(names: list[bytes]) -> list[int]:
        """A join without an id only reserves a place."""
        head = struct.pack(">hhihh", 11, 4, 0, 0, 6)
        rest = struct.pack(">iihh8sih5si", 60_000, 60_000, 0, 8, b"consumer", 1, 5, b"range", 0)
        codes = []
        for at in range(0, len(names), 200):
            kafka.socket.sendall(b"".join(framed(head + n + rest) for n in names[at : at + 200]))
            codes += [
                struct.unpack_from(">h", kafka.read_frame(), 8)[0] for _ in names[at : at + 200]
            ]
        return codes

    expected = [Code.MEMBER_ID_REQUIRED, Code.GROUP_MAX_SIZE_REACHED]
    assert join([b"000000"] * 4097)[-2:] == expected
    assert join([b"%06d" % number for number in range(1, 65_537)])[-2:] == expected


@row("A member's protocols; their bytes, or its assignment's", "A session's timeout")
@row("A committed offset's metadata")
def test_kafkas_members(kafka):
    many = {f"p{number}": b"" for number in range(65)}
    for protocols in many, {"range": bytes(MIB + 1)}:
        assert Member(kafka, protocols=protocols).join().error_code == Code.INVALID_REQUEST
    for session_ms in 5999, 1_800_001:
        assert (
            Member(kafka, session_ms=session_ms).join().error_code == Code.INVALID_SESSION_TIMEOUT
        )
    member = Member(kafka, instance="only", protocols=dict(list(many.items())[:64]))
    assert member.join().error_code == Code.NONE
    assert member.sync({member: bytes(MIB + 1)}).error_code == Code.INVALID_REQUEST
    assert member.sync({member: bytes(MIB)}).error_code == Code.NONE
    assert member.commit("events", 0, metadata="m" * 4097) == Code.OFFSET_METADATA_TOO_LARGE
    assert member.commit("events", 0, metadata="m" * 4096) == Code.NONE


@row("The URL; with the headers", "A body", "JSON")
def test_http(server):
    api = Api(server).login()
    assert api.call("GET", "/ping?" + "a" * 4 * KIB).status == 414
    assert api.call("GET", "/ping", headers={"Cookie": "a" * 8 * KIB}).status == 431
    assert api.call("POST", "/streams", b"{}".ljust(64 * MIB)).status == 413
    assert api.call("POST", "/streams", b"[" * 2 * MIB).status in (400, 413)
    assert api.call("POST", "/streams", b'{"x":[' + b"{}," * 600_000 + b"0]}").status == 413
