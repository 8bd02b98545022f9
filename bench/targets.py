"""What Headrace sets out to reach, judged by the matrix's results."""

import operator
import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from beside_iggy import CROSS_CHECK, MANY_SYNCS
from beside_itself import ACROSS, BESIDE, IDLE_CONNECTION, MANY_PARTITIONS, RESTART
from matrix import Cell, median_ratios
from results import Results
from tables import number

RATE, CPU, PEAK, P99 = "mb_per_second", "cpu_seconds_per_gb", "peak_mb", "p99_us"
Summary = Callable[[Sequence[float]], float]
MEAN: Summary = statistics.geometric_mean
BOUNDS = {"at least": operator.ge, "at most": operator.le, "under": operator.lt}


class Target(NamedTuple):
    suite: str
    cells: str  # a part of their names
    what: str
    key: str
    summary: Summary  # over the cells
    bound: str
    limit: float
    unit: str = "x"  # a ratio to the other side; any other unit is of our own figure


TARGETS = (
    Target("ceiling", ": grow", "Rate of writes to `grow`'s", RATE, min, "at least", 0.85),
    Target("ceiling", ": direct", "Sustained rate to the disk's", RATE, min, "at least", 0.85),
    Target("ceiling", ": durable", "Persisted rate to `durable`'s", RATE, min, "at least", 0.85),
    Target("ceiling", ": serve", "Rate of reads to `serve`'s", RATE, min, "at least", 0.85),
    Target("ceiling", ": grow", "CPU of writes to `grow`'s", CPU, max, "at most", 2),
    Target("ceiling", ": durable", "Persisted CPU to `durable`'s", CPU, max, "at most", 2),
    Target("ceiling", ": serve", "CPU of reads to `serve`'s", CPU, max, "at most", 1.5),
    Target("iggy", "", "Rate to Iggy's, worst cell", RATE, min, "at least", 1),
    Target("iggy", "", "Rate to Iggy's, geometric mean", RATE, MEAN, "at least", 1.5),
    Target("iggy", "", "CPU to Iggy's, geometric mean", CPU, MEAN, "at most", 0.5),
    Target("iggy", "", "p99 to Iggy's, worst cell", P99, max, "at most", 1),
    Target("iggy", MANY_SYNCS.name, "64 persisted writers to Iggy's", RATE, min, "at least", 3),
    Target("kafka", "", "Rate to Kafka's, geometric mean", RATE, MEAN, "at least", 1.3),
    Target("kafka", "", "CPU to Kafka's, geometric mean", CPU, MEAN, "at most", 1 / 3),
    Target("kafka", "", "Memory to Kafka's, worst cell", PEAK, max, "at most", 0.05),
    Target("kafka", "", "p99 to Kafka's, worst cell", P99, max, "at most", 0.5),
    Target("itself", ACROSS, "Reads across protocols, worst", RATE, min, "at least", 0.5),
    Target("itself", MANY_PARTITIONS, "10,000 partitions, worst", RATE, min, "at least", 0.7),
    Target("itself", MANY_PARTITIONS, "Their memory", PEAK, max, "under", 200, " MB"),
    Target("itself", IDLE_CONNECTION, "An idle connection", "kb", max, "under", 16, " KB"),
    Target("itself", BESIDE, "p99 beside another reader, worst", P99, max, "under", 2),
    Target("itself", RESTART, "Restart with 10 GB, worst", "ms", max, "under", 1000, " ms"),
    Target("itself", RESTART, "Restart with 10 GB to 1 GB, worst", "ms", max, "under", 2),
)


def _values(target: Target, cells: Mapping[str, Cell]) -> list[float]:
    chosen = {
        name: cell
        for name, cell in cells.items()
        if target.cells in name and CROSS_CHECK not in name
    }
    if target.unit == "x":
        return list(median_ratios(chosen, target.key).values())
    return [statistics.median(next(iter(cell.values()))[target.key]) for cell in chosen.values()]


def judge(results: Results) -> Iterator[list[str]]:
    """A row for each target whose cells were measured."""
    for target in TARGETS:
        if values := _values(target, results.suites.get(target.suite, {})):
            value = target.summary(values)
            wanted = f"{target.what}: {target.bound} {round(target.limit, 2):g}{target.unit}"
            is_met = BOUNDS[target.bound](value, target.limit)
            yield [
                wanted,
                str(len(values)),
                f"{number(value)}{target.unit}",
                "yes" if is_met else "**no**",
            ]
