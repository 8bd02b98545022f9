"""The quick set of seeds, and proof that the model notices what it is there for."""

import os
from collections import Counter
from contextlib import closing

import pytest

from harness import FULL
from model.machine import Machine
from model.run import ModelError, play

ONLY = os.environ.get("HEADRACE_TEST_SEED")
SEEDS = [int(ONLY)] if ONLY else range(1, 601 if FULL else 61)


@pytest.fixture
def machine():
    with closing(Machine()) as machine:
        yield machine


@pytest.mark.timeout(3600)  # the full set takes ten minutes on a busy machine
def test_nothing_acknowledged_is_lost_repeated_or_reordered(machine):
    tally = Counter()
    for seed in SEEDS:
        play(machine, seed, tally)
    if not ONLY:  # or the checks had nothing to judge
        assert min(tally[each] for each in ("retries", "requests failed", "messages read")) > 100
        assert tally["runs with plain text on the disk"] > 0
        assert tally["topics that shrank by: compact"] > 0 < tally["topics that shrank by: age"]


@pytest.mark.parametrize(
    ("bug", "symptom"),
    [
        (["skip-syncs", "journal"], "lost|a consumer is at|of the cuts"),
        (["skip-syncs", ".segment"], "lost|damage|4011|CORRUPT|a consumer is at|of the cuts"),
        (["skip-syncs", "catalog.db-wal"], "start failed|there are|Evicted"),
        (["skip-duplicate-check"], "is repeated"),
        (["skip-permission-check"], "must be refused"),
    ],
    ids=lambda each: " ".join(each) if isinstance(each, list) else "",
)
def test_a_bug_on_purpose_is_caught(machine, bug, symptom):
    with pytest.raises(ModelError, match=f"HEADRACE_TEST_SEED=\\d+: .*({symptom})"):
        for seed in range(1, 100):
            play(machine, seed, Counter(), bug)
