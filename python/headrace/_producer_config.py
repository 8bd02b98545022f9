"""How messages are routed, batched and queued. The numbers in the enums are the library's."""

from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

from headrace import _checks as checks
from headrace._checks import UNLIMITED, ZERO
from headrace._settings import Choice, Field, Settings, settings, source_of

_BALANCED, _BY_ID, _BY_KEY = range(3)
_BLOCK, _TIMEOUT, _FAIL = range(3)
_DIRECT, _BACKGROUND = range(2)

_DIRECT_BATCH_LENGTH_FOR_ZERO = 1_000_000
_BUDGET_MAX = 2**61 - 1

Route = tuple[int, bytes | None, int]  # struct hr_send_options


@dataclass(frozen=True, repr=False)
class Partitioning:
    """The choice of a partition."""

    _route: Route

    @staticmethod
    def balanced() -> "Partitioning":
        """Requests take the partitions in turn."""
        return Partitioning((_BALANCED, None, 0))

    @staticmethod
    def partition_id(partition_id: int) -> "Partitioning":
        return Partitioning((_BY_ID, None, checks.u32(partition_id, "partition_id")))

    @staticmethod
    def messages_key(key: str | bytes) -> "Partitioning":
        """Equal keys share a partition."""
        data = key.encode() if isinstance(key, str) else checks.instance(key, "key", bytes)
        if not 0 < len(data) <= checks.NAME_BYTES_MAX:
            raise ValueError(f"'key' must have 1 to {checks.NAME_BYTES_MAX} bytes")
        return Partitioning((_BY_KEY, data, 0))

    def __repr__(self) -> str:
        kind, key, partition = self._route
        calls = ("balanced()", f"partition_id({partition})", f"messages_key({key!r})")
        return f"Partitioning.{calls[kind]}"


def route_of(partitioning: Partitioning | None) -> Route | None:
    if partitioning is None:
        return None
    return checks.instance(partitioning, "partitioning", Partitioning)._route


class ProducerSharding(Choice):
    """ORDERED gives each topic one shard. BALANCED takes them in turn, and so keeps no order."""

    ORDERED = 0
    BALANCED = 1


@dataclass(frozen=True, repr=False)
class BackpressureMode:
    """What a background send does when the buffer has no room for it."""

    _kind: int
    timeout: timedelta | None = None

    @staticmethod
    def block() -> "BackpressureMode":
        return BackpressureMode(_BLOCK)

    @staticmethod
    def block_with_timeout(timeout: timedelta) -> "BackpressureMode":
        """Waits this long, and then raises IggyError 4052."""
        return BackpressureMode(_TIMEOUT, checks.duration(timeout, "timeout"))

    @staticmethod
    def fail_immediately() -> "BackpressureMode":
        """Raises IggyError 4055."""
        return BackpressureMode(_FAIL)

    def __repr__(self) -> str:
        calls = ("block()", f"block_with_timeout({source_of(self.timeout)})", "fail_immediately()")
        return f"BackpressureMode.{calls[self._kind]}"


def _gap(value: object, name: str) -> timedelta:
    if (span := checks.duration(value, name)) // checks.MICROSECOND > checks.U64_MAX:
        raise ValueError(f"'{name}' must not exceed {checks.U64_MAX} microseconds")
    return span


@settings
class DirectProducerConfig(Settings):
    """A send ends once its messages are stored.

    A request has at most `batch_length` messages, or a million for 0. A send begins no sooner than
    `linger_time` after the last request.
    """

    batch_length: Field[int] = Field(1000, checks.count32)
    linger_time: Field[timedelta] = Field(timedelta(0), _gap)


@settings
class BackgroundProducerConfig(Settings):
    """A send ends once its messages are queued.

    Each shard is flushed at `batch_length` sends, at `batch_size` bytes, or `linger_time` after its
    first send. `max_buffer_size` and `max_in_flight` bound the whole producer. For those four
    numbers, 0 means no limit.
    """

    num_shards: Field[int] = Field(1, checks.count64)
    linger_time: Field[timedelta] = Field(timedelta(milliseconds=1), checks.duration)
    batch_size: Field[int] = Field(1 << 20, checks.count64)
    batch_length: Field[int] = Field(1000, checks.count64)
    max_buffer_size: Field[int] = Field(32 << 20, checks.count64)
    failure_mode: Field[BackpressureMode] = Field(
        BackpressureMode.block(), checks.of(BackpressureMode)
    )
    max_in_flight: Field[int] = Field(1, checks.count64)
    sharding: Field[ProducerSharding] = Field(ProducerSharding.ORDERED, checks.of(ProducerSharding))


class ProducerOptions(NamedTuple):
    """struct hr_producer_options"""

    mode: int = _DIRECT
    no_create_stream: bool = False
    no_create_topic: bool = False
    retries: int = 0
    retry_interval_us: int = 0
    batch_length: int = 0
    linger_us: int = 0
    batch_size: int = 0
    max_buffer_size: int = 0
    shards: int = 0
    max_in_flight: int = 0
    sharding: int = 0
    backpressure: int = 0
    backpressure_timeout_us: int = 0


def _limit(number: int) -> int:
    return number if 0 < number < ZERO else UNLIMITED


def producer_options(mode: object) -> ProducerOptions:
    if isinstance(mode, DirectProducerConfig):
        return ProducerOptions(
            batch_length=mode.batch_length or _DIRECT_BATCH_LENGTH_FOR_ZERO,
            linger_us=checks.microseconds(mode.linger_time),
        )
    if not isinstance(mode, BackgroundProducerConfig):
        raise TypeError("'mode' must be a DirectProducerConfig or a BackgroundProducerConfig")
    for name in ("max_buffer_size", "max_in_flight"):
        if getattr(mode, name) > _BUDGET_MAX:
            raise ValueError(f"'{name}' must not exceed {_BUDGET_MAX}")
    return ProducerOptions(
        mode=_BACKGROUND,
        batch_length=_limit(mode.batch_length),
        linger_us=checks.microseconds(mode.linger_time) or ZERO,
        batch_size=_limit(mode.batch_size),
        max_buffer_size=_limit(mode.max_buffer_size),
        shards=min(mode.num_shards, _BUDGET_MAX),
        max_in_flight=_limit(mode.max_in_flight),
        sharding=mode.sharding.value,
        backpressure=mode.failure_mode._kind,
        backpressure_timeout_us=checks.microseconds(mode.failure_mode.timeout or timedelta(0)),
    )
