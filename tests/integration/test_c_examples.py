"""The programs of examples/c, and the one that docs/c-library.md gives in pieces."""

import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import CHECKOUT
from harness.barriers import Barrier
from harness.library import BUILD, Installation, run
from harness.manual import blocks
from harness.server import Server
from harness.waiting import wait_until

PAGE = "c-library.md"
EXAMPLES = BUILD / "examples" / "c"
# The Kafka sync's needs no server, and is tested with its library.
SOURCES = sorted(p for p in (CHECKOUT / "examples/c").glob("*.c") if p.stem != "kafka_sync")


def test_the_consumer_reads_once_what_both_producers_stored(server: Server):
    direct = run(EXAMPLES / "direct_producer", server.url)
    assert direct == "stored 3 orders in partition 0, from offset 0\n"
    assert run(EXAMPLES / "background_producer", HEADRACE_URL=server.url) == "stored 10000 orders\n"

    orders = ["2 loaves", "1 sack of flour", "6 rolls", *(f"order {n}" for n in range(10000))]
    expected = [f"0/{offset}: {order}" for offset, order in enumerate(orders)]
    assert run(EXAMPLES / "consumer", server.url).splitlines() == expected
    assert run(EXAMPLES / "consumer", server.url) == ""


def test_the_mirror_goes_on_from_its_last_run(server: Server, client, tmp_path, monkeypatch):
    def printed() -> list[str]:
        # A run ends after a quiet second, which a busy machine may take to answer.
        return wait_until(lambda: run(EXAMPLES / "mirror", server.url), "output").splitlines()

    monkeypatch.chdir(tmp_path)
    client.make_topic("orders")
    assert printed() == ["there is orders"]
    client.delete_topic(client.make_topic("refunds"))
    assert printed() == ["topic_created refunds", "topic_deleted refunds"]


@pytest.mark.parametrize("source", SOURCES, ids=lambda p: p.stem)
def test_an_example_says_why_it_failed(server: Server, source: Path):
    command = [EXAMPLES / source.stem, f"iggy://iggy:mistaken@{server.address}"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert "credentials" in done.stderr


def test_the_manual_prints_what_it_says(installed: Installation, server: Server, tmp_path: Path):
    preamble, *pieces = blocks(PAGE, "c")
    (output,) = blocks(PAGE, "text")
    source = tmp_path / "manual.c"
    source.write_text(f"{preamble}\nint main(void)\n{{\n{''.join(pieces)}}}\n")
    assert run(installed.compile(source), HEADRACE_URL=server.url) == output


def test_the_example_of_the_cut_reader_commits_each_cut(installed, server, client, topic, tmp_path):
    sales = Barrier(client).define(topic)
    for _ in range(2):
        client.send(topic, [b"inside"])
        sales.trigger()
    client.send(topic, [b"outside"])
    source = tmp_path / "cuts.c"
    source.write_text(f"""{blocks(PAGE, "c")[0]}
        int main(void) {{
            struct hr_client *client;
            struct hr_consumer *consumer;
            struct hr_consumer_ref job = {{hr_by_name("job"), false}};
            struct hr_consumer_options options = {{.struct_size = sizeof options}};
            options.consumer = &job;
            struct hr_topic_ref topic = hr_topic_by_name("shop", "events");
            check(hr_client_connect("{server.url}", NULL, &client, &err));
            check(hr_consumer_create(client, topic, &options, &consumer, &err));
            {"".join(blocks("cuts.md", "c"))}
            check(hr_consumer_close(consumer, &err));
            hr_client_close(client);
        }}""")

    run(installed.compile(source))

    assert client.offset(topic, "job").stored == 1


@pytest.mark.slow
def test_the_manuals_commands_install_the_library_alone(server: Server, tmp_path: Path):
    (commands,) = blocks(PAGE, "sh")
    checkout = tmp_path / "checkout"
    shutil.copytree(CHECKOUT, checkout, ignore=shutil.ignore_patterns("build", ".*", "*-data"))
    run("sh", "-ec", f'cd "$0"\n{commands}', checkout, HOME=tmp_path)

    (found,) = (tmp_path / ".local").rglob("headrace.pc")
    flags = run("pkg-config", "--cflags", "--libs", "headrace", PKG_CONFIG_PATH=found.parent)
    program = tmp_path / "producer"
    run("cc", CHECKOUT / "examples/c/direct_producer.c", "-o", program, *shlex.split(flags))
    assert "stored 3 orders" in run(program, server.url, LD_LIBRARY_PATH=found.parents[1])
