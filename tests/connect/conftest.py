from pathlib import Path

import pytest

from harness.command import Headrace
from harness.server import Server


@pytest.fixture
def headrace(server: Server, tmp_path: Path) -> Headrace:
    return Headrace(server.url, tmp_path)
