"""The manual's example of Iggy's own SDK, run as a user would run it."""

import re
import select
import subprocess
import sys
from pathlib import Path

from harness.waiting import DEADLINE_SECONDS

PAGE = Path(__file__).parents[2] / "docs" / "iggy-clients.md"


def test_the_python_example_prints_its_message(server):
    (example,) = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)
    assert "127.0.0.1:8090" in example
    command = [sys.executable, "-u", "-c", example.replace("127.0.0.1:8090", server.address)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            assert select.select([process.stdout], [], [], DEADLINE_SECONDS)[0]
            assert process.stdout.readline() == b"b'hello'\n"
        finally:
            process.kill()
