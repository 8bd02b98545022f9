"""Fixtures, markers and the rules on skipping, for every test written in Python."""

import os
import shutil
import signal
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack

import pytest

from harness import FULL, skips
from harness.certificates import Certificates, make_certificates
from harness.client import Client
from harness.connect import Connect
from harness.library import Installation
from harness.server import BINARY, Server
from harness.wire import TopicPath

_SERVERS = pytest.StashKey[list[Server]]()
_CONNECTS = pytest.StashKey[list[Connect]]()
_FAILED = pytest.StashKey[bool]()
_LOG_LINES_SHOWN = 200


def pytest_configure(config: pytest.Config) -> None:
    for marker in (
        "settings(mapping): settings for the `server` fixture",
        "slow: runs only with HEADRACE_TEST_FULL=1, or when -m names it",
        "peer: installs another project's client; runs when `slow` would",
    ):
        config.addinivalue_line("markers", marker)
    # Under nohup or in the background, what the tests start would inherit ignored signals. A
    # handler is not inherited.
    for number in signal.SIGHUP, signal.SIGINT:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_report_header() -> str:
    return f"server: {BINARY}{', full run' if FULL else ''}"


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if FULL:
        return
    unwanted = [name for name in ("slow", "peer") if name not in config.option.markexpr]
    dropped = [item for item in items if any(map(item.get_closest_marker, unwanted))]
    config.hook.pytest_deselected(items=dropped)
    items[:] = [item for item in items if item not in dropped]


def _skip_reason(report: pytest.TestReport | pytest.CollectReport) -> str:
    return report.longrepr[2].removeprefix("Skipped: ")


def _fail_unlisted_skip(report: pytest.TestReport | pytest.CollectReport) -> None:
    if os.environ.get("CI") != "true" or not report.skipped or hasattr(report, "wasxfail"):
        return
    reason = _skip_reason(report)
    if not skips.is_allowed(reason):
        report.outcome = "failed"
        report.longrepr = f"skipped for a reason that docs/testing.md does not list: {reason}"


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    report = yield
    _fail_unlisted_skip(report)
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item):
    report = yield
    _fail_unlisted_skip(report)
    if report.failed:
        item.stash[_FAILED] = True
        for server in item.stash.get(_SERVERS, []):
            tail = server.whole_log.splitlines()[-_LOG_LINES_SHOWN:]
            report.sections.append((f"log of the server in {server.data_dir}", "\n".join(tail)))
        for process in item.stash.get(_CONNECTS, []):
            tail = process.whole_log.splitlines()[-_LOG_LINES_SHOWN:]
            report.sections.append((f"log of connectors in {process.directory}", "\n".join(tail)))
    return report


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    if skipped := terminalreporter.stats.get("skipped"):
        terminalreporter.section("NOT TESTED", sep="!", yellow=True, bold=True)
        for report in skipped:
            terminalreporter.line(f"{report.nodeid}: {_skip_reason(report)}", yellow=True)


@pytest.fixture
def new_server(
    request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[Callable[..., Server]]:
    """Makes servers, taking `Server`'s arguments, but leaves starting them to the test.

    Each must end cleanly. Its data directory is kept only if the test fails.
    """
    if not BINARY.is_file():
        pytest.exit(f"{BINARY} is missing: run ./dev build, or set HEADRACE_TEST_BINARY")
    servers = request.node.stash.setdefault(_SERVERS, [])

    with ExitStack() as stack:

        def make(settings: Mapping[str, object] | None = None, **options) -> Server:
            server = Server(tmp_path_factory.mktemp("server"), settings, **options)
            servers.append(server)
            stack.callback(server.close)
            return server

        yield make

    if not request.node.stash.get(_FAILED, False):
        for server in servers:
            shutil.rmtree(server.data_dir, ignore_errors=True)


@pytest.fixture
def server(request: pytest.FixtureRequest, new_server: Callable[..., Server]) -> Server:
    """A new, running `--dev` server, with the settings of the test's `settings` markers."""
    server = new_server()
    for marker in reversed(list(request.node.iter_markers("settings"))):
        server.settings.update(marker.args[0])
    server.start()
    return server


@pytest.fixture
def client(server: Server) -> Client:
    """Logged in as root."""
    return server.login()


@pytest.fixture
def topic(client: Client) -> TopicPath:
    """An empty topic with one partition."""
    return client.make_topic()


@pytest.fixture
def new_connect(
    request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory, server: Server
) -> Iterator[Callable[..., Connect]]:
    """Makes processes for `server` or a `url`, taking `Connect`'s other arguments, but leaves
    starting them to the test. One that the test leaves running must stop cleanly."""
    processes = request.node.stash.setdefault(_CONNECTS, [])
    with ExitStack() as stack:

        def make(*connectors: Mapping[str, object], url: str = server.url, **options) -> Connect:
            process = Connect(tmp_path_factory.mktemp("connect"), url, *connectors, **options)
            processes.append(process)
            stack.callback(process.close)
            return process

        yield make


@pytest.fixture(scope="session")
def installed(tmp_path_factory: pytest.TempPathFactory) -> Installation:
    return Installation(tmp_path_factory.mktemp("prefix"))


@pytest.fixture(scope="session")
def certificates(tmp_path_factory: pytest.TempPathFactory) -> Certificates:
    return make_certificates(tmp_path_factory.mktemp("certificates"))


@pytest.fixture
def tls_server(new_server: Callable[..., Server], certificates: Certificates) -> Server:
    """Like `server`, but it and the clients it makes speak TLS."""
    server = new_server(
        {"tls.cert_file": certificates.certificate, "tls.key_file": certificates.key}
    )
    server.tls = certificates.client_context()
    server.start()
    return server
