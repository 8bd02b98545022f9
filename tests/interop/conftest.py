import pytest
from apache_iggy import IggyClient

from harness.sdk import connect


@pytest.fixture
async def sdk(server) -> IggyClient:
    """The official Python SDK, logged in as root."""
    return await connect(server)
