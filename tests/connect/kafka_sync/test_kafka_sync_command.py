"""The flags of `headrace kafka-sync`, its --stdout, the library's example, and the manual."""

import json
import re
import shutil
import signal
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from harness import CHECKOUT, KIB, MIB
from harness.command import console_steps, finish, read_line
from harness.kafka_batch import SOME_TIME, Record, encode_batch
from harness.kafka_side import KafkaSide, numbered, paused
from harness.library import run, sanitizer_flags
from harness.server import ROOT
from harness.waiting import wait_until


def print_lines(offline, source: KafkaSide, count: int, *flags: str) -> list[dict]:
    with offline.start("kafka-sync --stdout --broker", source.address, *flags) as process:
        lines = [json.loads(read_line(process.stdout)) for _ in range(count)]
        process.send_signal(signal.SIGTERM)
        assert finish(process).data == b""
    return lines


def test_stdout_needs_no_server(source, offline):
    records = [Record("é\n".encode(), b"\xff", ((b"h", None), (b"h", b"1"))), Record(None)]
    source.append(source.create("t", 2), records, 1)
    common = {"topic": "t", "partition": 1, "time_ms": SOME_TIME}
    headers = [{"key": "h", "value": None}, {"key": "h", "value": "1"}]
    first = {"key": "/w==", "key_encoding": "base64", "value": "é\n", "headers": headers}
    assert print_lines(offline, source, 2) == [
        common | {"offset": 0} | first,
        common | {"offset": 1, "key": None, "value": None, "headers": []},
    ]


def test_stdout_goes_on_from_its_group(source, offline):
    source.append(source.create("t"), numbered(5))
    source.commit("printers", "t", 3)
    lines = print_lines(offline, source, 2, "--group", "printers")
    assert [line["offset"] for line in lines] == [3, 4]
    assert source.committed("printers", "t") == 5


def test_what_was_not_written_is_not_committed(source, offline):
    source.append(source.create("t"), numbered(5))
    with (
        Path("/dev/full").open("wb") as full,
        offline.start("kafka-sync --stdout -g g -b", source.address, stdout=full) as process,
    ):
        assert b"No space left" in process.stderr.read()
        assert process.wait() == 1
    assert source.committed("g", "t") == -1


def test_sasl_and_tls_pass_through(new_server, certificates, offline):
    tls = {"tls.cert_file": certificates.certificate, "tls.key_file": certificates.key}
    source = KafkaSide(new_server(tls))
    source.server.tls = certificates.client_context()
    source.server.start()
    source.append(source.create("t"), [b"private"])

    def flags(password: str) -> list[str]:
        text = (
            f"# Kafka\r\n\nsasl.mechanism = PLAIN\nsasl.username={ROOT[0]}\r\n"
            f"ssl.ca.location={certificates.authority}\nsasl.password={password}"
        )
        name = offline.file("kafka.properties", text.encode())
        return ["--properties-file", name, "-X", "security.protocol=SASL_SSL"]

    assert print_lines(offline, source, 1, *flags(ROOT[1]))[0]["value"] == "private"
    errors = offline(
        "kafka-sync --stdout --kafka-timeout 1s --log-level debug -X debug=all --broker",
        *(source.address, *flags("hunter2")),
        code=1,
    ).errors
    assert "authentication" in errors.splitlines()[-1].lower()
    assert "hunter2" not in errors


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("-X sasl.pasword=hunter2", "sasl.pasword"),
        ("-X hunter2", "KEY=VALUE"),
        ("-X enable.auto.commit=true", "cannot be set"),
        ("--include {a", "the glob '{a'"),
        ("--properties-file missing", "properties file"),
        ("--properties-file wrong", "line 2"),
        ("--refresh-interval 0s", "refresh"),
        ("--all --advertised-address a:1", "cannot go with all"),
        ("--stdout --stream s", "leave out --stream"),
    ],
)
def test_wrong_flags_are_refused_before_connecting(offline, refusing, flags, cause):
    offline.file("wrong", b"client.id=a\nhunter2\n")
    refusal = offline.refusal(f"kafka-sync --broker {refusing} {flags}", code=2)
    assert cause in refusal
    assert "hunter2" not in refusal


def test_check_lists_the_brokers_if_none_is_ours(source, copy, refusing, headrace):
    source.create("t")
    check = f"kafka-sync --check --broker {source.address}"
    errors = headrace(check, "--advertised-address", refusing, code=1).errors
    assert f"The brokers are 1 at {source.address}" in errors
    headrace(check, "--advertised-address", source.address)
    assert copy.topics() == {}


def test_data_that_inflates_a_thousandfold_takes_little_memory(source, copy, new_sync):
    """Other data makes the fetches wide: before its backlog comes, and again once it is idle."""
    sync = new_sync("--log-level", "debug").start()
    plain = encode_batch([bytes(KIB)] * 50)
    zeros = encode_batch([bytes(MIB // 100)] * 100, "zstd")
    count = 0
    for topic, partitions, batch, records in [
        ("before", 1, plain, 50),
        ("zeros", 150, zeros, 100),
        ("after", 1, plain, 50),
    ]:
        logged = len(sync.log)
        with paused(sync.pid), source.connect() as kafka:
            source.create(topic, partitions)
            for turn in range(150):
                kafka.append(topic, batch, turn % partitions)
        count += 150 * records
        sync.wait_for(messages=count)
        if topic != "zeros":
            wait_until(
                lambda logged=logged: re.search(r"fetching \d{6,} bytes", sync.log[logged:]),
                "wide fetches",
            )
        source.commit(topic, topic, 1)  # which is copied once a partition is at its end
        copy.wait_for_commit(topic, topic, 1)
    source.commit("last", "zeros", 1)
    copy.wait_for_commit("last", "zeros", 1)
    peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{sync.pid}/status").read_text())
    assert int(peak[1]) * KIB < 80 * MIB or sanitizer_flags()


@pytest.mark.parametrize("is_static", [False, True])
def test_the_example_builds_against_the_installed_library(installed, source, tmp_path, is_static):
    link = [*installed.pkg_config("--libs", "headrace-kafka-sync"), f"-Wl,-rpath,{installed.lib}"]
    if is_static:
        link = [installed.lib / "libheadrace-kafka-sync.a", installed.lib / "libheadrace.a"]
        link += installed.pkg_config("--libs", "rdkafka", "libxxhash", "libcrypto")
    text = Path(shutil.copy(CHECKOUT / "examples" / "c" / "kafka_sync.c", tmp_path))
    program = installed.compile(text, *link)
    source.append(source.create("t"), [b"a", b"b"])
    source.append(source.create("other"), [b"c"])

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([program, source.address, "g", "t*"], **pipes) as process:
        try:
            assert [read_line(process.stdout) for _ in "ab"] == [b"t/0 0 a\n", b"t/0 1 b\n"]
        finally:
            process.terminate()
        assert finish(process).errors == "added t/0\n"
    assert source.committed("g", "t") == 2


@pytest.mark.parametrize(("suffix", "table"), [("so", "--dynamic"), ("a", "--extern-only")])
def test_the_library_exports_what_its_header_declares(installed, suffix, table):
    header = (installed.include / "headrace" / "kafka_sync.h").read_text()
    library = installed.lib / f"libheadrace-kafka-sync.{suffix}"
    lines = run("nm", "--portability", table, "--defined-only", library).splitlines()
    assert {line.split()[0] for line in lines if " " in line} == set(
        re.findall(r"^HR_API\b[^(;]*\b(hr_\w+)\(", header, re.MULTILINE)
    )


@pytest.mark.parametrize("page", ["kafka-sync.md", "from-kafka.md"])
def test_the_manuals_examples(source, copy, headrace, new_connect, page):
    source.append(source.create("orders"), [Record(b"tea", b"7")])
    source.commit("mailers", "orders", 1)
    manual = (CHECKOUT / "docs" / page).read_text()
    for config in re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL):
        new_connect(config=config.replace("localhost:9092", source.address)).run("--check", code=0)

    with ExitStack() as running:
        for line, shown in console_steps(page):
            command = re.sub(r"\S+:9092", source.address, line)
            if command.endswith("&"):
                running.callback(new_connect(arguments=command.split()[1:-3]).start().stop)
                copy.wait_to_equal(source, "orders")
            else:
                assert headrace.shell(command) == shown
    assert copy.committed("mailers", "orders") == 1
