"""The main jobs give today's results at the lowest versions that pyproject.toml allows."""

import hashlib
import os
import pickle
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xgboost
from polars.testing import assert_frame_equal

import kinwise as kw
from kinwise.learning.forest import Forest
from kinwise.spark.session import what_to_install

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("lowest")]

ROOT = Path(__file__).resolve().parents[1]


def lowest_versions():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = project["optional-dependencies"]
    required = project["dependencies"] + [
        line for name in ("duckdb", "pandas", "postgres", "spark") for line in extras[name]
    ]
    return [line.replace(">=", "==") for line in required if not line.startswith("kinwise")]


@pytest.fixture(scope="module")
def lowest():
    """Runs Python there. The environment is kept under build/, so only the first run is slow."""
    pins = lowest_versions()
    assert all("==" in pin for pin in pins), "every dependency needs a floor"
    folder = ROOT / "build" / "lowest-versions"
    python = folder / "bin" / "python"
    if not (complete := folder / hashlib.sha256(repr([sys.version, pins]).encode()).hexdigest()).exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        install = [python, "-m", "pip", "install", "--quiet", "--no-compile"]
        # Beyond NumPy and SciPy, XGBoost asks only for a large library for GPUs.
        subprocess.run([*install, *(pin for pin in pins if not pin.startswith("xgboost"))], check=True)
        subprocess.run([*install, "--no-deps", *(pin for pin in pins if pin.startswith("xgboost"))], check=True)
        complete.touch()

    def run(*arguments):
        environment = os.environ | {"PYTHONPATH": str(ROOT / "src"), "NUMBA_CACHE_DIR": str(folder / "kernels")}
        done = subprocess.run([python, *arguments], env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[-3000:]

    return run


@pytest.fixture
def drawn(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    drawn = kw.generate(600, shown=0.6, attributes=2, seed=1)
    drawn.nodes.write_parquet("nodes.parquet")
    drawn.links.write_csv("links.csv")
    return drawn.network(attributes=["x0", "x1"])


def test_trees_that_todays_xgboost_grew_give_the_same_margins(lowest, drawn):
    x = np.random.default_rng(0).normal(size=(200, 2)).astype(np.float32)
    booster = xgboost.train({"nthread": 1, "base_score": 0}, xgboost.DMatrix(x, 3 + x.prod(axis=1)), 5)
    Path("trees").write_bytes(
        pickle.dumps((Forest.of(booster, ["a", "b"]), x.tolist(), booster.inplace_predict(x).tolist()))
    )
    script = """
import pickle, numpy as np
forest, x, margins = pickle.load(open("trees", "rb"))
np.testing.assert_allclose(forest.margins(np.array(x, np.float32)), margins, atol=1e-5)
"""
    lowest("-c", script)


def test_classify_with_todays_saved_model_and_with_a_new_fit(lowest, drawn):
    model = kw.Auto().fit(drawn)
    model.save("model.kinwise")
    expected = model.predict(drawn).to_polars()
    command = ["-m", "kinwise", "classify", "nodes.parquet", "--links", "links.csv", "--attributes", "x0,x1"]

    lowest(*command, "--use-model", "model.kinwise", "-o", "saved.parquet")
    assert_frame_equal(pl.read_parquet("saved.parquet"), expected, abs_tol=1e-4)
    lowest(*command, "-o", "fitted.csv", "--report", "report.html")
    assert (pl.read_csv("fitted.csv")["predicted"] == expected["predicted"]).mean() > 0.97


def test_a_schema_in_duckdb(lowest, drawn):
    script = """
import duckdb, kinwise as kw
with duckdb.connect("shop.duckdb") as shop:
    shop.execute("create table people as select range as id, range % 2 as label, range % 3 as team from range(9)")
section = {"database": "shop.duckdb", "id": "id", "label": "label", "shared": ["team"]}
assert kw.Network.from_schema({"people": section}).figures()["labels_per_class"] == {"0": 5, "1": 4}
"""
    lowest("-c", script)


@pytest.mark.skipif(bool(what_to_install()) and not os.environ.get("CI"), reason="needs Java")
def test_classify_a_spark_dataframe(lowest, drawn):
    script = """
import polars as pl, kinwise as kw
from kinwise.spark import session_for
spark = session_for("local[1]", ())
network = kw.Network(spark.read.parquet("nodes.parquet"), spark.createDataFrame(pl.read_csv("links.csv").to_arrow()))
kw.classify(network, "wvrn").to_spark().write.parquet("scores")
"""
    lowest("-c", script)
    expected = kw.classify(drawn, "wvrn").to_polars()
    assert_frame_equal(pl.read_parquet("scores/*.parquet"), expected, check_row_order=False, abs_tol=1e-4)
