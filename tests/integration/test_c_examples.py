"""The programs of examples/c, and the one that docs/c-library.md gives in pieces."""

import re
import subprocess
from pathlib import Path

import pytest

from harness import CHECKOUT
from harness.library import BUILD, Installation, run
from harness.server import Server

EXAMPLES = BUILD / "examples" / "c"


def test_the_consumer_reads_once_what_both_producers_stored(server: Server):
    direct = run(EXAMPLES / "direct_producer", server.url)
    assert direct == "stored 3 orders in partition 0, from offset 0\n"
    assert run(EXAMPLES / "background_producer", HEADRACE_URL=server.url) == "stored 10000 orders\n"

    orders = ["2 loaves", "1 sack of flour", "6 rolls", *(f"order {n}" for n in range(10000))]
    expected = [f"0/{offset}: {order}" for offset, order in enumerate(orders)]
    assert run(EXAMPLES / "consumer", server.url).splitlines() == expected
    assert run(EXAMPLES / "consumer", server.url) == ""


@pytest.mark.parametrize(
    "source", sorted((CHECKOUT / "examples/c").glob("*.c")), ids=lambda p: p.stem
)
def test_an_example_says_why_it_failed(server: Server, source: Path):
    command = [EXAMPLES / source.stem, f"iggy://iggy:mistaken@{server.address}"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert "credentials" in done.stderr


def test_the_manual_prints_what_it_says(installed: Installation, server: Server, tmp_path: Path):
    page = (CHECKOUT / "docs" / "c-library.md").read_text()
    preamble, *pieces = re.findall(r"^```c\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    (output,) = re.findall(r"^```text\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    source = tmp_path / "manual.c"
    source.write_text(f"{preamble}\nint main(void)\n{{\n{''.join(pieces)}}}\n")
    assert run(installed.compile(source), HEADRACE_URL=server.url) == output
