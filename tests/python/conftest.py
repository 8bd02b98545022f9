"""`client` and `topic`, from the folder above, see the server through an independent client."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator

import pytest

from harness.package import new_client
from harness.proxy import Proxy
from headrace import IggyClient


@pytest.fixture
async def connect() -> AsyncIterator[Callable[..., Awaitable[IggyClient]]]:
    """Connects a client to an address, with TcpConfig's arguments, for the length of the test."""
    clients = []

    async def connect(address: str, **config) -> IggyClient:
        clients.append(client := new_client(address, **config))
        await client.connect()
        return client

    yield connect
    for client in clients:
        await client.disconnect()


@pytest.fixture
async def iggy(server, connect) -> IggyClient:
    """Our package's client, logged in as root."""
    return await connect(server.address)


@pytest.fixture
def proxy(server) -> Iterator[Proxy]:
    proxy = Proxy(server)
    yield proxy
    proxy.close()


@pytest.fixture
async def proxied(proxy, connect) -> IggyClient:
    """Like `iggy`, through `proxy`."""
    return await connect(proxy.address)
