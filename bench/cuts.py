"""Measures what cuts cost writers: their longest waits, and their throughput.

The server gets one core and the writers another. Runs with and without cuts take turns because a
machine's speed drifts.
"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

from matrix import Setup
from rig import (
    BUILD,
    PATIENCE_SECONDS,
    choose_cores,
    print_table,
    process,
    result_of,
    spread,
    until_stopped,
)
from servers import started_headrace

# Each one's default, limit and meaning, in the order of the program's arguments.
NUMBERS = {
    "partitions": (1000, 1000, "of the one topic"),
    "cuts": (30, 500, "for the waits"),
    "rounds": (7, 99, "pairs of runs for throughput"),
    "seconds": (3, 60, "the length of such a run"),
    "message_size": (100, 1024, "in such a run, in bytes"),
}


def report_waits(figures: dict[str, Any], cuts: int) -> None:
    print(f"The longest send of 100 B in microseconds; median (range) of {cuts} cuts.")
    rows = [["", "with a cut", "as long without", "the medians' difference"]]
    for label, key in (
        ("a cut's first 5 ms", "capture_us"),
        ("all of it, with the sync", "whole_us"),
    ):
        cut, plain = figures[key], figures[f"plain_{key}"]
        added = statistics.median(cut) - statistics.median(plain)
        rows.append([label, spread(cut), spread(plain), f"{added:+.0f}"])
    print_table(rows)
    print(f"A trigger takes {spread([us / 1000 for us in figures['trigger_us']], '.1f')} ms.\n")


def report_throughput(rounds: list[list[float]], arguments: argparse.Namespace) -> None:
    runs = f"{len(rounds)} x {arguments.seconds} s"
    print(f"MB/s in batches of 100 x {arguments.message_size} B; median (range) of {runs}.")
    ratio = spread([cuts / plain for cuts, plain in rounds], ".1%")
    rates = map(spread, zip(*rounds, strict=True))
    print_table([["a cut every second", "none", "ratio"], [*rates, ratio]])


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench cuts", description=__doc__)
    add = parser.add_argument
    flags = {name: f"--{name.replace('_', '-')}" for name in NUMBERS}
    for name, (default, _, about) in NUMBERS.items():
        add(flags[name], type=int, default=default, help=f"{about} (default: {default})")
    add("--dir", type=Path, help="where to write; all is kept until the end (default: --build)")
    add("--build", type=Path, default=BUILD, help="where the built programs are")
    arguments = parser.parse_args()
    for name, (_, most, _) in NUMBERS.items():
        if not 1 <= getattr(arguments, name) <= most:
            parser.error(f"{flags[name]} must be from 1 to {most}")
    return arguments


def measure(arguments: argparse.Namespace) -> None:
    seconds = 2 * arguments.rounds * arguments.seconds
    print(f"Cuts over {arguments.partitions:,} partitions.\n", flush=True)
    with tempfile.TemporaryDirectory(prefix="bench-", dir=arguments.dir or arguments.build) as path:
        setup = Setup(arguments.build.resolve(), Path(path), *choose_cores())
        with started_headrace(setup, setup.directory / "data") as server:
            command: list[str | Path] = [setup.build / "cuts", f"iggy://iggy:iggy@{server.address}"]
            command += [str(getattr(arguments, name)) for name in NUMBERS]
            with process(command, {setup.client_core}) as child:
                figures = result_of(child, "cuts", PATIENCE_SECONDS + arguments.cuts + 2 * seconds)
        report_waits(figures, arguments.cuts)
        report_throughput(figures["rounds"], arguments)


if __name__ == "__main__":
    sys.exit(until_stopped(lambda: measure(parse_arguments())))
