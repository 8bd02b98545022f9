"""SASL and TLS settings pass through to a real broker."""

import ctypes
from collections.abc import Iterator

import pytest
from confluent_kafka import admin

from harness.connection import LOOPBACK
from harness.kafka_batch import Record, encode_batch
from harness.kafka_cluster import CONTROLLER, KafkaCluster
from harness.kafka_load import now_ms
from harness.real_kafka import free_ports
from harness.waiting import DEADLINE_SECONDS

pytestmark = pytest.mark.peer

USER, PASSWORD = "copier", "correct-horse-battery"
MECHANISMS = "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"
# Older ones repeat their nonce in SCRAM's last message, which Kafka 4 refuses.
FIRST_LIBRDKAFKA_FOR_SCRAM = 0x02060100
LOGIN_MODULES = "org.apache.kafka.common.security"


@pytest.fixture(scope="module")
def addresses() -> dict[str, str]:
    protocols = "SASL_PLAINTEXT", "SASL_SSL"
    return {name: f"{LOOPBACK}:{port}" for name, port in zip(protocols, free_ports(2), strict=True)}


def add_scram_user(cluster: KafkaCluster) -> None:
    client = admin.AdminClient({"bootstrap.servers": cluster.bootstrap})
    for mechanism in admin.ScramMechanism.SCRAM_SHA_256, admin.ScramMechanism.SCRAM_SHA_512:
        info = admin.ScramCredentialInfo(mechanism, 4096)
        user = admin.UserScramCredentialUpsertion(USER, info, PASSWORD.encode())
        client.alter_user_scram_credentials([user])[USER].result()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, addresses, certificates) -> Iterator[KafkaCluster]:
    """The tests set the scene through its open listener. The sync is told of another."""
    directory = tmp_path_factory.mktemp("kafka")
    key_store = directory / "broker.pem"
    key_store.write_text(certificates.key.read_text() + certificates.certificate.read_text())
    protocols = {"CONTROLLER": "PLAINTEXT"} | {name: name for name in ("PLAINTEXT", *addresses)}
    settings = {
        "listener.security.protocol.map": ",".join(map(":".join, protocols.items())),
        "sasl.enabled.mechanisms": ",".join(MECHANISMS),
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": key_store,
    }
    plain = f'plain.PlainLoginModule required user_{USER}="{PASSWORD}";'
    for protocol in addresses:
        for mechanism in MECHANISMS:
            module = plain if mechanism == "PLAIN" else "scram.ScramLoginModule required;"
            key = f"listener.name.{protocol}.{mechanism}.sasl.jaas.config".lower()
            settings[key] = f"{LOGIN_MODULES}.{module}"
    cluster = KafkaCluster(directory, 1, settings)
    for key in "listeners", "advertised.listeners":
        for protocol, address in addresses.items():
            cluster.brokers[CONTROLLER].settings[key] += f",{protocol}://{address}"
    with cluster:
        add_scram_user(cluster)
        yield cluster


@pytest.fixture
def login(certificates):
    return lambda protocol, mechanism: {
        "security.protocol": protocol,
        "sasl.mechanism": mechanism,
        "sasl.username": USER,
        "sasl.password": PASSWORD,
        "ssl.ca.location": str(certificates.authority),
    }


@pytest.fixture
def new_sync(copy, addresses, tmp_path):
    def make(properties: dict[str, str]):
        path = tmp_path / "kafka.properties"
        path.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))
        address = addresses[properties["security.protocol"]]
        return copy.new_sync(address, "--properties-file", path, "--log-level", "debug")

    return make


def check_copying(copy, sync) -> None:
    """Records, configs and groups each take a connection that has logged in."""
    cluster, group = copy.cluster, copy.name("group")
    topic = cluster.create_topic(copy.name(), configs={"retention.ms": 7_200_000})
    cluster.append(topic, encode_batch([Record(b"private", timestamp=now_ms())] * 3))
    cluster.commit(group, topic, 2)
    sync.start()
    assert len(copy.verify(topic)[0]) == 3
    assert copy.configs(topic)["retention.ms"] == "7200000"
    copy.wait_for_committed(group, topic, 2)
    assert PASSWORD not in sync.whole_log + sync.page("/status").text


@pytest.mark.parametrize("protocol", ["SASL_PLAINTEXT", "SASL_SSL"])
def test_plain(copy, new_sync, login, protocol):
    check_copying(copy, new_sync(login(protocol, "PLAIN")))


@pytest.mark.parametrize("mechanism", MECHANISMS[1:])
def test_scram_works_or_the_error_says_what_it_needs(copy, new_sync, login, addresses, mechanism):
    properties = login("SASL_SSL", mechanism)
    # confluent-kafka brings a new librdkafka of its own, and so shows that the login is good.
    client = admin.AdminClient(properties | {"bootstrap.servers": addresses["SASL_SSL"]})
    assert client.list_topics(timeout=DEADLINE_SECONDS).brokers
    sync = new_sync(properties)

    if ctypes.CDLL("librdkafka.so.1").rd_kafka_version() >= FIRST_LIBRDKAFKA_FOR_SCRAM:
        check_copying(copy, sync)
    else:
        log = sync.run()
        assert "2.6.1" in log and PASSWORD not in log


def test_a_wrong_password_ends_it(new_sync, login):
    log = new_sync(login("SASL_PLAINTEXT", "PLAIN") | {"sasl.password": "not-the-password"}).run()

    assert "Authentication failed" in log and "not-the-password" not in log
