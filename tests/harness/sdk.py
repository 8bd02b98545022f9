"""Connecting the official Python SDK to a test's server."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from datetime import timedelta

from apache_iggy import (
    AutoLogin,
    Consumer,
    IggyClient,
    IggyConsumer,
    PollingStrategy,
    ReceiveMessage,
    SendMessage,
    TcpConfig,
    TcpReconnectionConfig,
)

from harness.server import ROOT, Server
from harness.waiting import DEADLINE_SECONDS

PROMPTLY = timedelta(milliseconds=20)


async def connect(server: Server, login: AutoLogin | None = None, **config) -> IggyClient:
    """Logs in as root unless told otherwise, and reconnects promptly for a bounded time."""
    reconnection = TcpReconnectionConfig(
        max_retries=500, interval=PROMPTLY, reestablish_after=PROMPTLY
    )
    client = IggyClient(
        TcpConfig(
            server_address=server.address,
            auto_login=login or AutoLogin.username_password(*ROOT),
            reconnection=reconnection,
            **config,
        )
    )
    await client.connect()
    return client


def messages(payloads: Sequence[bytes]) -> list[SendMessage]:
    return [SendMessage(payload) for payload in payloads]


async def poll(
    client: IggyClient, topic, strategy: PollingStrategy | None = None, **how
) -> list[ReceiveMessage]:
    """From the start of partition 0, unless `strategy` or `how` say otherwise."""
    defaults = {"consumer": Consumer.Single(0), "count": 1000, "auto_commit": False}
    return await client.poll_messages(
        *topic,
        polling_strategy=strategy or PollingStrategy.First(),
        **defaults | {"partition_id": 0} | how,
    )


async def read_together(
    consumers: Sequence[IggyConsumer], total: int
) -> list[list[ReceiveMessage]]:
    """What each consumer has read by the time they have `total` messages between them."""
    received: list[list[ReceiveMessage]] = [[] for _ in consumers]

    async def read(source: AsyncIterator[ReceiveMessage], into: list[ReceiveMessage]) -> None:
        while sum(map(len, received)) < total:
            async with asyncio.timeout(DEADLINE_SECONDS):
                into.append(await anext(source))

    tasks = [
        asyncio.create_task(read(consumer.iter_messages(), into))
        for consumer, into in zip(consumers, received, strict=True)
    ]
    done, waiting = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    for task in waiting:
        task.cancel()
    await asyncio.gather(*done)
    return received
