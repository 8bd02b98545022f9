"""The README, the guides and their links. A second server stands for Iggy."""

import re
from pathlib import Path

from harness import CHECKOUT
from harness.command import Headrace
from harness.kafka_client import WITH_KAFKA
from harness.server import BINARY
from harness.wire import Group


def test_moving_from_iggy(headrace, new_server):
    old = new_server()
    old.start()
    client = old.login()
    topic = client.make_topic("orders", 2)
    client.create_group(topic, "mailers")
    client.join(topic, "mailers")
    for partition, payload in enumerate([b"tea", b"coffee"]):
        client.send(topic, [payload], partition)
        client.store_offset(topic, Group("mailers"), 0, partition)
    headrace.environment["IGGY"] = old.url

    headrace.follow("from-iggy.md")


def test_running_in_production(new_server, certificates, tmp_path):
    page = (CHECKOUT / "docs" / "production.md").read_text()
    config = re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1]
    config = config.replace("/etc/headrace/cert.pem", str(certificates.certificate))
    (tmp_path / "headrace.yaml").write_text(
        config.replace("/etc/headrace/key.pem", str(certificates.key))
    )
    server = new_server({"root.password": "iggy"}, dev=False)
    server.flags = ["--config", tmp_path / "headrace.yaml"]  # whose addresses the harness replaces
    server.start()
    headrace = Headrace(f"{server.url}?tls=true", tmp_path)
    headrace.environment["SSL_CERT_FILE"] = str(certificates.authority)

    headrace.follow("production.md")

    assert server.log.startswith('{"time":')


def test_a_first_kafka_login(new_server, tmp_path):
    server = new_server(WITH_KAFKA | {"root.password": "iggy"}, dev=False)
    server.start()
    page = (CHECKOUT / "docs" / "kafka-logins.md").read_text()
    (script,) = re.findall(r"```sh\n(.*?)```", page, re.DOTALL)

    shown = Headrace(server.url, tmp_path).shell(script.replace("localhost:9092", server.bootstrap))

    assert f"broker 1 at {server.bootstrap}" in shown


def test_the_readmes_first_message(headrace):
    (headrace.directory / "build").symlink_to(BINARY.parent)

    headrace.follow("../README.md")


def test_every_link_in_the_manual_leads_somewhere():
    def anchors(page: Path) -> set[str]:
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}

    pages = [*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/*.md")]
    linked = set()
    for page in pages:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = (page.parent / path).resolve() if path else page
            assert target.exists() and (not anchor or anchor in anchors(target)), (
                page.name,
                path,
                anchor,
            )
            linked |= {target} if page.name == "README.md" else set()
    assert set(pages) - linked == {CHECKOUT / "README.md"}
