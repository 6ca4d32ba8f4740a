"""Jobs that clearly cannot fit are refused before they start, and no others."""

import gzip
import subprocess
import sys

import numpy as np
import polars as pl
import proclimits
import pytest

import kinwise as kw
from kinwise.graph import memory
from kinwise.tables.sizes import fewest_rows

ROWS = 300_000


@pytest.fixture(scope="module")
def links(tmp_path_factory):
    """Sorted, so that the first lines are the shortest."""
    folder = tmp_path_factory.mktemp("links")
    frame = pl.DataFrame({"source": np.arange(ROWS), "target": np.arange(ROWS) * 3 + 1})
    frame.write_csv(folder / "links.csv")
    frame.write_parquet(folder / "links.parquet")
    (folder / "links.csv.gz").write_bytes(gzip.compress(frame.write_csv().encode(), 1))
    return folder


@pytest.fixture
def allow(monkeypatch):
    monkeypatch.setattr(memory, "SMALL_BYTES", 0)
    return lambda size: monkeypatch.setattr(memory, "_most_memory", lambda: size)


@pytest.mark.parametrize(("suffix", "least"), [("parquet", 1), ("csv", 0.8), ("csv.gz", 0.25)])
def test_rows_are_estimated_from_below(links, suffix, least):
    assert least * ROWS <= fewest_rows(links / f"links.{suffix}") <= ROWS


@pytest.mark.parametrize("suffix", ["parquet", "csv", "csv.gz"])
def test_reading(links, allow, suffix):
    allow(5 * ROWS)
    with pytest.raises(kw.InputError, match=r"Reading about [\d,]+ rows needs at least"):
        kw.Network(links=links / f"links.{suffix}")
    allow(45 * ROWS)
    memory.require_room_to_read([links / f"links.{suffix}", None])


def test_fitting(allow):
    network = kw.generate(1000, classes=10, seed=0).network()
    allow(100_000)
    with pytest.raises(kw.InputError, match="Scoring 1,000 nodes for 10 classes needs at least"):
        kw.classify(network, "global")


def test_a_control_groups_limit_counts(monkeypatch):
    budget = proclimits.MemoryBudget(limit=1000, used=0, available=1000)
    monkeypatch.setattr(proclimits, "get_memory_budget", lambda: budget)
    assert memory.installed_memory() == 1000


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_a_limit_on_the_address_space():
    script = """
import psutil, resource
from kinwise.graph.memory import require_room_for_scores
require_room_for_scores(10**6, 100)
resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
require_room_for_scores(10**6, 100)
"""
    err = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    assert "line 6" in err
    assert "needs at least 1.1 GB of memory, and this process can have 1.0 GB" in err
