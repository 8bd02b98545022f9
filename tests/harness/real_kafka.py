"""Apache Kafka's released jars: its tools, its Java clients, and brokers on loopback."""

import functools
import os
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

import pytest

from harness import CACHE
from harness.cache import alone
from harness.connection import LOOPBACK
from harness.waiting import wait_until

VERSION = "4.3.1"
HOME = CACHE / f"kafka-{VERSION}"

# For a JVM that lives for seconds: no optimising compiler, and no threads for collection.
BRIEF_JVM = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xshare:auto", "-Xmx512m")
# A JVM on a busy machine needs far longer than anything else that the tests start.
JVM_DEADLINE_SECONDS = 300

_COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
_ARTIFACTS = "kafka_2.13", "kafka-tools", "kafka-streams"
_LOGGER = "org.slf4j", "slf4j-simple", "1.7.36"
_CLUSTER_ID = "cmVhbC1rYWZrYS10ZXN0cw"
_LOGGING = (
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
)


class KafkaError(Exception):
    """A Java program failed."""


def _project(artifacts: Sequence[str]) -> str:
    coordinates = [("org.apache.kafka", name, VERSION) for name in artifacts] + [_LOGGER]
    dependencies = "".join(
        f"<dependency><groupId>{group}</groupId><artifactId>{name}</artifactId>"
        f"<version>{version}</version></dependency>"
        for group, name, version in coordinates
    )
    return (
        "<project><modelVersion>4.0.0</modelVersion><groupId>headrace</groupId>"
        "<artifactId>real-kafka</artifactId><version>0</version>"
        f"<dependencies>{dependencies}</dependencies></project>"
    )


def _download(target: Path, artifacts: Sequence[str]) -> None:
    if not shutil.which("mvn"):
        pytest.skip("Maven is not installed")
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        home = Path(scratch, "kafka")
        home.mkdir()
        (home / "pom.xml").write_text(_project(artifacts))
        command = ["mvn", "--batch-mode", "--quiet", _COPY_JARS, "-DincludeScope=runtime"]
        command += ["-DoutputDirectory=libs"]
        result = subprocess.run(command, cwd=home, capture_output=True, text=True, check=False)
        if result.returncode:
            raise KafkaError(f"Maven cannot get Kafka {VERSION}:\n{result.stdout}{result.stderr}")
        home.rename(target)


@functools.cache
def install(home: Path = HOME, artifacts: tuple[str, ...] = _ARTIFACTS) -> None:
    """Gets the jars, once for all checkouts. Skips the calling test without Java or Maven."""
    if not shutil.which("java"):
        pytest.skip("Java is not installed")
    with alone("kafka"):
        if not home.exists():
            _download(home, artifacts)


def class_path(*more: Path, home: Path = HOME) -> str:
    """Another `home` must have been installed."""
    install()
    return os.pathsep.join(map(str, [home / "libs" / "*", *more]))


def java(
    main: str,
    *arguments: object,
    jvm: Sequence[str] = BRIEF_JVM,
    classes: Sequence[Path] = (),
    home: Path = HOME,
) -> list[str]:
    """The command that runs a class with Kafka's jars. Warnings go to standard error."""
    return [
        "java",
        *jvm,
        *_LOGGING,
        "-cp",
        class_path(*classes, home=home),
        main,
        *map(str, arguments),
    ]


def run(command: Sequence[str], stdin: str = "") -> str:
    """Returns the standard output of a command that must succeed."""
    result = subprocess.run(
        command,
        input=stdin,
        capture_output=True,
        text=True,
        timeout=JVM_DEADLINE_SECONDS,
        check=False,
    )
    if result.returncode:
        raise KafkaError(f"exit code {result.returncode}:\n{result.stdout}{result.stderr}")
    return result.stdout


def compile_java(sources: Path, classes: Path) -> Path:
    """Compiles a folder's programs against Kafka's jars."""
    if not shutil.which("javac"):
        pytest.skip("Java is not installed with its compiler")
    command = ["javac", *(f"-J{flag}" for flag in BRIEF_JVM), "-proc:none"]
    run([*command, "-cp", class_path(), "-d", classes, *sources.glob("*.java")])
    return classes


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in held]


class RealKafka:
    """One node, both broker and controller. As a context manager it starts and ends itself.

    `settings` are broker properties. Those not given are Kafka's defaults, but for what one node
    cannot do, and that the offsets topic has one partition and groups have no initial delay.
    `ports` are for its clients and for its controller.
    """

    def __init__(
        self,
        directory: Path,
        settings: Mapping[str, object] | None = None,
        *,
        jvm: Sequence[str] = BRIEF_JVM,
        ports: Sequence[int] = (),
    ):
        self.data_dir = directory / "data"
        self.kafka_port, controller_port = ports or free_ports(2)
        self.bootstrap = f"{LOOPBACK}:{self.kafka_port}"
        controller = f"{LOOPBACK}:{controller_port}"
        self.settings = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "log.dirs": self.data_dir,
            "listeners": f"PLAINTEXT://{self.bootstrap},CONTROLLER://{controller}",
            "advertised.listeners": f"PLAINTEXT://{self.bootstrap}",
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": f"1@{controller}",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "group.initial.rebalance.delay.ms": 0,
            **(settings or {}),
        }
        self._jvm = jvm
        self._properties = directory / "kafka.properties"
        self._log_path = directory / "kafka.log"
        self._process: subprocess.Popen | None = None

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def log(self) -> str:
        return self._log_path.read_text(errors="replace")

    def start(self) -> None:
        """Returns once the broker serves."""
        self._properties.write_text("".join(f"{k}={v}\n" for k, v in self.settings.items()))
        if not self.data_dir.exists():
            run(
                java("kafka.tools.StorageTool", "format", "-t", _CLUSTER_ID, "-c", self._properties)
            )
        with self._log_path.open("w") as log:
            self._process = subprocess.Popen(
                java("kafka.Kafka", self._properties, jvm=self._jvm),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        try:
            wait_until(self._started, "Kafka to start", JVM_DEADLINE_SECONDS)
        except BaseException:
            self.kill()
            raise

    def _started(self) -> bool:
        if (code := self._process.poll()) is not None:
            raise KafkaError(f"Kafka exited with code {code} as it started:\n{self.log}")
        return "Kafka Server started" in self.log

    @property
    def is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def stop(self) -> None:
        """In a cluster, it first hands its partitions over."""
        self._process.terminate()
        self._process.wait(JVM_DEADLINE_SECONDS)

    def kill(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()

    def __enter__(self) -> "RealKafka":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
