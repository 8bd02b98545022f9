"""The manual's example of Iggy's own SDK, run as a user would run it."""

import re
import subprocess
import sys

from harness import CHECKOUT
from harness.command import read_line

PAGE = CHECKOUT / "docs" / "iggy-clients.md"


def test_the_python_example_prints_its_message(server):
    (example,) = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)
    assert "127.0.0.1:8090" in example
    command = [sys.executable, "-u", "-c", example.replace("127.0.0.1:8090", server.address)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            assert read_line(process.stdout) == b"b'hello'\n"
        finally:
            process.kill()
