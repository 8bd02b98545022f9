"""Stream keys. The fingerprints are those that Iggy reports for the same keys."""

import base64
import pickle
import traceback

import pytest

from harness.package import messages
from headrace import (
    IggyClient,
    IggyError,
    MetadataChangeGroup,
    MetadataChangeStart,
    OptionError,
    OptionKey,
    StreamOptions,
    encryption_key_fingerprint,
)

KEY = bytes(range(32))
TEXT = "AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8="
FINGERPRINT = "8441e38538cbfa57"
SERVER_KEY, KEK = "/rvT1xP4V8u1EAhk4xDdqzqM2UOPXyy9XYkl4uRShgE=", "39e4f0f95c3693c7"
NEXT_SERVER_KEY, NEXT_KEK = "AQIDBAUGBwgJCgsMDQ4PEBESExQVFhcYGRobHB0eHyA=", "d55d479829bc2936"

keyed = pytest.mark.settings({"encryption.key": SERVER_KEY})


def assert_shows_no_key(text: str) -> None:
    for form in TEXT[4:20], SERVER_KEY[4:20], KEY.hex()[8:24], repr(KEY[14:20])[2:-1]:
        assert form not in text


def encryption_of(stream) -> tuple:
    names = "encryption_key_source", "encryption_key_fingerprint", "encryption_kek_fingerprints"
    return tuple(getattr(stream, name) for name in names)


def test_fingerprints():
    assert encryption_key_fingerprint(KEY) == encryption_key_fingerprint(TEXT) == FINGERPRINT
    assert encryption_key_fingerprint(bytes(range(32, 64))) == "0ecaff1ba291fe0d"


@pytest.mark.parametrize("take", [StreamOptions, encryption_key_fingerprint])
@pytest.mark.parametrize(
    "key",
    [
        *(b"", KEY[:31], KEY + b"x", TEXT.encode(), "", TEXT[:-1], TEXT + "\n", " " + TEXT),
        *(TEXT[:-2] + "9=", TEXT + "\0", TEXT + "\ud800", SERVER_KEY.replace("/", "_")),
        base64.b64encode(KEY[:31]).decode(),
    ],
    ids=ascii,
)
def test_a_bad_key_is_refused_and_not_shown(take, key):
    with pytest.raises(ValueError, match="Invalid encryption key") as raised:
        take(key)
    assert_shows_no_key("".join(traceback.format_exception(raised.value)))


@pytest.mark.parametrize("take", [StreamOptions, encryption_key_fingerprint])
@pytest.mark.parametrize("key", [7, list(KEY), bytearray(KEY)], ids=lambda key: type(key).__name__)
def test_so_is_one_of_another_type(take, key):
    with pytest.raises(TypeError) as raised:
        take(key)
    assert_shows_no_key(repr(raised.value))


def test_options_tell_whether_they_have_a_key_and_no_more():
    having = [StreamOptions(KEY), StreamOptions(TEXT), StreamOptions(raw={"encryption_key": TEXT})]
    lacking = [StreamOptions(), StreamOptions(raw={"encryption-key": TEXT})]
    assert [each.has_encryption_key for each in having + lacking] == [True] * 3 + [False] * 2
    assert_shows_no_key(repr(having + lacking))


async def test_a_bad_key_in_a_dict_is_refused_by_the_call_itself():
    with pytest.raises(ValueError, match="Invalid encryption key"):
        IggyClient().create_stream("vault", {OptionKey.EncryptionKey: TEXT[1:]})


@keyed
@pytest.mark.parametrize(
    "options",
    [
        StreamOptions(KEY),
        StreamOptions(TEXT, {"encryption_key": "loses"}),
        {"encryption_key": TEXT},
    ],
    ids=["bytes", "text", "dict"],
)
async def test_a_stream_reports_its_key_everywhere(iggy, client, options):
    created = await iggy.create_stream("vault", options)
    assert (created.name, created.topics) == ("vault", [])
    assert encryption_of(created) == ("stream", FINGERPRINT, [KEK])
    assert created == await iggy.get_stream("vault")
    assert [encryption_of(each) for each in await iggy.get_streams()] == [encryption_of(created)]
    assert created.options == {}
    assert created.derived_options.to_scalar_dict() == {
        OptionKey.EncryptionKekFingerprint: KEK,
        OptionKey.EncryptionKeyFingerprint: FINGERPRINT,
        OptionKey.EncryptionKeySource: "stream",
    }
    start, groups = MetadataChangeStart.Earliest(), [MetadataChangeGroup.Streams]
    (record,) = (await iggy.get_metadata_changes(start, groups=groups)).records
    assert record.change.derived_options == created.derived_options
    assert_shows_no_key(repr((created, record)))

    await iggy.create_topic("vault", "gold", 1)
    await iggy.send_messages("vault", "gold", 0, messages([b"bar"]))
    assert client.payloads(("vault", "gold")) == [b"bar"]


@keyed
async def test_without_a_key_the_server_decides(server, iggy):
    assert encryption_of(await iggy.create_stream("open", StreamOptions())) == ("none", None, [])
    server.settings |= {
        "encryption.enabled": "true",
        "encryption.key": NEXT_SERVER_KEY,
        "encryption.previous_keys": SERVER_KEY,
    }
    server.restart()
    await iggy.ping()
    source, fingerprint, keks = encryption_of(await iggy.create_stream("vault"))
    assert (source, len(fingerprint), keks) == ("server", 16, [KEK, NEXT_KEK])


@keyed
async def test_the_option_keys_are_those_that_the_server_describes(iggy):
    described = [spec.key for spec in await iggy.describe_options("stream")]
    assert [key for key in described if key != "name"] == list(OptionKey)


@pytest.mark.parametrize(
    ("call", "code", "kind"),
    [
        (lambda c: c.create_stream("s", StreamOptions(KEY)), 4106, "stream_encryption_unavailable"),
        (lambda c: c.create_stream("s", {"encryption-key": TEXT}), 4041, "unsupported_option_key"),
        (lambda c: c.create_stream("s", {"encryption_key_source": "x"}), 4105, "read_only_option"),
        (lambda c: c.update_stream("shop", "s", StreamOptions(KEY)), 4103, "option_not_updatable"),
        (lambda c: c.create_topic(0, "t", 1, options={"a": "b"}), 4041, "unsupported_option_key"),
    ],
)
async def test_a_refused_option_is_an_option_error(iggy, topic, call, code, kind):
    with pytest.raises(IggyError) as raised:
        await call(iggy)
    for error in raised.value, pickle.loads(pickle.dumps(raised.value)):
        assert (type(error), error.code, error.kind) == (OptionError, code, kind)
    assert_shows_no_key(repr(raised.value))
    assert await iggy.get_stream("s") is None
