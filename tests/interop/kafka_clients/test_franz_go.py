"""Runs the tests in go/, which use franz-go."""

from pathlib import Path

import pytest

from harness import go

MODULE = "github.com/twmb/franz-go"


@pytest.mark.peer
def test_producing_consuming_and_administering(server, tmp_path):
    go.run_tests(Path(__file__).with_name("go"), MODULE, server.bootstrap, tmp_path)
