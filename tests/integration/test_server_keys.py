"""The server's key: where it comes from, what stops a start, and its rotation."""

import time

import pytest

from harness import keys
from harness.changes import EARLIEST, LATEST, STREAMS, Kind, changes, read_log
from harness.command import Headrace
from harness.layout import read_catalog
from harness.server import ServerError
from harness.storage import segment_files
from harness.waiting import DEADLINE_SECONDS
from harness.wire import TopicPath

A, B, C, D = (keys.key(number) for number in range(10, 14))
TA, TB, TC, TD = map(keys.text, (A, B, C, D))
FA, FB = keys.kek_fingerprints(A), keys.kek_fingerprints(B)
TOPIC = TopicPath("shop", "events")


def configure(server, **settings):
    server.settings = {f"encryption.{name}": value for name, value in settings.items()}


def keks(client) -> set[str]:
    options = [stream.options for stream in client.streams() if stream.options]
    return {each["encryption_kek_fingerprint"].value.decode() for each in options}


def refusal(server, code: int) -> str:
    with pytest.raises(ServerError, match=f"exited with code {code} "):
        server.start()
    for key in (A, B, C, D):
        assert not any(spelling in server.log.encode() for spelling in keys.spellings(key))
    return server.log


@pytest.fixture
def stopped(new_server):
    """It has a plain stream, and a message in a stream under the server key A."""
    server = new_server({"encryption.key": TA})
    server.start()
    client = server.login()
    client.create_stream("plain")
    client.create_stream("shop", encryption_key=keys.text(keys.key(1)))
    client.send(client.make_topic(), [b"kept"])
    server.stop()
    return server


@pytest.mark.parametrize(
    ("settings", "blamed", "cause"),
    [
        ({"key": TA[:-1]}, "key", "invalid encryption key"),
        ({"key": A.hex()}, "key", "invalid encryption key"),
        ({"key": keys.text(A[:31])}, "key", "invalid encryption key"),
        ({"key": f"{TA},{TB}"}, "key", "invalid encryption key"),
        ({"enabled": "true"}, "enabled", "needs encryption.key"),
        ({"previous_keys": TA}, "previous_keys", "needs encryption.key"),
        ({"retired_kek_fingerprints": FA}, "retired_kek_fingerprints", "needs encryption.key"),
        ({"key": TA, "previous_keys": TB[1:]}, "previous_keys", "invalid encryption key"),
        ({"key": TA, "previous_keys": f"{TB},{TC},{TD}"}, "previous_keys", "2 previous keys"),
        ({"key": TA, "previous_keys": TA}, "previous_keys", "twice"),
        ({"key": TA, "previous_keys": f"{TB},{TB}"}, "previous_keys", "twice"),
        ({"key": TA, "retired_kek_fingerprints": FB.upper()}, "retired", "16 hex digits"),
        ({"key": TA, "retired_kek_fingerprints": TB}, "retired", "16 hex digits"),
        ({"key": TA, "retired_kek_fingerprints": f"{FB},{FB}"}, "retired", "twice"),
        ({"key": TA, "retired_kek_fingerprints": FA}, "retired", "in use"),
        ({"key": TA, "previous_keys": TB, "retired_kek_fingerprints": FB}, "retired", "in use"),
        ({"key": TA, "key_file": "/dev/null"}, "key_file", "not both"),
        ({"key_file": TA}, "key_file", "No such file"),
        ({"key_file": "/"}, "key_file", "Is a directory"),
    ],
)
def test_bad_settings_stop_the_start_before_anything_is_made(new_server, settings, blamed, cause):
    server = new_server()
    configure(server, **settings)
    log = refusal(server, 2)
    assert f"encryption.{blamed}" in log
    assert cause in log
    assert not server.data_dir.exists()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "holds no key"),
        (A, "base64"),
        (TA.encode("utf-16"), "UTF-8"),
        (f"{TA}\0{TB}".encode(), "UTF-8"),
        (f"{TA}{' ' * 5000}{TB}".encode(), "short text"),
        (f"{TA}\n{TB}\n{TC}\n{TD}\n".encode(), "2 previous keys"),
    ],
    ids=["empty", "raw", "utf-16", "nul", "long", "four"],
)
def test_a_bad_key_file_is_explained(new_server, tmp_path, content, cause):
    (tmp_path / "key").write_bytes(content)
    assert cause in refusal(new_server({"encryption.key_file": tmp_path / "key"}), 2)


@pytest.mark.parametrize("form", ["{}\n{}", "\ufeff{}\r\n\r\n{}\r\n", '  "{}"\t\n{} \n'])
def test_a_key_file_has_the_key_and_then_the_previous_ones(stopped, tmp_path, form):
    (tmp_path / "key").write_bytes(form.format(TB, TA).encode())
    configure(stopped, key_file=tmp_path / "key")
    stopped.start()
    assert keks(stopped.login()) == {keys.kek_fingerprints(A, B)}
    assert f"the server key has the fingerprint {FB}" in stopped.log


def test_iggys_variables_are_read(stopped):
    configure(stopped)
    stopped.environment = {
        "IGGY_ENCRYPTION_ENABLED": "true",
        "IGGY_ENCRYPTION_KEY": TB,
        "IGGY_ENCRYPTION_PREVIOUS_KEYS": f'["{TC}","{TA}"]',
    }
    stopped.start()
    assert stopped.login().create_stream("new").options["encryption_key_source"].value == b"server"
    stopped.environment["IGGY_ENCRYPTION_PREVIOUS_KEYS"] = "[]"
    stopped.environment["IGGY_ENCRYPTION_RETIRED_KEK_FINGERPRINTS"] = f'["{FA}"]'
    stopped.restart()
    assert keks(stopped.login()) == {FB, keys.kek_fingerprints(B, C)}


def test_yaml_may_have_lists_and_no_key_is_printed(stopped, tmp_path):
    headrace = Headrace(stopped.url, tmp_path)
    del headrace.environment["HEADRACE_URL"]

    def config(previous: str) -> str:
        text = f"encryption:\n  key: {TC}\n  previous_keys: [{previous}]\n"
        text += f"  retired_kek_fingerprints:\n    - {FA}\n    - {FB}\n"
        return f"serve --print-config --config {headrace.file('a.yaml', text.encode())}"

    printed = headrace(config(TD)).text
    assert f"{FA},{FB}" in printed
    assert TC not in printed
    assert TD not in printed
    assert "twice" in headrace(config(f"{TD}, {TC}"), code=2).errors


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({}, "encryption.key is not set"),
        ({"key": TB}, FB),
        ({"key": TB, "retired_kek_fingerprints": FA}, FB),
    ],
)
def test_a_missing_or_wrong_key_stops_the_start_and_names_the_stream(stopped, settings, cause):
    before = read_catalog(stopped)
    configure(stopped, **settings)
    log = refusal(stopped, 1)
    assert all(part in log for part in ("stream 'shop'", FA, cause))
    assert read_catalog(stopped) == before


def test_the_three_steps_of_a_rotation_change_only_the_wraps(stopped):
    server = stopped
    (segment,) = segment_files(server)
    data, old_wrap = segment.read_bytes(), read_catalog(server)[5, 1, 0, 0][-78:]
    both = keys.kek_fingerprints(A, B)
    for settings, expected in (
        ({"key": TB, "previous_keys": TA}, both),
        ({"key": TB, "previous_keys": TA}, both),
        ({"key": TA}, both),
        ({"key": TB, "retired_kek_fingerprints": FA}, FB),
        ({"key": TB}, FB),
    ):
        configure(server, **settings)
        server.start()
        client = server.login()
        assert (keks(client), client.payloads(TOPIC)) == ({expected}, [b"kept"])
        _, created, *updates = read_log(client, EARLIEST, [STREAMS])
        server.stop()
        assert segment.read_bytes()[8192:] == data[8192:]

    assert [(r.kind, r.actor, r.name) for r in updates] == [(Kind.STREAM_UPDATED, None, "shop")] * 2
    for record, expected in zip(updates, (both, FB), strict=True):
        fingerprint = {"encryption_kek_fingerprint": (2, expected.encode())}
        assert record.options == ({}, created.options[1] | fingerprint)
    assert not any(old_wrap[22:54] in p.read_bytes() for p in server.data_dir.glob("catalog.*"))
    configure(server, key=TA)
    assert "stream 'shop'" in refusal(server, 1)


def test_a_fourth_key_needs_one_to_be_retired(stopped):
    for settings, expected in (
        ({"key": TB, "previous_keys": TA}, (A, B)),
        ({"key": TC, "previous_keys": TB}, (A, B, C)),
        ({"key": TD, "previous_keys": TC}, (A, B, C)),
        ({"key": TD, "previous_keys": TC, "retired_kek_fingerprints": FA}, (B, C, D)),
    ):
        configure(stopped, **settings)
        stopped.start()
        client = stopped.login()
        assert keks(client) == {keys.kek_fingerprints(*expected)}
        assert ("has no room" in stopped.log) == (settings["key"] == TD and D not in expected)
        assert client.payloads(TOPIC) == [b"kept"]
        stopped.stop()


def last_operation(server) -> int:
    return int.from_bytes((server.data_dir / "catalog.op").read_bytes()[8:], "little")


def test_a_rotation_that_is_killed_completes(stopped):
    server, count = stopped, 640
    configure(server, key=TA, enabled="true")
    server.start()
    client = server.login()
    for number in range(count - 1):
        client.create_stream(str(number))

    # A kill can come too late, and then the next rotation is tried.
    old, interrupted = A, 0
    for new in map(keys.key, range(20, 60)):
        for settings, expected in (
            ({"previous_keys": keys.text(old)}, (old, new)),
            ({"retired_kek_fingerprints": keys.kek_fingerprints(old)}, (new,)),
        ):
            cursor = changes(client, LATEST, [STREAMS]).next
            server.stop()
            configure(server, key=keys.text(new), **settings)
            first_rewrap = last_operation(server) + 2
            deadline = time.monotonic() + DEADLINE_SECONDS
            server.launch()
            while last_operation(server) < first_rewrap:
                assert time.monotonic() < deadline
            server.restart(kill=True)
            left = int(server.wait_for_log(r"(\d+) streams were wrapped anew")[1])
            interrupted += 0 < left < count
            client = server.login()
            assert keks(client) == {keys.kek_fingerprints(*expected)}
            assert client.payloads(TOPIC) == [b"kept"]
            updated = [record.stream for record in read_log(client, cursor, [STREAMS])]
            assert updated == list(range(1, count + 1))
        old = new
        if interrupted >= 2:
            return
    pytest.fail("no kill came during a rotation")
