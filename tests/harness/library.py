"""libheadrace as its users have it: installed from the build under test, and compiled against."""

import os
import re
import shlex
import subprocess
from pathlib import Path

from harness.server import BINARY, clean_environment

BUILD = BINARY.parent
WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Werror"]


def build_setting(name: str) -> str:
    return re.search(rf"^{name}:\w+=(.*)$", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE)[1]


def sanitizer_flags() -> list[str]:
    """What a program needs to be linked with this build's library."""
    sanitizers = build_setting("HEADRACE_SANITIZE")
    return [f"-fsanitize={sanitizers}"] if sanitizers else []


def run(*command: object, **environment: object) -> str:
    """The output of a command that must succeed."""
    done = subprocess.run(
        list(map(str, command)),
        env=clean_environment() | {name: str(value) for name, value in environment.items()},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=600,
        check=False,
    )
    assert done.returncode == 0, f"{done.args} gave {done.returncode}:\n{done.stdout}{done.stderr}"
    return done.stdout


class Installation:
    def __init__(self, prefix: Path):
        run("cmake", "--install", BUILD, "--prefix", prefix)
        self.prefix = prefix
        self.include = prefix / "include"
        self.lib = prefix / build_setting("CMAKE_INSTALL_LIBDIR")
        self.compiler = build_setting("CMAKE_C_COMPILER")

    def pkg_config(self, *arguments: str) -> list[str]:
        path = [str(self.lib / "pkgconfig"), os.environ.get("PKG_CONFIG_PATH", "")]
        return shlex.split(run("pkg-config", *arguments, PKG_CONFIG_PATH=":".join(path)))

    def compile(self, source: Path, *link: object) -> Path:
        """The program of one file, linked with the shared library unless `link` says otherwise."""
        program = source.with_suffix("")
        link = link or (*self.pkg_config("--libs", "headrace"), f"-Wl,-rpath,{self.lib}")
        flags = [*WARNINGS, *sanitizer_flags(), *self.pkg_config("--cflags", "headrace")]
        run(self.compiler, "-std=c11", *flags, source, "-o", program, *link)
        return program
