"""Every page but the message browser."""

import re

from playwright.sync_api import expect

from harness.api import Api
from harness.kafka_groups import Member
from harness.waiting import wait_until
from harness.wire import Group

TOPIC = "/streams/0/topics/0"


def test_the_charts_show_traffic(console, client, topic):
    console.open()
    expect(console.page.get_by_role("figure")).to_have_count(4)

    def shows(chart: str, pattern: str) -> bool:
        client.send(topic, [b"x" * 100] * 10)
        return bool(re.search(pattern, console.page.get_by_role("figure", name=chart).inner_text()))

    wait_until(lambda: shows("Messages", r"In [1-9][\d.]*K?/s"), "a rate of messages")
    wait_until(lambda: shows("Bytes", r"In [1-9][\d.]* \w*B/s"), "a rate of bytes")
    wait_until(lambda: shows("Send latency", r"p99 [\d.]+ [µm]?s"), "a latency of sends")
    wait_until(lambda: shows("Disk sync latency", r"p50 [\d.]+ [µm]?s"), "a latency of syncs")
    expect(console.text("Send your first message")).to_have_count(0)


def test_a_stream_from_creation_to_deletion(console, client):
    client.make_topic(stream="bystander")
    console.open("/streams")
    console.answer("New stream", {"Name": "0"}, "Create stream")  # the bystander's id
    expect(console.text("No topics yet")).to_be_visible()
    name = "../a%2F?#"
    console.answer("Rename", {"Name": name}, "Save")
    expect(console.heading).to_have_text(name)

    client.send(client.make_topic(stream=name), [b"a"])
    expect(console.column("Topics", 4)).to_have_text(["1"])
    console.answer("Purge", {f"Type “{name}” to confirm": name}, "Purge")
    expect(console.column("Topics", 4)).to_have_text(["0"])

    console.button("Delete").click()
    console.fill({f"Type “{name}” to confirm": "other"}, "Delete", console.dialog)
    expect(console.text("That is not its name.")).to_be_visible()
    console.fill({f"Type “{name}” to confirm": name}, "Delete", console.dialog)
    expect(console.column("Streams", 1)).to_have_text(["bystander"])
    assert [stream.name for stream in client.streams()] == ["bystander"]


def test_a_topic_from_creation_to_deletion(console, client, api):
    client.create_stream("shop")
    console.open("/streams/0")
    console.button("New topic").click()
    console.dialog.get_by_label("Durability", exact=True).select_option("persisted")
    fields = {"Name": "7", "Partitions": "3", "Message expiry": "7"}
    console.fill(fields, "Create topic", console.dialog)
    expect(console.text("Message expiry needs a unit")).to_be_visible()
    console.fill({"Message expiry": "7 days"}, "Create topic", console.dialog)
    expect(console.heading).to_have_text("7")
    created = api.get(TOPIC)
    assert (created["partitions_count"], created["message_expiry"]) == (3, 7 * 86400 * 10**6)
    assert created["options"]["durability"]["value"] == "persisted"

    console.follow("Partitions")
    console.answer("Add partitions", {"How many": "2"}, "Add")
    expect(console.rows("Partitions")).to_have_count(5)
    console.answer("Delete partitions", {"How many": "4"}, "Delete")
    expect(console.rows("Partitions")).to_have_count(1)

    console.follow("Settings")
    fields = {"Name": "orders", "Message expiry": "", "Max topic size": "8 GiB"}
    console.answer("Edit", fields, "Save")
    expect(console.page.get_by_text("8 GiB", exact=True)).to_be_visible()
    edited = api.get(TOPIC)
    assert (edited["name"], edited["max_topic_size"]) == ("orders", 8 * 2**30)
    assert not edited["options"]["message_expiry"]["explicit"]

    console.answer("Delete", {"Type “orders” to confirm": "orders"}, "Delete")
    expect(console.text("No topics yet")).to_be_visible()
    assert client.topics("shop") == []


def test_a_topic_that_took_the_id_of_the_one_shown_is_not_deleted(console, client, topic):
    console.open(f"{TOPIC}/settings")
    client.delete_topic(topic)
    assert client.create_topic("shop", "successor").id == 0
    console.button("Delete").click()
    console.fill({"Type “events” to confirm": "events"}, "Delete", console.dialog)
    expect(console.text("another has taken its id")).to_be_visible()
    assert len(client.topics("shop")) == 1


def test_refusals_and_missing_things_are_explained(console, topic):
    console.expected_failures = {400, 404, 409}
    console.open("/streams")
    console.button("New stream").click()
    console.fill({"Name": "shop"}, "Create stream", console.dialog)
    expect(console.dialog.get_by_role("alert")).to_contain_text("shop")
    console.go("/streams/9")
    expect(console.text("There is no stream 9.")).to_be_visible()
    expect(console.dialog).to_have_count(0)
    console.go("/nowhere")
    expect(console.text("The console has no such page.")).to_be_visible()


def test_ten_thousand_topics(console, kafka):
    usual = {"num_partitions": 1, "replication_factor": -1}
    for first in range(0, 10_000, 1000):
        topics = [usual | {"name": f"t{i}"} for i in range(first, first + 1000)]
        created = kafka.call("CreateTopics", topics=topics, timeout_ms=60_000).topics
        assert {topic.error_code for topic in created} == {0}
    console.open("/streams/0")
    expect(console.table("Topics")).to_have_attribute("aria-rowcount", "10001")
    console.rows("Topics").first.press("End")
    expect(console.page.locator("tr:focus")).to_contain_text("t9999")
    expect(console.page.locator("tr:focus")).to_be_in_viewport(ratio=0.9)
    assert console.page.locator("*").count() < 1000

    for _ in range(2):
        console.button("Name").click()
    expect(console.column("Topics", 1).first).to_have_text("t9999")
    console.page.get_by_role("searchbox").fill("T4321")
    expect(console.column("Topics", 1)).to_have_text(["t4321"])
    console.follow("t4321")
    expect(console.heading).to_have_text("t4321")


def test_the_lag_of_iggy_and_kafka_groups(console, client, kafka):
    topic = client.make_topic(partitions=2)
    client.send(topic, [b"m"] * 10)
    console.open(f"{TOPIC}/groups")
    console.answer("New group", {"Name": "billing"}, "Create group")
    client.join(topic, "billing")
    client.store_offset(topic, Group("billing"), 2)
    assert Member(kafka, group="search").commit("shop.events", 6) == 0

    console.follow("Consumer groups")
    console.button("Group").click()
    expect(console.column("Consumer groups", 2)).to_have_text(["Iggy", "Kafka"])
    expect(console.column("Consumer groups", 5)).to_have_text(["7", "4"])
    console.rows("Consumer groups").first.click()
    client.send(topic, [b"m"], 1)
    cells = console.rows("Partitions").locator("td")
    expect(cells).to_have_text(["0", "3", "10", "7", "1", "none stored", "1", "1"])
    console.button("Close").click()

    console.answer("Delete billing", {}, "Delete")
    expect(console.column("Consumer groups", 1)).to_have_text(["search"])
    assert client.groups(topic) == []


def test_the_change_log_as_it_happens(console, client, topic):
    console.open("/changes")
    console.page.get_by_label("Show").select_option("Streams and topics")
    expect(console.column("Changes", 2)).to_have_text(["Topic created", "Stream created"])
    client.delete_topic(topic)
    newest = console.rows("Changes").first
    expect(newest).to_contain_text("Topic deletedshop / eventsiggy")
    newest.click()
    expect(console.dialog).to_contain_text('"kind": "topic_deleted"')


def test_cuts(console, client, topic, api):
    client.send(topic, [b"m"] * 3)
    console.open("/cuts")
    name = "a/b %?"
    fields = {"Name": name, "Stream": "shop", "Topic": "events", "Cuts to keep": "2"}
    console.answer("Define a group", fields, "Save")
    expect(console.heading).to_have_text(name)
    for epochs in (["1"], ["2", "1"], ["3", "2"]):
        console.button("Take a cut").click()
        expect(console.column("Cuts", 1)).to_have_text(epochs)
    console.rows("Cuts").first.click()
    expect(console.rows("Offsets").locator("td")).to_have_text(["shop / events", "0", "3"])
    console.button("Close").click()

    console.answer("Edit", {"Interval": "1 h"}, "Save")
    console.follow("Cuts")
    expect(console.rows("Barrier groups")).to_contain_text("shop / eventsEvery 1 h")
    console.follow(name)
    console.answer("Delete", {f"Type “{name}” to confirm": name}, "Delete")
    expect(console.text("No barrier groups")).to_be_visible()
    assert api.get("/barriers") == []


def test_a_user_from_creation_to_deletion(console, server, topic, api):
    console.open("/users")
    console.button("New user").click()
    console.dialog.get_by_label("Read servers").check()
    console.fill({"Stream": "shop", "Topic": "events"}, "Add", console.dialog)
    grant = console.dialog.get_by_role("group", name="On the topic shop / events")
    grant.get_by_label("Send messages").check()
    console.fill({"Username": "ann", "Password": "secret"}, "Create user", console.dialog)
    expect(console.rows("Users")).to_have_count(2)
    ann = server.login("ann", "secret")
    ann.send(topic, [b"hers"])

    fields = {"Current password": "secret", "New password": "other", "New password again": "other"}
    console.answer("Change the password of ann", fields, "Change password")
    assert Api(server).login("ann", "other").get("/stats")["messages_count"] == 1

    console.button("Edit ann").click()
    grant.get_by_label("Send messages").uncheck()
    console.dialog.get_by_label("Active").uncheck()
    console.fill({"Username": "anna"}, "Save", console.dialog)
    expect(console.rows("Users").last).to_contain_text("annaInactive")
    permissions = api.get("/users/anna")["permissions"]
    assert (permissions["global"]["read_servers"], permissions["streams"]) == (True, None)

    console.answer("Delete anna", {"Type “anna” to confirm": "anna"}, "Delete")
    expect(console.rows("Users")).to_have_count(1)


def test_a_token_is_shown_once_logs_in_and_is_deleted(console, client):
    console.open("/tokens")
    console.button("New token").click()
    console.fill({"Name": "ci/2"}, "Create token", console.dialog)
    token = console.page.get_by_role("region", name="Token").text_content()
    console.button("Done").click()
    expect(console.column("Tokens", 1)).to_have_text(["ci/2"])
    assert token not in console.page.content()

    console.button("Log out").click()
    console.button("Use a token instead").click()
    console.fill({"Personal access token": token}, "Log in")
    console.answer("Delete ci/2", {}, "Delete")
    expect(console.text("No tokens")).to_be_visible()
    assert client.tokens() == {}
