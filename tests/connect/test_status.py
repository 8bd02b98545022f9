"""/status, /metrics, /health, and `headrace connect status`."""

import json
import re
import socket
from contextlib import ExitStack

import pytest

from harness.connect import Connect
from harness.connection import LOOPBACK
from harness.protocol import Command
from harness.waiting import DEADLINE_SECONDS
from harness.wire import identifiers, u32, u64

SHOW = {"name": "show", "sink": "stdout", "topic": "shop/orders"}
STRICT = {**SHOW, "name": "strict", "transforms": [{"delete_fields": ["a"]}]}
LENIENT = {**STRICT, "name": "lenient", "dead_letter": "shop/dead"}


@pytest.fixture
def mixed(new_connect, client, orders):
    """Three connectors, one of which has failed."""
    client.send(orders, [b"{}", b"text", b"{ }"])
    connect = new_connect(SHOW, STRICT, LENIENT).start()
    connect.wait_for("show", messages=3, lag=0)
    connect.wait_for("strict", state="failed")
    connect.wait_for("lenient", messages=2, lag=0)
    yield connect
    connect.stop(code=1)


def samples(connect: Connect) -> dict[str, int]:
    """Also checks that each follows the heading of its own family, which comes once."""
    page = connect.page("/metrics")
    assert page.type.startswith("text/plain; version=0.0.4")
    found, names = {}, []
    for family in page.text.split("# HELP ")[1:]:
        help_line, type_line, *lines = family.splitlines()
        name = re.fullmatch(r"(headrace_connector_[a-z_]+) .+", help_line)[1]
        assert type_line == f"# TYPE {name} {'counter' if name.endswith('_total') else 'gauge'}"
        assert name not in names
        names.append(name)
        for line in lines:
            key, value = re.fullmatch(rf'({name}{{(?:\w+="[^"]+",?)+}}) (\d+)', line).groups()
            found[key.removeprefix("headrace_connector_")] = int(value)
    return found


def test_the_status_has_each_connectors_state_and_figures(mixed):
    assert mixed.page("/status").type == "application/json"
    assert mixed.status("show") == {
        **{"name": "show", "type": "sink", "kind": "stdout", "topic": "shop/orders"},
        **{"state": "running", "error": None, "last_gap": None, "messages": 3, "bytes": 9},
        **{"dead_letters": 0, "failures": 0, "gaps": 0, "gap_offsets": 0},
        **{"lag": 0, "splits": 1, "faulty_parts": 0},
    }
    assert "offset 1: the payload cannot be transformed" in mixed.status("strict")["error"]
    assert mixed.status("lenient")["dead_letters"] == 1


def test_the_metrics_agree_with_the_status(mixed):
    found = samples(mixed)
    for name in "show", "strict", "lenient":
        status = mixed.status(name)
        labels = f'connector="{name}",type="sink",kind="stdout"'
        for key, value in status.items():
            if isinstance(value, int):
                suffix = "" if key in ("lag", "splits", "faulty_parts") else "_total"
                assert found[f"{key}{suffix}{{{labels}}}"] == value
        states = [key for key in found if key.startswith(f"state{{{labels}") and found[key]]
        assert states == [f'state{{{labels},state="{status["state"]}"}}']


def test_the_command_prints_a_table_or_json(mixed, headrace, refusing):
    address = f"{LOOPBACK}:{mixed.port}"
    rows = [
        line.split() for line in headrace("connect status --address", address).text.splitlines()
    ]
    assert rows[0] == ["NAME", "KIND", "STATE", "MESSAGES", "LAG", "DEAD-LETTERS", "GAPS", "ERROR"]
    assert rows[1] == ["show", "stdout", "running", "3", "0", "0", "0", "-"]
    assert rows[2][:4] == ["strict", "stdout", "failed", "1"]
    assert " ".join(rows[2][7:]) == mixed.status("strict")["error"]
    assert rows[3] == ["lenient", "stdout", "running", "2", "0", "1", "0", "-"]

    # It needs none of the config's secrets, and goes through no proxy.
    headrace.environment["http_proxy"] = f"http://{refusing}"
    headrace.file("c.yaml", f"status_listen: {address}\nserver: {{token: {{env: GONE}}}}".encode())
    whole = json.loads(mixed.page("/status").text)
    assert headrace.json("connect status c.yaml") == whole
    assert json.loads(headrace("--json connect status c.yaml").data) == whole


def test_the_command_shows_the_last_gap(new_connect, headrace, client, orders):
    client.send(orders, [b"first"])
    connect = new_connect(SHOW).start()
    connect.wait_for(messages=1)
    connect.stop()
    client.send(orders, [b"lost", b"lost", b"last"])
    client.call(Command.TRIM, identifiers(*orders) + u32(0) + u64(3))
    gap = connect.start().wait_for(messages=1, gaps=1, gap_offsets=2)["last_gap"]
    lines = headrace("connect status --address", f"{LOOPBACK}:{connect.port}").text.splitlines()
    assert lines[1].split()[6] == "1"
    assert lines[2:] == [f"The last gap of show: {gap}"]


@pytest.mark.settings({"http_listen": f"{LOOPBACK}:0"})
def test_the_command_says_why_there_is_no_status(headrace, server, refusing):
    assert "check that `headrace connect`" in headrace.refusal("connect status --address", refusing)
    other = f"{LOOPBACK}:{server.http_port}"
    assert "is not `headrace connect`" in headrace.refusal("connect status --address", other)
    for listen, cause in ("off", "is off"), (f"{LOOPBACK}:0", "with port 0"):
        headrace.file("c.yaml", f"status_listen: {listen}".encode())
        assert cause in headrace.refusal("connect status c.yaml", code=2)


def test_health_follows_the_server(new_connect, server, orders):
    connect = new_connect({**SHOW, "backoff_max": "20ms"}).start()
    connect.wait_for(state="running")
    assert connect.page("/health")[::2] == (200, "ok\n")
    server.stop()
    assert connect.wait_for(state="retrying")["error"]
    assert connect.page("/health")[::2] == (503, "show: retrying\n")
    assert "iggy:iggy" not in connect.page("/status").text + connect.log
    server.start()
    assert connect.wait_for(state="running", error=None)["failures"] > 0
    assert connect.page("/health").code == 200


def test_other_requests_are_refused(new_connect, orders):
    connect = new_connect(SHOW).start()
    assert connect.page("/").code == 404
    assert connect.page("/status", "POST").code == 405
    assert connect.page("/metrics?name=a", "HEAD")[::2] == (200, "")
    with socket.create_connection((LOOPBACK, connect.port), DEADLINE_SECONDS) as peer:
        peer.sendall(b"GET /status HTTP/1.1\r\nno colon\r\n\r\n")
        assert peer.recv(12) == b"HTTP/1.1 400"


def test_idle_connections_neither_keep_the_listener_nor_hold_up_a_stop(new_connect, orders):
    connect = new_connect(SHOW).start()
    with ExitStack() as stack:
        for _ in range(80):
            stack.enter_context(socket.create_connection((LOOPBACK, connect.port)))
        assert connect.status()["name"] == "show"
        connect.stop()


def test_the_listener_may_be_off_but_a_given_port_may_not_be_taken(new_connect, client, orders):
    first = new_connect(SHOW).start()
    address = f"{LOOPBACK}:{first.port}"
    second = new_connect(SHOW, config={"status_listen": address})
    second.status_listen = None
    assert f"listen on {address}: Address already in use" in second.run(code=1)
    first.stop()
    assert second.start().port == first.port
    second.stop()

    second.config = {"status_listen": "off"}
    second.launch()
    second.wait_for_log("show: ")
    second.stop()
    assert "status and metrics" not in second.log
