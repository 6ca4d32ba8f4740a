import pytest

import kinwise as kw
from tests.history import tables


@pytest.fixture(scope="session")
def frames():
    return tables.frames()


@pytest.fixture(scope="session")
def network(frames):
    return tables.network(frames)


@pytest.fixture(scope="session")
def model(network):
    return kw.Auto().fit(network)
