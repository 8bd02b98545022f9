"""What clients have been told, and so what the server may and must show them.

A request that got no clear answer may or may not have happened, so a ledger holds bounds and sets
of possibilities. What a client later sees narrows them. It knows no protocol.
"""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from harness import KIB, MIB
from harness.wire import TopicPath

SEGMENT_BYTES, PARTITION_BYTES_MAX, BATCH_BYTES_MAX = MIB, 2 * MIB, 400 * KIB
EXPIRY_SECONDS = 0.03
_OVERHEAD_BYTES = 500  # of a stored entry, at most


class Entry(NamedTuple):
    """No two that are sent are equal."""

    key: bytes | None
    value: bytes | None

    def __repr__(self) -> str:
        return f"{self.key!r}={self.value and self.value[:24]!r}"


@dataclass(frozen=True)
class Rules:
    is_persisted: bool
    has_persisted_offsets: bool
    cleanup: str  # "none", "age", "size" or "compact"


@dataclass(eq=False)
class Batch:
    entries: Sequence[Entry]
    floor: int  # it cannot lie below what was known to be stored when it was sent
    bytes_before: int
    sent_at: float = field(default_factory=time.time)
    base: int | None = None
    is_acknowledged: bool = False
    may_be_stored: bool = True  # though perhaps removed again, without being seen
    may_appear: bool = True
    ticket: Any = None  # what makes a retry of it the same request


class Position:
    """A consumer's next offset, which is 0 if it has none."""

    def __init__(self):
        self.possible, self.after_loss, self._strays = {0}, {0}, set()

    def offer(self, values: Iterable[int], *, is_abandoned: bool = False) -> None:
        """An abandoned request may be served after later ones."""
        values = set(values)
        self.possible |= values
        self.after_loss |= values
        self._strays |= values if is_abandoned else set()

    def acknowledge(self, values: Iterable[int], is_persisted: bool) -> None:
        """It is at one of them."""
        self.possible = set(values) | self._strays
        self.after_loss = self.possible | (set() if is_persisted else self.after_loss)

    def observe(self, value: int) -> None:
        assert value in self.possible, f"a consumer is at {value}, not one of {self.possible}"

    def recover(self, value: int, end: int, may_have_lost: bool) -> None:
        self.possible = {min(v, end) for v in (self.after_loss if may_have_lost else self.possible)}
        self.observe(value)
        self.possible, self.after_loss, self._strays = {value}, {value}, set()


class Partition:
    def __init__(self, topic: "Topic", number: int):
        self.topic, self.number, self.rules = topic, number, topic.rules
        self.start = self.end = self.safe = 0  # lower bounds; below `safe` nothing can be lost
        self.trimmable = 0
        self.positions: dict[str, Position] = defaultdict(Position)
        self.last_batches: dict[object, Batch] = {}  # by idempotent producer
        self._batches: list[Batch] = []
        self._origins: dict[Entry, tuple[Batch, int]] = {}
        self._stored: dict[int, Entry] = {}
        self._buried: dict[bytes, int] = {}  # the tombstones that have been seen to be gone
        self._bytes = 0

    def __str__(self) -> str:
        return f"{self.topic.kafka_name}/{self.number}"

    def _doubtful(self) -> list[Entry]:
        batches = (b for b in self._batches if b.base is None and b.may_be_stored)
        return [entry for batch in batches for entry in batch.entries]

    @property
    def most_end(self) -> int:
        return len(self._stored) + len(self._doubtful())

    # Writing.

    def offer(self, entries: Sequence[Entry]) -> Batch:
        self._batches.append(batch := Batch(entries, self.end, self._bytes))
        self._origins |= {entry: (batch, index) for index, entry in enumerate(entries)}
        return self.offer_again(batch)

    def offer_again(self, batch: Batch) -> Batch:
        batch.may_appear, batch.may_be_stored, batch.is_acknowledged = True, True, False
        self._bytes += sum(len(entry.value or b"") + _OVERHEAD_BYTES for entry in batch.entries)
        return batch

    def refuse(self, batch: Batch) -> None:
        assert batch.base is None, f"{batch.entries[0]} was refused, and is stored"
        batch.may_appear = batch.may_be_stored = False

    def acknowledge(self, batch: Batch, base: int) -> None:
        self._place(batch, base)
        batch.is_acknowledged = True

    def _place(self, batch: Batch, base: int) -> None:
        first = batch.entries[0]
        assert batch.base in (None, base), f"{first} is repeated: at {batch.base} and at {base}"
        if batch.base is None:
            assert batch.may_appear, f"{first} was refused or lost, and is at {base}"
            assert base >= batch.floor, f"{first} is at {base}, before what preceded it"
            for offset, entry in enumerate(batch.entries, base):
                other = self._stored.setdefault(offset, entry)
                assert other == entry, f"offset {offset} has both {other} and {entry}"
            batch.base = base
        self.end = max(self.end, base + len(batch.entries))
        self.safe = self.end if self.rules.is_persisted else self.safe

    # Reading.

    def _may_be_gone(self, offset: int) -> bool:
        entry, cleanup = self._stored.get(offset), self.rules.cleanup
        if offset < self.trimmable or (entry is None and cleanup != "none"):
            return True
        if entry is None or cleanup == "none":
            return False
        batch, _ = self._origins[entry]
        if cleanup == "age":
            return time.time() - batch.sent_at >= EXPIRY_SECONDS
        if cleanup == "size":
            kept_at_least = PARTITION_BYTES_MAX - SEGMENT_BYTES - BATCH_BYTES_MAX
            return self._bytes - batch.bytes_before >= kept_at_least
        later = [other for at, other in self._stored.items() if at > offset] + self._doubtful()
        return entry.value is None or any(other.key == entry.key for other in later)

    def equivalents(self, offset: int) -> range:
        """It, and those after it to which only a hole may lead."""
        last = offset
        while self.rules.cleanup == "compact" and last < self.most_end and self._may_be_gone(last):
            last += 1
        return range(offset, last + 1)

    def observe(self, seen: Mapping[int, Entry], first: int, end: int) -> None:
        """That is all there is from the offset `first` to `end`."""
        for offset, entry in seen.items():
            assert entry in self._origins, f"offset {offset} has {entry}, which was not sent there"
            assert offset >= max(first, self.start), f"offset {offset} is too low to be read"
            assert offset > self._buried.get(entry.key, -1), f"{entry} was deleted, and is back"
            batch, index = self._origins[entry]
            self._place(batch, offset - index)
        assert end <= self.most_end, f"{end} offsets are more than were sent"
        for offset in range(first, end):
            entry = self._stored.get(offset)
            assert offset in seen or self._may_be_gone(offset), f"{entry} at {offset} is lost"
            self.topic.has_shrunk |= offset not in seen and offset >= self.trimmable
            if offset not in seen and entry is not None and entry.value is None:
                self._buried[entry.key] = offset

    # After a restart, with everything that it has.

    def recover(self, seen: Mapping[int, Entry], start: int, end: int, may_have_lost: bool) -> None:
        promised = self.safe if may_have_lost else self.end
        assert end >= promised, f"the offsets from {end} to {promised} are lost"
        assert start >= self.start, f"the offsets from {start} to {self.start} were deleted"
        for batch in self._batches:
            batch.floor = min(batch.floor, end)
            if batch.base is not None and batch.base + len(batch.entries) > end:
                assert batch.base >= end or start == end, f"{batch.entries[0]} is stored in part"
                batch.base, batch.may_appear, batch.may_be_stored = None, False, False
        self._stored = {offset: entry for offset, entry in self._stored.items() if offset < end}
        self.end = min(self.end, end)
        self.observe(seen, 0, end)
        assert self.end <= end, "a batch is stored in part"
        for batch in self._batches:
            batch.may_appear = False
            batch.may_be_stored &= len(self._stored) < end
        self.start, self.end, self.safe = start, end, end
        self.trimmable = min(self.trimmable, end)


class Topic:
    def __init__(self, path: TopicPath, rules: Rules, partitions: int):
        self.path, self.rules = path, rules
        self.kafka_name = f"{path.stream}.{path.topic}".removeprefix("kafka.")
        self.partitions = [Partition(self, number) for number in range(partitions)]
        self.unsettled: str | None = None  # a change that got no clear answer
        self.has_shrunk = False  # by its own rules of cleaning up
        self.has_strays = False  # abandoned requests, which could land after a purge

    def purge(self) -> None:
        self.partitions = [Partition(self, each.number) for each in self.partitions]

    def grow(self) -> None:
        self.partitions.append(Partition(self, len(self.partitions)))
