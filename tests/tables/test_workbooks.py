from datetime import date, datetime

import openpyxl
import pytest
import xlsxwriter
from tables.reading import links, nodes, refusal, utc

LINKS = [["source", "target"], ["a", "b"]]


@pytest.fixture
def book(tmp_path):
    def write(**sheets):
        workbook = openpyxl.Workbook()
        workbook.remove(workbook.active)
        for title, rows in sheets.items():
            sheet = workbook.create_sheet(title)
            for row in rows:
                sheet.append(row)
        workbook.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return write


def test_cells_keep_their_values(book):
    path = book(
        data=[
            [],
            [None, "Payments"],
            [None, "Source", "Target", "Weight", "Time"],
            [None, 7, "007", 1.23456789e-12, date(2024, 1, 31)],
            [],
            [None, "NA", "null", "2.5", datetime(2024, 1, 31, 21, 30)],
            [None, 123456789012345, "9007199254740993", 0.1234567890123, 1999],
        ]
    )
    assert links(path) == [
        ("7", "007", 1.23456789e-12, utc(2024, 1, 31)),
        ("NA", "null", 2.5, utc(2024, 1, 31, 21, 30)),
        ("123456789012345", "9007199254740993", 0.1234567890123, utc(1999, 1, 1)),
    ]


def test_the_decimal_option_leaves_number_cells_alone(book):
    path = book(data=[["source", "target", "weight"], ["a", "b", 1.234], ["b", "c", "1.234"]])
    assert links(path, decimal=",") == [("a", "b", 1.234), ("b", "c", 1234)]


def test_errors_name_the_row_of_the_sheet(book):
    assert "book.xlsx, row 5: the target is missing" in refusal(links, book(data=[[], *LINKS, [], ["c"]]))
    assert "row 3: 'x' is an extra field" in refusal(links, book(data=[*LINKS, ["c", "d", "x"]]))
    assert "row 2: the time '#REF!'" in refusal(nodes, book(data=[["id", "time"], ["a", "#REF!"]]))
    assert "row 2: the label '#REF!'" in refusal(nodes, book(data=[["id", "label"], ["a", "#REF!"]]))


def test_an_id_that_the_spreadsheet_rounded_is_refused(book, file):
    assert "rounded" in refusal(links, book(data=[*LINKS, [4000123412341230, "b"]]))
    assert "rounded" in refusal(links, file("source,target\n4.00012E+15,b\n"))


def test_a_comment_row_is_skipped(book):
    assert links(book(data=[*LINKS, ["# note"], ["#tag", "c"]])) == [("a", "b"), ("#tag", "c")]


def test_choosing_a_sheet(book):
    other = [["source", "target"], ["c", "d"]]
    assert links(book(notes=[["Read me"]], empty=[], data=LINKS)) == [("a", "b")]
    assert links(book(old=other, Links=LINKS)) == [("a", "b")]
    path = book(first=LINKS, second=other)
    assert "--sheet" in refusal(links, path)
    assert links(path, sheet="second") == [("c", "d")]
    assert "Did you mean 'second'?" in refusal(links, path, sheet="secnod")


def test_what_is_no_workbook(file):
    assert "links.xlsx: File is not a zip file" in refusal(links, file("source,target\n", "links.xlsx"))


def test_a_formula_without_a_saved_value_is_refused_where_it_is_used(book):
    path = book(data=[["id", "label", "note"], ["a", "x", "=1+1"], ["b", '=IF(1>0,"y","x")']])
    assert "row 3: the label is a formula with no saved value" in refusal(nodes, path)
    assert nodes(book(data=[["id", "label", "note"], ["a", "x", "=1+1"]])) == [("a", "x")]


@pytest.mark.parametrize("calculated", [True, False])
def test_a_formula_gives_its_saved_value_unless_that_is_a_placeholder(tmp_path, calculated):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as workbook:
        workbook.calc_on_load = not calculated
        sheet = workbook.add_worksheet()
        sheet.write_column("A1", ["id", "a", "b", "c"])
        sheet.write("B1", "label")
        sheet.write_formula("B2", "=1+1", value=2)
        sheet.write_formula("B3", "=1-1")
    if calculated:
        assert nodes(tmp_path / "book.xlsx") == [("a", "2"), ("b", "0"), ("c", None)]
    else:
        assert "row 3: the label is a formula" in refusal(nodes, tmp_path / "book.xlsx")


def test_a_merged_cell_fills_all_its_rows(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.merge_range("A1:B1", "Accounts of the year")
        sheet.merge_range("A2:A3", "id")
        sheet.merge_range("B2:B3", "label")
        sheet.write_column("A4", ["a", "b", "c"])
        sheet.merge_range("B4:B5", "fraud")
        sheet.merge_range("A7:A8", "d")
        sheet.merge_range("B7:B8", "ok")
    assert nodes(path) == [("a", "fraud"), ("b", "fraud"), ("c", None), ("d", "ok")]


def test_a_chart_sheet_is_passed_over(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as workbook:
        (chart := workbook.add_chart({"type": "bar"})).add_series({"values": "=Sheet1!$A$2:$A$2"})
        workbook.add_chartsheet().set_chart(chart)
        workbook.add_worksheet().write_column("A1", ["id", 7, True])
    assert nodes(path) == [("7", None), ("true", None)]
