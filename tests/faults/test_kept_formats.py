"""The data directories in tests/formats, which every build must open whole, and damage to them."""

import json
import random

import pytest

from harness import CHECKOUT, FULL, specimen
from harness.barriers import STATE_NAME
from harness.command import Headrace, finish
from harness.server import ServerError
from harness.storage import files_under, flip_byte

KEPT = sorted((CHECKOUT / "tests" / "formats").iterdir())


@pytest.mark.parametrize("ending", specimen.ENDINGS)
@pytest.mark.parametrize("kept", KEPT, ids=lambda path: path.name)
def test_it_opens_whole_and_takes_more(new_server, kept, ending):
    server = new_server()
    shown = specimen.unpack(kept, ending, server)
    token = shown.pop("token")
    headrace = Headrace(server.url, server.data_dir)
    assert headrace.json("check .")["findings"] == []

    server.start()

    assert specimen.observe(server, token) == shown
    assert "ERROR" not in server.log and "WARN" not in server.log
    assert server.login().send(specimen.ORDERS, [b"new"], 1).offset == 2
    server.stop()
    assert headrace.json("check .")["findings"] == []


def places(files: dict[str, bytes], rng: random.Random):
    """One in each file, or a few; mostly where it holds something other than zeros and padding."""
    for name, content in files.items():
        used = [at for at in range(0, len(content), 8) if len(set(content[at : at + 8])) > 1]
        for _ in range((4 if FULL else 1) if used else 0):
            yield name, min(rng.choice(used) + rng.randrange(8), len(content) - 1)


def test_a_changed_byte_in_any_file_costs_only_what_the_check_names(new_server):
    server = new_server()
    specimen.unpack(KEPT[-1], "stopped", server)
    headrace = Headrace(server.url, server.data_dir)
    files = files_under(server.data_dir)
    server.start()
    sound = specimen.messages(server)
    server.stop()
    kinds = set()

    for name, position in places(files, random.Random(1)):
        for path in files_under(server.data_dir):
            (server.data_dir / path).unlink()
        specimen.unpack(KEPT[-1], "stopped", server)
        flip_byte(server.data_dir / name, position)
        damaged = files_under(server.data_dir)
        with headrace.start("check . --json") as process:
            process.wait()
            report = json.loads(finish(process, process.returncode).data)
        assert process.returncode == (not report["sound"])
        assert files_under(server.data_dir) == damaged, "a check changes nothing"

        assert headrace.json("check . --repair")["sound"]
        assert headrace.json("check .")["findings"] == [], (name, position)
        expected = dict(sound)
        for found in report["findings"]:
            assert name in found["message"]
            kinds.add(found["kind"])
            if "first_offset" in found and found.get("topic", STATE_NAME) != STATE_NAME:
                assert found["first_byte"] <= position <= found["last_byte"]
                key = found["stream"], found["topic"], found["partition"]
                lost = range(found["first_offset"], found["last_offset"] + 1)
                expected[key] = [each for each in sound[key] if each.offset not in lost]
        try:
            server.start()
        except ServerError as error:
            pytest.fail(f"{name}, byte {position}: {error}")
        assert specimen.messages(server) == expected, (name, position)
        server.stop()
    assert kinds >= {"batches", "index", "producers"}
