"""A source's claim and appends, as docs/protocol-extensions.md gives them."""

from typing import NamedTuple

from harness.client import Client
from harness.protocol import Command
from harness.wire import Reader, TopicPath, identifiers, s8, s32, u8, u32, u64


class Extent(NamedTuple):
    identity: int
    start: int
    durable_end: int
    end: int


def extents(client: Client, topic: TopicPath) -> list[Extent]:
    def read(r: Reader) -> list[Extent]:
        r.u64()
        return r.rest(lambda r: Extent(*r.unpack("4Q")))

    return client.call(Command.GET_EXTENTS, identifiers(*topic), read)


class Claim:
    def __init__(self, client: Client, topic: TopicPath, *, source="source", epoch=0, claims=True):
        self._client = client
        self._address = identifiers(*topic) + u32(0) + s8(source)
        self.sequence = 0
        body = self._address + u8(claims) + u64(epoch) + u64(0)
        self.epoch, self.ticket, self.end, self.position = client.call(
            Command.CLAIM, body, lambda r: (r.u64(), r.u64(), r.u64(), r.take(r.left))
        )

    def append(
        self, position: bytes, batch: bytes = b"", *, is_copy: bool = False, end: int = 0
    ) -> None:
        turn = u64(self.ticket) + u64(self.sequence)
        body = self._address + turn + s32(position) + u8(0) + u8(is_copy) + u64(end) + batch
        self._client.call(Command.APPEND, body)
        self.sequence += 1
