"""The `headrace` command as a user runs it: in a pipeline, or at a terminal."""

import json
import os
import pty
import re
import select
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

from harness import CHECKOUT
from harness.server import BINARY, SANITIZER_REPORT, clean_environment
from harness.waiting import DEADLINE_SECONDS

Word = str | Path


class Output(NamedTuple):
    data: bytes
    errors: str

    @property
    def text(self) -> str:
        return self.data.decode()

    @property
    def lines(self) -> list[bytes]:
        assert self.data.endswith(b"\n") or not self.data
        return self.data.split(b"\n")[:-1]


def finish(process: subprocess.Popen, code: int = 0, stdin: bytes | None = None) -> Output:
    data, errors = process.communicate(stdin, timeout=DEADLINE_SECONDS)
    output = Output(data or b"", (errors or b"").decode())
    assert not SANITIZER_REPORT.search(output.errors), output.errors
    assert process.returncode == code, output.errors
    return output


def read_line(stream: IO[bytes]) -> bytes:
    assert select.select([stream], [], [], DEADLINE_SECONDS)[0], "no line came"
    return stream.readline()


def console_steps(page: str) -> list[tuple[str, str]]:
    """Each command in the examples of a page of the manual, with what it is said to print."""
    manual = (CHECKOUT / "docs" / page).read_text()
    sessions = "".join(re.findall(r"```console\n(.*?)```", manual, re.DOTALL))
    steps = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", sessions, re.MULTILINE)
    assert len(steps) == manual.count("\n$ ") > 0
    return steps


class Headrace:
    """Every command has a URL, so that none goes to the default port."""

    def __init__(self, url: str, directory: Path):
        self.directory = directory
        path = f"{BINARY.parent}{os.pathsep}{os.environ['PATH']}"
        self.environment = clean_environment() | {"HEADRACE_URL": url, "PATH": path}

    @contextmanager
    def start(self, words: str, *more: Word, **streams: Any) -> Iterator[subprocess.Popen]:
        """`words` is split at spaces, and `more` is not. Streams are pipes unless given."""
        with self.spawn([BINARY, *words.split(), *more], **streams) as process:
            yield process

    @contextmanager
    def spawn(self, command: list[Word], **streams: Any) -> Iterator[subprocess.Popen]:
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | streams
        with subprocess.Popen(
            command, cwd=self.directory, env=self.environment, bufsize=0, **streams
        ) as process:
            try:
                yield process
            finally:
                process.kill()

    def __call__(self, words: str, *more: Word, stdin: bytes = b"", code: int = 0) -> Output:
        with self.start(words, *more) as process:
            return finish(process, code, stdin)

    def json(self, words: str, *more: Word, stdin: bytes = b"") -> Any:
        return json.loads(self(words, *more, "--json", stdin=stdin).data)

    def refusal(self, words: str, *more: Word, stdin: bytes = b"", code: int = 1) -> str:
        output = self(words, *more, stdin=stdin, code=code)
        assert output.data == b""
        assert output.errors.startswith("headrace: ")
        return output.errors

    def shell(self, line: str) -> str:
        """What a terminal would show."""
        command = ["bash", "-o", "pipefail", "-c", line]
        with self.spawn(command, stderr=subprocess.STDOUT) as process:
            text = process.communicate(timeout=DEADLINE_SECONDS)[0].decode()
        assert process.returncode == 0, f"{line}\n{text}"
        return text

    def follow(self, page: str) -> None:
        """Runs the page's examples, which must print what it shows, but for times and ids."""

        def settled(text: str) -> list[str]:
            return re.sub(
                r"\d{4}-\d\d-\d\dT[\d:]+Z|[\da-f]{16,}|mc1_\S{59}", "*", text
            ).splitlines()

        for command, shown in console_steps(page):
            printed = self.shell(command)
            assert settled(printed) == settled(shown), f"{command}\n{printed}"

    def file(self, name: str, content: bytes) -> str:
        (self.directory / name).write_bytes(content)
        return name


class Terminal:
    """A pseudo-terminal. Give `device` to a process as any of its streams."""

    def __init__(self):
        self._keyboard, self.device = pty.openpty()
        self.shown = ""

    def close(self) -> None:
        os.close(self._keyboard)
        os.close(self.device)

    def type(self, keys: bytes) -> None:
        os.write(self._keyboard, keys)

    def wait_for(self, pattern: str) -> None:
        while not re.search(pattern, self.shown):
            ready = select.select([self._keyboard], [], [], DEADLINE_SECONDS)[0]
            assert ready, f"{pattern!r} is not in {self.shown!r}"
            self.shown += os.read(self._keyboard, 65536).decode(errors="replace")
