"""A topic's options: their defaults, spellings, limits and updates."""

import pytest

from harness import GIB, MIB
from harness.client import refused
from harness.protocol import U64_MAX, Command, Status, ValueKind
from harness.state import unchanged
from harness.wire import Typed, identifiers, pairs, s8, typed, u32

SECOND_US = 1_000_000
TOPIC_SCOPE, STREAM_SCOPE, USER_SCOPE = 1, 2, 3


def small(value: int) -> Typed:
    return Typed(ValueKind.U32, u32(value))


def canonical(options: dict) -> dict[str, Typed]:
    return {key: typed(value) for key, value in options.items()}


DEFAULTS = canonical(
    {
        "compression_algorithm": "none",
        "message_expiry": U64_MAX,
        "max_topic_size": U64_MAX,
        "segment_size": GIB,
        "durability": "replicated",
        "consumer_offset_durability": "replicated",
        "messages_required_to_save": small(1024),
        "size_of_messages_required_to_save": MIB,
        "preallocate_segments": False,
    }
)
CHOSEN = {
    "compression_algorithm": "gzip",
    "message_expiry": 7 * 24 * 3600 * SECOND_US,
    "max_topic_size": 2_000_000_000,
    "segment_size": 2 * MIB,
    "durability": "persisted",
    "consumer_offset_durability": "persisted",
    "messages_required_to_save": small(10),
    "size_of_messages_required_to_save": 4096,
    "preallocate_segments": True,
}
UPDATABLE = {"compression_algorithm", "message_expiry", "max_topic_size"}


def test_the_server_describes_the_options_it_takes(client):
    described = {spec.key: spec for spec in client.describe_options(TOPIC_SCOPE)}

    assert {key: described[key].default for key in DEFAULTS} == DEFAULTS
    assert all(spec.text for spec in described.values())
    assert client.describe_options(STREAM_SCOPE) == client.describe_options(USER_SCOPE) == []
    with refused(Status.INVALID_COMMAND, Status.INVALID_FORMAT):
        client.describe_options(4)


def test_defaults_are_reported_apart_from_choices(client):
    topic = client.topic(client.make_topic(durability="persisted"))

    assert topic.explicit == {"durability": typed("persisted")}
    assert topic.defaulted == {k: DEFAULTS[k] for k in DEFAULTS.keys() - {"durability"}}
    assert (topic.expiry, topic.compression, topic.max_size) == (U64_MAX, 1, U64_MAX)


def test_every_option_can_be_chosen_and_survives_a_restart(server, client):
    path = client.make_topic(**CHOSEN)
    server.restart()

    topic = server.login().topic(path)

    assert (topic.explicit, topic.defaulted) == (canonical(CHOSEN), {})
    assert (topic.expiry, topic.max_size) == (CHOSEN["message_expiry"], CHOSEN["max_topic_size"])
    assert topic.compression == 2


def test_values_given_as_text_are_stored_in_their_own_kind(client):
    as_text = {
        "message_expiry": "7 days",
        "max_topic_size": "2GB",
        "segment_size": "2MiB",
        "messages_required_to_save": "10",
        "size_of_messages_required_to_save": "4096",
        "preallocate_segments": "true",
    }

    assert client.topic(client.make_topic(**CHOSEN | as_text)).explicit == canonical(CHOSEN)


def test_expiry_and_size_take_the_spellings_of_the_sdk(client):
    spellings = {"90s": 90, "1h 30m": 5400, "15days": 15 * 86400, "2min": 120, "3000000": 3}
    for text, seconds in spellings.items():
        assert client.topic(client.make_topic(text, message_expiry=text)).expiry == (
            seconds * SECOND_US
        )
    topic = client.topic(client.make_topic(message_expiry="none", max_topic_size="unlimited"))
    assert (topic.expiry, topic.max_size) == (U64_MAX, U64_MAX)


def test_zero_asks_for_the_default(client):
    topic = client.topic(client.make_topic(message_expiry=0, max_topic_size=0, segment_size=0))

    assert (topic.explicit, topic.defaulted) == ({}, DEFAULTS)
    assert (topic.expiry, topic.max_size) == (U64_MAX, U64_MAX)


def test_bad_values_are_refused(client):
    client.create_stream("shop")
    for key, value in (
        ("compression_algorithm", "zstd"),
        ("message_expiry", "soon"),
        ("message_expiry", True),
        ("max_topic_size", "-1"),
        ("max_topic_size", "99999999999999999999GB"),
        ("segment_size", MIB - 512),
        ("segment_size", MIB + 1),
        ("segment_size", GIB + 512),
        ("durability", "eventually"),
        ("durability", 1),
        ("consumer_offset_durability", "eventually"),
        ("messages_required_to_save", small(0)),
        ("messages_required_to_save", small(2**24 + 1)),
        ("size_of_messages_required_to_save", GIB + 1),
        ("preallocate_segments", "perhaps"),
    ):
        with refused(Status.INVALID_OPTION):
            client.create_topic("shop", "events", **{key: value})
    with refused(Status.INVALID_OPTION):
        client.create_topic("shop", "events", 65, preallocate_segments=True)
    with refused(Status.INVALID_TOPIC_SIZE):
        client.create_topic("shop", "events", segment_size=2 * MIB, max_topic_size=MIB)
    assert client.topics("shop") == []


def test_unknown_and_repeated_keys_are_refused(client):
    client.create_stream("shop")
    for key in "colour", "enforce_fsync", "Durability":
        with refused(Status.UNKNOWN_OPTION):
            client.create_topic("shop", "events", **{key: True})
    twice = pairs({"durability": "persisted"}) * 2
    with refused(Status.INVALID_FORMAT, Status.INVALID_OPTION):
        client.call(Command.CREATE_TOPIC, identifiers("shop") + u32(1) + s8("events") + twice)
    assert client.topics("shop") == []


def test_an_update_changes_only_the_keys_it_names(client):
    path = client.make_topic(**CHOSEN)

    client.update_topic(path, path.topic, message_expiry="90s")

    topic = client.topic(path)
    assert topic.expiry == 90 * SECOND_US
    assert topic.explicit == canonical(CHOSEN | {"message_expiry": 90 * SECOND_US})

    client.update_topic(path, path.topic, compression_algorithm="none", max_topic_size=8 * MIB)

    topic = client.topic(path)
    assert (topic.expiry, topic.compression, topic.max_size) == (90 * SECOND_US, 1, 8 * MIB)


@pytest.mark.parametrize("default", [0, "server_default"])
def test_an_update_to_the_default_keeps_the_limits(client, default):
    """The `iggy` command sends this for a limit that it was not given."""
    path = client.make_topic(**CHOSEN)

    with unchanged(client):
        client.update_topic(path, path.topic, message_expiry=default, max_topic_size=default)


def test_a_refused_update_does_not_even_rename(client, topic):
    with unchanged(client):
        for key in CHOSEN.keys() - UPDATABLE:
            with refused(Status.UNKNOWN_OPTION):
                client.update_topic(topic, "renamed", **{key: CHOSEN[key]})
        with refused(Status.INVALID_OPTION):
            client.update_topic(topic, "renamed", message_expiry="soon")
        with refused(Status.INVALID_TOPIC_SIZE):
            client.update_topic(topic, "renamed", max_topic_size=MIB)
