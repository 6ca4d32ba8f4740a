"""`--spark` on each command that takes it."""

import subprocess
import sys

import polars as pl
import pytest
from helpers import run
from polars.testing import assert_frame_equal

import kinwise as kw

pytestmark = pytest.mark.spark


@pytest.fixture
def inputs(tmp_path):
    drawn = kw.generate(150, 500, shown=0.4, seed=2)
    for folder in ("links", "local", "spark"):
        (tmp_path / folder).mkdir()
    drawn.nodes.write_csv(tmp_path / "nodes.csv")
    for number, part in enumerate(drawn.links.iter_slices(200)):
        part.write_parquet(tmp_path / "links" / f"part-{number}.parquet")
    return tmp_path / "nodes.csv", "--links", tmp_path / "links"


def assert_same_output(folder):
    ours, local = (pl.read_parquet(folder / name) for name in ("spark", "local"))
    if "metric" in local.columns:
        ours, local = (table.filter(pl.col("metric") != "seconds") for table in (ours, local))
    assert len(local)
    assert_frame_equal(ours, local, rel_tol=0, abs_tol=1e-4)


@pytest.mark.parametrize(
    "command",
    [
        "classify --model shrinkage-dirichlet",
        "groups",
        "queue --positive c1 --top 10 --model shrinkage",
        "evaluate --model local --repeats 2",
    ],
)
def test_a_command_writes_the_same_folder(spark, capsys, tmp_path, inputs, command):
    name, *options = command.split()
    assert run(capsys, name, *inputs, *options, "-o", tmp_path / "local")[0] == 0
    master = spark.sparkContext.master
    status, out, err = run(capsys, name, *inputs, *options, "-o", tmp_path / "spark", "--spark", master)
    assert status == 0 and f"on Spark ({master})" in err, (out, err)
    assert_same_output(tmp_path)


def in_own_process(*arguments):
    return subprocess.run([sys.executable, "-m", "kinwise", *arguments], capture_output=True, text=True)


@pytest.mark.usefixtures("installed")
def test_the_command_starts_its_own_spark_and_keeps_standard_output_for_the_table(capsys, inputs):
    done = in_own_process("classify", *inputs, "--model", "local", "--spark", "local[1]")
    assert (done.returncode, done.stdout) == run(capsys, "classify", *inputs, "--model", "local")[:2]


@pytest.mark.usefixtures("installed")
def test_a_master_that_is_none_is_bad_input(inputs):
    done = in_own_process("classify", *inputs, "--spark", "local[many]")
    assert done.returncode == 2 and "Cannot start Spark on 'local[many]'" in done.stderr
    assert "Traceback" not in done.stderr and "\tat " not in done.stderr
