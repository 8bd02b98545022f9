"""The manual's example of Iggy's own SDK, run as a user would run it."""

import subprocess
import sys

from harness.command import read_line
from harness.manual import blocks


def test_the_python_example_prints_its_message(server):
    (example,) = blocks("iggy-clients.md", "python")
    assert "127.0.0.1:8090" in example
    command = [sys.executable, "-u", "-c", example.replace("127.0.0.1:8090", server.address)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            assert read_line(process.stdout) == b"b'hello'\n"
        finally:
            process.kill()
