import bz2
import gzip
import lzma
import os
import threading
import zipfile

import pytest
from tables.reading import graph, links, memberships, nodes, refusal, rows, settings

from kinwise import tables
from kinwise.tables import delimited, streams

CLEAN = "source,target,weight\nann,bob,1.5\nbob,José,2\nJosé,ann,1250.25\n"
LINKS = [("ann", "bob", 1.5), ("bob", "José", 2.0), ("José", "ann", 1250.25)]
BODY = CLEAN.partition("\n")[2]
FILLER = "".join(f"n{row},n{row + 1}\n" for row in range(60_000))

SAME = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands points": CLEAN.replace(",", ";").replace("1.5", "1,5").replace("1250.25", "1.250,25"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " "),
    "aligned": " " + CLEAN.replace(",", "   ").replace("\n", " \n  "),
    "spaces and decimal commas": BODY.replace(",", " ").replace(".", ","),
    "spaces and tabs": "ann bob\t1.5\nbob José 2\nJosé  ann 1250.25\n",
    "space after commas": CLEAN.replace(",", ", ").replace("bob", '"bob"').replace("José", '"José"'),
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in [*CLEAN.splitlines(), ",,"]),
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 1).replace("2\n", "2\r"),
    "no last line end": CLEAN.rstrip(),
    "byte-order mark": "\ufeff" + CLEAN,
    "excel": "\ufeffsep=;\r\n" + CLEAN.replace(",", ";").replace("\n", ";;\r\n") + ";;;;\r\n;;;;\r\n",
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n   \n"),
    "title": "Payments, by pair\n\n" + CLEAN,
    "export details": "Exported by,Finance\nDate,2024-01-01\n\n" + CLEAN,
    "group names": "Ends,,Size\n" + CLEAN,
    "comments": '# from a "ledger\n%sym weighted\n#no,space,here\n' + CLEAN,
    "a long comment": "# licence\n" * 300 + CLEAN,
    "prose about the columns": "# source and target of each payment\n" + BODY,
    "header in a comment": "# Nodes: 3\n# FromNodeId ToNodeId Weight\n" + BODY.replace(",", "\t"),
    "header after a mark": "#" + CLEAN,
    "header in another case": "Source , TARGET,Weight\n" + BODY,
    "other usual names": "from,to,weight\n" + BODY,
    "no header": BODY,
    "notes among spaces": "#who paid whom, and how much\n" + BODY.replace(",", " ") + "%the end of it\n",
    "title and no header": "All payments of the year\n" + BODY,
    "code fence": f"```csv\n{CLEAN}```\n",
    "pandas index": ",source,target,weight\n0,ann,bob,1.5\n1,bob,José,2\n2,José,ann,1250.25\n",
    "columns reordered": 'weight,"a\nnote",target,source\n1.5,"x\ny",bob,ann\n2,,José,bob\n1250.25,5" nail,ann,José\n',
}


@pytest.fixture(params=[7, 2**20], ids=["tiny chunks", "one chunk"])
def any_chunks(request, monkeypatch):
    monkeypatch.setattr(streams, "CHUNK_BYTES", request.param)


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_ordinary_spellings_read_as_the_clean_file(file, text, any_chunks):
    assert links(file(text)) == LINKS


@pytest.mark.parametrize(("suffix", "library"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed(file, suffix, library):
    packed = library.compress(CLEAN.encode())
    assert links(file(packed, f"links.CSV.{suffix}")) == LINKS
    assert "Cannot read" in refusal(links, file(packed[:-9], f"cut.csv.{suffix}"))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_other_encodings_need_naming(file, encoding, any_chunks):
    path = file(CLEAN.encode(encoding))
    message = refusal(links, path)
    assert "table.csv" in message and "--encoding" in message
    assert links(path, encoding=encoding) == LINKS


def test_a_late_bad_byte_names_its_row(file):
    assert "row 60002" in refusal(links, file(f"source,target\n{FILLER}é,b\n".encode("cp1252")))


def test_ids_stay_as_written(file):
    ids = ["007", "7", "shop#1", "#tag", "%x", "NA", "null", "São Paulo", "a, b", '5" nail', "# x", "9007199254740993"]
    quoted = ['"' + name.replace('"', '""') + '"' if " " in name else name for name in ids]
    text = "source,target,weight\n" + "".join(f"{name},{name},0.5\n" for name in quoted)
    assert links(file(text)) == [(name, name, 0.5) for name in ids]


def test_late_zeros_and_quotes(file):
    numbers = FILLER.replace("n", "")
    assert links(file(f'source,target\n{numbers}007,"a, b"\n'))[-1] == ("007", "a, b")


def test_no_link_is_lost_to_a_header(file):
    assert links(file("a,b\nsource,target\nc,d\n")) == [("a", "b"), ("source", "target"), ("c", "d")]
    assert links(file("source,target\na,b\nsource,target\n")) == [("a", "b"), ("source", "target")]
    assert links(file("#tag,b\nc,d\n")) == [("#tag", "b"), ("c", "d")]
    assert "--no-header" in refusal(links, file("a,b\n\nsource,target\nc,d\n"))


def test_comments_among_ids_with_marks(file):
    path = file("# FromNodeId\tToNodeId\n#tag\tshop#2\n# note, with a 'comma\n#bare\nb\t#tag\n")
    table = tables.read_links(path, *settings({}))
    assert rows(table) == [("#tag", "shop#2"), ("b", "#tag")]
    assert table.notes == ["first link: '#tag', 'shop#2'", "skipped 2 comment lines"]
    assert rows(table) == [("#tag", "shop#2"), ("b", "#tag")], "a second reading gives the same"


@pytest.mark.parametrize("chunk", [997, 2**20])
@pytest.mark.parametrize(
    ("bad", "problem"),
    [
        ("x,y,1,surplus", "'surplus' is an extra field"),
        ("x,y,1,,,far", "'far' is an extra field"),
        ("x", "the target is missing"),
        (",y,1", "the source is missing"),
        ("x,y", "the weight is missing"),
        ("x,y,-2", "'-2' is negative"),
        ("x,y,NaN", "'NaN' is not a finite number"),
        ("x,y,heavy", "'heavy' is not a number"),
        ('"x,y,1', "a quote is never closed"),
        ('"x"z,y,1', "text follows a closing quote"),
    ],
)
def test_a_bad_row_is_named_by_its_line(file, monkeypatch, chunk, bad, problem):
    monkeypatch.setattr(streams, "CHUNK_BYTES", chunk)
    monkeypatch.setattr(delimited, "HEAD_BYTES", 500)
    good = "a,b,1\n"
    text = f'Title\nsource,target,weight\n{good * 400}\n# note\n"two\nlines",b,1\n{good * 593}{bad}\n{good * 500}'
    message = refusal(links, file(text))
    assert message.startswith("table.csv, row 1000: ") and problem in message


def test_quotes_that_span_blocks(file, monkeypatch):
    monkeypatch.setattr(streams, "CHUNK_BYTES", 16)
    monkeypatch.setattr(delimited, "HEAD_BYTES", 500)
    text = "source,target\n" + "a,b\n" * 250 + '"x\n' + "c,d\n" * 20 + 'y",z\ne,f\n'
    assert links(file(text))[250:] == [("x\n" + "c,d\n" * 20 + "y", "z"), ("e", "f")]


@pytest.mark.parametrize("name", ["links[1].csv", "year=2024/links.csv", "*.csv"])
def test_odd_paths_mean_one_file(file, name):
    file("source,target\nother,file\n", "links1.csv")
    assert links(file(CLEAN, name)) == LINKS


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_read_once(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[CLEAN.encode()], daemon=True).start()
    assert links(pipe) == LINKS


@pytest.mark.parametrize(
    ("read", "text", "advice"),
    [
        (links, "sorce,target\na,b\n", "Did you mean 'sorce'?"),
        (links, "payer,payee\nann,bob\n", "--source"),
        (links, "left,right\n1,2\n2,3\n", "--source"),
        (links, "left,right,size\na,b,1\nb,c,2\nc,d,3\n", "--source"),
        (links, "source,target,Weight,WEIGHT\na,b,1,2\n", "columns 3 and 4"),
        (links, "a b 1700000000\nb c 1700000500\n", "--time 3"),
        (links, "a b likes\nb c hates\n", "--kind 3"),
        (links, "a\nb,c\nc,d\n", "row 1: the target is missing"),
        (links, "", "is empty"),
        (nodes, "name,category\nann,x\n", "--id"),
        (nodes, "who,what\n" + "".join(f"{'n' * size},{'xy'[size % 2]}\n" for size in range(1, 30)), "--id"),
        (nodes, "a,1,x\nb,2,y\n", "--label 2"),
        (nodes, "id,label\na,x\nid,label\nb,y\n", "row 3: this row repeats the header"),
        (nodes, "id,label,age\na,x,1\nb,y,2\nTotal,,3\n", "row of totals"),
        (nodes, "id,label\na,1\nb,1\nTotal,2\n", "row of totals"),
    ],
)
def test_doubt_is_an_error_with_advice(file, read, text, advice):
    assert advice in refusal(read, file(text))


def test_options_settle_doubt(file):
    assert links(file("payer,payee\nann,bob\n"), source="Payee", target="payer") == [("bob", "ann")]
    assert links(file("payer,payee\nann,bob\n"), header=False) == [("payer", "payee"), ("ann", "bob")]
    assert links(file("x,y\nann,bob\n"), header=True, source="1", target="2") == [("ann", "bob")]
    assert links(file("a b 1700000000\n"), time="3") == [("a", "b", 1.7e9)]
    assert links(file("a,1:b,2\n"), delimiter=":") == [("a,1", "b,2")]
    assert nodes(file("a,1,x\nb,2,y\n"), label="3", extra=["2"]) == [("a", "x", 1.0), ("b", "y", 2.0)]


def test_tables_of_nodes_and_memberships(file):
    assert nodes(file("node label\n0 1\n1\n")) == [("0", "1"), ("1", None)]
    assert nodes(file("Node ID,Label\na,x\n")) == [("a", "x")]
    assert nodes(file("id\nNew York\n#tag\nSan José\n")) == [("New York", None), ("#tag", None), ("San José", None)]
    assert nodes(file("a,x\nb\nc\n")) == [("a", "x"), ("b", None), ("c", None)]
    assert nodes(file("id,label\n")) == []
    assert memberships(file("device,id\nd1,a\n")) == memberships(file("a\td1\n")) == [("a", "d1")]


def test_the_fields_own_lists(file):
    assert links(file("35\t1033\n", "cora.cites")) == [("1033", "35")]
    assert nodes(file("35\t0\t1\tTheory\n", "cora.content")) == [("35", "Theory")]
    assert links(file("a b {}\nb c {}\n", "saved.edgelist")) == [("a", "b"), ("b", "c")]


def test_named_columns_must_exist(file):
    assert "Did you mean 'label'?" in refusal(nodes, file("id,label\na,x\n"), label="lable")
    assert "Did you mean 'age'?" in refusal(nodes, file("id,age\na,1\n"), extra=["aeg"])
    assert "label column" in refusal(nodes, file("id,Label\na,1\n"), extra=["label"])
    assert "same column" in refusal(links, file(CLEAN), source="source", target="source")
    table = tables.read_links(file(CLEAN), *settings({"weight": "wieght"}))
    assert "Did you mean 'weight'?" in refusal(tables.check_named, tables.Columns(weight="wieght"), [table])


def test_a_table_without_the_named_column_keeps_its_standard_one(file):
    table = tables.read_links(file("source,target,time\na,b,5\n"), *settings({"time": "year"}))
    assert rows(table) == [("a", "b", 5)]
    assert "no column 'year'" in refusal(tables.check_named, tables.Columns(time="year"), [table])


def test_files_that_cannot_be_read(file, tmp_path):
    file(CLEAN, "links.csv")
    assert "Did you mean 'links.csv'?" in refusal(links, tmp_path / "link.csv")
    assert "Save the table as CSV" in refusal(links, file("{}", "links.json"))
    assert "Cannot read" in refusal(links, tmp_path / ("x" * 300))


@pytest.mark.parametrize("option", [{"delimiter": "::"}, {"encoding": "zip"}, {"decimal": ";"}, {"date_order": "dmy"}])
def test_bad_options(option):
    assert repr(*option.values()) in refusal(tables.ReadOptions, **option)


def test_an_archive_of_one_file_is_read_as_that_file(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "export.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("export/", "")
        archive.writestr("export/links.csv", CLEAN)
        archive.writestr("__MACOSX/export/._links.csv", "noise")
    (tmp_path / "links.csv").write_text(CLEAN)
    assert links(path) == links(tmp_path / "links.csv")
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("nodes.csv", "id")
    assert "holds 2 files" in refusal(links, path)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("links.net", "*Vertices 2\n*Edges\n1 2\n")
    assert graph(path).links.height == 1


def test_a_packed_file_under_another_name_is_named(file):
    assert "is not text, but gzip" in refusal(links, file(gzip.compress(CLEAN.encode())))


def test_an_index_without_a_heading_is_pointed_out(file):
    assert "--id 1" in refusal(nodes, path := file(",label\na,x\n"))
    assert nodes(path, id="1") == [("a", "x")]
    assert "--source 1" not in refusal(links, file(",payer,payee\n0,a,b\n1,b,c\n"))


def test_whole_labels_read_alike_whether_or_not_pandas_saw_gaps(file):
    assert nodes(file("id,label\na,1.0\nb,-1.0\nc,\n")) == nodes(file("id,label\na,1\nb,-1\nc,\n"))
    assert nodes(file("id,label\na,1.0\nb,1.5\n"), label_type="class") == [("a", "1.0"), ("b", "1.5")]


def test_further_columns_of_links_come_along_unchecked(file):
    table = tables.read_links(path := file("source,target,Fee\na,b,1 €\n"), *settings({}), ["fee"])
    assert rows(table) == [("a", "b", "1 €")] and not any("unused" in note for note in table.notes)
    assert "(--link-attributes)" in refusal(tables.read_links, path, *settings({}), ["fees"])
