"""A `headrace connect` or `headrace kafka-sync` process, with its log and its status."""

import http.client
import json
import re
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from harness.connection import LOOPBACK
from harness.server import BINARY, SANITIZER_REPORT, clean_environment
from harness.waiting import DEADLINE_SECONDS, wait_until

_LISTENING = re.compile(r"status and metrics are at http://\S+:(\d+)/")


class ConnectError(Exception):
    """The process did not start, stop or stay up as it should."""


class Page(NamedTuple):
    code: int
    type: str
    text: str


class Connect:
    """Runs `connectors`, which are the config's items as dicts; or else `arguments`, such as
    `["kafka-sync", "--broker", ...]`. `config` has further top-level keys, or is the whole file
    as text. Change any of these, or `environment`, between runs to change the next start.

    It runs in `directory`, finds the server in HEADRACE_URL, and has its status on a free port.
    """

    def __init__(
        self,
        directory: Path,
        url: str,
        *connectors: Mapping[str, Any],
        config: Mapping[str, Any] | str | None = None,
        arguments: Sequence[object] | None = None,
        environment: Mapping[str, str] | None = None,
    ):
        self.directory = directory
        self.connectors = list(connectors)
        self.config = config or {}
        self.arguments = arguments
        self.environment = {"HEADRACE_URL": url, **(environment or {})}
        self.config_path = directory / "connect.yaml"
        self.status_listen: str | None = f"{LOOPBACK}:0"  # None leaves it to the config
        self.port = 0
        self._log_path = directory / "connect.log"
        self._output_path = directory / "connect.out"
        self._log_path.touch()
        self._output_path.touch()
        self._run_starts_at = 0
        self._process: subprocess.Popen | None = None

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    @property
    def log(self) -> str:
        """What the latest run has written to standard error."""
        return self._log_path.read_bytes()[self._run_starts_at :].decode(errors="replace")

    @property
    def whole_log(self) -> str:
        return self._log_path.read_bytes().decode(errors="replace")

    @property
    def output(self) -> bytes:
        """What all runs have written to standard output."""
        return self._output_path.read_bytes()

    def wait_for_log(self, pattern: str) -> re.Match:
        def found() -> re.Match | None:
            was_running = self.is_running
            match = re.search(pattern, self.log)
            if not match and not was_running:
                raise ConnectError(f"it ended without {pattern!r} in its log:\n{self.log}")
            return match

        return wait_until(found, f"{pattern!r} in the log")

    def launch(self, *flags: object) -> None:
        """Starts the process and waits for nothing."""
        if self._process:
            raise ConnectError("it has been started already")
        if self.arguments is None:
            text = self.config
            if not isinstance(text, str):  # JSON is YAML
                document = {**text, "connectors": self.connectors}
                text = json.dumps(document, indent=1, ensure_ascii=False, default=str)
            self.config_path.write_bytes(text.encode())
        command = [BINARY, *(self.arguments or ["connect", self.config_path.name]), *flags]
        command += ["--status-listen", self.status_listen] if self.status_listen else []
        with self._log_path.open("ab") as log, self._output_path.open("ab") as output:
            self._run_starts_at = log.tell()
            self._process = subprocess.Popen(
                list(map(str, command)),
                cwd=self.directory,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=log,
                env=clean_environment() | self.environment,
            )

    def start(self, *flags: object) -> "Connect":
        """Returns once it has a status. Its connectors may still be starting."""
        self.launch(*flags)
        self.port = int(self.wait_for_log(_LISTENING.pattern)[1])
        return self

    def wait(self, code: int = 1) -> str:
        """Waits for it to exit by itself, with this code. Returns its log."""
        process, self._process = self._process, None
        try:
            process.wait(DEADLINE_SECONDS)
        finally:
            process.kill()
            process.wait()
        self._refuse_sanitizer_report()
        if process.returncode != code:
            raise ConnectError(f"it exited with {process.returncode}, not {code}:\n{self.log}")
        return self.log

    def run(self, *flags: object, code: int = 1) -> str:
        """A run that ends by itself, as with `--check` or a wrong config. Returns its log."""
        self.launch(*flags)
        return self.wait(code)

    def stop(self, code: int = 0) -> None:
        """The code is 1 if one of its connectors has failed."""
        self._end(signal.SIGTERM, code)

    def kill(self) -> None:
        self._end(signal.SIGKILL, -signal.SIGKILL)

    def restart(self, *, kill: bool = False) -> None:
        if kill:
            self.kill()
        else:
            self.stop()
        self.start()

    def _end(self, number: signal.Signals, code: int) -> None:
        if not self.is_running:
            process, self._process = self._process, None
            raise ConnectError(f"it had already exited with {process.returncode}:\n{self.log}")
        self._process.send_signal(number)
        self.wait(code)

    def close(self) -> None:
        """Stops it if the test has not, which must go cleanly."""
        if self._process:
            self.stop()
        self._refuse_sanitizer_report()

    def _refuse_sanitizer_report(self) -> None:
        if report := SANITIZER_REPORT.search(self.whole_log):
            raise ConnectError(f"a sanitizer reported: {report[0]}\n{self.log}")

    def page(self, path: str, method: str = "GET") -> Page:
        with closing(http.client.HTTPConnection(LOOPBACK, self.port, DEADLINE_SECONDS)) as peer:
            try:
                peer.request(method, path)
                reply = peer.getresponse()
            except ConnectionError as error:
                raise ConnectError(f"it gives no status:\n{self.log}") from error
            return Page(reply.status, reply.headers["Content-Type"], reply.read().decode())

    def status(self, name: str | None = None) -> dict[str, Any]:
        """Of the connector with this name, or of the only one."""
        connectors = json.loads(self.page("/status").text)["connectors"]
        (found,) = [each for each in connectors if name in (None, each["name"])]
        return found

    def wait_for(self, name: str | None = None, **wanted: object) -> dict[str, Any]:
        """Waits for a status with these values, as in `wait_for(state="running", lag=0)`."""
        latest = {}

        def reached() -> bool:
            latest.update(self.status(name))
            return all(latest[key] == value for key, value in wanted.items())

        try:
            wait_until(reached, f"a status with {wanted}")
        except TimeoutError as error:
            raise TimeoutError(f"{error}; the last was {latest}") from None
        return latest
