"""Logs a `KafkaClient` in, by PLAIN or by SCRAM."""

import base64
import hashlib
import hmac

from harness.kafka_client import Code, KafkaClient

HASHES = {"SCRAM-SHA-256": "sha256", "SCRAM-SHA-512": "sha512"}
MECHANISMS = ["PLAIN", *HASHES]


class LoginError(Exception):
    """Its arguments are the error's code and message."""


class Scram:
    """The client's side of RFC 5802. A test may change its parts between the steps."""

    def __init__(self, mechanism: str, name: str, password: str):
        self.hash, self.password = HASHES[mechanism], password.encode()
        escaped = name.encode().replace(b"=", b"=3D").replace(b",", b"=2C")
        self.header, self.bare = b"n,,", b"n=" + escaped + b",r=ours"

    def first(self) -> bytes:
        return self.header + self.bare

    def read(self, challenge: bytes) -> None:
        self.challenge = challenge
        (r, self.nonce), (s, salt), (i, count) = (p.split(b"=", 1) for p in challenge.split(b","))
        assert (r, s, i) == (b"r", b"s", b"i") and self.nonce.startswith(b"ours")
        self.salt, self.iterations = base64.b64decode(salt, validate=True), int(count)

    def keys(self) -> tuple[bytes, bytes, bytes]:
        """The client's, the stored and the server's."""
        salted = hashlib.pbkdf2_hmac(self.hash, self.password, self.salt, self.iterations)
        ours, theirs = (hmac.digest(salted, k, self.hash) for k in (b"Client Key", b"Server Key"))
        return ours, hashlib.new(self.hash, ours).digest(), theirs

    def last(self, extensions: bytes = b"") -> bytes:
        unproved = b"c=" + base64.b64encode(self.header) + b",r=" + self.nonce + extensions
        transcript = b",".join([self.bare, self.challenge, unproved])
        ours, stored, theirs = self.keys()
        self.verdict = b"v=" + base64.b64encode(hmac.digest(theirs, transcript, self.hash))
        mask = hmac.digest(stored, transcript, self.hash)
        proof = bytes(a ^ b for a, b in zip(ours, mask, strict=True))
        return unproved + b",p=" + base64.b64encode(proof)


def shake_hands(kafka: KafkaClient, mechanism: str, version: int = 1) -> None:
    if code := kafka.call("SaslHandshake", version, mechanism=mechanism).error_code:
        raise LoginError(Code(code), None)


def exchange(kafka: KafkaClient, token: bytes, version: int | None = 2) -> bytes:
    """`version` is of SaslAuthenticate, or None for a bare token."""
    if version is None:
        kafka.write_frame(token)
        return kafka.read_frame()
    reply = kafka.call("SaslAuthenticate", version, auth_bytes=token)
    if reply.error_code:
        raise LoginError(Code(reply.error_code), reply.error_message)
    assert reply.get("session_lifetime_ms", 0) == 0
    return reply.auth_bytes


def begin_scram(kafka: KafkaClient, mechanism: str, name: str, password: str) -> Scram:
    """Up to the server's challenge."""
    shake_hands(kafka, mechanism)
    scram = Scram(mechanism, name, password)
    scram.read(exchange(kafka, scram.first()))
    return scram


def log_in(
    kafka: KafkaClient, name: str, password: str, mechanism: str = "PLAIN", version: int | None = 2
) -> KafkaClient:
    shake_hands(kafka, mechanism, 0 if version is None else 1)
    if mechanism == "PLAIN":
        assert exchange(kafka, f"\0{name}\0{password}".encode(), version) == b""
    else:
        scram = Scram(mechanism, name, password)
        scram.read(exchange(kafka, scram.first(), version))
        assert exchange(kafka, scram.last(), version) == scram.verdict
    return kafka
