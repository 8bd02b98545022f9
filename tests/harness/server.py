"""A `headrace serve` process on a loopback port, with a data directory of its own."""

import os
import re
import signal
import ssl
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from harness import CHECKOUT, GIB, KIB
from harness.client import Client
from harness.connection import LOOPBACK
from harness.waiting import DEADLINE_SECONDS, wait_until

BINARY = Path(os.environ.get("HEADRACE_TEST_BINARY") or CHECKOUT / "build" / "headrace").resolve()
ROOT = "iggy", "iggy"

_LISTENING = re.compile(r"listening for Iggy clients on \S+:(\d+)\D")
_LISTENING_FOR_HTTP = re.compile(r"listening for HTTP on \S+:(\d+)\D")
_LISTENING_FOR_KAFKA = re.compile(r"listening for Kafka clients on \S+:(\d+)\D")
SANITIZER_REPORT = re.compile(r"(?:ERROR|WARNING|FATAL|SUMMARY): \w+Sanitizer.*|runtime error: .*")


class ServerError(Exception):
    """The process did not start, stop or stay up as it should."""


def clean_environment() -> dict[str, str]:
    """This process's environment, without anything that would configure a server or a client."""
    return {k: v for k, v in os.environ.items() if not k.startswith(("HEADRACE_", "IGGY_"))}


class Server:
    """Change `settings`, `dev` or `environment` between runs to change the next start."""

    def __init__(
        self,
        directory: Path,
        settings: Mapping[str, object] | None = None,
        *,
        dev: bool = True,
        environment: Mapping[str, str] | None = None,
    ):
        self.data_dir = directory / "data"
        self.settings = dict(settings or {})
        self.dev = dev
        self.environment = dict(environment or {})
        self.flags: Sequence[object] = ()
        self.prefix: Sequence[str] = ()  # a command that becomes the server
        self.tls: ssl.SSLContext | None = None
        self.port = 0
        self.kafka_port = 0
        self._log_path = directory / "server.log"
        self._log_path.touch()
        self._run_starts_at = 0
        self._process: subprocess.Popen | None = None
        self._clients: list[Client] = []

    @property
    def address(self) -> str:
        return f"{LOOPBACK}:{self.port}"

    @property
    def url(self) -> str:
        return f"iggy://{':'.join(ROOT)}@{self.address}"

    @property
    def http_port(self) -> int:
        """Of the latest run, which must have had the setting `http_listen`."""
        return int(_LISTENING_FOR_HTTP.search(self.log)[1])

    @property
    def bootstrap(self) -> str:
        """For Kafka clients. The server must have the setting `kafka_listen`."""
        return f"{LOOPBACK}:{self.kafka_port}"

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def log(self) -> str:
        """What the latest run has printed."""
        return self._log_path.read_bytes()[self._run_starts_at :].decode(errors="replace")

    @property
    def whole_log(self) -> str:
        return self._log_path.read_bytes().decode(errors="replace")

    def wait_for_log(self, pattern: str) -> re.Match:
        return wait_until(lambda: re.search(pattern, self.log), f"{pattern!r} in the log")

    def start(self) -> None:
        """Returns once the server listens, on the same port as before if it ran before."""
        self.launch()
        self.port = int(wait_until(self._listening, "the server to listen")[1])
        if listening := _LISTENING_FOR_KAFKA.search(self.log):
            self.kafka_port = int(listening[1])
            self.settings["kafka_listen"] = self.bootstrap

    def launch(self) -> None:
        """Starts the process and waits for nothing."""
        command = [BINARY, "serve", "--data-dir", self.data_dir, "--listen", self.address]
        command += ["--http-listen=off", "--kafka-listen=off"]  # a setting comes later, and wins
        command += ["--dev"] if self.dev else []
        command += self.flags
        for key, value in self.settings.items():
            command += ["--set", f"{key}={value}"]
        with self._log_path.open("ab") as log:
            self._run_starts_at = log.tell()
            self._process = subprocess.Popen(
                [*self.prefix, *command],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=clean_environment() | self.environment,
            )

    def _listening(self) -> re.Match | None:
        if (code := self._process.poll()) is not None:
            self._process = None
            raise ServerError(f"the server exited with code {code} as it started:\n{self.log}")
        return _LISTENING.search(self.log)

    def stop(self) -> None:
        self._end(signal.SIGTERM, expected_code=0)

    def kill(self) -> None:
        self._end(signal.SIGKILL, expected_code=-signal.SIGKILL)

    def restart(self, *, kill: bool = False) -> None:
        if kill:
            self.kill()
        else:
            self.stop()
        self.start()

    def _end(self, number: signal.Signals, expected_code: int) -> None:
        process, self._process = self._process, None
        if process.poll() is not None:
            raise ServerError(f"the server had already exited with code {process.returncode}")
        process.send_signal(number)
        try:
            code = process.wait(DEADLINE_SECONDS)
        finally:
            process.kill()
            process.wait()
        if code != expected_code:
            raise ServerError(f"the server exited with code {code} on {number.name}")

    def close(self) -> None:
        """Closes the clients, stops the server, and judges how its runs went."""
        for client in self._clients:
            client.close()
        if self._process:
            self.stop()
        if report := SANITIZER_REPORT.search(self.whole_log):
            raise ServerError(f"a sanitizer reported: {report[0]}")

    def connect(self) -> Client:
        """A client that has not logged in."""
        client = Client(self.port, self.tls)
        self._clients.append(client)
        return client

    def login(self, *credentials: str) -> Client:
        """A client logged in with a name and password, with a token, or else as root."""
        client = self.connect()
        client.login(*(credentials or ROOT))
        return client

    def process_status(self, name: str) -> int:
        """A figure from the kernel's /proc/PID/status, with sizes in bytes."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        figure, unit = re.search(rf"^{name}:\s+(\d+)( kB)?", status, re.MULTILINE).groups()
        return int(figure) * (KIB if unit else 1)

    @property
    def is_sanitized(self) -> bool:
        """A sanitizer reserves terabytes of address space."""
        return self.process_status("VmSize") > 1024 * GIB

    def writable_memory(self, region_bytes_max: int) -> Iterator[bytes]:
        """Region by region. The bound leaves out the vast ones that a sanitizer reserves."""
        with open(f"/proc/{self.pid}/mem", "rb", buffering=0) as memory:
            for line in Path(f"/proc/{self.pid}/maps").read_text().splitlines():
                span, access, *_ = line.split()
                start, end = (int(address, 16) for address in span.split("-"))
                if access.startswith("rw") and end - start <= region_bytes_max:
                    yield os.pread(memory.fileno(), end - start, start)

    def socket_count(self) -> int:
        return sum(path.startswith("socket:") for path in self.open_files())

    def open_files(self) -> list[str]:
        paths = []
        for descriptor in Path(f"/proc/{self.pid}/fd").iterdir():
            try:
                paths.append(os.readlink(descriptor))
            except FileNotFoundError:
                continue
        return paths
