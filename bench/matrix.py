"""The matrix is suites of cells. A cell has one or two sides, whose runs take turns."""

import os
import statistics
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

OURS = "Headrace"

# One run of one side, which gives its figures by name.
Run = Callable[[], Mapping[str, float]]
# Every run's value, by the figure's name.
Side = dict[str, list[float]]
# The first side is the subject, and the second what it is held against.
Cell = dict[str, Side]


@dataclass(frozen=True)
class Setup:
    build: Path
    directory: Path
    client_core: int
    server_core: int
    seconds: float = 1
    scale: float = 1  # of every amount of data and count of things
    iggy_server: Path | None = None
    iggy_bench: Path | None = None

    def scaled(self, amount: float) -> int:
        return max(round(amount * self.scale), 1)

    def duration(self) -> tuple[str, str]:
        """As flags of `headrace bench`."""
        return "--duration", f"{round(self.seconds * 1000)}ms"


@dataclass
class Suite:
    setup: Setup
    rounds: int
    only: Sequence[str]
    peer: str = ""  # its name and version
    cells: dict[str, Cell] = field(default_factory=dict)

    def wants(self, *names: str) -> bool:
        return any(part.lower() in name.lower() for name in names for part in self.only or [""])

    def compare(self, name: str, sides: Mapping[str, Run], warm_ups: int = 1) -> None:
        if self.wants(name):
            self.cells[name] = self.run(name, sides, warm_ups)

    def run(self, name: str, sides: Mapping[str, Run], warm_ups: int) -> Cell:
        """Whichever goes second inherits the pages that the first has freed, so they alternate."""
        print(name, file=sys.stderr)
        cell: Cell = {label: {} for label in sides}
        for number in range(-warm_ups, self.rounds):
            for label in list(sides)[:: -1 if number % 2 else 1]:
                os.sync()  # so that no run pays for another's writes
                for key, value in sides[label]().items():
                    if number >= 0:
                        cell[label].setdefault(key, []).append(value)
        return cell


def ratios(cell: Cell, key: str) -> list[float]:
    """Of each round. Empty unless two sides have the figure."""
    values = [side[key] for side in cell.values() if key in side]
    return [a / b for a, b in zip(*values, strict=True)] if len(values) == 2 else []


def median_ratios(cells: Mapping[str, Cell], key: str) -> dict[str, float]:
    """By name, for the cells that have one."""
    found = {name: ratios(cell, key) for name, cell in cells.items()}
    return {name: statistics.median(each) for name, each in found.items() if each}
