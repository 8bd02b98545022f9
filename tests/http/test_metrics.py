"""/metrics and /consumer-groups: each figure against what the test did."""

import re
from contextlib import closing

import pytest

from harness import CHECKOUT
from harness.api import Api, path_of
from harness.barriers import Barrier
from harness.batch import numbered
from harness.client import EvictedError, RefusedError
from harness.kafka_batch import Sequenced, encode_batch
from harness.kafka_client import WITH_KAFKA, KafkaClient
from harness.kafka_groups import Member, assemble
from harness.kafka_sasl import shake_hands
from harness.metrics import Metrics, promtool
from harness.protocol import UserStatus
from harness.server import ROOT
from harness.session_client import Context, SessionClient
from harness.storage import flip_byte, locate, segment_files
from harness.waiting import wait_until
from harness.wire import Group, permissions

pytestmark = pytest.mark.settings(WITH_KAFKA)

EVENTS = {"stream": "shop", "topic": "events"}


@pytest.fixture
def kafka(server):
    with closing(KafkaClient(server.kafka_port)) as kafka:
        yield kafka


def scrape(api: Api, **query) -> Metrics:
    return Metrics(api.get("/metrics", **query))


def errors_of(api: Api) -> dict[tuple[str, str], float]:
    return {
        (labels["protocol"], labels["error"]): value
        for family, labels, value in scrape(api).samples
        if family == "request_errors_total" and value > 0
    }


def test_traffic_is_counted_over_every_protocol(api, client, kafka, topic):
    client.send(client.make_topic("other"), [b"elsewhere"])
    client.send(topic, numbered(3, size=1000))
    api.send(topic, [b"by HTTP"])
    producer = kafka.call("InitProducerId", transactional_id=None).producer_id
    batch = encode_batch([b"by", b"Kafka"], producer=Sequenced(producer, 0, 0))
    assert kafka.append("shop.events", batch) == kafka.append("shop.events", batch) == 4
    client.poll(topic, count=2)
    api.poll(topic, count=1)
    kafka.fetch("shop.events", 4)

    metrics = scrape(api)

    assert (metrics("topic_messages_in_total", **EVENTS), metrics("messages_in_total")) == (6, 7)
    assert metrics("topic_messages_out_total", **EVENTS) == metrics("messages_out_total") == 5
    assert metrics("topic_stored_messages", **EVENTS) == 6
    assert metrics("topic_bytes_in_total", **EVENTS) == metrics("topic_stored_bytes", **EVENTS)
    assert 3000 < metrics("topic_bytes_in_total", **EVENTS) < 4000
    assert 2000 + 1333 < metrics("topic_bytes_out_total", **EVENTS) < 4500  # one is in base64
    assert (metrics("streams"), metrics("topics"), metrics("partitions")) == (1, 2, 2)


def test_counters_never_fall(api, client):
    topic = client.make_topic(partitions=2)
    for partition in 0, 1:
        client.send(topic, numbered(5), partition)
    client.poll(topic)
    client.delete_partitions(topic, 1)
    client.purge_topic(topic)
    client.send(topic, [b"after the purge"])

    metrics = scrape(api)
    assert metrics("topic_messages_in_total") == metrics("messages_in_total") == 11
    assert (metrics("topic_messages_out_total"), metrics("stored_messages")) == (5, 1)

    client.delete_topic(topic)
    client.make_topic()
    metrics = scrape(api)
    assert (metrics("topic_messages_in_total"), metrics("messages_in_total")) == (0, 11)


def test_requests_are_timed_unless_they_wait(api, client, kafka, topic):
    with api.park(path_of(topic, "/messages")) as parked:
        kafka.fetch("shop.events", max_wait_ms=50, min_bytes=1)
        client.send(topic, [b"one"])
        assert parked.reply().content["count"] == 1
    client.poll(topic)
    for _ in range(2):
        kafka.append("shop.events", encode_batch([b"more"]))

    metrics = scrape(api)

    def by_protocol(family: str, kind: str) -> list[float]:
        return [metrics(family, protocol=p, kind=kind) for p in ("iggy", "kafka", "http")]

    assert by_protocol("request_duration_seconds_count", "send") == [1, 2, 0]
    assert by_protocol("request_duration_seconds_count", "poll") == [1, 0, 0]
    assert by_protocol("waited_requests_total", "poll") == [0, 1, 1]
    assert metrics("messages_out_total") == 2
    buckets = metrics.values("request_duration_seconds_bucket", protocol="kafka", kind="send")
    assert buckets == sorted(buckets) and buckets[-1] == 2
    assert metrics("request_duration_seconds_sum", protocol="kafka", kind="send") > 0


def test_errors_and_connections_are_counted_by_protocol(server, api, client, kafka):
    with pytest.raises(RefusedError):
        client.delete_stream("missing")
    with closing(server.connect()) as guesser, pytest.raises(EvictedError):
        guesser.login(ROOT[0], "a guess")
    kafka.produce("missing", encode_batch([b"lost"]))
    with closing(KafkaClient(server.kafka_port)) as guesser:
        shake_hands(guesser, "PLAIN")
        assert guesser.call("SaslAuthenticate", auth_bytes=b"\0iggy\0a guess").error_code != 0
    api.call("GET", "/nowhere")

    assert errors_of(api) == {
        ("iggy", "stream_not_found"): 1,
        ("iggy", "bad_credentials"): 1,
        ("kafka", "topic_not_found"): 1,
        ("kafka", "bad_credentials"): 1,
        ("http", "unknown_command"): 1,
    }
    wait_until(lambda: scrape(api).values("connections") == [1, 1, 1], "the others to be gone")


def test_refusals_with_a_code_of_their_own_are_counted(server, api, kafka, topic):
    SessionClient(server).login().fetch(topic, {9: 0}, contexts={9: Context(1)})
    kafka.produce("shop.events", encode_batch([b"lost"]), transactional_id="mine")
    kafka.call("InitProducerId", transactional_id="mine")
    kafka.call("CreateTopics", topics=[{"name": "t", "num_partitions": 1, "replication_factor": 3}])
    with closing(KafkaClient(server.kafka_port)) as stranger:
        stranger.call("SaslHandshake", mechanism="GSSAPI")

    assert errors_of(api) == {
        ("iggy", "partition_not_found"): 1,
        ("kafka", "unsupported"): 2,
        ("kafka", "invalid_argument"): 1,
        ("kafka", "bad_credentials"): 1,
    }


def test_syncs_and_cuts_are_counted(api, client):
    def syncs(kind: str) -> float:
        return scrape(api)("sync_duration_seconds_count", kind=kind)

    topic = client.make_topic(durability="persisted")
    before = syncs("commit")
    for _ in range(3):
        client.send(topic, [b"synced"])
    wait_until(lambda: syncs("commit") == before + 3, "the last commit to be counted")
    wait_until(lambda: syncs("flush"), "a flush")

    Barrier(client).define(topic).trigger()
    metrics = scrape(api)
    assert metrics.values("cuts_total") == [1, 0, 0]
    assert metrics("cut_duration_seconds_count") == 1
    assert 0 < metrics("disk_free_bytes") < metrics("disk_size_bytes")


def test_cuts_that_cannot_even_begin_go_on_counting_as_failed(server, client, topic):
    client.send(topic, [b"one"])
    Barrier(client).define(topic, interval_us=1_000_000).trigger()
    server.stop()
    data, state = segment_files(server)
    state.write_bytes(data.read_bytes())
    server.start()
    api = Api(server)

    wait_until(lambda: scrape(api)("cuts_total", result="failed") >= 2, "two missed cuts")


def test_a_partition_that_is_offline_is_counted(server, client, topic):
    other = client.make_topic("other")
    for path in topic, other:
        client.send(path, [b"one"])
    server.stop()
    ours, theirs = segment_files(server)
    ours.write_bytes(theirs.read_bytes())
    server.start()

    metrics = scrape(Api(server))

    assert metrics.values("topic_failed_partitions") == [1, 0]
    assert metrics("failed_partitions") == 1


def test_damage_is_counted_once_the_start_or_a_read_has_met_it(server, client, topic):
    other = client.make_topic("other")
    for path in topic, other:
        client.send(path, [path.topic.encode() * 9])
    server.stop()
    flip_byte(*locate(server, b"other" * 9))
    segment_files(server)[0].unlink()
    server.start()
    assert scrape(Api(server)).values("topic_damaged_partitions") == [1, 0]

    with pytest.raises(RefusedError):
        server.login().poll(other)

    assert scrape(Api(server))("damaged_partitions") == 2


def test_lag_is_the_same_in_both_routes(api, client, kafka):
    topic = client.make_topic(partitions=2)
    client.send(topic, numbered(10), 0)
    client.send(topic, numbered(7), 1)
    for name in "billing", "idle":
        client.create_group(topic, name)
    client.join(topic, "billing")
    client.store_offset(topic, Group("billing"), 3, 0)
    client.store_offset(topic, "5", 8, 0)
    client.store_offset(topic, 5, 1, 1)
    member = Member(kafka, "billing")
    assemble(member)
    member.commit("shop.events", 4, 1)

    lags = {
        (labels["kind"], labels["name"]): value
        for family, labels, value in scrape(api).samples
        if family == "consumer_lag_messages"
    }
    rows = api.get("/consumer-groups", stream_id="shop", topic_id=0, partitions=True)

    assert lags == {
        ("iggy_group", "billing"): 6 + 7,
        ("iggy_group", "idle"): 10 + 7,
        ("kafka_group", "billing"): 3,
        ("consumer", "5"): 1,
        ("consumer_id", "5"): 5,
    }
    assert [(r["protocol"], r["name"], r["members_count"], r["lag"]) for r in rows] == [
        ("iggy", "billing", 1, 13),
        ("iggy", "idle", 0, 17),
        ("kafka", "billing", 1, 3),
    ]
    assert [
        [(p["next_offset"], p["end_offset"], p["lag"]) for p in r.pop("partitions")] for r in rows
    ] == [
        [(4, 10, 6), (None, 7, 7)],
        [(None, 10, 10), (None, 7, 7)],
        [(None, 10, 0), (4, 7, 3)],
    ]
    assert api.get("/consumer-groups") == rows
    assert api.get("/consumer-groups", name="idle") == rows[1:2]
    assert api.call("GET", "/consumer-groups", partitions=True).status == 400


def test_what_retention_has_removed_is_no_lag(api, client, kafka, topic):
    client.send(topic, numbered(10))
    client.create_group(topic, "idle")
    client.store_offset(topic, "slow", 1)
    kafka.delete_records("shop.events", 6)

    assert scrape(api).values("consumer_lag_messages") == [4, 4]


def test_groups_are_listed_only_where_the_user_may_see_them(server, client, kafka):
    for name in "read", "polled", "hidden":
        topic = client.make_topic(name)
        client.create_group(topic, "ours")
        Member(kafka, "theirs").commit(f"shop.{name}", 0)
    rights = permissions(topics={(0, 0): ["read_topic"], (0, 1): ["poll"]})
    client.create_user("ann", "secret", permissions=rights)
    ann = Api(server).login("ann", "secret")

    listed = [(row["topic"], row["name"]) for row in ann.get("/consumer-groups")]

    assert listed == [("read", "ours"), ("read", "theirs"), ("polled", "theirs")]
    assert ann.call("GET", "/consumer-groups", stream_id=0, topic_id=2).status == 403


def test_a_list_of_too_many_partitions_is_refused(api, client):
    topic = client.make_topic(partitions=1000)
    for number in range(1001):
        client.create_group(topic, f"group-{number}")
    query = {"stream_id": 0, "topic_id": 0, "partitions": True}

    refusal = api.call("GET", "/consumer-groups", **query)
    assert refusal.status == 413 and "give a group's name" in refusal.content["reason"]
    assert len(api.get("/consumer-groups", name="group-7", **query)[0]["partitions"]) == 1000


@pytest.mark.settings({"metrics.public": "false"})
def test_a_personal_access_token_reads_them_for_as_long_as_it_could_log_in(server, client):
    client.create_user("scraper", "secret", permissions=permissions("read_servers"))
    scraper = server.login("scraper", "secret")
    token, expired = scraper.create_token("lasting"), scraper.create_token("brief", lifetime_us=1)

    def status(token: str | None, path: str = "/metrics") -> int:
        return Api(server, token).call("GET", path).status

    clients = len(client.clients())
    assert [status(t) for t in (token, expired, "a guess", None)] == [200, 401, 401, 401]
    assert len(client.clients()) == clients
    assert status(token, "/stats") == 401
    client.update_permissions("scraper", permissions("read_streams"))
    assert status(token) == 403
    client.update_permissions("scraper", permissions("read_servers"))
    client.update_user("scraper", status=UserStatus.INACTIVE)
    assert status(token) == 401


def test_a_setting_opens_them_without_dev(new_server):
    server = new_server({"metrics.public": "true"}, dev=False)
    server.start()

    assert scrape(Api(server))("topics") == 0


def test_any_name_stays_one_label_and_promtool_accepts_all(api, client, kafka):
    name = 'a"b\\c\n} 1\r\u00e9'
    topic = client.make_topic(name, stream=name)
    client.create_group(topic, name)
    client.send(topic, [b"one"])
    client.store_offset(topic, "\x00\u202e", 0)
    client.store_offset(topic, "\\x00\u202e", 0)

    text = api.get("/metrics")

    spelled = 'a"b\\c\\x0a} 1\\x0d\u00e9'
    assert Metrics(text)("consumer_lag_messages", stream=spelled, topic=spelled, name=spelled) == 1
    assert Metrics(text)("consumer_lag_messages", name="\\x00\\xe2\\x80\\xae") == 0
    assert Metrics(text)("consumer_lag_messages", name="\\x5cx00\\xe2\\x80\\xae") == 0
    promtool("check", "metrics", input=text)


def test_the_manual_lists_every_family(new_server, certificates):
    server = new_server(
        {"tls.cert_file": certificates.certificate, "tls.key_file": certificates.key}
    )
    server.tls = certificates.client_context()
    server.start()
    page = (CHECKOUT / "docs" / "metrics.md").read_text()
    listed = re.findall(r"`(\w+)`", "".join(re.findall(r"^\| `[^|]*", page, re.MULTILINE)))
    of_topics = [f"topic_{name}" for name in listed[:9]] + ["consumer_lag_messages"]

    assert set(scrape(Api(server)).families) == {*listed, *of_topics}
    assert set(scrape(Api(server), scope="server").families) == {*listed} - {*of_topics}
