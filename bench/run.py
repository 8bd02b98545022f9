"""Measures Headrace beside this machine's limits, Apache Iggy, Apache Kafka and itself.

The server gets one core and the client another. The two sides of a cell take turns because a
machine's speed drifts, so trust a ratio more than either of its figures.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import beside_ceiling
import beside_iggy
import beside_itself
import beside_kafka
import chart
import tables
import targets
from harness.real_kafka import KafkaError
from loads import plural
from matrix import Setup, Suite
from results import Results
from rig import BUILD, BenchError, choose_cores, until_stopped

SUITES = {
    "ceiling": beside_ceiling.measure,
    "iggy": beside_iggy.measure,
    "kafka": beside_kafka.measure,
    "itself": beside_itself.measure,
}
JSON, TABLE, CHART = "results.json", "results.md", "results.svg"


def program(text: str) -> Path:
    if not os.path.isfile(text) or not os.access(text, os.X_OK):
        raise argparse.ArgumentTypeError(f"{text} is not a program")
    return Path(text).resolve()


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"of {', '.join(SUITES)} (default: all)")
    add("--iggy-server", type=program, metavar="PATH", help="without it, iggy is left out")
    add("--iggy-bench", type=program, metavar="PATH", help="Iggy's own tool, as a cross-check")
    add("--only", action="append", default=[], metavar="TEXT", help="cells with this in their name")
    add("--rounds", type=int, default=5, help="counted runs of each side (default: 5)")
    add("--seconds", type=float, default=1, help="the length of a run (default: 1)")
    add("--scale", type=float, default=1, help="multiplies amounts of data and counts (default: 1)")
    add("--out", type=Path, help=f"replaces {JSON}, {TABLE}, {CHART} (default: build/results)")
    add("--update", action="store_true", help="keep the cells in --out that are not measured again")
    add("--dir", type=Path, help="where to write, up to 25 GB at a time (default: --build)")
    add("--build", type=Path, default=BUILD, help="where the built programs are")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.suites if name not in SUITES]:
        parser.error(f"there is no suite {unknown[0]}; choose from {', '.join(SUITES)}")
    if not arguments.iggy_server and ("iggy" in arguments.suites or arguments.iggy_bench):
        parser.error("measuring Iggy takes --iggy-server")
    for name, low, high in ("rounds", 1, 99), ("seconds", 0.01, 60), ("scale", 0.001, 10):
        if not low <= getattr(arguments, name) <= high:
            parser.error(f"--{name} must be from {low} to {high}")
    if arguments.dir and not arguments.dir.is_dir():
        parser.error(f"--dir: {arguments.dir} is not a directory")
    arguments.out = arguments.out or arguments.build / "results"
    return arguments


def save(results: Results, out: Path) -> str:
    """Returns the tables."""
    report = tables.report(results, list(targets.judge(results)))
    (out / JSON).write_text(results.to_json())
    (out / TABLE).write_text(report)
    (out / CHART).write_text(chart.draw(results))
    return report


def begin_results(arguments: argparse.Namespace) -> Results:
    method = f"{plural(arguments.rounds, 'round')} of {arguments.seconds:g} s"
    if arguments.scale != 1:
        method += f", **with {arguments.scale:g} times the amounts that the names say**"
    new = Results(method)
    return results_to_update(arguments.out / JSON, new) if arguments.update else new


def results_to_update(path: Path, new: Results) -> Results:
    if not path.exists():
        raise BenchError(f"{path.parent} has no {path.name} to update")
    try:
        results = Results.from_json(path.read_text())
    except (ValueError, TypeError) as error:
        raise BenchError(f"{path} does not hold this benchmark's results: {error}") from error
    if results.method != new.method:
        raise BenchError(
            f"the results to update are of {results.method.replace('**', '')}; "
            "give the same --rounds, --seconds and --scale"
        )
    if results.machine != new.machine:
        raise BenchError(f"the results to update are from {results.machine}, not {new.machine}")
    return results


def measure(arguments: argparse.Namespace) -> None:
    names = arguments.suites or list(SUITES)
    if not arguments.iggy_server and "iggy" in names:
        print("Iggy is left out, as --iggy-server is not given.", file=sys.stderr)
        names.remove("iggy")
    out = arguments.out
    out.mkdir(parents=True, exist_ok=True)
    results = begin_results(arguments)
    report = None
    for name in names:
        with tempfile.TemporaryDirectory("", "bench-", arguments.dir or arguments.build) as path:
            setup = Setup(
                arguments.build.resolve(),
                Path(path).resolve(),
                *choose_cores(),
                seconds=arguments.seconds,
                scale=arguments.scale,
                iggy_server=arguments.iggy_server,
                iggy_bench=arguments.iggy_bench,
            )
            suite = Suite(setup, arguments.rounds, arguments.only)
            try:
                SUITES[name](suite)
            finally:  # so that a failure keeps the cells before it
                if suite.cells:
                    results.peers[name] = suite.peer
                    results.suites.setdefault(name, {}).update(suite.cells)
                    report = save(results, out)
    if report is None:
        raise BenchError(f"no cell has {' or '.join(map(repr, arguments.only))} in its name")
    print(report)
    print(f"This, every run's figures and a chart are in {out}.")


if __name__ == "__main__":
    sys.exit(until_stopped(lambda: measure(parse_arguments()), KafkaError))
