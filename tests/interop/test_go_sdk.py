"""Runs the tests in go/, which use the official Go SDK: a second implementation of the protocol."""

from pathlib import Path

import pytest

from harness import go

MODULE = "github.com/apache/iggy/foreign/go"


@pytest.mark.peer
def test_every_operation(server, tmp_path):
    go.run_tests(Path(__file__).with_name("go"), MODULE, server.address, tmp_path)
