"""What the command offers for a word, and that each shell's installed script passes it on."""

import fcntl
import os
import subprocess
import termios
from contextlib import closing

import pytest

from harness.command import Terminal
from harness.library import Installation, run
from harness.server import BINARY

SHELLS = {
    "bash": (
        ["bash", "--norc", "--noprofile"],
        "source $SHARE/bash-completion/completions/headrace",
    ),
    "zsh": (
        ["zsh", "--no-rcs"],
        "fpath=($SHARE/zsh/site-functions $fpath); autoload compinit; compinit -u -D; bindkey -e",
    ),
}

# What is typed after "headrace ", and the last word once it is completed.
COMPLETED = [
    ("topi", "topic"),
    ("--url iggy://a:b@c:1 topic cr", "create"),
    ("topic create a/b --durab", "--durability"),
    ("serve --log-level wa", "warn"),
    ("serve --log-level=wa", "--log-level=warn"),
    ("serve --config zeb", "zebra.yaml"),
    ("serve --config=zeb", "--config=zebra.yaml"),
    ("connect zeb", "zebra.yaml"),
    ("kafka-sync prom", "promote"),
    ("topic get zeb", "zeb"),
]


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("to", "topic token"),
        ("--v", "--version"),
        ("--timeout topic st", "stream stats"),
        ("token ", "list create delete"),
        ("token --json ", "list create delete"),
        ("token nothing ", ""),
        ("nothing ", ""),
        ("produce a/b -p ", ""),
        ("produce a/b -p0 ", ":files"),
        ("produce a/b -- --", ":files"),
        ("topic create a/b --expiry ", "unlimited"),
        ("topic create a/b --nothing=", ""),
        ("serve --pr", "--print-config"),
        ("serve --u", ""),
        ("check --j", "--json"),
        ("check --u", ""),
        ("connect ", ":files status"),
        ("connect status --a", "--address"),
        ("kafka-sync --log-level ", "debug info warn error"),
        ("help con", "config consume connect"),
        ("help token ", "list create delete"),
        ("help connect ", "status"),
        ("completion ", "bash zsh fish"),
    ],
)
def test_a_word_is_completed_from_the_tables(typed: str, offered: str):
    lines = run(BINARY, "completion", "words", *typed.split(" ")).splitlines()
    assert [line.partition("\t")[0] for line in lines] == offered.split()


@pytest.mark.parametrize("words", [[], ["tcsh"], ["bash", "zsh"], ["words"]])
def test_a_shell_must_be_named(words: list[str]):
    done = subprocess.run([BINARY, "completion", *words], capture_output=True, check=False)
    assert (done.returncode, done.stdout) == (2, b"")
    assert b"bash|zsh|fish" in done.stderr


@pytest.fixture
def environment(installed: Installation, tmp_path) -> dict[str, str]:
    (tmp_path / "zebra.yaml").touch()
    path = f"{installed.prefix}/bin:{os.environ['PATH']}"
    return {"PATH": path, "SHARE": f"{installed.prefix}/share", "HOME": str(tmp_path)}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes(shell: str, environment: dict[str, str], tmp_path):
    command, setup = SHELLS[shell]
    with (
        closing(Terminal()) as terminal,
        subprocess.Popen(
            command,
            **dict.fromkeys(("stdin", "stdout", "stderr"), terminal.device),
            cwd=tmp_path,
            env=environment | {"TERM": "xterm"},
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),  # noqa: PLW1509
        ) as process,
    ):
        try:
            terminal.type(f"{setup}; PS1=pro''mpt\n".encode())
            terminal.wait_for("prompt")
            for typed, completed in COMPLETED:
                terminal.shown = ""
                # Ctrl-A goes to the start, so that the line is shown and not run.
                terminal.type(f"headrace {typed}\t\x01printf '<%s>' \n".encode())
                terminal.wait_for(r"(?s)<headrace>.*prompt")
                assert f"<{completed}>" in terminal.shown
        finally:
            process.kill()


@pytest.mark.parametrize(("typed", "completed"), COMPLETED)
def test_fish_completes(typed: str, completed: str, environment: dict[str, str], tmp_path):
    script = "source $SHARE/fish/vendor_completions.d/headrace.fish; complete -C $argv[1]"
    command = ["fish", "--no-config", "-c", script, f"headrace {typed}"]
    lines = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).splitlines()
    words = [line.partition("\t")[0] for line in lines] or typed.split()[-1:]
    assert words == [completed]
