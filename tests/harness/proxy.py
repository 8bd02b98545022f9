"""A loopback proxy that knows frames, and so can record, hold, lose or alter single ones."""

import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import Enum, auto

from harness.connection import LOOPBACK, Frame
from harness.protocol import HEADER_BYTES, Command, Kind
from harness.server import Server
from harness.waiting import DEADLINE_SECONDS
from harness.wire import Reader

SIZE = slice(48, 52)  # in a frame's header


class Fate(Enum):
    """What becomes of an attempt."""

    DELIVERED = auto()
    REQUEST_CUT = auto()  # the connection ends before the server sees it
    REPLY_CUT = auto()  # the server has answered, and the connection ends
    REPLY_DROPPED = auto()  # the server has answered, and the connection stays


@dataclass
class Attempt:
    """One request of a producer."""

    identity: tuple[int, int]  # the producer's id and the sequence number
    partition: int
    count: int
    time: float
    fate: Fate = Fate.DELIVERED  # can be changed while its reply is held


def _attempt_in(frame: bytes) -> tuple[int, Attempt] | None:
    """With the request's number."""
    header = Reader(frame[168:HEADER_BYTES])
    number, operation, _, _, code = header.unpack("QB7xQII")
    if (code, operation) != Command.PRODUCE.value:
        return None
    body = Reader(frame[HEADER_BYTES:])
    producer, sequence, _ = body.unpack("QIQ")
    partition, count = Reader(body.s32()[-8:]).unpack("II")
    return number, Attempt((producer, sequence), partition, count, time.monotonic())


def _frames(source: socket.socket) -> Iterator[bytes]:
    with source.makefile("rb") as stream:
        while len(header := stream.read(HEADER_BYTES)) == HEADER_BYTES:
            size = int.from_bytes(header[SIZE], "little") - HEADER_BYTES
            if len(body := stream.read(size)) < size:
                return
            yield header + body


def _shut(*sockets: socket.socket) -> None:
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)


class Proxy:
    """Stands before a server until it is closed. Its hooks run on its own threads."""

    def __init__(self, server: Server):
        self.attempts: list[Attempt] = []
        self.fate_of: Callable[[Attempt], Fate] = lambda _: Fate.DELIVERED
        self.on_answer: Callable[[Attempt], object] = lambda _: None  # before its fate is met
        self.change: Callable[[bytearray], bytes] = bytes  # for every reply
        self.on_request: Callable[[bytes], object] = lambda _: None  # with each whole frame
        self._server = server
        self._flowing = threading.Event()
        self._flowing.set()
        self._sockets: list[socket.socket] = []
        self._relays: list[threading.Thread] = []
        self._listener = socket.create_server((LOOPBACK, 0))
        self.address = f"{LOOPBACK}:{self._listener.getsockname()[1]}"
        self._acceptor = threading.Thread(target=self._accept)
        self._acceptor.start()

    @property
    def counts(self) -> list[int]:
        """The number of messages in each attempt so far."""
        return [attempt.count for attempt in self.attempts]

    @contextmanager
    def holding(self) -> Iterator[None]:
        """Attempts reach the server, and their replies wait for the end of the block."""
        self._flowing.clear()
        try:
            yield
        finally:
            self._flowing.set()

    def close(self) -> None:
        _shut(self._listener)
        self._acceptor.join()
        _shut(*self._sockets)
        for relay in self._relays:
            relay.join()
        for each in self._listener, *self._sockets:
            each.close()

    def _accept(self) -> None:
        while True:
            try:
                near, _ = self._listener.accept()
            except OSError:
                return
            try:
                far = socket.create_connection((LOOPBACK, self._server.port))
            except ConnectionError:
                near.close()
                continue
            for each in near, far:
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._sockets.append(each)
            unanswered: dict[int, Attempt] = {}
            for direction in self._pass_requests, self._pass_replies:
                arguments = direction, near, far, unanswered
                self._relays.append(relay := threading.Thread(target=self._relay, args=arguments))
                relay.start()

    @staticmethod
    def _relay(direction, near, far, unanswered) -> None:
        try:
            with suppress(ConnectionError):
                direction(near, far, unanswered)
        finally:
            _shut(near, far)

    def _pass_requests(self, near, far, unanswered: dict[int, Attempt]) -> None:
        for frame in _frames(near):
            self.on_request(frame)
            if found := _attempt_in(frame):
                number, attempt = found
                self.attempts.append(attempt)
                attempt.fate = self.fate_of(attempt)
                if attempt.fate is Fate.REQUEST_CUT:
                    return
                unanswered[number] = attempt
            far.sendall(frame)

    def _pass_replies(self, near, far, unanswered: dict[int, Attempt]) -> None:
        for frame in _frames(far):
            reply = Frame(frame[:HEADER_BYTES], b"")
            if reply.kind == Kind.REPLY and (attempt := unanswered.pop(reply.number, None)):
                self._flowing.wait(DEADLINE_SECONDS)
                self.on_answer(attempt)
                if attempt.fate is Fate.REPLY_CUT:
                    return
                if attempt.fate is Fate.REPLY_DROPPED:
                    continue
            near.sendall(self.change(bytearray(frame)))
