"""The examples of CONTRIBUTING.md, built into the executables with the build's own commands."""

import re
import shlex
import subprocess
from pathlib import Path

from harness import CHECKOUT
from harness.command import Headrace, read_line
from harness.server import BINARY

COMMAND, SINK = re.findall(r"```c\n(.*?)```", (CHECKOUT / "CONTRIBUTING.md").read_text(), re.DOTALL)


def build(target: str, table: str, last_row: str, row: str, example: str, directory: Path) -> Path:
    """`table` is the file that gets `row`. The example goes in front of it, and so is declared."""
    ninja = ["ninja", "-C", BINARY.parent, "-t", "commands", target]
    steps = subprocess.run(ninja, capture_output=True, text=True, check=True).stdout.splitlines()
    compiling = shlex.split(next(step for step in steps if step.endswith(table)))
    source = (CHECKOUT / table).read_text()
    assert source.count(last_row) == 1
    (directory / "added.c").write_text(example + source.replace(last_row, last_row + row))
    compiler = [*compiling[: compiling.index("-MD")], "-Werror", "-o", directory / "added.o"]
    subprocess.run([*compiler, "-c", directory / "added.c"], cwd=BINARY.parent, check=True)

    linking = shlex.split(steps[-1].split("&&")[1])
    linking = [
        word
        for word in linking
        if not word.endswith(f"/{Path(table).name}.o") or "headrace-connect" in word
    ]
    linking[linking.index("-o") + 1] = str(directory / target)
    linking.insert(linking.index("-o"), str(directory / "added.o"))
    subprocess.run(linking, cwd=BINARY.parent, check=True)
    return directory / target


def test_a_new_command(server, client, tmp_path):
    client.send(client.make_topic("orders"), [b"tea", b"coffee"])
    built = build(
        "headrace", "src/cli/main.c", "&ping_command,", "&count_command,", COMMAND, tmp_path
    )
    headrace = Headrace(server.url, tmp_path)

    assert headrace.shell(f"{built} count shop/orders") == "2 messages\n"
    assert "Count a topic's messages" in headrace.shell(f"{built} --help")


def test_a_new_sink(server, client, topic, tmp_path):
    client.send(topic, [b"tea", b"coffee"])
    rows = "{.sink = &stdout_sink},", "{.sink = &sizes_sink},"
    built = build("headrace-connect", "src/connect/kinds.c", *rows, SINK, tmp_path)
    headrace = Headrace(server.url, tmp_path)
    config = headrace.file("c.yaml", b"connectors: [{name: s, sink: sizes, topic: shop/events}]")

    with headrace.spawn([built, "connect", config, "--status-listen=off"]) as process:
        assert [read_line(process.stdout) for _ in range(2)] == [b"3 bytes\n", b"6 bytes\n"]
