"""What users are told when Spark cannot run. None of these starts it."""

import subprocess
import sys

import polars as pl
import pytest
from helpers import run

import kinwise as kw
from kinwise.spark import session

LINKS = pl.DataFrame({"source": ["a"], "target": ["b"]})


def test_without_pyspark_the_option_says_what_to_install(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(session, "find_spec", lambda name: None)
    LINKS.write_csv(tmp_path / "links.csv")
    status, out, err = run(capsys, "classify", "--links", tmp_path / "links.csv", "--spark", "local[1]")
    assert (status, out) == (2, "") and "kinwise[spark]" in err and len(err.strip().splitlines()) == 1


@pytest.mark.parametrize("version", [None, "1.8.0_402"])
def test_without_a_recent_java_the_option_says_what_to_install(monkeypatch, tmp_path, version):
    monkeypatch.setattr(session, "find_spec", lambda name: True)
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    if version:
        (java := tmp_path / "bin" / "java").parent.mkdir()
        java.write_text(f"#!/bin/sh\necho 'openjdk version \"{version}\"' >&2\n")
        java.chmod(0o755)
    with pytest.raises(kw.InputError, match="Java 17"):
        kw.Network(links=LINKS, spark="local[1]")


def test_spark_must_be_a_master_or_a_session():
    with pytest.raises(kw.InputError, match="not bool"):
        kw.Network(links=LINKS, spark=True)


def test_a_local_run_never_imports_pyspark():
    code = (
        "import sys, pytest, kinwise as kw\n"
        "prediction = kw.classify(kw.generate(50).network(), 'wvrn')\n"
        "pytest.raises(kw.InputError, prediction.to_spark).match('No Spark session')\n"
        "assert 'pyspark' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
