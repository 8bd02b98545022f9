"""Headrace beside Apache Iggy's server, under the same client, data and durability."""

import re
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from beside_ceiling import SUSTAINED, write_sustained
from harness.certificates import make_certificates
from harness.connection import LOOPBACK
from harness.real_kafka import free_ports
from harness.waiting import wait_until
from loads import KIB, Load
from matrix import OURS, Run, Setup, Suite
from rig import PATIENCE_SECONDS, BenchError, memory_mb, output_of, process
from servers import Server, new_data_dir, running_headrace

THEIRS = "Iggy"
MANY_SYNCS = Load("Write", 1, KIB, 64, 64, "persisted")
LOADS = (
    Load("Write", 1000, KIB, 1, 1),
    Load("Write", 1000, KIB, 16, 64),
    Load("Write", 1000, 100, 1, 1),
    Load("Write", 1000, 100, 16, 64),
    Load("Write", 1, 100, 1, 1),
    Load("Write", 1, 100, 16, 64),
    Load("Write", 1, KIB, 16, 1),
    Load("Write", 1, KIB, 1000, 64),
    Load("Write", 1, KIB, 16, 10_000),
    Load("Write", 1000, KIB, 16, 64, tls=True),
    Load("Write", 1000, KIB, 16, 64, "persisted"),
    Load("Write", 1, KIB, 1, 1, "persisted"),
    MANY_SYNCS,
    Load("Read", 1000, KIB, 1, 1),
    Load("Read", 1000, KIB, 16, 64),
    Load("Read", 1000, 100, 16, 64),
    Load("Read", 1, KIB, 16, 64),
    Load("Read", 1, 100, 1000, 64),
    Load("Read", 1000, KIB, 16, 64, tls=True),
    Load("Cold read", 1000, KIB, 16, 64),
    Load("Tail", 1, 100, 1, 1, rate=1000),
    Load("Tail", 1, KIB, 16, 64, "persisted", rate=1000),
    Load("Tail", 1000, KIB, 1, 1, rate=100_000),
)
# As Iggy comes: it acknowledges up to 1,024 messages from its memory, and a kill loses them.
FROM_MEMORY = Load("Write", 1, 100, 16, 64)
WRITTEN = "messages_required_to_save=1"
CROSS_CHECK = "by iggy-bench, with Iggy's own defaults"
CROSS_CHECKS = {"Write": "producer", "Read": "consumer"}
CROSS_CHECK_BYTES = 1e9
LOG_LINES_SHOWN = 20


def _accepts(child: "subprocess.Popen[bytes]", port: int, log: Path) -> bool:
    if child.poll() is not None:
        said = "\n".join(log.read_text(errors="replace").splitlines()[-LOG_LINES_SHOWN:])
        raise BenchError(f"Iggy exited with code {child.returncode} as it started:\n{said}")
    with closing(socket.socket()) as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def _sync_option(server: Server) -> str:
    """Its name changed shortly before 0.9.0."""
    listed = str(server.ask("topic", "options"))
    return "enforce_fsync=true" if "enforce_fsync" in listed else "durability=persisted"


@contextmanager
def running_iggy(setup: Setup, tls: Any = None) -> Iterator[Server]:
    assert setup.iggy_server is not None
    (port,) = free_ports(1)
    with new_data_dir(setup) as data_dir, data_dir.with_name("log").open("wb") as log:
        settings = {
            "SYSTEM_PATH": str(data_dir),
            "SYSTEM_SHARDING_CPU_ALLOCATION": f"{setup.server_core}..{setup.server_core + 1}",
            "TCP_ADDRESS": f"{LOOPBACK}:{port}",
            "ROOT_USERNAME": "iggy",
            "ROOT_PASSWORD": "iggy",
        } | {f"{each}_ENABLED": "false" for each in ("HTTP", "QUIC", "WEBSOCKET")}
        if tls:
            settings |= {"TCP_TLS_ENABLED": "true", "TCP_TLS_SELF_SIGNED": "false"}
            settings |= {
                "TCP_TLS_CERT_FILE": str(tls.certificate),
                "TCP_TLS_KEY_FILE": str(tls.key),
            }
        with process(
            [setup.iggy_server],
            {setup.server_core},
            output=log,
            log=log,
            environment={f"IGGY_{key}": value for key, value in settings.items()},
            directory=data_dir.parent,
        ) as child:
            wait_until(partial(_accepts, child, port, Path(log.name)), "Iggy to listen")
            server = Server(setup, child, f"{LOOPBACK}:{port}", data_dir)
            server.prepare(tls.authority if tls else None)
            server.options = {
                "replicated": (WRITTEN,),
                "persisted": (WRITTEN, _sync_option(server)),
            }
            yield server


@contextmanager
def both(setup: Setup, tls: Any = None) -> Iterator[dict[str, Server]]:
    with running_headrace(setup, tls=tls) as ours, running_iggy(setup, tls) as theirs:
        yield {OURS: ours, THEIRS: theirs}


def compare(suite: Suite, name: str, load: Load, *, from_memory: bool = False) -> None:
    tls = make_certificates(suite.setup.directory) if load.tls else None
    with both(suite.setup, tls) as servers, ExitStack() as stack:
        if from_memory:
            servers[THEIRS].options = {"replicated": ()}
        sides: dict[str, Run] = {}
        for label, server in servers.items():
            try:
                sides[label] = stack.enter_context(load.on(server))
            except BenchError as error:
                if label == OURS:
                    raise
                print(f"Iggy cannot run this cell: {error}", file=sys.stderr)
        suite.compare(name, sides)


def run_iggy_bench(server: Server, role: str) -> dict[str, float]:
    """A consumer reads what the last producer left."""
    setup = server.setup
    assert setup.iggy_bench is not None
    size = max(setup.scaled(CROSS_CHECK_BYTES), 8_000_000)
    command = [str(setup.iggy_bench), "--message-size=1024", "--messages-per-batch=1000"]
    command += [f"--total-data={size}B", f"pinned-{role}", f"--{role}s=4", "--streams=4"]
    command += ["tcp", "--server-address", server.address]
    with process(command, {setup.client_core}, directory=server.data_dir.parent) as child:
        output = output_of(child, "iggy-bench", PATIENCE_SECONDS)
    found = re.search(r"Total throughput: ([\d.]+) MB/s", output)
    if not found:
        raise BenchError(f"iggy-bench gave no throughput:\n{output}")
    return {"mb_per_second": float(found[1]), "peak_mb": memory_mb(server.pid, "VmHWM")}


def cross_check(suite: Suite) -> None:
    names = {f"{work} 1000 x 1 KiB {CROSS_CHECK}": role for work, role in CROSS_CHECKS.items()}
    if suite.setup.iggy_bench is None or not suite.wants(*names):
        return
    with both(suite.setup) as servers:
        for server in servers.values():
            run_iggy_bench(server, CROSS_CHECKS["Write"])
        for name, role in names.items():
            runs = {label: partial(run_iggy_bench, each, role) for label, each in servers.items()}
            suite.compare(name, runs)


def measure(suite: Suite) -> None:
    setup = suite.setup
    assert setup.iggy_server is not None
    with process([setup.iggy_server, "--version"], {setup.server_core}) as child:
        suite.peer = f"Apache Iggy {output_of(child, 'Iggy', PATIENCE_SECONDS).split()[-1]}"
    for load in LOADS:
        if suite.wants(load.name):
            compare(suite, load.name, load)
    if suite.wants(name := f"{FROM_MEMORY.name}, Iggy answering from memory"):
        compare(suite, name, FROM_MEMORY, from_memory=True)
    if suite.wants(SUSTAINED):
        with both(setup) as servers:
            runs = {label: partial(write_sustained, each) for label, each in servers.items()}
            suite.compare(SUSTAINED, runs, warm_ups=0)
    cross_check(suite)
