"""The wheel of the package alone, and the types that it ships."""

import re
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import headrace
from harness import CHECKOUT

CLIENT_ONLY = "--config-settings=cmake.define.HEADRACE_SERVER=OFF"


def run(*command: str | Path, cwd: Path = CHECKOUT) -> str:
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_one_abi3_wheel_installs_and_works(server, tmp_path):
    pip = [sys.executable, "-m", "pip"]
    reuse = f"--config-settings=build-dir={sysconfig.get_path('data')}/wheel"
    options = ["--no-index", "--no-build-isolation", reuse, CLIENT_ONLY]
    run(*pip, "wheel", *options, "--wheel-dir", tmp_path, ".")
    (wheel,) = tmp_path.glob("*.whl")
    assert wheel.name.startswith(f"headrace-{headrace.__version__}-cp311-abi3-")
    names = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    others = {name for name in names if not name.endswith((".py", "/"))}
    assert others == {"headrace/_native.abi3.so", "headrace/_native.pyi", "headrace/py.typed"}

    venv.create(tmp_path / "venv")
    python = tmp_path / "venv" / "bin" / "python"
    run(*pip, "--python", python, "install", "--no-index", wheel)
    example = CHECKOUT / "examples" / "python" / "direct_producer.py"
    assert run("env", f"HEADRACE_URL={server.url}", python, example, cwd=tmp_path)


def test_the_extension_exports_only_its_entry_point():
    symbols = run("nm", "--dynamic", "--defined-only", headrace._native.__file__)
    assert re.findall(r" T (\w+)", symbols) == ["PyInit__native"]


def test_the_stub_matches_the_extension(tmp_path):
    run(sys.executable, "-m", "mypy.stubtest", "headrace._native", cwd=tmp_path)
