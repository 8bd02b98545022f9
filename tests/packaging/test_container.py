"""The image, built and run as the manual says, but on a base from debootstrap."""

import os
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness import CHECKOUT, roots
from harness.installing import SLOW, THOROUGH, built, manual
from harness.roots import apart, finish, minimal_system, new_cgroup, scratch

pytestmark = SLOW

# Podman pulls nothing, and leaves the machine's networks, cgroups and limits alone.
CONFIG = """
[containers]
cgroups = "disabled"
netns = "host"
default_ulimits = []
default_sysctls = []
log_driver = "k8s-file"
[engine]
cgroup_manager = "cgroupfs"
events_logger = "none"
pull_policy = "never"
"""
PRIVATE = """
    mount -t tmpfs tmpfs /dev/shm
    mount --bind -o X-mount.mkdir "$STORE" /var/lib/containers
"""


@pytest.fixture
def store() -> Iterator[Path]:
    roots.need("podman")
    with scratch() as directory:
        (directory / "containers.conf").write_text(CONFIG)
        yield directory


def with_podman(store: Path, script: str, *namespaces: str) -> str:
    variables = {"PATH": os.environ["PATH"], "STORE": store}
    variables["CONTAINERS_CONF"] = store / "containers.conf"
    with new_cgroup() as cgroup:
        return finish(apart(cgroup, PRIVATE + script, *namespaces), cwd=CHECKOUT, env=variables)


def test_it_passes_a_message_without_privileges(store: Path, tmp_path_factory):
    build, start, first_message = manual("Container")
    build += " --pull-never --isolation chroot"  # which needs no cgroup
    if not THOROUGH:  # else its first stage compiles them
        build += f" --build-context packages={built('deb', tmp_path_factory)}"
    with_podman(store, f"tar -cC {minimal_system()} . | podman import - debian:12-slim\n{build}")

    script = f"""
        ip link set lo up
        {start} >&2
        until podman logs headrace 2>&1 | grep 'listening for Iggy' >&2; do
            podman exec headrace sleep 0.1
        done
        {first_message}
        podman exec headrace grep -E '^(Uid|CapBnd|NoNewPrivs)' /proc/1/status
        podman exec headrace ls /etc/headrace
        podman exec headrace headrace kafka-sync --help >&2
        podman stop --time 60 headrace >&2
        podman inspect --type container --format '{{{{.State.ExitCode}}}}' headrace
    """
    assert with_podman(store, script, "--net").splitlines() == [
        "hello",
        "Uid:" + "\t10001" * 4,
        "CapBnd:\t0000000000000000",
        "NoNewPrivs:\t1",
        "headrace.yaml",
        "0",
    ]
