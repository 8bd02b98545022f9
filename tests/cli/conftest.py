import socket
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pytest

from harness.command import Headrace, Terminal
from harness.connection import LOOPBACK
from harness.server import Server


@pytest.fixture
def headrace(server: Server, tmp_path: Path) -> Headrace:
    return Headrace(server.url, tmp_path)


@pytest.fixture
def offline(tmp_path: Path) -> Iterator[Headrace]:
    """Aimed at a port that refuses connections, with the password hunter2."""
    with socket.socket() as bound:
        bound.bind((LOOPBACK, 0))
        yield Headrace(f"iggy://iggy:hunter2@{LOOPBACK}:{bound.getsockname()[1]}", tmp_path)


@pytest.fixture
def terminal() -> Iterator[Terminal]:
    with closing(Terminal()) as opened:
        yield opened
