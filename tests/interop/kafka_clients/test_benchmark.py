"""The suite of `./dev bench` that sets Headrace beside Kafka. No test judges a speed."""

import json
import os
import subprocess
import sys

import pytest

from harness import CHECKOUT, real_kafka


@pytest.mark.slow
def test_it_reports_writes_reads_and_tails_and_cleans_up(tmp_path):
    real_kafka.install()
    work = tmp_path / "work"
    work.mkdir()
    command = [sys.executable, CHECKOUT / "bench" / "run.py", "kafka", "--only=KiB, synced"]
    command += ["--only=Tail 100 B", "--rounds=1", "--seconds=0.1", "--scale=0.01"]
    environment = os.environ | {"PYTHONPATH": str(CHECKOUT / "tests")}

    subprocess.check_call([*command, "--dir", work, "--out", tmp_path], env=environment)

    cells = json.loads((tmp_path / "results.json").read_text())["suites"]["kafka"]
    assert [name.split()[0] for name in cells] == ["Write", "Read", "Tail"]
    for cell in cells.values():
        assert list(cell) == ["Headrace", "Kafka"]
        assert all(figure["median"] > 0 for side in cell.values() for figure in side.values())
    assert list(work.iterdir()) == []
