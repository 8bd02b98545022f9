"""The process `simulated_server`: a server that is started and killed on a simulated disk."""

import os
import select
import subprocess
import tempfile
from collections.abc import Mapping

from harness import MIB
from harness.client import Client
from harness.connection import LOOPBACK
from harness.server import BINARY, SANITIZER_REPORT, ServerError, clean_environment
from harness.waiting import DEADLINE_SECONDS

# The build that users get has no tests, and `check` within it has.
_BUILD = BINARY.parent if (BINARY.parent / "tests").is_dir() else BINARY.parent / "check"
PROGRAM = _BUILD / "tests" / "model" / "simulated_server"


class Machine:
    def __init__(self):
        self.iggy_port = self.kafka_port = self.http_port = 0
        self.history: list[str] = []
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._log_read = self._run_begins = 0
        self._process = subprocess.Popen(
            [PROGRAM],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=clean_environment(),
            text=True,
        )

    def note(self, event: str) -> None:
        """Adds to the history, behind what the server has logged until now."""
        while logged := os.pread(self._log.fileno(), MIB, self._log_read):
            self._log_read += len(logged)
            self.history += [f"    {line}" for line in logged.decode(errors="replace").splitlines()]
        self.history.append(event)

    def has_logged(self, text: str) -> bool:
        """Since the server last started."""
        self.note(f"  has it logged {text!r}?")
        return any(text in line for line in self.history[self._run_begins :] if line[:4].isspace())

    def attempt(self, *words: object) -> tuple[bool, str]:
        """Whether the command worked, and its answer or why not."""
        line = " ".join(map(str, words))
        self.note(f"! {line}")
        print(line, file=self._process.stdin, flush=True)
        if not select.select([self._process.stdout], [], [], DEADLINE_SECONDS)[0]:
            self._process.kill()
            self._process.wait()
            raise ServerError(f"the server hangs in {line!r}")
        verdict, _, answer = self._process.stdout.readline().rstrip().partition(" ")
        if not verdict:
            raise ServerError(f"the server exited with code {self._process.wait()}")
        self.note(f"  {verdict} {answer}")
        return verdict == "ok", answer

    def do(self, *words: object) -> str:
        is_done, answer = self.attempt(*words)
        if not is_done:
            raise ServerError(f"{words[0]} failed: {answer}")
        return answer

    def renew(self) -> None:
        """With an empty disk."""
        self.do("renew")
        self.history.clear()

    def configure(self, settings: Mapping[str, object]) -> None:
        listeners = dict.fromkeys(("listen", "kafka_listen", "http_listen"), f"{LOOPBACK}:0")
        self.do(
            "configure", "--dev", *(f"--set={k}={v}" for k, v in (listeners | settings).items())
        )

    def start(self) -> None:
        self._run_begins = len(self.history)
        ports = (int(address.rpartition(":")[2]) for address in self.do("start").split())
        self.iggy_port, self.kafka_port, self.http_port = ports

    def evict(self) -> None:
        """Drops the files from the page cache."""
        self.do("evict")

    def connect(self) -> Client:
        return Client(self.iggy_port)

    def close(self) -> None:
        """Fails unless it ends cleanly, with no leak where a sanitizer looks for them."""
        if self._process.poll() is not None:  # which a run has reported
            self._log.close()
            return
        try:
            self._process.communicate(timeout=DEADLINE_SECONDS)
        finally:
            self._process.kill()
            code = self._process.wait()
            self.history.clear()
            self.note("")
            self._log.close()
        report = "\n".join(self.history)
        if code != 0 or SANITIZER_REPORT.search(report):
            raise ServerError(f"the server exited with code {code}:\n{report}")
