"""Arguments, help, connecting, and the examples of the help and the manual."""

import re
import socket
from contextlib import closing

import pytest

from harness import keys
from harness.barriers import Barrier
from harness.command import Headrace, finish
from harness.connection import LOOPBACK
from harness.protocol import HEADER_BYTES, Command, Status
from harness.proxy import SIZE, Proxy
from harness.wire import identifiers, permissions, s8, u32, u64

NOUNS = "stream", "topic", "partition", "group", "offset", "barrier", "user", "token", "client"
SIMPLE = "produce", "consume", "changes", "stats", "ping"
WITH_A_KEY = pytest.mark.settings({"encryption.key": keys.text(keys.key(0))})


def listed(text: str) -> list[str]:
    return re.findall(r"^  (\S+)  ", text.partition("Examples:")[0], re.MULTILINE)


def test_the_help_lists_every_command_and_names_the_default_server(offline):
    others = "serve backup restore check reset-root connect kafka-sync bench help completion"
    assert set(listed(offline("--help").text)) == {*NOUNS, *SIMPLE, *others.split(), "--version"}
    assert offline("help topic create").text == offline("topic create -h").text
    assert offline("help topic").text == offline("topic", code=2).errors
    assert "iggy://iggy:iggy@127.0.0.1:8090" in offline("ping --help").text


@WITH_A_KEY
@pytest.mark.parametrize("name", NOUNS + SIMPLE)
def test_every_example_in_the_help_works(headrace, client, name):
    headrace.file("old.txt", b"old secret")
    headrace.file("new.txt", b"new secret")
    headrace.file("orders.txt", b"a\nb\n")
    verbs = listed(headrace(name, "--help").text) if name in NOUNS else [""]
    assert verbs
    for verb in verbs:
        text = headrace(f"{name} {verb} --help").text
        for example in text.split("Examples:\n")[1].split("\n\n")[0].splitlines():
            assert f"headrace {name} {verb}".strip() in example
            for stream in client.streams():
                if stream.name != "kafka":  # which holds the cuts
                    client.delete_stream(stream.id)
            topic = client.make_topic("orders", 2)
            client.send(topic, [b"1", b"2", b"3"])
            client.create_group(topic, "mailers")
            if name == "barrier" or "cut:" in example:
                Barrier(client).define(topic, client.make_topic("payments")).trigger()
            if name == "group":
                offset = s8("billing") + identifiers(*topic) + u32(0) + u64(1)
                client.call(Command.COMMIT_KAFKA_OFFSETS, offset)
            if name == "user":
                for user in client.users()[1:]:
                    client.delete_user(user.id)
                client.create_user("alice", "old secret", permissions(streams={0: ["poll"]}))
            if "laptop" not in client.tokens():
                client.create_token("laptop")
            headrace.shell(example)


@WITH_A_KEY
@pytest.mark.parametrize(
    "page", ["command-line.md", "backups.md", "changes.md", "cuts.md", "encryption.md"]
)
def test_the_manual_shows_what_its_examples_print(headrace, page):
    headrace.follow(page)


@pytest.mark.parametrize(
    ("words", "hint"),
    [
        ("topics list", 'did you mean "topic"?'),
        ("topic describe a/b", 'did you mean "get"?'),
        ("topic --partitions 2 create a/b", "a verb must come before --partitions"),
        ("topic create", "STREAM/TOPIC is missing"),
        ("topic create shop", "expected STREAM/TOPIC"),
        ("topic create shop/", "topic's name must be 1 to 255 bytes"),
        (f"topic get {'x' * 256}/b", "stream's name must be 1 to 255 bytes"),
        ("topic create shop/@1", "'\\@1'"),
        ("topic get @4294967296/b", "id is too large"),
        ("topic create a/b --partitons 2", "did you mean --partitions?"),
        ("topic create a/b --partitions 0", "--partitions: expected a whole number from 1"),
        ("topic create a/b --expiry 7", "durations look like"),
        ("topic create a/b --option x", "KEY=VALUE"),
        ("topic update a/b", "say what to change"),
        ("stream update a", "--name"),
        ("stream delete shop/orders", "expected a stream, not the topic"),
        ("stream list --config x", "unknown flag --config"),
        ("group get a/b", "GROUP is missing"),
        ("group get", "GROUP is missing"),
        ("group get a b", "expected STREAM/TOPIC"),
        ("group reset g", "say what to read next"),
        ("group reset g -p 0 --next 0", "--partition needs a topic"),
        ("offset get a/b --consumer c --kafka", "--kafka goes with --group"),
        ("offset get a/b", "--group or --consumer"),
        ("offset get a/b -g x --consumer y", "not both"),
        ("offset set a/b -g x", "--next"),
        ("user update bob", "say what to change"),
        ("user create bob hunter2", "too many arguments"),
        ("user create bob --password hunter2", "--new-password-file"),
        ("user grant bob", "GRANT is missing"),
        ("user grant bob sned", 'did you mean "send"?'),
        ("user grant bob send,", 'unknown right ""'),
        ("user grant bob read_users:shop", "no right on a stream"),
        ("user grant bob read_streams:shop/orders", "no right on a topic"),
        ("produce a/b -k x -K :", "not both"),
        ("produce a/b -k x -H kafka.key=y", "the key takes the names"),
        (f"produce a/b -K : -H {'n' * 248}=y", "247 bytes at most"),
        ("produce a/b -H a=1 -H a=2", "given twice"),
        ("produce a/b -H a=", "1 to 255 bytes"),
        ("consume a/b -g x -p 0", "use --consumer"),
        ("consume a/b --json -K :", "leave out --key-separator"),
        ("consume a/b --from yesterday", "earliest, latest"),
        ("consume a/b --from -5", "earliest, latest"),
        ("consume a/b --from 2026-02-30", "a real date"),
        ("consume a/b --from 2026-03-01T09:30:00", "with its zone"),
        ("consume a/b --from 2026-03-01T24:00:00Z", "a real date"),
        ("consume a/b --until 5", "expected end"),
        ("consume a/b --until cut:", "--until: the barrier group's name must be"),
        (f"consume a/b --from cut:{'x' * 600}", "--from: the barrier group's name must be"),
        ("consume a/b --from cut:sales:0", "a number from 1 on"),
        ("group reset g --next cut:sales:latest", "cut:GROUP is the newest"),
        ("changes --since cut:sales", "is not a time"),
        ("barrier define sales", "name its topics"),
        ("barrier define a:b -t a/b", "no colon"),
        ("barrier define sales -t shop", "--topic: expected STREAM/TOPIC"),
        ("barrier define sales -t a/b --interval 10ms", "--interval"),
        ("barrier define sales -t a/b --retained-cuts 101", "from 1 to 100"),
        ("barrier create sales", 'did you mean "define"?'),
        ("barrier list sales --offsets --consumers", "not both"),
        ("barrier list --offsets", "name the group"),
        ("barrier trigger", "GROUP is missing"),
        ("ping --password=hunter2", "--password-file"),
        ("ping --user bob", "no terminal"),
        ("ping --user bob --token-file x", "neither"),
        ("ping --url http://iggy:hunter2@127.0.0.1:0", "iggy://"),
        ("ping iggy://iggy:hunter2@127.0.0.1:0", "must follow --url"),
        ("iggy://iggy:hunter2@127.0.0.1:0 ping", "must follow --url"),
        ("consume iggy://iggy:hunter2@127.0.0.1:0", "must follow --url"),
    ],
)
def test_bad_usage_is_explained_before_connecting(offline, words, hint):
    errors = offline.refusal(words, code=2)
    assert hint in errors
    assert "hunter2" not in errors


def test_flags_go_anywhere_and_beat_the_variable(offline, server, client):
    client.create_stream("shop")
    offline(f"--url {server.url} topic --json create -p2 shop/a")
    offline(f"topic create shop/b --partitions=3 --url={server.url}")
    offline(f"--url {server.url} stream create -- --help")
    assert [topic.partition_count for topic in client.topics("shop")] == [2, 3]
    assert client.stream("--help")


def test_other_variables_do_not_act_as_flags(headrace, client):
    client.create_stream("shop")
    headrace.environment |= {"HEADRACE_PARTITIONS": "5", "HEADRACE_JSON": "1"}
    assert headrace("topic create shop/a") == (b"Created the topic shop/a.\n", "")
    assert client.topic(("shop", "a")).partition_count == 1


def test_a_failure_to_connect_says_what_to_try_and_keeps_the_secret(offline, server):
    secret = offline.file("secret", b"hunter2")
    for flags, hint in (
        ("", "check that the server runs"),
        (f"--url iggy://iggy:hunter2@{server.address}", "give a user and password"),
        (f"--url {server.url} --password-file {secret}", "give a user and password"),
        (f"--url {server.url} --token-file {secret}", "headrace token create"),
        (f"--url iggy://{server.address}", "log in with"),
        ("--password-file hunter2", "--password-file: cannot open the file"),
    ):
        errors = offline.refusal(f"stream list {flags}")
        assert hint in errors
        assert "hunter2" not in errors


def test_a_silent_server_is_given_up_on(offline):
    with socket.create_server((LOOPBACK, 0)) as silent:
        url = f"iggy://a:b@{LOOPBACK}:{silent.getsockname()[1]}"
        assert "check that the server runs" in offline.refusal(f"ping --timeout 50ms --url {url}")


@pytest.mark.parametrize("form", [b"%s", b"%s\n", b"\xef\xbb\xbf%s\r\n"])
def test_a_password_or_token_comes_from_a_file(offline, server, client, form):
    client.create_user("bob", "p@ss %41:/")
    password = offline.file("password", form % b"p@ss %41:/")
    token = offline.file("token", form % client.create_token("laptop").encode())
    for flags, user in (
        (f"--url iggy://{server.address} --user bob --password-file {password}", "bob"),
        (f"--url iggy://bob@{server.address} --password-file {password}", "bob"),
        (f"--url iggy://{server.address} --token-file {token}", "iggy"),
    ):
        assert offline.json(f"client get {flags}")["user"] == user


def test_a_password_is_asked_for_without_an_echo(headrace, client, terminal):
    client.create_user("bob", "hunter2")
    streams = {"stdin": terminal.device, "stderr": terminal.device}
    with headrace.start("client get --user bob", **streams) as process:
        terminal.wait_for("Password: ")
        terminal.type(b"hunter2\n")
        assert "bob" in finish(process).text
    terminal.wait_for("\n")
    assert "hunter2" not in terminal.shown


def test_tls_trusts_the_authority_in_a_file(tls_server, certificates, tmp_path):
    headrace = Headrace(tls_server.url, tmp_path)
    assert headrace.json("ping --ca-file", certificates.authority)["round_trip_us"] > 0
    assert "--ca-file" in headrace.refusal(f"ping --url {tls_server.url}?tls=true")
    assert "--ca-file" in headrace.refusal("ping --timeout 2s")


def test_output_that_cannot_be_written_is_a_failure(headrace, client, topic):
    client.send(topic, [b"x"])
    for words in ("stats", "consume shop/events --until end"):
        with open("/dev/full", "w") as full, headrace.start(words, stdout=full) as process:
            assert "standard output" in finish(process, 1).errors


@pytest.mark.parametrize(
    ("command", "status"),
    [("changes", Status.INVALID_COMMAND), ("stream create a --random-key", Status.UNKNOWN_OPTION)],
)
def test_what_iggy_lacks_is_said_to_need_headrace(server, tmp_path, command, status):
    def answer_as_iggy(frame: bytearray) -> bytes:
        if b"+headrace" in frame:  # the login's, which then announces no extension
            return frame.replace(b"+headrace", b"+upstream")
        frame[SIZE], frame[216:220] = u32(HEADER_BYTES), u32(status)
        return frame[:HEADER_BYTES]

    with closing(Proxy(server)) as proxy:
        proxy.change = answer_as_iggy
        headrace = Headrace(f"iggy://iggy:iggy@{proxy.address}", tmp_path)
        assert "needs a Headrace server" in headrace.refusal(command)
