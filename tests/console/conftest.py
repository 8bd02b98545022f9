import shutil
from collections.abc import Iterator
from contextlib import closing

import pytest
from playwright.sync_api import Browser, expect, sync_playwright

from harness.api import WITH_HTTP, Api
from harness.console import Console
from harness.kafka_client import WITH_KAFKA, KafkaClient
from harness.waiting import DEADLINE_SECONDS


@pytest.fixture
def new_server(new_server):
    """Here every server has the HTTP API and listens for Kafka clients, on free ports."""
    patient = {"connections.login_timeout": "10min"}  # with a browser on a busy machine
    return lambda settings=None, **options: new_server(
        WITH_HTTP | WITH_KAFKA | patient | (settings or {}), **options
    )


@pytest.fixture
def api(server) -> Api:
    """Logged in as root."""
    return Api(server).login()


@pytest.fixture
def kafka(server) -> Iterator[KafkaClient]:
    with closing(KafkaClient(server.kafka_port)) as client:
        yield client


# For no longer than a module: Playwright keeps an event loop running on this thread, and the
# tests that use asyncio need their own.
@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "chromium is not on PATH"
    expect.set_options(timeout=DEADLINE_SECONDS * 1000)
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic", "--no-proxy-server"]
        yield playwright.chromium.launch(executable_path=program, args=flags)


@pytest.fixture
def console(browser, server) -> Iterator[Console]:
    """A new tab, in which nothing may go wrong that the test does not expect."""
    with browser.new_context(
        viewport={"width": 1280, "height": 800}, timezone_id="Asia/Tokyo"
    ) as context:
        context.set_default_timeout(DEADLINE_SECONDS * 1000)
        console = Console(context.new_page(), server)
        yield console
    assert console.problems == []
