"""Creating, listing, renaming, purging and deleting streams."""

from functools import partial

from harness.batch import numbered
from harness.client import RefusedError, refused
from harness.protocol import Command, Status
from harness.state import unchanged
from harness.storage import partition_directories
from harness.threads import together
from harness.waiting import now_us, wait_until
from harness.wire import TopicPath, s8


def test_a_new_server_has_no_streams(client):
    assert client.streams() == []


def test_a_stream_is_found_by_id_by_name_and_in_the_list(client):
    before = now_us()
    first, second = client.create_stream("first"), client.create_stream("second")

    assert (first.id, second.id) == (0, 1)
    assert before <= first.created <= second.created <= now_us()
    assert (first.name, first.topic_count, first.size, first.messages) == ("first", 0, 0, 0)
    assert client.stream(1) == client.stream("second") == second
    assert client.streams() == [first, second]


def test_a_stream_adds_up_its_topics(client):
    client.send(client.make_topic("a"), numbered(3, size=100))
    client.send(client.make_topic("b"), numbered(4, size=100))

    stream = client.stream("shop")

    assert [(topic.name, topic.messages) for topic in stream.topics] == [("a", 3), ("b", 4)]
    assert stream.messages == 7
    assert stream.size == sum(topic.size for topic in stream.topics) >= 700


def test_names_are_any_text_of_up_to_255_bytes(client):
    names = ["x", "é" * 127 + "x", "../../etc", "a b/c.d", "7", "Case", "case", "'; DROP TABLE"]
    for name in names:
        client.create_stream(name)

    assert [client.stream(name).name for name in names] == names
    assert client.stream(6).name == "case"


def test_an_empty_name_or_one_that_is_not_utf8_is_refused(client):
    for name in b"", b"\xff\xfe", b"cut\xc3", b"\xed\xa0\x80", b"\xc0\xaf":
        with refused():
            client.call(Command.CREATE_STREAM, s8(name))
    assert client.streams() == []


def test_a_taken_name_is_refused(client):
    client.create_stream("first")
    client.create_stream("second")

    with unchanged(client):
        with refused(Status.STREAM_EXISTS):
            client.create_stream("first")
        with refused(Status.STREAM_EXISTS):
            client.update_stream("second", "first")
        client.update_stream("second", "second")


def test_one_of_several_racing_creations_wins(server, client):
    def create(racer) -> int:
        try:
            racer.create_stream("prize")
        except RefusedError as error:
            return error.status
        return 0

    statuses = together(*(partial(create, server.login()) for _ in range(8)))

    assert sorted(statuses) == [0] + [Status.STREAM_EXISTS] * 7
    assert len(client.streams()) == 1


def test_a_renamed_stream_keeps_its_messages_and_frees_its_name(client, topic):
    client.send(topic, [b"kept"])

    client.update_stream(topic.stream, "market")

    assert client.stream(topic.stream) is None
    assert client.payloads(TopicPath("market", topic.topic)) == [b"kept"]
    assert client.create_stream(topic.stream).id == 1


def test_a_missing_stream_is_empty_to_get_and_an_error_to_change(client):
    for missing in 7, "missing":
        assert client.stream(missing) is None
        for change in client.delete_stream, client.purge_stream:
            with refused(Status.STREAM_NOT_FOUND):
                change(missing)
        with refused(Status.STREAM_NOT_FOUND):
            client.update_stream(missing, "name")


def test_an_option_that_streams_lack_is_refused(client):
    client.create_stream("plain")

    with unchanged(client):
        with refused(Status.UNKNOWN_OPTION):
            client.create_stream("fancy", durability="persisted")
        with refused(Status.UNKNOWN_OPTION):
            client.update_stream("plain", "fancy", colour="red")


def test_purge_empties_every_topic_of_one_stream(client):
    purged = client.make_topic("a"), client.make_topic("b")
    other = client.make_topic(stream="other")
    for topic in *purged, other:
        client.send(topic, [b"old"])

    client.purge_stream("shop")

    assert [client.payloads(topic) for topic in purged] == [[], []]
    assert client.stream("shop").messages == 0
    assert client.payloads(other) == [b"old"]


def test_a_deleted_stream_takes_its_topics_and_files_with_it(server, client, topic):
    client.send(topic, [b"old"])
    assert partition_directories(server)

    client.delete_stream(topic.stream)

    assert client.streams() == []
    wait_until(lambda: not partition_directories(server), "the files to go")
    successor = client.create_stream(topic.stream)
    assert successor.id == 0
    assert client.topics(successor.id) == []
