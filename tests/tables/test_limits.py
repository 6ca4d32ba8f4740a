"""Input past a limit is refused by a process that is killed if it takes much memory or time."""

import gzip
import zipfile

import openpyxl
import polars as pl
import pytest
from tables.capped import read_under_caps
from tables.reading import graph, links, nodes, refusal

from kinwise.tables import write_table

MEGABYTE = 2**20
LAUGHS = "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(12))


def packed(megabyte, times):
    return gzip.compress(megabyte) * times


def oversized(folder):
    """File names, their content, and what the refusal must say."""
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "source", "far"
    book.save(folder / "sparse.xlsx")
    with zipfile.ZipFile(folder / "bomb.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=4) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(260 * MEGABYTE))
    with zipfile.ZipFile(folder / "bomb.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=4) as archive:
        archive.writestr("links.csv", (b"a" * 511 + b"," + b"b" * 511 + b"\n") * 1024 * 260)
    wide = ",".join(["source", "target", *(f"c{number}" for number in range(50_000))])
    return {
        "sparse.xlsx": (None, "50,000,000 cells"),
        "bomb.xlsx": (None, "200 times its size"),
        "bomb.zip": (None, "200 times its size"),
        "rows.csv.gz": (packed((b"a" * 511 + b"," + b"b" * 511 + b"\n") * 1024, 5000), "200 times its size"),
        "line.csv.gz": (packed(b"a" * MEGABYTE, 5000), "line longer than the limit"),
        "bomb.graphml.gz": (packed(b" " * MEGABYTE, 5000), "200 times its size"),
        "field.csv": (b"source,target\n" + b"a,b\n" * 300 + b"a" * 2 * MEGABYTE + b",b\n", "1,000,000 bytes"),
        "quote.csv": (b'source,target\n"' + b"a,b\n" * MEGABYTE, "Is a quote left open?"),
        "wide.csv": (wide.encode(), "the limit is 50,000"),
        "deep.gml": (b"graph [ " + b"a [ " * 100_000, "64 levels"),
        "deep.gexf": (b"<a>" * 100_000, "64 levels"),
        "laughs.graphml": (f'<!DOCTYPE g [<!ENTITY e0 "ha">{LAUGHS}]><graphml>&e12;</graphml>'.encode(), "entities"),
        "huge.net": (b"*Vertices 2000000000\n", "declares 2,000,000,000 nodes"),
        "huge.mtx": (b"%%MatrixMarket matrix coordinate real general\n2000000000 2 0\n", "2,000,000,000 nodes"),
        "full.mtx": (b"%%MatrixMarket matrix coordinate real general\n2 2 9000000000\n", "9,000,000,000 entries"),
        "dense.mtx": (b"%%MatrixMarket matrix array real general\n900000 900000\n1\n", "900,000 by 900,000"),
    }


@pytest.mark.slow
def test_oversized_files_are_refused_under_caps(tmp_path):
    cases = oversized(tmp_path)
    for name, (content, _) in cases.items():
        if content:
            (tmp_path / name).write_bytes(content)
    for (name, (_, expected)), answer in zip(cases.items(), read_under_caps(tmp_path, cases), strict=True):
        assert name in answer and expected in answer


@pytest.mark.parametrize("suffix", ["graphml", "gexf"])
def test_xml_reads_no_outside_entity(file, suffix):
    outside = file("private words", "outside.txt")
    text = f'<!DOCTYPE g [<!ENTITY x SYSTEM "{outside.as_uri()}">]><{suffix}><graph>&x;</graph></{suffix}>'
    assert (
        refusal(graph, file(text, f"a.{suffix}")) == f"a.{suffix} declares XML entities, which kinwise does not read."
    )


def test_too_many_classes_or_kinds():
    names = [f"name {number}" for number in range(3000)]
    message = refusal(nodes, pl.DataFrame({"id": names, "label": names}))
    assert "1,000 classes" in message and "Is it the right column?" in message
    assert len(nodes(pl.DataFrame({"id": names[:1000], "label": names[:1000]}))) == 1000
    assert "limit of 64" in refusal(links, pl.DataFrame({"source": names, "target": names, "kind": names}))


def test_a_wild_count_of_texts_in_a_workbook_does_not_end_the_process(tmp_path):
    write_table(pl.DataFrame({"source": ["a"], "target": ["b"]}), tmp_path / "whole.xlsx")
    with zipfile.ZipFile(tmp_path / "whole.xlsx") as whole, zipfile.ZipFile(tmp_path / "wild.xlsx", "w") as wild:
        assert b'uniqueCount="4"' in whole.read("xl/sharedStrings.xml")
        for name in whole.namelist():
            wild.writestr(name, whole.read(name).replace(b'uniqueCount="4"', b'uniqueCount="4000000000"'))
    assert read_under_caps(tmp_path, ["wild.xlsx"]) == ["it was read"]
