"""The README's two commands, in a clone of what is committed, on a Debian that has only git."""

import re
from collections.abc import Iterator

import pytest

from harness import CHECKOUT, roots
from harness.installing import SLOW, THOROUGH, hello_through, manual, serving
from harness.library import run
from harness.roots import Root, new_root

pytestmark = SLOW

RUN, TEST = re.findall(r"^(\./dev (?:run|test)) +#", (CHECKOUT / "README.md").read_text(), re.M)


@pytest.fixture(params=["root", "ada"])
def user(request: pytest.FixtureRequest) -> str:
    return request.param


@pytest.fixture
def system(user: str) -> Iterator[Root]:
    roots.need("git")
    with new_root("git", *["sudo"] * (user != "root")) as root:
        if user != "root":
            root.add_user(user)
        run("git", "-C", CHECKOUT, "bundle", "create", root.path / "srv/headrace.bundle", "HEAD")
        root.run("git clone /srv/headrace.bundle headrace", user)
        yield root


def test_dev_run_starts_a_server(system: Root, user: str):
    script = "cd headrace" + serving(RUN, hello_through("build/headrace"))
    assert system.run(script, user, online=True) == "hello\n"

    if user != "root":  # the manual's commands have sudo
        system.run("cd headrace\n" + manual("From source")[0], user)
        compile_example = "cc headrace/examples/c/direct_producer.c"
        system.run(f"{compile_example} $(pkg-config --cflags --libs headrace)", user)
        assert "stored 3 orders" in system.run(serving("headrace serve --dev", "./a.out"), user)


if THOROUGH:

    @pytest.mark.timeout(4 * 3600)
    def test_dev_test_passes(system: Root, user: str):
        assert "All passed" in system.run(f"cd headrace; {TEST} 2>&1", user, online=True)
