"""The command, its config file, and the values that come from outside that."""

import json
import re
import shutil
import subprocess

import pytest

from harness import CHECKOUT
from harness.command import Headrace, console_steps
from harness.library import run
from harness.server import BINARY
from harness.waiting import wait_until

SHOW = {"name": "show", "sink": "stdout", "topic": "shop/orders", "config": {"format": "payload"}}
ITEM = "connectors:\n  - name: a\n    sink: stdout\n    topic: shop/orders\n"
HTTP = ITEM.replace("stdout", "http") + "    config:\n"
HTTP_URL = HTTP + "      url: http://127.0.0.1:1/\n"
KAFKA = "connectors:\n  - name: a\n    source: kafka\n    config: {broker: 127.0.0.1:1}\n"
MANUAL = (CHECKOUT / "docs" / "connectors.md").read_text()
EXAMPLES = dict(re.findall(r"```yaml\n# (\S+)\n(.*?)```", MANUAL, re.DOTALL))


def refusal(offline: Headrace, config: str | bytes) -> str:
    offline.file("c.yaml", config.encode() if isinstance(config, str) else config)
    return offline.refusal("connect --check c.yaml", code=2).removeprefix("headrace: ")


@pytest.mark.parametrize(
    ("config", "line", "cause"),
    [
        ("", 1, "connectors: expected a list"),
        ("- name: a\n", 1, 'expected lines of the form "key: value"'),
        ("connectors: []\n", 1, "connectors: expected a list of at least one"),
        ("connectors:\n  name: a\n", 1, 'like "- name: x"'),
        ("connectors:\n  - a\n", 2, "expected lines of the form"),
        ("conectors:\n", 1, 'unknown key "conectors"; did you mean "connectors"?'),
        (ITEM + "log_level: loud\n", 5, "log_level: expected debug, info, warn or error"),
        (ITEM + "status_listen: 8081\n", 5, "status_listen: '8081' is not HOST:PORT"),
        (ITEM + "server:\n  username: a\n", 6, 'did you mean "user"?'),
        (ITEM + "server:\n  user: a\n", 6, "user: needs a password"),
        (ITEM + "server:\n  token: a\n  password: b\n", 6, "token: goes with neither"),
        (ITEM + "server:\n  url: http://127.0.0.1:1\n", 6, "url: "),
        (ITEM + "    topic: a/b\n", 5, 'duplicate key "topic", first on line 4'),
        (ITEM + "    dead_leter: a/b\n", 5, 'did you mean "dead_letter"?'),
        (ITEM + "    dead_letter: dead\n", 5, "dead_letter: expected STREAM/TOPIC"),
        (ITEM + "    dead_letter: shop/orders\n", 5, "may not be the connector's own topic"),
        (ITEM + "    source: kafka\n", 2, 'either "source: KIND" or "sink: KIND"'),
        (ITEM + "    enabled: maybe\n", 5, "enabled: expected true or false"),
        (ITEM + "    enabled:\n", 5, "enabled: has no value"),
        (ITEM + "    enabled: false\n", 1, "connectors: none is enabled"),
        (ITEM + "    batch_length: 0\n", 5, "batch_length: expected a whole number from 1"),
        (ITEM + "    batch_length: [1]\n", 5, "batch_length: expected one value"),
        (ITEM + "    backoff_min: 5\n", 5, "durations look like"),
        (ITEM + "    backoff_min: 2s\n    backoff_max: 1s\n", 6, "less than backoff_min"),
        (
            f"\ufeff{ITEM}    backoff_min: 1 Minute\n    backoff_max: 59S\n".replace("\n", "\r\n"),
            6,
            "less than backoff_min",
        ),
        (ITEM + "    backoff_max: 7 days\n", 5, 'a duration from 1ms to 1h, not "7 days"'),
        (ITEM.replace("shop/orders", '"shop/a\\e[2J"'), 4, "another control character"),
        (ITEM + "    config: payload\n", 5, "config: expected lines of the form"),
        (ITEM + "    config:\n      fromat: payload\n", 6, 'did you mean "format"?'),
        (ITEM + ITEM.removeprefix("connectors:\n"), 5, "name: the connector at c.yaml:2 has it"),
        (ITEM.replace("name: a\n    ", ""), 2, 'the key "name" is missing'),
        (ITEM.replace("name: a", "name: a b"), 2, "name: may hold only letters"),
        (ITEM.replace("name: a", f"name: {'a' * 101}"), 2, "name: expected text of 1 to 100"),
        (ITEM.replace("stdout", "postgress"), 3, 'did you mean "postgres"?'),
        (ITEM.replace("stdout", "s3"), 3, 'sink: unknown kind "s3"; expected one of '),
        (ITEM.replace("sink", "source"), 3, 'source: unknown kind "stdout"'),
        (ITEM.replace("    topic: shop/orders\n", ""), 2, 'the key "topic" is missing'),
        (ITEM.replace("shop/orders", "shop"), 4, "topic: expected STREAM/TOPIC"),
        (ITEM.replace("shop/orders", "shop/@1"), 4, "topic: expected names, not ids"),
        (ITEM.replace("orders", "${MISSING}"), 4, "the environment variable MISSING is not set"),
        (ITEM.replace("shop/orders", "{env: MISSING}"), 4, "variable MISSING is not set"),
        (ITEM.replace("orders", "${A:-b}"), 4, "expected ${NAME}"),
        (ITEM.replace("shop/orders", "{file: gone}"), 4, 'topic: open "gone": No such file'),
        (ITEM.replace("shop/orders", "{file: /dev/zero}"), 4, "is larger than 1MiB"),
        (ITEM.replace("shop/orders", "{file: [a]}"), 4, "expected {env: NAME} or {file: PATH}"),
        (ITEM + "    config: {format: ${A}}\n", 5, "quote a value with ${"),
        (KAFKA + "    batch_length: 5\n", 5, "batch_length: only a sink has this key"),
        (KAFKA + "    topic: shop/\n", 5, "topic: the topic's name must be 1 to 255 bytes"),
        (KAFKA.replace("kafka", "fluss"), 2, 'the key "topic" is missing'),
        (HTTP, 5, 'config: the key "url" is missing'),
        (HTTP + "      method: put\n      url: ftp://127.0.0.1:1/\n", 7, "url: "),
        (HTTP_URL + "      headers:\n        A: b\n        C:\n", 9, "a name has no value"),
        (HTTP_URL + "      headers: {a=b: c}\n", 7, "may neither be empty nor hold ="),
        (HTTP_URL + '      headers: {a: "b\\nc"}\n', 7, "holds a line break"),
        (HTTP_URL + '      headers: {a: "b\\0"}\n', 7, "holds a zero byte"),
        ("log_level:\u00a0info\n" + ITEM, 2, "a no-break space follows the colon"),
        (ITEM + "\ttopic: a\n", 5, "indent with spaces, not tabs"),
        (ITEM + "    config: &a {}\n", 5, "anchors, aliases and tags are not supported"),
        (ITEM + "    transforms: &a []\n", 5, "anchors, aliases and tags are not supported"),
        (ITEM + "---\n" + ITEM, 5, "a second document"),
        (ITEM.encode() + b"# caf\xe9\n", 5, "save the file as UTF-8"),
        pytest.param("a: " + "[" * 100_000, 1, "nest more than 32 deep", id="deep"),
        pytest.param("a: [" + "1," * 1001 + "]", 1, "more than 1000 items", id="long"),
    ],
)
def test_a_wrong_config_is_refused_with_its_line_and_the_cause(offline, config, line, cause):
    message = refusal(offline, config)
    assert message.startswith(f"c.yaml:{line}: ")
    assert cause in message


def test_a_config_and_its_values_have_bounds(offline):
    assert "is larger than 1MiB" in refusal(offline, ITEM + "#" * 2**20)
    offline.file("big", b"x" * 2**20)
    many = ", ".join(["{file: big}"] * 17)
    assert "16MiB in all" in refusal(offline, f"{ITEM}    transforms: [delete_fields: [{many}]]")
    assert "No such file" in offline.refusal("connect gone.yaml", code=2)
    assert "CONFIG is missing" in offline.refusal("connect", code=2)


@pytest.mark.parametrize(
    "config",
    [
        ITEM + "server: {password: one,hunter2}\n",
        ITEM + "server:\n  password:hunter2: a\n",
        ITEM + "server: iggy://iggy:hunter2@127.0.0.1:1\n",
        ITEM + "server:\n  url: iggy://iggy:hunter2@127.0.0.1:1?what=ever\n",
        ITEM + "server:\n  password: a${hunter2\n",
        ITEM + "server:\n  password: [hunter2]\n",
        ITEM + "    batch_length: ${SECRET}\n",
        ITEM.replace("stdout", "{env: SECRET}"),
        HTTP + "      url: hunter2\n",
        HTTP_URL + "      headers: {Authorization: one,hunter2}\n",
    ],
)
def test_no_error_repeats_a_secret(offline, config):
    offline.environment["SECRET"] = "hunter2"
    assert "hunter2" not in refusal(offline, config)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + ITEM.replace("\n", "\r\n"),
        ITEM.replace("stdout", "STDOUT") + "    enabled: Yes\nlog_level: INFO\nstatus_listen: Off",
        "connectors:\n- config:\n  topic: shop/orders\n  transforms:\n  sink: stdout\n  name: a\n",
        ITEM + "    backoff_min: 1min\nserver:\n",
        ITEM + "  - {name: b, enabled: no, sink: http, config: {url: {env: MISSING}}}\n",
        ITEM + "    config:\n      format:\n        env: FORMAT\n",
    ],
)
def test_a_config_may_be_written_in_many_ways(headrace, orders, text):
    headrace.environment["FORMAT"] = "Payload"
    headrace.file("c.yaml", text.encode())
    assert re.findall(r"INFO +(.*)", headrace("connect c.yaml --check").errors) == ["a: ok"]


@pytest.mark.parametrize("topic", [None, "copies", "copies/eu.*"])
@pytest.mark.usefixtures("librdkafka")
def test_a_source_that_names_its_topics_needs_no_whole_topic(new_connect, refusing, topic):
    item = {"name": "a", "source": "kafka", "config": {"broker": refusing, "kafka_timeout": "50ms"}}
    connect = new_connect(item | ({"topic": topic} if topic else {})).start()
    assert connect.wait_for(state="retrying", type="source")["topic"] == topic


def test_values_come_from_variables_and_files(new_connect, client, orders):
    fields = {
        "joined": "${A}-${A}$${A}$A$",
        "whole": {"env": "A"},
        "file": {"file": "${NAME}.txt"},
        "again": "${B}",
    }
    connect = new_connect(
        {**SHOW, "transforms": [{"add_fields": fields}]},
        environment={"A": "1", "B": "${A}", "NAME": "two"},
    )
    (connect.directory / "two.txt").write_bytes(b"\xef\xbb\xbfx\n\r\n")
    client.send(orders, [b"{}"])
    connect.start().wait_for(messages=1)
    assert json.loads(connect.output) == {
        "joined": "1-1${A}$A$",
        "whole": "1",
        "file": "x\n",
        "again": "${A}",
    }


def test_flags_and_the_variable_replace_the_configs_server(
    headrace, server, client, orders, refusing
):
    def check(flags: str = "", code: int = 0, **keys: str) -> str:
        headrace.file("c.yaml", json.dumps({"server": keys, "connectors": [SHOW]}).encode())
        return headrace(f"connect --check c.yaml {flags}", code=code).errors

    bare, wrong = f"iggy://{server.address}", f"iggy://iggy:hunter2@{server.address}"
    assert "HEADRACE_URL replaces the url" in check(url=f"iggy://{refusing}", token="hunter2")
    del headrace.environment["HEADRACE_URL"]
    token = client.create_token("connect")
    check(url=server.url)
    check(url=bare, token=token)
    check(url=wrong, password="iggy")
    check(f"--url {bare}", url=f"iggy://{refusing}", user="iggy", password="iggy")
    assert "hunter2" not in check(code=1, url=server.url, password="hunter2")
    headrace.file("password", b"iggy\n")
    headrace.file("token", token.encode())
    check("--password-file password", url=bare, user="iggy", password="hunter2")
    check("--user iggy --password-file password", url=bare, token="hunter2")
    check("--token-file token", url=bare, user="nobody", password="hunter2")


def test_the_server_may_want_tls(tls_server, certificates, tmp_path):
    tls_server.login().create_topic(tls_server.login().create_stream("shop").id, "orders", 1)
    headrace = Headrace(tls_server.url, tmp_path)
    headrace.file("c.yaml", f"{ITEM}server:\n  ca_file: {certificates.authority}".encode())
    assert "a: ok" in headrace("connect --check c.yaml").errors


def test_the_exit_status_says_whether_a_connector_failed(new_connect, client, orders, refusing):
    client.send(orders, [b"two\nlines"])
    assert "no connector is left running" in new_connect(SHOW).run(code=1)

    connect = new_connect(SHOW, {**SHOW, "name": "whole", "config": {}}).start()
    connect.wait_for("show", state="failed")
    connect.wait_for("whole", messages=1)
    connect.stop(code=1)

    away = new_connect(SHOW, url=f"iggy://iggy:iggy@{refusing}")
    assert "connect.yaml:3: show: " in away.run("--check", code=1)
    away.start().wait_for(state="retrying")
    away.stop(code=0)
    new_connect(SHOW, url="http://127.0.0.1:1").run(code=2)


def test_the_help_lists_the_commands_the_kinds_and_their_keys(offline):
    assert re.search(r"^  connect .*\n  kafka-sync ", offline("--help").text, re.MULTILINE)
    text = offline("help connect").text
    assert text == offline("connect --help").text
    kinds = re.findall(r"^  (?:source|sink): (\w+)$", text, re.MULTILINE)
    assert {"kafka", "fluss", "postgres", "http", "jsonl", "stdout"} <= set(kinds)
    for kind in kinds:
        assert f": {kind}`:\n  " in offline(f"connect --help {kind}").text
        assert re.search(rf"[` ]{kind}`", MANUAL)
    assert "  url: text  [required]\n" in offline("help connect http").text
    assert "--address" in offline("help connect status").text
    keys = re.findall(r"^  (\w+): ", text.partition("Keys of")[2], re.MULTILINE)
    assert {"status_listen", "url", "dead_letter"} < set(keys)
    for key in keys:
        assert re.search(rf"[`.]{key}`", MANUAL)


def test_the_server_needs_neither_the_connectors_nor_their_libraries(tmp_path):
    assert not re.search(r"rdkafka|libpq|curl|pcre", run("readelf", "--dynamic", BINARY))
    alone = shutil.copy(BINARY, tmp_path)
    done = subprocess.run([alone, "connect", "--help"], capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert f"there is no {tmp_path}/headrace-connect" in done.stderr


def test_the_manuals_first_example(new_connect, server):
    connect = new_connect(config=EXAMPLES["connectors.yaml"])
    headrace = Headrace(server.url, connect.directory)
    for command, shown in console_steps("connectors.md"):
        if command.endswith("&"):
            connect.start().wait_for(messages=1, lag=0)
            address = f"status_listen: 127.0.0.1:{connect.port}"
            headrace.file("connectors.yaml", f"{connect.config}{address}".encode())
        else:
            assert headrace.shell(command) == shown


def test_the_manuals_secrets(new_connect, server, orders):
    environment = {"BROKER_ADDRESS": server.address, "BROKER_USER": "iggy"}
    connect = new_connect(config=EXAMPLES["secrets.yaml"], environment=environment)
    del connect.environment["HEADRACE_URL"]
    (connect.directory / "password.txt").write_text("iggy\n")
    connect.start().wait_for(state="running")


def test_the_manuals_transforms(new_connect, client, orders):
    before, after = re.findall(r"^\| (?:Before|After) \| `(.*)`", MANUAL, re.MULTILINE)
    client.send(orders, [before.encode()])
    connect = new_connect(config=EXAMPLES["transforms.yaml"]).start()
    line = wait_until(lambda: connect.output, "a line").decode()
    assert re.sub(r"\d{4}-[-\dT:.]{21}Z", "2026-03-01T09:30:00.000000Z", line) == after + "\n"
