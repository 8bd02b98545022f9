"""What the black-box tests share: a server process, and a client that owes nothing to its code."""

import os
from pathlib import Path

import pytest

pytest.register_assert_rewrite(
    "harness.api",
    "harness.barriers",
    "harness.batch",
    "harness.command",
    "harness.changes",
    "harness.client",
    "harness.kafka_batch",
    "harness.kafka_client",
    "harness.kafka_cluster",
    "harness.kafka_copy",
    "harness.kafka_gateway",
    "harness.kafka_groups",
    "harness.kafka_load",
    "harness.kafka_sasl",
    "harness.kafka_side",
    "harness.layout",
    "harness.postgres",
    "harness.records",
    "harness.roots",
    "harness.session_client",
    "harness.state",
    "harness.wire",
)

CHECKOUT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "headrace"
FULL = os.environ.get("HEADRACE_TEST_FULL") == "1"

KIB = 1024
MIB = 1024 * KIB
GIB = 1024 * MIB
