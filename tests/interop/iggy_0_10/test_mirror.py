"""A mirror of the change log, written with the newer SDKs."""

import shutil

import pytest

# The first test waits for the build.
pytestmark = [pytest.mark.peer, pytest.mark.timeout(1800)]


@pytest.mark.settings({"change_log.resource_capacity": 8})
def test_a_mirror_follows_and_rebuilds(server, client, sdk):
    def catch_up() -> list[str]:
        """What made it rebuild."""
        streams = [stream.name for stream in client.streams()]
        topics = [f"{name}/{topic.name}" for name in streams for topic in client.topics(name)]
        mirror = sdk.call_after_new_login("mirror")
        assert sorted(mirror["names"]) == sorted(streams + topics)
        return mirror["rebuilt_after"]

    orders, refunds = client.make_topic("orders"), client.make_topic("refunds")
    client.make_topic("clicks", stream="web")
    assert catch_up() == []

    client.update_topic(orders, "sales")
    client.delete_topic(refunds)
    server.restart(kill=True)
    client = server.login()
    client.delete_stream("web")
    client.make_topic("views", stream="site")
    assert catch_up() == []

    client.delete_stream("site")
    for number in range(10):
        client.make_topic(f"region-{number}")
    assert catch_up() == ["expired"]

    server.kill()
    shutil.rmtree(server.data_dir)
    server.start()
    client = server.login()
    client.make_topic("fresh", stream="other")
    assert catch_up() == ["reset"]

    client.update_stream("other", "renamed")
    assert catch_up() == []
