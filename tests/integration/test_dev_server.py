"""`headrace serve --dev` as a shell runs it: its welcome, its signals and its files."""

import re
import shlex
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness.server import BINARY, clean_environment


@pytest.fixture(autouse=True)
def in_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@contextmanager
def dev_server(*arguments, prefix=()) -> Iterator[tuple[subprocess.Popen[str], str]]:
    """Yields the process and its welcome, which ends with a command to try."""
    command = [*prefix, BINARY, "serve", "--dev", "--listen=127.0.0.1:0", "--http-listen=off"]
    command += ["--kafka-listen=off"]
    command += arguments
    with subprocess.Popen(
        command, env=clean_environment(), stdout=subprocess.PIPE, text=True, umask=0
    ) as process:
        try:
            welcome = ""
            while " bench " not in welcome:
                line = process.stdout.readline()
                assert line, "the server ended"
                welcome += line
            yield process, welcome
        finally:
            process.kill()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_stops_the_server_cleanly_and_its_data_is_private(number, capfd):
    with dev_server() as (process, _):
        process.send_signal(number)
        assert process.wait() == 0
    assert f"stopping on {number.name}" in capfd.readouterr().err
    assert {path.stat().st_mode & 0o077 for path in Path().rglob("*")} == {0}


def test_a_hangup_that_was_ignored_stays_ignored(capfd):
    with dev_server(prefix=["env", "--ignore-signal=HUP"]) as (process, _):
        process.send_signal(signal.SIGHUP)
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 0
    assert "stopping on SIGTERM" in capfd.readouterr().err


def test_a_low_descriptor_limit_is_logged_once(capfd):
    with dev_server("--threads=1", prefix=["sh", "-c", 'ulimit -n 256 && exec "$@"', "sh"]):
        assert capfd.readouterr().err.count("ulimit -n") == 1


def test_the_welcome_has_a_command_for_this_server():
    with dev_server() as (_, welcome):
        address = re.search(r"Iggy clients +(127\.0\.0\.1:[1-9]\d*)", welcome)[1]
    command = shlex.split(welcome.splitlines()[-1])
    assert command == [str(BINARY), "bench", "--url", f"iggy://iggy:iggy@{address}"]


def test_the_welcome_shows_http_only_if_it_is_on():
    with dev_server("--http-listen=127.0.0.1:0") as (_, welcome):
        assert re.search(r"HTTP API +http://127\.0\.0\.1:[1-9]\d*\n", welcome)
    with dev_server() as (_, welcome):
        assert "HTTP" not in welcome


def test_the_welcome_hides_a_chosen_password():
    with dev_server("--root-password=hunter2") as (_, welcome):
        assert "hunter2" not in welcome
