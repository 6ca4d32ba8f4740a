import io
import struct
import uuid
from datetime import datetime
from decimal import Decimal

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from tables.capped import read_under_caps
from tables.reading import links, nodes, refusal, utc

from kinwise.tables.parquet import open_parquet

ENDS = pl.DataFrame({"source": [9007199254740993, 2], "target": [9007199254740992, 3]})


def saved(folder, **frames):
    for name, frame in frames.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        frame.write_parquet(folder / name)
    return folder


def test_files_and_folders(tmp_path):
    names = ["kind=calls/part-0.parquet", "kind=pays%20to/part-0.parquet", "_temporary/part-1.parquet"]
    folder = saved(tmp_path / "kind=outer" / "links[1]", **dict.fromkeys(names, ENDS))
    (folder / "_SUCCESS").touch()
    (folder / "kind=calls" / ".part-0.parquet.crc").write_text("checksum")
    assert links(folder / names[0]) == links(folder / "kind=calls") == ENDS.rows()
    assert links(folder) == [(*row, kind) for kind in ("calls", "pays to") for row in ENDS.rows()]


@pytest.mark.parametrize(("given", "read"), [("7", 7), ("007", "007")])
def test_a_subfolders_value_keeps_its_spelling(tmp_path, given, read):
    parts = {
        f"label={given}/a": pl.DataFrame({"id": [1]}),
        "label=__HIVE_DEFAULT_PARTITION__/a": pl.DataFrame({"id": [2]}),
    }
    assert nodes(saved(tmp_path, **parts)) == [(1, read), (2, None)]


def test_parts_may_differ_in_types_and_order_but_not_in_columns(tmp_path):
    first, second = pl.DataFrame({"id": [1], "label": [None]}), pl.DataFrame({"label": ["x"], "id": [2.0]})
    assert nodes(saved(tmp_path, a=first, b=second)) == [(1, None), (2, "x")]
    assert "only one of it and a has the column 'time'" in refusal(
        nodes, saved(tmp_path, b=second.with_columns(time=1))
    )


@pytest.mark.parametrize(("start", "stop"), [(0, 23), (0, 4), (4, 12), (9, 11), (20, 99)])
def test_batches_owe_nothing_to_files_and_row_groups(tmp_path, monkeypatch, start, stop):
    monkeypatch.setattr("kinwise.tables.parquet.BATCH_ROWS", 4)
    whole = pl.DataFrame({"id": range(23)})
    for name, part in {"a": whole[:10], "b": whole[:0], "c": whole[10:]}.items():
        pq.write_table(part.to_arrow(), tmp_path / name, row_group_size=3 if name == "a" else 9)
    batches = open_parquet(tmp_path).between(start, stop).table().read({"id": 0})
    expected = whole.with_row_index("row", 1)[start:stop].iter_slices(4)
    assert [batch.rows() for batch in batches] == [batch.rows() for batch in expected]


def test_what_is_not_parquet(file, tmp_path):
    (tmp_path / "empty").mkdir()
    assert "empty" in refusal(links, tmp_path / "empty")
    assert "links.parquet" in refusal(links, file("source,target\n", "links.parquet"))
    (saved(tmp_path / "delta", a=ENDS) / "_delta_log").mkdir()
    assert "deleted rows" in refusal(links, tmp_path / "delta")


def test_a_pages_checksum_is_verified(tmp_path):
    plain = {"compression": "none", "write_statistics": False, "write_page_checksum": True}
    pq.write_table(pa.table({"source": ["ann"], "target": ["bob"]}), path := tmp_path / "links.parquet", **plain)
    path.write_bytes(path.read_bytes().replace(b"ann", b"amn"))
    assert "checksum" in refusal(links, path)


@pytest.mark.slow
def test_a_damaged_size_anywhere_does_not_end_the_process(tmp_path):
    """Each byte in turn becomes -1, or a list of two billion items. polars' reader aborts on several of these."""
    ENDS.cast({"source": pl.String}).write_parquet(packed := io.BytesIO())
    whole, names = packed.getvalue(), []
    (footer,) = struct.unpack("<I", whole[-8:-4])
    for at in range(4, len(whole) - 8):
        for new in (b"\x01", b"\xfc\xff\xff\xff\xff\x07"):
            length = footer + (len(new) - 1) * (at >= len(whole) - 8 - footer)
            names.append(f"{at}-{len(new)}.parquet")
            (tmp_path / names[-1]).write_bytes(
                whole[:at] + new + whole[at + 1 : -8] + struct.pack("<I", length) + b"PAR1"
            )
    answers = read_under_caps(tmp_path, names)
    assert "it was read" in answers and all(
        answer == "it was read" or name in answer for name, answer in zip(names, answers, strict=True)
    )


@pytest.mark.parametrize("marker", ["_delta_log/0.json", ".hoodie/hoodie.properties", "metadata/v1.metadata.json"])
def test_no_part_of_a_versioned_table_is_read_as_plain_files(tmp_path, file, marker):
    table = saved(tmp_path / "table", **{"data/kind=calls/a.parquet": ENDS})
    file("", f"table/{marker}")
    for inside in (".", "data", "data/kind=calls", "data/kind=calls/a.parquet"):
        assert "deleted rows" in refusal(links, table / inside)
    assert links(saved(tmp_path / "beside", a=ENDS)) == ENDS.rows()


def test_wide_decimals_and_uuids_match_the_same_ids_as_text(tmp_path):
    one = uuid.UUID("f81d4fae-7dec-11d0-a765-00a0c91e6bf6")  # the example in RFC 4122
    numbers = pa.array(map(Decimal, ["2", "0", "100", "2.50"]), pa.decimal256(76, 38))
    table = pa.table({"source": numbers, "target": pa.array([one.bytes] * 4, pa.binary(16)).cast(pa.uuid())})
    pq.write_table(table, path := tmp_path / "links.parquet")
    expected = [(number, str(one)) for number in ("2", "0", "100", "2.5")]
    assert links(path) == links(table) == expected
    assert nodes(pl.DataFrame(table.select(["target"])[:1]), id="target") == [(str(one), None)]


def test_an_unused_column_cannot_block_a_table(tmp_path):
    moment = pa.timestamp("us", "+05:30")
    odd = [
        pa.array([{"at": 1, "sum": Decimal(1)}] * 2, pa.struct({"at": moment, "sum": pa.decimal256(50, 2)})),
        pa.array([[1], [2]], pa.list_(moment)),
        pa.array([[("a", 1)], []], pa.map_(pa.string(), pa.int8())),
        pa.array([b"x", b"y"]),
    ]
    for at, column in enumerate(odd):
        pq.write_table(table := ENDS.to_arrow().append_column("odd", column), tmp_path / f"{at}.parquet")
        assert links(tmp_path / f"{at}.parquet") == links(table) == ENDS.rows()
        assert "the kind column holds" in refusal(links, table, kind="odd")
    assert links(tmp_path) == ENDS.rows() * len(odd)
    assert "different types" in refusal(links, tmp_path, kind="odd")


def test_sets_of_labels_and_sparks_far_timestamps(tmp_path):
    table = pa.table({"id": [1], "label": [["b", "a"]], "time": [datetime(9999, 1, 1)]})
    pq.write_table(table, path := tmp_path / "nodes.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert nodes(path, label_type="set") == [(1, ["a", "b"], utc(9999, 1, 1))]
