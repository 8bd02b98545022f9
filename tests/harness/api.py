"""A client of the HTTP API that holds every reply against the server's own OpenAPI document."""

import base64
import functools
import http.client
import json
import re
import select
import socket
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlencode

from jsonschema import Draft202012Validator

from harness.connection import LOOPBACK
from harness.server import ROOT, Server
from harness.waiting import DEADLINE_SECONDS
from harness.wire import TopicPath

WITH_HTTP = {"http_listen": f"{LOOPBACK}:0"}


def encoded(data: bytes) -> str:
    return base64.b64encode(data).decode()


def path_of(topic: TopicPath, rest: str = "") -> str:
    stream, name = (quote(str(part), safe="") for part in topic)
    return f"/streams/{stream}/topics/{name}{rest}"


def payloads(polled: Mapping) -> list[bytes]:
    return [base64.b64decode(m["payload"], validate=True) for m in polled["messages"]]


def _closed(schema: Any) -> Any:
    """The document lets later releases add members. This one must have none that it omits."""
    if isinstance(schema, list):
        return [_closed(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    closing = {"additionalProperties": False} if "properties" in schema else {}
    return {key: _closed(value) for key, value in schema.items()} | closing


def _no_repeats(members: list[tuple[str, Any]]) -> dict:
    assert len(dict(members)) == len(members), f"a key is repeated in {members}"
    return dict(members)


def parse(text: bytes | str) -> Any:
    return json.loads(text, object_pairs_hook=_no_repeats)


class Contract:
    def __init__(self, text: bytes):
        self.document = parse(text)
        self._components = _closed(self.document["components"])
        self.operations = {
            (method.upper(), path): operation
            for path, item in self.document["paths"].items()
            for method, operation in item.items()
        }

    def operation(self, method: str, target: str) -> dict | None:
        path = target.partition("?")[0]
        matches = [
            (template.count("{"), operation)
            for (verb, template), operation in self.operations.items()
            if verb == method and re.fullmatch(re.sub(r"{\w+}", "[^/]+", template), path)
        ]
        return min(matches, key=lambda match: match[0])[1] if matches else None

    def validate(self, value: Any, schema: Mapping) -> None:
        Draft202012Validator(_closed(schema) | {"components": self._components}).validate(value)

    def read(self, method: str, target: str, status: int, media_type: str | None, body: bytes):
        """The content of a reply, which must be one that the document allows."""
        operation = self.operation(method, target)
        if method == "HEAD" or (method, status) == ("OPTIONS", 204):
            response = {}
        elif operation is None:
            assert 400 <= status < 500
            response = self.operations["GET", "/ping"]["responses"]["4XX"]
        else:
            responses = operation["responses"]
            response = responses.get(str(status)) or responses[f"{status // 100}XX"]
        if "content" not in response:
            assert body == b""
            return None
        content = parse(body.decode()) if media_type == "application/json" else body.decode()
        self.validate(content, response["content"][media_type]["schema"])
        return content


_contract_of = functools.cache(Contract)


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    content: Any

    @property
    def error(self) -> tuple[int, str]:
        return self.status, self.content["code"]


class Exchange:
    """One connection, written to byte for byte."""

    def __init__(self, api: "Api", *, contract: Contract | None):
        self._api, self._contract = api, contract
        self._asked = "GET", "/"
        self.socket = socket.create_connection((LOOPBACK, api.port), DEADLINE_SECONDS)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if api.server.tls:
            self.socket = api.server.tls.wrap_socket(self.socket, server_hostname="localhost")

    def begin(
        self,
        method: str,
        target: str,
        body: Any = None,
        headers: Mapping[str, object] | None = None,
    ) -> "Exchange":
        """Bytes are sent as they are, and all else as JSON. A header that is None is left out."""
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        fields: dict[str, object] = {"Host": f"{LOOPBACK}:{self._api.port}"}
        if self._api.token:
            fields["Authorization"] = f"Bearer {self._api.token}"
        if data is not None:
            fields |= {"Content-Type": "application/json", "Content-Length": len(data)}
        lines = [f"{method} {target} HTTP/1.1"]
        lines += [f"{k}: {v}" for k, v in (fields | dict(headers or {})).items() if v is not None]
        self._asked = method, target
        self.socket.sendall("\r\n".join([*lines, "", ""]).encode() + (data or b""))
        return self

    def raw_reply(self) -> tuple[http.client.HTTPResponse, bytes]:
        with http.client.HTTPResponse(self.socket, method=self._asked[0]) as response:
            response.begin()
            return response, response.read()

    def reply(self) -> Reply:
        response, body = self.raw_reply()
        media_type = response.headers["Content-Type"]
        content = self._contract.read(*self._asked, response.status, media_type, body)
        return Reply(response.status, response.headers, content)

    def is_quiet(self) -> bool:
        return not select.select([self.socket], [], [], 0)[0]

    def wait_for_close(self) -> None:
        try:
            assert self.socket.recv(1) == b""
        except ConnectionResetError:
            return

    def close(self) -> None:
        self.socket.close()

    def __enter__(self) -> "Exchange":
        return self

    def __exit__(self, *_) -> None:
        self.close()


class Api:
    """Each call has a connection of its own, so threads may share it."""

    def __init__(self, server: Server, token: str | None = None):
        self.server, self.port, self.token = server, server.http_port, token
        with Exchange(self, contract=None) as exchange:
            self.contract = _contract_of(exchange.begin("GET", "/openapi.json").raw_reply()[1])

    def connect(self) -> Exchange:
        return Exchange(self, contract=self.contract)

    def call(self, method: str, path: str, body: Any = None, headers=None, **query) -> Reply:
        with self.connect() as exchange:
            return exchange.begin(method, _target(path, query), body, headers).reply()

    def do(self, method: str, path: str, body: Any = None, **query) -> Any:
        """The content of a call that must succeed."""
        reply = self.call(method, path, body, **query)
        assert reply.status < 300, reply.content
        return reply.content

    def get(self, path: str, **query) -> Any:
        return self.do("GET", path, **query)

    def login(self, *credentials: str) -> "Api":
        """With a name and password, with a personal access token, or else as root."""
        if len(credentials) == 1:
            identity = self.do("POST", "/personal-access-tokens/login", {"token": credentials[0]})
        else:
            username, password = credentials or ROOT
            identity = self.do("POST", "/users/login", {"username": username, "password": password})
        self.token = identity["access_token"]["token"]
        return self

    def send(self, topic: TopicPath, messages: Iterable[bytes], **body) -> dict:
        body["messages"] = [{"payload": encoded(payload)} for payload in messages]
        return self.do("POST", path_of(topic, "/messages"), body)["confirmations"][0]

    def poll(self, topic: TopicPath, **query) -> dict:
        return self.get(path_of(topic, "/messages"), **query)

    def settle(self) -> None:
        """One thread serves every connection, so after this it has seen all that was sent."""
        for _ in range(3):
            self.get("/ping")

    def park(self, path: str, **query) -> Exchange:
        """Begins a GET that waits for longer than any test, and returns once the server has it."""
        exchange = self.connect().begin("GET", _target(path, {"wait": "5m"} | query))
        self.settle()
        assert exchange.is_quiet(), exchange.reply().content
        return exchange


def _target(path: str, query: Mapping[str, object]) -> str:
    values = {k: json.dumps(v) if isinstance(v, bool) else v for k, v in query.items()}
    return f"{path}?{urlencode(values)}" if values else path
