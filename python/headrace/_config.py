"""How a client connects."""

import re
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

from headrace import _checks as checks
from headrace._settings import Defaulted, Field, Settings, settings, source_of

_ADDRESS = re.compile(r"(?:[\w.-]+|\[[\w:.%]+\]):([0-9]{1,5})", re.ASCII)
_PORT_MAX = 65535


def address(value: object, name: str) -> str:
    given = checks.text(value, name).strip()
    if not (match := _ADDRESS.fullmatch(given)) or int(match[1]) > _PORT_MAX:
        raise ValueError(f"'{name}' is not a valid 'host:port'")
    return given


@dataclass(frozen=True, repr=False)
class AutoLogin:
    """The credentials with which a client logs in whenever it connects."""

    username: str | None = None
    _secret: str | None = None

    @staticmethod
    def disabled() -> "AutoLogin":
        return AutoLogin()

    @staticmethod
    def username_password(username: str, password: str) -> "AutoLogin":
        return AutoLogin(checks.text(username, "username"), checks.text(password, "password"))

    @staticmethod
    def personal_access_token(token: str) -> "AutoLogin":
        return AutoLogin(None, checks.text(token, "token"))

    @property
    def enabled(self) -> bool:
        return self._secret is not None

    def __repr__(self) -> str:
        if self.username is not None:
            return f"AutoLogin.username_password({source_of(self.username)}, ...)"
        return "AutoLogin.personal_access_token(...)" if self.enabled else "AutoLogin.disabled()"


@settings
class Reconnection(Settings):
    enabled: Defaulted[bool] = Defaulted(True, checks.flag)
    max_retries: Field[int | None] = Field(None, checks.optional(checks.count32))
    interval: Defaulted[timedelta] = Defaulted(timedelta(seconds=1), checks.period)
    reestablish_after: Defaulted[timedelta] = Defaulted(timedelta(seconds=5), checks.duration)


class TcpReconnectionConfig(Reconnection):
    """A request waits out `max_retries` failed attempts to connect, or with None its timeout.

    `reestablish_after` has no effect.
    """


@settings
class TcpConfig(Settings):
    """`tls_domain` is the address's host unless given. `nodelay` has no effect: it is always on."""

    server_address: Defaulted[str] = Defaulted("127.0.0.1:8090", address)
    auto_login: Defaulted[AutoLogin] = Defaulted(AutoLogin(), checks.of(AutoLogin))
    reconnection: Defaulted[TcpReconnectionConfig] = Defaulted(
        TcpReconnectionConfig(), checks.of(TcpReconnectionConfig)
    )
    heartbeat_interval: Defaulted[timedelta] = Defaulted(timedelta(seconds=5), checks.period)
    tls_enabled: Defaulted[bool] = Defaulted(False, checks.flag)
    tls_domain: Defaulted[str] = Defaulted("", checks.text)
    tls_ca_file: Field[str | None] = Field(None, checks.optional(checks.text))
    tls_validate_certificate: Defaulted[bool] = Defaulted(True, checks.flag)
    nodelay: Defaulted[bool] = Defaulted(False, checks.flag)
    connect_timeout: Defaulted[timedelta] = Defaulted(timedelta(seconds=10), checks.period)
    request_timeout: Defaulted[timedelta] = Defaulted(timedelta(seconds=30), checks.period)

    def _sources(self) -> dict[str, str]:
        sources = super()._sources()
        for name in ("connect_timeout", "request_timeout"):  # which apache-iggy lacks
            if getattr(self, name) == getattr(TcpConfig, name):
                del sources[name]
        return sources


class ClientOptions(NamedTuple):
    """struct hr_client_options"""

    username: str | None = None
    password: str | None = None
    token: str | None = None
    connect_timeout_us: int = 0
    request_timeout_us: int = 0
    heartbeat_interval_us: int = 0
    reconnect_interval_us: int = 0
    reconnect_retries: int = 0
    no_reconnect: bool = False
    wait_for_server: bool = True
    tls: bool = False
    tls_insecure: bool = False
    tls_ca_file: str | None = None
    tls_name: str | None = None


def client_options(config: TcpConfig) -> ClientOptions:
    login, again, tls = config.auto_login, config.reconnection, config.tls_enabled
    # The library's own pauses grow to the same second, and so notice a quick restart sooner.
    is_default = again.interval == Reconnection.interval and again.max_retries is None
    return ClientOptions(
        username=login.username,
        password=login._secret if login.username is not None else None,
        token=login._secret if login.username is None else None,
        connect_timeout_us=checks.microseconds(config.connect_timeout),
        request_timeout_us=checks.microseconds(config.request_timeout),
        heartbeat_interval_us=checks.microseconds(config.heartbeat_interval),
        reconnect_interval_us=0 if is_default else checks.microseconds(again.interval),
        reconnect_retries=0 if again.max_retries is None else again.max_retries or checks.ZERO,
        no_reconnect=not again.enabled,
        wait_for_server=again.enabled,
        tls=tls,
        tls_insecure=tls and not config.tls_validate_certificate,
        tls_ca_file=config.tls_ca_file if tls else None,
        tls_name=(config.tls_domain or None) if tls else None,
    )
