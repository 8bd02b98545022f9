"""What the benchmarks share: pinned processes, their meters, and plain reports."""

import ctypes
import json
import os
import re
import resource
import signal
import statistics
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

BUILD = Path(__file__).resolve().parents[1] / "build"
PATIENCE_SECONDS = 180  # beyond the time that a step should take
# Headrace may begin to sync a write this much later, and that work must count as the write's.
SYNC_DELAY_SECONDS = 0.6

# Every round's value of each figure, by its name.
Figures = defaultdict[str, list[float]]
Command = Sequence[str | Path]


class BenchError(Exception):
    """A step failed, so no figure would mean anything."""


def choose_cores() -> tuple[int, int]:
    """The client's and the server's."""
    cores = sorted(os.sched_getaffinity(0))[:2]
    if len(cores) == 1:
        print("There is one core, which the client and the server will share.", file=sys.stderr)
    return cores[0], cores[-1]


@contextmanager
def on_cores(cores: set[int]) -> Iterator[None]:
    """What this thread starts in the block stays on these cores."""
    own_cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, own_cores)


@contextmanager
def process(
    command: Command,
    cores: set[int],
    *,
    output: int | IO[bytes] = subprocess.PIPE,
    log: int | IO[bytes] | None = None,
    environment: Mapping[str, str] | None = None,
    directory: Path | None = None,
) -> Iterator["subprocess.Popen[bytes]"]:
    """Starts `command` on `cores`, and ends it and its children if they outlast the block."""
    clean = {k: v for k, v in os.environ.items() if not k.startswith(("HEADRACE_", "IGGY_"))}
    with on_cores(cores):
        child = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=log,
            env=clean | dict(environment or {}),
            cwd=directory,
            process_group=0,
        )
    with child:
        try:
            yield child
        finally:
            if child.poll() is None:
                os.killpg(child.pid, signal.SIGKILL)


def output_of(child: "subprocess.Popen[bytes]", name: str, timeout: float) -> str:
    output, errors = child.communicate(timeout=timeout)
    if child.returncode != 0:
        cause = f": {errors.decode(errors='replace').strip()}" if errors else ""
        raise BenchError(f"{name} exited with code {child.returncode}{cause}")
    return output.decode(errors="replace")


def result_of(child: "subprocess.Popen[bytes]", name: str, timeout: float) -> dict[str, Any]:
    result: dict[str, Any] = json.loads(output_of(child, name, timeout))
    return result


def cpu_clock(pid: int) -> int:
    """Counts all of a server's threads, far more finely than /proc does."""
    clock = ctypes.c_int()
    if ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)) != 0:
        raise BenchError("the server has exited")
    return clock.value


def memory_mb(pid: int, field: str) -> float:
    """`field` is VmRSS for now, or VmHWM for the peak."""
    found = re.search(rf"^{field}:\s+(\d+) kB", Path(f"/proc/{pid}/status").read_text(), re.M)
    if not found:
        raise BenchError("the server has exited")
    return int(found[1]) * 1024 / 1e6


def forget_peak(pid: int) -> None:
    Path(f"/proc/{pid}/clear_refs").write_text("5")


def raise_file_limit() -> None:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def size_on_disk(directory: Path) -> int:
    try:
        return sum(path.stat().st_blocks * 512 for path in directory.rglob("*"))
    except FileNotFoundError:
        return sys.maxsize


def drop_from_cache(directory: Path) -> None:
    os.sync()
    for path in directory.rglob("*"):
        with suppress(FileNotFoundError, IsADirectoryError), path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def spread(values: Sequence[float], form: str = ".0f") -> str:
    return f"{statistics.median(values):{form}} ({min(values):{form}}-{max(values):{form}})"


def print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("   ".join(map(str.ljust, row, widths)).rstrip())


def until_stopped(work: Callable[[], None], *failures: type[Exception]) -> int:
    """Returns the exit code. A signal unwinds `work`, so that it cleans up."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    failures += BenchError, OSError, subprocess.TimeoutExpired
    try:
        work()
    except KeyboardInterrupt:
        print("bench: interrupted", file=sys.stderr)
        return 1
    except failures as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1
    return 0
