"""The examples, the manual's code and the benchmark, run as a user would run them."""

import base64
import re

import pytest

from harness import CHECKOUT
from harness.package import run_python
from harness.server import BINARY

EXAMPLES = CHECKOUT / "examples" / "python"


def test_the_consumer_prints_what_both_producers_sent_and_only_once(server, client):
    assert "offset 0" in run_python(server, EXAMPLES / "direct_producer.py").stdout
    assert run_python(server, EXAMPLES / "background_producer.py").stderr == ""
    stored = [p.decode() for n in range(3) for p in client.payloads(("shop", "orders"), n)]
    assert len(stored) == 1003
    printed = run_python(server, EXAMPLES / "consumer.py").stdout.splitlines()
    assert sorted(line.partition(": ")[2] for line in printed) == sorted(stored)
    assert run_python(server, EXAMPLES / "consumer.py").stdout == ""


def test_the_watcher_lists_the_topics_and_then_goes_on_from_its_file(server, client, tmp_path):
    command = EXAMPLES / "watch_topics.py", tmp_path / "state"
    client.make_topic()
    assert run_python(server, *command).stdout == "present: shop/events\n"
    client.update_stream("shop", "store")
    assert run_python(server, *command).stdout == "stream_updated: store\n"


@pytest.mark.settings({"encryption.key": base64.b64encode(bytes(range(32, 64))).decode()})
def test_the_manuals_code_prints_what_its_comments_say(server):
    first, *rest = re.findall(
        r"```python\n(.*?)```", (CHECKOUT / "docs/python.md").read_text(), re.S
    )
    first = first.replace("127.0.0.1:8090", server.address)
    # The later blocks are bodies of the first one's `async with`.
    head, tail = first.split("\nasyncio.run")
    body = "".join(" " * 8 + line + "\n" for block in rest for line in block.splitlines())
    program = f"{head}\n{body}\nasyncio.run{tail}"
    expected = re.findall(r"print\(.*  # (.*)", program)
    assert len(expected) >= len(rest) > 0
    assert run_python(server, "-c", program).stdout.splitlines() == expected


def test_the_benchmark_compares_both_packages(server):
    script = CHECKOUT / "bench" / "python_producer.py"
    table = run_python(server, script, "--binary", BINARY, "--rounds=1", "--seconds=0.02").stdout
    assert len(re.findall(r"[\d,]+ +[\d,]+ +\d+\.\d\d  .* to .*$", table, re.MULTILINE)) == 5
