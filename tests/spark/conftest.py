"""One Spark for all these tests: two executor processes on the loopback address."""

import os

import pytest

from kinwise.spark.session import session_for, what_to_install

MASTER = os.environ.get("KINWISE_TEST_MASTER", "local-cluster[2,1,2048]")


@pytest.fixture(scope="session")
def installed():
    if (missing := what_to_install()) and not os.environ.get("CI"):
        pytest.skip(missing)


@pytest.fixture(scope="session")
def cluster(installed):
    with pytest.MonkeyPatch.context() as patch:
        # On a small machine, three optimising compilers would take more time than they save.
        patch.setenv("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
        session = session_for(MASTER, ())
    yield session
    session.stop()


@pytest.fixture
def spark(cluster):
    """The session, with two blocks to a matrix however small it is."""
    cluster.conf.set("spark.kinwise.blocks", "2")
    return cluster
