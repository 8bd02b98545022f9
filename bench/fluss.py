"""Measures the source `fluss`, with its default settings, against a real Apache Fluss.

Fluss's Java client fills a table of ten columns once. Each round then copies all of it into a new
server, and is timed from the start of `headrace connect` until the server has stored the last row.
"""

import argparse
import json
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import closing
from pathlib import Path

from harness import real_fluss
from harness.connect import Connect, ConnectError
from harness.fluss_source import TOPIC, source
from harness.server import Server, ServerError
from harness.waiting import wait_until
from rig import BUILD, BenchError, cpu_clock, memory_mb, print_table, spread, until_stopped

TABLE = "orders"
COLUMNS = {
    "id": "BIGINT",
    "customer": "INT",
    "item": "STRING",
    "warehouse": "STRING",
    "price": "DECIMAL(10, 2)",
    "weight": "DOUBLE",
    "discount": "FLOAT",
    "is_gift": "BOOLEAN",
    "due": "DATE",
    "placed": "TIMESTAMP(3)",
}
JVM = ("-XX:+UseSerialGC", "-Xmx1g")
SLOWEST_ROWS_PER_SECOND = 10_000
FORMS = {
    "rows_per_second": ("rows/s", ",.0f"),
    "mb_per_second": ("stored MB/s", ".0f"),
    "peak_mb": ("peak MB", ".0f"),
    "cpu_us_per_row": ("connector CPU-us/row", ".2f"),
}


def copy_table(directory: Path, bootstrap: str, rows: int) -> dict[str, float]:
    with closing(Server(directory)) as server:
        server.start()
        with closing(Connect(directory, server.url, source(bootstrap, TABLE))) as connect:
            began = time.monotonic()
            connect.start()
            patience = 60 + rows / SLOWEST_ROWS_PER_SECOND
            wait_until(lambda: connect.status()["messages"] >= rows, "the last row", patience)
            seconds = time.monotonic() - began
            figures = {
                "rows_per_second": rows / seconds,
                "peak_mb": memory_mb(connect.pid, "VmHWM"),
                "cpu_us_per_row": time.clock_gettime(cpu_clock(connect.pid)) / rows * 1e6,
            }
            framed_bytes = connect.status()["bytes"]
        stored = server.login().topic(TOPIC).messages
    if stored != rows:
        raise BenchError(f"the topic holds {stored} messages for {rows} rows")
    return figures | {"mb_per_second": framed_bytes / seconds / 1e6}


def measure(options: argparse.Namespace) -> None:
    figures: dict[str, list[float]] = defaultdict(list)
    options.dir.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(prefix="bench-", dir=options.dir.resolve()) as scratch,
        real_fluss.RealFluss(Path(scratch), jvm=JVM) as fluss,
    ):
        with real_fluss.Writer(fluss, jvm=JVM) as writer:
            writer.wait_for_servers()
            writer.do("create", TABLE, columns=COLUMNS, buckets=options.buckets)
            writer.do("generate", TABLE, count=options.rows)
        for _ in range(options.rounds):
            with tempfile.TemporaryDirectory(dir=scratch) as directory:
                for name, value in copy_table(
                    Path(directory), fluss.bootstrap, options.rows
                ).items():
                    figures[name].append(value)
    if options.json:
        print(json.dumps(figures))
        return
    print(f"{options.rows:,} rows in {options.buckets} buckets: median (lowest-highest)")
    titles = [title for title, _ in FORMS.values()]
    print_table([titles, [spread(figures[name], form) for name, (_, form) in FORMS.items()]])


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench fluss", description=__doc__)
    add = parser.add_argument
    add("--rows", type=int, default=5_000_000, help="rows in the table (default: 5000000)")
    add("--buckets", type=int, default=4, help="its buckets (default: 4)")
    add("--rounds", type=int, default=5, help="how often it is copied (default: 5)")
    add("--dir", type=Path, default=BUILD, help="where to write, 330 bytes a row (default: build)")
    add("--json", action="store_true", help="print every round's figures as JSON")
    options = parser.parse_args()
    if not 1 <= options.rounds <= 99 or not 1 <= options.buckets <= 256:
        parser.error("--rounds must be from 1 to 99, and --buckets from 1 to 256")
    if not 1 <= options.rows <= 100_000_000:
        parser.error("--rows must be from 1 to 100000000")
    return options


if __name__ == "__main__":
    failures = real_fluss.FlussError, ServerError, ConnectError
    sys.exit(until_stopped(lambda: measure(parse_arguments()), *failures))
