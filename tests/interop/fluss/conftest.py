from collections.abc import Iterator

import pytest

from harness.real_fluss import RealFluss, Writer

# A table of over 8 MB a bucket has tiered segments within seconds.
SETTINGS = {"log.segment.file-size": "4mb", "remote.log.task-interval-duration": "500ms"}


@pytest.fixture(scope="session")
def fluss(tmp_path_factory: pytest.TempPathFactory) -> Iterator[RealFluss]:
    with RealFluss(tmp_path_factory.mktemp("fluss"), 2, SETTINGS) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def writer(fluss: RealFluss) -> Iterator[Writer]:
    with Writer(fluss) as started:
        started.wait_for_servers()
        yield started
