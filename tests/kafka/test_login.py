"""SASL, anonymous clients, and the end of a session."""

import base64
import struct
import subprocess
from contextlib import closing

import confluent_kafka
import pytest
from kafka import KafkaConsumer, KafkaProducer

from harness import KIB, MIB
from harness.kafka_batch import encode_batch
from harness.kafka_client import VERSIONS, Code, KafkaClient
from harness.kafka_sasl import (
    HASHES,
    MECHANISMS,
    LoginError,
    Scram,
    begin_scram,
    exchange,
    log_in,
    shake_hands,
)
from harness.layout import read_catalog
from harness.protocol import UserStatus
from harness.server import ROOT
from harness.waiting import DEADLINE_SECONDS, wait_until
from harness.wire import permissions

ALICE = "alice", "pässword, with = in it"
WRONG = Code.SASL_AUTHENTICATION_FAILED, "the user's name or password is wrong"
SCRAM = "SCRAM-SHA-256"


@pytest.fixture
def server(request, new_server, certificates):
    """Not --dev. Alice may use shop.events, and cannot see shop.private."""
    marker = request.node.get_closest_marker("settings")
    settings = {"root.password": ROOT[1], "connections.login_timeout": "5m", "log.level": "debug"}
    server = new_server(settings | (marker.args[0] if marker else {}), dev=False)
    if getattr(request, "param", None) == "SASL_SSL":
        server.settings["tls.cert_file"] = certificates.certificate
        server.settings["tls.key_file"] = certificates.key
        server.tls = certificates.client_context()
    server.start()
    with closing(server.login()) as root:
        root.make_topic("events")
        root.make_topic("private")
        root.create_user(*ALICE, permissions(topics={(0, 0): ["poll", "send"]}))
    return server


def assert_closed(kafka: KafkaClient) -> None:
    """With no further reply."""
    with closing(kafka), pytest.raises(ConnectionError):
        kafka.read_frame()


def refusal(step, kafka: KafkaClient, *arguments) -> tuple[Code, str | None]:
    with pytest.raises(LoginError) as caught:
        step(kafka, *arguments)
    assert_closed(kafka)
    return caught.value.args


# Real clients.


def through_confluent_kafka(server, protocol, mechanism, authority) -> bytes:
    config = {
        "bootstrap.servers": server.bootstrap,
        "security.protocol": protocol,
        "ssl.ca.location": authority,
        "sasl.mechanism": mechanism,
        "sasl.username": ALICE[0],
        "sasl.password": ALICE[1],
    }
    producer = confluent_kafka.Producer(config)
    producer.produce("shop.events", mechanism)
    assert producer.flush(DEADLINE_SECONDS) == 0
    config |= {"group.id": "readers", "auto.offset.reset": "earliest", "fetch.wait.max.ms": 10}
    with closing(confluent_kafka.Consumer(config)) as consumer:
        consumer.subscribe(["shop.events"])
        return consumer.poll(DEADLINE_SECONDS).value()


def through_kafka_python(server, protocol, mechanism, authority) -> bytes:
    config = {
        "bootstrap_servers": server.bootstrap,
        "security_protocol": protocol,
        "ssl_cafile": authority,
        "sasl_mechanism": mechanism,
        "sasl_plain_username": ALICE[0],
        "sasl_plain_password": ALICE[1],
    }
    with closing(KafkaProducer(**config)) as producer:
        producer.send("shop.events", mechanism.encode()).get(DEADLINE_SECONDS)
    config |= {"group_id": "readers", "auto_offset_reset": "earliest", "fetch_max_wait_ms": 10}
    config["consumer_timeout_ms"] = DEADLINE_SECONDS * 1000
    with closing(KafkaConsumer("shop.events", **config)) as consumer:
        return next(consumer).value


def through_kcat(server, protocol, mechanism, authority) -> bytes:
    command = ["kcat", "-b", server.bootstrap, "-t", "shop.events", "-F", "/dev/null"]
    for key, value in {
        "security.protocol": protocol,
        "ssl.ca.location": authority,
        "sasl.mechanism": mechanism,
        "sasl.username": ALICE[0],
        "sasl.password": ALICE[1],
    }.items():
        command += ["-X", f"{key}={value}"]
    subprocess.run([*command, "-P"], input=mechanism.encode(), check=True, timeout=DEADLINE_SECONDS)
    reading = ["-C", "-o", str(MECHANISMS.index(mechanism)), "-c1", "-Xfetch.wait.max.ms=10"]
    return subprocess.check_output([*command, *reading], timeout=DEADLINE_SECONDS).strip()


@pytest.mark.parametrize("server", ["SASL_PLAINTEXT", "SASL_SSL"], indirect=True)
@pytest.mark.parametrize("through", [through_confluent_kafka, through_kafka_python, through_kcat])
def test_real_clients_send_and_read_with_each_mechanism(server, certificates, through):
    protocol = "SASL_SSL" if server.tls else "SASL_PLAINTEXT"
    for mechanism in MECHANISMS:
        read = through(server, protocol, mechanism, str(certificates.authority))
        assert read == mechanism.encode()


@pytest.mark.parametrize("mechanism", ["PLAIN", SCRAM])
def test_a_real_client_reports_a_wrong_password(server, mechanism):
    errors = []
    producer = confluent_kafka.Producer(
        {
            "bootstrap.servers": server.bootstrap,
            "security.protocol": "SASL_PLAINTEXT",
            "sasl.mechanism": mechanism,
            "sasl.username": "alice",
            "sasl.password": "guess",
            "error_cb": errors.append,
        }
    )
    wait_until(lambda: producer.poll(0.01) and errors, "the client's error")
    assert errors[0].name() == "_AUTHENTICATION" and WRONG[1] in errors[0].str()


# Passwords and tokens.


def test_every_mechanism_in_every_version(connect):
    for mechanism in MECHANISMS:
        for version in None, *VERSIONS["SaslAuthenticate"]:
            kafka = log_in(connect(), *ALICE, mechanism, version)
            assert kafka.topic_names() == ["shop.events"]
            kafka.append("shop.events", encode_batch([bytes(64 * KIB)]))
        assert log_in(connect(), *ROOT, mechanism).topic_names() == ["shop.events", "shop.private"]


def test_only_the_latest_password_works_also_after_a_crash(server, client, connect):
    begun = connect()
    scram = begin_scram(begun, SCRAM, *ALICE)
    client.change_password("alice", ALICE[1], "changed")
    assert refusal(exchange, begun, scram.last()) == WRONG
    for _ in range(2):
        for mechanism in reversed(MECHANISMS):
            assert refusal(log_in, connect(), *ALICE, mechanism) == WRONG
            log_in(connect(), "alice", "changed", mechanism)
        server.restart(kill=True)


def test_a_password_goes_with_its_user_and_not_with_its_name_or_id(client, connect):
    client.update_user("alice", "a=2C,ü")
    client.update_permissions("a=2C,ü", None)
    for mechanism in MECHANISMS:
        log_in(connect(), "a=2C,ü", ALICE[1], mechanism)
        assert refusal(log_in, connect(), *ALICE, mechanism) == WRONG
    client.delete_user("a=2C,ü")
    assert client.create_user("alice", "another").id == 1
    for mechanism in MECHANISMS:
        assert refusal(log_in, connect(), *ALICE, mechanism) == WRONG


def test_unknown_and_inactive_users_look_like_a_wrong_password(server, client, connect):
    client.create_user("idle", "secret", status=UserStatus.INACTIVE)
    attempts = [("alice", "guess"), ("idle", "secret"), ("nobody", "secret"), ("x" * 300, "secret")]
    for mechanism in MECHANISMS:
        assert {refusal(log_in, connect(), *a, mechanism) for a in attempts} == {WRONG}
        with closing(connect()) as kafka, pytest.raises(ConnectionError):
            log_in(kafka, *attempts[0], mechanism, None)

    def challenges() -> list[Scram]:
        return [begin_scram(connect(), name, *a) for name in HASHES for a in attempts]

    before = challenges()
    server.restart()
    after = challenges()
    assert [c.salt for c in before] == [c.salt for c in after]
    assert len({c.salt for c in before}) == len(attempts)
    assert {(len(c.challenge), c.iterations) for c in before} == {(len(before[0].challenge), 4096)}
    assert len({c.nonce for c in before + after}) == len(before + after)


def test_a_token_is_a_plain_password_of_its_own_user(server, connect):
    alice = server.login(*ALICE)
    token, expired = alice.create_token("app"), alice.create_token("old", lifetime_us=1)
    assert log_in(connect(), "alice", token).topic_names() == ["shop.events"]
    for attempt in (ROOT[0], token), ("nobody", token), ("alice", expired), ("alice", token, SCRAM):
        assert refusal(log_in, connect(), *attempt) == WRONG
    alice.delete_token("app")
    assert refusal(log_in, connect(), "alice", token) == WRONG


def test_the_log_has_the_cause_and_no_secret(server, connect):
    token = server.login(*ALICE).create_token("app")
    for mechanism in MECHANISMS:
        log_in(connect(), *ALICE, mechanism)
        for attempt in ("alice", "a near miss"), (ALICE[1], "alice"), (ROOT[0], token):
            refusal(log_in, connect(), *attempt, mechanism)
        kafka = connect()
        shake_hands(kafka, mechanism)
        refusal(exchange, kafka, ALICE[1].encode())
    refusal(shake_hands, connect(), token)
    assert "SaslAuthenticate refused: the password of 'alice' is wrong" in server.log
    assert not [text for text in ("with = in", "near miss", token) if text in server.log]


@pytest.mark.slow
def test_a_plain_login_leaves_no_copy_of_the_password_in_memory(server, connect):
    server.restart()
    for version in 2, None:
        log_in(connect(), *ALICE, "PLAIN", version).call("ApiVersions", 0)
    texts = b"with = in it", b"$argon2id$"
    regions = server.writable_memory(64 * MIB)
    found = {text for region in regions for text in texts if text in region}
    assert found == {b"$argon2id$"}


# Verifiers.


def test_the_verifier_is_stored_as_documented(server, connect):
    scrams = [begin_scram(connect(), mechanism, *ALICE) for mechanism in HASHES]
    keys = b"".join(key for scram in scrams for key in scram.keys()[1:])
    verifier = struct.pack("<I", 4096) + scrams[0].salt + keys
    server.stop()
    assert read_catalog(server)[2, 1, 0, 0].endswith(struct.pack("<I", len(verifier)) + verifier)


def test_turning_scram_off_removes_the_verifiers(server, connect):
    with closing(connect()) as kafka:
        _, stored_key, _ = begin_scram(kafka, SCRAM, *ALICE).keys()
    server.settings["kafka.scram"] = False
    server.restart()
    kafka = connect()
    reply = kafka.call("SaslHandshake", mechanism=SCRAM)
    assert (reply.error_code, reply.mechanisms) == (Code.UNSUPPORTED_SASL_MECHANISM, ["PLAIN"])
    assert_closed(kafka)
    assert "kafka.scram is off" in server.log
    log_in(connect(), *ALICE)
    server.login().create_user("bob", "secret")
    server.stop()
    users = [body for key, body in read_catalog(server).items() if key[0] == 2]
    assert [body[-4:] for body in users] == [bytes(4)] * 3
    assert not [f for f in server.data_dir.glob("catalog*") if stored_key in f.read_bytes()]


@pytest.mark.settings({"kafka.scram": False})
def test_a_missing_verifier_is_made_when_the_password_is_next_presented(server, connect):
    token = server.login(*ALICE).create_token("app")
    server.settings["kafka.scram"] = True
    server.restart()
    log_in(connect(), "alice", token)
    refusal(log_in, connect(), "alice", "guess")
    for password in ALICE[1], token, "guess":
        assert refusal(log_in, connect(), "alice", password, SCRAM) == WRONG
    assert "'alice' has no SCRAM verifier yet: log in once with its password" in server.log

    log_in(connect(), *ALICE)
    server.login()
    server.restart(kill=True)
    for mechanism in HASHES:
        log_in(connect(), *ALICE, mechanism)
        log_in(connect(), *ROOT, mechanism)


# The exchange.


def test_malformed_first_tokens(connect):
    password = ALICE[1].encode()
    cases = {
        ("PLAIN", "PLAIN needs"): [
            *(b"", b"\0", b"\0\0", b"alice", b"\0alice", b"\0alice\0", b"\0\0" + ROOT[1].encode()),
            *(b"alice\0" + password, b"\0alice\0" + password + b"\0"),
        ],
        ("PLAIN", "authorization identity"): [b"iggy\0alice\0" + password],
        (SCRAM, "first message"): [
            *(b"", b"n", b"n,,", b"n,,n=alice", b"n,,n=alice,r=", b"n,,n=,r=x", b"n=alice,r=x"),
            *(b"x,,n=alice,r=x", b"n,,r=x,n=alice", b"n,,m=must,n=alice,r=x", b"n,,n=al\0,r=x"),
            *(b"n,,n=al=ice,r=x", b"n,,n=alice=2,r=x", b"n,,n=alice,r=a b", b"n,,n=alice,r=\xff"),
        ],
        (SCRAM, "channel binding"): [b"p=tls-unique,,n=alice,r=x"],
        (SCRAM, "authorization identity"): [b"n,a=iggy,n=alice,r=x", b"n,alice,n=alice,r=x"],
    }
    for (mechanism, cause), tokens in cases.items():
        for token in tokens:
            kafka = connect()
            shake_hands(kafka, mechanism)
            code, message = refusal(exchange, kafka, token)
            assert code == Code.SASL_AUTHENTICATION_FAILED and cause in message, token


def test_malformed_last_tokens(connect):
    def proof_of(size: int):
        return lambda last: last.rpartition(b"p=")[0] + b"p=" + base64.b64encode(bytes(size))

    earlier = connect()
    replayed = begin_scram(earlier, SCRAM, *ALICE).last()
    exchange(earlier, replayed)
    for cause, change in [
        ("end in a proof", lambda last: b""),
        ("end in a proof", lambda last: last.rpartition(b",")[0]),
        ("end in a proof", lambda last: last + b",x=1"),
        ("end in a proof", lambda last: last[:-1]),
        ("end in a proof", proof_of(65)),
        ("repeat the header", lambda last: last.replace(b"c=biws", b"c=eSws")),
        ("repeat the nonce", lambda last: last.replace(b"r=ours", b"r=theirsours")),
        ("repeat the nonce", lambda last: replayed),
        *((WRONG[1], proof_of(size)) for size in (0, 31, 32, 64)),
    ]:
        kafka = connect()
        last = begin_scram(kafka, SCRAM, *ALICE).last()
        code, message = refusal(exchange, kafka, change(last))
        assert code == Code.SASL_AUTHENTICATION_FAILED and cause in message


def test_what_the_standards_and_older_clients_vary(connect):
    kafka = connect()
    shake_hands(kafka, "PLAIN")
    assert exchange(kafka, "\0".join(["alice", *ALICE]).encode()) == b""
    for header, extensions, nonce_again in [
        (b"y,,", b"", b""),
        (b"n,a=alice,", b"", b""),
        (b"n,,", b",x=1", b""),
        (b"n,,", b"", b"ours"),
    ]:
        kafka, scram = connect(), Scram(SCRAM, *ALICE)
        scram.header = header
        scram.bare += extensions
        shake_hands(kafka, SCRAM)
        scram.read(exchange(kafka, scram.first()))
        scram.nonce = nonce_again + scram.nonce
        assert exchange(kafka, scram.last(extensions)) == scram.verdict


def test_steps_out_of_order(connect):
    as_root = b"\0iggy\0iggy"
    kafka = connect()
    reply = kafka.call("SaslHandshake", mechanism="GSSAPI")
    assert (reply.error_code, reply.mechanisms) == (Code.UNSUPPORTED_SASL_MECHANISM, MECHANISMS)
    assert_closed(kafka)
    begun = connect()
    shake_hands(begun, SCRAM)
    for step, kafka, argument in [
        (exchange, connect(), as_root),
        (shake_hands, begun, "PLAIN"),
        (shake_hands, log_in(connect(), *ALICE), "PLAIN"),
        (exchange, log_in(connect(), *ALICE), as_root),
    ]:
        assert refusal(step, kafka, argument)[0] == Code.ILLEGAL_SASL_STATE


@pytest.mark.parametrize("version", [0, 1])
def test_a_request_right_behind_the_login_waits_for_it(server, connect, version):
    for password in "guess", ALICE[1]:
        kafka = connect()
        shake_hands(kafka, "PLAIN", version)
        token = f"\0alice\0{password}".encode()
        kafka.write_frame(kafka.encode("SaslAuthenticate", auth_bytes=token) if version else token)
        kafka.send_produce("shop.events", encode_batch([password.encode()]))
        if version == 1:
            assert (kafka.receive().error_code == Code.NONE) == (password == ALICE[1])
        if password == "guess":
            assert_closed(kafka)
        else:
            assert version == 1 or kafka.read_frame() == b""
            assert kafka.receive_produced().base_offset == 0


def test_nothing_is_served_without_a_login(server, connect):
    served = connect().call("ApiVersions").api_keys
    assert len(served) == len(VERSIONS)
    for name in VERSIONS.keys() - {"ApiVersions", "SaslHandshake", "SaslAuthenticate"}:
        for begun in False, True:
            with closing(connect()) as kafka:
                if begun:
                    begin_scram(kafka, SCRAM, *ROOT)
                kafka.send(name)
                assert_closed(kafka)
        assert f"{name} refused: the client has not logged in: give it SASL" in server.log


ANONYMOUS_ROOTS = [
    pytest.param(key, marks=pytest.mark.settings({key: value}))
    for key, value in [("dev", True), ("kafka.anonymous_user", ROOT[0])]
]


@pytest.mark.parametrize("_", ["closed", *ANONYMOUS_ROOTS])
def test_the_limits_before_a_login_hold_during_the_exchange(server, connect, _):
    for version in VERSIONS["SaslHandshake"]:
        kafka = connect()
        shake_hands(kafka, "PLAIN", version)
        kafka.socket.sendall(struct.pack(">i", 8 * KIB + 1))
        assert_closed(kafka)
    server.settings["connections.login_timeout"] = "1s"
    server.restart()
    finished, unfinished = log_in(connect(), *ALICE, SCRAM), connect()
    begin_scram(unfinished, SCRAM, *ALICE)
    assert_closed(unfinished)
    assert finished.topic_names() == ["shop.events"]


# Anonymous clients, and the end of a session.


@pytest.mark.parametrize("_", ANONYMOUS_ROOTS)
def test_a_client_that_asks_for_sasl_is_never_anonymous(connect, _):
    anonymous = connect()
    assert anonymous.topic_names() == ["shop.events", "shop.private"]
    assert refusal(shake_hands, anonymous, "PLAIN")[0] == Code.ILLEGAL_SASL_STATE
    refusal(shake_hands, connect(), "GSSAPI")
    for mechanism in MECHANISMS:
        assert log_in(connect(), *ALICE, mechanism).topic_names() == ["shop.events"]
        assert refusal(log_in, connect(), "alice", "guess", mechanism) == WRONG
        unfinished = connect()
        shake_hands(unfinished, mechanism)
        unfinished.send("Metadata", topics=None)
        assert_closed(unfinished)


@pytest.mark.settings({"kafka.anonymous_user": "alice"})
def test_the_anonymous_user_has_its_own_permissions_while_it_exists(server, client, connect):
    kafka = connect()
    assert kafka.topic_names() == ["shop.events"]
    client.delete_user("alice")
    assert_closed(kafka)
    kafka = connect()
    kafka.send("Metadata", topics=None)
    assert_closed(kafka)
    assert "kafka.anonymous_user is unknown or inactive" in server.log


@pytest.mark.settings({"dev": True})
@pytest.mark.parametrize("fate", ["deleted", "deactivated"])
def test_the_connections_of_a_removed_user_end(client, connect, fate):
    idle, waiting, sending = (log_in(connect(), *ALICE, mechanism) for mechanism in MECHANISMS)
    begun, other = connect(), log_in(connect(), *ROOT)
    scram = begin_scram(begun, SCRAM, *ALICE)
    waiting.send_fetch("shop.events", max_wait_ms=600_000)
    if fate == "deleted":
        client.delete_user("alice")
    else:
        client.update_user("alice", status=UserStatus.INACTIVE)
    with pytest.raises(ConnectionError):
        while True:
            assert sending.produce("shop.events", encode_batch([b"late"])).error_code != Code.NONE
    with pytest.raises(ConnectionError):
        waiting.receive()
        waiting.read_frame()
    assert_closed(idle)
    assert refusal(exchange, begun, scram.last()) == WRONG
    assert other.values("shop.events") == []
