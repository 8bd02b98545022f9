"""A real PostgreSQL on a loopback port, with a cluster of its own, and `psql` as its client."""

import json
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pytest

from harness.connection import LOOPBACK
from harness.freezing import frozen
from harness.waiting import DEADLINE_SECONDS, wait_until

USER, PASSWORD = "loader", "tide-Lantern-4471"


def _programs() -> Path:
    """Debian keeps the server's programs off the PATH."""
    found = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), shutil.which("initdb")]
    if not found[0]:
        pytest.skip("PostgreSQL is not installed")
    return Path(found[0]).resolve().parent


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class Postgres:
    """Over TCP it asks for a password. The tests' own statements go through its Unix socket."""

    def __init__(self):
        self.programs = _programs()
        # pytest's directories are closed to other users, and PostgreSQL refuses to run as root.
        self.directory = Path(tempfile.mkdtemp(prefix="headrace-postgres-"))
        self._as_owner: dict[str, Any] = {"cwd": self.directory}
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            os.chown(self.directory, nobody.pw_uid, nobody.pw_gid)
            self._as_owner |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        self._databases = 0
        self._process: subprocess.Popen | None = None
        with socket.create_server((LOOPBACK, 0)) as free:
            self.port = free.getsockname()[1]
        command = [self.programs / "initdb", "--no-sync", "--encoding=UTF8", "--locale=C"]
        command += ["--username=postgres", "--auth-local=trust", "--auth-host=scram-sha-256"]
        subprocess.run([*command, "data"], check=True, capture_output=True, **self._as_owner)

    def start(self) -> None:
        command = [self.programs / "postgres", "-D", "data", "-h", LOOPBACK, "-p", str(self.port)]
        command += ["-k", self.directory, "-c", "shared_buffers=32MB"]
        # A crash of the server alone needs no fsync; the second is for the sink to override.
        command += ["-c", "fsync=off", "-c", "synchronous_commit=off"]
        with (self.directory / "log").open("ab") as log:
            self._process = subprocess.Popen(command, stdout=log, stderr=log, **self._as_owner)
        wait_until(self._is_ready, "PostgreSQL to start")

    def _is_ready(self) -> bool:
        assert self._process.poll() is None, (self.directory / "log").read_text()
        command = [self.programs / "pg_isready", "-q", "-h", self.directory, "-p", str(self.port)]
        return subprocess.run(command, check=False).returncode == 0

    def crash(self) -> None:
        """An immediate shutdown: it writes nothing more, and recovers at the next start."""
        process, self._process = self._process, None
        process.send_signal(signal.SIGQUIT)
        process.wait(DEADLINE_SECONDS)

    def close(self) -> None:
        if self._process:
            self.crash()
        shutil.rmtree(self.directory)

    def new_database(self) -> "Database":
        """An empty one, which belongs to USER."""
        administration = Database(self, "postgres", "postgres")
        if not self._databases:
            administration.run(f"CREATE ROLE {USER} LOGIN PASSWORD '{PASSWORD}'")
        self._databases += 1
        administration.run(f"CREATE DATABASE db{self._databases} OWNER {USER}")
        return Database(self, f"db{self._databases}", USER)


class Database:
    def __init__(self, postgres: Postgres, name: str, user: str):
        self.postgres, self.name = postgres, name
        self._psql = [postgres.programs / "psql", "-XAtq", "-v", "ON_ERROR_STOP=1", "-d", name]
        self._psql += ["-h", postgres.directory, "-p", str(postgres.port), "-U", user]
        self._environment = {"PGCLIENTENCODING": "UTF8", "PGOPTIONS": "-c synchronous_commit=on"}

    def url(self, login: str = f"{USER}:{PASSWORD}") -> str:
        return f"postgres://{login}@{LOOPBACK}:{self.postgres.port}/{self.name}"

    def run(self, sql: str) -> str:
        done = subprocess.run(
            self._psql,
            input=sql,
            env=self._environment,
            capture_output=True,
            encoding="utf-8",
            timeout=DEADLINE_SECONDS,
            check=False,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def rows(self, query: str) -> list[tuple]:
        """With the values as JSON has them."""
        rows = json.loads(self.run(f"SELECT coalesce(json_agg(q), '[]') FROM ({query}) q"))
        return [tuple(row.values()) for row in rows]

    def column(self, query: str) -> list:
        return [value for (value,) in self.rows(query)]

    def tables(self) -> list[str]:
        return self.column("SELECT relname FROM pg_stat_user_tables ORDER BY 1")

    def sink_sessions(self, condition: str = "true") -> list[int]:
        """The ids of the server's processes that serve a connector."""
        return self.column(
            "SELECT pid FROM pg_stat_activity WHERE datname = current_database()"
            f" AND application_name = 'headrace-connect' AND {condition}"
        )

    @contextmanager
    def holding(self, sql: str) -> Iterator[None]:
        """Keeps a transaction open that has run `sql`."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(self._psql, env=self._environment, **pipes) as session:
            session.stdin.write(f"BEGIN; {sql};\n\\echo held\n")
            session.stdin.flush()
            assert "held\n" in session.stdout
            yield

    @contextmanager
    def frozen_sink_sessions(self) -> Iterator[None]:
        """They answer nothing meanwhile, like a database behind a broken network."""
        with frozen(*wait_until(self.sink_sessions, "a connector to connect")):
            yield
