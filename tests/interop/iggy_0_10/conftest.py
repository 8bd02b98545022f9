from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing

import pytest

from harness.newer_sdks import PYTHON_VERSIONS, RUST, Sdk
from harness.proxy import Proxy


@pytest.fixture(params=[RUST, *PYTHON_VERSIONS])
def sdk_name(request) -> str:
    """A test runs with each, unless it has a parameter of this name."""
    return request.param


@pytest.fixture
def new_sdk(sdk_name, server) -> Iterator[Callable[..., Sdk]]:
    with ExitStack() as stack:

        def make(address: str = server.address) -> Sdk:
            sdk = stack.enter_context(closing(Sdk(sdk_name, address)))
            sdk.finish()
            return sdk

        yield make


@pytest.fixture
def sdk(new_sdk) -> Sdk:
    return new_sdk()


@pytest.fixture
def proxy(server) -> Iterator[Proxy]:
    with closing(Proxy(server)) as proxy:
        yield proxy
