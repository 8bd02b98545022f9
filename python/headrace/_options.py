"""Turns the arguments that describe topics and consumers into the library's options."""

import enum
from collections.abc import Mapping
from datetime import timedelta
from typing import NamedTuple

from headrace import _checks as checks
from headrace._checks import UNLIMITED, ZERO, Ref
from headrace._errors import library_error
from headrace._headers import HeaderValue, Pair, encode_headers
from headrace._variants import (
    AutoCommit,
    AutoCommitAfter,
    AutoCommitWhen,
    Consumer,
    IggyExpiry,
    MaxTopicSize,
    PollingStrategy,
)

# enum hr_poll_from, and enum hr_commit_policy
_FROM_OFFSET, _FROM_TIME, _FROM_FIRST, _FROM_LAST, _FROM_NEXT = range(5)
_PROCESSED, _DELIVERED, _POLLED, _MANUAL = range(4)


class Durability(str, enum.Enum):  # noqa: UP042 - str() of a StrEnum differs from apache-iggy's
    """What an acknowledged write survives: a crash of the server, or also a loss of power."""

    REPLICATED = "replicated"
    PERSISTED = "persisted"


def durability_code(value: Durability | None, name: str) -> int:
    """enum hr_durability"""
    if value is None:
        return 1
    return 2 if checks.instance(value, name, Durability) is Durability.PERSISTED else 1


def _bound(number: int, name: str) -> int:
    if not 0 < number < UNLIMITED:
        raise ValueError(f"'{name}' must be greater than zero and less than {UNLIMITED}")
    return min(number, ZERO - 1)


def expiry_us(expiry: IggyExpiry | None, name: str) -> int:
    match checks.optional(checks.of(IggyExpiry))(expiry, name):
        case IggyExpiry.ExpireDuration(duration):
            return _bound(checks.duration(duration, name) // checks.MICROSECOND, name)
        case IggyExpiry.NeverExpire():
            return UNLIMITED
    return 0


def size_bytes(size: MaxTopicSize | None, name: str) -> int:
    match checks.optional(checks.of(MaxTopicSize))(size, name):
        case MaxTopicSize.Custom(number):
            return _bound(number, name)
        case MaxTopicSize.Unlimited():
            return UNLIMITED
    return 0


def compression(algorithm: str | None) -> str | None:
    if algorithm is None:
        return None
    if (word := checks.text(algorithm, "compression_algorithm").lower()) not in ("none", "gzip"):
        raise library_error("invalid_option", 4042, f"Unknown compression type: {algorithm!r}")
    return word


def option_pairs(
    options: Mapping[str, str] | None, **typed: HeaderValue | str | bool | None
) -> tuple[Pair, ...]:
    """Each of `typed` that is not None wins over the same key of `options`."""
    given = dict(options) if isinstance(options, Mapping) else options
    chosen: dict[str, object] = {
        checks.text(key, "options"): checks.instance(value, "options", str)
        for key, value in checks.instance({} if given is None else given, "options", dict).items()
    }
    return encode_headers(chosen | {k: v for k, v in typed.items() if v is not None})


class TopicOptions(NamedTuple):
    """struct hr_topic_options"""

    partitions: int = 0
    durability: int = 0
    offset_durability: int = 0
    message_expiry_us: int = 0
    max_size: int = 0
    segment_size: int = 0
    extra: tuple[Pair, ...] = ()


def consumer_ref(consumer: Consumer) -> tuple[Ref, bool]:
    checks.instance(consumer, "consumer", Consumer)
    assert isinstance(consumer, Consumer.Single | Consumer.Group)
    return checks.ref(consumer.id, "consumer"), isinstance(consumer, Consumer.Group)


def start_of(strategy: PollingStrategy) -> tuple[int, int]:
    """The fields `from` and `position`."""
    match checks.instance(strategy, "polling_strategy", PollingStrategy):
        case PollingStrategy.Offset(offset):
            return _FROM_OFFSET, offset
        case PollingStrategy.Timestamp(time):
            return _FROM_TIME, time
        case PollingStrategy.First():
            return _FROM_FIRST, 0
        case PollingStrategy.Last():
            return _FROM_LAST, 0
    return _FROM_NEXT, 0


class Commit(NamedTuple):
    policy: int
    each_batch: bool = False
    every: int = 0
    interval_us: int = UNLIMITED


def _commit_on(trigger: AutoCommitWhen | AutoCommitAfter) -> Commit:
    policy = _DELIVERED if isinstance(trigger, AutoCommitWhen) else _PROCESSED
    match trigger:
        case AutoCommitWhen.PollingMessages():
            return Commit(_POLLED)
        case AutoCommitWhen.ConsumingAllMessages() | AutoCommitAfter.ConsumingAllMessages():
            return Commit(policy, each_batch=True)
        case AutoCommitWhen.ConsumingEveryNthMessage(n) | AutoCommitAfter.ConsumingEveryNthMessage(
            n
        ):
            return Commit(policy, every=n)
    return Commit(policy, every=1)


def commit_of(auto_commit: AutoCommit | None) -> Commit:
    match checks.optional(checks.of(AutoCommit))(auto_commit, "auto_commit"):
        case None:
            return Commit(_POLLED)
        case AutoCommit.When(trigger) | AutoCommit.After(trigger):
            return _commit_on(trigger)
        case AutoCommit.Interval(interval):
            return Commit(_PROCESSED, interval_us=period_us(interval, "interval"))
        case AutoCommit.IntervalOrWhen(interval, event) | AutoCommit.IntervalOrAfter(
            interval, event
        ):
            return _commit_on(event)._replace(interval_us=period_us(interval, "interval"))
    return Commit(_MANUAL)


def period_us(span: timedelta | None, name: str) -> int:
    """0 for None, which is the library's default."""
    return 0 if span is None else checks.microseconds(checks.period(span, name))


def message_count(count: int, name: str) -> int:
    if checks.u32(count, name) == 0:
        raise library_error("invalid_message_count", 4009, f"'{name}' must not be zero")
    return count


class ConsumerOptions(NamedTuple):
    """struct hr_consumer_options"""

    no_create_group: bool
    no_join: bool
    one_partition: bool
    partition: int
    start: tuple[int, int]
    ignore_stored: bool
    batch_length: int
    poll_interval_us: int
    retry_interval_us: int
    commit: Commit


def consumer_options(
    strategy: PollingStrategy | None,
    batch_length: int | None,
    auto_commit: AutoCommit | None,
    poll_interval: timedelta | None,
    retry_interval: timedelta | None,
) -> ConsumerOptions:
    """For a consumer of all partitions, which makes and joins its group if it has one."""
    ignore_stored = strategy is not None and not isinstance(strategy, PollingStrategy.Next)
    pause = checks.optional(checks.duration)(poll_interval, "poll_interval")
    return ConsumerOptions(
        no_create_group=False,
        no_join=False,
        one_partition=False,
        partition=0,
        start=start_of(strategy) if strategy is not None and ignore_stored else (_FROM_OFFSET, 0),
        ignore_stored=ignore_stored,
        batch_length=0 if batch_length is None else message_count(batch_length, "batch_length"),
        poll_interval_us=0 if pause is None else checks.microseconds(pause) or ZERO,
        retry_interval_us=period_us(retry_interval, "polling_retry_interval"),
        commit=commit_of(auto_commit),
    )
