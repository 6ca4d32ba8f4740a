import numpy as np
import polars as pl
import pytest

import kinwise as kw


@pytest.fixture(scope="session")
def drawn():
    """Rings of class c1, tied by links and by entities."""
    types = [[0.97, 0.03]] * 4 + [[0.15, 0.85]]
    return kw.generate(800, 2400, types=types, group_size=16, memberships=1400, attributes=2, shown=0.4, seed=3)


@pytest.fixture(scope="session")
def is_positive(drawn):
    """By id."""
    return np.array(drawn.truth["label"] == "c1")


@pytest.fixture(scope="session")
def prediction(drawn):
    return kw.classify(drawn.network())


@pytest.fixture(scope="session")
def positives_only(drawn):
    nodes = drawn.nodes.with_columns(pl.when(pl.col("label") == "c1").then("label"))
    return kw.Network(nodes, drawn.links, drawn.memberships)


@pytest.fixture(scope="session")
def ranking(positives_only):
    return kw.classify(positives_only, positive="c1")
