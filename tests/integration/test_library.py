"""What `cmake --install` leaves, and what the library shows to a linker."""

import re
from pathlib import Path

import pytest

from harness import CHECKOUT
from harness.library import WARNINGS, Installation, run, sanitizer_flags
from harness.server import Server

HEADERS = sorted(path.name for path in (CHECKOUT / "include" / "headrace").iterdir())

# It has a function whose name the library uses too, and which the library must not call.
PROGRAM = """
#include <headrace/headrace.h>
#include <stdio.h>
#include <stdlib.h>

void buffer_put(void);
void buffer_put(void) { abort(); }

int main(int argc, char **argv)
{
    struct hr_client *client = NULL;
    enum hr_status status = hr_client_connect(argv[argc - 1], NULL, &client, NULL);
    if (status == HR_OK)
        status = hr_stream_create(client, "shop", NULL, NULL, NULL);
    hr_client_close(client);
    printf("%s", hr_status_name(status));
    return 0;
}
"""

PROJECT = """
cmake_minimum_required(VERSION 3.22)
project(user C)
find_package(headrace 0.1 REQUIRED COMPONENTS static)
add_executable(shared program.c)
target_link_libraries(shared headrace::headrace)
add_executable(static program.c)
target_link_libraries(static headrace::static)
"""

# The calls that would print, end the process, or raise or catch a signal.
FORBIDDEN = re.compile(
    r"(__)?(v?[fd]?printf|v?syslog)(_chk)?|f?puts|f?putc|putchar|fwrite|perror|psignal|stdout|stderr"
    r"|v?(err|warn)x?|error|ERR_print_errors.*"
    r"|_?exit|_Exit|quick_exit|abort|pthread_exit|atexit|__cxa_atexit"
    r"|raise|kill|killpg|tgkill|pthread_kill|sigqueue|alarm|.*signal|sigaction|uv_signal_.*"
)


def symbols(file: Path, *flags: str) -> set[str]:
    lines = run("nm", "--portability", *flags, file).splitlines()
    return {line.split()[0].partition("@")[0] for line in lines if " " in line}


def dynamic_section(file: Path) -> str:
    return run("readelf", "--dynamic", file, LC_ALL="C")


def declared_functions(installed: Installation) -> set[str]:
    names = set(HEADERS) - {"kafka_sync.h"}  # which has a library of its own
    text = "".join((installed.include / "headrace" / name).read_text() for name in names)
    return set(re.findall(r"^HR_API\b[^(;]*\b(hr_\w+)\(", text, re.MULTILINE))


@pytest.fixture
def source(tmp_path: Path) -> Path:
    path = tmp_path / "program.c"
    path.write_text(PROGRAM)
    return path


def test_the_command_is_installed_with_the_version_of_the_library(installed: Installation):
    (version,) = installed.pkg_config("--modversion", "headrace")
    assert version in run(installed.prefix / "bin" / "headrace", "--version")


def test_pkg_config_links_the_shared_library(installed: Installation, source: Path, server: Server):
    program = installed.compile(source)
    assert "[libheadrace.so.0]" in dynamic_section(program)
    assert run(program, server.url) == "ok"
    assert run(program, server.url) == "stream_exists"


def test_pkg_config_links_the_static_library(installed: Installation, source: Path, server: Server):
    flags = installed.pkg_config("--static", "--libs", "headrace")
    flags[flags.index("-lheadrace")] = "-l:libheadrace.a"
    program = installed.compile(source, *flags)
    assert "libheadrace" not in dynamic_section(program)
    assert run(program, server.url) == "ok"


def test_find_package_gives_both_libraries(installed: Installation, source: Path, server: Server):
    (source.parent / "CMakeLists.txt").write_text(PROJECT)
    build = source.parent / "build"
    run(
        *("cmake", "-GNinja", "-S", source.parent, "-B", build),
        CMAKE_PREFIX_PATH=installed.prefix,
        CC=installed.compiler,
        CFLAGS=" ".join(sanitizer_flags()),
    )
    run("cmake", "--build", build)
    assert "libheadrace" in dynamic_section(build / "shared")
    assert "libheadrace" not in dynamic_section(build / "static")
    assert run(build / "shared", server.url) == "ok"
    assert run(build / "static", server.url) == "stream_exists"


def test_the_library_alone_needs_nothing_of_the_servers(tmp_path: Path):
    output = run("cmake", "-GNinja", "-S", CHECKOUT, "-B", tmp_path, "-DHEADRACE_SERVER=OFF")
    assert set(re.findall(r"Checking for module '(\w+)", output)) == {
        "libxxhash",
        "libuv",
        "openssl",
    }


@pytest.mark.parametrize("standard", ["c99", "c11", "c++11", "c++20"])
def test_each_header_compiles_alone(installed: Installation, standard: str):
    compiler, language = ("c++", "c++") if "++" in standard else (installed.compiler, "c")
    headers = [installed.include / "headrace" / name for name in HEADERS]
    flags = [f"-std={standard}", *WARNINGS, "-fsyntax-only", "-I", installed.include]
    run(compiler, *flags, "-x", language, *headers)


def test_cpp_finds_every_function(installed: Installation, tmp_path: Path):
    uses = "".join(f"auto use_{name} = &{name};\n" for name in declared_functions(installed))
    (tmp_path / "uses.cpp").write_text(f"#include <headrace/headrace.h>\n{uses}")
    run("c++", "-c", "-I", installed.include, tmp_path / "uses.cpp", "-o", tmp_path / "uses.o")
    assert symbols(tmp_path / "uses.o", "--undefined-only") >= declared_functions(installed)


@pytest.mark.parametrize(
    ("name", "table"), [("libheadrace.so", "--dynamic"), ("libheadrace.a", "--extern-only")]
)
def test_it_exports_what_the_headers_declare(installed: Installation, name: str, table: str):
    assert symbols(installed.lib / name, table, "--defined-only") == declared_functions(installed)


def test_it_imports_nothing_that_prints_exits_or_raises(installed: Installation):
    imports = symbols(installed.lib / "libheadrace.a", "--undefined-only")
    assert "malloc" in imports
    assert set(filter(FORBIDDEN.fullmatch, imports)) <= {"pthread_cond_signal"}


def test_the_shared_library_is_never_unloaded(installed: Installation):
    assert "NODELETE" in dynamic_section(installed.lib / "libheadrace.so")
