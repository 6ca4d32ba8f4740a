"""The network's own tests, which check against SciPy and known answers, again with every network on Spark."""

from functools import partial

import pytest
from network import test_network, test_relation

from kinwise.network import network

pytestmark = pytest.mark.spark

# A session survives neither a fork nor pickling, and reads neither pipes nor prepared folders.
LOCAL_ONLY = (
    "test_kernels_run_from_several_threads_and_in_forked_children",
    "test_other_columns_labels_and_subgraphs",
    "test_a_pipe_is_never_read_twice",
    "test_nor_can_a_column_that_gives_it_away_under_any_spelling",
)

globals().update(
    (name, test)
    for module in (test_network, test_relation)
    for name, test in vars(module).items()
    if name.startswith("test_") and name not in LOCAL_ONLY
)


@pytest.fixture(autouse=True)
def on_spark(spark, monkeypatch):
    monkeypatch.setattr(network, "load", partial(network.load, spark=spark))
