"""Running a directory of Go tests against a server, without writing to the checkout."""

import shutil
import subprocess
from pathlib import Path

import pytest

from harness.server import clean_environment


def run_tests(sources: Path, module: str, address: str, scratch: Path) -> None:
    """Skips if Go or `module` is not to be had. The tests find `address` in the environment."""
    if not shutil.which("go"):
        pytest.skip("Go is not installed")
    environment = clean_environment() | {"HEADRACE_TEST_ADDRESS": address}

    def go(*arguments: str) -> subprocess.CompletedProcess:
        return subprocess.run(
            ["go", *arguments],
            cwd=sources,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )

    flags, workspace = (go("env", name).stdout.strip() for name in ("GOFLAGS", "GOWORK"))
    if "-modfile" not in flags and workspace in ("", "off"):
        modfile = shutil.copy(sources / "go.mod", scratch)
        environment["GOFLAGS"] = f"{flags} -mod=mod -modfile={modfile}"

    download = go("mod", "download", module)
    if download.returncode:
        pytest.skip(f"a Go module cannot be downloaded: {download.stdout.strip()}")

    result = go("test", "-count=1", "-v", ".")
    assert result.returncode == 0 and "--- PASS" in result.stdout, result.stdout
