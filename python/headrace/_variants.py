"""Choices that carry data, such as `PollingStrategy.Offset(7)`. Each subclasses its family."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import timedelta
from typing import Any, ClassVar

from headrace import _checks as checks


class Family(type):
    """Lets the classes inside a class body inherit from that class.

    The class is made before its body runs, which finds it under its own name.
    """

    @classmethod
    def __prepare__(cls, name: str, bases: tuple[type, ...], /, **_: Any) -> dict[str, Any]:
        if any(isinstance(base, Family) for base in bases):
            return {}
        return {name: type.__new__(cls, name, bases, {})}

    def __new__(cls, name: str, bases: tuple[type, ...], body: dict[str, Any]) -> Any:
        if name not in body:
            return super().__new__(cls, name, bases, body)
        family = body.pop(name)
        for key, value in body.items():
            setattr(family, key, value)
        return family


class Variant:
    __match_args__: ClassVar[tuple[str, ...]] = ()

    def __init__(self) -> None:
        raise TypeError(f"{type(self).__name__} is made through one of its variants")

    def _check(self, **fields: checks.Check[object]) -> None:
        for name, check in fields.items():
            object.__setattr__(self, name, check(getattr(self, name), name))


class _Indexed(Variant):
    """A variant whose fields can also be had by position."""

    def __len__(self) -> int:
        return len(self.__match_args__)

    def __getitem__(self, key: int, /) -> Any:
        return getattr(self, self.__match_args__[key])

    def __bool__(self) -> bool:
        return True


class Consumer(Variant, metaclass=Family):
    """Whose offsets are meant: a single consumer's, which needs no creating, or a group's."""

    @dataclass(frozen=True)
    class Single(Consumer):
        id: str | int

        def __post_init__(self) -> None:
            self._check(id=checks.str_or_u32)

    @dataclass(frozen=True)
    class Group(Consumer):
        id: str | int

        def __post_init__(self) -> None:
            self._check(id=checks.str_or_u32)


class PollingStrategy(Variant, metaclass=Family):
    """Where reading begins."""

    @dataclass(frozen=True)
    class Offset(PollingStrategy):
        value: int

        def __post_init__(self) -> None:
            self._check(value=checks.u64)

    @dataclass(frozen=True)
    class Timestamp(PollingStrategy):
        """At the first message stored at or after this many microseconds since 1970."""

        value: int

        def __post_init__(self) -> None:
            self._check(value=checks.u64)

    @dataclass(frozen=True)
    class First(PollingStrategy):
        """At the oldest message that is retained."""

    @dataclass(frozen=True)
    class Last(PollingStrategy):
        """One batch before the end."""

    @dataclass(frozen=True)
    class Next(PollingStrategy):
        """After the stored offset, or else at the oldest message."""


class IggyExpiry(_Indexed, metaclass=Family):
    """How long a message or a token lasts."""

    @dataclass(frozen=True)
    class ServerDefault(IggyExpiry): ...

    @dataclass(frozen=True)
    class ExpireDuration(IggyExpiry):
        duration: timedelta

        def __post_init__(self) -> None:
            self._check(duration=checks.of(timedelta))

    @dataclass(frozen=True)
    class NeverExpire(IggyExpiry): ...


class MaxTopicSize(_Indexed, metaclass=Family):
    """The size above which a topic's oldest messages are removed."""

    @dataclass(frozen=True)
    class ServerDefault(MaxTopicSize): ...

    @dataclass(frozen=True)
    class Custom(MaxTopicSize):
        bytes: int

        def __post_init__(self) -> None:
            self._check(bytes=checks.u64)

    @dataclass(frozen=True)
    class Unlimited(MaxTopicSize): ...


class AutoCommitWhen(_Indexed, metaclass=Family):
    """Stores offsets as messages are handed out, before they are processed."""

    @dataclass(frozen=True)
    class PollingMessages(AutoCommitWhen):
        """Those of a whole batch, as its first message is handed out."""

    @dataclass(frozen=True)
    class ConsumingAllMessages(AutoCommitWhen):
        """At the last message of each batch."""

    @dataclass(frozen=True)
    class ConsumingEachMessage(AutoCommitWhen): ...

    @dataclass(frozen=True)
    class ConsumingEveryNthMessage(AutoCommitWhen):
        _0: int

        def __post_init__(self) -> None:
            self._check(_0=checks.u32)


class AutoCommitAfter(_Indexed, metaclass=Family):
    """Stores offsets once the callback has returned, or the next message is asked for."""

    @dataclass(frozen=True)
    class ConsumingAllMessages(AutoCommitAfter):
        """After the last message of each batch."""

    @dataclass(frozen=True)
    class ConsumingEachMessage(AutoCommitAfter): ...

    @dataclass(frozen=True)
    class ConsumingEveryNthMessage(AutoCommitAfter):
        _0: int

        def __post_init__(self) -> None:
            self._check(_0=checks.u32)


class AutoCommit(_Indexed, metaclass=Family):
    """When a consumer stores its offsets by itself."""

    @dataclass(frozen=True)
    class Disabled(AutoCommit): ...

    @dataclass(frozen=True)
    class Interval(AutoCommit):
        """Those of processed messages, this often."""

        _0: timedelta

        def __post_init__(self) -> None:
            self._check(_0=checks.of(timedelta))

    @dataclass(frozen=True)
    class IntervalOrWhen(AutoCommit):
        _0: timedelta
        _1: AutoCommitWhen

        def __post_init__(self) -> None:
            self._check(_0=checks.of(timedelta), _1=checks.of(AutoCommitWhen))

    @dataclass(frozen=True)
    class IntervalOrAfter(AutoCommit):
        _0: timedelta
        _1: AutoCommitAfter

        def __post_init__(self) -> None:
            self._check(_0=checks.of(timedelta), _1=checks.of(AutoCommitAfter))

    @dataclass(frozen=True)
    class When(AutoCommit):
        _0: AutoCommitWhen

        def __post_init__(self) -> None:
            self._check(_0=checks.of(AutoCommitWhen))

    @dataclass(frozen=True)
    class After(AutoCommit):
        _0: AutoCommitAfter

        def __post_init__(self) -> None:
            self._check(_0=checks.of(AutoCommitAfter))
