"""The packages that `./dev package` builds, and the commands that the manual gives for them."""

import os
import re
import shutil
from pathlib import Path

import pytest

from harness import CHECKOUT
from harness.cache import alone
from harness.roots import finish
from harness.server import clean_environment

# Builds from scratch outlast the usual limit on a busy machine.
SLOW = [pytest.mark.slow, pytest.mark.timeout(3600)]
# Leaves out no step that takes long.
THOROUGH = os.environ.get("HEADRACE_TEST_THOROUGH") == "1"

FREE_PORTS = "export " + " ".join(
    f"HEADRACE_{name}=127.0.0.1:0" for name in ("LISTEN", "KAFKA_LISTEN", "HTTP_LISTEN")
)


def manual(heading: str) -> list[str]:
    """The blocks of commands between this heading of docs/install.md and the next."""
    page = (CHECKOUT / "docs" / "install.md").read_text()
    section = re.search(rf"^#+ {heading}\n(.*?)(?=^#+ |\Z)", page, re.MULTILINE | re.DOTALL)[1]
    return re.findall(r"```sh\n(.*?)\n```", section, re.DOTALL)


def built(kind: str, temporary: pytest.TempPathFactory) -> Path:
    """A folder with what `./dev package KIND` builds, which all processes of this run share."""
    shared = temporary.getbasetemp()
    folder = (shared.parent if "PYTEST_XDIST_WORKER" in os.environ else shared) / f"built-{kind}"
    with alone(kind):
        if not folder.exists():
            names = finish([CHECKOUT / "dev", "package", kind], env=clean_environment()).split()
            folder.mkdir()
            for name in names:
                shutil.copy(CHECKOUT / name, folder)
    return folder


def serving(start: str, then: str) -> str:
    """A script that runs `start`, a --dev server, on free ports; then `then`, which finds it in
    HEADRACE_URL and as $server; and then stops it, which must succeed."""
    return f"""
        {FREE_PORTS}
        log=$(mktemp)
        {start} >"$log" 2>&1 &
        server=$!
        trap 'cat "$log" >&2; rm "$log"; kill $server 2>/dev/null || true' EXIT
        until grep -q 'Try it' "$log"; do kill -0 $server; sleep 0.1; done
        export HEADRACE_URL=iggy://iggy:iggy@$(sed -n 's/^  Iggy clients  //p' "$log")
        {then}
        kill $server
        wait $server
    """


def hello_through(command: str) -> str:
    """A script that prints hello once it has passed through the server."""
    return f"echo hello | {command} produce shop/orders; {command} consume shop/orders --until end"
