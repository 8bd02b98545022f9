"""Runs the tests in go/, which use the official Go SDK: a second implementation of the protocol."""

import shutil
import subprocess
from pathlib import Path

import pytest

from harness.server import clean_environment

MODULE = "github.com/apache/iggy/foreign/go"
SOURCES = Path(__file__).with_name("go")

pytestmark = pytest.mark.peer


def go(*arguments: str, environment: dict[str, str]) -> subprocess.CompletedProcess:
    return subprocess.run(
        ["go", *arguments],
        cwd=SOURCES,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )


@pytest.fixture
def environment(tmp_path) -> dict[str, str]:
    """An environment in which Go has the SDK, and has no reason to write to the checkout."""
    if not shutil.which("go"):
        pytest.skip("Go is not installed")
    environment = clean_environment()
    flags, workspace = (
        go("env", name, environment=environment).stdout.strip() for name in ("GOFLAGS", "GOWORK")
    )
    if "-modfile" not in flags and workspace in ("", "off"):
        modfile = shutil.copy(SOURCES / "go.mod", tmp_path)
        environment["GOFLAGS"] = f"{flags} -mod=mod -modfile={modfile}"

    download = go("mod", "download", MODULE, environment=environment)
    if download.returncode:
        pytest.skip(f"the Go SDK cannot be downloaded: {download.stdout.strip()}")
    return environment


def test_every_operation(environment, server):
    environment["HEADRACE_TEST_ADDRESS"] = server.address

    result = go("test", "-count=1", "-v", ".", environment=environment)

    print(result.stdout)
    assert result.returncode == 0
    assert "--- PASS" in result.stdout
