"""The matrix's results as JSON: each figure's median, its range and every run."""

import json
import os
import platform
import re
import statistics
from dataclasses import dataclass, field
from pathlib import Path

from matrix import Cell


def describe_machine() -> str:
    found = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)
    memory_gb = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 1e9
    return (
        f"{os.cpu_count()} cores of {found[1] if found else platform.machine()}, "
        f"{memory_gb:.0f} GB, Linux {platform.release().partition('-')[0]}"
    )


def _summarise(runs: list[float]) -> dict[str, object]:
    runs = [float(f"{value:.4g}") for value in runs]
    return {"median": statistics.median(runs), "min": min(runs), "max": max(runs), "runs": runs}


@dataclass
class Results:
    method: str
    machine: str = field(default_factory=describe_machine)
    peers: dict[str, str] = field(default_factory=dict)  # by suite
    suites: dict[str, dict[str, Cell]] = field(default_factory=dict)

    def to_json(self) -> str:
        suites = {
            suite: {
                name: {
                    label: {key: _summarise(runs) for key, runs in side.items()}
                    for label, side in cell.items()
                }
                for name, cell in cells.items()
            }
            for suite, cells in self.suites.items()
        }
        return json.dumps(vars(self) | {"suites": suites}) + "\n"

    @classmethod
    def from_json(cls, text: str) -> "Results":
        return cls(**json.loads(text, object_hook=lambda found: found.get("runs", found)))
