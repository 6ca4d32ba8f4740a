from datetime import date, datetime, timedelta, timezone

import polars as pl
import pytest
from tables.reading import links, nodes, refusal, utc

from kinwise import tables


def column(role, values, **given):
    frame = pl.DataFrame({"id": range(len(values)), role: values})
    return [row[-1] for row in nodes(frame, [role] if role == "x" else [], **given)]


@pytest.mark.parametrize(
    ("written", "numbers"),
    [
        (["1,5", "1.234", " 2 "], [1.5, 1234, 2]),
        (["1,234.5", "1,234", "1,23,456"], [1234.5, 1234, 123456]),
        (["1\u00a0234,5", "0,125"], [1234.5, 0.125]),
        (["1'234.5", "1.234"], [1234.5, 1.234]),
        (["−3", "(4.5)", "6-", "１２", "1e3"], [-3, -4.5, -6, 12, 1000]),
        (["1", "NA", "n/a", "NaN", None, "?"], [1, None, None, None, None, None]),
        (["TRUE", "false", ""], [1, 0, None]),
        ([True, None], [1, None]),
        (["$1,250.50", "-$3", "4"], [1250.5, -3, 4]),
        (["12,5 €", "1.000 €"], [12.5, 1000]),
        (["50%", "0.25"], [0.5, 0.25]),
        (["31.01.1970"], [30 * 86400]),
        (["1970-01-02", None], [86400, None]),
    ],
)
def test_numbers(written, numbers):
    assert column("x", written) == numbers


def test_a_doubtful_decimal_mark(file):
    assert "--decimal" in refusal(column, "x", ["1,234", "5"])
    assert column("x", ["1,234", "5"], decimal=",") == [1.234, 5]
    assert column("x", ["1,234", "5"], decimal=".") == [1234, 5]
    assert "row 3" in refusal(column, "x", ["1,5", "2,5", "3.5"])
    assert "--decimal" in refusal(links, file("a;b;1.234\n"))
    assert links(file("a,b,1.234\n")) == [("a", "b", 1.234)]


def test_a_stray_word_does_not_make_numbers_categories():
    assert "row 3: the x 'about 7'" in refusal(column, "x", ["1", "2", "about 7"])
    assert "not finite" in refusal(column, "x", [1.0, float("inf")])
    assert column("x", [" red", "1", "blue ", ""]) == ["red", "1", "blue", None]
    assert "'$5' is not a number" in refusal(column, "x", ["$5", "€5"])
    for codes in (["192.168.100.200", "10.0.0.1"], ["1.2.3", "1.10.0", "1.2"]):
        assert column("x", codes) == codes
    postcodes = ["10115", "75001", "80331", "20095", "69001", "SW1A", "E1", "K1A", "N7"]
    assert column("x", postcodes) == postcodes
    assert column("x", pl.Series(["1", "2"], dtype=pl.Categorical)) == ["1", "2"]


@pytest.mark.parametrize(
    ("written", "classes"),
    [
        (["fraud", "fraud ", " ", None, "nan", "NA", "NULL", "none"], ["fraud", "fraud", *[None] * 5, "none"]),
        (["EU", "NA", "AS"], ["EU", "NA", "AS"]),
        (["café", "cafe\u0301"], ["café", "café"]),
        ([True, None], [True, None]),
    ],
)
def test_labels(written, classes):
    assert column("label", written) == classes


def test_whole_float_labels_become_integers():
    assert list(map(repr, column("label", [1.0, float("nan"), -1.0]))) == ["1", "None", "-1"]


def test_labels_in_two_cases():
    written = ["fraud", "Fraud", "fraud", "ok"]
    message = refusal(column, "label", written)
    assert "row 2" in message and "'Fraud', 'fraud'" in message and "--label-case" in message
    assert column("label", written, label_case="keep") == written
    assert column("label", written, label_case="fold") == ["fraud", "fraud", "fraud", "ok"]


def test_kinds(file):
    assert [row[2] for row in links(file("source,target,kind\na,b,pays \nb,c,\n"))] == ["pays", "unspecified"]
    path = file("source,target,kind\na,b,pays\nb,c,Pays\n")
    assert "--label-case" in refusal(links, path)
    assert {row[2] for row in links(path, label_case="fold")} == {"pays"}


DAY, MOMENT = utc(2024, 1, 31), utc(2024, 1, 31, 21, 30)
DAYS = ["2024-01-31", "2024/1/31", "31/01/2024", "1/31/2024", "31.01.2024", "31 Jan 2024", "31-Jan-24"]
MOMENTS = ["2024-01-31T21:30:00Z", "2024-01-31 21:30", "2024-01-31T22:30:00+01:00", "2024-01-31 21:30:00.000 UTC"]


@pytest.mark.parametrize(
    ("written", "seconds"),
    [
        *((day, DAY) for day in [*DAYS, "January 31, 2024", "20240131", date(2024, 1, 31)]),
        *((moment, MOMENT) for moment in [*MOMENTS, "1/31/2024 9:30 PM", "2024-01-31 16:30:00 -0500"]),
        *((unix, MOMENT) for unix in [MOMENT, str(int(MOMENT)), int(MOMENT) * 1000, int(MOMENT) * 10**9]),
        (datetime(2024, 1, 31, 22, 30, tzinfo=timezone(timedelta(hours=1))), MOMENT),
        ("2024-01-31T21:30:00.25", MOMENT + 0.25),
        ("2024-02", utc(2024, 2, 1)),
        ("1905", utc(1905, 1, 1)),
        (2024.0, utc(2024, 1, 1)),
        (17, 17),
    ],
)
def test_dates(written, seconds):
    assert column("time", [written, None]) == [seconds, None]
    assert tables.parse_date(written) == seconds


def test_formats_may_mix_in_a_column():
    assert column("time", ["2024-01-31", MOMENTS[0], "2024", " ", "NaT"]) == [DAY, MOMENT, utc(2024, 1, 1), None, None]


def test_day_and_month():
    assert "--date-order" in refusal(column, "time", ["01/02/2024"])
    assert "--date-order" in refusal(column, "time", ["2024-01-31", "15-01-24"])
    assert "--date-order" in refusal(tables.parse_date, "01/02/2024")
    assert column("time", ["01/02/24"], date_order="day-first") == [utc(2024, 2, 1)]
    assert column("time", ["01/02/2024"], date_order="month-first") == [utc(2024, 1, 2)]
    assert column("time", ["01/02/2024", "31/01/2024"]) == [utc(2024, 2, 1), DAY]
    assert "row 2" in refusal(column, "time", ["31/01/2024", "01/31/2024"])


@pytest.mark.parametrize("written", [["2024-01-31", "2023-02-29"], ["2024", "soon"], [2024, 0], [1.7e9, float("inf")]])
def test_what_is_no_date(written):
    assert f"row 2: the time {written[1]!r}" in refusal(column, "time", written)


def test_the_time_unit_settles_bare_numbers():
    assert "--time-unit" in refusal(column, "time", [1215, 2000])
    assert column("time", [1215, 2000], time_unit="seconds") == [1215, 2000]
    assert column("time", [1215, 2000], time_unit="years") == [utc(1215, 1, 1), utc(2000, 1, 1)]
    assert tables.parse_date(2000, tables.ReadOptions(time_unit="seconds"), end=True) == 2000


def test_spreadsheet_serial_numbers_are_refused():
    assert "serial number" in refusal(column, "time", ["45322", "45323"])


@pytest.mark.parametrize(
    ("written", "following"),
    [
        (2023, utc(2024, 1, 1)),
        ("2024-02", utc(2024, 3, 1)),
        ("2024-01-30", DAY),
        ("20240130", DAY),
        (date(2024, 1, 30), DAY),
        ("1905", utc(1906, 1, 1)),
    ],
)
def test_the_end_of_a_period(written, following):
    assert following - 1e-5 < tables.parse_date(written, end=True) < following


def test_an_instant_is_its_own_end():
    for written in (MOMENTS[0], datetime(2024, 1, 31, 21, 30), MOMENT, MOMENT * 1000):
        assert tables.parse_date(written, end=True) == MOMENT
    assert tables.parse_date(17, end=True) == 17
    assert "'soon' is not a date" in refusal(tables.parse_date, "soon")
