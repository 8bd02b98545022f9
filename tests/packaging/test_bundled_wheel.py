"""The wheel with the command: self-contained, and as pip compiles it from a repository."""

import re
import shutil
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness import CHECKOUT, roots
from harness.installing import SLOW, built, hello_through, manual, serving
from harness.roots import BASH, Root, finish, new_root
from harness.server import clean_environment

pytestmark = SLOW

COMMAND = "venv/bin/headrace"
# What manylinux lets a wheel expect of every system.
EVERYWHERE = re.compile(r"(ld-linux[\w-]*|libc|libm|libz|libstdc\+\+|libgcc_s)\.so")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory: pytest.TempPathFactory) -> Path:
    roots.need()
    (path,) = built("wheel", tmp_path_factory).iterdir()
    return path


@pytest.fixture(scope="module")
def system(wheel: Path) -> Iterator[Root]:
    with new_root("python3-venv") as root:
        shutil.copytree(wheel.parent, root.path / "root/build/dist")
        shutil.copy(CHECKOUT / "examples/python/direct_producer.py", root.path / "root")
        root.run(manual("Wheel")[0].rpartition("\n")[0])
        yield root


def with_server(system: Root, script: str) -> str:
    return system.run(serving(manual("Wheel")[0].rpartition("\n")[2], script))


def test_the_command_and_the_package_work_with_only_python(system: Root):
    assert with_server(system, hello_through(COMMAND)) == "hello\n"
    script = f"venv/bin/python direct_producer.py; {COMMAND} consume shop/orders --until end"
    assert "order 2" in with_server(system, script)


def test_it_has_the_console(system: Root):
    fetch = "import sys, urllib.request as r; print(r.urlopen(sys.argv[1]).read())"
    script = f"""python3 -c '{fetch}' "$(sed -n 's/^  Web console *//p' "$log")" """
    assert "<title>Headrace" in with_server(system, script)


def test_the_server_loads_the_wheels_libraries_and_not_the_systems(system: Root):
    paths = set(re.findall(r"/\S+\.so\S*", with_server(system, "cat /proc/$server/maps")))
    assert any("/headrace.libs/libgnutls" in path for path in paths)
    outside = {Path(path).name for path in paths if "/headrace.libs/" not in path}
    assert not {name for name in outside if not EVERYWHERE.match(name)}


@pytest.mark.parametrize("words", ["connect connectors.yaml", "kafka-sync --help"])
def test_it_says_that_it_lacks_the_connectors(system: Root, words: str):
    shown = system.run(f"{COMMAND} {words} 2>&1 || echo status $?")
    assert "the connectors are not in the Python wheel" in shown
    assert shown.endswith("status 1\n")


def test_it_has_the_licences_of_its_libraries(wheel: Path):
    assert "-cp311-abi3-manylinux_" in wheel.name
    with zipfile.ZipFile(wheel) as archive:
        files = [name for name in archive.namelist() if "/licenses/" in name]
        licences = {Path(name).name: archive.read(name).decode() for name in files}
    packages = re.findall(r"^(\S+): ", licences["SOURCES.txt"], re.MULTILINE)
    assert any(package.startswith("libmicrohttpd") for package in packages)
    for package in packages:
        assert "opyright" in licences[f"{package}.txt"]
    assert "LESSER GENERAL PUBLIC LICENSE" in licences["LGPL-2.1"]


def test_pip_installs_the_command_from_the_repository(tmp_path: Path):
    """It takes what is committed."""
    script = f"""
        {sys.executable} -m venv venv
        venv/bin/pip install --quiet --no-cache-dir 'git+{CHECKOUT.as_uri()}'
        venv/bin/python -c 'import headrace'
        {serving(f"{COMMAND} serve --dev", hello_through(COMMAND))}
    """
    assert finish([*BASH, script], cwd=tmp_path, env=clean_environment()) == "hello\n"
