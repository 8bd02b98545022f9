"""The Debian packages, installed as the manual says into a clean system that systemd runs."""

import json
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness import CHECKOUT, roots
from harness.installing import SLOW, built, manual, serving
from harness.library import run
from harness.roots import Root, new_root
from harness.waiting import DEADLINE_SECONDS, wait_until

pytestmark = SLOW

USER = "ada"
AS_ROOT = "--password-file /etc/headrace/root-password"
UNITS = ["headrace", "headrace-connect"]
# The project has no licence yet.
KNOWN_TAGS = {"no-copyright-file"}


@pytest.fixture(scope="module")
def debs(tmp_path_factory: pytest.TempPathFactory) -> Path:
    roots.need("lintian", "systemd-nspawn")
    return built("deb", tmp_path_factory)


def wait_for_server(system: Root) -> None:
    wait_until(lambda: system.succeeds(f"headrace stats {AS_ROOT}"), "the server")


@pytest.fixture(scope="module")
def system(debs: Path) -> Iterator[Root]:
    """With the packages installed, and hello in shop/orders."""
    with new_root("systemd", "sudo", "gcc", "libc6-dev", "pkg-config") as root:
        root.add_user(USER)
        shutil.copytree(debs, root.path / "home" / USER / "build/dist")
        (root.path / "etc/apt/apt.conf.d/yes").write_text(
            'APT::Get::Assume-Yes "true"; APT::Install-Recommends "false";\n'
        )
        root.install("--download-only", f"/home/{USER}/build/dist/*.deb")
        with root.booted():
            install, first_message = manual("Debian packages")
            root.run(install, USER)
            wait_for_server(root)
            assert root.run(first_message, USER) == "hello\n"
            yield root


def test_lintian_finds_nothing_new(debs: Path):
    report = run("lintian", "--fail-on", "none", *debs.iterdir())
    assert set(re.findall(r"^[EW]: \S+ (\S+)", report, re.MULTILINE)) <= KNOWN_TAGS, report


@pytest.mark.parametrize("unit", UNITS)
def test_systemd_finds_the_unit_sound_and_tight(system: Root, unit: str):
    assert system.run(f"systemd-analyze verify --man=no {unit}.service 2>&1") == ""
    report = system.run(
        f"systemd-analyze security --offline=yes /lib/systemd/system/{unit}.service"
    )
    assert float(re.search(r"exposure level for \S+ ([\d.]+)", report)[1]) < 2


def test_the_sandbox_holds_the_server_and_takes_nothing_that_it_needs(system: Root):
    process = f"/proc/{system.run('systemctl show --value -p MainPID headrace').strip()}"
    assert system.run(f"stat --format %U {process}; cat {process}/comm") == "headrace\n" * 2
    status = system.run(f"cat {process}/status")
    for line in ("CapBnd:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2"):
        assert line in status
    assert "SCHED_BATCH" in system.run(f"chrt --all-tasks --pid {Path(process).name}")
    assert re.search(r"Max open files +(\d+) +\1 ", system.run(f"cat {process}/limits"))
    assert json.loads(system.run(f"headrace stats --json {AS_ROOT}"))["machine_memory"] > 0

    large = "x" * 500_000  # which goes out by sendfile
    system.run(f"printf %500000s | tr ' ' x | headrace produce shop/large {AS_ROOT}")
    assert system.run(f"headrace consume shop/large --until end {AS_ROOT}") == f"{large}\n"


def test_the_password_is_roots_alone(system: Root):
    modes = system.run("stat --format '%U %a' /etc/headrace/root-password /var/lib/headrace")
    assert modes == "root 600\nheadrace 700\n"
    password = system.run("cat /etc/headrace/root-password").strip()
    shown = system.run("journalctl --sync; journalctl --output verbose; systemctl show headrace")
    assert "listening for Iggy clients" in shown
    assert password not in shown


def test_a_changed_config_takes_effect(system: Root):
    (commands,) = manual("systemd")
    assert "headrace" in system.run(commands, USER)
    wait_for_server(system)
    shown = system.run("headrace serve --config /etc/headrace/headrace.yaml --print-config")
    assert "log.level: debug" in shown
    assert system.run(f"headrace consume shop/orders --until end {AS_ROOT}") == "hello\n"
    assert not system.succeeds(f"headrace stream create shop {AS_ROOT}")
    wait_until(lambda: "DEBUG" in system.run("journalctl --unit headrace"), "a debug line")


def test_a_reload_keeps_the_process(system: Root):
    which = "systemctl show --value -p MainPID headrace"
    before = system.run(which)
    system.run("systemctl reload headrace")
    wait_until(lambda: "SIGHUP reloads" in system.run("journalctl --unit headrace"), "the reload")
    assert system.run(which) == before


def test_the_manuals_lines_allow_another_directory_and_a_low_port(system: Root):
    page = (CHECKOUT / "docs/install.md").read_text()
    lines = re.findall(r"`((?:ReadWrite|Capability|Ambient)\w+=\S+)`", page)
    override = system.path / "etc/systemd/system/headrace.service.d/override.conf"
    override.parent.mkdir()
    override.write_text("\n".join(["[Service]", *lines]))
    variables = system.path / "etc/headrace/headrace.env"
    variables.write_text("HEADRACE_DATA_DIR=/srv/headrace\nHEADRACE_LISTEN=127.0.0.1:90\n")
    restart = "systemctl daemon-reload; systemctl reset-failed; systemctl restart headrace"
    try:
        system.run(f"install -d -o headrace /srv/headrace; {restart}")
        create = f"headrace stream create shop --url iggy://iggy@127.0.0.1:90 {AS_ROOT}"
        wait_until(lambda: system.succeeds(create), "the server")
        assert any((system.path / "srv/headrace").iterdir())
    finally:
        shutil.rmtree(override.parent)
        variables.unlink()
        system.run(restart)
        wait_for_server(system)


def test_the_connectors_run_once_they_are_enabled(system: Root):
    assert not system.succeeds("systemctl is-active headrace-connect")
    (commands,) = manual("The connectors' unit")
    system.run(commands, USER)
    archive = system.path / "var/lib/headrace-connect/orders.jsonl"
    wait_until(lambda: archive.exists() and archive.read_text().endswith("\n"), "the sink")
    assert "hello" in archive.read_text()
    assert "running" in system.run("headrace connect status")


def test_kafka_sync_copies_a_topic(system: Root):
    """A second server stands for Kafka."""
    copy = f"""
        echo copied | headrace produce kafka/events
        unset HEADRACE_URL
        kafka=$(sed -En 's/^  Kafka clients ([^,]+).*/\\1/p' "$log")
        headrace kafka-sync --broker "$kafka" {AS_ROOT} &
        timeout {DEADLINE_SECONDS} sh -c \\
            'until headrace consume kafka/events --count 1 {AS_ROOT}; do sleep 0.1; done'
        kill $!
        wait $!
    """
    assert system.run(serving("headrace serve --dev", copy)) == "copied\n"


def test_a_c_example_builds_with_pkg_config(system: Root):
    shutil.copy(CHECKOUT / "examples/c/direct_producer.c", system.path / "root")
    system.run("cc direct_producer.c $(pkg-config --cflags --libs headrace)")
    script = serving("headrace serve --dev", "./a.out; headrace consume shop/orders --until end")
    assert system.run(script).endswith("2 loaves\n1 sack of flour\n6 rolls\n")


def test_the_data_outlives_a_purge(system: Root):
    system.run("apt-get purge headrace")
    assert not system.succeeds(
        "systemctl is-active headrace || test -e /etc/headrace/headrace.yaml"
    )
    system.run(f"apt-get install /home/{USER}/build/dist/headrace_*.deb")
    wait_for_server(system)
    assert system.run(f"headrace consume shop/orders --until end {AS_ROOT}") == "hello\n"
