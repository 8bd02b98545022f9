"""The scripts behind `./dev bench`. No test judges a speed."""

import json
import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from harness import CHECKOUT
from harness.server import BINARY

SVG = "{http://www.w3.org/2000/svg}"
IDLE = "Idle resident memory"


def script(name, directory, *arguments, code=0):
    """Returns what it printed, after checking that it left nothing where it worked."""
    work = directory / "work"
    work.mkdir(exist_ok=True)
    result = subprocess.run(
        [
            sys.executable,
            CHECKOUT / "bench" / name,
            "--build",
            BINARY.parent,
            "--dir",
            work,
            *arguments,
        ],
        env=os.environ | {"PYTHONPATH": str(CHECKOUT / "tests")},
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == code, result.stderr
    assert list(work.iterdir()) == []
    return result.stdout if code == 0 else result.stderr


def matrix(directory, *arguments, code=0):
    return script("run.py", directory, "--out", directory, "--rounds=1", *arguments, code=code)


def sides(ours, theirs):
    return {
        label: {key: {"runs": runs} for key, runs in figures.items()}
        for label, figures in (("Headrace", ours), ("Iggy", theirs))
        if figures
    }


def test_tables_targets_and_chart_follow_from_the_runs(tmp_path):
    def figures(rates, cpu):
        return {"mb_per_second": rates, "cpu_seconds_per_gb": [cpu] * 3, "peak_mb": [20] * 3}

    cells = {
        "Won <by far>": sides(figures([400, 800, 1000], 1), figures([100, 50, 125], 32)),
        "Lost": sides(figures([50, 50, 50], 2), figures([100, 100, 100], 1)),
        "Alone": sides(figures([7, 7, 7], 1), None),
        "Tail": sides({"p99_us": [100, 300, 200]}, {"p99_us": [400, 400, 400]}),
    }
    matrix(tmp_path, "itself", "--only", IDLE.lower())
    earlier = json.loads((tmp_path / "results.json").read_text())
    earlier |= {"peers": {"iggy": "Iggy 1"}, "suites": {"iggy": cells}}
    (tmp_path / "results.json").write_text(json.dumps(earlier))

    report = matrix(tmp_path, "itself", "--only", IDLE, "--update")

    assert (tmp_path / "results.md").read_text() in report
    for row in (
        "| Won <by far> | 800 (400 to 1,000) | 100 | 8.00 (4.00 to 16.0) | 1.00 / 32.0 | 0.03 |"
        " 20.0 / 20.0 |",
        "| Alone | 7.00 (7.00 to 7.00) | fails |  | 1.00 |  | 20.0 |",
        "| 200 / 400 |  | 0.50 (0.25 to 0.75) |",
        "| Rate to Iggy's, worst cell: at least 1x | 2 | 0.50x | **no** |",
        "| Rate to Iggy's, geometric mean: at least 1.5x | 2 | 2.00x | yes |",
        "| CPU to Iggy's, geometric mean: at most 0.5x | 2 | 0.25x | yes |",
        "| p99 to Iggy's, worst cell: at most 1x | 1 | 0.50x | yes |",
        f"| {IDLE} |",
    ):
        assert row in report
    assert "Kafka" not in report
    assert "are of 1 round of 1 s" in matrix(tmp_path, "--scale=0.5", "--update", code=1)
    saved = json.loads((tmp_path / "results.json").read_text())["suites"]["iggy"]["Won <by far>"]
    spread = {"median": 800, "min": 400, "max": 1000, "runs": [400, 800, 1000]}
    assert saved["Headrace"]["mb_per_second"] == spread
    chart = ElementTree.parse(tmp_path / "results.svg")
    assert {"Won <by far>", "8.0", "0.50", "2.0"} <= {t.text for t in chart.iter(f"{SVG}text")}
    bars = [bar.get("class") for bar in chart.iter(f"{SVG}rect")]
    assert bars == ["page", "ahead", "ahead", "behind", "behind", "ahead"]


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        ("iggi", 2, "choose from ceiling, iggy"),
        ("iggy", 2, "takes --iggy-server"),
        ("--iggy-server /dev/null", 2, "is not a program"),
        ("--update", 1, "no results.json to update"),
        ("--dir missing", 2, "missing is not a directory"),
        ("--rounds 0", 2, "from 1 to 99"),
        ("ceiling itself --only nothing", 1, "no cell has 'nothing'"),
    ],
)
def test_bad_usage_is_explained(tmp_path, arguments, code, cause):
    assert cause in matrix(tmp_path, *arguments.split(), code=code)


@pytest.mark.parametrize(
    ("earlier", "cause"),
    [
        ('{"method": "1 round of 1 s", "machine": "a box"}', "are from a box, not"),
        ('{"method": "1 round', "does not hold this benchmark's results"),
        ("[]", "does not hold this benchmark's results"),
    ],
)
def test_results_that_cannot_be_updated_are_left_alone(tmp_path, earlier, cause):
    (tmp_path / "results.json").write_text(earlier)
    assert cause in matrix(tmp_path, "itself", "--only", IDLE, "--update", code=1)
    assert (tmp_path / "results.json").read_text() == earlier


def test_an_iggy_that_does_not_start_is_quoted(tmp_path):
    iggy = tmp_path / "iggy-server"
    iggy.write_text('#!/bin/sh\n[ "$1" ] && exec echo 1.0\necho "no io_uring" >&2\nexit 3\n')
    iggy.chmod(0o700)
    errors = matrix(tmp_path, "iggy", "--iggy-server", iggy, code=1)
    assert "code 3 as it started:\nno io_uring" in errors


@pytest.mark.slow
def test_every_cell_that_needs_no_peer_is_measured(tmp_path):
    report = matrix(tmp_path, "ceiling", "itself", "--seconds=0.1", "--scale=0.01")
    suites = json.loads((tmp_path / "results.json").read_text())["suites"]
    assert {name: len(cells) for name, cells in suites.items()} == {"ceiling": 4, "itself": 17}
    for cells in suites.values():
        for name, cell in cells.items():
            assert f"| {name} |" in report
            assert all(len(each["runs"]) == 1 for side in cell.values() for each in side.values())
    assert "0.01 times the amounts" in report
    assert report.count("| yes |") + report.count("| **no** |") == 14


@pytest.mark.slow
def test_the_benchmark_of_cuts_reports_and_cleans_up(tmp_path):
    report = script("cuts.py", tmp_path, "--partitions=10", "--cuts=2", "--rounds=1", "--seconds=1")
    for part in ("first 5 ms", "A trigger takes", "a cut every second", "%"):
        assert part in report
