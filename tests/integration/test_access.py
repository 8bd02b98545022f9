"""Every row of every front end's table: without a login, after one was revoked, and with each
single flag at each scope. A row without a case in `harness.operations` fails the first test."""

import re
from contextlib import ExitStack, closing

import pytest

from harness import CHECKOUT, operations
from harness.api import WITH_HTTP, Api
from harness.client import Client, EvictedError, RefusedError
from harness.kafka_client import WITH_KAFKA, Code, KafkaClient, api_key, errors_in
from harness.kafka_sasl import log_in, shake_hands
from harness.operations import (
    ANYONE,
    LOGIN,
    ONCE_LOGGED_IN,
    PATH,
    STREAM,
    TOPIC,
    Case,
    World,
    request_of,
)
from harness.protocol import READ_OPERATION, Command, Reason, Status
from harness.server import ROOT
from harness.session_client import SessionClient
from harness.wire import permissions

SETTINGS = WITH_HTTP | WITH_KAFKA | {"root.username": ROOT[0], "root.password": ROOT[1]}
NOT_LOGGED_IN, DENIED = "not logged in", "denied"

GROUPS = {"use groups"}
SEND = {"see", "send"}
POLL = GROUPS | {"see", "poll"}
READ_TOPIC = POLL | {"read topic"}
MANAGE_TOPIC = READ_TOPIC | SEND | {"manage topic"}
READ_TOPICS = READ_TOPIC | {"list topics"}
MANAGE_TOPICS = READ_TOPICS | MANAGE_TOPIC | {"create topics"}
READ_STREAM = READ_TOPICS | {"read stream"}
MANAGE_STREAM = READ_STREAM | MANAGE_TOPICS | {"manage stream"}

TOPIC_RIGHTS = {"manage_topic": MANAGE_TOPIC, "read_topic": READ_TOPIC, "poll": POLL, "send": SEND}
WIDE_RIGHTS = {
    "manage_topics": MANAGE_TOPICS,
    "read_topics": READ_TOPICS,
    "poll": POLL,
    "send": SEND,
}
STREAM_RIGHTS = WIDE_RIGHTS | {"manage_stream": MANAGE_STREAM, "read_stream": READ_STREAM}
GLOBAL_RIGHTS = WIDE_RIGHTS | {
    "manage_servers": {"read server", "manage server"},
    "read_servers": {"read server"},
    "manage_users": {"read users", "manage users"},
    "read_users": {"read users"},
    "manage_streams": MANAGE_STREAM | {"list streams", "create streams"},
    "read_streams": READ_STREAM | {"list streams"},
}
EVERY_RIGHT = set().union(*GLOBAL_RIGHTS.values())
GRANTS = {
    "no permissions": (None, set()),
    "no flags": (permissions(), set()),
    "another stream": (permissions(streams={0: STREAM_RIGHTS}), GROUPS),
    "another topic": (permissions(topics={(STREAM, 1): TOPIC_RIGHTS}), GROUPS),
    "the same topic id elsewhere": (permissions(topics={(0, TOPIC): TOPIC_RIGHTS}), GROUPS),
    "a narrow grant beside a wide one": (permissions("poll", topics={PATH: ["send"]}), POLL | SEND),
    "every flag": (permissions(*GLOBAL_RIGHTS), EVERY_RIGHT),
    **{f"global {f}": (permissions(f), r) for f, r in GLOBAL_RIGHTS.items()},
    **{f"stream {f}": (permissions(streams={STREAM: [f]}), r) for f, r in STREAM_RIGHTS.items()},
    **{f"topic {f}": (permissions(topics={PATH: [f]}), r) for f, r in TOPIC_RIGHTS.items()},
}


def iggy_table(name: str) -> set[tuple[int, int]]:
    """Each row's operation and code. No command lists them, so they are read from the source."""
    headers = "".join(path.read_text() for path in (CHECKOUT / "src/wire/iggy").glob("*.h"))
    numbers = dict(re.findall(r"\b((?:IGGY|EXTENSION)_\w+) = (\d+),", headers))
    source = (CHECKOUT / "src/server/iggy/commands.c").read_text()
    tables = dict(re.findall(r"struct command (\w+)\[\] = \{(.*?)^\};", source, re.S | re.M))
    assert tables.keys() == {"commands_of_both", "commands_of_0_9", "commands_of_0_10"}
    rows = set()
    for line in filter(str.strip, tables[name].splitlines()):
        (constant,) = set(re.findall(r"\b(?:IGGY|EXTENSION)_\w+", line)) - {"IGGY_OP_READ"}
        number = int(numbers[constant])
        rows.add((number, 0) if constant.startswith("IGGY_OP_") else (READ_OPERATION, number))
    return rows


def iggy_row(case: Case) -> tuple[int, int]:
    command = case.operation
    return command.operation, command.code if command.operation == READ_OPERATION else 0


class Iggy09:
    """Like the other front ends: `connect` takes a name and a password, a token, or nothing, and
    `ask` gives None for a success."""

    table = "commands_of_0_9"

    def __init__(self, world: World, _stack: ExitStack):
        self.world = world
        self.rows = iggy_table("commands_of_both") | iggy_table(self.table)
        self.cases = [case for case in operations.IGGY if iggy_row(case) in self.rows]
        self.covered = set(map(iggy_row, self.cases))

    def connect(self, *credentials: str) -> Client:
        server = self.world.server
        return server.login(*credentials) if credentials else server.connect()

    def exchange(self, client: Client, case: Case) -> None:
        reply = client.exchange(client.request(case.operation, request_of(case, self.world)))
        assert not case.operation.has_result_section or reply[:4] == bytes(4)

    def ask(self, client, case: Case):
        try:
            self.exchange(client, case)
        except RefusedError as error:
            known = {Status.UNAUTHENTICATED: NOT_LOGGED_IN, Status.UNAUTHORIZED: DENIED}
            return known.get(error.status, error.status)
        except EvictedError as error:
            return NOT_LOGGED_IN if error.reason == Reason.NO_SESSION else error.reason
        return None


class Iggy010(Iggy09):
    table = "commands_of_0_10"

    def connect(self, *credentials: str) -> SessionClient:
        client = SessionClient(self.world.server).login(*credentials)
        if not credentials:  # only a login picks the dialect
            client.call(Command.LOGOUT)
        return client

    def exchange(self, client: SessionClient, case: Case) -> None:
        if case.operation is Command.LOGIN:
            client.login()
            return
        request = client.request(case.operation, request_of(case, self.world), self.world.context)
        client.connection.write(request)
        if case.operation is Command.CANCEL_POLL:  # only a refusal is answered
            ping = client.request(Command.PING)
            ping.number = request.number
            client.connection.write(ping)
        client.reply_to(request)


class Kafka:
    cases = operations.KAFKA

    def __init__(self, world: World, stack: ExitStack):
        self.world, self._stack = world, stack
        self.rows = {api.api_key for api in self.connect().call("ApiVersions").api_keys}
        self.covered = {api_key(case.operation) for case in self.cases}

    def connect(self, *credentials: str) -> KafkaClient:
        kafka = self._stack.enter_context(closing(KafkaClient(self.world.server.kafka_port)))
        return log_in(kafka, *("alice", *credentials)[-2:]) if credentials else kafka

    def ask(self, kafka: KafkaClient, case: Case):
        try:
            if case.operation == "SaslAuthenticate":
                shake_hands(kafka, "PLAIN")
            reply = kafka.call(case.operation, **request_of(case, self.world))
            if errors := errors_in(reply):
                kafka.call("ApiVersions")  # a refusal for lack of a login ends the connection
        except ConnectionError:
            return NOT_LOGGED_IN
        if case.operation == "JoinGroup":
            self.world.member_id = reply.member_id
        denials = {
            "read server": {Code.CLUSTER_AUTHORIZATION_FAILED},
            "use groups": {Code.GROUP_AUTHORIZATION_FAILED},
            "poll": {Code.GROUP_AUTHORIZATION_FAILED, Code.TOPIC_AUTHORIZATION_FAILED},
        }.get(case.right, {Code.TOPIC_AUTHORIZATION_FAILED})
        if errors:
            return DENIED if errors <= denials else errors
        return DENIED if case.lists and repr(case.lists) not in repr(reply) else None


class Http:
    cases = operations.HTTP

    def __init__(self, world: World, _stack: ExitStack):
        self.world = world
        documented = Api(world.server).contract.operations
        self._routes = {op["operationId"]: (*route, op) for route, op in documented.items()}
        assert len(self._routes) == len(documented)
        self.rows, self.covered = set(self._routes), {case.operation for case in self.cases}

    def connect(self, *credentials: str) -> Api:
        api = Api(self.world.server)
        return api.login(*credentials) if credentials else api

    def ask(self, api: Api, case: Case):
        method, template, operation = self._routes[case.operation]
        assert bool(operation["security"]) == (case.right != ANYONE)
        path = template.format(**operations.HTTP_PARAMETERS)
        request = request_of(case, self.world)
        if "requestBody" in operation:
            reply = api.call(method, path, request)
        else:
            reply = api.call(method, path, **request or {})
        known = {(401, "unauthenticated"): NOT_LOGGED_IN, (403, "unauthorized"): DENIED}
        return known.get(reply.error, reply.error) if reply.status >= 300 else None


@pytest.fixture(params=[Iggy09, Iggy010, Kafka, Http])
def front(request, new_server):
    server = new_server(SETTINGS | {"connections.login_timeout": "10min"}, dev=False)
    server.start()
    with ExitStack() as stack:
        yield request.param(World(server, aims_at_kafka=request.param is Kafka), stack)


def test_every_row_has_a_case_that_root_may_run_and_a_stranger_only_if_it_is_open(front):
    assert front.covered == front.rows
    before = front.world.state()
    closed = [case for case in front.cases if case.right != ANYONE]
    for case in closed:
        assert front.ask(front.connect(), case) == NOT_LOGGED_IN, case
    assert front.world.state() == before

    root = front.connect(*ROOT)
    for case in front.cases:
        assert front.ask(root if case in closed else front.connect(), case) == case.answer, case


def test_a_revoked_session_can_do_nothing(front):
    world = front.world
    world.root.update_permissions("alice", permissions(*GLOBAL_RIGHTS))
    alice = world.server.login("alice", "secret")
    for case in front.cases:
        if case.right not in (ANYONE, ONCE_LOGGED_IN):
            revoked = front.connect(alice.create_token("leaked"))
            alice.delete_token("leaked")
            before = world.state()
            assert front.ask(revoked, case) == NOT_LOGGED_IN, case
            assert world.state() == before, case


def test_a_grant_allows_its_operations_and_no_others(front):
    world = front.world
    cases = [case for case in front.cases if case.right != ANYONE]
    assert {case.right for case in cases} <= EVERY_RIGHT | {ONCE_LOGGED_IN, LOGIN, "root"}
    for grant, (flags, rights) in GRANTS.items():
        alice = front.connect("alice", "secret")  # while she has the rights of the last round
        world.root.update_permissions("alice", flags)
        allowed = [case for case in cases if case.right in rights | {ONCE_LOGGED_IN, LOGIN}]

        before = world.state()
        for case in cases:
            if case not in allowed:
                assert front.ask(alice, case) == DENIED, (grant, case)
        assert world.state() == before, grant

        for case in allowed:
            assert front.ask(alice, case) == case.answer, (grant, case)
        if rights:
            world.arrange()
