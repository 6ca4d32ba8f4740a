import os
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
from helpers import dense, sketch

import kinwise as kw


def link_weights(network, relation=0):
    matrix, ids = dense(network.relations[relation]), network.ids.to_list()
    return {(ids[i], ids[j]): round(matrix[i, j], 5) for i, j in zip(*matrix.nonzero(), strict=True)}


def files(tmp_path, **texts):
    for name, text in texts.items():
        (tmp_path / f"{name}.csv").write_text(text)
    return {name: tmp_path / f"{name}.csv" for name in texts}


def test_leading_zeros_make_another_id_however_late(tmp_path):
    rows = "".join(f"{i},{i + 1}\n" for i in range(60_000))
    network = kw.Network(**files(tmp_path, links=f"source,target\n{rows}007,7\n"))
    assert len(network) == 60_002 and {"007", "7"} <= set(network.ids)


def test_large_integer_ids_stay_exact_beside_float_weights():
    links = pd.DataFrame({"source": [9007199254740993], "target": [9007199254740992], "weight": [0.5]})
    assert sorted(kw.Network(links=links).ids) == [9007199254740992, 9007199254740993]


@pytest.mark.parametrize("source", [[7, 8], ["7", "8"], [7.0, 8.0], ["7.0", "8.0"], [" 7", "8 "]])
@pytest.mark.parametrize("frame", [pl.DataFrame, pd.DataFrame, pa.table])
def test_ids_match_across_types_and_come_back_as_the_nodes_table_had_them(source, frame):
    network = kw.Network(frame({"id": [7, 8, 9], "label": [1, 2, None]}), frame({"source": source, "target": [9, 9]}))
    assert sorted(network.ids) == [7, 8, 9] and network.classes == [1, 2]


def test_a_decimal_zero_beside_the_plain_number_in_one_column_is_another_id():
    network = kw.Network(links=pl.DataFrame({"source": ["7", "7.0"], "target": ["a", "a"]}))
    assert sorted(network.ids) == ["7", "7.0", "a"]


def test_accents_match_in_either_unicode_form_and_keep_the_first_spelling():
    nodes = pl.DataFrame({"id": ["Sa\u0303o"], "label": ["A"]})
    network = kw.Network(nodes, pl.DataFrame({"source": ["S\u00e3o"], "target": ["x"]}))
    assert sorted(network.ids) == ["Sa\u0303o", "x"]
    assert network.locate(["S\u00e3o"]) == network.locate(["Sa\u0303o"])


def test_repeats_count_once_without_weights_and_add_up_with_them():
    plain = sketch("a-b b-a a-b b-c c-c")
    assert set(link_weights(plain).values()) == {1} and plain.figures()["links"] == 2
    assert "1 self-loops dropped" in plain.summary() and "2 repeated links merged" in plain.summary()
    weights = link_weights(sketch("a-b:1 b-a:2 b-c:1 c-d:0"))
    assert weights == {("a", "b"): 1.5, ("b", "a"): 1.5, ("b", "c"): 0.5, ("c", "b"): 0.5}


def test_the_scale_of_weights_leaves_no_trace():
    assert link_weights(sketch("a-b:1 b-c:3")) == link_weights(sketch("a-b:1e30 b-a:1e30 b-c:3e30 c-b:3e30"))


def test_each_kind_and_direction_is_a_relation_and_entities_have_their_own_ids():
    links = pl.DataFrame({"source": ["a", "b"], "target": ["b", "c"], "kind": ["pays", "calls"]})
    shared = pl.DataFrame({"id": ["a", "b", "c"], "entity": ["a", "a", "a"], "kind": ["device", "device", "address"]})
    network = kw.Network(None, links, shared, directed=True)
    assert [relation.name for relation in network.relations] == [
        *("outgoing calls links", "incoming calls links", "outgoing pays links", "incoming pays links"),
        *("shared address", "shared device"),
    ]
    assert link_weights(network, 2) == {("a", "b"): 1} and link_weights(network, 3) == {("b", "a"): 1}
    assert len(set(network.links.vertex_keys)) == 5


def test_two_labels_for_one_id_name_the_file_both_rows_and_both_values(tmp_path):
    with pytest.raises(kw.InputError, match=r"nodes.csv, row 4: id 'a' has label 'ok', but row 2 gives it 'fraud'"):
        kw.Network(**files(tmp_path, nodes="id,label\na,fraud\nb,ok\na,ok\n", links="source,target\na,b\n"))


def test_repeated_node_rows_that_agree_are_one_node():
    network = kw.Network(pl.DataFrame({"id": ["a", "a", "a", "b"], "label": [None, "x", "x", None]}))
    assert len(network) == 2 and network.figures()["labels_per_class"] == {"x": 1}


def test_a_blank_id_names_its_row():
    with pytest.raises(kw.InputError, match="row 2"):
        kw.Network(links=pl.DataFrame({"source": ["a", "b"], "target": ["b", "  "]}))


@pytest.fixture
def piped():
    """A path from which this text can be read once."""
    ends = []

    def pipe(text):
        ends.extend(os.pipe())
        with os.fdopen(ends.pop(), "w") as writer:
            writer.write(text)
        return f"/dev/fd/{ends[-1]}"

    yield pipe
    for end in ends:
        os.close(end)


@pytest.mark.skipif(os.name != "posix", reason="needs /dev/fd")
def test_a_pipe_is_never_read_twice(piped):
    with pytest.raises(kw.InputError, match="row 3: the target is blank"):
        kw.Network(links=piped('source,target\na,b\nb," "\n'))
    with pytest.raises(kw.InputError, match="through a pipe"):
        kw.Network(piped("id,label,branch\na,x,n\n")).column("branch")


def test_later_columns_come_from_the_table_that_was_read(tmp_path, monkeypatch):
    frame = pd.DataFrame({"id": ["a"], "branch": ["north"]})
    frame.to_csv(tmp_path / "nodes.csv")
    monkeypatch.chdir(tmp_path)
    networks = [kw.Network(source) for source in (frame, pa.table(frame).to_reader(), "nodes.csv")]
    frame["branch"] = "south"
    monkeypatch.chdir(tmp_path.parent)
    assert [network.column("branch").item() for network in networks] == ["north"] * 3


def test_labels_that_touch_no_link_show_ids_from_both_sides():
    with pytest.raises(kw.InputError, match=r"'u1'.*'(1|2)'"):
        sketch("u1=A 1-2")
    assert "labelled ids that occur in no link: 1" in sketch("a=A z=B a-b").summary()


def test_the_label_cannot_be_an_attribute():
    with pytest.raises(kw.InputError, match="give the answer away"):
        sketch("a=A a-b", attributes=["Label"])


@pytest.mark.parametrize(("name", "role"), [("Label Time", "label_time"), ("3", "label_time"), ("node", "id")])
def test_nor_can_a_column_that_gives_it_away_under_any_spelling(name, role, tmp_path):
    nodes = pl.DataFrame({"node": [1], "label": ["x"], "Label Time": [2020]})
    kw.Network(nodes).prepare(tmp_path / "net")
    for source in (nodes, tmp_path / "net"):
        with pytest.raises(kw.InputError, match=f"is the {role} column"):
            kw.Network(source, attributes=[name])


def test_a_misspelt_option_gets_a_hint():
    with pytest.raises(kw.InputError, match="Did you mean 'label'"):
        sketch("a=A a-b", lable="x")


@pytest.mark.parametrize("kind", [np.asarray, sp.csr_matrix])
def test_a_matrix_of_attributes_follows_its_rows(kind):
    nodes, matrix = pl.DataFrame({"id": [5, 3, 9]}), kind([[5.0], [3.0], [9.0]])
    network = kw.Network(nodes, attributes=matrix)
    assert (network.nodes.matrix @ np.ones(1)).tolist() == network.ids.to_list()
    with pytest.raises(kw.InputError, match="3 rows"):
        kw.Network(nodes, attributes=matrix[:2])


def test_other_columns_labels_and_subgraphs():
    nodes = pl.DataFrame({"id": ["a", "b", "c"], "label": ["A", "B", None], "branch": ["n", "s", "s"]})
    network = kw.Network(nodes, pl.DataFrame({"source": ["a", "b", "c"], "target": ["b", "c", "d"]}))
    part = network.subgraph(["b", "c", "d"])
    assert dict(zip(part.ids, part.column("branch"), strict=True)) == {"b": "s", "c": "s", "d": None}
    assert part.classes == ["B"] and part.figures()["links"] == 2
    relabelled = network.with_labels({"d": 1, "c": 0})
    assert relabelled.labels.codes[network.locate(["a", "c", "d"])].tolist() == [-1, 0, 1]
    assert network.classes == ["A", "B"]
    assert link_weights(pickle.loads(pickle.dumps(network))) == link_weights(network)
    with pytest.raises(kw.InputError, match="'zz' is not in the network"):
        network.with_labels({"zz": 1})


def test_fading_halves_a_weight_each_half_life():
    links = pl.DataFrame({"source": ["a", "a", "a"], "target": ["b", "c", "c"], "time": [100, 110, 120]})
    weights = link_weights(kw.Network(links=links).faded(10))
    assert weights["a", "c"] == pytest.approx(4 * weights["a", "b"])


def test_an_entity_of_the_future_leaves_no_trace():
    shared = pl.DataFrame({"id": ["a", "b", "a"], "entity": ["old", "old", "new"], "time": [2020, 2020, 2030]})
    cut, deleted = kw.Network(memberships=shared).as_of(2021), kw.Network(memberships=shared[:2])
    assert "2 memberships of 1 entities" in cut.summary()
    np.testing.assert_array_equal(cut.links.vertex_keys, deleted.links.vertex_keys)


@pytest.mark.parametrize("weights", [(1e-60, 1.0), (1e-320, 1e-320)])
def test_a_faint_link_is_still_a_link(weights):
    links = pl.DataFrame({"source": ["a", "b"], "target": ["u", "v"], "weight": weights})
    network = kw.Network(pl.DataFrame({"id": ["a", "b"], "label": ["A", "B"]}), links)
    assert kw.classify(network, "grf").to_polars().sort("id")["p_A"].to_list() == pytest.approx([1, 0], abs=1e-6)
    with pytest.raises(kw.InputError, match=r"row 1: the weight 1e\+308"):
        kw.Network(links=links.with_columns(weight=1e308))


def test_a_series_gives_labels_and_a_text_is_one_id():
    network = sketch("a-b ab").with_labels(pd.Series({"a": 1, "ab": None}))
    assert network.classes == [1] and network.subgraph("ab").ids.to_list() == ["ab"]


def test_the_widest_integer_ids():
    assert kw.Network(pl.DataFrame({"id": [2**127]}, {"id": pl.UInt128})).ids.to_list() == [2**127]
