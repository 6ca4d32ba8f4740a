"""The manual's `spark-submit` example, with its cluster, Python and tables swapped for this machine's."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import kinwise as kw

pytestmark = [pytest.mark.spark, pytest.mark.usefixtures("installed")]

MANUAL = Path(__file__).resolve().parents[2] / "docs" / "spark.md"


def example(first_words):
    return re.search(rf"```text\n({first_words}.*?)```", MANUAL.read_text(encoding="utf-8"), re.DOTALL)[1]


def test_the_submitted_job_writes_what_a_local_run_predicts(tmp_path):
    drawn = kw.generate(300, seed=3)
    drawn.nodes.write_parquet(tmp_path / "accounts")
    drawn.links.write_parquet(tmp_path / "payments")
    (tmp_path / "job.py").write_text(example("# job.py"))
    command = example("spark-submit")
    swaps = {"\\\n": "", "yarn": "local[2]", "s3a://lake/": "", "/opt/kinwise/bin/python": shlex.quote(sys.executable)}
    for theirs, ours in swaps.items():
        command = command.replace(theirs, ours)
    program, *arguments = shlex.split(re.sub(r"\d+g", "2g", command))
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "SPARK_LOCAL_IP": "127.0.0.1",
    }
    done = subprocess.run(
        [program, "--conf", "spark.ui.enabled=false", *arguments],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr[-3000:]
    ours, local = pl.read_parquet(tmp_path / "scores" / "*.parquet"), kw.classify(drawn.network(), "shrinkage")
    assert_frame_equal(ours, local.to_polars(), check_row_order=False, rel_tol=0, abs_tol=1e-4)
