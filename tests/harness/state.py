"""Everything that root can see on a server, to show that something changed nothing."""

from collections.abc import Iterator
from contextlib import contextmanager

from harness.client import Client
from harness.wire import TopicPath


def visible_state(root: Client) -> dict:
    streams = [root.stream(stream.id) for stream in root.streams()]
    paths = [TopicPath(stream.id, topic.id) for stream in streams for topic in stream.topics]
    return {
        "streams": streams,
        "topics": [root.topic(path) for path in paths],
        "groups": [root.groups(path) for path in paths],
        "users": [root.user(user.id) for user in root.users()],
        "tokens": root.tokens(),
    }


@contextmanager
def unchanged(root: Client) -> Iterator[None]:
    before = visible_state(root)
    yield
    assert visible_state(root) == before
