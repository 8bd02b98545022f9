"""How the server hands out the console's files."""

import http.client
from contextlib import closing

import pytest

from harness import CHECKOUT
from harness.connection import LOOPBACK
from harness.waiting import DEADLINE_SECONDS

FOLDER = CHECKOUT / "console"
TYPES = {
    ".html": "text/html; charset=utf-8",
    ".css": "text/css; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".svg": "image/svg+xml",
}


def ask(server, path: str, method: str = "GET", headers: dict | None = None):
    connection = http.client.HTTPConnection(LOOPBACK, server.http_port, DEADLINE_SECONDS)
    with closing(connection):
        connection.request(method, path, headers=headers or {})
        response = connection.getresponse()
        return response.status, response.headers, response.read()


def test_every_file_is_served_as_it_is_without_a_login(server):
    files = [file for file in FOLDER.rglob("*") if file.suffix in TYPES]
    assert FOLDER / "pages" / "login.js" in files
    for file in files:
        path = "/" if file.name == "index.html" else f"/console/{file.relative_to(FOLDER)}"
        status, headers, body = ask(server, path)
        assert (status, body) == (200, file.read_bytes()), path
        assert headers["Content-Type"] == TYPES[file.suffix]
        assert headers["X-Content-Type-Options"] == "nosniff"


def test_the_welcome_says_where_it_is(server):
    assert (
        server.wait_for_log(r"Web console +(\S+)\n")[1] == f"http://{LOOPBACK}:{server.http_port}/"
    )


def test_the_policy_allows_only_the_servers_own_files(server):
    policy = ask(server, "/?any=query")[1]["Content-Security-Policy"]
    rules = dict(rule.split(" ", 1) for rule in policy.split("; "))
    assert rules.pop("require-trusted-types-for") == "'script'"
    assert rules["default-src"] == rules["frame-ancestors"] == "'none'"
    assert set(rules.values()) == {"'none'", "'self'"}


def test_a_current_copy_is_not_sent_again(server):
    _, headers, body = ask(server, "/")
    assert headers["Cache-Control"] == "no-cache"
    assert ask(server, "/", headers={"If-None-Match": headers["ETag"]})[::2] == (304, b"")
    assert ask(server, "/console/main.js", headers={"If-None-Match": headers["ETag"]})[0] == 200
    status, head, nothing = ask(server, "/", "HEAD")
    assert (status, int(head["Content-Length"]), nothing) == (200, len(body), b"")


def test_nothing_else_is_served(server):
    for path in ("/console/", "/console/types.d.ts", "/console/../dev", "/console/main.js/x"):
        assert ask(server, path)[0] == 404, path
    assert ask(server, "/", "POST")[0] == 404
    assert ask(server, "/", headers={"Host": "elsewhere.example"})[0] == 421


@pytest.mark.settings({"http.console": "false"})
def test_a_setting_turns_it_off(server):
    assert [ask(server, path)[0] for path in ("/", "/console/main.js", "/ping")] == [404, 404, 200]
