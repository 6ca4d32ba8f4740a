import json
import re
import shlex
from dataclasses import asdict
from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from tables.reading import links, memberships, nodes, refusal, rows, settings

from kinwise import tables
from kinwise.tables.checks import check_keys
from kinwise.tables.missing import check_missing
from kinwise.tables.raw import Cells


def labels(values, **given):
    return [label for _, label in nodes(pl.DataFrame({"id": range(len(values)), "label": values}), **given)]


def advice(message):
    """Each `--missing` in a message, as a shell would pass it."""
    return [shlex.split(found)[0] for found in re.findall(r"--missing ('[^']*'|\S+)", message)]


def test_plain_words_for_unknown_are_read_and_noted(file):
    table = tables.read_nodes(file("id,label\na,1\nb,unknown\nc,2\nd,Unlabelled\n"), *settings({}))
    assert rows(table) == [("a", "1"), ("b", None), ("c", "2"), ("d", None)]
    assert table.notes == ["took the labels 'Unlabelled', 'unknown' as unknown"]
    assert labels(["unknown", "NA", "x", " "], missing="label=") == ["unknown", "NA", "x", None]


@pytest.mark.parametrize(
    "written", [[0, 1, -1], ["0.0", "1.0", "-1.0"], ["a", "b", "-1"], [1, 2, 999], ["a", "b", "not set"]]
)
def test_what_could_be_a_class_stops_with_two_fixes_that_work(written):
    frame = pl.DataFrame({"id": range(3), "Risk band": written})
    message = refusal(nodes, frame, label="risk band")
    unknown, as_written = ([row[1] for row in nodes(frame, label="risk band", missing=fix)] for fix in advice(message))
    assert "row 3" in message
    assert unknown == [*as_written[:2], None] and None not in as_written


@pytest.mark.parametrize("written", [[-1, 1, 1], [-2, -1, 0, 1], ["+", "-"], ["none", "mild"], [98, 99, 1]])
def test_what_stays_a_class(written):
    assert labels(written) == written


@pytest.mark.parametrize(
    ("written", "named"),
    [
        ([5, -999], -999),
        ([5.0, -999.0], "-999"),
        (["5", " -999.0"], [-999, "x"]),
        (pl.Series(["5", "x"], dtype=pl.Categorical), "x"),
        ([date(2020, 1, 1), date(1900, 1, 1)], "1900-01-01"),
        ([datetime(2020, 1, 1), datetime(1970, 1, 1)], [date(1970, 1, 1), "never"]),
        ([True, False], False),
    ],
)
def test_missing_empties_any_column(written, named):
    first, second = nodes(pl.DataFrame({"id": [1, 2], "My x": written}), ["my_x"], missing={"my x": named})
    assert first[2] is not None and second[2] is None


def test_rows_with_a_missing_id_are_skipped_when_asked(file):
    path = file("from,to\n007,1\n7,1\n,1\n")
    assert advice(refusal(links, path)) == ["source="]
    assert links(path, missing="source=") == [("007", "1"), ("7", "1")]
    table = tables.read_links(path, *settings({"missing": {"from": 7}}))
    assert rows(table) == [("007", "1")] and "skipped 2 rows with a missing id" in table.notes
    long = pl.DataFrame({"source": [2**53, 2**53 + 1], "target": [1.0, float("nan")]})
    assert links(long, missing={"source": 2**53 + 1}) == links(long, missing="target=") == [(2**53, 1)]


def test_na_is_no_entity(file):
    assert memberships(file("id,entity\na,d1\nb,NA\nc,NULL\n")) == [("a", "d1")]
    assert memberships(file("id,entity\na,d1\nb,NA\n"), missing="entity=") == [("a", "d1"), ("b", "NA")]
    assert memberships(file("id,entity\na,ZA\nb,NA\n")) == [("a", "ZA"), ("b", "NA")]
    cells, notes = Cells(pl.Series("x", ["d1", "NA", " ", None]), pl.Series(range(4)), "t"), []
    assert check_keys(cells, tables.ReadOptions(), notes, "device").to_list() == ["d1", None, None, None]
    assert notes == ["took 'NA' in the column 'device' as missing"]


def test_the_missing_option_has_one_form():
    options = tables.ReadOptions(missing={"b": [-1, "x=y"], "a": []})
    assert options == tables.ReadOptions(missing=["b=x=y", "a=", "b=-1"])
    assert options == tables.ReadOptions(**json.loads(json.dumps(asdict(options))))
    assert "COLUMN=VALUE" in refusal(tables.ReadOptions, missing="unknown")
    assert "Did you mean 'label'?" in refusal(check_missing, tables.ReadOptions(missing="lable=1"), ["id", "label"])


def test_numbers():
    written = ["1.250,5", "−3", "-0,5", "NA", "unknown", None]
    assert labels(written, label_type="number") == [1250.5, -3, -0.5, None, None, None]
    assert labels([1.5, float("nan")], label_type="number") == [1.5, None]
    assert labels([7, 7], label_type="number") == [7, 7]
    for infinite in ([1.0, float("inf")], ["1", "-inf"]):
        assert "row 2" in (message := refusal(labels, infinite, label_type="number")) and "not finite" in message
    assert "limit" in refusal(labels, [1e39], label_type="number")
    for written in (["1", "2.5", "no data"], [1, 2.5, -999.0]):
        frame = pl.DataFrame({"id": range(3), "label": written}, strict=False)
        fix = advice(refusal(nodes, frame, label_type="number"))[0]
        assert [row[1] for row in nodes(frame, label_type="number", missing=fix)] == [1, 2.5, None]


@pytest.mark.parametrize("written", [[1.0, 2.5], ["1", "2.5"], ["1", "2,5"], ["$1.00", "$1,200.50"], ["1", "1e-05"]])
def test_fractions_are_no_classes_unless_declared(written):
    assert "row 2" in (message := refusal(labels, written)) and "--label-type number" in message
    assert labels(written, label_type="class") == written


SETS = [["a", "b c"], ["a"], [], None]


@pytest.mark.parametrize(
    "written",
    [
        ["b c|a", "a", "none", ""],
        ["a; b c;", " a|a", "[]", "NA"],
        ["['a', 'b c']", '["a"]', "{}", None],
        ['{a,"b c"}', "('a',)", "()", "unknown"],
        [["b c", "a"], ["a", None], [], None],
    ],
)
def test_sets(written):
    assert labels(written, label_type="set") == SETS


def test_sets_from_pandas_and_from_several_rows(file):
    frame = pd.DataFrame({"id": range(4), "label": [{"a", "b c"}, np.array(["a"]), [], np.nan]})
    assert [row[1] for row in nodes(frame, label_type="set")] == SETS
    path = file("id,label\n1,b c\n2,a\n1,a\n3,none\n4,\n2,\n")
    assert dict(nodes(path, label_type="set")) == dict(zip("1234", SETS, strict=True))
    assert labels([[2, 1], [3]], label_type="set") == [["1", "2"], ["3"]]
    assert labels([1.0, float("nan")], label_type="set") == [["1"], None]
    assert labels([[2, 3], [-1], []], label_type="set", missing="label=-1") == [["2", "3"], None, []]
    assert labels([None, None], label_type="set") == [None, None]


def test_sets_are_not_taken_for_classes():
    for written in (["a|b", "a"], [["a"], ["b"]], ["['a', 'b']", "['a']"]):
        assert "--label-type set" in refusal(labels, written)
    assert labels(["a|b", "a"], label_type="class") == ["a|b", "a"]
    assert "not with commas" in refusal(labels, ["a, b", "a"], label_type="set")
    assert "--label-case" in refusal(labels, ["a|b", "A"], label_type="set")
