"""Reading Prometheus's text format, and running Prometheus's own programs."""

import os
import re
import shutil
import subprocess

import pytest

from harness import CHECKOUT

_SAMPLE = re.compile(r"headrace_(\w+)(?:\{(.*)\})? (\S+)")
_LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


class Metrics:
    """Calling it gives the sum of a family's samples that have these labels."""

    def __init__(self, text: str):
        self.families = re.findall(r"^# TYPE headrace_(\w+)", text, re.MULTILINE)
        self.samples = []
        for line in text.split("\n")[:-1]:
            if not line.startswith("#"):
                family, labels, value = _SAMPLE.fullmatch(line).groups("")
                named = {k: re.sub(r"\\(.)", r"\1", v) for k, v in _LABEL.findall(labels)}
                self.samples.append((family, named, float(value)))
        series = {(family, *labels.items()) for family, labels, _ in self.samples}
        assert len(series) == len(self.samples), "a series is repeated"

    def values(self, family: str, /, **labels: str) -> list[float]:
        return [v for f, has, v in self.samples if f == family and labels.items() <= has.items()]

    def __call__(self, family: str, /, **labels: str) -> float:
        values = self.values(family, **labels)
        assert values, f"there is no {family} with {labels}"
        return sum(values)


def prometheus_program(name: str) -> str:
    """`./dev test` unpacks them into build/tools."""
    found = shutil.which(name, path=f"{os.environ['PATH']}:{CHECKOUT}/build/tools/usr/bin")
    if found is None:
        pytest.skip("Prometheus is not installed")
    return found


def promtool(*arguments, **options) -> str:
    command = [prometheus_program("promtool"), *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
