"""Checks of arguments. Each takes a value and its name, and returns what it has accepted."""

import operator
import re
from collections.abc import Callable
from datetime import timedelta
from typing import Any, TypeVar

T = TypeVar("T")
Check = Callable[[Any, str], T]
Ref = str | int

U32_MAX = 2**32 - 1
U64_MAX = 2**64 - 1
NAME_BYTES_MAX = 255

# The library's markers, as 0 asks for an option's default.
UNLIMITED = U64_MAX
ZERO = U64_MAX - 1

MICROSECOND = timedelta(microseconds=1)
_LONGEST_US = 2**62  # beyond any wait, and short of the markers
_NUMERIC = re.compile(r"\+?[0-9]+")


def instance(value: object, name: str, kind: type[T]) -> T:
    if not isinstance(value, kind):
        # The value itself may be a secret.
        found = type(value).__name__
        raise TypeError(f"'{name}': '{found}' object is not an instance of '{kind.__name__}'")
    return value


def of(kind: type[T]) -> Check[T]:
    return lambda value, name: instance(value, name, kind)


def optional(check: Check[T]) -> Check[T | None]:
    return lambda value, name: None if value is None else check(value, name)


flag = of(bool)


def text(value: object, name: str) -> str:
    string = instance(value, name, str)
    if b"\0" in string.encode():
        raise ValueError(f"'{name}' must not contain a zero character")
    return string


def _whole(value: Any, name: str) -> int:
    return operator.index(value) if hasattr(value, "__index__") else instance(value, name, int)


def fitting(low: int, high: int) -> Check[int]:
    """For a number of fixed width, which overflows."""

    def check(value: object, name: str) -> int:
        if not low <= (number := _whole(value, name)) <= high:
            raise OverflowError(f"'{name}' must be between {low} and {high}")
        return number

    return check


def between(low: int, high: int) -> Check[int]:
    """For a setting. As in apache-iggy, only a value far out of range overflows."""
    far = 2**63 if high < 2**63 else 2**127

    def check(value: object, name: str) -> int:
        if not low <= (number := _whole(value, name)) <= high:
            problem = ValueError if -far <= number < far else OverflowError
            raise problem(f"'{name}' must be between {low} and {high}")
        return number

    return check


u32 = fitting(0, U32_MAX)
u64 = fitting(0, U64_MAX)
count32 = between(0, U32_MAX)
count64 = between(0, U64_MAX)


def duration(value: object, name: str) -> timedelta:
    if (span := instance(value, name, timedelta)) < timedelta(0):
        raise ValueError(f"'{name}' must not be negative")
    return span


def period(value: object, name: str) -> timedelta:
    if not (span := duration(value, name)):
        raise ValueError(f"'{name}' must not be zero")
    return span


def microseconds(span: timedelta) -> int:
    return min(span // MICROSECOND, _LONGEST_US)


def str_or_u32(value: Any, name: str) -> Ref:
    if isinstance(value, str):
        return value
    if hasattr(value, "__index__") and 0 <= operator.index(value) <= U32_MAX:
        return operator.index(value)
    raise TypeError(f"'{name}' must be a str, or an int between 0 and {U32_MAX}")


def ref(value: object, name: str) -> Ref:
    """A name or an id. Digits that make an id are one."""
    if isinstance(given := str_or_u32(value, name), int):
        return given
    if not 0 < len(text(given, name).encode()) <= NAME_BYTES_MAX:
        raise ValueError(f"Invalid identifier: '{name}' must have 1 to {NAME_BYTES_MAX} bytes")
    return int(given) if _NUMERIC.fullmatch(given) and int(given) <= U32_MAX else given


def topic_ref(stream: object, topic: object) -> tuple[Ref, Ref]:
    return ref(stream, "stream"), ref(topic, "topic")
