"""Apache Fluss's released jars: a cluster on loopback, and its Java client to write to it."""

import functools
import glob
import json
import os
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pytest

from harness import CACHE
from harness.cache import alone
from harness.connection import LOOPBACK
from harness.real_kafka import BRIEF_JVM, JVM_DEADLINE_SECONDS, free_ports
from harness.waiting import wait_until

VERSION = "0.9.1-incubating"
HOME = CACHE / f"fluss-{VERSION}"
USER, PASSWORD = "reader", "an-open-sesame"

_COPY_JAR = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy"
# Each of Fluss's jars holds all that it needs. The server's has ZooKeeper too.
_ARTIFACTS = {
    "fluss-server": f"org.apache.fluss:fluss-server:{VERSION}",
    "fluss-client": f"org.apache.fluss:fluss-client:{VERSION}",
    "slf4j-api": "org.slf4j:slf4j-api:1.7.36",
    "slf4j-simple": "org.slf4j:slf4j-simple:1.7.36",
}
_ZOOKEEPER = "org.apache.fluss.shaded.zookeeper3.org.apache.zookeeper.server.ZooKeeperServerMain"
_COORDINATOR = "org.apache.fluss.server.coordinator.CoordinatorServer"
_TABLET_SERVER = "org.apache.fluss.server.tablet.TabletServer"
_WRITER = Path(__file__).with_name("FlussWriter.java")
_OPTIONS = (
    "--add-opens=java.base/java.nio=ALL-UNNAMED",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
)


class FlussError(Exception):
    """A Java program failed."""


def _download() -> None:
    if not shutil.which("mvn"):
        pytest.skip("Maven is not installed")
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        home = Path(scratch, "fluss")
        for artifact in _ARTIFACTS.values():
            command = ["mvn", "--batch-mode", "--quiet", _COPY_JAR, f"-Dartifact={artifact}"]
            command += [f"-DoutputDirectory={home}", "-Dmdep.stripVersion=true"]
            done = subprocess.run(command, cwd=scratch, capture_output=True, text=True, check=False)
            if done.returncode:
                raise FlussError(f"Maven cannot get {artifact}:\n{done.stdout}{done.stderr}")
        home.rename(HOME)


@functools.cache
def install() -> None:
    """Gets the jars, once for all checkouts. Skips the calling test without Java or Maven."""
    if not shutil.which("javac"):
        pytest.skip("Java is not installed")
    with alone("fluss"):
        if not HOME.exists():
            _download()


def _java(jar: str, jvm: Sequence[str], *arguments: object) -> list[str]:
    install()
    jars = (str(HOME / f"{name}.jar") for name in ("slf4j-api", "slf4j-simple", jar))
    return ["java", *jvm, *_OPTIONS, "-cp", os.pathsep.join(jars), *map(str, arguments)]


def _accepts(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


class Node:
    """One JVM. It is ready once `port` accepts connections."""

    def __init__(self, directory: Path, command: list[str], port: int):
        self.port = port
        self._command = command
        self._log_path = directory / "output.log"
        self._process: subprocess.Popen | None = None

    @property
    def log(self) -> str:
        return self._log_path.read_text(errors="replace")

    def launch(self) -> None:
        with self._log_path.open("w") as log:
            self._process = subprocess.Popen(
                self._command, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def wait_until_ready(self) -> None:
        def is_ready() -> bool:
            if (code := self._process.poll()) is not None:
                raise FlussError(f"it exited with code {code} as it started:\n{self.log}")
            return _accepts(self.port)

        wait_until(is_ready, f"{self._log_path.parent.name} to start", JVM_DEADLINE_SECONDS)

    def start(self) -> None:
        self.launch()
        self.wait_until_ready()

    def stop(self) -> None:
        """A tablet server hands over what it leads."""
        self._process.terminate()
        self._process.wait(JVM_DEADLINE_SECONDS)

    def kill(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()


class RealFluss:
    """ZooKeeper, a coordinator and tablet servers. As a context manager it starts and ends itself.

    Each server has two listeners: `bootstrap` needs no login, and `sasl_bootstrap` needs USER's.
    """

    def __init__(
        self,
        directory: Path,
        tablet_servers: int = 1,
        settings: Mapping[str, object] | None = None,
        *,
        jvm: Sequence[str] = BRIEF_JVM,
    ):
        self.directory = directory
        self.remote_dir = directory / "remote"
        self._jvm = jvm
        self._ports = free_ports(3 + 2 * tablet_servers)
        self.zookeeper = self._make_zookeeper()
        login = "org.apache.fluss.security.auth.sasl.plain.PlainLoginModule"
        self._settings = {
            "zookeeper.address": f"{LOOPBACK}:{self.zookeeper.port}",
            "zookeeper.client.session-timeout": "15s",
            "zookeeper.client.retry-wait": "200ms",
            "zookeeper.client.ensemble-tracker": "false",
            "remote.data.dir": self.remote_dir,
            "internal.listener.name": "PLAIN",
            "security.protocol.map": "PLAIN:PLAINTEXT,LOGIN:SASL",
            "security.sasl.enabled.mechanisms": "PLAIN",
            "security.sasl.plain.jaas.config": f'{login} required user_{USER}="{PASSWORD}";',
            "server.buffer.memory-size": "64mb",
            **(settings or {}),
        }
        plain, sasl = self._ports[-2:]
        self.bootstrap, self.sasl_bootstrap = f"{LOOPBACK}:{plain}", f"{LOOPBACK}:{sasl}"
        self.coordinator = self._make_server("coordinator", _COORDINATOR, {})
        self.tablet_servers = [
            self._make_server(f"tablet-{n}", _TABLET_SERVER, {"tablet-server.id": n})
            for n in range(tablet_servers)
        ]

    def _make_zookeeper(self) -> Node:
        home, port = self.directory / "zookeeper", self._ports.pop()
        home.mkdir()
        settings = {
            "dataDir": home,
            "clientPort": port,
            "clientPortAddress": LOOPBACK,
            "admin.enableServer": "false",
            "tickTime": 1000,
            "forceSync": "no",
            "preAllocSize": 1024,
        }
        (home / "zoo.cfg").write_text("".join(f"{k}={v}\n" for k, v in settings.items()))
        return Node(home, _java("fluss-server", BRIEF_JVM, _ZOOKEEPER, home / "zoo.cfg"), port)

    def _make_server(self, name: str, main: str, more: Mapping) -> Node:
        home, sasl, plain = self.directory / name, self._ports.pop(), self._ports.pop()
        home.mkdir()
        settings = {
            "bind.listeners": f"PLAIN://{LOOPBACK}:{plain},LOGIN://{LOOPBACK}:{sasl}",
            "data.dir": home / "data",
            **self._settings,
            **more,
        }
        (home / "server.yaml").write_text("".join(f"{k}: {v}\n" for k, v in settings.items()))
        return Node(home, _java("fluss-server", self._jvm, main, "--configDir", home), plain)

    def start(self) -> None:
        self.zookeeper.start()
        servers = [self.coordinator, *self.tablet_servers]
        for server in servers:
            server.launch()
        for server in servers:
            server.wait_until_ready()

    def bucket_logs(self, table: str) -> set[str]:
        """The directories of its buckets' logs, each once however many replicas it has."""
        return {
            path
            for home in self.directory.glob("tablet-*/data/fluss")
            for pattern in ("log-*", "*/log-*")
            for path in glob.glob(f"{table}-*/{pattern}", root_dir=home)
        }

    def kill(self) -> None:
        for node in (*self.tablet_servers, self.coordinator, self.zookeeper):
            node.kill()

    def __enter__(self) -> "RealFluss":
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()


class Writer:
    """Fluss's Java client. FlussWriter.java has the commands, and the form of the values."""

    def __init__(self, fluss: RealFluss, *, jvm: Sequence[str] = BRIEF_JVM):
        self._fluss = fluss
        self._bucket_counts: dict[str, int] = {}
        self._log_path = fluss.directory / "writer.log"
        with self._log_path.open("w") as log:
            self._process = subprocess.Popen(
                _java("fluss-client", jvm, _WRITER, fluss.bootstrap),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )

    def do(self, command: str, table: str = "", **arguments: Any) -> Any:
        if command not in ("create", "create_partition"):
            return self._ask(command, table, **arguments)
        if command == "create":
            self._bucket_counts[table] = arguments.get("buckets", 1)
        before = self._fluss.bucket_logs(table)
        result = self._ask(command, table, **arguments)
        due = 0 if "partition_key" in arguments else self._bucket_counts[table]
        # A tablet server that is asked about a bucket before its first election can go on saying
        # that it has no leader. Its log is made after that election.
        wait_until(lambda: len(self._fluss.bucket_logs(table) - before) >= due, "new buckets")
        return result

    def _ask(self, command: str, table: str, **arguments: Any) -> Any:
        request = json.dumps({"command": command, "table": table, **arguments})
        print(request, file=self._process.stdin, flush=True)
        if not (line := self._process.stdout.readline()):
            raise FlussError(f"the writer has ended:\n{self._log_path.read_text()}")
        reply = json.loads(line)
        if "error" in reply:
            raise FlussError(reply["error"])
        return reply["result"]

    def wait_for_servers(self, count: int | None = None) -> None:
        """Until so many tablet servers are known to be alive; by default, all."""

        def are_alive() -> bool:
            with suppress(FlussError):  # the client may ask one that is dead
                return self.do("servers") == (count or len(self._fluss.tablet_servers))
            return False

        wait_until(are_alive, "tablet servers", JVM_DEADLINE_SECONDS)

    def __enter__(self) -> "Writer":
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.communicate()
