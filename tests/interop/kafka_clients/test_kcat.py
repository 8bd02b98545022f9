"""kcat, which on Debian also brings an old librdkafka, with its own way of detecting features."""

import json
import re
import subprocess
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest

from harness.command import Headrace, console_steps
from harness.waiting import DEADLINE_SECONDS, wait_until


@pytest.fixture
def command(server) -> list[str]:
    # It would otherwise read the developer's own configuration.
    return ["kcat", "-F", "/dev/null", "-b", server.bootstrap]


@pytest.fixture
def kcat(command) -> Callable[..., str]:
    def run(*arguments: str, stdin: str = "") -> str:
        result = subprocess.run(
            [*command, *arguments],
            input=stdin,
            capture_output=True,
            text=True,
            timeout=DEADLINE_SECONDS,
            check=False,
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    return run


class Member:
    """A kcat that reads `events` in a group until it is stopped."""

    def __init__(self, command: list[str], directory: Path):
        self._output, self._log = directory / "output", directory / "log"
        command = [*command, "-G", "readers", "-u", "-X", "auto.offset.reset=earliest", "events"]
        with self._output.open("w") as output, self._log.open("w") as log:
            self.process = subprocess.Popen(command, stdout=output, stderr=log)

    @property
    def values(self) -> list[str]:
        return self._output.read_text().split()

    @property
    def partitions(self) -> list[int]:
        changes = re.findall(r"rebalanced .*\): (.*)\n", self._log.read_text())
        if not changes or not changes[-1].startswith("assigned"):
            return []
        return [int(number) for number in re.findall(r"\[(\d+)\]", changes[-1])]


@pytest.fixture
def join(command, tmp_path_factory) -> Iterator[Callable[[], Member]]:
    with ExitStack() as stack:

        def start() -> Member:
            member = Member(command, tmp_path_factory.mktemp("kcat"))
            stack.enter_context(member.process)
            stack.callback(member.process.kill)
            return member

        yield start


@pytest.mark.parametrize("codec", ["none", "gzip", "snappy", "lz4", "zstd"])
def test_records_are_stored_with_their_compression_and_come_back(kcat, kafka, codec):
    text = "word" * 100
    where = "-t", "events", "-p", "1"

    kcat("-P", *where, "-z", codec, "-K:", "-H", "from=kcat", stdin=f"a:{text}\nb:{text}\n")

    read = kcat("-C", *where, "-c", "2", "-f", "%o %k %s %h\n")
    assert read == f"0 a {text} from=kcat\n1 b {text} from=kcat\n"
    assert (len(kafka.fetch("events", 0, 1).records) < 2 * len(text)) == (codec != "none")


def test_a_topic_is_made_by_its_first_use_and_listed(kcat, server):
    kcat("-P", "-t", "fresh", stdin="first\n")

    listing = json.loads(kcat("-L", "-J"))

    assert [broker["name"] for broker in listing["brokers"]] == [server.bootstrap]
    assert [(t["topic"], len(t["partitions"])) for t in listing["topics"]] == [("fresh", 2)]


def test_seeking_by_time(kcat, timeline):
    between = f"s@{timeline[1] + 1}", "-o", f"e@{timeline[4]}"

    assert kcat("-Q", "-t", f"events:0:{timeline[1] + 1}") == "events [0] offset 2\n"
    assert kcat("-C", "-t", "events", "-p", "0", "-o", *between).split() == ["2", "3"]
    assert kcat("-C", "-t", "events", "-p", "0", "-o", "-1", "-c", "1") == "4\n"


def test_a_second_member_takes_over_a_partition_where_the_first_stopped(join, append):
    append(0, b"old0")
    append(1, b"old1")
    first = join()
    wait_until(lambda: sorted(first.values) == ["old0", "old1"], "the first member to read")

    second = join()
    wait_until(lambda: len(first.partitions) == len(second.partitions) == 1, "a rebalance")
    append(0, b"new0")
    append(1, b"new1")

    wait_until(lambda: first.values[2:] and second.values, "both members to read")
    assert first.values[2:] == [f"new{first.partitions[0]}"]
    assert second.values == [f"new{second.partitions[0]}"]
    assert first.partitions != second.partitions


@pytest.mark.settings({"kafka.default_partitions": 1})
def test_the_manual_shows_what_its_example_prints(server, tmp_path):
    headrace = Headrace(server.url, tmp_path)
    headrace.environment.pop("KCAT_CONFIG", None)
    headrace.environment["HOME"] = str(tmp_path)  # which has no configuration for kcat
    for line, shown in console_steps("kafka.md"):
        assert "kcat" not in line or "-b 127.0.0.1:9092 " in line
        assert headrace.shell(line.replace("127.0.0.1:9092", server.bootstrap)) == shown, line
