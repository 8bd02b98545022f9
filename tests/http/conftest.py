import pytest

from harness.api import WITH_HTTP, Api


@pytest.fixture
def new_server(new_server):
    """Here every server has the HTTP API, on a free port."""
    return lambda settings=None, **options: new_server(WITH_HTTP | (settings or {}), **options)


@pytest.fixture
def stranger(server) -> Api:
    """Has not logged in."""
    return Api(server)


@pytest.fixture
def api(server) -> Api:
    """Logged in as root."""
    return Api(server).login()
