"""The settings of Iggy's HTTP, QUIC and WebSocket transports, which this package does not speak.

They let a program that imports or builds them load. IggyClient refuses them.
"""

import ipaddress
from dataclasses import InitVar
from datetime import timedelta

from headrace import _checks as checks
from headrace._config import AutoLogin, Reconnection, address
from headrace._settings import Defaulted, Field, Settings, settings

_HEARTBEAT = timedelta(seconds=5)
_MILLISECOND = timedelta(milliseconds=1)
_varint = checks.between(0, 2**62 - 1)


def _ip_address(value: object, name: str) -> str:
    given = address(value, name)
    try:
        ipaddress.ip_address(given.rpartition(":")[0].strip("[]"))
    except ValueError:
        raise ValueError(f"'{name}' must have an IP address as its host") from None
    return given


def _milliseconds(value: object, name: str) -> timedelta:
    if (span := checks.duration(value, name)) % _MILLISECOND:
        why = " (it rounds down to 0ms)" if span < _MILLISECOND else ""
        raise ValueError(f"'{name}' must be a whole number of milliseconds{why}")
    return span


def _origin(value: object, name: str) -> str:
    url = checks.text(value, name).strip()
    scheme, _, rest = url.removesuffix("/").partition("://")
    if scheme not in ("http", "https") or rest.endswith(":0"):
        raise ValueError(f"'{name}' must look like http://HOST:PORT")
    address(rest if ":" in rest.rpartition("]")[2] else f"{rest}:80", name)
    return url


class OtherTransport(Settings):
    pass


@settings
class HttpConfig(OtherTransport):
    api_url: Defaulted[str] = Defaulted("http://127.0.0.1:3000", _origin)
    retries: Defaulted[int] = Defaulted(3, checks.count32)
    jwt: InitVar[str | None] = None
    heartbeat_interval: Defaulted[timedelta] = Defaulted(_HEARTBEAT, checks.period)

    def __post_init__(self, jwt: str | None) -> None:
        if jwt is not None and not checks.text(jwt, "jwt").strip():
            raise ValueError("'jwt' must not be blank")
        self._has_jwt = jwt is not None

    @property
    def has_jwt(self) -> bool:
        return self._has_jwt

    def _sources(self) -> dict[str, str]:
        sources = super()._sources()
        del sources["_has_jwt"]
        return sources | {"jwt": "..." if self.has_jwt else "None"}


class QuicReconnectionConfig(Reconnection):
    pass


@settings
class QuicConfig(OtherTransport):
    server_address: Defaulted[str] = Defaulted("127.0.0.1:8080", address)
    client_address: Defaulted[str] = Defaulted("127.0.0.1:0", _ip_address)
    server_name: Defaulted[str] = Defaulted("localhost", checks.text)
    auto_login: Defaulted[AutoLogin] = Defaulted(AutoLogin(), checks.of(AutoLogin))
    reconnection: Defaulted[QuicReconnectionConfig] = Defaulted(
        QuicReconnectionConfig(), checks.of(QuicReconnectionConfig)
    )
    heartbeat_interval: Defaulted[timedelta] = Defaulted(_HEARTBEAT, checks.period)
    response_buffer_size: Defaulted[int] = Defaulted(10_000_000, checks.count64)
    max_concurrent_bidi_streams: Defaulted[int] = Defaulted(10_000, _varint)
    datagram_send_buffer_size: Defaulted[int] = Defaulted(100_000, checks.count64)
    initial_mtu: Defaulted[int] = Defaulted(1200, checks.between(1200, 65535))
    send_window: Defaulted[int] = Defaulted(100_000, checks.count64)
    receive_window: Defaulted[int] = Defaulted(100_000, _varint)
    keep_alive_interval: Defaulted[timedelta] = Defaulted(timedelta(seconds=5), _milliseconds)
    max_idle_timeout: Defaulted[timedelta] = Defaulted(timedelta(seconds=10), _milliseconds)
    validate_certificate: Defaulted[bool] = Defaulted(False, checks.flag)


class WebSocketReconnectionConfig(Reconnection):
    pass


@settings
class WebSocketFramingConfig(Settings):
    read_buffer_size: Defaulted[int] = Defaulted(128 << 10, checks.count64)
    write_buffer_size: Defaulted[int] = Defaulted(128 << 10, checks.count64)
    max_write_buffer_size: Defaulted[int] = Defaulted(checks.U64_MAX, checks.count64)
    max_message_size: Field[int | None] = Field(64 << 20, checks.optional(checks.count64))
    max_frame_size: Field[int | None] = Field(16 << 20, checks.optional(checks.count64))
    accept_unmasked_frames: Defaulted[bool] = Defaulted(False, checks.flag)

    def __post_init__(self) -> None:
        if self.max_write_buffer_size <= self.write_buffer_size:
            raise ValueError("'max_write_buffer_size' must exceed 'write_buffer_size'")


@settings
class WebSocketConfig(OtherTransport):
    server_address: Defaulted[str] = Defaulted("127.0.0.1:8092", address)
    auto_login: Defaulted[AutoLogin] = Defaulted(AutoLogin(), checks.of(AutoLogin))
    reconnection: Defaulted[WebSocketReconnectionConfig] = Defaulted(
        WebSocketReconnectionConfig(), checks.of(WebSocketReconnectionConfig)
    )
    heartbeat_interval: Defaulted[timedelta] = Defaulted(_HEARTBEAT, checks.period)
    framing: Defaulted[WebSocketFramingConfig] = Defaulted(
        WebSocketFramingConfig(), checks.of(WebSocketFramingConfig)
    )
    tls_enabled: Defaulted[bool] = Defaulted(False, checks.flag)
    tls_domain: Defaulted[str] = Defaulted("localhost", checks.text)
    tls_ca_file: Field[str | None] = Field(None, checks.optional(checks.text))
    tls_validate_certificate: Defaulted[bool] = Defaulted(False, checks.flag)
