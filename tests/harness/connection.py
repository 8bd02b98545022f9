"""Frames over a socket, with no idea of what they mean."""

import socket
import ssl
import struct
from dataclasses import dataclass

from harness.protocol import FRAME_BYTES_MAX, HEADER_BYTES, Kind
from harness.waiting import DEADLINE_SECONDS

LOOPBACK = "127.0.0.1"


def _field(header: bytes, offset: int, size: int) -> int:
    return int.from_bytes(header[offset : offset + size], "little")


@dataclass
class Request:
    """Every field can be changed before `bytes(request)`, so that a test can make it wrong."""

    operation: int
    code: int
    body: bytes
    client_id: int
    session: int
    number: int
    checksum: int = 0
    user_id: int = 0
    kind: int = Kind.REQUEST
    size: int | None = None
    incarnation: int = 0
    owner_generation: int = 0

    def __bytes__(self) -> bytes:
        header = bytearray(HEADER_BYTES)
        size = HEADER_BYTES + len(self.body) if self.size is None else self.size
        struct.pack_into("<I8xB", header, 48, size, self.kind)
        header[128:144] = self.client_id.to_bytes(16, "little")
        header[144:160] = self.checksum.to_bytes(16, "little")
        fields = self.number, self.operation, self.session, self.user_id, self.code
        struct.pack_into("<QB7xQII", header, 168, *fields)
        struct.pack_into("<QQ", header, 200, self.incarnation, self.owner_generation)
        return bytes(header) + self.body


class Frame:
    """A reply or an eviction."""

    def __init__(self, header: bytes, body: bytes):
        self.header = header
        self.body = body
        self.kind = header[60]
        if self.kind == Kind.EVICTION:
            self.client_id = _field(header, 128, 16)
            self.versions = _field(header, 148, 4), _field(header, 144, 4)
            self.reason = header[255]
        else:
            self.checksum = _field(header, 128, 16)
            self.client_id = _field(header, 160, 16)
            self.number = _field(header, 200, 8)
            self.operation = header[208]
            self.status = _field(header, 216, 4)


class Connection:
    def __init__(self, port: int, tls: ssl.SSLContext | None = None, source: str | None = None):
        """`source` is another loopback address to come from."""
        self.socket = socket.create_connection(
            (LOOPBACK, port), DEADLINE_SECONDS, source and (source, 0)
        )
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_hostname="localhost")
        self._input = self.socket.makefile("rb")

    def close(self) -> None:
        self._input.close()
        self.socket.close()

    def write(self, *frames: Request | bytes) -> None:
        self.socket.sendall(b"".join(map(bytes, frames)))

    def receive(self) -> Frame:
        """Raises ConnectionError if the server closes the connection first."""
        header = self._read(HEADER_BYTES)
        size = _field(header, 48, 4)
        if not HEADER_BYTES <= size <= FRAME_BYTES_MAX:
            raise AssertionError(f"the server sent a frame of {size} bytes")
        return Frame(header, self._read(size - HEADER_BYTES))

    def read_to_end(self) -> list[Frame]:
        """Waits for the server to close the connection, and returns what it sent before."""
        frames = []
        try:
            while True:
                frames.append(self.receive())
        except ConnectionError:
            return frames

    def _read(self, size: int) -> bytes:
        data = self._input.read(size)
        if len(data) < size:
            raise ConnectionError("the server closed the connection")
        return data
