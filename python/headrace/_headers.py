"""Typed keys and values, of which a message's headers and a topic's options are made."""

import functools
import json
import math
import struct
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from headrace import _checks as checks
from headrace._variants import Family

T = TypeVar("T")
Scalar = str | bytes | bool | int | float
Pair = tuple[int, bytes, int, bytes]  # a key's kind and bytes, then its value's

_HEADERS_BYTES_MAX = 100_000
_BYTES_PER_PAIR = 10


class Kind(NamedTuple):
    code: int
    variant: str
    word: str  # as the server names it
    holds: type
    size: int = 0  # unless it varies
    signed: bool = False


_WIDTHS = (1, 2, 4, 8, 16)
_RAW = Kind(1, "Raw", "raw", bytes)
_STRING = Kind(2, "String", "string", str)
_BOOL = Kind(3, "Bool", "bool", bool, 1)
_SIGNED = [Kind(4 + i, f"Int{8 * n}", f"int{8 * n}", int, n, True) for i, n in enumerate(_WIDTHS)]
_UNSIGNED = [
    Kind(9 + i, f"UnsignedInt{8 * n}", f"uint{8 * n}", int, n) for i, n in enumerate(_WIDTHS)
]
_FLOAT32 = Kind(14, "Float32", "float32", float, 4)
_FLOAT64 = Kind(15, "Float64", "float64", float, 8)
KINDS = {k.code: k for k in (_RAW, _STRING, _BOOL, *_SIGNED, *_UNSIGNED, _FLOAT32, _FLOAT64)}


def _pack(kind: Kind, value: Any) -> bytes:
    if kind.holds is float:
        try:
            return struct.pack("<f" if kind is _FLOAT32 else "<d", value)
        except OverflowError:
            return struct.pack("<f", math.inf if value > 0 else -math.inf)
    if kind.size:
        return int(value).to_bytes(kind.size, "little", signed=kind.signed)
    return str.encode(value) if kind is _STRING else bytes(value)


def _unpack(kind: Kind, data: bytes) -> Any:
    if kind.size not in (0, len(data)):
        raise ValueError(f"a header of kind {kind.word} cannot have {len(data)} bytes")
    if kind.holds is float:
        return struct.unpack("<f" if kind is _FLOAT32 else "<d", data)[0]
    if kind.size:
        return kind.holds(int.from_bytes(data, "little", signed=kind.signed))
    return data.decode() if kind is _STRING else data


class _Header:
    """Equal if the class and the bytes are."""

    _kind: ClassVar[Kind]
    _data: bytes

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for kind in KINDS.values():
            if kind.variant == cls.__name__:
                cls._kind = kind

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self._data == other._data

    def __hash__(self) -> int:
        return hash((self._kind.code, self._data))

    def __repr__(self) -> str:
        value = _unpack(self._kind, self._data)
        shown = json.dumps(value, ensure_ascii=False) if self._kind is _STRING else repr(value)
        return f"{type(self).__qualname__}({shown})"


class _Typed(_Header, Generic[T]):
    __match_args__ = ("value",)

    def __init__(self, value: T) -> None:
        kind = self._kind
        if kind.holds is int:
            values = 256**kind.size
            low = -values // 2 if kind.signed else 0
            checks.fitting(low, low + values - 1)(value, "value")
        elif not (kind.holds is float and isinstance(value, int)):
            checks.instance(value, "value", kind.holds)
        self._data = _pack(kind, value)

    @property
    def value(self) -> T:
        value: T = _unpack(self._kind, self._data)
        return value


class HeaderKey(_Header, metaclass=Family):
    """A header's key, with its kind."""

    class Raw(HeaderKey, _Typed[bytes]): ...

    class String(HeaderKey, _Typed[str]): ...

    class Bool(HeaderKey, _Typed[bool]): ...

    class Int8(HeaderKey, _Typed[int]): ...

    class Int16(HeaderKey, _Typed[int]): ...

    class Int32(HeaderKey, _Typed[int]): ...

    class Int64(HeaderKey, _Typed[int]): ...

    class Int128(HeaderKey, _Typed[int]): ...

    class UnsignedInt8(HeaderKey, _Typed[int]): ...

    class UnsignedInt16(HeaderKey, _Typed[int]): ...

    class UnsignedInt32(HeaderKey, _Typed[int]): ...

    class UnsignedInt64(HeaderKey, _Typed[int]): ...

    class UnsignedInt128(HeaderKey, _Typed[int]): ...

    class Float32(HeaderKey, _Typed[float]): ...

    class Float64(HeaderKey, _Typed[float]): ...


class HeaderValue(_Header, metaclass=Family):
    """A header's value, with its kind."""

    class Raw(HeaderValue, _Typed[bytes]): ...

    class String(HeaderValue, _Typed[str]): ...

    class Bool(HeaderValue, _Typed[bool]): ...

    class Int8(HeaderValue, _Typed[int]): ...

    class Int16(HeaderValue, _Typed[int]): ...

    class Int32(HeaderValue, _Typed[int]): ...

    class Int64(HeaderValue, _Typed[int]): ...

    class Int128(HeaderValue, _Typed[int]): ...

    class UnsignedInt8(HeaderValue, _Typed[int]): ...

    class UnsignedInt16(HeaderValue, _Typed[int]): ...

    class UnsignedInt32(HeaderValue, _Typed[int]): ...

    class UnsignedInt64(HeaderValue, _Typed[int]): ...

    class UnsignedInt128(HeaderValue, _Typed[int]): ...

    class Float32(HeaderValue, _Typed[float]): ...

    class Float64(HeaderValue, _Typed[float]): ...


def _kind_for(value: object) -> Kind:
    """The narrowest that holds a plain value exactly."""
    if isinstance(value, str):
        return _STRING
    if isinstance(value, bytes):
        return _RAW
    if isinstance(value, bool):
        return _BOOL
    if isinstance(value, float):
        return _FLOAT32 if _unpack(_FLOAT32, _pack(_FLOAT32, value)) == value else _FLOAT64
    if not isinstance(value, int):
        raise ValueError(
            "User header must be str, bytes, bool, int, float, HeaderKey, or HeaderValue"
        )
    bits = value.bit_length() if value >= 0 else (~value).bit_length() + 1
    for kind in _UNSIGNED if value >= 0 else _SIGNED:
        if bits <= 8 * kind.size:
            return kind
    raise ValueError("User header int values must fit within the 128-bit range")


def _encode(value: object, family: type[_Header]) -> tuple[int, bytes]:
    if type(value) is str:
        kind, data = _STRING, value.encode()
    elif isinstance(value, family):
        kind, data = value._kind, value._data
    else:
        kind = _kind_for(value)
        data = _pack(kind, value)
    if kind.holds is float and not math.isfinite(_unpack(kind, data)):
        raise ValueError(f"a header must be finite, and fit its {8 * kind.size}-bit float")
    if not 0 < len(data) <= checks.NAME_BYTES_MAX:
        what = "key" if family is HeaderKey else "value"
        raise ValueError(f"Invalid header value: a {what} has 1 to {checks.NAME_BYTES_MAX} bytes")
    return kind.code, data


def encode_headers(headers: Mapping[Any, Any]) -> tuple[Pair, ...]:
    if not hasattr(headers, "items"):
        raise TypeError(f"'user_headers' must be a mapping, not {type(headers).__name__}")
    pairs: dict[tuple[int, bytes], Pair] = {}
    size = 0
    for given_key, value in headers.items():
        if (key := _encode(given_key, HeaderKey)) in pairs:
            raise ValueError(f"Duplicate user header key: {given_key!r}")
        pairs[key] = pair = key + _encode(value, HeaderValue)
        size += _BYTES_PER_PAIR + len(pair[1]) + len(pair[3])
    if size > _HEADERS_BYTES_MAX:
        raise ValueError(f"Too big headers payload: {size} bytes, of {_HEADERS_BYTES_MAX} allowed")
    return tuple(pairs.values())


def decode(family: type[T], code: int, data: bytes) -> T:
    """A kind of a later release is given as Raw."""
    kind = KINDS.get(code, _RAW)
    header: T = getattr(family, kind.variant)(_unpack(kind, data))
    return header


def decode_headers(pairs: Iterable[Pair]) -> "UserHeaders":
    headers = UserHeaders()
    headers.update((decode(HeaderKey, *p[:2]), decode(HeaderValue, *p[2:])) for p in pairs)
    return headers


@functools.lru_cache(maxsize=1024)
def _decode_option(pair: Pair) -> tuple[HeaderKey, HeaderValue]:
    return decode(HeaderKey, *pair[:2]), decode(HeaderValue, *pair[2:])


def decode_options(pairs: Iterable[Pair]) -> "UserHeaders":
    """As decode_headers(), for pairs that are mostly the same from one topic to the next."""
    options = UserHeaders()
    options.update(map(_decode_option, pairs))
    return options


def _plain(value: Any) -> Any:
    if isinstance(value, _Typed):
        return value.value
    _kind_for(value)  # dict's own methods store anything
    return value


class UserHeaders(dict[Any, Any]):
    """Headers, whose keys and values are typed or plain. Those that were read are all typed."""

    def __init__(self, mapping: Mapping[Any, Any] | None = None) -> None:
        if mapping is not None:
            encode_headers(mapping)
            super().__init__(mapping)

    def __setitem__(self, key: Any, value: Any) -> None:
        encode_headers({key: value})
        super().__setitem__(key, value)

    def to_scalar_dict(self) -> dict[Scalar, Scalar]:
        """The same without kinds. Raises ValueError if that would merge two keys."""
        plain = {_plain(key): _plain(value) for key, value in self.items()}
        if len(plain) < len(self):
            raise ValueError("Distinct typed header keys have the same plain value")
        return plain
