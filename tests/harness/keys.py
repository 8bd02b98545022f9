"""Keys, and their fingerprints as Iggy defines them."""

import base64
import hashlib
import hmac

from harness.protocol import ValueKind
from harness.wire import Typed


def key(number: int) -> bytes:
    return hashlib.sha256(b"test key %d" % number).digest()


def text(data: bytes) -> str:
    return base64.b64encode(data).decode()


def raw(data: bytes) -> Typed:
    return Typed(ValueKind.RAW, data)


def derive(secret: bytes, label: bytes, salt: bytes = b"") -> bytes:
    """HKDF-SHA256, of 32 bytes."""
    return hmac.digest(hmac.digest(salt, secret, "sha256"), label + b"\x01", "sha256")


def kek(server_key: bytes) -> bytes:
    return derive(server_key, b"iggy/stream-key-wrap/v1")


def fingerprint(stream_key: bytes) -> str:
    return hashlib.sha256(b"iggy/stream-key-fingerprint/v1" + stream_key).hexdigest()[:16]


def kek_fingerprints(*server_keys: bytes) -> str:
    digests = (hashlib.sha256(b"iggy/stream-kek-fingerprint/v1" + kek(k)) for k in server_keys)
    return ",".join(sorted(digest.hexdigest()[:16] for digest in digests))


def spellings(secret: bytes) -> list[bytes]:
    """Ways in which a key could leak, each cut short so that a part of one is found too."""
    forms = [secret, secret[::-1], secret.hex().encode(), secret.hex().upper().encode()]
    forms += [base64.b64encode(secret), base64.urlsafe_b64encode(secret)]
    return [part for form in forms for part in (form[:12], form[-13:-1])]
