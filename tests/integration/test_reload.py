"""SIGHUP: a new certificate for every front end, without a restart."""

import os
import shutil
import signal
import ssl
import threading
import time
from contextlib import closing

import pytest

from harness.api import WITH_HTTP, Api
from harness.certificates import make_certificates
from harness.client import Client
from harness.kafka_client import WITH_KAFKA, KafkaClient
from harness.metrics import Metrics
from harness.waiting import wait_until


@pytest.fixture
def files(tmp_path, certificates):
    return {
        "tls.cert_file": shutil.copy(certificates.certificate, tmp_path / "cert.pem"),
        "tls.key_file": shutil.copy(certificates.key, tmp_path / "key.pem"),
    }


@pytest.fixture
def server(new_server, files, certificates):
    server = new_server(WITH_HTTP | WITH_KAFKA | files)
    server.tls = certificates.client_context()
    server.start()
    return server


@pytest.fixture(scope="module")
def renewed(tmp_path_factory):
    return make_certificates(tmp_path_factory.mktemp("renewed"))


def hang_up(server, outcome: str) -> None:
    before = server.log.count(outcome)
    os.kill(server.pid, signal.SIGHUP)
    wait_until(lambda: server.log.count(outcome) > before, outcome)


def install(certificates, files) -> None:
    shutil.copy(certificates.certificate, files["tls.cert_file"])
    shutil.copy(certificates.key, files["tls.key_file"])


def use_every_port(server) -> None:
    with closing(Client(server.port, server.tls)) as client:
        client.ping()
    with closing(KafkaClient(server.kafka_port, server.tls)) as kafka:
        assert kafka.call("ApiVersions").api_keys
    assert Api(server).get("/ping") == "pong"


def test_new_connections_get_the_new_certificate_and_old_ones_go_on(
    server, files, certificates, renewed
):
    kept = []
    for current in renewed, certificates, renewed:
        kept.append((server.login(), Api(server).connect()))
        install(current, files)
        hang_up(server, "reloaded the TLS certificate")

        for port in server.port, server.kafka_port, server.http_port:
            with pytest.raises(ssl.SSLCertVerificationError):
                Client(port, server.tls)
        server.tls = current.client_context()
        use_every_port(server)

    for client, exchange in kept:
        client.ping()
        with exchange:
            assert exchange.begin("GET", "/ping").reply().content == "pong"
    expiry = Metrics(Api(server).get("/metrics"))("tls_certificate_expiry_time_seconds")
    assert 47 * 3600 < expiry - time.time() <= 48 * 3600


def test_reloads_disturb_no_handshake(server):
    done = threading.Event()

    def keep_reloading():
        while not done.wait(0.005):
            os.kill(server.pid, signal.SIGHUP)

    reloader = threading.Thread(target=keep_reloading)
    reloader.start()
    try:
        while server.log.count("reloaded") < 30:
            use_every_port(server)
    finally:
        done.set()
        reloader.join()
    assert "ERROR" not in server.log


@pytest.mark.parametrize("fault", ["mismatch", "missing", "empty", "pipe"])
def test_after_a_failed_reload_the_old_certificate_stays(server, files, renewed, fault):
    path = files["tls.cert_file"]
    os.remove(path)
    if fault == "pipe":
        os.mkfifo(path)
    elif fault != "missing":
        path.write_bytes(renewed.certificate.read_bytes() if fault == "mismatch" else b"")

    hang_up(server, "the old certificate stays in use")

    use_every_port(server)


def test_without_tls_a_hangup_changes_nothing(new_server):
    server = new_server(dev=False)
    server.start()

    hang_up(server, "SIGHUP reloads only the TLS certificate")

    server.connect().ping()
