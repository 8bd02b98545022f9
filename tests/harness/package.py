"""What the tests of our own Python package share."""

import asyncio
import subprocess
import sys
import textwrap
from collections.abc import AsyncIterator, Callable, Sequence
from datetime import timedelta
from pathlib import Path

from harness.server import ROOT, Server, clean_environment
from harness.waiting import DEADLINE_SECONDS
from headrace import (
    AutoLogin,
    BackgroundProducerConfig,
    IggyClient,
    ReceiveMessage,
    SendMessage,
    TcpConfig,
)

BRIEFLY = timedelta(milliseconds=200)
FOR_EVER = timedelta(days=1)
MODES = {"direct": None, "background": BackgroundProducerConfig()}


def new_client(address: str, **config) -> IggyClient:
    """Not yet connected. It logs in as root unless `config`, for TcpConfig, says otherwise."""
    defaults = {"server_address": address, "auto_login": AutoLogin.username_password(*ROOT)}
    return IggyClient(TcpConfig(**defaults | config))


def messages(payloads: Sequence[bytes]) -> list[SendMessage]:
    return [SendMessage(payload) for payload in payloads]


def payloads_of(found: Sequence[ReceiveMessage | SendMessage]) -> list[bytes]:
    return [message.payload() for message in found]


def held_back(**config) -> BackgroundProducerConfig:
    """Sends nothing until it is flushed, unless `config` says otherwise."""
    never = {"linger_time": FOR_EVER, "batch_size": 0, "batch_length": 0}
    return BackgroundProducerConfig(**never | config)


async def take(source: AsyncIterator[ReceiveMessage], count: int) -> list[ReceiveMessage]:
    async with asyncio.timeout(DEADLINE_SECONDS):
        return [await anext(source) for _ in range(count)]


async def until(condition: Callable[[], object]) -> None:
    """Waits for it while the loop runs."""
    async with asyncio.timeout(DEADLINE_SECONDS):
        while not condition():
            await asyncio.sleep(0.005)


def run_python(server: Server, *arguments: str | Path) -> subprocess.CompletedProcess:
    """Runs an interpreter that finds the server in HEADRACE_URL. It has to exit with 0."""
    result = subprocess.run(
        [sys.executable, "-W", "error", *arguments],
        env=clean_environment() | {"HEADRACE_URL": server.url},
        capture_output=True,
        text=True,
        timeout=DEADLINE_SECONDS,
        check=False,
    )
    assert result.returncode == 0, result.stderr
    return result


def run_program(server: Server, source: str) -> subprocess.CompletedProcess:
    """The same for source code, in which `connect()` gives a client with no timeouts."""
    prelude = """
        import asyncio, os, signal, sys, time
        from datetime import timedelta
        from headrace import *

        async def connect():
            url = os.environ["HEADRACE_URL"] + "?request_timeout=1h"
            client = IggyClient.from_connection_string(url)
            await client.connect()
            return client
    """
    return run_python(server, "-c", textwrap.dedent(prelude) + textwrap.dedent(source))
