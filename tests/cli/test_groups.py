import io
import json

import polars as pl
import pytest
from helpers import run

import kinwise as kw


@pytest.fixture
def files(tmp_path):
    drawn = kw.generate(300, 2000, shown=0.5, seed=1)
    drawn.write(tmp_path)
    drawn.nodes.with_columns(branch=drawn.truth["group"] % 4).write_csv(tmp_path / "nodes.csv")
    return tmp_path / "nodes.csv", "--links", tmp_path / "links.csv"


def test_rows_go_to_standard_output_and_table_one_to_standard_error(capsys, files):
    status, out, err = run(capsys, "groups", *files, "--types", "2")
    rows = pl.read_csv(io.StringIO(out))
    assert status == 0 and rows.columns == ["id", "group", "type", "probability"]
    assert (len(rows), rows["group"].n_unique(), rows["type"].n_unique()) == (300, 10, 2)
    assert rows["probability"].is_between(0.5, 1).all() and "sample members" in err


def test_links_alone_give_groups(capsys, files, tmp_path):
    status, out, _ = run(capsys, "groups", *files[1:], "--json", "-o", tmp_path / "out.parquet")
    rows, figures = pl.read_parquet(tmp_path / "out.parquet"), json.loads(out)
    assert (status, figures["groups"], figures["types"]) == (0, 10, [])
    assert rows["group"].n_unique() == 10 and rows["type"].null_count() == 300


def test_a_column_gives_the_groups(capsys, files):
    assert json.loads(run(capsys, "groups", *files, "--groups", "branch", "--json")[1])["groups"] == 4


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [("--groups", "brunch", "branch"), ("--types", "many", "'2C'"), ("--largest", "0", "largest")],
)
def test_bad_options_exit_with_status_two(capsys, files, option, value, message):
    status, out, err = run(capsys, "groups", *files, option, value)
    assert (status, out) == (2, "") and message in err
