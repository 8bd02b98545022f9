"""The key that `stream create` takes, and what `stream get` shows of it."""

import pytest

from harness import keys

SERVER_KEYS = keys.key(0), keys.key(2)
KEY = keys.text(keys.key(1))

pytestmark = pytest.mark.settings(
    {
        "encryption.key": keys.text(SERVER_KEYS[0]),
        "encryption.previous_keys": keys.text(SERVER_KEYS[1]),
    }
)


@pytest.mark.parametrize("flags", ["--key-file key", "--key-file -", "--key-variable SHOP_KEY"])
def test_a_key_comes_from_a_file_or_a_variable(headrace, flags):
    headrace.file("key", f"\ufeff{KEY}\r\n".encode())
    headrace.environment["SHOP_KEY"] = KEY
    headrace(f"stream create shop {flags}", stdin=KEY.encode())
    stream = headrace.json("stream get shop")
    fingerprint, keks = keys.fingerprint(keys.key(1)), keys.kek_fingerprints(*SERVER_KEYS)
    assert stream["encryption_key_source"] == "stream"
    assert stream["encryption_key_fingerprint"] == fingerprint
    assert stream["encryption_kek_fingerprints"] == keks.split(",")
    assert headrace("stream get shop").text.endswith(
        f"key source   stream\nkey          {fingerprint}\nserver keys  {keks}\n"
    )


def test_a_random_key_is_new_each_time(headrace):
    for name in "ab":
        headrace(f"stream create {name} --random-key")
    first, second = (s["encryption_key_fingerprint"] for s in headrace.json("stream list"))
    assert len({first, second, None}) == 3


@pytest.mark.parametrize(
    ("flags", "code", "hint"),
    [
        (f"--key {KEY}", 2, "--key-file"),
        (f"--encryption-key={KEY}", 2, "--key-file"),
        (KEY, 2, "too many arguments"),
        (f"--key-file {KEY}", 1, "cannot open the file"),
        (f"--key-variable {KEY}", 2, "not set"),
        ("--key-file short", 1, "44 characters"),
        ("--key-variable SHORT", 1, "44 characters"),
        ("--key-file short --random-key", 2, "only one"),
    ],
)
def test_a_bad_key_is_refused_before_connecting_and_not_shown(offline, flags, code, hint):
    offline.file("short", KEY[:-4].encode())
    offline.environment["SHORT"] = KEY[:-4]
    errors = offline.refusal(f"stream create shop {flags}", code=code)
    assert hint in errors
    assert KEY[:12] not in errors


def test_a_server_without_a_key_says_so(headrace, server):
    server.settings = {}
    server.restart()
    assert "encryption.key" in headrace.refusal("stream create shop --random-key")
    assert headrace.json("stream list") == []
