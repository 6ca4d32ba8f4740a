import hashlib
import json
import pickle
import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import probabilities
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import kinwise as kw
from kinwise.features import roles
from kinwise.features.base import Column, Feature
from kinwise.graph.relation import Relation
from kinwise.models.registry import MODELS, make_model
from kinwise.storage import container, records
from scripts.save_fixtures import LATEST, RICH, network_for

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures" / "models"
RDN = (FIXTURES / "rdn.kinwise").read_bytes()
seeded = settings(
    max_examples=150, derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)


@pytest.fixture(scope="module")
def network():
    return kw.Network(FIXTURES / "network" / "nodes.csv", FIXTURES / "network" / "links.csv")


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("saved") / "model.kinwise"


def unpack(content):
    """The header and data of a file, read as docs/formats.md describes them."""
    (size,) = struct.unpack_from("<I", content, 12)
    return json.loads(content[16 : 16 + size]), content[16 + size : -32]


def pack(header, data=b"", version=1):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    body = b"\x89KINWISE" + struct.pack("<II", version, len(text)) + text + data
    return body + hashlib.sha256(body).digest()


def opened(path, content):
    path.write_bytes(content)
    return kw.load(path)


def scores_of(table):
    return table.sort("id").select("^(p_.*|score|low|high)$").to_numpy()


def predicted_by(path):
    return kw.load(path).predict(network_for(path.stem)).to_polars()


@pytest.mark.parametrize("file", sorted(FIXTURES.rglob("*.kinwise")), ids=lambda path: str(path.relative_to(FIXTURES)))
def test_every_fixture_still_gives_its_probabilities(file):
    pinned = next(filter(Path.exists, (file.with_suffix(".mended.csv"), file.with_suffix(".csv"))))
    np.testing.assert_allclose(scores_of(predicted_by(file)), scores_of(pl.read_csv(pinned)), atol=1e-4)


@pytest.mark.parametrize("name", ["auto", "auto-rich", "only-positives"])
def test_fixtures_that_a_mended_fault_moved_keep_their_classes(name):
    now, then = predicted_by(FIXTURES / f"{name}.kinwise"), pl.read_csv(FIXTURES / f"{name}.csv")
    if name == "only-positives":
        assert np.mean((now["rank"] <= 60).to_numpy() == (then["rank"] <= 60).to_numpy()) >= 0.97
    else:
        assert now["predicted"].to_list() == then["predicted"].to_list()


def test_the_latest_format_has_a_fixture_of_every_model():
    assert {file.stem for file in LATEST.glob("*.kinwise")} == {*MODELS, *RICH}, "run scripts/save_fixtures.py"
    assert kw.load(LATEST / "auto-tables.kinwise").tables_
    dated = kw.load(LATEST / "auto-dated.kinwise").history_
    assert dated.trees.rounds and dated.plan.layouts["items"].lookups and dated.plan.layouts["items"].dated_by


def test_the_rich_fixture_has_trees_and_a_half_life():
    model = kw.load(FIXTURES / "auto-rich.kinwise")
    assert model.ensemble_.forest and model.half_life_


def test_display_names_reach_no_saved_models_result(path, monkeypatch):
    network, old = network_for("auto-rich"), FIXTURES / "auto-rich.kinwise"
    kw.load(old).save(path)
    before = kw.load(old).predict(network).probabilities
    for kind in records.RECORDS.values():
        if issubclass(kind, Feature):
            monkeypatch.setattr(kind, "name", "renamed")
            monkeypatch.setattr(kind, "title", "renamed", raising=False)
    monkeypatch.setattr(Relation, "name", "renamed")
    monkeypatch.setattr(roles, "TRAITS", dict.fromkeys(roles.TRAITS, "renamed"))
    for file in (old, path):
        np.testing.assert_array_equal(kw.load(file).predict(network_for("auto-rich")).probabilities, before)


def test_trees_find_their_columns_by_id(monkeypatch):
    model, network = kw.load(FIXTURES / "auto-rich.kinwise"), network_for("auto-rich")
    before, kind = model.predict(network).probabilities, roles.RoleTraits
    columns, transform = kind.columns.fget, kind.transform
    monkeypatch.setattr(kind, "columns", property(lambda self: [Column("new", "new", ("role", "")), *columns(self)]))
    monkeypatch.setattr(kind, "transform", lambda *given: np.pad(transform(*given), ((0, 0), (1, 0))))
    np.testing.assert_array_equal(model.predict(network).probabilities, before)


def test_a_feature_that_this_release_lacks_is_an_error(path):
    old = (FIXTURES / "auto.kinwise").read_bytes()
    opened(path, old).save(path)
    for version, content, known in ((1, old, '"diffusion, far out"'), (2, path.read_bytes(), '"far-diffusion"')):
        header, data = unpack(content)
        with pytest.raises(kw.InputError, match=r"'telepathy', which this kinwise does not have"):
            opened(path, pack(json.dumps(header).replace(known, '"telepathy"').encode(), data, version))


@pytest.mark.parametrize("lean", [False, True])
def test_an_unlinked_node_moves_no_other_probability(lean):
    drawn = kw.generate(900, 2500, classes=3, memberships=300, attributes=2, shown=0.5, seed=4)
    model = kw.Auto(lean=lean, trees=True).fit(drawn.network())
    before = probabilities(model.predict(drawn.network()))
    for new in (900, 901, 902):
        nodes = pl.concat([drawn.nodes, pl.DataFrame({"id": [new]})], how="diagonal_relaxed")
        after = probabilities(model.predict(kw.Network(nodes, drawn.links, drawn.memberships, attributes=["x0", "x1"])))
        np.testing.assert_allclose(after[:-1], before, atol=0.005)


@pytest.mark.parametrize("name", MODELS)
def test_a_reloaded_model_is_the_same_and_holds_no_ids(name, path):
    drawn = kw.generate(200, 600, classes=3, memberships=100, shown=0.5, text_ids=True)
    nodes, links, shared = (
        table.with_columns(pl.col("^(id|source|target|entity)$").cast(pl.String) + "-secret")
        for table in (drawn.nodes, drawn.links, drawn.memberships)
    )
    network = kw.Network(nodes, links, shared)
    model = make_model(name).fit(network)
    model.save(path)
    content, loaded = path.read_bytes(), kw.load(path)
    assert b"secret" not in content and loaded.get_params() == model.get_params()
    np.testing.assert_array_equal(loaded.predict(network).probabilities, model.predict(network).probabilities)
    for again in (loaded, make_model(name).fit(network)):
        again.save(path)
        assert path.read_bytes() == content


@pytest.mark.parametrize("name", ["auto", "lgm"])
def test_a_saved_model_holds_no_nodes_own_attributes(name, path):
    drawn = kw.generate(300, attributes=3, shown=0.5)
    nodes = drawn.nodes.with_columns(mail=pl.format("secret{}@example.org", "id"))
    network = kw.Network(nodes, drawn.links, attributes=["x0", "x1", "x2", "mail"])
    model = make_model(name).fit(network)
    model.save(path)
    assert b"secret" not in path.read_bytes()
    if name == "auto":
        (curved,) = (feature for feature in model.ensemble_.features if feature.id == "attributes/curved")
        assert cdist(curved.centres[:, :3], curved.space.encoder.transform(network.nodes).narrow).min() > 1e-3


@pytest.mark.parametrize(
    "labels",
    [
        pl.Series([True, False]),
        pl.Series([2**63 + 1, 7], dtype=pl.UInt64),
        pl.Series([-1, 1], dtype=pl.Int8),
        pl.Series([0.1, 2.5]),
        pl.Series(["São", "007"]),
    ],
)
def test_classes_keep_their_type(labels, path):
    model = kw.GaussianField().fit(kw.Network(pl.DataFrame({"id": ["a", "b"], "label": labels}), label_type="class"))
    model.save(path)
    assert kw.load(path).classes_.equals(model.classes_, check_dtypes=True)


@dataclass(frozen=True)
class Note:
    text: str
    figures: tuple


def test_every_kind_of_value_comes_back(monkeypatch):
    arrays = [np.arange(6, dtype=">i2").reshape(2, 3).T, np.empty((0, 4), np.float32), np.array(True)]
    plain = {"z": [None, 2**70, -np.inf, b"\0\xff", {"float": "nan"}], "a": Note("é", (1, 0.1))}
    with pytest.raises(ValueError, match="cannot hold this Note"):
        records.Encoder().encode(plain)
    monkeypatch.setattr(records, "RECORDS", {})
    records.record("note")(Note)
    plain["again"], encoder = plain["a"], records.Encoder()
    header = json.dumps(encoder.encode((plain, arrays)), allow_nan=False)
    plain_again, arrays_again = records.Decoder(memoryview(encoder.data)).decode(json.loads(header))
    assert plain_again == plain and list(plain_again) == ["z", "a", "again"]
    assert plain_again["again"] is plain_again["a"]
    for array, again in zip(arrays, arrays_again, strict=True):
        np.testing.assert_array_equal(again, array.astype(array.dtype.name), strict=True)


def test_what_cannot_be_saved_leaves_the_earlier_file(path, network):
    class Mine(kw.GaussianField):
        pass

    path.write_bytes(RDN)
    odd = kw.GaussianField().fit(network).set_params(tolerance=object())
    for model, cause in [(kw.Link(), "Fit the link"), (Mine().fit(network), "own models"), (odd, "cannot hold")]:
        with pytest.raises(kw.InputError, match=cause):
            model.save(path)
    assert path.read_bytes() == RDN and list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a saved kinwise model"),
        (pickle.dumps(kw.GaussianField()), "not a saved kinwise model"),
        (RDN[:-1], "damaged or cut short"),
        (pack(*unpack(RDN), version=3), "format version 3, newer .* Upgrade"),
        (RDN[:12] + struct.pack("<I", 2**31) + RDN[16:], "header of 2,147,483,648 bytes is over the limit"),
        (pack(b"[" * 1_000_000), "nest too deeply"),
        (pack({"model": "grf", "settings": {"tolerance": json.loads("[" * 99 + "]" * 99)}, "learned": {}}), "of 64"),
        (pack({"model": "os.system", "settings": {}, "learned": {}}), "no model 'os.system'"),
        (pack({"model": "grf", "settings": {}, "learned": {"__class__": 1}}), "not the name of a learned value"),
        (pack(unpack(RDN)[0], unpack(RDN)[1] + b"\0"), "does not account for"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause(path, content, cause):
    with pytest.raises(kw.InputError, match=f"model.kinwise: .*{cause}"):
        opened(path, content)


def test_missing_and_oversized_files_are_refused(tmp_path):
    with pytest.raises(kw.InputError, match="No such file"):
        kw.load(tmp_path / "absent")
    with (tmp_path / "large").open("wb") as file:
        file.write(RDN)
        file.truncate(container.MOST_FILE_BYTES + 1)
    with pytest.raises(kw.InputError, match="over the limit"):
        kw.load(tmp_path / "large")


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ({"dict": {"links": {"array": "<f8", "shape": [1, 9]}}}, "effects_ is not what rdn learns"),
        ({"dict": {"links": {"array": "<i8", "shape": [3, 3]}}}, "effects_ is not what rdn learns"),
        ({"array": "<f8", "shape": [10**9, 10**9]}, "more data than it has"),
        ({"array": "|O", "shape": [9]}, "unknown kind"),
        ({"record": "Popen", "fields": {"dict": {}}}, "needs .Popen., which this kinwise does not have"),
    ],
)
def test_wrong_values_are_refused_though_the_checksum_holds(path, value, cause):
    header, data = unpack(RDN)
    header["learned"]["effects_"] = value
    with pytest.raises(kw.InputError, match=cause):
        opened(path, pack(header, data))


@seeded
@given(st.integers(0, len(RDN)), st.integers(0, 600), st.binary(max_size=8))
def test_any_damage_is_refused(path, start, lost, inserted):
    if (damaged := RDN[:start] + inserted + RDN[start + lost :]) != RDN:
        with pytest.raises(kw.InputError):
            opened(path, damaged)


def places(tree):
    for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
        yield tree, key
        if isinstance(value, dict | list):
            yield from places(value)


@seeded
@given(st.sampled_from(sorted(FIXTURES.glob("*.kinwise"))), st.randoms(use_true_random=False))
def test_an_edited_header_is_refused_or_gives_probabilities(path, network, fixture, chance):
    header, data = unpack(fixture.read_bytes())
    holder, key = chance.choice(list(places(header)))
    holder[key] = chance.choice([None, True, -1, 0, 2, 9, 0.5, "", "<f4", "Int8", [], [1, 3], {}, {"float": "nan"}])
    if chance.random() < 0.2:
        del holder[key]
    try:
        predicted = probabilities(opened(path, pack(header, data)).predict(network))
    except kw.InputError:
        return
    np.testing.assert_allclose(predicted.sum(axis=1), 1, atol=1e-5)
