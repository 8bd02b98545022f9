"""Logins and their ends, rights, the keyboard and the themes."""

import pytest
from playwright.sync_api import expect

from harness.connection import LOOPBACK
from harness.console import UNREACHABLE
from harness.wire import permissions


def test_a_login_lasts_through_a_reload_until_the_logout(console, client):
    console.expected_failures = {400}
    console.go("/tokens")
    console.fill({"Username": "iggy", "Password": "wrong"}, "Log in")
    expect(console.text("The username or the password is wrong.")).to_be_visible()
    console.log_in()
    console.page.reload()
    expect(console.heading).to_have_text("Tokens")
    assert len(client.clients()) == 2

    console.button("Log out").click()
    expect(console.heading).to_have_text("Log in")
    assert len(client.clients()) == 1
    console.page.reload()
    expect(console.heading).to_have_text("Log in")


@pytest.mark.settings({"http.token_lifetime": "30min"})
def test_the_token_is_renewed_before_it_runs_out(console):
    console.expected_failures = {401}  # of a request that a renewal overtakes
    console.page.clock.install()
    console.open("/tokens")
    for _ in range(2):
        with console.page.expect_response("**/users/refresh-token") as renewal:
            console.page.clock.fast_forward("20:00")
        assert renewal.value.status == 200
        console.follow("Users")
        expect(console.rows("Users")).to_have_count(1)
        console.follow("Tokens")


def test_the_server_goes_away_and_comes_back(console, server, topic):
    console.expected_failures = {UNREACHABLE, 401}
    console.open("/streams/0/topics/0")
    server.settings["http_listen"] = f"{LOOPBACK}:{server.http_port}"
    server.stop()
    expect(console.text("The server is not answering")).to_be_visible()
    server.start()
    expect(console.text("Your session has ended")).to_be_visible()
    console.log_in()
    server.login().send(topic, [b"back"])
    expect(console.column("Messages", 4)).to_have_text(["back"])
    expect(console.text("The server is not answering")).to_have_count(0)


def test_a_page_that_was_opened_offline_loads_once_the_network_is_back(console, topic):
    console.expected_failures = {UNREACHABLE}
    console.open("/tokens")
    console.page.context.set_offline(True)
    console.follow("Streams")
    expect(console.text("The server cannot be reached.")).to_be_visible()
    console.page.context.set_offline(False)
    expect(console.column("Streams", 1)).to_have_text(["shop"])


def test_a_user_with_few_rights_is_offered_only_what_it_may_do(console, client, topic):
    client.make_topic("secrets")
    client.send(topic, [b"readable"])
    client.create_user("ann", "secret")
    client.update_permissions("ann", permissions(topics={(0, 0): ["read_topic"]}))
    console.open("/", ("ann", "secret"))
    sections = console.page.get_by_role("navigation", name="Sections").get_by_role("link")
    expect(sections).to_have_text(["Streams", "Consumer groups", "Tokens"])
    expect(console.column("Topics", 1)).to_have_text(["events"])
    console.follow("events")
    expect(console.column("Messages", 4)).to_have_text(["readable"])
    expect(console.button("Send a message")).to_have_count(0)
    console.follow("Settings")
    expect(console.text("Message expiry")).to_be_visible()
    expect(console.button("Edit")).to_have_count(0)
    console.follow("Consumer groups")
    expect(console.text("No consumer groups")).to_be_visible()
    for route, right in {
        "/users": "read_users",
        "/cuts": "manage_servers",
        "/streams/0/topics/1": "read_topic",
    }.items():
        console.go(route)
        expect(console.text(f"This page takes the right {right}.")).to_be_visible()


def test_the_keyboard_alone_will_do(console, client, topic):
    orders = client.make_topic("orders")
    client.send(orders, [b"first"])
    keyboard, focused = console.page.keyboard, console.page.locator(":focus")

    def press(*keys: str) -> None:
        for key in keys:
            keyboard.press(key)

    def tab_to(text: str, key: str = "Tab") -> None:
        for _ in range(30):
            keyboard.press(key)
            if focused.all_text_contents() == [text]:
                return
        raise AssertionError(f"{key} never reaches {text!r}")

    def arrive(title: str) -> None:
        expect(console.heading).to_have_text(title)
        expect(console.page.get_by_role("main")).to_be_focused()

    console.go("/tokens")
    expect(console.page.get_by_label("Username")).to_be_focused()
    press(*"iggy", "Tab", *"iggy", "Enter")
    arrive("Tokens")
    tab_to("Streams", "Shift+Tab")
    press("Enter")
    arrive("Streams")
    tab_to("New stream")
    press("Enter")
    expect(console.dialog.get_by_label("Name")).to_be_focused()
    press("Escape")
    expect(console.button("New stream")).to_be_focused()
    press("/", *"sh", "ArrowDown", "Enter")
    arrive("shop")
    press("/", "ArrowDown", "ArrowDown", "Enter")
    arrive("orders")

    tab_to("Send a message")
    press("Enter", *"typed", "Control+Enter")
    expect(console.column("Messages", 4)).to_have_text(["typed", "first"])
    press("Escape", "End", "Enter")
    expect(console.page.get_by_role("region", name="Payload")).to_have_text("first")
    client.send(orders, [b"later"])
    expect(console.rows("Messages")).to_have_count(3)
    expect(focused).to_contain_text("first")


def test_the_theme_follows_the_system_until_it_is_switched(console):
    body = console.page.locator("body")
    light, dark = "rgb(245, 247, 249)", "rgb(13, 18, 24)"
    console.open("/tokens")
    expect(body).to_have_css("background-color", light)
    console.page.emulate_media(color_scheme="dark")
    expect(body).to_have_css("background-color", dark)
    console.button("Switch theme").click()
    console.page.reload()
    expect(console.heading).to_have_text("Tokens")
    expect(body).to_have_css("background-color", light)
