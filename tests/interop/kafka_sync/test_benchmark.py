"""The script that sets Kafka sync beside MirrorMaker 2. No test judges a speed."""

import json
import os
import subprocess
import sys

import pytest

from harness import CHECKOUT, real_kafka


@pytest.mark.slow
def test_it_measures_each_copier_and_cleans_up(tmp_path):
    real_kafka.install()
    command = [sys.executable, CHECKOUT / "bench" / "kafka_sync.py", "--dir", tmp_path, "--json"]
    command += ["--only=1KB", "--rounds=1", "--warm-ups=0", "--scale=0.3"]
    environment = os.environ | {"PYTHONPATH": str(CHECKOUT / "tests")}

    figures = json.loads(subprocess.check_output(command, env=environment))

    assert len({key.split(".")[0] for key in figures}) == 3
    assert all(value > 0 for (value,) in figures.values())
    assert list(tmp_path.iterdir()) == []
