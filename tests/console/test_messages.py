"""The message browser: sending, following, seeking and showing."""

import json
from datetime import datetime, timedelta, timezone

import pytest
from playwright.sync_api import expect

from harness import MIB
from harness.api import encoded, path_of
from harness.connection import LOOPBACK
from harness.kafka_batch import Record, encode_batch
from harness.storage import flip_byte, locate
from harness.waiting import now_us, wait_until

TOPIC = "/streams/0/topics/0"
PAYLOADS = "Messages", 4
OFFSETS = "Messages", 3


def numbered(count: int) -> list[bytes]:
    return [b"m%d" % i for i in range(count)]


def shown_payload(console):
    return console.page.get_by_role("region", name="Payload")


def test_a_newcomer_is_led_to_a_first_message(console, client):
    console.open()
    console.answer("Create your first topic", {"Name": "greetings"}, "Create topic")
    expect(console.heading).to_have_text("greetings")
    expect(console.text("No messages yet")).to_be_visible()
    console.button("Send").click()
    expect(console.column(*PAYLOADS)).to_have_text(['{"hello": "world"}'])
    assert client.payloads(("demo", "greetings")) == [b'{"hello": "world"}']


def test_the_tail_follows_pauses_and_starts_over_after_a_purge(console, client, topic):
    client.send(topic, [b"old"])
    console.open(TOPIC)
    client.send(topic, [b"new"])
    expect(console.column(*PAYLOADS)).to_have_text(["new", "old"])

    console.button("Live").click()
    expect(console.button("Live")).to_have_attribute("aria-pressed", "false")
    client.send(topic, [b"meanwhile"])
    with console.page.expect_response("**/metrics?*"):  # by which the page has had a turn
        pass
    expect(console.column(*PAYLOADS)).to_have_text(["new", "old"])
    console.button("Live").click()
    expect(console.column(*PAYLOADS)).to_have_text(["meanwhile", "new", "old"])

    client.send(topic, numbered(1000))
    expect(console.text("900 skipped to keep up")).to_be_visible()
    expect(console.column(*PAYLOADS).first).to_have_text("m999")

    client.purge_topic(topic)
    client.send(topic, [b"afresh"])
    expect(console.column(*PAYLOADS)).to_have_text(["afresh"])


def test_the_tail_of_more_partitions_than_a_browser_has_connections(console, client):
    topic = client.make_topic(partitions=20)
    console.open(TOPIC)
    for partition in range(20):
        client.send(topic, [b"to %d" % partition], partition)
    expect(console.text("20 messages loaded")).to_be_visible()
    console.fill({"Payload": "by hand", "To partition": "17"}, "Send")
    expect(console.column(*PAYLOADS).first).to_have_text("by hand")
    assert client.payloads(topic, 17) == [b"to 17", b"by hand"]


def test_leaving_ends_the_waiting_poll_and_no_offset_is_stored(console, client, topic):
    client.send(topic, numbered(3))
    # Held back here, so that it cannot end by itself first.
    held = []
    console.page.route(lambda url: "wait=" in url, lambda _route, request: held.append(request))
    console.open(TOPIC)
    wait_until(lambda: console.page.title() and held, "a waiting poll")
    with console.page.expect_event("requestfailed", lambda request: request in held):
        console.follow("Tokens")
    assert client.offset(topic, 0) is None
    assert {r.method for r in console.requests if "/streams" in r.url} == {"GET"}
    assert not [r.url for r in console.requests if "auto_commit" in r.url]


def test_seeking_by_offset_and_time_and_paging(console, client, topic):
    client.send(topic, numbered(250))
    second = now_us() // 10**6 + 1
    wait_until(lambda: now_us() > second * 10**6, "the next second")
    client.send(topic, [b"late"])
    console.open(TOPIC)
    for loaded in (200, 251):
        console.button("Load older").click()
        expect(console.text(f"{loaded} messages loaded")).to_be_visible()
    expect(console.button("Load older")).to_have_count(0)

    start = console.page.get_by_label("From")
    start.select_option("Offset")
    console.fill({"Offset": "248"}, "Go")
    expect(console.column(*PAYLOADS)).to_have_text(["m248", "m249", "late"])
    console.page.reload()
    expect(console.column(*OFFSETS)).to_have_text(["248", "249", "250"])
    console.fill({"Offset": "9007199254740993"}, "Go")
    expect(console.text("Nothing from there on")).to_be_visible()
    assert any("value=9007199254740993" in request.url for request in console.requests)

    start.select_option("Time")
    in_tokyo = datetime.fromtimestamp(second, timezone(timedelta(hours=9)))
    typed = in_tokyo.strftime("%Y-%m-%dT%H:%M:%S").removesuffix(":00")
    console.fill({"Time": typed}, "Go")
    expect(console.column(*PAYLOADS)).to_have_text(["late"])

    start.select_option("Oldest")
    expect(console.column(*PAYLOADS).first).to_have_text("m0")
    console.fill({"Partition": "1"}, "Go")
    expect(console.text("There is no such partition")).to_be_visible()


def test_partitions_are_merged_by_time_and_may_have_lost_their_start(console, client, kafka):
    topic = client.make_topic(partitions=2)
    client.send(topic, numbered(500))
    kafka.delete_records("shop.events", 499)
    for i in range(4):
        client.send(topic, [b"then %d" % i], (i + 1) % 2)
    console.open(TOPIC)
    expected = ["m499", "then 0", "then 1", "then 2", "then 3"]
    expect(console.column(*PAYLOADS)).to_have_text(expected[::-1])
    console.page.get_by_label("From").select_option("Oldest")
    expect(console.column(*PAYLOADS)).to_have_text(expected)


@pytest.mark.settings({"retention.interval": "50ms"})
def test_kafka_records_on_both_sides_of_a_hole(console, client, kafka):
    client.make_topic(cleanup_policy="compact")
    repeated = ((b"trace", b"one"), (b"trace", b"two"))  # which Iggy's headers cannot hold
    records = [Record(b"kept", b"a", repeated), Record(None, b"b")]
    records += [Record(value, b"c") for value in numbered(1000)]
    kafka.append("shop.events", encode_batch(records))
    wait_until(lambda: len(kafka.records("shop.events")) == 3, "the compaction")
    console.open(TOPIC)
    expect(console.column(*PAYLOADS)).to_have_text(["cm999", "b(null)", "akept"])
    console.rows("Messages").last.click()
    headers = console.page.locator("h3 + dl").get_by_role("definition")
    expect(headers).to_have_text(["a", "one", "two"])


def test_damage_is_named_and_hides_nothing_else(console, server, client, topic):
    batches = (
        [b"spoiled first"],
        [b"one"],
        [b"spoiled pair", b"its twin"],
        [b"two"],
        [b"spoiled end"],
    )
    for batch in batches:
        client.send(topic, batch)
    server.settings["http_listen"] = f"{LOOPBACK}:{server.http_port}"
    server.stop()
    for batch in batches[::2]:
        flip_byte(*locate(server, batch[0]))
    server.start()
    console.expected_failures.add(500)

    console.open(TOPIC)
    expect(console.column(*PAYLOADS)).to_have_text(["two", "one"])
    places = "offset 0 of partition 0, offsets 2 to 3 of partition 0, offset 5 of partition 0"
    expect(console.text(f"Damaged {places}")).to_be_visible()
    server.login().send(topic, [b"three"])
    expect(console.column(*PAYLOADS)).to_have_text(["three", "two", "one"])
    console.page.get_by_label("From").select_option("Oldest")
    expect(console.column(*PAYLOADS)).to_have_text(["one", "two", "three"])


def test_text_cannot_hide_or_reorder_itself(console, client):
    topic = client.make_topic(" ")
    client.send(topic, ["pay \u202e001".encode()])
    console.open("/streams/0")
    console.follow("“ ”")
    expect(console.column(*PAYLOADS)).to_have_text([r"pay \u202e001"])


def test_a_phone_shows_the_payloads(console, client, topic):
    client.send(topic, [b"in sight"])
    console.page.set_viewport_size({"width": 400, "height": 800})
    console.open(TOPIC)
    expect(console.column(*PAYLOADS)).to_be_in_viewport(ratio=1)


def test_markup_is_shown_as_text(console, client, api):
    script, image = "<script>alert(1)</script>", "<img src=x onerror=alert(2)>"
    topic = client.make_topic(image, stream=script)
    part = {"kind": "string", "value": encoded(image.encode())}
    messages = [
        {"payload": encoded(payload.encode()), "user_headers": [{"key": part, "value": part}]}
        for payload in (json.dumps({image: script}), script)
    ]
    api.do("POST", path_of(topic, "/messages"), {"messages": messages})
    console.open("/streams")
    console.follow(script)
    console.follow(image)
    expect(console.heading).to_have_text(image)
    expect(console.column(*PAYLOADS).first).to_have_text(script)
    console.rows("Messages").first.click()
    expect(shown_payload(console)).to_have_text(script)
    expect(console.page.get_by_role("definition").last).to_have_text(image)
    console.rows("Messages").last.click()
    expect(shown_payload(console)).to_have_text(f'{{ "{image}": "{script}" }}')
    expect(console.page.locator("main script, main img")).to_have_count(0)


def test_json_binary_and_huge_payloads(console, api, client, topic):
    huge = "é".encode() * (5 * MIB)
    client.send(topic, [b"x" + huge, b"\x00\xffAB"])
    document = b'{"b":18446744073709551615,"1":[1.0,{}],"s":"a\\",:{"}'
    message = {"id": str(2**128 - 1), "payload": encoded(document)}
    api.do("POST", path_of(topic, "/messages"), {"messages": [message]})
    console.open(TOPIC)

    console.rows("Messages").nth(0).click()
    assert shown_payload(console).text_content().splitlines() == [
        *("{", '  "b": 18446744073709551615,', '  "1": [', "    1.0,", "    {}", "  ],"),
        *('  "s": "a\\",:{"', "}"),
    ]
    expect(console.text(str(2**128 - 1))).to_be_visible()

    console.rows("Messages").nth(1).click()
    expect(shown_payload(console)).to_have_text("0000 00 ff 41 42 ··AB")

    console.rows("Messages").nth(2).click()
    expect(console.text("This is the start of 10 MiB")).to_be_visible()
    text = shown_payload(console).text_content()
    assert text.startswith("xéé") and len(text) < 100_000
    with console.page.expect_download() as download:
        console.button("Download").click()
    assert download.value.path().read_bytes() == b"x" + huge


def test_the_send_form_checks_and_encodes(console, topic, kafka):
    console.open(TOPIC)
    console.page.get_by_label("Format").select_option("JSON, checked")
    console.fill({"Payload": "{"}, "Send")
    expect(console.text("The payload is not valid JSON.")).to_be_visible()
    console.page.get_by_label("Format").select_option("Base64")
    console.fill({"Payload": "AP8=", "Key": "clé", "Headers": "app: a:b"}, "Send")
    expect(console.text("Sent to partition 0, offset 0")).to_be_visible()
    expect(console.column(*PAYLOADS)).to_have_text(["clé00 ff"])
    (record,) = kafka.records("shop.events").values()
    assert (record.key, record.value) == ("clé".encode(), b"\x00\xff")
    assert list(record.headers) == [(b"app", b"a:b")]


def test_nothing_is_sent_to_a_topic_that_has_taken_the_id(console, client, topic):
    client.send(topic, [b"old"])
    console.open(TOPIC)
    console.page.get_by_label("From").select_option("Oldest")  # which does not follow the topic
    expect(console.button("Live")).to_be_hidden()
    expect(console.column(*PAYLOADS)).to_have_text(["old"])
    console.button("Send a message").click()
    client.delete_topic(topic)
    other = client.make_topic("payroll")

    console.fill({"Payload": "for the old one"}, "Send")

    expect(console.text("another has taken its id")).to_be_visible()
    assert client.payloads(other) == []
