"""The script that sets Headrace beside Kafka. No test judges a speed."""

import os
import subprocess
import sys

import pytest

from harness import CHECKOUT, real_kafka


@pytest.mark.slow
def test_it_reports_both_directions_and_cleans_up(tmp_path):
    real_kafka.install()
    command = [sys.executable, CHECKOUT / "bench" / "kafka_perf.py", "--dir", tmp_path]
    command += ["--only=synced", "--rounds=1", "--warm-ups=0", "--scale=0.01"]
    environment = os.environ | {"PYTHONPATH": str(CHECKOUT / "tests")}

    report = subprocess.check_output(command, env=environment, text=True)

    rows = [row.split()[:2] for row in report.splitlines() if row.count("%") == 6]
    assert rows == [["produce", "synced"], ["consume", "synced"]]
    assert list(tmp_path.iterdir()) == []
