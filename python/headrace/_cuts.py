"""Barrier groups and cuts, as values. Times are microseconds since 1970."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Self

from headrace import _checks as checks
from headrace._checks import Ref
from headrace._info import _Info, _read_by

EPOCH_MAX = 2**63 - 1
_LATEST = 0  # HR_LATEST_CUT
_CONSUMER_KINDS = {1: "consumer", 2: "consumer", 3: "consumer_group", 4: "kafka_group"}

_OR_NONE = _read_by(lambda value: value or None)
_FROM_MILLISECONDS = _read_by(lambda milliseconds: milliseconds * 1000)


@dataclass(frozen=True)
class BarrierTopic(_Info):
    """`stream` and `topic` are its names now, or None if it has been deleted."""

    stream: str | None = field(metadata=_OR_NONE)
    topic: str | None = field(metadata=_OR_NONE)
    kafka_name: str


@dataclass(frozen=True)
class BarrierGroup(_Info):
    name: str
    topics: list[BarrierTopic] = field(metadata=_read_by(BarrierTopic._from_all))
    interval: timedelta | None = field(
        metadata=_read_by(lambda us: us * checks.MICROSECOND or None)
    )
    retained_cuts: int
    pin: bool
    last_epoch: int | None = field(metadata=_OR_NONE)
    last_complete_epoch: int | None = field(metadata=_OR_NONE)
    cuts_count: int


@dataclass(frozen=True)
class CutConsumer(_Info):
    """An offset that was stored at a cut. `kind` is consumer, consumer_group or kafka_group."""

    kafka_name: str
    partition_id: int
    kind: str = field(metadata=_read_by(lambda code: _CONSUMER_KINDS.get(code, "unknown")))
    consumer_id: str | int
    next_offset: int


def _offsets(topics: Iterable[tuple[str, list[tuple[int, int]]]]) -> dict[tuple[str, int], int]:
    return {(name, number): offset for name, partitions in topics for number, offset in partitions}


@dataclass(frozen=True)
class BarrierCut(_Info):
    """One point in all partitions of a barrier group's topics.

    `offsets` gives the next offset to read for each (Kafka topic name, partition): what lies below
    it is inside the cut. A partial cut has the others in `missing`. Only `IggyClient.get_cuts()`
    gives `consumers`, if asked.
    """

    group: str
    epoch: int
    offsets: dict[tuple[str, int], int] = field(metadata=_read_by(_offsets))
    triggered_at: int = field(metadata=_FROM_MILLISECONDS)
    completed_at: int = field(metadata=_FROM_MILLISECONDS)
    is_complete: bool
    missing: list[tuple[str, int]]
    consumers: list[CutConsumer] = field(metadata=_read_by(CutConsumer._from_all))


@dataclass(frozen=True)
class CutLocation:
    """Where a cut lies in one topic, by partition.

    If a partition now starts above its offset, some of what followed the cut is gone.
    """

    epoch: int
    offsets: dict[int, int]
    start_offsets: dict[int, int]

    @classmethod
    def _from(cls, row: tuple[int, list[tuple[int, int, int]]]) -> Self:
        epoch, partitions = row
        offsets = {number: offset for number, offset, _ in partitions}
        return cls(epoch, offsets, {number: start for number, _, start in partitions})


def cut_ref(cut: BarrierCut | str, epoch: int | None) -> tuple[str, int]:
    if not isinstance(cut, BarrierCut):
        number = checks.optional(checks.between(1, EPOCH_MAX))(epoch, "epoch")
        return checks.text(cut, "cut"), number or _LATEST
    if epoch is not None:
        raise ValueError("'epoch' goes with a group's name; a BarrierCut has its own")
    return cut_ref(cut.group, cut.epoch)


def member_ref(topic: str | tuple[Ref, Ref]) -> tuple[Ref, Ref]:
    parts = topic.split("/", 1) if isinstance(topic, str) else topic
    if not isinstance(parts, list | tuple) or len(parts) != 2:
        raise ValueError("each of 'topics' must be 'STREAM/TOPIC' or (stream, topic)")
    return checks.topic_ref(*parts)
