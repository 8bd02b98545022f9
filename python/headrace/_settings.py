"""What the configuration classes are made of: fields that are checked, and set only once."""

import json
from dataclasses import dataclass
from datetime import timedelta
from enum import Enum
from typing import Generic, TypeVar, dataclass_transform

from headrace._checks import MICROSECOND, Check

T = TypeVar("T")


class _Descriptor(Generic[T]):
    def __init__(self, default: T, check: Check[T]) -> None:
        self._default = default
        self._check = check

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type | None = None) -> T:
        value: T = self._default if instance is None else vars(instance)[self._name]
        return value

    def _set(self, instance: object, value: object) -> None:
        if self._name in vars(instance):
            raise AttributeError(f"'{self._name}' cannot be changed")
        vars(instance)[self._name] = self._check(value, self._name)


class Field(_Descriptor[T]):
    def __set__(self, instance: object, value: T) -> None:
        self._set(instance, value)


class Defaulted(_Descriptor[T]):
    """A field for which None asks for the default."""

    def __set__(self, instance: object, value: T | None) -> None:
        self._set(instance, self._default if value is None else value)


def source_of(value: object) -> str:
    """A Python expression for it, spelled as apache-iggy does."""
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, timedelta):
        if value.microseconds:
            return f"datetime.timedelta(microseconds={value // MICROSECOND})"
        return f"datetime.timedelta(seconds={value // timedelta(seconds=1)})"
    return repr(value)


class Settings:
    """The base of a dataclass whose attributes are all a Field or a Defaulted."""

    def _sources(self) -> dict[str, str]:
        return {name: source_of(value) for name, value in vars(self).items()}

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name}={source}" for name, source in self._sources().items())
        return f"{type(self).__name__}({arguments})"

    def __hash__(self) -> int:
        return hash(tuple(vars(self).values()))

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(self) == vars(other)


class Choice(Enum):
    def __repr__(self) -> str:
        return str(self)


@dataclass_transform(kw_only_default=True)
def settings(cls: type[T]) -> type[T]:
    return dataclass(kw_only=True, repr=False, eq=False)(cls)
