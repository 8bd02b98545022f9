"""The manual pages and the commented config, which the command prints from its tables."""

import re
import subprocess

import pytest

from harness import CHECKOUT
from harness.library import Installation, run
from harness.server import BINARY

PAGES = ["headrace", "headrace-connect"]


def read_page(installed: Installation, name: str) -> str:
    path = installed.prefix / "share/man/man1" / f"{name}.1"
    command = ["env", "LC_ALL=C.UTF-8", "MANWIDTH=80", "man", "--warnings=w", "--local-file", path]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stderr == ""
    return done.stdout


def commands_in_the_help(*words: str) -> list[str]:
    text = run(BINARY, "help", *words).partition("Examples:")[0]
    if words and " VERB [ARGUMENT]" not in text:
        return []
    return re.findall(r"^  ([a-z]\S+) +[A-Z]", text, re.MULTILINE)


def test_the_pages_have_every_command_with_its_flags_and_examples(installed: Installation):
    sections = {}
    for name in PAGES:
        for section in re.split(r"^   headrace ", read_page(installed, name), flags=re.MULTILINE):
            sections[re.match(r"(?:[a-z-]+\s)*", section)[0].strip()] = " ".join(section.split())

    titles = ["connect status", "kafka-sync promote"]
    for command in commands_in_the_help():
        titles += [f"{command} {verb}" for verb in commands_in_the_help(command)] or [command]
    assert {"serve", "topic create", "kafka-sync"} < set(titles)
    for title in titles:
        text = run(BINARY, "help", *title.split()).partition("Flags of every command")[0]
        flags = re.findall(r"^  (?:-\w, )?(--[\w-]+)", text, re.MULTILINE)
        examples = re.findall(r"^  (\S.*)?(headrace .*)", text, re.MULTILINE)
        for expected in {*flags, *map("".join, examples)} - {"--help"}:
            assert expected in sections[title], title


@pytest.fixture
def config() -> str:
    return run(BINARY, "help", "config")


def test_the_config_has_every_setting(config: str):
    page = (CHECKOUT / "docs/settings.md").read_text()
    keys = re.findall(r"^\| `([\w.]+)` \|", page, re.MULTILINE)
    assert re.findall(r"^#([\w.]+):", config, re.MULTILINE) == keys


def test_the_config_shows_the_defaults(config: str, tmp_path):
    uncommented = re.sub(r"^#([\w.]+: )", r"\1", config, flags=re.MULTILINE)
    assert "\nlisten: " in uncommented
    defaults = run(BINARY, "serve", "--print-config")
    for text in (config, uncommented):
        (tmp_path / "headrace.yaml").write_text(text)
        shown = run(BINARY, "serve", "--config", tmp_path / "headrace.yaml", "--print-config")
        assert shown == defaults
