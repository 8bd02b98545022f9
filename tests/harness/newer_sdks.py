"""Iggy's SDKs after 0.9.0, each in a process that takes commands: see tests/interop/iggy_0_10."""

import functools
import json
import select
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import pytest

from harness import CACHE, CHECKOUT
from harness.cache import alone
from harness.server import ROOT, clean_environment
from harness.waiting import DEADLINE_SECONDS, wait_until
from harness.wire import TopicPath

RUST = "rust"
PYTHON_VERSIONS = "0.9.1.dev5", "0.9.1.dev3"

_SOURCES = CHECKOUT / "tests" / "interop" / "iggy_0_10"


class SdkError(Exception):
    """A call failed, in the SDK's words."""


class Received(NamedTuple):
    partition: int
    offset: int
    payload: bytes


@contextmanager
def _installing(name: str) -> Iterator[Path]:
    """Its directory in the cache, which all checkouts share."""
    with alone(name):
        yield CACHE / name


@functools.cache
def _build_rust() -> Path:
    """From a copy, since Cargo writes its lock file beside the sources."""
    if not shutil.which("cargo"):
        pytest.skip("cargo is not installed, so Iggy's Rust SDK cannot be built")
    with _installing("iggy-driver") as home:
        for source in (_SOURCES / "rust").rglob("*.*"):
            copy = home / source.relative_to(_SOURCES / "rust")
            if not copy.exists() or copy.read_bytes() != source.read_bytes():
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, copy)
        subprocess.run(["cargo", "build", "--target-dir", "target"], cwd=home, check=True)
    return home / "target" / "debug" / "iggy-driver"


def _install_python(version: str) -> Path:
    with _installing(f"apache-iggy-{version}") as home:
        if not home.exists():
            with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
                target = Path(scratch, "packages")
                install = [sys.executable, "-m", "pip", "install", "--only-binary=:all:"]
                subprocess.run(
                    [*install, "--target", target, f"apache-iggy=={version}"], check=True
                )
                target.rename(home)
    return home


def _received(rows: list[list]) -> list[Received]:
    return [Received(partition, offset, text.encode()) for partition, offset, text in rows]


class Sdk:
    """One client, logged in as root, with at most one producer and one reader or consumer."""

    def __init__(self, name: str, address: str):
        """`name` is RUST, or one of PYTHON_VERSIONS."""
        environment = clean_environment()
        if name == RUST:
            command = [_build_rust()]
        else:
            # Without -S it could fall back on the 0.9.0 that the tests themselves use.
            command = [sys.executable, "-S", _SOURCES / "driver.py"]
            environment["PYTHONPATH"] = str(_install_python(name))
        self.received: list[Received] = []
        self.read_errors: list[str] = []
        self._process = subprocess.Popen(
            [*command, f"iggy://{':'.join(ROOT)}@{address}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            text=True,
        )

    def close(self) -> None:
        with self._process:
            self._process.kill()

    def begin(self, command: str, topic: TopicPath | None = None, **arguments) -> None:
        fields = {"do": command} | (topic._asdict() if topic else {}) | arguments
        print(json.dumps(fields, default=bytes.decode), file=self._process.stdin, flush=True)

    def finish(self) -> Any:
        """The result of what was begun; at first, of connecting."""
        if not select.select([self._process.stdout], [], [], DEADLINE_SECONDS)[0]:
            raise TimeoutError("gave up waiting for the SDK")
        if not (line := self._process.stdout.readline()):
            raise ChildProcessError(f"the SDK's process exited with code {self._process.wait()}")
        if "error" in (reply := json.loads(line)):
            raise SdkError(reply["error"])
        return reply["result"]

    def call(self, command: str, topic: TopicPath | None = None, **arguments) -> Any:
        self.begin(command, topic, **arguments)
        return self.finish()

    def call_after_new_login(
        self, command: str, topic: TopicPath | None = None, **arguments
    ) -> Any:
        """While an SDK replaces a session that has ended, it refuses calls and sends nothing."""

        def attempt() -> list | None:
            try:
                return [self.call(command, topic, **arguments)]
            except SdkError as error:
                if str(error) not in ("Disconnected", "Unauthenticated"):
                    raise
                return None

        return wait_until(attempt, "the SDK to log in again")[0]

    def send(self, payloads: Sequence[bytes]) -> None:
        self.call("send", payloads=payloads)

    def poll(self, topic: TopicPath, *, resume: bool = False) -> list[Received]:
        """Partition 0, from its start or from the position that the last poll gave."""
        return _received(self.call("poll", topic, resume=resume))

    def join(self, topic: TopicPath, name: str, **how) -> None:
        self.call("join", topic, name=name, **{"count": 1000, "commit_on_read": False} | how)

    def open_reader(self, topic: TopicPath, name: str, partitions: int = 1, **how) -> None:
        how = {"count": 1000, "commit_on_read": False} | how
        self.call("open_reader", topic, name=name, partitions=partitions, **how)

    def read(self, wait_ms: int = 20) -> None:
        """Adds what comes next, if it comes in time, to `received` or `read_errors`."""
        result = self.call("read", wait_ms=wait_ms)
        self.received += _received(result["messages"])
        self.read_errors += filter(None, [result["error"]])

    def take(self, count: int) -> list[Received]:
        """Reads until `received` has at least so many, and empties it."""
        read_until([self], lambda: len(self.received) >= count)
        taken, self.received = self.received, []
        return taken


def read_until(sdks: Sequence[Sdk], condition: Callable[[], bool]) -> None:
    def is_done() -> bool:
        for sdk in sdks:
            before = None
            while not condition() and before != len(sdk.received):
                before = len(sdk.received)
                sdk.read()
        return condition()

    try:
        wait_until(is_done, "the SDKs to read")
    except TimeoutError as error:
        for sdk in sdks:
            error.add_note(f"one has {len(sdk.received)}, and the errors {set(sdk.read_errors)}")
        raise
