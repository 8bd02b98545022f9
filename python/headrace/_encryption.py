"""A stream's options, and its key."""

import contextlib
import enum
from collections.abc import Mapping

from headrace import _native
from headrace._headers import HeaderValue, Pair
from headrace._options import option_pairs

_KEY_BYTES = 32


class OptionKey(enum.StrEnum):
    """The keys of a stream's options. Each is also the text that the server knows it by."""

    EncryptionKey = "encryption_key"
    EncryptionKeySource = "encryption_key_source"
    EncryptionKeyFingerprint = "encryption_key_fingerprint"
    EncryptionKekFingerprint = "encryption_kek_fingerprint"


def _key_bytes(key: object) -> bytes:
    if isinstance(key, str):
        with contextlib.suppress(ValueError):
            return _native.encryption_key_parse(key)
    elif not isinstance(key, bytes):
        raise TypeError(f"an encryption key must be bytes or str, not {type(key).__name__}")
    elif len(key) == _KEY_BYTES:
        return key
    raise ValueError(
        f"Invalid encryption key: it must be {_KEY_BYTES} bytes, or their 44 characters of "
        "standard base64"
    )


def encryption_key_fingerprint(key: bytes | str) -> str:
    """What a stream with this key reports as its `encryption_key_fingerprint`."""
    return _native.encryption_key_fingerprint(_key_bytes(key))


class StreamOptions:
    """`encryption_key` is 32 random bytes, or their base64. It travels as it is, so use TLS.

    `raw` sets any option that describe_options() lists. The named argument wins over its key.
    """

    __slots__ = ("_has_key", "_pairs")

    def __init__(
        self, encryption_key: bytes | str | None = None, raw: dict[str, str] | None = None
    ) -> None:
        if encryption_key is None and isinstance(raw, Mapping):
            encryption_key = raw.get(OptionKey.EncryptionKey)
        key = None if encryption_key is None else HeaderValue.Raw(_key_bytes(encryption_key))
        self._has_key = key is not None
        self._pairs = option_pairs(raw, encryption_key=key)

    @property
    def has_encryption_key(self) -> bool:
        return self._has_key

    def __repr__(self) -> str:
        # No value is shown, as a key may have been put under a mistyped name.
        return f"StreamOptions({', '.join(f'{p[1].decode()}=<hidden>' for p in self._pairs)})"


def stream_pairs(options: StreamOptions | dict[str, str] | None) -> tuple[Pair, ...]:
    if isinstance(options, StreamOptions):
        return options._pairs
    return StreamOptions(raw=options)._pairs
