"""What holds messages or secrets is for its owner alone."""

import os

import pytest

from harness import MIB
from harness.command import Headrace
from harness.sinks import sink
from harness.storage import fill, segment_files

WARNING = "every user can read the data directory"


@pytest.fixture(autouse=True)
def _no_umask():
    before = os.umask(0)
    yield
    os.umask(before)


def test_data_a_backup_and_a_restore_are_private_whatever_the_umask(server, client, tmp_path):
    topic = client.make_topic(segment_size=MIB, durability="persisted")
    fill(client, topic, mebibytes=2)
    client.store_offset(topic, "reader", 0)
    headrace = Headrace(server.url, tmp_path)
    headrace("backup new/saved")
    headrace("restore new/saved --data-dir new/restored")
    server.stop()
    with segment_files(server)[-1].open("ab") as segment:
        segment.write(b"a torn tail, which is set aside")
    server.start()

    paths = [server.data_dir, *server.data_dir.rglob("*"), *tmp_path.rglob("*")]
    assert len(paths) > 20 and any(path.suffix == ".torn" for path in paths)
    assert [path for path in paths if path.stat().st_mode & 0o077] == []
    assert WARNING not in server.whole_log


def test_a_copy_that_others_can_read_is_warned_of(server):
    server.data_dir.chmod(0o755)
    server.restart()
    assert WARNING not in server.log
    (server.data_dir / "catalog.db").chmod(0o644)
    server.restart()
    assert WARNING in server.log


def test_a_connector_keeps_no_state_in_files(client, topic, new_connect):
    client.send(topic, [b"{}"])
    client.flush(topic)
    connect = new_connect(sink("jsonl", {"path": "out.jsonl"})).start()
    connect.wait_for(messages=1, lag=0)
    connect.stop()
    ours = {"connect.yaml", "connect.log", "connect.out"}
    assert {path.name for path in connect.directory.iterdir()} - ours == {"out.jsonl"}
